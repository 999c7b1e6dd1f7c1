/* Orders are kept until they are answered, and sent again whenever the server may have lost them.
 */
#include "measure/pool/client.h"

#include "measure/clock.h"
#include "measure/pool/message.h"
#include "measure/pool/parcel.h"
#include "measure/pool/queues.h"
#include "measure/pool/roster.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, BACKLOG_MILLISECONDS = 1000, MOST_UNHEARD = 3 };

/* Long enough for a worker that was started along with the job. */
static const double FIRST_WORKER_SECONDS = 6;

/* For the reply of a contest that runs up to its deadline. */
static const double GRACE_SECONDS = 1;

typedef struct {
    char *id;
    const Target *target;
    json_t *order;
    Parcel *parcel;
    int64_t deadline;
    uint64_t sequence, epoch; /* where in the stream its latest copy is, and of the link then */
    bool has_begun;           /* a worker has all of the parcel */
    int unheard;              /* how often a worker's question got no reply */
    json_t *answer;
} Contest;

typedef struct {
    char *target;
    int64_t deserted; /* since when it has had no worker; or 0 */
} Queue;

struct Client {
    Workers workers; /* first, so that it leads to the client */
    const Observer *observer;
    int64_t opened;
    char *version;
    Link *link;
    Roster *roster;
    GArray *queues;
    bool has_refused;

    char *mailbox;
    int claim; /* a socket whose name keeps other jobs from the mailbox */
    natsSubscription *answers;
    natsMsg *last;    /* not yet acknowledged */
    int64_t backlog;  /* answers that were waiting, and have not come yet */
    GHashTable *sent; /* of Order, by id */
    Contest *contest; /* the one that is out; or NULL */
    json_t *digests;  /* of the files of parcels */

    uint64_t epoch;   /* of the link, when the mailbox was opened */
    int64_t troubled; /* since when the server has been away, or in need of mending; or 0 */
};

static void queue_clear(gpointer queue) {
    g_free(((Queue *)queue)->target);
}

