/* Which target a call means. */
#include "api/handle.h"
#include "api/options.h"
#include "measure/backends/backend.h"

#include <string.h>

bool option_target(const hone_option *options, Db *db, Target *target, GError **error) {
    const char *name = option_text(options, "target");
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

static json_t *describe_target(G_GNUC_UNUSED hone *h, const hone_option *options, GError **error) {
    Target target;
    return option_target(options, NULL, &target, error) ? target_to_json(&target) : NULL;
}

hone_status hone_target(hone *h, const hone_option *options, char **json) {
    return handle_call(h, describe_target, "target", options, json);
}
