/* The cores that this process may use, as hwloc describes them. */
#pragma once

#include "base/error.h"

#include <hwloc.h>

typedef struct hwloc_topology Topology;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Topology, hwloc_topology_destroy)
typedef struct hwloc_bitmap_s CpuSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuSet, hwloc_bitmap_free)

Topology *topology_load(GError **error);

typedef struct {
    int cpu;            /* its first logical CPU */
    int rank;           /* of its kind, higher for a faster one; -1 if hwloc cannot tell */
    int64_t l1, l2, l3; /* its data caches in bytes; 0 for one that is unknown */
} Core;

/* The physical cores, as a GArray of Core: the slowest kind first, and each kind in hwloc's order.
 */
GArray *topology_cores(Topology *topology);

/* Negative if the first is of a slower kind, and 0 if they are alike. */
int core_compare(const Core *first, const Core *second);
