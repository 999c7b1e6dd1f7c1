#include "measure/backends/cpu/topology.h"

#include "measure/backends/cpu/affinity.h"

#include <errno.h>

/* hwloc's flag spares other cores its probes, but restricts nothing if the process's threads are
 * bound differently. What counts is this thread's binding, since children inherit it. */
Topology *topology_load(GError **error) {
    G_GNUC_UNUSED g_auto(Unbinding) unbinding = affinity_unbind();
    g_autoptr(Topology) topology = NULL;
    g_autoptr(CpuSet) allowed = hwloc_bitmap_alloc();
    unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_set_flags(topology, flags) != 0 ||
        hwloc_topology_load(topology) != 0 ||
        hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) != 0 ||
        hwloc_topology_restrict(topology, allowed, 0) != 0)
        return fail_null(error, HONE_FAILED, "hwloc cannot describe this machine: %s",
                         g_strerror(errno));
    return g_steal_pointer(&topology);
}

static int64_t cache_bytes(Topology *topology, hwloc_obj_t cpu, hwloc_obj_type_t level) {
    hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, level, cpu);
    return cache ? (int64_t)cache->attr->cache.size : 0;
}

static Core describe_core(Topology *topology, int number) {
    hwloc_obj_t cpu = hwloc_get_pu_obj_by_os_index(topology, number);
    Core core = {.cpu = number,
                 .rank = -1,
                 .l1 = cache_bytes(topology, cpu, HWLOC_OBJ_L1CACHE),
                 .l2 = cache_bytes(topology, cpu, HWLOC_OBJ_L2CACHE),
                 .l3 = cache_bytes(topology, cpu, HWLOC_OBJ_L3CACHE)};
    int kind = hwloc_cpukinds_get_by_cpuset(topology, cpu->cpuset, 0);
    if (kind >= 0)
        hwloc_cpukinds_get_info(topology, kind, NULL, &core.rank, NULL, NULL, 0);
    return core;
}

/* Where hwloc cannot rank the kinds, the larger first cache marks the larger core. */
int core_compare(const Core *first, const Core *second) {
    return first->rank - second->rank ?: (first->l1 > second->l1) - (first->l1 < second->l1);
}

GArray *topology_cores(Topology *topology) {
    GArray *cores = g_array_new(FALSE, FALSE, sizeof(Core));
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
    for (hwloc_obj_t at = NULL; (at = hwloc_get_next_obj_by_depth(topology, depth, at));) {
        if (hwloc_bitmap_iszero(at->cpuset))
            continue;
        Core core = describe_core(topology, hwloc_bitmap_first(at->cpuset));
        g_array_append_val(cores, core);
    }
    g_array_sort(cores, (GCompareFunc)core_compare); /* which is stable */
    return cores;
}
