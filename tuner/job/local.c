/* Spending a budget on this machine: short visits to one workload at a time. Between visits the
 * cores are free for other jobs. */
#include "tuner/job/state.h"

#include <math.h>

typedef struct {
    Job *job;
    Tuning *tuning;
    int64_t until;    /* it should end about then ... */
    int64_t deadline; /* ... and must by then */
} Visit;

typedef bool VisitWork(const Visit *visit, GError **error);

/* Takes the batch, and runs what follows it too. An order that was cut short is settled as far as
 * it got, unless it was the records that failed. */
static bool run(const Visit *visit, Batch *first, GError **error) {
    g_autofree Batch *batch = first;
    g_autoptr(GError) cause = NULL;
    harness_run(visit->job->harness, &batch->order, visit->deadline, batch_record, &cause);
    if ((!cause || g_error_matches(cause, HONE_ERROR, HONE_INTERRUPTED)) &&
        !batch_settle(batch, error))
        return false;
    if (cause) {
        visit->tuning->unraced |= batch->order.kind == ORDER_FINAL;
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    Batch *next = finals_follow(batch);
    return !next || run(visit, next, error);
}

/* Running out of time is no error. */
static bool pay_visit(Visit visit, VisitWork *work, GError **error) {
    Job *job = visit.job;
    Tuning *tuning = visit.tuning;
    g_autoptr(GError) cause = NULL;
    if ((tuning->default_seconds > 0 ||
         run(&visit, batch_new(job, tuning, ORDER_DEFAULT), &cause)) &&
        !tuning->failure && work)
        work(&visit, &cause);
    harness_leave(job->harness);
    if (cause && g_error_matches(cause, HONE_ERROR, HONE_FAILED) && !tuning->failure)
        tuning->failure = g_strdup(cause->message);
    if (tuning->failure && !budget_note_failure(job, tuning, error))
        return false;
    if (observer_interrupted(job->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    if (!cause || tuning->failure || g_error_matches(cause, HONE_ERROR, HONE_INTERRUPTED))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

/* What goes wrong here goes wrong again in the visit, which reports it. */
static void prebuild(Job *job, Tuning **tunings, int count) {
    g_autofree Schedule *anchors = g_new(Schedule, count);
    int wanted = 0;
    for (; wanted < count && tunings[wanted]->platform == tunings[0]->platform; wanted++)
        anchors[wanted] = schedule_default(&tunings[wanted]->problem);
    harness_prebuild(job->harness, anchors, wanted, job->deadline, NULL);
}

static bool measure_defaults(Job *job, GError **error) {
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (guint i = 0; i < job->tunings->len; i++)
        if (((Tuning *)job->tunings->pdata[i])->default_seconds == 0)
            g_ptr_array_add(unknown, job->tunings->pdata[i]);
    Tuning **tunings = (Tuning **)unknown->pdata;
    int wave = toolchain_parallelism();
    for (int i = 0; i < (int)unknown->len; i++) {
        if (job_trials_left(job) <= 0 || g_get_monotonic_time() > job->deadline)
            break;
        if (i % wave == 0)
            prebuild(job, tunings + i, MIN(wave, (int)unknown->len - i));
        if (!pay_visit((Visit){job, tunings[i], 0, time_after(job->deadline, 1)}, NULL, error))
            return false;
        job_show_progress(job, tunings[i]);
    }
    return true;
}

static bool explore_and_race(const Visit *visit, GError **error) {
    Job *job = visit->job;
    Tuning *tuning = visit->tuning;
    do {
        g_autoptr(GPtrArray) batches = g_ptr_array_new();
        if (!explore(job, tuning, 1, job_trials_left(job), batches, error) ||
            (batches->len && !run(visit, batches->pdata[0], error)))
            return false;
    } while (g_get_monotonic_time() < visit->until && !tuning->failure &&
             job_trials_left(job) > 0 && !tuning_is_exhausted(tuning));
    return tuning->failure || !budget_race_is_due(job, tuning) ||
           run(visit, finals_begin(job, tuning, 1), error);
}

static bool race_finally(const Visit *visit, GError **error) {
    job_show_progress(visit->job, visit->tuning);
    int finalists = finals_size(visit->job, visit->tuning);
    return run(visit, finals_begin(visit->job, visit->tuning, finalists), error);
}

static bool explore_all(Job *job, bool *explored, GError **error) {
    for (Tuning *tuning;
         job_trials_left(job) > 0 && (tuning = budget_choose(job, job->platforms->target));) {
        int64_t now = g_get_monotonic_time(), closing = budget_closing_time(job, tuning);
        int64_t last_start = time_after(closing, -job->build_seconds);
        /* However short the time, it is better spent on a few trials than not at all. */
        bool first = !job->has_explored && now < job->deadline;
        if (now >= last_start && !first)
            break;
        double seconds = budget_is_tight(job) ? 0 : fmax(VISIT_SECONDS, 5 * tuning->setup_seconds);
        Visit visit = {job, tuning, MIN(time_after(now, seconds), last_start),
                       first ? job->deadline : time_after(closing, 0.1)};
        if (!pay_visit(visit, explore_and_race, error))
            return false;
        job->has_explored = *explored = true;
    }
    return true;
}

static bool race_all(Job *job, GError **error) {
    g_autoptr(GPtrArray) ranking = budget_ranking(job);
    int64_t last_moment = budget_last_moment(job);
    for (guint i = 0; i < ranking->len && g_get_monotonic_time() < last_moment; i++) {
        Tuning *tuning = ranking->pdata[i];
        if (tuning->unraced && !tuning->failure &&
            !pay_visit((Visit){job, tuning, 0, last_moment}, race_finally, error))
            return false;
    }
    return true;
}

/* The races usually take less than was kept for them, and what is left goes round again. */
bool local_spend(Job *job, GError **error) {
    if (!measure_defaults(job, error))
        return false;
    budget_weigh(job);
    for (bool explored = true; explored;) {
        explored = false;
        if (!explore_all(job, &explored, error) || !race_all(job, error))
            return false;
    }
    return true;
}
