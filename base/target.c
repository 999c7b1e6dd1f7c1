#include "base/target.h"

#include <string.h>

#define AVX512_FLAGS                                                                               \
    "-mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx2 -mfma -mprefer-vector-width=512"
#define AVX512_FEATURES "avx512f avx512vl avx512bw avx512dq avx2 fma"

const Isa ISAS[] = {
    {"avx512vnni", "x86_64", 16, 32, AVX512_FLAGS " -mavx512vnni", AVX512_FEATURES " avx512vnni",
     4},
    {"avx512", "x86_64", 16, 32, AVX512_FLAGS, AVX512_FEATURES, 2},
    {"avxvnni", "x86_64", 8, 16, "-mavx2 -mfma -mavxvnni", "avx2 fma avxvnni", 4},
    {"avx2", "x86_64", 8, 16, "-mavx2 -mfma", "avx2 fma", 2},
    {"neondot", "aarch64", 4, 32, "-march=armv8.2-a+dotprod", "dotprod", 4},
    {"neon", "aarch64", 4, 32, "", "", 2},
    {"portable", NULL, 4, 16, "-DHONE_PORTABLE", "", 2},
    {0},
};

const Isa OPENCL_ISA = {.name = "opencl", .flags = "", .features = ""};

static const struct {
    const char *name, *isa;
    int64_t l1_kib, l2_kib;
} GENERIC_TARGETS[] = {
    {"x86-64-v4", "avx512", 32, 1024},
    {"x86-64-v3", "avx2", 32, 512},
    {"aarch64", "neon", 64, 512},
    {"portable", "portable", 32, 256},
};

const Isa *isa_find(const char *name) {
    for (const Isa *isa = ISAS; isa->name; isa++)
        if (strcmp(isa->name, name) == 0)
            return isa;
    return strcmp(OPENCL_ISA.name, name) == 0 ? &OPENCL_ISA : NULL;
}

bool isas_are_alike(const Isa *a, const Isa *b) {
    return g_strcmp0(a->machine, b->machine) == 0 && a->lanes == b->lanes &&
           a->registers == b->registers;
}

/* An Arm name starts with the implementer's number. Stored records may have that of a little core
 * in its place, or none at all. */
int target_names(const Target *target, const char *names[MAX_TARGET_NAMES]) {
    int count = 0;
    names[count++] = target->name;
    if (!g_str_has_prefix(target->name, "0x"))
        return count;
    if (g_str_has_prefix(target->package_name, "0x") &&
        strcmp(target->package_name, target->name) != 0)
        names[count++] = target->package_name;
    names[count++] = target->isa->name;
    return count;
}

bool target_name_is_device(const char *name) {
    return g_str_has_prefix(name, OPENCL_ISA.name);
}

Target target_of_device(const hone_device_info *device, int position) {
    Target target = {.isa = &OPENCL_ISA, .cores = 1, .device = *device, .position = position};
    g_autoptr(GRegex) others = g_regex_new("(\\((r|tm)\\)|[^a-z0-9])+", G_REGEX_RAW, 0, NULL);
    g_autofree char *lower = g_ascii_strdown(device->name, -1);
    g_autofree char *words = g_regex_replace_literal(others, lower, -1, 0, " ", 0, NULL);
    g_snprintf(target.name, sizeof target.name, "%s-%s", OPENCL_ISA.name,
               g_strdelimit(g_strstrip(words), " ", '-'));
    g_strlcpy(target.cpu, device->name, sizeof target.cpu);
    target.l2 = device->cache_bytes;
    return target;
}

int target_busy_cores(const Target *target, int threads) {
    return target->device.is_cpu ? (int)target->device.units : MIN(threads, target->cores);
}

static json_t *device_to_json(const Target *target) {
    const hone_device_info *device = &target->device;
    const int64_t *sides = device->group_sides;
    return json_pack("{ss so ss so sb sb sI sI sI s[III] sI sI sI}", "name", target->name, "device",
                     text_or_null(device->name), "isa", target->isa->name, "driver",
                     text_or_null(device->driver), "is_cpu", (int)device->is_cpu, "has_f64",
                     (int)device->has_f64, "units", device->units, "lanes", device->lanes,
                     "group_threads", device->group_threads, "group_sides", sides[0], sides[1],
                     sides[2], "local_bytes", device->local_bytes, "buffer_bytes",
                     device->buffer_bytes, "cache_bytes", device->cache_bytes);
}

