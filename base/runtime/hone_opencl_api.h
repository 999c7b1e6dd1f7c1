/* The part of OpenCL 1.2 that hone calls, loaded at run time so that nothing needs its headers or
 * its library to build. Every object is a void pointer here. */
#ifndef HONE_OPENCL_API_H
#define HONE_OPENCL_API_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Each is CL_NAME in the specification, and HONE_CL_NAME here. */
#define HONE_CL_CONSTANTS(X)                                                                       \
    X(RUNNING, 1)                                                                                  \
    X(DEVICE_TYPE_CPU, 2)                                                                          \
    X(FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128)                                                       \
    X(QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1)                                                      \
    X(QUEUE_PROFILING_ENABLE, 2)                                                                   \
    X(MEM_READ_WRITE, 1)                                                                           \
    X(MEM_USE_HOST_PTR, 8)                                                                         \
    X(PLATFORM_NAME, 0x0902)                                                                       \
    X(DEVICE_TYPE, 0x1000)                                                                         \
    X(DEVICE_MAX_COMPUTE_UNITS, 0x1002)                                                            \
    X(DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)                                                          \
    X(DEVICE_MAX_WORK_ITEM_SIZES, 0x1005)                                                          \
    X(DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, 0x100A)                                                 \
    X(DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)                                                           \
    X(DEVICE_MEM_BASE_ADDR_ALIGN, 0x1019)                                                          \
    X(DEVICE_SINGLE_FP_CONFIG, 0x101B)                                                             \
    X(DEVICE_GLOBAL_MEM_CACHE_SIZE, 0x101E)                                                        \
    X(DEVICE_LOCAL_MEM_SIZE, 0x1023)                                                               \
    X(DEVICE_NAME, 0x102B)                                                                         \
    X(DRIVER_VERSION, 0x102D)                                                                      \
    X(DEVICE_PLATFORM, 0x1031)                                                                     \
    X(DEVICE_DOUBLE_FP_CONFIG, 0x1032)                                                             \
    X(QUEUE_CONTEXT, 0x1090)                                                                       \
    X(QUEUE_DEVICE, 0x1091)                                                                        \
    X(QUEUE_PROPERTIES, 0x1093)                                                                    \
    X(MEM_SIZE, 0x1102)                                                                            \
    X(MEM_CONTEXT, 0x1106)                                                                         \
    X(PROGRAM_BINARY_SIZES, 0x1165)                                                                \
    X(PROGRAM_BINARIES, 0x1166)                                                                    \
    X(PROGRAM_BUILD_LOG, 0x1183)                                                                   \
    X(KERNEL_NUM_ARGS, 0x1191)                                                                     \
    X(KERNEL_LOCAL_MEM_SIZE, 0x11B2)                                                               \
    X(EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)                                                      \
    X(BUFFER_CREATE_TYPE_REGION, 0x1220)                                                           \
    X(PROFILING_COMMAND_START, 0x1282)                                                             \
    X(PROFILING_COMMAND_END, 0x1283)

/* Likewise, the errors that messages name. */
#define HONE_CL_ERRORS(X)                                                                          \
    X(DEVICE_NOT_AVAILABLE, -2)                                                                    \
    X(COMPILER_NOT_AVAILABLE, -3)                                                                  \
    X(MEM_OBJECT_ALLOCATION_FAILURE, -4)                                                           \
    X(OUT_OF_RESOURCES, -5)                                                                        \
    X(OUT_OF_HOST_MEMORY, -6)                                                                      \
    X(BUILD_PROGRAM_FAILURE, -11)                                                                  \
    X(INVALID_VALUE, -30)                                                                          \
    X(INVALID_CONTEXT, -34)                                                                        \
    X(INVALID_COMMAND_QUEUE, -36)                                                                  \
    X(INVALID_MEM_OBJECT, -38)                                                                     \
    X(INVALID_BUILD_OPTIONS, -43)                                                                  \
    X(INVALID_KERNEL_NAME, -46)                                                                    \
    X(INVALID_ARG_VALUE, -50)                                                                      \
    X(INVALID_ARG_SIZE, -51)                                                                       \
    X(INVALID_WORK_GROUP_SIZE, -54)                                                                \
    X(INVALID_WORK_ITEM_SIZE, -55)                                                                 \
    X(INVALID_BUFFER_SIZE, -61)                                                                    \
    X(INVALID_GLOBAL_WORK_SIZE, -63)

#define HONE_CL_ENUMERATOR(name, value) HONE_CL_##name = (value),
enum { HONE_CL_CONSTANTS(HONE_CL_ENUMERATOR) HONE_CL_ERRORS(HONE_CL_ENUMERATOR) };

#define HONE_CL_QUESTION uint32_t, size_t, void *, size_t *
#define HONE_CL_EVENTS uint32_t, void *const *, void **

