/* Spending a budget on a pool. Each target's queue is kept deep enough that no worker waits while
 * the search thinks, and no deeper, since what is queued was chosen without the latest trials. */
#include "tuner/job/state.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    const Target *target;
    int workers, out;
    double order_seconds; /* lately */
    guint next_default;   /* among the job's tunings */
    bool has_explored;
    bool closed; /* exploring has ended, until the races are over */
} Queue;

typedef struct {
    Job *job;
    Workers *workers;
    GArray *queues;
    GHashTable *out; /* the batches not yet answered */
    bool weighed;
} Dispatcher;

static void dispatcher_clear(Dispatcher *dispatcher) {
    g_array_unref(dispatcher->queues);
    g_hash_table_unref(dispatcher->out);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dispatcher, dispatcher_clear)

static Queue *queue_of(const Dispatcher *dispatcher, const Target *target) {
    for (guint i = 0; i < dispatcher->queues->len; i++)
        if (g_array_index(dispatcher->queues, Queue, i).target == target)
            return &g_array_index(dispatcher->queues, Queue, i);
    g_array_append_vals(dispatcher->queues, &(Queue){.target = target}, 1);
    return &g_array_index(dispatcher->queues, Queue, dispatcher->queues->len - 1);
}

/* Takes the batch. Its time is charged at once, or one tuning would win every turn until its
 * first answer. */
static bool send_out(Dispatcher *dispatcher, Batch *batch, GError **error) {
    Tuning *tuning = batch->tuning;
    batch->charged =
        tuning->trial_seconds > 0 ? batch->order.count * tuning->trial_seconds : VISIT_SECONDS;
    tuning->spent += batch->charged;
    queue_of(dispatcher, tuning->problem.target)->out++;
    g_hash_table_add(dispatcher->out, batch);
    return dispatcher->workers->submit(dispatcher->workers, &batch->order, error);
}

static int room(const Queue *queue) {
    return 2 * queue->workers - queue->out;
}

static bool order_defaults(Dispatcher *dispatcher, Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    for (; queue->next_default < job->tunings->len && room(queue) > 0; queue->next_default++) {
        Tuning *tuning = job->tunings->pdata[queue->next_default];
        if (tuning->problem.target == queue->target && tuning->default_seconds == 0 &&
            job_trials_left(job) > 0 && g_get_monotonic_time() < job->deadline &&
            !send_out(dispatcher, batch_new(job, tuning, ORDER_DEFAULT), error))
            return false;
    }
    return true;
}

/* What is ordered now waits for the orders ahead of it. However short the time, it is better spent
 * on a few trials than not at all. */
static bool has_time_to_explore(const Job *job, const Queue *queue, const Tuning *tuning) {
    double wait = queue->order_seconds * (1 + (double)queue->out / queue->workers);
    int64_t now = g_get_monotonic_time();
    return time_after(now, fmax(wait, job->build_seconds)) < budget_closing_time(job, tuning) ||
           (!queue->has_explored && now < job->deadline);
}

/* Asking for several orders at once spares the search; but a workload gets only its share. */
static int orders_at_once(const Job *job, const Queue *queue, const Tuning *tuning) {
    double total = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *other = job->tunings->pdata[i];
        if (other->problem.target == queue->target && budget_is_open(job, other))
            total += other->weight;
    }
    return total > 0 && !budget_is_tight(job)
               ? MAX(1, (int)ceil(room(queue) * tuning->weight / total))
               : 1;
}

/* Trials that are limited in number go round the targets, whatever their speeds. */
static int64_t trials_allowed(const Dispatcher *dispatcher, const Queue *queue) {
    const Job *job = dispatcher->job;
    int64_t own = 0, others_open = 0;
    for (guint i = 0; i < job->tunings->len && job->options->trials; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        if (tuning->problem.target == queue->target)
            own += tuning->trials + tuning->awaited;
        else
            others_open +=
                budget_is_open(job, tuning) || (tuning->default_seconds == 0 && !tuning->failure);
    }
    int64_t share = (job->options->trials - 1) / dispatcher->queues->len + 1;
    return MIN(job_trials_left(job), others_open ? share - own : INT64_MAX);
}

static bool order_trials(Dispatcher *dispatcher, Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    if (!dispatcher->weighed)
        budget_weigh(job);
    dispatcher->weighed = true;
    while (room(queue) > 0 && !queue->closed) {
        int64_t allowed = trials_allowed(dispatcher, queue);
        Tuning *tuning = allowed > 0 ? budget_choose(job, queue->target) : NULL;
        if (!tuning)
            break;
        queue->closed = !has_time_to_explore(job, queue, tuning);
        g_autoptr(GPtrArray) batches = g_ptr_array_new();
        bool going = queue->closed || explore(job, tuning, orders_at_once(job, queue, tuning),
                                              allowed, batches, error);
        for (guint i = 0; i < batches->len; i++)
            if (going)
                going = send_out(dispatcher, batches->pdata[i], error);
            else
                g_free(batches->pdata[i]);
        if (!going)
            return false;
        queue->has_explored |= batches->len > 0;
    }
    return true;
}