Client *client_open(const char *path, const Observer *observer, GError **error) {
    g_autoptr(Client) client = g_new(Client, 1);
    *client = (Client){.observer = observer,
                       .opened = g_get_monotonic_time(),
                       .version = message_version(),
                       .queues = g_array_new(FALSE, FALSE, sizeof(Queue)),
                       .claim = -1,
                       .digests = json_object(),
                       .sent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_array_set_clear_func(client->queues, queue_clear);
    if (!(client->link = link_open(path, TUNER, error)) ||
        !(client->roster = roster_open(client->link, client->version, error)))
        return NULL;
    return g_steal_pointer(&client);
}

void client_close(Client *client) {
    if (!client)
        return;
    natsMsg_Destroy(client->last);
    natsSubscription_Destroy(client->answers);
    roster_close(client->roster);
    link_close(client->link);
    if (client->claim >= 0)
        close(client->claim);
    g_array_unref(client->queues);
    g_hash_table_unref(client->sent);
    json_decref(client->digests);
    g_free(client->version);
    g_free(client->mailbox);
    g_free(client);
}

json_t *client_status(Client *client, GError **error) {
    json_t *queues = queues_to_json(client->link, error);
    if (!queues)
        return NULL;
    json_t *targets = json_array();
    g_auto(GStrv) names = roster_targets(client->roster);
    for (char **name = names; *name; name++) {
        WorkerGroup group = roster_group(client->roster, *name);
        json_t *row = target_to_json(&group.target);
        json_object_set_new(row, "workers", json_integer(group.workers));
        json_array_append_new(targets, row);
    }
    return json_pack("{ss ss so so so}", "server", client->link->server, "version", client->version,
                     "workers", roster_to_json(client->roster), "targets", targets, "queues",
                     queues);
}

/* `name` is NULL for any target. */
static char **await_target(Client *client, const char *name, GError **error) {
    for (;; roster_update(client->roster, POLL_MILLISECONDS)) {
        g_auto(GStrv) names = roster_targets(client->roster);
        if (name ? g_strv_contains((const char *const *)names, name) : *names != NULL)
            return g_steal_pointer(&names);
        if (observer_interrupted(client->observer))
            return fail_null(error, HONE_INTERRUPTED, "interrupted");
        if (seconds_since(client->opened) < FIRST_WORKER_SECONDS)
            continue;
        g_autofree char *others = g_strjoinv(", ", names);
        g_autofree char *refusal = roster_refusal(client->roster);
        return fail_null(error, HONE_FAILED, "the pool at %s has no worker%s%s%s%s; %s",
                         client->link->server, name ? " for the target " : "", name ? name : "",
                         *others ? ", only for " : "", others,
                         refusal ? refusal : "start one with `hone worker --pool worker.json`");
    }
}

char **client_targets(Client *client, GError **error) {
    return await_target(client, NULL, error);
}

bool client_find_target(Client *client, const char *name, Target *target, GError **error) {
    g_auto(GStrv) names = await_target(client, name, error);
    if (!names)
        return false;
    *target = roster_group(client->roster, name).target;
    g_array_append_vals(client->queues, &(Queue){g_strdup(name), 0}, 1);
    return true;
}

/* Each has an order in hand and one waiting, so that none idles while the search thinks. */
static WorkerGroup group(Workers *workers, const Target *target) {
    WorkerGroup found = roster_group(((Client *)workers)->roster, target->name);
    found.depth = 2 * MAX(found.workers, 1);
    found.order_seconds = 0.75;
    return found;
}

/* A failure that may pass is no error, but leaves the client troubled. */
static bool note(Client *client, natsStatus status, const char *doing, GError **error) {
    if (!status_is_passing(status))
        return link_report(client->link, status, doing, error);
    if (!client->troubled) {
        client->troubled = g_get_monotonic_time();
        observer_say(client->observer, HONE_EVENT_NOTICE,
                     "the server at %s is gone; waiting for it", client->link->server);
    }
    return true;
}

static bool enqueue(Client *client, const Target *target, const json_t *message, jsPubAck **place,
                    GError **error) {
    g_autofree char *text = json_dumps(message, JSON_COMPACT);
    g_autofree char *queue = queue_name(target->name, client->version);
    g_autofree char *subject = g_strconcat(ORDER_SUBJECTS, queue, ".", client->mailbox, NULL);
    natsStatus status = link_is_up(client->link)
                            ? js_Publish(place, client->link->jetstream, subject, text,
                                         (int)strlen(text), NULL, NULL)
                            : NATS_CONNECTION_DISCONNECTED;
    return note(client, status, "queue a batch", error);
}

static bool send_order(Client *client, const char *id, const Order *order, GError **error) {
    if (client->troubled)
        return true;
    g_autoptr(json_t) message = message_write_order(order, error);
    if (!message)
        return false;
    json_object_set_new(message, "id", json_string(id));
    return enqueue(client, order->baseline.problem.target, message, NULL, error);
}

static bool send_contest(Client *client, GError **error) {
    Contest *contest = client->contest;
    if (!contest || client->troubled)
        return true;
    jsPubAck *place = NULL;
    contest->epoch = link_epoch(client->link);
    bool sent = enqueue(client, contest->target, contest->order, &place, error);
    contest->sequence = place ? place->Sequence : 0;
    jsPubAck_Destroy(place);
    return sent;
}

static bool submit(Workers *workers, Order *order, GError **error) {
    Client *client = (Client *)workers;
    char *id = g_uuid_string_random();
    g_hash_table_insert(client->sent, id, order);
    return send_order(client, id, order, error);
}

static natsStatus furnish(Client *client) {
    g_autofree char *inbox = link_new_inbox(client->link);
    client->epoch = link_epoch(client->link);
    g_clear_pointer(&client->answers, natsSubscription_Destroy);
    natsStatus status =
        natsConnection_SubscribeSync(&client->answers, client->link->connection, inbox)
            ?: queues_make_streams(client->link);
    for (guint i = 0; i < client->queues->len && status == NATS_OK; i++)
        status = queues_make_queue(client->link, g_array_index(client->queues, Queue, i).target,
                                   client->version);
    return status ?: queues_open_mailbox(client->link, client->mailbox, inbox, &client->backlog);
}

/* The server may have come back with all that it had, or some, or none. A second copy of an order
 * only costs time. */
static bool mend(Client *client, GError **error) {
    natsStatus status = furnish(client);
    if (status != NATS_OK)
        return note(client, status, "make the queues", error);
    observer_say(client->observer, HONE_EVENT_NOTICE, "the server at %s is back",
                 client->link->server);
    client->troubled = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, client->sent);
    for (gpointer id, sent; g_hash_table_iter_next(&each, &id, &sent);)
        if (!send_order(client, id, sent, error))
            return false;
    return send_contest(client, error);
}

