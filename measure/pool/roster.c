#include "measure/pool/roster.h"

#include <string.h>

enum { MOST_WORKERS = 10000 };

/* Workers speak every second, and at once when called. */
static const double ROLL_CALL_SECONDS = 0.3, FORGOTTEN_SECONDS = 5;

typedef struct {
    json_t *said;
    const char *name, *version, *compiler; /* in that */
    bool refused;
    Target target; /* only its name, if refused */
    int parallelism;
    int64_t heard;
} Member;

struct Roster {
    const char *version;
    natsSubscription *presences;
    GHashTable *members; /* by id */
};

static void member_free(gpointer member) {
    json_decref(((Member *)member)->said);
    g_free(member);
}

/* The first four fields must stay as they are in every version, so that any can refuse any. */
static void hear(Roster *roster, json_t *said) {
    Member member = {.said = said, .heard = g_get_monotonic_time()};
    const char *id, *target;
    if (json_unpack(said, "{ss ss ss s{ss}}", "id", &id, "name", &member.name, "version",
                    &member.version, "target", "name", &target) != 0 ||
        !*target || target[strspn(target, G_CSET_a_2_z G_CSET_DIGITS "-")])
        return;
    g_hash_table_remove(roster->members, id);
    g_strlcpy(member.target.name, target, sizeof member.target.name);
    member.refused = strcmp(member.version, roster->version) != 0;
    if (json_is_true(json_object_get(said, "leaving")) ||
        g_hash_table_size(roster->members) >= MOST_WORKERS ||
        !(member.refused ||
          (json_unpack(said, "{ss si}", "compiler", &member.compiler, "parallelism",
                       &member.parallelism) == 0 &&
           target_from_json(json_object_get(said, "target"), &member.target, NULL))))
        return;
    json_incref(said);
    g_hash_table_insert(roster->members, g_strdup(id), g_memdup2(&member, sizeof member));
}

static gboolean is_forgotten(G_GNUC_UNUSED gpointer id, gpointer member,
                             G_GNUC_UNUSED gpointer unused) {
    return seconds_since(((Member *)member)->heard) > FORGOTTEN_SECONDS;
}

void roster_update(Roster *roster, int milliseconds) {
    for (;; milliseconds = 0) {
        g_autoptr(natsMsg) message = NULL;
        if (natsSubscription_NextMsg(&message, roster->presences, milliseconds) != NATS_OK)
            break;
        g_autoptr(json_t) said = message_parse(message);
        hear(roster, said);
    }
    g_hash_table_foreach_remove(roster->members, is_forgotten, NULL);
}

Roster *roster_open(const Link *link, const char *version, GError **error) {
    g_autoptr(Roster) roster = g_new(Roster, 1);
    *roster = (Roster){version, NULL,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, member_free)};
    natsStatus status =
        natsConnection_SubscribeSync(&roster->presences, link->connection, PRESENCE_SUBJECT);
    if (status == NATS_OK)
        status = natsConnection_PublishString(link->connection, ROLL_CALL_SUBJECT, version);
    if (!link_report(link, status, "call the workers", error))
        return NULL;
    g_usleep((gulong)(ROLL_CALL_SECONDS * G_USEC_PER_SEC));
    roster_update(roster, 0);
    return g_steal_pointer(&roster);
}

void roster_close(Roster *roster) {
    if (!roster)
        return;
    natsSubscription_Destroy(roster->presences);
    g_hash_table_unref(roster->members);
    g_free(roster);
}

static int by_target_and_name(gconstpointer a, gconstpointer b) {
    const Member *first = a, *second = b;
    return strcmp(first->target.name, second->target.name) ?: strcmp(first->name, second->name);
}

static GList *sorted_members(const Roster *roster) {
    return g_list_sort(g_hash_table_get_values(roster->members), by_target_and_name);
}

WorkerGroup roster_group(const Roster *roster, const char *target) {
    WorkerGroup group = {0};
    g_autoptr(GList) members = sorted_members(roster);
    g_autoptr(GHashTable) votes = g_hash_table_new(g_str_hash, g_str_equal);
    int most = 0;
    for (GList *each = members; each; each = each->next) {
        const Member *member = each->data;
        if (member->refused || strcmp(member->target.name, target) != 0)
            continue;
        if (!group.workers || member->target.cores < group.target.cores)
            group.target = member->target;
        if (!group.workers++ || member->parallelism < group.parallelism)
            group.parallelism = member->parallelism;
        int count = GPOINTER_TO_INT(g_hash_table_lookup(votes, member->compiler)) + 1;
        g_hash_table_insert(votes, (char *)member->compiler, GINT_TO_POINTER(count));
        if (count > most) {
            copy_text(group.compiler, sizeof group.compiler, member->compiler);
            copy_text(group.cxx, sizeof group.cxx, row_text(member->said, "cxx") ?: "");
        }
        most = MAX(most, count);
    }
    group.compilers = (int)g_hash_table_size(votes);
    return group;
}

char **roster_targets(const Roster *roster) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GList) members = sorted_members(roster);
    const char *last = "";
    for (GList *each = members; each; each = each->next) {
        const Member *member = each->data;
        if (!member->refused && strcmp(member->target.name, last) != 0)
            g_strv_builder_add(names, last = member->target.name);
    }
    return g_strv_builder_end(names);
}

char *roster_refusal(const Roster *roster) {
    g_autoptr(GList) members = sorted_members(roster);
    const Member *example = NULL;
    int count = 0;
    for (GList *each = members; each; each = each->next)
        if (((const Member *)each->data)->refused && count++ == 0)
            example = each->data;
    if (!example)
        return NULL;
    return g_strdup_printf("%d worker%s refused for an incompatible version: %.100s runs hone "
                           "%.40s, and this is %s; install the same on both",
                           count, count == 1 ? " is" : "s are", example->name, example->version,
                           roster->version);
}

json_t *roster_to_json(const Roster *roster) {
    json_t *rows = json_array();
    g_autoptr(GList) members = sorted_members(roster);
    for (GList *each = members; each; each = each->next) {
        const Member *member = each->data;
        json_t *workload = json_object_get(member->said, "workload");
        const char *state = json_is_string(workload) ? "busy" : "idle";
        json_array_append_new(
            rows, json_pack("{ss ss sO? ss ss? ss sO? sO?}", "name", member->name, "target",
                            member->target.name, "cores",
                            json_object_get(json_object_get(member->said, "target"), "cores"),
                            "version", member->version, "compiler", member->compiler, "state",
                            member->refused ? "incompatible" : state, "batches",
                            json_object_get(member->said, "batches"), "workload", workload));
    }
    return rows;
}