static bool device_from_json(json_t *json, Target *target, GError **error) {
    hone_device_info device = {0};
    const char *name, *own_name, *driver;
    int is_cpu, has_f64;
    int64_t *sides = device.group_sides;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{ss ss ss sb sb sI sI sI s[III] sI sI sI}", "name",
                       &name, "device", &own_name, "driver", &driver, "is_cpu", &is_cpu, "has_f64",
                       &has_f64, "units", &device.units, "lanes", &device.lanes, "group_threads",
                       &device.group_threads, "group_sides", &sides[0], &sides[1], &sides[2],
                       "local_bytes", &device.local_bytes, "buffer_bytes", &device.buffer_bytes,
                       "cache_bytes", &device.cache_bytes) != 0)
        return fail(error, HONE_INPUT, "not a description of a device: %s", problem.text);
    if (device.units < 1 || device.group_threads < 1 || sides[0] < 1 || device.local_bytes < 0)
        return fail(error, HONE_INPUT, "target %s has no compute units or no threads", name);
    device.is_cpu = is_cpu;
    device.has_f64 = has_f64;
    g_strlcpy(device.name, own_name, sizeof device.name);
    g_strlcpy(device.driver, driver, sizeof device.driver);
    *target = target_of_device(&device, 0);
    g_strlcpy(target->name, name, sizeof target->name);
    return true;
}

json_t *target_to_json(const Target *target) {
    if (target_is_device(target))
        return device_to_json(target);
    return json_pack("{ss ss ss si sI sI sI}", "name", target->name, "cpu", target->cpu, "isa",
                     target->isa->name, "cores", target->cores, "l1_bytes", (json_int_t)target->l1,
                     "l2_bytes", (json_int_t)target->l2, "l3_bytes", (json_int_t)target->l3);
}

bool target_from_json(json_t *json, Target *target, GError **error) {
    if (g_strcmp0(row_text(json, "isa"), OPENCL_ISA.name) == 0)
        return device_from_json(json, target, error);
    const char *name, *cpu, *isa;
    int cores;
    json_int_t l1, l2, l3;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{ss ss ss si sI sI sI}", "name", &name, "cpu", &cpu,
                       "isa", &isa, "cores", &cores, "l1_bytes", &l1, "l2_bytes", &l2, "l3_bytes",
                       &l3) != 0)
        return fail(error, HONE_INPUT, "not a description of a target: %s", problem.text);
    if (!isa_find(isa))
        return fail(error, HONE_UNSUPPORTED, "target %s has the unknown instruction set '%s'", name,
                    isa);
    if (cores < 1 || l1 < 1 || l2 < 1 || l3 < 0)
        return fail(error, HONE_INPUT, "target %s has no cores or no caches", name);
    *target = (Target){.isa = isa_find(isa), .cores = cores, .l1 = l1, .l2 = l2, .l3 = l3};
    g_strlcpy(target->name, name, sizeof target->name);
    g_strlcpy(target->cpu, cpu, sizeof target->cpu);
    return true;
}

bool target_generic(const char *name, Target *target) {
    for (size_t i = 0; i < G_N_ELEMENTS(GENERIC_TARGETS); i++) {
        if (strcmp(GENERIC_TARGETS[i].name, name) != 0)
            continue;
        *target = (Target){.cpu = "generic",
                           .isa = isa_find(GENERIC_TARGETS[i].isa),
                           .cores = 1,
                           .l1 = GENERIC_TARGETS[i].l1_kib << 10,
                           .l2 = GENERIC_TARGETS[i].l2_kib << 10,
                           .l3 = 8 << 20};
        g_strlcpy(target->name, name, sizeof target->name);
        return true;
    }
    return false;
}

bool target_is_generic(const Target *target) {
    return target_generic(target->name, &(Target){0});
}
