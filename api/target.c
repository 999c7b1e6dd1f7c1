/* Which target a call means. */
#include "api/handle.h"
#include "api/options.h"
#include "measure/backends/backend.h"
#include "measure/backends/opencl/devices.h"
#include "schedules/user/launch.h"

#include <string.h>

static bool refuse_cuda(const char *name, GError **error) {
    return !name || (strcmp(name, "cuda") != 0 && !g_str_has_prefix(name, "cuda:")) ||
           fail(error, HONE_UNSUPPORTED,
                "hone has no CUDA back end; --target opencl uses the OpenCL of NVIDIA's driver");
}

bool option_needs_device(const hone_option *options) {
    g_autofree const char **inputs = option_list(options, "input");
    for (const char **input = inputs; *input; input++)
        if (device_kernel_detect(*input))
            return true;
    return false;
}

static const char *name_or_default(const hone_option *options, const char *name) {
    return name ?: option_needs_device(options) ? "opencl" : NULL;
}

bool option_local_target(const hone_option *options, const char *name, Target *target,
                         GError **error) {
    name = name_or_default(options, name);
    if (name && target_name_is_device(name))
        return opencl_find(name, target, error);
    if (!refuse_cuda(name, error) || !backend_for(NULL)->describe(target, error))
        return false;
    return !name || strcmp(name, target->name) == 0 ||
           fail(error, HONE_USAGE,
                "cannot tune for %s here: this machine is %s, and tuning measures on it "
                "unless --pool names other machines",
                name, target->name);
}

static bool find_target(const hone_option *options, const char *name, Db *db, Target *target,
                        GError **error) {
    name = name_or_default(options, name);
    if (opencl_is_selector(name))
        return opencl_find(name, target, error);
    if (!refuse_cuda(name, error) || !backend_for(NULL)->describe(target, error))
        return false;
    if (!name || strcmp(name, target->name) == 0 || target_generic(name, target) ||
        (target_name_is_device(name) && opencl_find(name, target, NULL)))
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

/* `select` is what --target takes. */
static json_t *listed(const Target *target, json_t *select) {
    json_t *row = json_pack("{so}", "select", select);
    json_object_update_new(row, target_to_json(target));
    return row;
}

static json_t *list_targets(hone *h, GError **error) {
    Target host;
    if (!backend_for(NULL)->describe(&host, error))
        return NULL;
    json_t *rows = json_pack("[o]", listed(&host, json_string(host.name)));
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) devices = opencl_targets(&cause);
    if (!devices)
        observer_say(&h->observer, HONE_EVENT_NOTICE, "%s", cause->message);
    for (guint i = 0; devices && i < devices->len; i++)
        json_array_append_new(
            rows, listed(&g_array_index(devices, Target, i), json_sprintf("opencl:%u", i)));
    return rows;
}

static json_t *describe_target(hone *h, const hone_option *options, GError **error) {
    Target target;
    if (option_flag(options, "list"))
        return list_targets(h, error);
    return option_target(options, NULL, &target, error) ? target_to_json(&target) : NULL;
}

hone_status hone_target(hone *h, const hone_option *options, char **json) {
    return handle_call(h, describe_target, "target", options, json);
}
