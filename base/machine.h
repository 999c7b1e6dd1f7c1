/* How much of this machine the process may use, in a container or out of one. */
#pragma once

#include <stdint.h>

/* The folder that holds /proc and /sys. It is "" unless $HWLOC_FSROOT has hwloc describe a copy. */
const char *machine_root(void);

/* All the machine's memory, in bytes. */
uint64_t machine_memory(void);

/* The bytes that this process may have, the limit on any one tensor or workload. */
uint64_t memory_limit(void);

/* How many of so many CPUs its quota keeps busy, and at least one. A part of a CPU does not count,
 * since a group that overruns its quota is stopped whole. */
int cpus_within_quota(int cpus);
