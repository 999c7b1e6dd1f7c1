/* A schedule for a device: its kernels' text, and how they are launched. It becomes the C file that
 * base/runtime/hone_device.h describes. */
#pragma once

#include "ir/code.h"
#include "schedules/schedule.h"

/* Its texts belong to the DeviceCode. */
typedef struct {
    const char *name, *source, *digest;
    hone_purpose purpose;
    hone_grid block, grid; /* at the workload's own sizes */
    GArray *arguments;     /* of int, as in hone_device_kernel */
} DeviceKernel;

typedef struct {
    const hone_device_info *device;
    const char *prelude, *options;
    bool is_exact;
    const char *problem; /* that is known without building it; or NULL */
    GByteArray *roles;
    GPtrArray *kernels, *messages;
    Code sizing; /* the body of its `measure` */
    Code host;   /* more C, such as a reference */
} DeviceCode;

DeviceCode *device_code_new(const Target *target);
void device_code_free(DeviceCode *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeviceCode, device_code_free)

/* The schedule's target is a device. */
DeviceCode *schedule_device_code(const Schedule *schedule, const SourceForm *form);

/* A copy that lasts as long as the code. */
const char *device_code_keep(DeviceCode *code, const char *text);

/* Each records a `problem` if the device cannot hold what it adds. `sized` has the array's bytes,
 * or the kernel's grid, as C over `sizes`; NULL if they are always the same. A kernel comes after
 * the prelude and the options are set, and its arguments pass to the code. */
void device_code_add_array(DeviceCode *code, int role, int64_t bytes, const char *sized);
void device_code_add_kernel(DeviceCode *code, DeviceKernel kernel, const char *sized);

int device_role(const Operand *operand);

/* The C file, which defines NAME_code. */
char *device_code_source(const DeviceCode *code, const char *name);

/* The text of the kernels that a call launches, with how it does, for builds of the user's own. */
char *device_code_listing(const DeviceCode *code);
