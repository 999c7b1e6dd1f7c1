/* Orders on their way out, and what their reports teach. */
#include "tuner/job/state.h"

#include <math.h>

/* After a failure that may pass, so many times its batch's time goes by before anything is tried
 * again. That lets a stall end, and bounds what settings that truly hang can cost. */
static const double RETRY_SPACING = 10;

static const double BUSY_PEAKS_SECONDS = 10;

enum { BUSY_NOTICE_MICROSECONDS = 60 * G_USEC_PER_SEC };

static Schedule schedule_of(const Tuning *tuning, Entry entry) {
    return schedule_at(&tuning->problem, entry.search->template, entry.search->space,
                       &entry.config);
}

/* Trials are counted from when they are ordered, so that a job never orders too many. */
static void await(Batch *batch, TemplateSearch *search, int count) {
    batch->job->awaited += count;
    batch->tuning->awaited += count;
    search->awaited += count;
}

/* Peaks are measured once for each platform, for rooflines. Those need a count of operations, which
 * a user's kernel may lack, and then the probe's memory is spared. */
Batch *batch_new(Job *job, Tuning *tuning, OrderKind kind) {
    Batch *batch = g_new0(Batch, 1);
    batch->job = job;
    batch->tuning = tuning;
    Order *order = &batch->order;
    order->kind = kind;
    order->baseline = schedule_of(tuning, tuning_default(tuning));
    order->anchor = schedule_of(tuning, tuning->anchor);
    if (tuning->anchor.cost < 1 && kind != ORDER_DEFAULT &&
        (kind != ORDER_FINAL || finals_are_dear(job, tuning)))
        order->anchor_cost = tuning->anchor.cost;
    order->listener = batch_record;
    order->deadline = budget_last_moment(job);
    order->cold = tuning->cold;
    order->best = tuning_cost(tuning);
    order->wants_peaks = !tuning->platform->has_peaks &&
                         g_get_monotonic_time() >= tuning->platform->peaks_after &&
                         workload_flops(&tuning->problem.workload) > 0;
    tuning->platform->has_peaks |= order->wants_peaks;
    if (kind == ORDER_DEFAULT) {
        tuning->timing_default = true;
        await(batch, tuning->searches, 1);
    }
    return batch;
}

void batch_add(Batch *batch, Entry entry, Reason reason) {
    int index = batch->order.count++;
    batch->entries[index] = entry;
    batch->reasons[index] = reason;
    batch->order.schedules[index] = schedule_of(batch->tuning, entry);
    if (batch->order.kind == ORDER_TRIALS)
        await(batch, entry.search, 1);
}

/* The default is the best until something beats it, so that a job stopped at any time leaves one.
 */
static bool record_default(Batch *batch, GError **error) {
    Tuning *tuning = batch->tuning;
    const Measurement *result = &batch->order.report.baseline;
    Entry entry = tuning_default(tuning);
    Measurement judged = measurement_within(result, 0, tuning_goal(tuning));
    bool has_best = false;
    if (!tuning->default_recorded && job_trials_left(batch->job) > 0 &&
        !record_trial(batch, entry, BECAUSE("default"), &judged, 0, error))
        return false;
    tuning->default_recorded = true;
    if (!measurement_ok(result))
        return true;
    tuning_time_default(tuning, measurement_seconds(result, 0), result->busy);
    tuning->default_run_seconds = result->run_seconds[0];
    tuning->default_metrics = measurement_metrics(result, 0);
    limits_note_default(tuning, tuning->default_metrics);
    if (tuning->default_is_barred)
        return true;
    return (result->busy || record_quiet_trial(batch, entry, result, 0, error)) &&
           history_has_best(batch->job, tuning, &has_best, error) &&
           (has_best || record_best(batch, entry, result, 0, error));
}

/* Where the default is barred, the first setting within the limits is the best in its place. */
static bool learn_result(Batch *batch, Entry entry, const Measurement *result, GError **error) {
    Tuning *tuning = batch->tuning;
    g_autoptr(json_t) metrics = measurement_metrics(result, 1);
    Entry fallback = tuning_default(tuning);
    if (entries_equal(&entry, &fallback))
        return true;
    tuning->unraced |= entry.cost < tuning_cost(tuning) ||
                       (!tuning->had_final && !finals_are_dear(batch->job, tuning));
    tuning_learn(tuning, entry);
    limits_note(tuning, entry, metrics);
    if (!measurement_ok(result) && !failure_is_transient(result->status, result->message) &&
        entries_equal(&entry, &tuning->champion)) {
        tuning_dethrone(tuning);
        tuning->unraced = true;
    }
    if (tuning->leader_count && entries_equal(&entry, tuning->leaders))
        tuning->leader_run_seconds = result->run_seconds[1];
    return !measurement_ok(result) || isfinite(tuning->champion.cost) ||
           record_best(batch, entry, result, 1, error);
}

/* A pool may have measured it before, for an order that was given up as lost. A failure that may
 * pass gets one more attempt in the job, which adds to the records only if it ends otherwise. */
