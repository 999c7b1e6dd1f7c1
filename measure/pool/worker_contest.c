#include "measure/pool/worker_contest.h"

#include "measure/clock.h"
#include "measure/pool/depot.h"
#include "measure/pool/digest.h"
#include "measure/pool/message.h"
#include "measure/pool/parcel.h"

#include <errno.h>
#include <string.h>

enum { POLL_MILLISECONDS = 100, LONGEST_REPLY = MESSAGE_BYTES - (1 << 20) };

typedef struct {
    const Link *link;
    const WorkerOptions *options;
    const char *answers;
    const json_t *order;
    bool unheard; /* the tuner fell silent */
} Visit;

static bool post(const Visit *visit, const char *text) {
    return link_is_up(visit->link) && js_Publish(NULL, visit->link->jetstream, visit->answers, text,
                                                 (int)strlen(text), NULL, NULL) == NATS_OK;
}

/* Only time in which the server is there counts as the tuner's silence. */
static natsMsg *await_tuner(Visit *visit, natsSubscription *inbox, const char *question,
                            GError **error) {
    const Link *link = visit->link;
    double patience = json_number_value(json_object_get(visit->order, "patience"));
    uint64_t posted = UINT64_MAX; /* the epoch in which it was */
    for (int64_t since = g_get_monotonic_time(); seconds_since(since) < patience;) {
        if (observer_interrupted(visit->options->observer))
            return fail_null(error, HONE_INTERRUPTED, "interrupted");
        if (!link_check(link, error))
            return NULL;
        uint64_t epoch = link_epoch(link);
        if (posted != epoch && post(visit, question))
            posted = epoch;
        natsMsg *reply = NULL;
        if (natsSubscription_NextMsg(&reply, inbox, POLL_MILLISECONDS) == NATS_OK)
            return reply;
        if (!link_is_up(link))
            since = g_get_monotonic_time();
    }
    visit->unheard = true;
    return fail_null(error, HONE_FAILED,
                     "the tuner was silent for %g s; on a slow network, raise redeliver_seconds",
                     patience);
}

/* Each question has an inbox of its own, so that no late reply is taken for another's. */
static natsMsg *ask(Visit *visit, int64_t part, int64_t offset, GError **error) {
    g_autofree char *inbox = link_new_inbox(visit->link);
    g_autoptr(natsSubscription) replies = NULL;
    if (!link_report(visit->link,
                     natsConnection_SubscribeSync(&replies, visit->link->connection, inbox),
                     "ask the tuner", error))
        return NULL;
    g_autoptr(json_t) question =
        json_pack("{sO* ss sI sI}", "id", json_object_get(visit->order, "id"), "inbox",
                  strchr(inbox, '.') + 1, "part", (json_int_t)part, "offset", (json_int_t)offset);
    g_autofree char *text = json_dumps(question, JSON_COMPACT);
    g_autoptr(natsMsg) reply = await_tuner(visit, replies, text, error);
    if (reply && natsMsg_GetDataLength(reply) == 0)
        return fail_null(error, HONE_FAILED, "the tuner no longer waits for the contest");
    return g_steal_pointer(&reply);
}

static bool fetch(void *visit, int64_t part, const json_t *label, FILE *file, GError **error) {
    g_autoptr(Digest) digest = digest_new();
    int64_t offset = 0, size = row_integer(label, "bytes");
    while (offset < size) {
        g_autoptr(natsMsg) piece = ask(visit, part, offset, error);
        if (!piece)
            return false;
        size_t count = (size_t)natsMsg_GetDataLength(piece);
        if (fwrite(natsMsg_GetData(piece), 1, count, file) != count)
            return fail(error, HONE_IO,
                        "cannot store the contest's files: %s; HONE_CACHE moves a worker's files",
                        g_strerror(errno));
        digest_add(digest, natsMsg_GetData(piece), count);
        offset += (int64_t)count;
    }
    g_autofree char *found = digest_finish(digest);
    return (offset == size && g_strcmp0(found, row_text(label, "digest")) == 0) ||
           fail(error, HONE_INPUT, "%s changed while it was being sent; tune it again",
                row_text(label, "name") ?: "the request");
}

static json_t *fetch_manifest(Visit *visit, GError **error) {
    const json_t *label = json_object_get(visit->order, "contest");
    g_autofree char *text = NULL;
    size_t length = 0;
    FILE *file =
        row_integer(label, "bytes") <= MANIFEST_BYTES ? open_memstream(&text, &length) : NULL;
    if (!file)
        return fail_null(error, HONE_INPUT, "the contest's request is too large");
    bool fetched = fetch(visit, 0, label, file, error);
    fclose(file);
    if (!fetched)
        return NULL;
    return json_loadb(text, length, 0, NULL)
               ?: fail_null(error, HONE_INPUT, "the contest is malformed");
}

static json_t *hold(Visit *visit, GError **error) {
    const WorkerOptions *options = visit->options;
    if (!options->contest)
        return fail_null(error, HONE_UNSUPPORTED, "it cannot time whole models");
    g_autoptr(json_t) manifest = fetch_manifest(visit, error);
    g_autoptr(Layout) layout =
        manifest ? depot_lay_out(options->cache, PARCEL_BYTES, json_object_get(manifest, "files"),
                                 fetch, visit, error)
                 : NULL;
    g_autoptr(json_t) request =
        layout ? parcel_unpack(manifest, layout_folder(layout), error) : NULL;
    g_autoptr(natsMsg) time_left = request ? ask(visit, TIME_LEFT, 0, error) : NULL;
    if (!time_left)
        return NULL;
    int64_t now = g_get_monotonic_time();
    int64_t left = g_ascii_strtoll(natsMsg_GetData(time_left), NULL, 10);
    return options->contest(options->context, request,
                            left < INT64_MAX - now ? now + left : INT64_MAX, error);
}

static bool check_reply(const json_t *reply, GError **error) {
    size_t length = json_dumpb(reply, NULL, 0, JSON_COMPACT);
    return (length > 0 && length <= LONGEST_REPLY) ||
           fail(error, HONE_UNSUPPORTED,
                "the contest's reply is not UTF-8, or is larger than a pool's limit of %d MiB; "
                "tune the model on a machine of the target, without --pool",
                LONGEST_REPLY >> 20);
}

bool worker_hold_contest(const Link *link, const WorkerOptions *options, const char *answers,
                         json_t *order, GError **error) {
    Visit visit = {link, options, answers, order, false};
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) reply = hold(&visit, &cause);
    if (reply && check_reply(reply, &cause)) {
        json_object_set(order, "reply", reply);
        return true;
    }
    if (observer_interrupted(options->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    g_prefix_error(&cause, "on the worker %s: ", g_get_host_name());
    json_object_update_new(order, json_pack("{so si sb}", "failure", text_or_null(cause->message),
                                            "status", cause->code, "unheard", visit.unheard));
    return true;
}