/* Each is clNAME. */
#define HONE_CL_FUNCTIONS(X)                                                                       \
    X(int32_t, GetPlatformIDs, (uint32_t, void **, uint32_t *))                                    \
    X(int32_t, GetPlatformInfo, (void *, HONE_CL_QUESTION))                                        \
    X(int32_t, GetDeviceIDs, (void *, uint64_t, uint32_t, void **, uint32_t *))                    \
    X(int32_t, GetDeviceInfo, (void *, HONE_CL_QUESTION))                                          \
    X(void *, CreateContext, (const intptr_t *, uint32_t, void **, void *, void *, int32_t *))     \
    X(int32_t, ReleaseContext, (void *))                                                           \
    X(void *, CreateCommandQueue, (void *, void *, uint64_t, int32_t *))                           \
    X(int32_t, GetCommandQueueInfo, (void *, HONE_CL_QUESTION))                                    \
    X(int32_t, RetainCommandQueue, (void *))                                                       \
    X(int32_t, ReleaseCommandQueue, (void *))                                                      \
    X(void *, CreateBuffer, (void *, uint64_t, size_t, void *, int32_t *))                         \
    X(void *, CreateSubBuffer, (void *, uint64_t, uint32_t, const void *, int32_t *))              \
    X(int32_t, GetMemObjectInfo, (void *, HONE_CL_QUESTION))                                       \
    X(int32_t, ReleaseMemObject, (void *))                                                         \
    X(void *, CreateProgramWithSource,                                                             \
      (void *, uint32_t, const char **, const size_t *, int32_t *))                                \
    X(void *, CreateProgramWithBinary,                                                             \
      (void *, uint32_t, void **, const size_t *, void **, int32_t *, int32_t *))                  \
    X(int32_t, BuildProgram, (void *, uint32_t, void **, const char *, void *, void *))            \
    X(int32_t, GetProgramInfo, (void *, HONE_CL_QUESTION))                                         \
    X(int32_t, GetProgramBuildInfo, (void *, void *, HONE_CL_QUESTION))                            \
    X(int32_t, ReleaseProgram, (void *))                                                           \
    X(void *, CreateKernel, (void *, const char *, int32_t *))                                     \
    X(int32_t, GetKernelInfo, (void *, HONE_CL_QUESTION))                                          \
    X(int32_t, GetKernelWorkGroupInfo, (void *, void *, HONE_CL_QUESTION))                         \
    X(int32_t, SetKernelArg, (void *, uint32_t, size_t, const void *))                             \
    X(int32_t, ReleaseKernel, (void *))                                                            \
    X(int32_t, EnqueueNDRangeKernel,                                                               \
      (void *, void *, uint32_t, const size_t *, const size_t *, const size_t *, HONE_CL_EVENTS))  \
    X(int32_t, EnqueueReadBuffer,                                                                  \
      (void *, void *, uint32_t, size_t, size_t, void *, HONE_CL_EVENTS))                          \
    X(int32_t, EnqueueWriteBuffer,                                                                 \
      (void *, void *, uint32_t, size_t, size_t, const void *, HONE_CL_EVENTS))                    \
    X(int32_t, EnqueueCopyBuffer,                                                                  \
      (void *, void *, void *, size_t, size_t, size_t, HONE_CL_EVENTS))                            \
    X(int32_t, Flush, (void *))                                                                    \
    X(int32_t, Finish, (void *))                                                                   \
    X(int32_t, WaitForEvents, (uint32_t, void *const *))                                           \
    X(int32_t, GetEventInfo, (void *, HONE_CL_QUESTION))                                           \
    X(int32_t, GetEventProfilingInfo, (void *, HONE_CL_QUESTION))                                  \
    X(int32_t, ReleaseEvent, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are the parts of a declaration */
#define HONE_CL_MEMBER(result, name, parameters) result(*name) parameters;
typedef struct {
    HONE_CL_FUNCTIONS(HONE_CL_MEMBER)
} hone_cl;

/* NULL, or what the loader said. An OpenCL that the process has already, by linking or by
 * LD_PRELOAD, comes first, since its objects would mean nothing to another. Drivers do not survive
 * being unloaded, so none ever is. */
static inline const char *hone_cl_load(hone_cl *cl) {
    const char *chosen = getenv("HONE_OPENCL_LIBRARY");
    void *library = RTLD_DEFAULT;
    if ((chosen && *chosen) || !dlsym(RTLD_DEFAULT, "clGetPlatformIDs"))
        if (!(library = dlopen(chosen && *chosen ? chosen : "libOpenCL.so.1", RTLD_NOW)))
            return dlerror();
#define HONE_CL_PLACE(result, name, parameters) {"cl" #name, &cl->name},
    const struct {
        const char *name;
        void *place;
    } functions[] = {HONE_CL_FUNCTIONS(HONE_CL_PLACE)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return dlerror();
        memcpy(functions[i].place, &address, sizeof address);
    }
    return NULL;
}

static inline const char *hone_cl_error_name(int32_t code) {
#define HONE_CL_NAMED(name, value) [-(value)] = "CL_" #name,
    static const char *const NAMES[] = {HONE_CL_ERRORS(HONE_CL_NAMED)};
    int known = code < 0 && code > -(int32_t)(sizeof NAMES / sizeof *NAMES) && NAMES[-code];
    return known ? NAMES[-code] : "an error of OpenCL's";
}

#endif
