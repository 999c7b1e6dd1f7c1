#include "measure/backends/backend.h"

extern const Backend CPU_BACKEND;

const Backend *backend_for(G_GNUC_UNUSED const Target *target) {
    return &CPU_BACKEND;
}

Device *device_open(const Target *target, const DeviceOptions *options, GError **error) {
    g_autoptr(Device) device = g_new(Device, 1);
    *device = (Device){.backend = backend_for(target), .target = target, .options = *options};
    return device->backend->open(device, error) ? g_steal_pointer(&device) : NULL;
}

void device_close(Device *device) {
    device->backend->close(device);
    g_free(device);
}
