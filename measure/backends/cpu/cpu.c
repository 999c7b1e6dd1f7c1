/* The CPU: a candidate is a shared library from the C compiler, and its runner is pinned to the
 * fastest cores, whose list is the device's state. */
#include "measure/backends/backend.h"

#include "measure/backends/cpu/candidates.h"
#include "measure/backends/cpu/host.h"

static char *build_runner(const Device *device, GError **error) {
    return toolchain_build_runner(device->toolchain, "hone_runner.c", error);
}

static bool open_cpu(Device *device, GError **error) {
    const DeviceOptions *options = &device->options;
    device->toolchain = toolchain_open(device->target, options->threads, options->observer, error);
    device->state = device->toolchain ? host_fastest_cpus(options->threads, error) : NULL;
    g_autofree char *program = device->state ? build_runner(device, error) : NULL;
    device->cache = program ? g_strdup(toolchain_cache(device->toolchain)) : NULL;
    return program != NULL;
}

static void close_cpu(Device *device) {
    toolchain_close(device->toolchain);
    g_clear_pointer((GArray **)&device->state, g_array_unref);
}

/* Only the runner gets these: binding our own threads would leave the compilers one core. */
static char **runner_environment(const GArray *allowed, int count) {
    const int *cpus = (int)allowed->len == count ? (int *)allowed->data : NULL;
    g_autofree char *threads = g_strdup_printf("%d", count);
    char **environment = g_environ_setenv(g_get_environ(), "OMP_NUM_THREADS", threads, TRUE);
    environment = g_environ_unsetenv(environment, "OMP_THREAD_LIMIT");
    environment = g_environ_unsetenv(environment, "OMP_WAIT_POLICY");
    environment = g_environ_unsetenv(environment, "GOMP_CPU_AFFINITY");
    environment = g_environ_unsetenv(environment, "KMP_AFFINITY");
    environment = g_environ_setenv(environment, "OMP_DYNAMIC", "false", TRUE);
    environment = g_environ_setenv(environment, "OMP_PROC_BIND", cpus ? "true" : "false", TRUE);
    g_autoptr(GString) places = g_string_new(cpus ? NULL : "threads");
    for (int i = 0; cpus && i < count; i++)
        g_string_append_printf(places, "%s{%d}", i ? "," : "", cpus[i]);
    return g_environ_setenv(environment, "OMP_PLACES", places->str, TRUE);
}

static bool start_runner(Device *device, int socket, int fixture, Process *process,
                         GError **error) {
    const DeviceOptions *options = &device->options;
    const GArray *cpus = device->state;
    g_autofree char *program = build_runner(device, error); /* renews its place in the cache */
    if (!program)
        return false;
    g_autofree char *threads = g_strdup_printf("%d", options->threads);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    if (options->emulator)
        g_strv_builder_addv(command, (const char **)options->emulator);
    g_strv_builder_add_many(command, program, threads, options->tight ? "1" : "0", NULL);
    g_auto(GStrv) argv = g_strv_builder_end(command);
    g_auto(GStrv) environment = runner_environment(cpus, options->threads);
    Launch launch = {.argv = (const char *const *)argv,
                     .environment = environment,
                     .discard_stdout = true,
                     .shared = (int[]){socket, fixture},
                     .shared_count = 2,
                     .memory = options->memory};
    if (!process_start(process, &launch, error))
        return fail_within(error, "cannot start the runner (set HONE_CACHE to a folder that allows "
                                  "programs to run): ");
    /* Several threads with a core each pin themselves to their places, and too many go anywhere. */
    return (options->threads > 1 && options->threads >= (int)cpus->len) ||
           host_pin(process->pid, (const int *)cpus->data, (int)cpus->len, error);
}

const Backend CPU_BACKEND = {.describe = host_target,
                             .flags = toolchain_flags_for,
                             .open = open_cpu,
                             .close = close_cpu,
                             .build = candidates_build,
                             .start_runner = start_runner};
