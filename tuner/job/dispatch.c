/* Spending a budget. Each target's queue is kept deep enough that no worker waits while the search
 * thinks, and no deeper, since what is queued was chosen without the latest trials. */
#include "tuner/job/models.h"

#include <inttypes.h>
#include <math.h>

/* With time for fewer builds than this, a new one would serve too few trials to be worth it. */
enum { BUILDS_LEFT = 4 };

typedef struct {
    const Target *target;
    WorkerGroup group;
    int out;
    double order_seconds; /* lately */
    guint next_default;   /* among the job's tunings */
    Tuning *visited;      /* keeps its turn, to be worth its set-up ... */
    double visit_ends;    /* ... until it has spent this much */
} Queue;

typedef struct {
    Job *job;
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
    return batch->job->workers->submit(batch->job->workers, &batch->order, error);
}

static int room(const Queue *queue) {
    return queue->group.depth - queue->out;
}

/* As many as can be built at once. */
static bool order_defaults(Dispatcher *dispatcher, Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    for (; queue->next_default < job->tunings->len && job_trials_left(job) > 0 &&
           queue->out < MAX(queue->group.depth, queue->group.parallelism);
         queue->next_default++) {
        Tuning *tuning = job->tunings->pdata[queue->next_default];
        if (tuning->problem.target == queue->target && tuning->default_seconds == 0 &&
            g_get_monotonic_time() < job->deadline &&
            !send_out(dispatcher, batch_new(job, tuning, ORDER_DEFAULT), error))
            return false;
    }
    return true;
}

/* Trials that are limited in number go round the targets, whatever their speeds. */
static int64_t trials_allowed(const Dispatcher *dispatcher, const Queue *queue) {
    const Job *job = dispatcher->job;
    int64_t own = 0, others_open = 0;
    for (guint i = 0; i < job->tunings->len && job->most_trials; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        if (tuning->problem.target == queue->target)
            own += tuning->trials + tuning->awaited;
        else
            others_open +=
                budget_is_open(job, tuning) || (tuning->default_seconds == 0 && !tuning->failure);
    }
    int64_t share = (job->most_trials - 1) / dispatcher->queues->len + 1;
    return MIN(job_trials_left(job), others_open ? share - own : INT64_MAX);
}

static Tuning *whose_turn(const Job *job, const Queue *queue) {
    Tuning *last = queue->visited;
    return last && last->spent < queue->visit_ends && budget_is_open(job, last)
               ? last
               : budget_choose(job, queue->target);
}

/* A workload gets no more at a time than its share of what is left, or a slow one would leave
 * nothing for the others. */
static double longest_visit(const Job *job, const Tuning *tuning, int64_t end) {
    return fmax(VISIT_SECONDS, -seconds_since(end) * budget_share(job, tuning));
}

static void visit(const Job *job, Queue *queue, Tuning *tuning, int64_t end) {
    double seconds =
        CLAMP(5 * tuning->setup_seconds, VISIT_SECONDS, longest_visit(job, tuning, end));
    if (tuning != queue->visited || tuning->spent >= queue->visit_ends)
        queue->visit_ends = budget_is_tight(job) ? 0 : tuning->spent + seconds;
    queue->visited = tuning;
}

/* How many trials of one order can be done by `end`, after the orders ahead of it. With `last`,
 * there are no new builds to wait for, and a trial that has an even chance is started. */
static int trials_that_fit(const Job *job, const Queue *queue, const Tuning *tuning, int64_t end,
                           bool last) {
    double each = tuning->trial_seconds > 0
                      ? tuning->trial_seconds
                      : 3 * (tuning->default_run_seconds ?: tuning->default_seconds);
    double wait = queue->order_seconds * queue->out / queue->group.workers +
                  (tuning == queue->visited ? 0 : tuning->setup_seconds) +
                  (last ? -each / 2 : job->build_seconds);
    double trials =
        fmin((-seconds_since(end) - wait) / each, ceil(longest_visit(job, tuning, end) / each));
    return (int)CLAMP(trials, 0, LARGEST_ORDER);
}

/* With `last`, no time is kept for a race. Closes the tuning if nothing fits. */
static bool take_turn(Dispatcher *dispatcher, Queue *queue, Tuning *tuning, bool last,
                      GError **error) {
    Job *job = dispatcher->job;
    int64_t end =
        last ? time_after(job->deadline, -models_seconds(job)) : budget_closing_time(job, tuning);
    int size = trials_that_fit(job, queue, tuning, end, last);
    /* However short the time, it is better spent on a few trials than not at all. */
    if (size == 0 && !queue->visited && g_get_monotonic_time() < job->deadline) {
        end = job->deadline;
        size = MAX(trials_that_fit(job, queue, tuning, end, last), 1);
    }
    tuning->closed = size == 0;
    if (tuning->closed)
        return true;
    visit(job, queue, tuning, end);
    /* Asking for several orders at once spares the search. */
    int orders = budget_is_tight(job) ? 1 : (int)ceil(room(queue) * budget_share(job, tuning));
    Allowance allowance = {MAX(orders, 1), size, queue->group.order_seconds,
                           trials_allowed(dispatcher, queue),
                           !last && -seconds_since(end) > BUILDS_LEFT * job->build_seconds};
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func(g_free);
    bool going = explore(job, tuning, allowance, batches, error);
    while (going && batches->len) {
        Batch *batch = g_ptr_array_steal_index(batches, 0);
        batch->order.deadline = time_after(end, last ? 0 : 0.1 + tuning->trial_seconds);
        going = send_out(dispatcher, batch, error);
    }
    return going;
}

