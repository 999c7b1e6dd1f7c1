/* Building and launching a hone_device_code with OpenCL. */
#ifndef HONE_OPENCL_H
#define HONE_OPENCL_H

#include "hone_opencl_devices.h"

/* Code in one context. Its kernels are NULL until they are first needed. */
typedef struct {
    const hone_device_code *code;
    void **kernels;
    int64_t *bytes; /* these two are for the latest sizes */
    hone_grid *grids;
} hone_loaded;

static inline bool hone_cl_adopt(hone_session *session, const hone_device_code *code,
                                 hone_loaded *loaded) {
    *loaded = (hone_loaded){code, calloc(code->kernel_count, sizeof(void *)),
                            calloc(code->array_count, sizeof(int64_t)),
                            calloc(code->kernel_count, sizeof(hone_grid))};
    return (loaded->kernels && loaded->bytes && loaded->grids) ||
           hone_cl_fail(session, "there is not enough memory");
}

static inline void hone_cl_unload(const hone_session *session, hone_loaded *loaded) {
    for (int i = 0; loaded->kernels && i < loaded->code->kernel_count; i++)
        if (loaded->kernels[i])
            session->cl.ReleaseKernel(loaded->kernels[i]);
    free(loaded->kernels);
    free(loaded->bytes);
    free(loaded->grids);
    *loaded = (hone_loaded){0};
}

static inline bool hone_cl_launches(const hone_loaded *loaded, int kernel, hone_purpose purpose) {
    return loaded->code->kernels[kernel].purpose == purpose && loaded->grids[kernel][0] > 0;
}

/* The log starts at the line of its first error, since warnings may fill a message. */
static inline void hone_cl_read_log(hone_session *session, void *program) {
    size_t bytes = 0;
    session->cl.GetProgramBuildInfo(program, session->device, HONE_CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &bytes);
    char *log = calloc(bytes + 1, 1);
    if (log && bytes > 2) {
        session->cl.GetProgramBuildInfo(program, session->device, HONE_CL_PROGRAM_BUILD_LOG, bytes,
                                        log, NULL);
        const char *start = strstr(log, "error:") ?: log;
        while (start > log && start[-1] != '\n')
            start--;
        hone_cl_fail(session, "%s", start);
    }
    free(log);
}

