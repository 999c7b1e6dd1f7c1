/* An order is acknowledged only once its answer is stored, so the server gives it to another worker
 * whenever this one's pulse stops. */
#include "measure/pool/worker.h"

#include "measure/clock.h"
#include "measure/pool/worker_contest.h"

#include <string.h>
#include <unistd.h>

enum { PULSE_MILLISECONDS = 250, PULL_MILLISECONDS = 1000, PAUSE_MICROSECONDS = 100000 };

/* The server ends a pull well before we give up on it, so that only one is ever open and no order
 * waits here behind another. */
static const char PULL[] = "{\"batch\": 1, \"expires\": 250000000}";

typedef struct {
    const Link *link;
    const WorkerOptions *options;
    char *pull_subject, *inbox;
    natsSubscription *orders, *calls;
    uint64_t epoch; /* of the link, when the last pull was sent */
    bool was_up;
    char *told_refusal;
    atomic_bool leaving;

    GMutex lock;            /* of what follows, which the pulse uses too */
    json_t *presence;       /* what it says of itself */
    const natsMsg *in_hand; /* may be NULL */
    char *refusal;          /* the version of the last tuner that had another */
} Worker;

static void worker_clear(Worker *worker) {
    natsSubscription_Destroy(worker->orders);
    natsSubscription_Destroy(worker->calls);
    json_decref(worker->presence);
    g_free(worker->pull_subject);
    g_free(worker->inbox);
    g_free(worker->refusal);
    g_free(worker->told_refusal);
    g_mutex_clear(&worker->lock);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Worker, worker_clear)

/* For what is worthless later, and so should not be queued while the server is away. */
static void say(const Worker *worker, const char *subject, const char *text) {
    if (link_is_up(worker->link))
        natsConnection_PublishString(worker->link->connection, subject, text);
}

static void announce(const Worker *worker) {
    g_autofree char *text = json_dumps(worker->presence, JSON_COMPACT);
    say(worker, PRESENCE_SUBJECT, text);
}

static gpointer pulse(gpointer pointer) {
    Worker *worker = pointer;
    for (int64_t announced = 0; !worker->leaving;) {
        g_autoptr(natsMsg) call = NULL;
        natsStatus status = natsSubscription_NextMsg(&call, worker->calls, PULSE_MILLISECONDS);
        if (status != NATS_OK && status != NATS_TIMEOUT)
            g_usleep(PAUSE_MICROSECONDS);
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);
        if (worker->in_hand)
            say(worker, natsMsg_GetReply(worker->in_hand), "+WPI");
        if (call || seconds_since(announced) >= 1) {
            announce(worker);
            announced = g_get_monotonic_time();
        }
        if (call && g_strcmp0(natsMsg_GetData(call), worker->options->version) != 0) {
            g_free(worker->refusal);
            worker->refusal = g_strdup(natsMsg_GetData(call));
        }
    }
    return NULL;
}

static void tell_news(Worker *worker) {
    const WorkerOptions *options = worker->options;
    bool up = link_is_up(worker->link);
    if (up != worker->was_up)
        observer_say(options->observer, HONE_EVENT_NOTICE,
                     up ? "the server at %s is back" : "the server at %s is gone; waiting for it",
                     worker->link->server);
    worker->was_up = up;
    g_mutex_lock(&worker->lock);
    g_autofree char *refusal = g_steal_pointer(&worker->refusal);
    g_mutex_unlock(&worker->lock);
    if (!refusal || g_strcmp0(refusal, worker->told_refusal) == 0)
        return;
    observer_say(options->observer, HONE_EVENT_NOTICE,
                 "refused by a tuner for an incompatible version: it runs hone %.40s, and this is "
                 "%s; install the same on both",
                 refusal, options->version);
    g_free(worker->told_refusal);
    worker->told_refusal = g_steal_pointer(&refusal);
}