static bool order_trials(Dispatcher *dispatcher, Queue *queue, bool last, GError **error) {
    if (!dispatcher->weighed && room(queue) > 0) {
        budget_weigh(dispatcher->job);
        dispatcher->weighed = true;
    }
    for (Tuning *tuning; room(queue) > 0 && trials_allowed(dispatcher, queue) > 0 &&
                         (tuning = whose_turn(dispatcher->job, queue));)
        if (!take_turn(dispatcher, queue, tuning, last, error))
            return false;
    return true;
}

static void reopen(const Job *job, const Queue *queue) {
    for (guint i = 0; i < job->tunings->len; i++)
        if (((Tuning *)job->tunings->pdata[i])->problem.target == queue->target)
            ((Tuning *)job->tunings->pdata[i])->closed = false;
}

/* A final waits for the workload's last trials, unless a worker has made them late. It is left to
 * the next job if it has no chance to end in time; a second one, unless it is sure to. */
static bool may_race(const Job *job, const Tuning *tuning) {
    int64_t now = g_get_monotonic_time();
    double seconds = finals_seconds(job, tuning, finals_size(job, tuning));
    return !job->models_raced && tuning->unraced && !tuning->racing && !tuning->failure &&
           !tuning->timing_default &&
           (!tuning->awaited || now >= budget_closing_time(job, tuning)) &&
           (tuning->had_final
                ? time_after(now, seconds + models_seconds(job)) < job->deadline
                : time_after(now, seconds / 2 + models_seconds(job)) < budget_last_moment(job));
}

/* With `rematches`, only the races that come before exploring. */
static bool order_finals(Dispatcher *dispatcher, const Queue *queue, bool rematches,
                         GError **error) {
    Job *job = dispatcher->job;
    g_autoptr(GPtrArray) ranking = budget_ranking(job);
    for (guint i = 0; i < ranking->len && room(queue) > 0; i++) {
        Tuning *tuning = ranking->pdata[i];
        if (tuning->problem.target != queue->target || (rematches && !tuning->rematch) ||
            !may_race(job, tuning))
            continue;
        tuning->had_final = !rematches;
        if (!send_out(dispatcher, finals_begin(job, tuning, finals_size(job, tuning)), error))
            return false;
    }
    return true;
}

/* Room that is left after the trials means that exploring is over. The races usually take less than
 * was kept for them, and what is left goes round again; at the last, with no race to follow. */
static bool fill(Dispatcher *dispatcher, Queue *queue, GError **error) {
    Job *job = dispatcher->job;
    queue->group = job->workers->group(job->workers, queue->target);
    queue->group.workers = MAX(queue->group.workers, 1);
    for (int i = 0; i < job->options->setting_count; i++)
        if (job->platforms[i].target == queue->target)
            job->platforms[i].machines = queue->group.workers;
    if (4 * queue->out >= 3 * queue->group.depth)
        return true;
    if (!order_defaults(dispatcher, queue, error) ||
        !order_finals(dispatcher, queue, true, error) ||
        !order_trials(dispatcher, queue, false, error) ||
        (room(queue) > 0 && !order_finals(dispatcher, queue, false, error)))
        return false;
    for (int last = 0; last <= 1 && queue->out == 0; last++) {
        reopen(job, queue);
        if (!order_trials(dispatcher, queue, last, error))
            return false;
    }
    return true;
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
    g_autofree char *label = workload_label(&tuning->problem.workload);
    if (tuning->failure && !had_failed)
        observer_say(job->observer, HONE_EVENT_NOTICE, "%s: %s", label, tuning->failure);
    if (tuning->failure)
        return true;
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
        if (!dispatcher->job->workers->collect(dispatcher->job->workers, until, &answer, error))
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
                                     .queues = g_array_new(FALSE, FALSE, sizeof(Queue)),
                                     .out = g_hash_table_new_full(NULL, NULL, g_free, NULL)};
    for (int i = 0; i < job->options->setting_count; i++)
        queue_of(&dispatcher, job->platforms[i].target);
    bool done = keep_busy(&dispatcher, error);
    if (job->recovered && !job->models_raced)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%" PRId64 " of the trials were measured for an earlier run", job->recovered);
    if (done && !job->workers->harness && g_hash_table_size(dispatcher.out))
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "the time ran out with %u batches unanswered; the same command collects them",
                     g_hash_table_size(dispatcher.out));
    return done;
}
