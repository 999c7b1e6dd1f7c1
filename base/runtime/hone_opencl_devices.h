/* The OpenCL devices of this machine, and a queue on one of them. */
#ifndef HONE_OPENCL_DEVICES_H
#define HONE_OPENCL_DEVICES_H

#include "hone_device.h"
#include "hone_opencl_api.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

enum { HONE_MOST_DEVICES = 64 };

/* Functions that return false or NULL leave the cause in `error`. */
typedef struct {
    hone_cl cl;
    void *device, *context, *queue;
    char error[1024];
} hone_session;

__attribute__((format(printf, 2, 3))) static inline bool hone_cl_fail(hone_session *session,
                                                                      const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->error, sizeof session->error, format, arguments);
    va_end(arguments);
    return false;
}

static inline bool hone_cl_did(hone_session *session, int32_t code, const char *action) {
    return code == 0 || hone_cl_fail(session, "the device cannot %s: %s (%d)", action,
                                     hone_cl_error_name(code), (int)code);
}

static inline bool hone_cl_start(hone_session *session) {
    const char *problem = hone_cl_load(&session->cl);
    return !problem || hone_cl_fail(session,
                                    "there is no OpenCL library (%s); install ocl-icd-libopencl1 "
                                    "and a driver, or name one with HONE_OPENCL_LIBRARY",
                                    problem);
}

/* Platform by platform. Returns how many, and fails with none. */
static inline int hone_cl_devices(hone_session *session, void *devices[HONE_MOST_DEVICES]) {
    const uint64_t any_type = 0xFFFFFFFF;
    void *platforms[HONE_MOST_DEVICES];
    uint32_t platform_count = 0, count = 0;
    if (session->cl.GetPlatformIDs(HONE_MOST_DEVICES, platforms, &platform_count) != 0)
        platform_count = 0;
    for (uint32_t i = 0; i < platform_count && i < HONE_MOST_DEVICES; i++) {
        uint32_t found = 0, room = HONE_MOST_DEVICES - count;
        if (session->cl.GetDeviceIDs(platforms[i], any_type, room, devices + count, &found) == 0)
            count += found < room ? found : room;
    }
    if (count == 0)
        hone_cl_fail(session, "there is no OpenCL device: %s",
                     platform_count ? "a driver is installed, but finds none; check that this "
                                      "user may open it"
                                    : "no driver is installed; install the device's own, or "
                                      "pocl-opencl-icd for the CPU");
    return (int)count;
}

/* A number of up to 64 bits, on a little-endian machine; 0 if the device does not say. */
static inline int64_t hone_cl_number(const hone_cl *cl, void *device, uint32_t question) {
    int64_t number = 0;
    cl->GetDeviceInfo(device, question, sizeof number, &number, NULL);
    return number;
}

static inline hone_device_info hone_cl_describe(const hone_cl *cl, void *device) {
    hone_device_info info = {
        .is_cpu = (hone_cl_number(cl, device, HONE_CL_DEVICE_TYPE) == HONE_CL_DEVICE_TYPE_CPU),
        .has_f64 = hone_cl_number(cl, device, HONE_CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .units = hone_cl_number(cl, device, HONE_CL_DEVICE_MAX_COMPUTE_UNITS),
        .lanes = hone_cl_number(cl, device, HONE_CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT),
        .group_threads = hone_cl_number(cl, device, HONE_CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .local_bytes = hone_cl_number(cl, device, HONE_CL_DEVICE_LOCAL_MEM_SIZE),
        .buffer_bytes = hone_cl_number(cl, device, HONE_CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .cache_bytes = hone_cl_number(cl, device, HONE_CL_DEVICE_GLOBAL_MEM_CACHE_SIZE)};
    size_t sides[16] = {0};
    char name[1024] = "", platform[1024] = "", version[1024] = "";
    cl->GetDeviceInfo(device, HONE_CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides, NULL);
    for (int axis = 0; axis < HONE_GRID_AXES; axis++)
        info.group_sides[axis] = (int64_t)sides[axis];
    cl->GetDeviceInfo(device, HONE_CL_DEVICE_NAME, sizeof name, name, NULL);
    cl->GetDeviceInfo(device, HONE_CL_DRIVER_VERSION, sizeof version, version, NULL);
    cl->GetPlatformInfo((void *)hone_cl_number(cl, device, HONE_CL_DEVICE_PLATFORM),
                        HONE_CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    snprintf(info.name, sizeof info.name, "%.127s", name);
    snprintf(info.driver, sizeof info.driver, "%.60s %.60s", platform, version);
    return info;
}

/* Its queue runs in order, and times what it runs. */
static inline bool hone_cl_open(hone_session *session, void *device) {
    int32_t code = 0;
    session->device = device;
    session->context = session->cl.CreateContext(NULL, 1, &device, NULL, NULL, &code);
    if (session->context)
        session->queue = session->cl.CreateCommandQueue(session->context, device,
                                                        HONE_CL_QUEUE_PROFILING_ENABLE, &code);
    if (session->context && !session->queue)
        session->cl.ReleaseContext(session->context);
    return hone_cl_did(session, code, "be opened");
}

#endif
