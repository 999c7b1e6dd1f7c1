/* Which target a call means. */
#include "api/handle.h"
#include "api/options.h"
#include "measure/backends/backend.h"

#include <string.h>

static bool find_target(const hone_option *options, const char *name, Db *db, Target *target,
                        GError **error) {
    if (!backend_for(NULL)->describe(target, error))
        return false;
    if (!name || strcmp(name, target->name) == 0 || target_generic(name, target))
        return true;
    g_autoptr(Db) opened = db ? NULL : db_open(option_db_path(options), DB_READ, error);
    if (!db && !opened)
        return false;
    g_autoptr(GError) cause = NULL;
    if (db_find_target(db ? db : opened, name, target, &cause))
        return true;
    return fail(error, cause->code, "%s; this machine is %s", cause->message, target->name);
}

bool option_target(const hone_option *options, Db *db, Target *target, GError **error) {
    return find_target(options, option_text(options, "target"), db, target, error);
}

static bool has_target(const GArray *targets, const Target *target) {
    for (guint i = 0; i < targets->len; i++)
        if (strcmp(g_array_index(targets, Target, i).name, target->name) == 0)
            return true;
    return false;
}

GArray *option_targets(const hone_option *options, Db *db, GError **error) {
    const char *list = option_text(options, "target");
    g_auto(GStrv) names = g_strsplit(list && *list ? list : " ", ",", -1);
    g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(Target));
    for (char **name = names; *name; name++) {
        Target target;
        if (!find_target(options, list ? g_strstrip(*name) : NULL, db, &target, error))
            return NULL;
        if (!has_target(targets, &target))
            g_array_append_val(targets, target);
    }
    return g_steal_pointer(&targets);
}

static json_t *describe_target(G_GNUC_UNUSED hone *h, const hone_option *options, GError **error) {
    Target target;
    return option_target(options, NULL, &target, error) ? target_to_json(&target) : NULL;
}

hone_status hone_target(hone *h, const hone_option *options, char **json) {
    return handle_call(h, describe_target, "target", options, json);
}