static bool record_result(Batch *batch, int index, GError **error) {
    const Measurement *result = &batch->order.report.results[index];
    Tuning *tuning = batch->tuning;
    Entry entry = batch->entries[index];
    if (measurement_ok(result) && !result->busy && !result->has_costs && tuning->quiet_seconds == 0)
        tuning_time_default(tuning, measurement_seconds(result, 0), false);
    if (batch->has_doubts)
        return doubts_record(batch, index, error);
    bool transient = failure_is_transient(result->status, result->message);
    batch->has_stalled |= transient;
    if (batch->is_retry
            ? transient && isinf(entry.cost)
            : !batch->has_tries && g_hash_table_contains(entry.search->stored, &entry.config))
        return true;
    if (!record_trial(batch, entry, batch->reasons[index], result, 1, error))
        return false;
    entry.cost = measurement_ok(result) ? measurement_ratio(result, 1, 0) : INFINITY;
    if (batch->has_tries)
        tries_note(batch, entry, result);
    if (!learn_result(batch, entry, result, error))
        return false;
    /* What three workers were lost with waits for another job. */
    if (transient && !batch->is_retry && result->status != STATUS_ABANDONED)
        g_array_append_val(tuning->retries, entry);
    job_show_progress(batch->job, tuning);
    return true;
}

bool batch_record(Order *order, GError **error) {
    Batch *batch = (Batch *)order;
    Tuning *tuning = batch->tuning;
    if (order->kind == ORDER_DEFAULT && tuning->timing_default && order->report.baseline.status) {
        tuning->timing_default = false;
        await(batch, tuning->searches, -1);
        return record_default(batch, error);
    }
    while (order->kind == ORDER_TRIALS && batch->settled < order->report.done) {
        await(batch, batch->entries[batch->settled].search, -1);
        if (!record_result(batch, batch->settled++, error))
            return false;
    }
    return true;
}

static bool any_is_busy(const Report *report) {
    bool busy = report->baseline.busy || report->race.busy;
    for (int i = 0; i < report->done; i++)
        busy = busy || report->results[i].busy;
    return busy;
}

static void notice_busy(Job *job) {
    if (job->last_busy_notice &&
        g_get_monotonic_time() - job->last_busy_notice < BUSY_NOTICE_MICROSECONDS)
        return;
    job->last_busy_notice = g_get_monotonic_time();
    observer_say(job->observer, HONE_EVENT_NOTICE,
                 "%s is busy: other processes are taking the cores, so timings are marked "
                 "as busy, and the next job measures them again",
                 job->workers->harness ? "the machine" : "a worker's machine");
}

static void learn_times(Batch *batch) {
    const Report *report = &batch->order.report;
    Job *job = batch->job;
    Tuning *tuning = batch->tuning;
    if (any_is_busy(report))
        notice_busy(job);
    if (report->setup_seconds > 0)
        tuning->setup_seconds = report->setup_seconds;
    if (report->build_seconds > 0)
        job->build_seconds += 0.25 * (report->build_seconds - job->build_seconds);
    tuning->spent += report->seconds - batch->charged;
    if (batch->has_doubts)
        doubts_settle(batch);
    if (batch->has_stalled)
        tuning->retry_after = tuning->spent + RETRY_SPACING * report->seconds;
    if (batch->order.kind != ORDER_TRIALS || report->done == 0 || report->seconds == 0)
        return;
    double each = (report->seconds - report->setup_seconds) / report->done;
    tuning->trial_seconds +=
        (tuning->trial_seconds > 0 ? 0.25 : 1) * (each - tuning->trial_seconds);
    tuning->builds_done += report->builds;
    if (!tuning_goal(tuning) || !report->builds)
        return;
    double building =
        report->build_seconds * ceil((double)report->builds / tuning->platform->parallelism);
    double running = fmax(each - building / report->done, 1e-4);
    tuning->build_in_trials += (tuning->build_in_trials > 0 ? 0.25 : 1) *
                               (building / report->builds / running - tuning->build_in_trials);
}

/* What was ordered and will now never come. */
static void write_off(Batch *batch) {
    Tuning *tuning = batch->tuning;
    if (batch->order.kind == ORDER_DEFAULT && tuning->timing_default) {
        tuning->timing_default = false;
        await(batch, tuning->searches, -1);
    }
    if (batch->order.kind == ORDER_FINAL && !batch->order.report.race.status)
        tuning->racing = false;
    for (; batch->order.kind == ORDER_TRIALS && batch->settled < batch->order.count;
         batch->settled++) {
        await(batch, batch->entries[batch->settled].search, -1);
        g_array_append_val(batch->has_doubts ? tuning->doubts : tuning->retries,
                           batch->entries[batch->settled]);
    }
}

static void note_failure(Tuning *tuning, const Report *report) {
    if (tuning->failure)
        return;
    if (*report->failure)
        tuning->failure = g_strdup(report->failure);
    else if (report->baseline.status && !measurement_ok(&report->baseline))
        tuning->failure =
            g_strdup_printf("the default schedule failed (%s): %s",
                            status_name(report->baseline.status), report->baseline.message);
}

/* The wait for the next attempt grows with the job, so that lasting load costs it little. */
static bool record_peaks(const Batch *batch, GError **error) {
    const Measurement *peaks = &batch->order.report.peaks;
    Platform *platform = batch->tuning->platform;
    if (batch->order.wants_peaks && (!peaks->status || peaks->busy))
        platform->has_peaks = false;
    if (peaks->busy)
        platform->peaks_after =
            time_after(g_get_monotonic_time(),
                       fmax(BUSY_PEAKS_SECONDS, seconds_since(batch->job->options->started)));
    return !measurement_ok(peaks) ||
           db_set_peaks(batch->job->db, platform->target->name, platform->threads, peaks->gflops,
                        peaks->gbytes, peaks->busy, error);
}

bool batch_settle(Batch *batch, GError **error) {
    const Report *report = &batch->order.report;
    bool recorded = batch_record(&batch->order, error);
    write_off(batch);
    learn_times(batch);
    note_failure(batch->tuning, report);
    return recorded && record_peaks(batch, error) &&
           (!report->race.status || finals_settle(batch, error));
}