/* NULL if there is no order for now. The server's own notes have no reply subject. */
static natsMsg *pull(Worker *worker) {
    g_autoptr(natsMsg) message = NULL;
    if (natsSubscription_NextMsg(&message, worker->orders, 0) != NATS_OK) {
        worker->epoch = link_epoch(worker->link);
        bool pulled =
            link_is_up(worker->link) &&
            natsConnection_PublishRequestString(worker->link->connection, worker->pull_subject,
                                                worker->inbox, PULL) == NATS_OK;
        if (!pulled ||
            natsSubscription_NextMsg(&message, worker->orders, PULL_MILLISECONDS) != NATS_OK)
            g_usleep(PAUSE_MICROSECONDS);
    }
    return message && natsMsg_GetReply(message) ? g_steal_pointer(&message) : NULL;
}

static int64_t batches(const Worker *worker) {
    return row_integer(worker->presence, "batches");
}

static void hold(Worker *worker, const natsMsg *message, const json_t *order) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&worker->lock);
    const char *workload = row_text(order, "workload");
    worker->in_hand = message;
    json_object_set_new(worker->presence, "workload", json_pack("s?", workload));
}

static void count_batch(Worker *worker, const json_t *order) {
    g_mutex_lock(&worker->lock);
    json_integer_set(json_object_get(worker->presence, "batches"), batches(worker) + 1);
    g_mutex_unlock(&worker->lock);
    observer_say(worker->options->observer, HONE_EVENT_PROGRESS, "%" PRId64 " batches: %s",
                 batches(worker), row_text(order, "workload"));
}

static char *answer_subject(const natsMsg *message) {
    return g_strconcat(ANSWER_SUBJECTS, strrchr(natsMsg_GetSubject(message), '.') + 1, NULL);
}

