/* Each CPU has two bytes of one lock file: its queue and itself. A job waits for the CPU while
 * holding the queue, so the job that has just had a turn cannot take the next one too.
 * The file's content is the process id of whoever took each byte last. */
#include "measure/backends/cpu/cores.h"

#include "measure/backends/cpu/host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_MICROSECONDS = 10000 };

struct Cores {
    int file;
    GArray *cpus;
    const Observer *observer;
    bool has_waited;
};

Cores *cores_open(const char *folder, const Observer *observer, GError **error) {
    /* Machines may share the folder, as they do a home on NFS. */
    g_autofree char *name = g_strconcat("cores-", g_get_host_name(), ".lock", NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(Cores) cores = g_new0(Cores, 1);
    cores->observer = observer;
    cores->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (cores->file < 0)
        return fail_null(error, HONE_IO, "cannot open %s: %s", path, g_strerror(errno));
    cores->cpus = host_cpus(error);
    return cores->cpus ? g_steal_pointer(&cores) : NULL;
}

void cores_close(Cores *cores) {
    if (!cores)
        return;
    if (cores->file >= 0)
        close(cores->file);
    g_clear_pointer(&cores->cpus, g_array_unref);
    g_free(cores);
}

/* False only if another job holds it. A length of 0 reaches to the end. */
static bool set_lock(const Cores *cores, short type, off_t start, off_t length) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(cores->file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* As after Ctrl-Z. Such a job is not using the cores, and might keep them for ever. */
static bool holder_is_stopped(const Cores *cores, off_t byte) {
    pid_t holder = 0;
    if (pread(cores->file, &holder, sizeof holder, byte * (off_t)sizeof holder) != sizeof holder)
        return false;
    g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)holder);
    g_autofree char *status = NULL;
    return g_file_get_contents(path, &status, NULL, NULL) && strstr(status, "\nState:\tT");
}

/* If the disk is full, others merely wait for this job even when it is stopped. */
static bool sign(const Cores *cores, off_t byte) {
    pid_t own = getpid();
    return pwrite(cores->file, &own, sizeof own, byte * (off_t)sizeof own) == sizeof own;
}

static bool wait_for(Cores *cores, off_t byte, int64_t deadline) {
    while (!set_lock(cores, F_WRLCK, byte, 1)) {
        if (holder_is_stopped(cores, byte))
            return true;
        if (observer_interrupted(cores->observer) || g_get_monotonic_time() > deadline)
            return false;
        if (!cores->has_waited)
            observer_say(cores->observer, HONE_EVENT_NOTICE,
                         "another job is using these cores, so the two will take turns");
        cores->has_waited = true;
        g_usleep(RETRY_MICROSECONDS);
    }
    sign(cores, byte);
    return true;
}

bool cores_take(Cores *cores, int64_t deadline, GError **error) {
    for (guint i = 0; i < cores->cpus->len; i++) {
        off_t queue = 2 * (off_t)g_array_index(cores->cpus, int, i);
        if (!wait_for(cores, queue, deadline) || !wait_for(cores, queue + 1, deadline)) {
            cores_release(cores);
            return fail(error, HONE_INTERRUPTED, "interrupted");
        }
        set_lock(cores, F_UNLCK, queue, 1);
    }
    return true;
}

void cores_release(Cores *cores) {
    set_lock(cores, F_UNLCK, 0, 0);
}

bool cores_are_wanted(const Cores *cores) {
    struct flock queue = {.l_type = F_UNLCK};
    for (guint i = 0; i < cores->cpus->len && queue.l_type == F_UNLCK; i++) {
        queue =
            (struct flock){F_WRLCK, SEEK_SET, 2 * (off_t)g_array_index(cores->cpus, int, i), 1, 0};
        fcntl(cores->file, F_OFD_GETLK, &queue);
    }
    return queue.l_type != F_UNLCK;
}
