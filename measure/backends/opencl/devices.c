#include "measure/backends/opencl/devices.h"

#include "measure/backends/cpu/host.h"
#include "measure/backends/opencl/helper.h"
#include "measure/clock.h"
#include "measure/runner/hone_device_protocol.h"

#include <string.h>

enum { LISTING_SECONDS = 60 };

static bool ask_for_list(DeviceList *list, GError **error) {
    Target any = target_of_device(&(hone_device_info){0}, 0);
    g_autoptr(Toolchain) toolchain = toolchain_open(&any, 1, NULL, error);
    g_auto(Helper) helper = {0};
    if (!toolchain || !helper_start(&helper, toolchain, (const char *[]){"list", NULL}, error))
        return false;
    for (int64_t start = g_get_monotonic_time(); !helpers_poll(&helper, 1);)
        if (seconds_since(start) > LISTING_SECONDS)
            return fail(error, HONE_TOOLCHAIN,
                        "an OpenCL driver has not listed its devices in %d s", LISTING_SECONDS);
    g_autofree char *end = helper_receive(&helper, list, sizeof *list);
    return !end || fail(error, HONE_TOOLCHAIN,
                        "an OpenCL driver failed while listing its devices: %s", end);
}

GArray *opencl_targets(GError **error) {
    g_autofree DeviceList *list = g_new0(DeviceList, 1);
    if (!ask_for_list(list, error))
        return NULL;
    if (list->count == 0)
        return fail_null(error, HONE_UNSUPPORTED, "%s", list->problem);
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(Target));
    for (int i = 0; i < list->count; i++) {
        Target target = target_of_device(&list->devices[i], i);
        g_array_append_val(targets, target);
    }
    return targets;
}

bool opencl_is_selector(const char *text) {
    return text && (strcmp(text, "opencl") == 0 || g_str_has_prefix(text, "opencl:"));
}

static char *list_what_there_is(const GArray *devices) {
    Target host;
    GString *text = g_string_new(host_target(&host, NULL) ? host.name : "the CPU");
    for (guint i = 0; devices && i < devices->len; i++)
        g_string_append_printf(text, ", opencl:%u (%s)", i, g_array_index(devices, Target, i).name);
    return g_string_free(text, FALSE);
}

/* Of several with the name, the one at `position`. Without a name, that one whatever it is. */
static bool find(const char *text, const char *name, int64_t position, Target *target,
                 GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) devices = opencl_targets(&cause);
    const Target *found = NULL;
    for (guint i = 0; devices && i < devices->len; i++) {
        const Target *each = &g_array_index(devices, Target, i);
        if (name ? strcmp(each->name, name) == 0 && (!found || i == position) : i == position)
            found = each;
    }
    if (found) {
        *target = *found;
        return true;
    }
    g_autofree char *there = list_what_there_is(devices);
    if (cause)
        return fail(error, cause->code, "%s. This machine has only %s", cause->message, there);
    return fail(error, HONE_USAGE, "there is no device %s; this machine has %s", text, there);
}

bool opencl_find(const char *text, Target *target, GError **error) {
    const char *colon = strchr(text, ':');
    int64_t position = 0;
    if (colon && !g_ascii_string_to_signed(colon + 1, 10, 0, INT32_MAX, &position, NULL))
        position = -1;
    return find(text, opencl_is_selector(text) ? NULL : text, position, target, error);
}

bool opencl_find_again(const Target *known, Target *target, GError **error) {
    return find(known->name, known->name, known->position, target, error);
}
