/* What was timed on a busy machine is timed again. A quiet result takes the place of the busy one
 * in the records, and is no new trial. */
#include "tuner/job/state.h"

enum { DOUBTS_AT_ONCE = 8 };

/* So many times a batch's time goes by before the next; more if the machine is still busy. */
static const double QUIET_SPACING = 2, BUSY_SPACING = 20;

static int cheapest_first(gconstpointer a, gconstpointer b) {
    double first = ((const Entry *)a)->cost, second = ((const Entry *)b)->cost;
    return (first > second) - (first < second);
}

void doubts_announce(const Job *job, Tuning *tuning) {
    g_array_sort(tuning->doubts, cheapest_first);
    if (tuning->rematch)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%s: its best was timed on a busy machine, and is measured again first",
                     tuning->brief);
    else if (tuning->doubts->len)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%s: trials that were timed on a busy machine (%u) are measured again",
                     tuning->brief, tuning->doubts->len);
}

bool doubts_are_due(const Tuning *tuning) {
    return tuning->doubts->len && tuning->spent >= tuning->doubts_after;
}

Batch *doubts_order(Job *job, Tuning *tuning, Allowance allowance) {
    Batch *batch = batch_new(job, tuning, ORDER_TRIALS);
    int64_t most = MIN(MIN(allowance.order_size, DOUBTS_AT_ONCE), allowance.trials);
    for (; batch->order.count < most && tuning->doubts->len;
         g_array_remove_index(tuning->doubts, 0))
        batch_add(batch, g_array_index(tuning->doubts, Entry, 0), BECAUSE("retry"));
    batch->has_doubts = true;
    tuning->doubts_after = INFINITY;
    return batch;
}

/* Another busy result is no better than the first, and a failure is left for the race to find. */
bool doubts_record(Batch *batch, int index, GError **error) {
    const Measurement *result = &batch->order.report.results[index];
    Tuning *tuning = batch->tuning;
    if (!measurement_ok(result) || result->busy)
        return true;
    Entry entry = batch->entries[index];
    entry.cost = measurement_ratio(result, 1, 0);
    tuning->unraced |= entry.cost < tuning->champion.cost;
    tuning_learn(tuning, entry);
    return record_quiet_trial(batch, entry, result, 1, error);
}

void doubts_settle(const Batch *batch) {
    const Report *report = &batch->order.report;
    int busy = 0;
    for (int i = 0; i < report->done; i++)
        busy += report->results[i].busy;
    batch->tuning->doubts_after =
        batch->tuning->spent +
        (2 * busy > report->done ? BUSY_SPACING : QUIET_SPACING) * report->seconds;
}