/* A final waits for the workload's last trials, unless a worker has made them late. */
static bool order_finals(Dispatcher *dispatcher, const Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    g_autoptr(GPtrArray) ranking = budget_ranking(job);
    for (guint i = 0; i < ranking->len && room(queue) > 0; i++) {
        Tuning *tuning = ranking->pdata[i];
        if (tuning->problem.target != queue->target || !tuning->unraced || tuning->racing ||
            tuning->failure || tuning->timing_default ||
            (tuning->awaited && g_get_monotonic_time() < budget_closing_time(job, tuning)))
            continue;
        if (!send_out(dispatcher, finals_begin(job, tuning, finals_size(job, tuning)), error))
            return false;
    }
    return true;
}

/* Room that is left after the trials means that exploring is over. The races usually take less than
 * was kept for them, and what is left goes round again. */
static bool fill(Dispatcher *dispatcher, Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    queue->workers = MAX(dispatcher->workers->group(dispatcher->workers, queue->target).workers, 1);
    for (int i = 0; i < job->options->setting_count; i++)
        if (job->platforms[i].target == queue->target)
            job->platforms[i].machines = queue->workers;
    if (2 * queue->out >= 3 * queue->workers)
        return true;
    queue->closed &= queue->out > 0;
    return order_defaults(dispatcher, queue, error) &&
           (room(queue) <= 0 || order_trials(dispatcher, queue, error)) &&
           (room(queue) <= 0 || order_finals(dispatcher, queue, error));
}

static bool settle(Dispatcher *dispatcher, Batch *answered, GError **error) {
    g_hash_table_steal(dispatcher->out, answered);
    g_autofree Batch *batch = answered;
    Job *job = dispatcher->job;
    Tuning *tuning = batch->tuning;
    Queue *queue = queue_of(dispatcher, tuning->problem.target);
    bool had_failed = tuning->failure, are_trials = batch->order.kind == ORDER_TRIALS;
    queue->out--;
    if (are_trials)
        queue->order_seconds += (queue->order_seconds > 0 ? 0.25 : 1) *
                                (batch->order.report.seconds - queue->order_seconds);
    dispatcher->weighed &= batch->order.kind != ORDER_DEFAULT;
    if (!batch_settle(batch, error))
        return false;
    job_show_progress(job, tuning);
    if (tuning->failure)
        return had_failed || budget_note_failure(job, tuning, error);
    Batch *next =
        are_trials && !tuning->racing && job_trials_left(job) > 0 && budget_race_is_due(job, tuning)
            ? finals_begin(job, tuning, 1)
            : finals_follow(batch);
    return !next || send_out(dispatcher, next, error);
}

/* Deals with the answers that are waiting, or else with the first to come by then. */
static bool collect(Dispatcher *dispatcher, int64_t until, GError **error) {
    for (;; until = 0) {
        Answer answer = {0};
        if (observer_interrupted(dispatcher->job->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        if (!dispatcher->workers->collect(dispatcher->workers, until, &answer, error))
            return false;
        g_autoptr(json_t) stray = answer.stray;
        if (!answer.order && !stray)
            return true;
        if (!(stray ? recover_trials(dispatcher->job, stray, error)
                    : settle(dispatcher, (Batch *)answer.order, error)))
            return false;
    }
}

static bool keep_busy(Dispatcher *dispatcher, GError **error) {
    int64_t last_moment = budget_last_moment(dispatcher->job);
    if (!collect(dispatcher, 0, error))
        return false;
    while (g_get_monotonic_time() < last_moment) {
        for (guint i = 0; i < dispatcher->queues->len; i++)
            if (!fill(dispatcher, &g_array_index(dispatcher->queues, Queue, i), error))
                return false;
        if (g_hash_table_size(dispatcher->out) == 0)
            return true;
        if (!collect(dispatcher, last_moment, error))
            return false;
    }
    return true;
}

bool dispatch_spend(Job *job, GError **error) {
    g_auto(Dispatcher) dispatcher = {.job = job,
                                     .workers = job->options->workers,
                                     .queues = g_array_new(FALSE, FALSE, sizeof(Queue)),
                                     .out = g_hash_table_new_full(NULL, NULL, g_free, NULL)};
    for (int i = 0; i < job->options->setting_count; i++)
        queue_of(&dispatcher, job->platforms[i].target);
    bool done = keep_busy(&dispatcher, error);
    if (job->recovered)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%" PRId64 " of the trials were measured for an earlier run", job->recovered);
    if (done && g_hash_table_size(dispatcher.out))
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "the time ran out with %u batches unanswered; the same command collects them",
                     g_hash_table_size(dispatcher.out));
    return done;
}
