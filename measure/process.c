#include "measure/process.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT_BYTES = 4096, MAX_SHARED = 4 };

typedef struct {
    pid_t parent;
    struct rlimit memory;
} Confinement;

/* Runs in the child. The check closes the gap in which we may have died already. */
static void confine(gpointer pointer) {
    const Confinement *confinement = pointer;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != confinement->parent || setrlimit(RLIMIT_AS, &confinement->memory) != 0)
        _exit(1);
}

bool process_start(Process *process, const Launch *launch, GError **error) {
    static const int TARGETS[MAX_SHARED] = {3, 4, 5, 6};
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    Confinement confinement = {.parent = getpid()};
    getrlimit(RLIMIT_AS, &confinement.memory);
    if (launch->memory && launch->memory < confinement.memory.rlim_cur)
        confinement.memory = (struct rlimit){launch->memory, launch->memory};
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH |
                        (launch->discard_stdout ? G_SPAWN_STDOUT_TO_DEV_NULL : 0);
    bool started = g_spawn_async_with_pipes_and_fds(
        launch->folder, launch->argv, (const char *const *)launch->environment, flags, confine,
        &confinement, -1, launch->discard_stdout ? -1 : ends[1], ends[1], launch->shared, TARGETS,
        launch->shared_count, &process->pid, NULL, NULL, NULL, error);
    close(ends[1]);
    process->output = ends[0];
    if (!started) {
        close(ends[0]);
        process->pid = 0;
    }
    return started;
}

bool process_read(Process *process, GString *text) {
    char block[1 << 16];
    ssize_t got = read(process->output, block, sizeof block);
    if (got > 0 && text->len < KEPT_BYTES)
        g_string_append_len(text, block, MIN(got, (ssize_t)(KEPT_BYTES - text->len)));
    return got > 0 || (got < 0 && errno == EINTR);
}

int process_finish(Process *process, bool kill_first) {
    if (kill_first)
        kill(-process->pid, SIGKILL);
    int status = 0;
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(process->output);
    process->pid = 0;
    return status;
}

char *process_describe_end(Process *process, GString *said) {
    enum { MOST_READS = 8, WAIT_MILLISECONDS = 50, QUOTED_BYTES = 250 };
    struct pollfd stream = {process->output, POLLIN, 0};
    for (int i = 0; i < MOST_READS && poll(&stream, 1, WAIT_MILLISECONDS) > 0; i++)
        if (!process_read(process, said))
            break;
    int status = process_finish(process, true);
    g_autofree char *words =
        g_strstrip(g_utf8_make_valid(said->str, (gssize)MIN(said->len, QUOTED_BYTES)));
    g_autofree char *cause = WIFSIGNALED(status)
                                 ? g_strdup(g_strsignal(WTERMSIG(status)))
                                 : g_strdup_printf("exited with status %d", WEXITSTATUS(status));
    return g_strconcat(cause, *words ? ": " : "", words, NULL);
}
