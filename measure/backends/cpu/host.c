#include "measure/backends/cpu/host.h"

#include "base/machine.h"
#include "base/runtime/hone_cpu.h"
#include "measure/backends/cpu/topology.h"

#include <errno.h>
#include <string.h>

bool host_runs(const Isa *isa) {
#if defined(__x86_64__)
    const char *machine = "x86_64";
#elif defined(__aarch64__)
    const char *machine = "aarch64";
#else
    const char *machine = "";
#endif
    return !isa->machine || (strcmp(isa->machine, machine) == 0 && hone_cpu_has(isa->features));
}

static const Isa *choose_isa(GError **error) {
    const char *wanted = g_getenv("HONE_ISA");
    g_autoptr(GString) possible = g_string_new(NULL);
    for (const Isa *isa = ISAS; isa->name; isa++) {
        if (!host_runs(isa))
            continue;
        if (!wanted || !*wanted || strcmp(wanted, isa->name) == 0)
            return isa;
        g_string_append_printf(possible, " %s", isa->name);
    }
    return fail_null(error, HONE_USAGE, "HONE_ISA is '%s', but this machine runs only:%s", wanted,
                     possible->str);
}

/* hwloc puts the processor's details on its package, or on the machine if it finds none. */
static const char *cpu_detail(Topology *topology, const char *name) {
    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    return hwloc_obj_get_info_by_name(package ? package : hwloc_get_root_obj(topology), name);
}

/* The maker, the design and the instruction set: nothing that differs between like machines. */
static void spell_name(char name[TARGET_NAME_BYTES], const char *design, const Isa *isa) {
    g_autoptr(GString) text = g_string_new(design);
    g_string_append(text, isa->name);
    g_string_replace(text, "Genuine", "", 1);
    g_string_replace(text, "Authentic", "", 1);
    g_strcanon(g_string_ascii_down(text)->str, G_CSET_a_2_z G_CSET_DIGITS, '-');
    g_strlcpy(name, text->str, TARGET_NAME_BYTES);
}

static char *package_design(Topology *topology) {
    static const char *const DETAILS[] = {"CPUVendor", "CPUFamilyNumber", "CPUModelNumber",
                                          "CPUImplementer", "CPUPart"};
    GString *design = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(DETAILS); i++)
        if (cpu_detail(topology, DETAILS[i]))
            g_string_append_printf(design, "%s-", cpu_detail(topology, DETAILS[i]));
    return g_string_free(design, FALSE);
}

/* NULL unless it is an Arm core. hwloc gives its implementer and part only from version 2.11.2 on,
 * and then only those of a package's first core, which is usually a little one. */
static char *arm_design(int cpu) {
    g_autofree char *path = g_strconcat(machine_root(), "/proc/cpuinfo", NULL);
    g_autofree char *pattern =
        g_strdup_printf("^processor\\s*: %d\n(?:.+\n)*?CPU implementer\\s*: (\\w+)\n"
                        "(?:.+\n)*?CPU part\\s*: (\\w+)$",
                        cpu);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *text = NULL;
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !g_regex_match(regex, text, 0, &match))
        return NULL;
    return g_match_info_expand_references(match, "\\1-\\2-", NULL);
}

static void name_target(Topology *topology, const Core *core, Target *target) {
    g_autofree char *of_package = package_design(topology);
    /* That file is slow to read on a large x86 machine, whose package says all. */
    g_autofree char *of_core = cpu_detail(topology, "CPUVendor") ? NULL : arm_design(core->cpu);
    spell_name(target->name, of_core ?: of_package, target->isa);
    spell_name(target->package_name, of_package, target->isa);
    const char *model = cpu_detail(topology, "CPUModel");
    g_strlcpy(target->cpu, model ? model : "unknown", sizeof target->cpu);
    g_strstrip(target->cpu);
}

/* The first core of the same kind as this one. */
static guint start_of_kind(const GArray *cores, guint index) {
    const Core *all = (const Core *)cores->data;
    while (index > 0 && core_compare(&all[index - 1], &all[index]) == 0)
        index--;
    return index;
}

bool host_target(Target *target, GError **error) {
    g_autoptr(Topology) topology = topology_load(error);
    const Isa *isa = topology ? choose_isa(error) : NULL;
    if (!isa)
        return false;
    g_autoptr(GArray) cores = topology_cores(topology);
    const Core *fastest = &g_array_index(cores, Core, cores->len - 1);
    *target = (Target){.isa = isa,
                       .cores = cpus_within_quota((int)cores->len),
                       .l1 = fastest->l1 ?: 32 << 10,
                       .l2 = fastest->l2 ?: 256 << 10,
                       .l3 = fastest->l3};
    name_target(topology, fastest, target);
    return true;
}

/* The fastest first. */
static GArray *cpus_from(const GArray *cores, guint start) {
    GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = cores->len; i-- > start;)
        g_array_append_val(cpus, g_array_index(cores, Core, i).cpu);
    return cpus;
}

static int ascending(gconstpointer first, gconstpointer second) {
    return *(const int *)first - *(const int *)second;
}

GArray *host_cpus(GError **error) {
    g_autoptr(Topology) topology = topology_load(error);
    if (!topology)
        return NULL;
    g_autoptr(GArray) cores = topology_cores(topology);
    GArray *cpus = cpus_from(cores, 0);
    g_array_sort(cpus, ascending);
    return cpus;
}

/* The last of their kind, since the first takes most interrupts. But other containers would choose
 * the very same cores, so under a quota the system picks among all that are as fast. */
GArray *host_fastest_cpus(int threads, GError **error) {
    g_autoptr(Topology) topology = topology_load(error);
    if (!topology)
        return NULL;
    g_autoptr(GArray) cores = topology_cores(topology);
    int count = (int)cores->len;
    guint start = MAX(count - threads, 0);
    return cpus_from(cores, cpus_within_quota(count) < count ? start_of_kind(cores, start) : start);
}

bool host_pin(GPid process, const int *cpus, int count, GError **error) {
    g_autoptr(Topology) topology = topology_load(error);
    if (!topology)
        return false;
    g_autoptr(CpuSet) set = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++)
        hwloc_bitmap_set(set, cpus[i]);
    if (hwloc_set_proc_cpubind(topology, process, set, 0) != 0)
        return fail(error, HONE_FAILED, "cannot pin the runner to its cores: %s",
                    g_strerror(errno));
    return true;
}
