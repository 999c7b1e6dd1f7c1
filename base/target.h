/* The hardware that code is tuned and compiled for. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/runtime/hone_device.h"

typedef struct {
    const char *name;     /* such as "avx2" */
    const char *machine;  /* as the compiler's triple starts; NULL when any will do */
    int lanes;            /* floats in a vector */
    int registers;        /* vector registers */
    const char *flags;    /* compiler flags that enable it, separated by spaces */
    const char *features; /* names for hone_cpu_has, separated by spaces */
    int terms;            /* 8-bit products that one instruction sums exactly in a lane */
} Isa;

/* Best first; ends with a NULL name. */
extern const Isa ISAS[];

/* Stands for every OpenCL device. It adds no flags, as only a device's host code is C. */
extern const Isa OPENCL_ISA;

/* NULL for an unknown name. */
const Isa *isa_find(const char *name);

/* Whether they have the same vectors, so that a tile for one suits the other. */
bool isas_are_alike(const Isa *a, const Isa *b);

enum { TARGET_NAME_BYTES = 128, MAX_TARGET_NAMES = 3 };

typedef struct {
    char name[TARGET_NAME_BYTES];         /* the key in the records, such as "amd-25-1-avx2" */
    char package_name[TARGET_NAME_BYTES]; /* by hwloc's details alone; only the host has one */
    char cpu[128];                        /* the maker's name for the processor */
    const Isa *isa;
    int cores;          /* physical cores that this process may use */
    int64_t l1, l2, l3; /* data cache sizes in bytes; l3 is 0 where there is none */

    /* Of a device, which has one core and so is tuned for one thread: the caller's. */
    hone_device_info device;
    int position; /* among this machine's devices, if it was found here */
} Target;

static inline bool target_is_device(const Target *target) {
    return target->isa == &OPENCL_ISA;
}

bool target_name_is_device(const char *name);

Target target_of_device(const hone_device_info *device, int position);

/* How many of this machine's cores a run with so many threads keeps busy. */
int target_busy_cores(const Target *target, int threads);

/* The names that its records may be under, its own first. Returns how many. */
int target_names(const Target *target, const char *names[MAX_TARGET_NAMES]);

/* The form that `hone target --json` prints and the records keep. */
json_t *target_to_json(const Target *target);
bool target_from_json(json_t *json, Target *target, GError **error);

bool target_is_generic(const Target *target);

/* A typical machine of a family: "x86-64-v3", "x86-64-v4", "aarch64" or "portable". */
bool target_generic(const char *name, Target *target);
