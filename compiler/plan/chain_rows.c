#include "compiler/plan/chain_rows.h"

void plan_set_band(Plan *plan, const Chain *chain, int64_t rows) {
    if (!json_is_object(json_object_get(plan->decisions, "chains")))
        json_object_set_new(plan->decisions, "chains", json_object());
    json_object_set_new(json_object_get(plan->decisions, "chains"), chain->name,
                        json_integer(rows));
}

void plan_keep_apart(Plan *plan, const Program *program) {
    g_autoptr(GArray) chains = program_chains(program, plan->target, plan->threads);
    for (guint i = 0; i < chains->len; i++)
        plan_set_band(plan, &g_array_index(chains, Chain, i), 0);
}
