#include "measure/backends/opencl/helper.h"

#include "base/files.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50 };

void workplace_clear(Workplace *place) {
    if (!place->path)
        return;
    remove_tree(place->path);
    cache_release(place->hold);
    g_clear_pointer(&place->path, g_free);
}

bool workplace_renew(Workplace *place, const Toolchain *toolchain, GError **error) {
    workplace_clear(place);
    place->path = toolchain_temporary_folder(toolchain, error);
    if (place->path)
        place->hold = cache_hold(place->path);
    return place->path != NULL;
}

/* Left free, PoCL's threads often wake on one core. But it pins them to the first cores of the
 * machine, whichever this process was given. */
static char **helper_environment(const Workplace *place) {
    char **environment = g_environ_setenv(g_get_environ(), "POCL_CACHE_DIR", place->path, FALSE);
    cpu_set_t allowed;
    bool has_all = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                   CPU_COUNT(&allowed) == sysconf(_SC_NPROCESSORS_CONF);
    return has_all ? g_environ_setenv(environment, "POCL_AFFINITY", "1", FALSE) : environment;
}

bool helper_spawn(Toolchain *toolchain, const Workplace *place, Launch launch, Process *process,
                  GError **error) {
    g_autofree char *program = toolchain_build_runner(toolchain, "hone_opencl_runner.c", error);
    if (!program)
        return false;
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, program);
    g_strv_builder_addv(command, (const char **)launch.argv);
    g_auto(GStrv) argv = g_strv_builder_end(command);
    g_auto(GStrv) environment = helper_environment(place);
    launch.argv = (const char *const *)argv;
    launch.environment = environment;
    launch.discard_stdout = true;
    return process_start(process, &launch, error) ||
           fail_within(error, "cannot start the runner (set HONE_CACHE to a folder that allows "
                              "programs to run): ");
}

bool helper_start(Helper *helper, Toolchain *toolchain, const char *const *arguments,
                  GError **error) {
    int ends[2];
    if (!workplace_renew(&helper->place, toolchain, error))
        return false;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, HONE_IO, "cannot make a socket for the runner: %s", g_strerror(errno));
    Launch launch = {arguments, .shared = &ends[1], .shared_count = 1};
    bool started = helper_spawn(toolchain, &helper->place, launch, &helper->process, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return false;
    }
    helper->socket = ends[0];
    helper->said = g_string_new(NULL);
    return true;
}

void helper_stop(Helper *helper) {
    if (helper->process.pid)
        process_finish(&helper->process, true);
    if (helper->said) {
        close(helper->socket);
        g_string_free(helper->said, TRUE);
    }
    workplace_clear(&helper->place);
    *helper = (Helper){0};
}

Helper *helpers_poll(Helper *helpers, int count) {
    g_autofree struct pollfd *streams = g_new(struct pollfd, 2 * (size_t)count);
    for (int i = 0; i < count; i++) {
        bool runs = helpers[i].process.pid;
        streams[i] = (struct pollfd){runs ? helpers[i].socket : -1, POLLIN, 0};
        streams[count + i] = (struct pollfd){runs ? helpers[i].process.output : -1, POLLIN, 0};
    }
    poll(streams, 2 * (nfds_t)count, POLL_MILLISECONDS);
    for (int i = 0; i < count; i++) {
        if (streams[count + i].revents)
            process_read(&helpers[i].process, helpers[i].said);
        if (streams[i].revents)
            return &helpers[i];
    }
    return NULL;
}

char *helper_receive(Helper *helper, void *reply, size_t bytes) {
    if (recv(helper->socket, reply, bytes, 0) == (ssize_t)bytes) {
        g_string_truncate(helper->said, 0);
        return NULL;
    }
    char *cause = process_describe_end(&helper->process, helper->said);
    helper_stop(helper);
    return cause;
}
