#include "base/machine.h"

#include "base/runtime/hone_limits.h"

#include <glib.h>

const char *machine_root(void) {
    return g_getenv("HWLOC_FSROOT") ?: "";
}

uint64_t machine_memory(void) {
    return (uint64_t)hone_physical_memory();
}

/* Read once, since every tensor asks. */
uint64_t memory_limit(void) {
    static gsize limit;
    if (g_once_init_enter(&limit))
        g_once_init_leave(&limit, (gsize)hone_memory_limit(machine_root()));
    return limit;
}

int cpus_within_quota(int cpus) {
    return (int)fmax(1, fmin(cpus, hone_cpu_quota(machine_root())));
}
