/* The keeper is a fork of a process that may have threads, so it makes only system calls. */
#include "measure/backends/command/keeper.h"

#include "measure/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 3, DESCRIPTORS, PIPE_BYTES = 1 << 20 };

/* Leaves just these open, as 0, 1 and so on. Only the line stays out of the program's reach. */
static void arrange_descriptors(int descriptors[DESCRIPTORS]) {
    for (int i = 0; i < DESCRIPTORS; i++)
        descriptors[i] = fcntl(descriptors[i], F_DUPFD, DESCRIPTORS);
    for (int i = 0; i < DESCRIPTORS; i++)
        dup3(descriptors[i], i, i == LINE ? O_CLOEXEC : 0);
    closefrom(DESCRIPTORS);
}

/* In a session of its own, with no terminal to wait for. Returns an errno, or 0. */
static int spawn(const KeptProgram *program, pid_t *pid) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int cause = chdir(program->folder) != 0 ? errno
                                            : posix_spawn(pid, program->argv[0], NULL, &attributes,
                                                          program->argv, program->environment);
    if (!cause && program->memory)
        prlimit(*pid, RLIMIT_DATA, &(struct rlimit){program->memory, program->memory}, NULL);
    return cause;
}

static void report(Ending ending) {
    send(LINE, &ending, sizeof ending, MSG_NOSIGNAL);
}

/* Reaps children as they end, until the line is closed. */
static void watch(pid_t program, int64_t started) {
    sigset_t ends;
    sigemptyset(&ends);
    sigaddset(&ends, SIGCHLD);
    struct pollfd events[] = {{LINE, POLLIN, 0}, {signalfd(-1, &ends, SFD_NONBLOCK), POLLIN, 0}};
    struct signalfd_siginfo signal;
    while (poll(events, 2, -1) < 0 || !events[0].revents) {
        while (read(events[1].fd, &signal, sizeof signal) > 0)
            continue;
        for (int pid, status; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == program)
                report((Ending){0, status, seconds_since(started)});
    }
}

/* As many as one reading lists. The children of each become the keeper's in turn. */
static bool kill_some_children(void) {
    char list[4096] = {0};
    int file = open("/proc/thread-self/children", O_RDONLY);
    bool killed = false, listed = read(file, list, sizeof list - 1) > 0;
    close(file);
    for (char *at = list, *end; listed; at = end) {
        pid_t child = (pid_t)strtol(at, &end, 10);
        if (child <= 0 || *end != ' ')
            break;
        killed |= kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child;
    }
    return killed;
}

G_GNUC_NORETURN static void keep(const KeptProgram *program, int descriptors[DESCRIPTORS]) {
    setpgid(0, 0);
    prctl(PR_SET_NAME, "keeper"); /* so that it outlives `pkill -9 hone` */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_DFL);
    arrange_descriptors(descriptors);
    pid_t pid = 0;
    int64_t started = g_get_monotonic_time();
    int cause = spawn(program, &pid);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    if (cause) {
        report((Ending){.start_error = cause});
        _exit(0);
    }
    watch(pid, started);
    kill(-pid, SIGKILL);
    while (kill_some_children())
        continue;
    _exit(0);
}

/* The child takes no signal but the one that nothing can refuse. */
static pid_t fork_keeper(const KeptProgram *program, int descriptors[DESCRIPTORS]) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        keep(program, descriptors);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static void close_ends(const Keeper *keeper) {
    close(keeper->output);
    close(keeper->errors);
    close(keeper->line);
}

bool keeper_start(Keeper *keeper, const KeptProgram *program, GError **error) {
    int output[] = {-1, -1}, errors[] = {-1, -1}, line[] = {-1, -1};
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    bool ready = nothing >= 0 && pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, line) == 0;
    if (ready) /* so that a program seldom waits for us to read */
        fcntl(output[0], F_SETPIPE_SZ, PIPE_BYTES);
    int theirs[] = {nothing, output[1], errors[1], line[1]};
    *keeper = (Keeper){ready ? fork_keeper(program, theirs) : -1, output[0], errors[0], line[0]};
    int cause = errno;
    for (int i = 0; i < DESCRIPTORS; i++)
        close(theirs[i]);
    if (keeper->pid > 0)
        return true;
    close_ends(keeper);
    return fail(error, HONE_IO, "cannot start a process for %s: %s", program->argv[0],
                g_strerror(cause));
}

void keeper_finish(Keeper *keeper) {
    shutdown(keeper->line, SHUT_WR);
    while (waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close_ends(keeper);
}
