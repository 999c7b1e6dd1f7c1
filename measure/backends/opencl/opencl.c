/* An OpenCL device. A candidate is a small C library that describes its kernels, and a binary of
 * each kernel in the cache. */
#include "measure/backends/backend.h"

#include "measure/backends/opencl/builders.h"
#include "measure/backends/opencl/devices.h"
#include "measure/backends/opencl/helper.h"

typedef struct {
    int position;
    Builders *builders;
    Workplace runner_place;
} State;

/* What a kernel is built with is part of its schedule. */
static char *flags(G_GNUC_UNUSED const Target *target, G_GNUC_UNUSED int threads) {
    return g_strdup("");
}

static bool open_opencl(Device *device, GError **error) {
    Target here;
    if (!opencl_find_again(device->target, &here, error) ||
        !(device->toolchain = toolchain_open(device->target, 1, device->options.observer, error)))
        return false;
    State state = {here.position, .builders = builders_new(device, here.position)};
    device->state = g_memdup2(&state, sizeof state);
    device->cache = g_strdup(toolchain_cache(device->toolchain));
    return true;
}

static void close_opencl(Device *device) {
    State *state = device->state;
    if (state) {
        builders_free(state->builders);
        workplace_clear(&state->runner_place);
    }
    g_free(state);
    toolchain_close(device->toolchain);
}

static bool build(Device *device, const Schedule *schedules, int count, int shipping, Build *builds,
                  GError **error) {
    g_autoptr(GPtrArray) codes = g_ptr_array_new_with_free_func((GDestroyNotify)device_code_free);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) all_flags = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (int i = 0; i < count; i++) {
        SourceForm form = {.name = CANDIDATE_NAME, .reference = i < shipping};
        DeviceCode *code = schedule_device_code(&schedules[i], &form);
        g_ptr_array_add(codes, code);
        g_ptr_array_add(sources, device_code_source(code, CANDIDATE_NAME));
        g_ptr_array_add(all_flags, schedule_flags(&schedules[i]));
        builds[i] = (Build){sources->pdata[i], LANGUAGE_C, all_flags->pdata[i], BUILD_LIBRARY,
                            .problem = g_strdup(code->problem)};
    }
    bool done = builders_build(((State *)device->state)->builders, (DeviceCode **)codes->pdata,
                               builds, count, error) &&
                toolchain_build(device->toolchain, builds, count, error);
    for (int i = 0; i < count; i++)
        builds[i] = (Build){.path = builds[i].path, .problem = builds[i].problem};
    return done;
}

/* A GPU's driver reserves far more addresses than it uses, so only a CPU's are limited. */
static bool start_runner(Device *device, int socket, int fixture, Process *process,
                         GError **error) {
    State *state = device->state;
    g_autofree char *position = g_strdup_printf("%d", state->position);
    Launch launch = {(const char *[]){"run", position, device->options.tight ? "1" : "0",
                                      builders_folder(state->builders),
                                      builders_ending(state->builders), NULL},
                     .shared = (int[]){socket, fixture}, .shared_count = 2,
                     .memory = device->target->device.is_cpu ? device->options.memory : 0};
    return workplace_renew(&state->runner_place, device->toolchain, error) &&
           helper_spawn(device->toolchain, &state->runner_place, launch, process, error);
}

const Backend OPENCL_BACKEND = {.flags = flags,
                                .open = open_opencl,
                                .close = close_opencl,
                                .build = build,
                                .start_runner = start_runner,
                                .loading_seconds = 30};