static bool watch_server(Client *client, GError **error) {
    const Link *link = client->link;
    if (!link_check(link, error))
        return false;
    if (!link_is_up(link) || link_epoch(link) != client->epoch)
        note(client, NATS_CONNECTION_DISCONNECTED, NULL, NULL);
    if (client->troubled && link_is_up(link) && !mend(client, error))
        return false;
    if (client->troubled && seconds_since(client->troubled) > link->give_up_seconds)
        return fail(error, HONE_FAILED,
                    "the server at %s has been gone for %g s; start it, and the same command "
                    "carries on",
                    link->server, link->give_up_seconds);
    return true;
}

static bool watch_workers(Client *client, GError **error) {
    roster_update(client->roster, 0);
    g_autofree char *refusal = client->has_refused ? NULL : roster_refusal(client->roster);
    if (refusal)
        observer_say(client->observer, HONE_EVENT_NOTICE, "%s", refusal);
    client->has_refused |= refusal != NULL;
    for (guint i = 0; i < client->queues->len && !client->troubled; i++) {
        Queue *queue = &g_array_index(client->queues, Queue, i);
        if (roster_group(client->roster, queue->target).workers) {
            queue->deserted = 0;
        } else if (!queue->deserted) {
            queue->deserted = g_get_monotonic_time();
            observer_say(client->observer, HONE_EVENT_NOTICE,
                         "no worker is left for the target %s; waiting for one", queue->target);
        } else if (seconds_since(queue->deserted) > client->link->give_up_seconds) {
            return fail(error, HONE_FAILED,
                        "there has been no worker for the target %s for %g s; start one, and the "
                        "same command carries on",
                        queue->target, client->link->give_up_seconds);
        }
    }
    return true;
}

static GBytes *find_piece(Contest *contest, const json_t *question, GError **error) {
    int64_t part = row_integer(question, "part");
    if (part != TIME_LEFT)
        return parcel_piece(contest->parcel, part, row_integer(question, "offset"), error);
    contest->has_begun = true;
    int64_t left = contest->deadline - (contest->deadline < INT64_MAX ? g_get_monotonic_time() : 0);
    char *text = g_strdup_printf("%" PRId64, left);
    return g_bytes_new_take(text, strlen(text));
}

/* The tuner may publish anywhere, so a worker chooses no more than the name of its inbox. */
static bool send_piece(Client *client, Contest *contest, const json_t *question, GError **error) {
    const char *inbox = row_text(question, "inbox");
    if (!g_uuid_string_is_valid(inbox) || !link_is_up(client->link))
        return true;
    g_autoptr(GBytes) piece = contest ? find_piece(contest, question, error) : g_bytes_new(NULL, 0);
    if (!piece)
        return false;
    g_autofree char *subject = g_strconcat("_" WORKER ".", inbox, NULL);
    natsStatus status =
        natsConnection_Publish(client->link->connection, subject, g_bytes_get_data(piece, NULL),
                               (int)g_bytes_get_size(piece));
    return note(client, status, "send a model", error);
}

/* Of a contest that is over, a question gets nothing and an answer is dropped. */
static bool hear_of_contest(Client *client, json_t *message, GError **error) {
    Contest *contest = client->contest;
    if (contest && g_strcmp0(row_text(message, "id"), contest->id) != 0)
        contest = NULL;
    if (row_text(message, "inbox"))
        return send_piece(client, contest, message, error);
    if (!contest)
        return true;
    if (row_flag(message, "returned") ||
        (row_flag(message, "unheard") && ++contest->unheard < MOST_UNHEARD))
        return send_contest(client, error);
    contest->answer = json_incref(message);
    return true;
}

static bool read_answer(Client *client, json_t *message, Answer *answer, GError **error) {
    if (json_object_get(message, "contest") || json_object_get(message, "inbox"))
        return hear_of_contest(client, message, error);
    const char *id = row_text(message, "id");
    Order *order = id ? g_hash_table_lookup(client->sent, id) : NULL;
    if (!order) {
        answer->stray = message ? json_incref(message) : json_object();
        return true;
    }
    if (json_object_get(message, "returned"))
        return send_order(client, id, order, error);
    g_autoptr(GError) cause = NULL;
    Report *report = &order->report;
    if (!message_read_report(message, order, &cause))
        copy_text(report->failure, sizeof report->failure, cause->message);
    answer->order = order;
    g_hash_table_remove(client->sent, id);
    return true;
}

