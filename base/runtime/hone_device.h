/* How tuned code for a device is described, to the runner and to compiled models alike.
 *
 * Built under the name NAME, it is a C file that defines `const hone_device_code NAME_code`. That
 * holds the text of its kernels, which the device's own compiler builds. The file may also define
 * NAME_reference, as hone_call.h has it. */
#ifndef HONE_DEVICE_H
#define HONE_DEVICE_H

#include <stdint.h>

enum { HONE_GRID_AXES = 3 };

/* What an array is. With none of these, it only passes from one kernel to another. */
enum {
    HONE_READ = 1,
    HONE_WRITTEN = 2,
    HONE_BY_VALUE = 4, /* a scalar, which needs no buffer */
    HONE_FAULTS = 8,   /* an int32_t that starts as 0; a failed check leaves its number there */
};

typedef enum { HONE_RUN, HONE_SETUP, HONE_REFERENCE } hone_purpose;

typedef struct {
    const char *name, *source;
    const char *digest; /* of all that it is built from */
    hone_purpose purpose;
    int64_t block[HONE_GRID_AXES];
    int argument_count;
    const int *arguments; /* the number of an array, or -1 - the key of a size */
} hone_device_kernel;

typedef int64_t hone_grid[HONE_GRID_AXES];

typedef struct {
    const char *device;  /* the name of the one that it was made for */
    const char *prelude; /* comes before each kernel's source */
    const char *options;
    int is_exact; /* quotients and roots are to be rounded correctly, where the device can */
    int array_count, kernel_count;
    const uint8_t *roles;              /* the workload's operands come first */
    const hone_device_kernel *kernels; /* in the order of their launches */
    const char *const *messages;       /* of the checks, from 1 */

    /* Each array's bytes, and each kernel's work-groups. One with none is not launched. */
    void (*measure)(const int64_t *sizes, int64_t *bytes, hone_grid *grids);
} hone_device_code;

typedef struct {
    char name[128], driver[128];
    int64_t is_cpu, has_f64;
    int64_t units;
    int64_t lanes; /* the floats in a vector that one of its threads prefers */
    int64_t group_threads, group_sides[HONE_GRID_AXES];
    int64_t local_bytes, buffer_bytes, cache_bytes;
} hone_device_info;

#endif
