/* This machine, as hwloc and the processor describe it. */
#pragma once

#include "base/target.h"

/* The name and the caches are those of the fastest kind of core.
 * $HONE_ISA, if set, holds the machine to a lesser instruction set, as a target of its own. */
bool host_target(Target *target, GError **error);

bool host_runs(const Isa *isa);

/* One logical CPU on each physical core that this process may use, as an ascending GArray of int.
 */
GArray *host_cpus(GError **error);

/* Those of them to time so many threads on, the fastest first: one each, or all if that is fewer.
 * More than one each means that the threads should be left to move among them. */
GArray *host_fastest_cpus(int threads, GError **error);

/* Confines a process to some of those CPUs. */
bool host_pin(GPid process, const int *cpus, int count, GError **error);
