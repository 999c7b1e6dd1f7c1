/* The limits that control groups, as of a container, put on this process. `root` is where the
 * system's files are: "" for the real ones. */
#ifndef HONE_LIMITS_H
#define HONE_LIMITS_H

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HONE_PATH_BYTES = 4096 };

/* The limit that one group sets, in either version's files; INFINITY if none. */
typedef double hone_group_limit(const char *group);

/* The first or second number in a file. "max" and -1 both mean no limit, and so does no file. */
static inline double hone_group_number(const char *group, const char *name, int index) {
    char path[2 * HONE_PATH_BYTES];
    long long numbers[2] = {0, 0};
    snprintf(path, sizeof path, "%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    int count = fscanf(file, "%lld %lld", &numbers[0], &numbers[1]);
    fclose(file);
    return index < count && numbers[index] > 0 ? (double)numbers[index] : INFINITY;
}

static inline double hone_group_bytes(const char *group) {
    return fmin(hone_group_number(group, "memory.max", 0),
                hone_group_number(group, "memory.limit_in_bytes", 0));
}

static inline double hone_group_cpus(const char *group) {
    double quota = fmin(hone_group_number(group, "cpu.max", 0),
                        hone_group_number(group, "cpu.cfs_quota_us", 0));
    double period = fmin(hone_group_number(group, "cpu.max", 1),
                         hone_group_number(group, "cpu.cfs_period_us", 0));
    return period < INFINITY ? quota / period : INFINITY;
}

/* The least limit of a group and those above it. A container may be told the host's whole path
 * while only its end is mounted, so the start is dropped until the rest exists. */
static inline double hone_least_limit(const char *mount, const char *path,
                                      hone_group_limit *limit) {
    char group[HONE_PATH_BYTES];
    for (;; path += 1 + strcspn(path + 1, "/")) {
        if (snprintf(group, sizeof group, "%s%s", mount, path) >= (int)sizeof group)
            return INFINITY;
        if (!*path || access(group, F_OK) == 0)
            break;
    }
    double least = limit(group);
    for (char *slash; (slash = strrchr(group + strlen(mount), '/'));) {
        *slash = '\0';
        least = fmin(least, limit(group));
    }
    return least;
}

static inline int hone_lists_controller(char *list, const char *controller) {
    char *rest;
    for (char *name = strtok_r(list, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, controller) == 0)
            return 1;
    return 0;
}

/* A line is ID:CONTROLLERS:PATH. Version 1 has a tree for each controller; version 2 lists none. */
static inline double hone_cgroup_limit(const char *root, const char *controller,
                                       hone_group_limit *limit) {
    char line[HONE_PATH_BYTES], mount[HONE_PATH_BYTES];
    double least = INFINITY;
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *list = strchr(line, ':'), *path = list ? strchr(++list, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        snprintf(mount, sizeof mount, "%s/sys/fs/cgroup/%s", root, *list ? controller : ".");
        if (!*list || hone_lists_controller(list, controller))
            least = fmin(least, hone_least_limit(mount, path, limit));
    }
    if (file)
        fclose(file);
    return least;
}

/* How many CPUs' worth of time it may use; INFINITY if there is no quota. */
static inline double hone_cpu_quota(const char *root) {
    return hone_cgroup_limit(root, "cpu", hone_group_cpus);
}

static inline double hone_physical_memory(void) {
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

/* In bytes. Past a group's limit an allocation succeeds, and the process is killed for using it. */
static inline double hone_memory_limit(const char *root) {
    return fmin(hone_physical_memory(), hone_cgroup_limit(root, "memory", hone_group_bytes));
}

#endif
