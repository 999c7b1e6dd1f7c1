/* Asking the searches what to try, and sharing that out between orders. */
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

enum { BATCH = 8, TRIALS_PER_BUILD = 14, LARGEST_ASK = 256 };

/* A command that is slower than this has time to hear the search's opinion more often. */
static const double SLOW_TRIAL_SECONDS = 0.1;

/* A template's share of the trials falls with this power of how far its best is behind. */
static const double TEMPLATE_SHARPNESS = 10;

static bool searches_are_exhausted(const Tuning *tuning) {
    for (int i = 0; i < tuning->search_count; i++)
        if (!tuning->searches[i].exhausted)
            return false;
    return true;
}

bool tuning_is_exhausted(const Tuning *tuning) {
    return searches_are_exhausted(tuning) && tuning->retries->len == 0 &&
           tuning->doubts->len == 0 && tuning->tries->len == 0;
}

static Batch *order_retry(Job *job, Tuning *tuning) {
    Batch *batch = batch_new(job, tuning, ORDER_TRIALS);
    Entry entry = g_array_index(tuning->retries, Entry, 0);
    g_array_remove_index(tuning->retries, 0);
    batch_add(batch, entry, BECAUSE("retry"));
    batch->is_retry = true;
    return batch;
}

static TemplateSearch *choose_search(Tuning *tuning) {
    if (tuning->urgent)
        return g_steal_pointer(&tuning->urgent);
    TemplateSearch *chosen = NULL;
    double least = INFINITY;
    for (TemplateSearch *search = tuning->searches;
         search < tuning->searches + tuning->search_count; search++) {
        double behind = CLAMP(search->best / tuning_cost(tuning), 1, 2);
        double claim = (double)(search->trials + search->awaited) * pow(behind, TEMPLATE_SHARPNESS);
        if (!search->exhausted && claim < least) {
            least = claim;
            chosen = search;
        }
    }
    return chosen;
}

/* How many trials one machine is given at a time. */
static int batch_size(const Job *job, const Tuning *tuning, const TemplateSearch *search,
                      double seconds) {
    int cores = MIN(tuning->platform->parallelism, BATCH);
    int least = space_has_run_time_knobs(search->space) ? BATCH : MAX(cores, BATCH / 2);
    if (tuning_goal(tuning))
        least = MAX(tuning->builds_done ? cores : 1,
                    tuning->trial_seconds > SLOW_TRIAL_SECONDS ? 2 : BATCH / 2);
    if (seconds == 0 || tuning->trial_seconds == 0 || budget_is_tight(job))
        return least;
    return (int)CLAMP(fmax(seconds, 5 * tuning->setup_seconds) / tuning->trial_seconds, least,
                      LARGEST_ORDER);
}

/* The builds that a machine has made after another one had. */
static int64_t builds_repeated(const Tuning *tuning) {
    int64_t distinct = 0;
    for (int i = 0; i < tuning->search_count; i++)
        distinct += g_hash_table_size(tuning->searches[i].builds);
    return MAX(tuning->builds_done - distinct, 0);
}

/* A command's builds may cost next to nothing, or an hour. They get up to half of the time. */
static int trials_per_build(const Tuning *tuning) {
    return tuning_goal(tuning) ? (int)CLAMP(round(tuning->build_in_trials), 1, TRIALS_PER_BUILD)
                               : TRIALS_PER_BUILD;
}

/* New builds come one for each core, and only after the last ones have served some trials. Repeated
 * ones are paid for too, but many machines never try fewer builds than one would in the time. */
static int builds_allowed(const Tuning *tuning, const TemplateSearch *search, int orders,
                          int wanted) {
    if (!space_has_run_time_knobs(search->space))
        return wanted;
    int64_t paid = (tuning->trials + tuning->awaited) / trials_per_build(tuning);
    int64_t earned =
        MAX(paid - builds_repeated(tuning), paid / tuning->platform->machines) - tuning->builds;
    int wave = MIN(tuning->platform->parallelism, BATCH);
    if (search->trials + search->awaited <= 1)
        return wave * orders;
    int most_waves = MAX(orders, 1 + (wanted - 1) / (trials_per_build(tuning) * wave));
    return earned < 0 ? 0 : wave * (int)MIN(most_waves, 1 + earned / wave);
}

/* A stable sort, so that few machines need each build. */
static int by_build(gconstpointer a, gconstpointer b, gpointer space) {
    Config first = config_build(space, &((const Proposal *)a)->config);
    Config second = config_build(space, &((const Proposal *)b)->config);
    return memcmp(&first, &second, sizeof first);
}

static void share_out(Job *job, Tuning *tuning, TemplateSearch *search, Proposal *proposals,
                      int count, int size, GPtrArray *batches) {
    if (count > size && space_has_run_time_knobs(search->space))
        g_qsort_with_data(proposals, count, sizeof *proposals, by_build, search->space);
    for (int i = 0; i < count; i++) {
        Config build = config_build(search->space, &proposals[i].config);
        g_hash_table_add(search->builds, g_memdup2(&build, sizeof build));
        if (i % size == 0)
            g_ptr_array_add(batches, batch_new(job, tuning, ORDER_TRIALS));
        batch_add(batches->pdata[batches->len - 1], (Entry){search, proposals[i].config, NAN},
                  (Reason){proposals[i].chosen_by, proposals[i].predicted});
    }
}

bool explore(Job *job, Tuning *tuning, Allowance allowance, GPtrArray *batches, GError **error) {
    if (!tuning->has_transferred && !transfer_load(job, tuning, error))
        return false;
    tuning->has_transferred = true;
    if (tuning->tries->len) {
        g_ptr_array_add(batches, tries_order(job, tuning, allowance));
        return true;
    }
    if (doubts_are_due(tuning) || (tuning->doubts->len && searches_are_exhausted(tuning))) {
        g_ptr_array_add(batches, doubts_order(job, tuning, allowance));
        return true;
    }
    if (tuning->retries->len &&
        (tuning->spent >= tuning->retry_after || searches_are_exhausted(tuning))) {
        g_ptr_array_add(batches, order_retry(job, tuning));
        return true;
    }
    TemplateSearch *search = choose_search(tuning);
    if (!search)
        return true;
    int size = MIN(batch_size(job, tuning, search, allowance.order_seconds), allowance.order_size);
    int count = MIN(allowance.orders, LARGEST_ASK / size);
    int allowed = allowance.builds || !space_has_run_time_knobs(search->space)
                      ? builds_allowed(tuning, search, count, count * size)
                      : 0;
    Proposal proposals[LARGEST_ASK];
    int64_t start = g_get_monotonic_time();
    limits_teach(tuning);
    int proposed = search_ask(search->strategy, (int)MIN(allowance.trials, (int64_t)count * size),
                              allowed, proposals, error);
    job->search_seconds += seconds_since(start);
    search->exhausted = proposed == 0;
    if (proposed <= 0)
        return proposed == 0;
    tuning->builds += allowed;
    share_out(job, tuning, search, proposals, proposed, size, batches);
    return true;
}