static void put_back(Workers *workers) {
    g_clear_pointer(&((Client *)workers)->last, natsMsg_Destroy);
}

static void acknowledge(Client *client) {
    if (client->last)
        link_acknowledge(client->link, client->last, client->epoch);
    g_clear_pointer(&client->last, natsMsg_Destroy);
}

static bool collect(Workers *workers, int64_t until, Answer *answer, GError **error) {
    Client *client = (Client *)workers;
    acknowledge(client);
    int64_t wait = client->backlog > 0
                       ? BACKLOG_MILLISECONDS
                       : CLAMP((until - g_get_monotonic_time()) / 1000, 0, POLL_MILLISECONDS);
    if (natsSubscription_NextMsg(&client->last, client->answers, wait) != NATS_OK) {
        client->backlog = 0;
        return watch_server(client, error) && watch_workers(client, error);
    }
    client->backlog -= client->backlog > 0;
    g_autoptr(json_t) message = message_parse(client->last);
    return read_answer(client, message, answer, error);
}

static bool await_contest(Client *client, GError **error) {
    const Contest *contest = client->contest;
    while (!contest->answer) {
        if (observer_interrupted(client->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        if (g_get_monotonic_time() >
            time_after(contest->deadline, contest->has_begun ? GRACE_SECONDS : 0))
            return fail(error, HONE_INTERRUPTED,
                        "the time ran out before a worker had timed the model");
        Answer answer = {0};
        if (!collect(&client->workers, INT64_MAX, &answer, error))
            return false;
        /* These may be the trials of an earlier job. */
        if (answer.stray)
            put_back(&client->workers);
        json_decref(answer.stray);
    }
    acknowledge(client);
    return true;
}

/* So that no worker takes it up. In a later epoch its number may be another order's. */
static void withdraw(const Client *client, const Contest *contest) {
    if (contest->sequence && link_is_up(client->link) && link_epoch(client->link) == contest->epoch)
        js_DeleteMsg(client->link->jetstream, ORDER_STREAM, contest->sequence, NULL, NULL);
}

static json_t *hold_contest(Workers *workers, const Target *target, const json_t *request,
                            const GPtrArray *files, int64_t deadline, GError **error) {
    Client *client = (Client *)workers;
    g_autoptr(Parcel) parcel =
        parcel_pack(request, files, client->digests, client->observer, error);
    if (!parcel)
        return NULL;
    g_autofree char *id = g_uuid_string_random();
    g_autoptr(json_t) order = message_write_contest(request, target, parcel_label(parcel));
    json_object_update_new(
        order, json_pack("{ss sf}", "id", id, "patience", client->link->redeliver_seconds));
    Contest contest = {id, target, order, parcel, .deadline = deadline};
    client->contest = &contest;
    bool answered = send_contest(client, error) && await_contest(client, error);
    client->contest = NULL;
    if (!answered)
        withdraw(client, &contest);
    g_autoptr(json_t) answer = contest.answer;
    return answered ? message_read_reply(answer, error) : NULL;
}

/* A second job of the same identity takes the next mailbox. The name of an abstract socket makes a
 * lock that needs no file, and that ends with the process. */
static bool claim_mailbox(Client *client, const char *identity, GError **error) {
    g_autofree char *whole = g_strconcat(g_get_host_name(), "\n", identity, NULL);
    g_autofree char *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    client->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (int slot = 0; client->claim >= 0; slot++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hone-%.24s-%d", checksum,
                   slot);
        if (bind(client->claim, (struct sockaddr *)&address, sizeof address) == 0) {
            client->mailbox = g_strdup(address.sun_path + 1);
            return true;
        }
        if (errno != EADDRINUSE)
            break;
    }
    return fail(error, HONE_IO, "cannot claim a mailbox: %s", g_strerror(errno));
}

Workers *client_begin(Client *client, const char *identity, GError **error) {
    if (!claim_mailbox(client, identity, error) ||
        !link_report(client->link, furnish(client), "make the queues", error))
        return NULL;
    client->workers = (Workers){group, submit, collect, put_back, .contest = hold_contest};
    return &client->workers;
}
