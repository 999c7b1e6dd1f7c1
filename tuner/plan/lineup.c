#include "tuner/plan/lineup.h"

#include "measure/runner/hone_protocol.h"
#include "schedules/operators/operator.h"
#include "tuner/plan/parts.h"
#include "tuner/plan/venue.h"

/* The plan that has each kernel's best and no chains, against which the others are judged. */
enum { BESTS };

/* Only a call this short may lose more to handing out its work than more threads gain. */
static const double SMALL_LAYER_SECONDS = 40e-6;

/* Fewer threads leave a layer's output on fewer cores, which the next layer pays for. */
static const double LEAST_GAIN = 0.99, LEAST_GAIN_OF_FEWER_THREADS = 0.85;

static void make_default(Choice *choice) {
    choice->schedule = schedule_default(&choice->schedule.problem);
    choice->dethroned = true;
}

static Plan *changed_copy(const Plan *plan, void (*change)(Choice *choice)) {
    Plan *copy = plan_copy(plan);
    GHashTableIter each;
    g_hash_table_iter_init(&each, copy->choices);
    for (void *choice; g_hash_table_iter_next(&each, NULL, &choice);)
        change(choice);
    return copy;
}

Plan *plan_untuned(const Plan *bests) {
    return changed_copy(bests, make_default);
}

static void give_all_threads(Choice *choice) {
    choice->threads = 0;
}

Plan *plan_with_all_threads(const Plan *plan) {
    return changed_copy(plan, give_all_threads);
}

static Plan *with_runners_up(const Plan *apart, const GArray *finalists, int place) {
    Plan *plan = plan_copy(apart);
    for (guint i = 0; i < finalists->len; i++) {
        const Finalists *task = &g_array_index(finalists, Finalists, i);
        Choice *choice = plan_find(plan, &task->workload);
        if (place < task->count && choice->source == SOURCE_TUNED && !task->workload.op->fallible)
            choice->schedule = task->runners_up[place];
    }
    return plan;
}

static Plan *with_threads(const Plan *apart, const GArray *finalists, int threads) {
    Plan *plan = plan_copy(apart);
    for (guint i = 0; i < finalists->len && threads > 0 && threads < plan->threads; i++) {
        const Finalists *task = &g_array_index(finalists, Finalists, i);
        if (task->seconds < SMALL_LAYER_SECONDS && !task->workload.op->own_threads)
            plan_find(plan, &task->workload)->threads = threads;
    }
    return plan;
}

/* The usual size of a band comes first. */
static int64_t band_rows(const Chain *chain, int place) {
    if (chain->usual && place-- == 0)
        return chain->usual;
    for (int i = 0; i < MOST_BAND_SIZES && chain->rows[i]; i++)
        if (chain->rows[i] != chain->usual && place-- == 0)
            return chain->rows[i];
    return 0;
}

static Plan *with_bands(const Plan *apart, const GArray *chains, int place) {
    Plan *plan = plan_copy(apart);
    for (guint i = 0; i < chains->len; i++) {
        const Chain *chain = &g_array_index(chains, Chain, i);
        plan_set_band(plan, chain, band_rows(chain, place));
    }
    return plan;
}

static void add_if_new(GPtrArray *plans, Plan *plan) {
    bool known = plans->len == MAX_CONTESTANTS;
    for (guint i = 0; i < plans->len; i++)
        known |= plans_equal(plans->pdata[i], plan);
    if (known)
        plan_free(plan);
    else
        g_ptr_array_add(plans, plan);
}

GPtrArray *lineup_plans(const Program *program, const Plan *bests, const GArray *finalists) {
    g_autoptr(GArray) chains = program_chains(program, bests->target, bests->threads);
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    Plan *apart = plan_copy(bests);
    plan_keep_apart(apart, program);
    g_ptr_array_add(plans, apart);
    add_if_new(plans, plan_untuned(apart));
    add_if_new(plans, with_bands(apart, chains, 0));
    add_if_new(plans, with_threads(apart, finalists, 1));
    add_if_new(plans, with_bands(apart, chains, 1));
    add_if_new(plans, with_runners_up(apart, finalists, 0));
    add_if_new(plans, with_threads(apart, finalists, bests->threads / 4));
    add_if_new(plans, with_bands(apart, chains, 2));
    add_if_new(plans, with_runners_up(apart, finalists, 1));
    return plans;
}

static bool is_apart(const GPtrArray *plans, int index) {
    return json_equal(((const Plan *)plans->pdata[index])->decisions,
                      ((const Plan *)plans->pdata[BESTS])->decisions);
}

/* A best holds its place only while it is ahead of the default. */
static bool takes_over(const Choice *challenger, const Choice *holder, Duel duel) {
    if (choices_equal(challenger, holder))
        return false;
    if (challenger->dethroned)
        return duel.ratio < 1;
    return duel.is_faster &&
           duel.ratio < (challenger->threads ? LEAST_GAIN_OF_FEWER_THREADS : LEAST_GAIN);
}

static void choose_kernel(Plan *plan, const GPtrArray *plans, const Workload *workload,
                          const json_t *reply) {
    g_autofree char *part = workload_format(workload);
    const Choice *holder = plan_find(plans->pdata[BESTS], workload);
    for (int i = 1, held = BESTS; i < reply_count(reply); i++) {
        const Choice *challenger = plan_find(plans->pdata[i], workload);
        if (is_apart(plans, i) &&
            takes_over(challenger, holder, reply_duel(reply, part, i, held))) {
            holder = challenger;
            held = i;
        }
    }
    Choice choice = *holder;
    choice.note = NULL;
    plan_set(plan, choice);
}

static int64_t plan_band(const Plan *plan, const Chain *chain) {
    return chain_rows(chain, plan->decisions);
}

/* A chain that was not raced keeps what is usual. */
static void choose_band(Plan *plan, const GPtrArray *plans, const Chain *chain,
                        const json_t *reply) {
    g_autofree char *part = chain_part(chain);
    int fastest[2] = {BESTS, -1}; /* apart, and together */
    for (int i = 1; i < reply_count(reply); i++) {
        int *held = &fastest[plan_band(plans->pdata[i], chain) > 0];
        if (*held < 0 || reply_duel(reply, part, i, *held).ratio < 1)
            *held = i;
    }
    if (fastest[1] < 0) {
        plan_set_band(plan, chain, chain->usual);
        return;
    }
    Duel duel = reply_duel(reply, part, fastest[1], fastest[0]);
    bool together = duel.ratio < 1 && (duel.is_faster || chain->usual);
    plan_set_band(plan, chain, together ? plan_band(plans->pdata[fastest[1]], chain) : 0);
}

Plan *lineup_combine(const Program *program, const GPtrArray *plans, const GArray *finalists,
                     const json_t *reply) {
    Plan *plan = plan_copy(plans->pdata[BESTS]);
    for (guint i = 0; i < finalists->len; i++)
        choose_kernel(plan, plans, &g_array_index(finalists, Finalists, i).workload, reply);
    g_autoptr(GArray) chains = program_chains(program, plan->target, plan->threads);
    for (guint i = 0; i < chains->len; i++)
        choose_band(plan, plans, &g_array_index(chains, Chain, i), reply);
    return plan;
}
