#include "measure/load.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* One rival takes half of a core's time. Housekeeping takes a little of each. */
static const double LOST_SHARE = 0.2, HOUSEKEEPING_SHARE = 0.01, HICCUP_SECONDS = 1e-3;

/* A quiet machine preempts a program a few times a second, and a rival every few milliseconds. */
static const double PREEMPTIONS_A_SECOND = 40;

static double read_clock(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A thread's schedstat has the nanoseconds that it has run, and then those it has waited to. */
static double seconds_waited(GPid pid) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", (int)pid);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);
    double total = 0;
    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *path = g_build_filename(folder, thread, "schedstat", NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL))
            total += 1e-9 * g_ascii_strtod(strchrnul(text, ' '), NULL);
    }
    return total;
}

LoadMark load_of_process(GPid pid, int cores) {
    clockid_t clock;
    return (LoadMark){.clock = read_clock(CLOCK_MONOTONIC),
                      .own = clock_getcpuclockid(pid, &clock) == 0 ? read_clock(clock) : 0,
                      .waited = seconds_waited(pid),
                      .cpus = cores};
}

/* Threads that wait only for each other leave none of their cores' time to anyone else. */
bool load_process_was_busy(const LoadMark *before, const LoadMark *after) {
    double seconds = after->clock - before->clock;
    double not_ours = after->cpus * seconds - (after->own - before->own);
    return fmin(after->waited - before->waited, not_ours) >
           HICCUP_SECONDS + seconds * (LOST_SHARE + HOUSEKEEPING_SHARE * after->cpus);
}

static double tick_seconds(void) {
    return 1 / (double)sysconf(_SC_CLK_TCK);
}

/* Each CPU has a line of /proc/stat: "cpu3", and its ticks in each of these states. */
static void add_cpus(LoadMark *mark) {
    enum { IDLE = 3, IDLE_FOR_DISK = 4, STOLEN = 7, STATES };
    g_autofree char *text = NULL;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        !g_file_get_contents("/proc/stat", &text, NULL, NULL))
        return;
    for (char *at = text; (at = strstr(at, "\ncpu"));) {
        size_t cpu = strtoul(at + strlen("\ncpu"), &at, 10);
        double ticks[STATES];
        for (int i = 0; i < STATES; i++)
            ticks[i] = g_ascii_strtod(at, &at);
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        mark->cpus++;
        mark->idle += (ticks[IDLE] + ticks[IDLE_FOR_DISK]) * tick_seconds();
        mark->stolen += ticks[STOLEN] * tick_seconds();
    }
}

LoadMark load_of_children(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    LoadMark mark = {.clock = read_clock(CLOCK_MONOTONIC),
                     .own = read_clock(CLOCK_PROCESS_CPUTIME_ID) +
                            (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                            1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec),
                     .preemptions = (double)usage.ru_nivcsw};
    add_cpus(&mark);
    return mark;
}

/* The waits of a process that has ended are not kept, so three signs must agree: the children were
 * preempted, others used the CPUs, and no CPU was left over to move to. */
bool load_children_were_busy(const LoadMark *before, const LoadMark *after) {
    double seconds = after->clock - before->clock, rounding = tick_seconds() * sqrt(after->cpus);
    double own = after->own - before->own, idle = after->idle - before->idle;
    double stolen = after->stolen - before->stolen, used = after->cpus * seconds - idle;
    if (after->cpus == 0)
        return false;
    if (own > LOST_SHARE * seconds && stolen > rounding + LOST_SHARE * used)
        return true;
    return after->preemptions - before->preemptions > 2 + PREEMPTIONS_A_SECOND * seconds &&
           used - stolen - own > rounding + LOST_SHARE * fmax(seconds, own) && idle < seconds / 2;
}