/* Waits for the server for as long as it takes. */
static bool send_answer(Worker *worker, const natsMsg *message, json_t *answer, GError **error) {
    g_autofree char *subject = answer_subject(message);
    json_object_del(answer, "definition");
    int digits = json_object_get(answer, "contest") ? 17 : 9;
    g_autofree char *text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(digits));
    for (;; g_usleep(PAUSE_MICROSECONDS)) {
        natsStatus status = link_is_up(worker->link)
                                ? js_Publish(NULL, worker->link->jetstream, subject, text,
                                             (int)strlen(text), NULL, NULL)
                                : NATS_CONNECTION_DISCONNECTED;
        if (status == NATS_OK)
            link_acknowledge(worker->link, message, worker->epoch);
        if (!status_is_passing(status))
            return link_report(worker->link, status, "store an answer", error);
        if (observer_interrupted(worker->options->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        if (!link_check(worker->link, error))
            return false;
        tell_news(worker);
    }
}

static uint64_t deliveries(natsMsg *message) {
    jsMsgMetaData *data = NULL;
    uint64_t count = natsMsg_GetMetaData(&data, message) == NATS_OK ? data->NumDelivered : 1;
    jsMsgMetaData_Destroy(data);
    return count;
}

bool worker_check_cores(const Target *own, int threads, int planned_cores, GError **error) {
    return own->cores >= MIN(threads, planned_cores) ||
           fail(error, HONE_UNSUPPORTED,
                "the running job measures with %d threads, but this worker has cores for only %d; "
                "give it more, or start it before the job",
                threads, own->cores);
}

/* Makes the order its own answer. */
static bool fulfil(Worker *worker, const natsMsg *message, json_t *order, GError **error) {
    const WorkerOptions *options = worker->options;
    if (!json_object_get(order, "contest")) {
        json_t *report = options->measure(options->context, order, error);
        json_object_set_new(order, "report", report);
        return report;
    }
    g_autofree char *answers = answer_subject(message);
    return worker_check_cores(options->target, (int)row_integer(order, "threads"),
                              (int)row_integer(order, "cores"), error) &&
           worker_hold_contest(worker->link, options, answers, order, error);
}

static bool carry_out(Worker *worker, natsMsg *message, json_t *order, GError **error) {
    if (deliveries(message) > MOST_DELIVERIES) {
        json_object_set_new(order, "abandoned", json_integer(MOST_DELIVERIES));
        return send_answer(worker, message, order, error);
    }
    GError *cause = NULL;
    if (fulfil(worker, message, order, &cause)) {
        count_batch(worker, order);
        return send_answer(worker, message, order, error);
    }
    if (cause->code == HONE_INTERRUPTED || cause->code == HONE_UNSUPPORTED) {
        json_object_set_new(order, "returned", json_true());
        send_answer(worker, message, order, NULL);
    }
    g_propagate_error(error, cause);
    return false;
}

static bool take(Worker *worker, natsMsg *message, GError **error) {
    g_autoptr(json_t) order = message_parse(message);
    if (!json_is_string(json_object_get(order, "workload")) ||
        !g_str_has_prefix(natsMsg_GetSubject(message), ORDER_SUBJECTS)) {
        link_acknowledge(worker->link, message, worker->epoch);
        return true;
    }
    hold(worker, message, order);
    bool done = carry_out(worker, message, order, error);
    hold(worker, NULL, NULL);
    return done;
}

static bool work(Worker *worker, GError **error) {
    const WorkerOptions *options = worker->options;
    for (int64_t last_busy = g_get_monotonic_time();
         !options->idle_seconds || seconds_since(last_busy) < options->idle_seconds;) {
        if (observer_interrupted(options->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        if (!link_check(worker->link, error))
            return false;
        tell_news(worker);
        g_autoptr(natsMsg) message = pull(worker);
        if (message && !take(worker, message, error))
            return false;
        if (message)
            last_busy = g_get_monotonic_time();
        else if (options->rest)
            options->rest(options->context);
    }
    return true;
}

static json_t *describe(const WorkerOptions *options) {
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *name = g_strdup_printf("%s:%d", g_get_host_name(), (int)getpid());
    return json_pack("{ss ss ss so ss ss? si si}", "id", id, "name", name, "version",
                     options->version, "target", target_to_json(options->target), "compiler",
                     options->compiler, "cxx", options->cxx, "parallelism", options->parallelism,
                     "batches", 0);
}

json_t *worker_serve(const Link *link, const WorkerOptions *options, GError **error) {
    g_autofree char *queue = queue_name(options->target->name, options->version);
    g_auto(Worker) worker = {.link = link,
                             .options = options,
                             .pull_subject = g_strconcat(PULL_SUBJECTS, queue, NULL),
                             .inbox = link_new_inbox(link),
                             .was_up = true,
                             .presence = describe(options)};
    g_mutex_init(&worker.lock);
    natsStatus status =
        natsConnection_SubscribeSync(&worker.orders, link->connection, worker.inbox);
    if (status == NATS_OK)
        status = natsConnection_SubscribeSync(&worker.calls, link->connection, ROLL_CALL_SUBJECT);
    if (!link_report(link, status, "join the pool", error))
        return NULL;
    announce(&worker);
    const Target *target = options->target;
    g_autofree char *cores =
        g_strdup_printf(" with %d core%s", target->cores, target->cores == 1 ? "" : "s");
    observer_say(options->observer, HONE_EVENT_NOTICE, "joined the pool at %s as %s%s",
                 link->server, target->name, target_is_device(target) ? "" : cores);
    int64_t start = g_get_monotonic_time();
    GThread *thread = g_thread_new("pulse", pulse, &worker);
    work(&worker, error);
    worker.leaving = true;
    g_thread_join(thread);
    json_object_set_new(worker.presence, "leaving", json_true());
    announce(&worker);
    return json_pack("{ss sI sf}", "target", options->target->name, "batches",
                     (json_int_t)batches(&worker), "seconds", seconds_since(start));
}