/* Takes a program that was just made, and gives it back built. */
static inline void *hone_cl_build(hone_session *session, void *program, const char *options,
                                  bool is_exact) {
    const hone_cl *cl = &session->cl;
    bool rounds =
        is_exact && (hone_cl_number(cl, session->device, HONE_CL_DEVICE_SINGLE_FP_CONFIG) &
                     HONE_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    char *all = NULL;
    int32_t code = HONE_CL_OUT_OF_HOST_MEMORY;
    if (asprintf(&all, "%s%s", rounds ? "-cl-fp32-correctly-rounded-divide-sqrt " : "", options) >=
        0) {
        code = cl->BuildProgram(program, 1, &session->device, all, NULL, NULL);
        free(all);
    }
    if (hone_cl_did(session, code, "build the kernel"))
        return program;
    hone_cl_read_log(session, program);
    cl->ReleaseProgram(program);
    return NULL;
}

static inline void *hone_cl_compile(hone_session *session, const char *prelude, const char *source,
                                    const char *options, bool is_exact) {
    int32_t code = 0;
    const char *texts[] = {prelude, source};
    void *program = session->cl.CreateProgramWithSource(session->context, *prelude ? 2 : 1,
                                                        texts + !*prelude, NULL, &code);
    return hone_cl_did(session, code, "take the kernel's source")
               ? hone_cl_build(session, program, options, is_exact)
               : NULL;
}

/* A driver may crash on a launch that breaks these, rather than refuse it. */
static inline bool hone_cl_check_limits(hone_session *session, const hone_device_kernel *kernel,
                                        void *handle) {
    const hone_cl *cl = &session->cl;
    uint32_t parameters = 0;
    int64_t local_bytes = 0;
    int64_t most_bytes = hone_cl_number(cl, session->device, HONE_CL_DEVICE_LOCAL_MEM_SIZE);
    cl->GetKernelInfo(handle, HONE_CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, NULL);
    cl->GetKernelWorkGroupInfo(handle, session->device, HONE_CL_KERNEL_LOCAL_MEM_SIZE,
                               sizeof local_bytes, &local_bytes, NULL);
    if ((int)parameters != kernel->argument_count)
        return hone_cl_fail(session, "%s has %u parameters, but its pragmas declare %d",
                            kernel->name, parameters, kernel->argument_count);
    return local_bytes <= most_bytes ||
           hone_cl_fail(session, "%s needs %lld bytes of local memory, and the device has %lld",
                        kernel->name, (long long)local_bytes, (long long)most_bytes);
}

/* Makes a kernel of a built program, which it takes; or of its source, given NULL. */
static inline bool hone_cl_make_kernel(hone_session *session, hone_loaded *loaded, int index,
                                       void *program) {
    const hone_device_code *code = loaded->code;
    const hone_device_kernel *kernel = &code->kernels[index];
    if (!program && !(program = hone_cl_compile(session, code->prelude, kernel->source,
                                                code->options, code->is_exact)))
        return false;
    int32_t status = 0;
    void *handle = session->cl.CreateKernel(program, kernel->name, &status);
    session->cl.ReleaseProgram(program);
    if (status == HONE_CL_INVALID_KERNEL_NAME)
        return hone_cl_fail(session, "the source has no __kernel function named %s", kernel->name);
    if (!hone_cl_did(session, status, "load the kernel"))
        return false;
    if (hone_cl_check_limits(session, kernel, handle))
        loaded->kernels[index] = handle;
    else
        session->cl.ReleaseKernel(handle);
    return loaded->kernels[index] != NULL;
}

/* Each of `arrays` is a buffer, or the address of a scalar. `event` may be NULL. */
static inline bool hone_cl_launch(hone_session *session, const hone_loaded *loaded, int index,
                                  void *const *arrays, const int64_t *sizes, void **event) {
    const hone_device_kernel *kernel = &loaded->code->kernels[index];
    void *handle = loaded->kernels[index];
    for (int i = 0; i < kernel->argument_count; i++) {
        int array = kernel->arguments[i];
        int32_t code =
            array < 0 ? session->cl.SetKernelArg(handle, i, 8, &sizes[-1 - array])
            : loaded->code->roles[array] & HONE_BY_VALUE
                ? session->cl.SetKernelArg(handle, i, loaded->bytes[array], arrays[array])
                : session->cl.SetKernelArg(handle, i, sizeof(void *), &arrays[array]);
        if (code != 0)
            return hone_cl_fail(session, "parameter %d of %s does not take what is declared: %s",
                                i + 1, kernel->name, hone_cl_error_name(code));
    }
    size_t global[HONE_GRID_AXES], local[HONE_GRID_AXES];
    uint32_t axes = 1;
    for (int axis = 0; axis < HONE_GRID_AXES; axis++) {
        local[axis] = (size_t)kernel->block[axis];
        global[axis] = local[axis] * (size_t)loaded->grids[index][axis];
        axes = global[axis] > 1 ? (uint32_t)axis + 1 : axes;
    }
    return hone_cl_did(session,
                       session->cl.EnqueueNDRangeKernel(session->queue, handle, axes, NULL, global,
                                                        local, 0, NULL, event),
                       "launch the kernel");
}

/* Waits for a launch, adds what it took on the device, and releases its event. */
static inline bool hone_cl_await(hone_session *session, void *event, double *seconds) {
    const hone_cl *cl = &session->cl;
    uint64_t start = 0, end = 0;
    int32_t code =
        cl->WaitForEvents(1, &event)
            ?: cl->GetEventProfilingInfo(event, HONE_CL_PROFILING_COMMAND_START, 8, &start, NULL)
                   ?: cl->GetEventProfilingInfo(event, HONE_CL_PROFILING_COMMAND_END, 8, &end, NULL);
    cl->ReleaseEvent(event);
    *seconds += 1e-9 * (double)(end > start ? end - start : 1);
    return hone_cl_did(session, code, "finish the kernel");
}

/* Both wait until the copy is made. */
static inline bool hone_cl_upload(hone_session *session, void *buffer, const void *data,
                                  size_t bytes) {
    return hone_cl_did(
        session,
        session->cl.EnqueueWriteBuffer(session->queue, buffer, 1, 0, bytes, data, 0, NULL, NULL),
        "take an array");
}

static inline bool hone_cl_download(hone_session *session, void *buffer, void *data, size_t bytes) {
    return hone_cl_did(
        session,
        session->cl.EnqueueReadBuffer(session->queue, buffer, 1, 0, bytes, data, 0, NULL, NULL),
        "give an array back");
}

#endif
