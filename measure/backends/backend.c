#include "measure/backends/backend.h"

#include "schedules/operators/operator.h"

extern const Backend CPU_BACKEND, COMMAND_BACKEND, OPENCL_BACKEND;

const Backend *backend_for(const Target *target) {
    return target && target_is_device(target) ? &OPENCL_BACKEND : &CPU_BACKEND;
}

const Backend *backend_of(const Problem *problem) {
    return problem->workload.op->goal ? &COMMAND_BACKEND : backend_for(problem->target);
}

Device *device_open(const Backend *backend, const Target *target, const DeviceOptions *options,
                    GError **error) {
    g_autoptr(Device) device = g_new(Device, 1);
    *device =
        (Device){.backend = backend, .target = target, .options = *options, .deadline = INT64_MAX};
    return device->backend->open(device, error) ? g_steal_pointer(&device) : NULL;
}

void device_close(Device *device) {
    device->backend->close(device);
    g_free(device->cache);
    g_free(device);
}

char *device_compiler(Device *device, const Workload *workload, GError **error) {
    if (target_is_device(device->target))
        return g_strdup(device->target->device.driver);
    return device->toolchain ? toolchain_compiler_for(device->toolchain, workload, error)
                             : g_strdup("");
}

int64_t device_build_count(const Device *device) {
    bool compiles = device->toolchain && !target_is_device(device->target);
    return compiles ? toolchain_build_count(device->toolchain) : device->builds;
}
