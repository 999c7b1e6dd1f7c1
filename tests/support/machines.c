#include "tests/support/machines.h"

#include "measure/backends/cpu/topology.h"

void machine_write(const Scratch *root, const char *const *files) {
    for (; *files; files += 2) {
        g_autofree char *path = g_build_filename(root, files[0], NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
        g_free(scratch_write(root, files[0], files[1]));
    }
}

static void add_cluster(Topology *topology, const Cluster *cluster, int first) {
    g_autoptr(CpuSet) cpus = hwloc_bitmap_alloc();
    for (int i = first; i < first + cluster->cores; i++) {
        hwloc_get_obj_by_type(topology, HWLOC_OBJ_L1CACHE, i)->attr->cache.size = cluster->l1;
        hwloc_get_obj_by_type(topology, HWLOC_OBJ_L2CACHE, i)->attr->cache.size = cluster->l2;
        hwloc_bitmap_or(cpus, cpus, hwloc_get_obj_by_type(topology, HWLOC_OBJ_CORE, i)->cpuset);
    }
    assert_int_equal(hwloc_cpukinds_register(topology, cpus, cluster->rank, 0, NULL, 0), 0);
}

void machine_enter(const Scratch *root, const Cluster *clusters, const char *const *details) {
    machine_leave(NULL);
    int cores = 0;
    for (const Cluster *cluster = clusters; cluster->cores; cluster++)
        cores += cluster->cores;
    g_autofree char *shape = g_strdup_printf("pack:1 l2:%d l1d:1 core:1 pu:2", cores);
    g_autoptr(Topology) topology = NULL;
    assert_true(hwloc_topology_init(&topology) == 0 &&
                hwloc_topology_set_synthetic(topology, shape) == 0 &&
                hwloc_topology_load(topology) == 0);
    for (int first = 0; clusters->cores; first += clusters++->cores)
        add_cluster(topology, clusters, first);
    for (; details && *details; details += 2)
        hwloc_obj_add_info(hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0), details[0],
                           details[1]);
    g_autofree char *path = g_build_filename(root, "topology.xml", NULL);
    assert_int_equal(hwloc_topology_export_xml(topology, path, 0), 0);
    g_setenv("HWLOC_COMPONENTS", "xml,stop", TRUE);
    g_setenv("HWLOC_XMLFILE", path, TRUE);
    g_setenv("HWLOC_THISSYSTEM", "0", TRUE);
    g_setenv("HWLOC_FSROOT", root, TRUE);
}

int machine_leave(G_GNUC_UNUSED void **state) {
    g_unsetenv("HWLOC_COMPONENTS");
    g_unsetenv("HWLOC_XMLFILE");
    g_unsetenv("HWLOC_THISSYSTEM");
    g_unsetenv("HWLOC_FSROOT");
    return 0;
}
