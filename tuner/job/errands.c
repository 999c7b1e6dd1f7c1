/* Orders on their way out, and what their reports teach. */
#include "tuner/job/state.h"

#include <math.h>

enum { BUSY_NOTICE_MICROSECONDS = 60 * G_USEC_PER_SEC };

static Schedule schedule_of(const Tuning *tuning, Entry entry) {
    return schedule_at(&tuning->problem, entry.lane->template, entry.lane->space, &entry.config);
}

/* Trials are counted from when they are ordered, so that a job never orders too many. */
static void await(Errand *errand, Lane *lane, int count) {
    errand->job->awaited += count;
    errand->tuning->awaited += count;
    lane->awaited += count;
}

/* Peaks are measured once for each station, for rooflines. Those need a count of operations, which
 * a user's kernel may lack, and then the probe's memory is spared. */
Errand *errand_new(Job *job, Tuning *tuning, OrderKind kind) {
    Errand *errand = g_new0(Errand, 1);
    errand->job = job;
    errand->tuning = tuning;
    Order *order = &errand->order;
    order->kind = kind;
    order->anchor = schedule_of(tuning, tuning_default(tuning));
    order->cold = tuning->cold;
    order->best = tuning_cost(tuning);
    order->wants_peaks =
        !tuning->station->has_peaks && workload_flops(&tuning->problem.workload) > 0;
    tuning->station->has_peaks |= order->wants_peaks;
    if (kind == ORDER_DEFAULT) {
        tuning->timing_default = true;
        await(errand, tuning->lanes, 1);
    }
    return errand;
}

void errand_add(Errand *errand, Entry entry, double predicted) {
    int index = errand->order.count++;
    errand->entries[index] = entry;
    errand->predicted[index] = predicted;
    errand->order.schedules[index] = schedule_of(errand->tuning, entry);
    if (errand->order.kind == ORDER_TRIALS)
        await(errand, entry.lane, 1);
}

/* The default is the best until something beats it, so that a job stopped at any time leaves one.
 */
static bool record_default(Errand *errand, GError **error) {
    Tuning *tuning = errand->tuning;
    const Measurement *result = &errand->order.report.anchor;
    Entry entry = tuning_default(tuning);
    bool has_best = false;
    if (!tuning->default_recorded && job_trials_left(errand->job) > 0 &&
        !record_trial(errand, entry, NAN, result, 0, error))
        return false;
    tuning->default_recorded = true;
    if (!measurement_ok(result))
        return true;
    tuning->default_seconds = measurement_seconds(result, 0);
    return history_has_best(errand->job, tuning, &has_best, error) &&
           (has_best || record_best(errand, entry, result, 0, error));
}

/* A pool may have measured it before, for an order that was given up as lost. */
static bool record_result(Errand *errand, int index, GError **error) {
    const Measurement *result = &errand->order.report.results[index];
    Entry entry = errand->entries[index];
    if (g_hash_table_contains(entry.lane->stored, &entry.config))
        return true;
    if (!record_trial(errand, entry, errand->predicted[index], result, 1, error))
        return false;
    entry.cost = measurement_ok(result) ? measurement_ratio(result, 1, 0) : INFINITY;
    tuning_learn(errand->tuning, entry);
    errand->tuning->unraced = true;
    job_show_progress(errand->job, errand->tuning);
    return true;
}

bool errand_record(Order *order, GError **error) {
    Errand *errand = (Errand *)order;
    Tuning *tuning = errand->tuning;
    if (order->kind == ORDER_DEFAULT && tuning->timing_default && *order->report.anchor.status) {
        tuning->timing_default = false;
        await(errand, tuning->lanes, -1);
        return record_default(errand, error);
    }
    while (order->kind == ORDER_TRIALS && errand->settled < order->report.done) {
        await(errand, errand->entries[errand->settled].lane, -1);
        if (!record_result(errand, errand->settled++, error))
            return false;
    }
    return true;
}

static void notice_busy(Job *job) {
    if (job->last_busy_notice &&
        g_get_monotonic_time() - job->last_busy_notice < BUSY_NOTICE_MICROSECONDS)
        return;
    job->last_busy_notice = g_get_monotonic_time();
    observer_say(job->observer, HONE_EVENT_NOTICE,
                 "%s is busy: other processes are taking the cores, so disturbed timings are "
                 "measured again",
                 job->bench ? "the machine" : "a worker's machine");
}

static void learn_times(Errand *errand) {
    const Report *report = &errand->order.report;
    Job *job = errand->job;
    Tuning *tuning = errand->tuning;
    if (report->disturbed)
        notice_busy(job);
    if (report->setup_seconds > 0)
        tuning->setup_seconds = report->setup_seconds;
    if (report->build_seconds > 0)
        job->build_seconds += 0.25 * (report->build_seconds - job->build_seconds);
    tuning->spent += report->seconds - errand->charged;
    if (errand->order.kind != ORDER_TRIALS || report->done == 0 || report->seconds == 0)
        return;
    double each = (report->seconds - report->setup_seconds) / report->done;
    tuning->trial_seconds +=
        (tuning->trial_seconds > 0 ? 0.25 : 1) * (each - tuning->trial_seconds);
    tuning->builds_done += report->builds;
}

/* What was ordered and will now never come. */
static void write_off(Errand *errand) {
    Tuning *tuning = errand->tuning;
    if (errand->order.kind == ORDER_DEFAULT && tuning->timing_default) {
        tuning->timing_default = false;
        await(errand, tuning->lanes, -1);
    }
    for (; errand->order.kind == ORDER_TRIALS && errand->settled < errand->order.count;
         errand->settled++)
        await(errand, errand->entries[errand->settled].lane, -1);
}

static void note_failure(Tuning *tuning, const Report *report) {
    if (tuning->failure)
        return;
    if (*report->failure)
        tuning->failure = g_strdup(report->failure);
    else if (*report->anchor.status && !measurement_ok(&report->anchor))
        tuning->failure = g_strdup_printf("the default schedule failed (%s): %s",
                                          report->anchor.status, report->anchor.message);
}

bool errand_settle(Errand *errand, GError **error) {
    const Report *report = &errand->order.report;
    Station *station = errand->tuning->station;
    bool recorded = errand_record(&errand->order, error);
    write_off(errand);
    learn_times(errand);
    note_failure(errand->tuning, report);
    if (errand->order.wants_peaks && !*report->peaks.status)
        station->has_peaks = false;
    return recorded &&
           (!measurement_ok(&report->peaks) ||
            db_set_peaks(errand->job->db, station->target->name, station->threads,
                         report->peaks.gflops, report->peaks.gbytes, error)) &&
           (!*report->race.status || finals_settle(errand, error));
}
