/* Plans as JSON, for the records and for other machines:
 *
 *     {kernels: [{workload, template, knobs, source, default, threads, instead_of}], decisions}
 *
 * They are written before plan_complete, which follows from the rest. */
#pragma once

#include "compiler/plan/plan.h"

/* `bests` is the plan that the records gave, and may be NULL. A kernel whose schedule is another
 * names that one as `instead_of`. */
json_t *plan_to_json(const Plan *plan, const Program *program, const Plan *bests);

/* `program` was read with the plan's decisions. Kernels that it does not list have no choice. */
Plan *plan_from_json(const Program *program, const Target *target, int threads, const json_t *json,
                     GError **error);

/* Changes the plan that the records give as a stored one did. A kernel whose best has changed since
 * then keeps the new one. */
void plan_follow(Plan *bests, const json_t *stored);

/* Whether the model must be read again under them, with program_decide. */
bool decisions_change_graph(const json_t *decisions);
