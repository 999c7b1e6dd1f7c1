/* A runner's arrays on a device. Each lies among poison in a larger buffer, and has a mirror here
 * through which all of that is written and read back. A CPU works in the mirror itself, so it also
 * meets the pages that fault. */
#ifndef HONE_OPENCL_ARRAYS_H
#define HONE_OPENCL_ARRAYS_H

#include "hone_buffers.h"
#include "hone_opencl.h"

typedef struct {
    Buffer mirror;
    char *from; /* the part of the mirror that `whole` has */
    size_t whole_bytes;
    void *whole, *part; /* kernels get the part */
} DeviceArray;

static void array_release(const hone_session *session, DeviceArray *array) {
    session->cl.Finish(session->queue);
    if (array->part && array->part != array->whole)
        session->cl.ReleaseMemObject(array->part);
    if (array->whole)
        session->cl.ReleaseMemObject(array->whole);
    array->part = array->whole = NULL;
}

/* With `tight` it has no margins, for a simulator that watches the ends of buffers itself. */
static bool array_place(hone_session *session, DeviceArray *array, size_t bytes, bool tight) {
    const hone_cl *cl = &session->cl;
    if (array->part && array->mirror.bytes == bytes)
        return true;
    array_release(session, array);
    bool is_cpu = hone_cl_describe(cl, session->device).is_cpu;
    size_t bits = (size_t)hone_cl_number(cl, session->device, HONE_CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    Buffer *mirror = &array->mirror;
    buffer_place(mirror, GUARD_BYTES + bytes + (is_cpu ? 0 : GUARD_BYTES),
                 bits / 8 > ALIGNMENT ? bits / 8 : ALIGNMENT);
    mirror->data += GUARD_BYTES;
    mirror->bytes = bytes;
    array->from = tight ? mirror->data : buffer_margin(mirror);
    array->whole_bytes = tight ? bytes : (size_t)(mirror->end - array->from);
    int32_t code = 0;
    array->part = array->whole = cl->CreateBuffer(
        session->context, HONE_CL_MEM_READ_WRITE | (is_cpu ? HONE_CL_MEM_USE_HOST_PTR : 0),
        array->whole_bytes, is_cpu ? array->from : NULL, &code);
    if (array->whole && !tight)
        array->part = cl->CreateSubBuffer(array->whole, 0, HONE_CL_BUFFER_CREATE_TYPE_REGION,
                                          (size_t[]){GUARD_BYTES, bytes}, &code);
    return hone_cl_did(session, code, "hold an array");
}

/* Given NULL, it is all poison. */
static bool array_fill(hone_session *session, const DeviceArray *array, const void *data) {
    buffer_poison(&array->mirror);
    if (data)
        memcpy(array->mirror.data, data, array->mirror.bytes);
    return hone_cl_upload(session, array->whole, array->from, array->whole_bytes);
}

static bool array_fetch(hone_session *session, const DeviceArray *array) {
    return hone_cl_download(session, array->whole, array->from, array->whole_bytes);
}

#endif
