/* Commands: a build is a folder that the script fills, and a candidate runs by itself. */
#include "measure/backends/command/runs.h"

#include "measure/cache.h"

static char *no_flags(G_GNUC_UNUSED const Target *target, G_GNUC_UNUSED int threads) {
    return g_strdup("");
}

static bool open_commands(Device *device, GError **error) {
    Cache cache = {0};
    Runs *runs = device->state = g_new0(Runs, 1);
    if (cache_open(&cache, error)) {
        device->cache = g_strdup(cache.root);
        runs->workspace = workspace_open(cache.root, error);
    }
    cache_close(&cache);
    return runs->workspace != NULL;
}

static void close_commands(Device *device) {
    Runs *runs = device->state;
    g_clear_pointer(&runs->workspace, workspace_close);
    g_free(runs->default_folder);
    g_free(runs);
}

static bool build(Device *device, const Schedule *schedules, int count, G_GNUC_UNUSED int shipping,
                  Build *builds, GError **error) {
    return workspace_build(((Runs *)device->state)->workspace, device, schedules, count, builds,
                           error);
}

const Backend COMMAND_BACKEND = {.flags = no_flags,
                                 .open = open_commands,
                                 .close = close_commands,
                                 .build = build,
                                 .adopt = runs_adopt,
                                 .check = runs_check,
                                 .race = runs_race};
