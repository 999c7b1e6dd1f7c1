/* Running kernels on an OpenCL device, and NAME_launch. Part of hone_model.c, in a library that was
 * compiled for one. */
#ifndef HONE_ON_DEVICE_H
#define HONE_ON_DEVICE_H

#include "hone_execute.h"
#include "hone_opencl.h"

/* One code in one context, with the buffers that it keeps between calls. */
typedef struct {
    hone_loaded loaded;
    void **buffers, **arguments;
    int64_t *capacities;
} device_unit;

typedef struct {
    hone_session session;
    device_unit *units; /* one for each of the program's kernels */
} device_side;

/* Runs have a queue of the handle's own, and launches the caller's. */
struct hone_on_device {
    device_side own, callers;
    const hone_tensor *outputs; /* of the launch in progress; else NULL */
    int unit_count;
};

static void empty_unit(const hone_session *session, device_unit *unit) {
    for (int i = 0; unit->buffers && i < unit->loaded.code->array_count; i++)
        if (unit->buffers[i])
            session->cl.ReleaseMemObject(unit->buffers[i]);
    hone_cl_unload(session, &unit->loaded);
    free(unit->buffers);
    free(unit->arguments);
    free(unit->capacities);
    *unit = (device_unit){0};
}

static void empty_side(device_side *side, int unit_count) {
    for (int i = 0; side->units && i < unit_count; i++)
        empty_unit(&side->session, &side->units[i]);
}

static void close_device(hone_model *m) {
    struct hone_on_device *on = m->on_device;
    for (int i = 0; on && i < 2; i++) {
        device_side *side = i ? &on->callers : &on->own;
        empty_side(side, on->unit_count);
        free(side->units);
        if (side->session.queue)
            side->session.cl.ReleaseCommandQueue(side->session.queue);
        if (side->session.queue && side == &on->own)
            side->session.cl.ReleaseContext(side->session.context);
    }
    free(on);
}

/* No device is opened yet, since a caller that only launches brings its own. */
static int open_device(hone_model *m) {
    struct hone_on_device *on = m->on_device = calloc(1, sizeof *on);
    if (on) {
        on->unit_count = m->program->device_code_count;
        on->own.units = calloc(on->unit_count, sizeof(device_unit));
        on->callers.units = calloc(on->unit_count, sizeof(device_unit));
    }
    if (!on || !on->own.units || !on->callers.units)
        return hone_refuse(m, "there is not enough memory for a handle");
    if (!hone_cl_start(&on->own.session))
        return hone_refuse(m, "%s", on->own.session.error);
    on->callers.session.cl = on->own.session.cl;
    return 0;
}

/* A setting may be right only on the device that it was checked on, so no other is taken unasked.
 */
static bool choose_device(hone_session *session, const char *name) {
    void *devices[HONE_MOST_DEVICES];
    const char *asked = getenv("HONE_DEVICE");
    char there[512] = "", number[32];
    int count = hone_cl_devices(session, devices);
    for (int i = 0; i < count; i++) {
        hone_device_info info = hone_cl_describe(&session->cl, devices[i]);
        snprintf(number, sizeof number, "opencl:%d", i);
        if (asked && *asked ? strcmp(asked, number) == 0 : strcmp(info.name, name) == 0)
            return hone_cl_open(session, devices[i]);
        snprintf(there + strlen(there), sizeof there - strlen(there), "%s%s (%s)", i ? ", " : "",
                 number, info.name);
    }
    if (count > 0 && asked && *asked)
        return hone_cl_fail(session, "HONE_DEVICE is '%.40s', but this machine has %s", asked,
                            there);
    return count > 0 && hone_cl_fail(session,
                                     "the library was compiled for the device %s, and this machine "
                                     "has %s; compile it again, or set HONE_DEVICE to one of them",
                                     name, there);
}

static bool prepare_unit(hone_session *session, device_unit *unit, const hone_device_code *code) {
    if (unit->capacities)
        return true;
    bool adopted = hone_cl_adopt(session, code, &unit->loaded);
    unit->buffers = calloc(code->array_count, sizeof *unit->buffers);
    unit->arguments = calloc(code->array_count, sizeof *unit->arguments);
    unit->capacities = calloc(code->array_count, sizeof *unit->capacities);
    if (adopted && unit->buffers && unit->arguments && unit->capacities)
        return true;
    empty_unit(session, unit);
    return hone_cl_fail(session, "there is not enough memory");
}

static bool use_own_buffer(hone_session *session, device_unit *unit, int array) {
    int64_t bytes = unit->loaded.bytes[array];
    int32_t code = 0;
    if (unit->capacities[array] < bytes) {
        if (unit->buffers[array])
            session->cl.ReleaseMemObject(unit->buffers[array]);
        unit->buffers[array] =
            session->cl.CreateBuffer(session->context, HONE_CL_MEM_READ_WRITE, bytes, NULL, &code);
        unit->capacities[array] = unit->buffers[array] ? bytes : 0;
    }
    unit->arguments[array] = unit->buffers[array];
    return hone_cl_did(session, code, "hold an array");
}

static bool check_buffer(hone_session *session, void *buffer, int64_t bytes, const char *kind,
                         int position) {
    size_t size = 0;
    void *context = NULL;
    session->cl.GetMemObjectInfo(buffer, HONE_CL_MEM_SIZE, sizeof size, &size, NULL);
    session->cl.GetMemObjectInfo(buffer, HONE_CL_MEM_CONTEXT, sizeof context, &context, NULL);
    if (context != session->context)
        return hone_cl_fail(session, "%s %d is no buffer of the queue's context", kind, position);
    return (int64_t)size >= bytes ||
           hone_cl_fail(session, "%s %d needs a buffer of %lld bytes, and has one of %zu", kind,
                        position, (long long)bytes, size);
}

/* An in-out argument starts as a copy of its input, unless they are one buffer. */
static bool use_callers_buffer(hone_session *session, device_unit *unit, int array,
                               const hone_device_port *port, const hone_tensor *outputs) {
    int role = unit->loaded.code->roles[array];
    int64_t bytes = unit->loaded.bytes[array];
    void *buffer = unit->arguments[array] =
        role & HONE_WRITTEN ? outputs[port->output_position].data : port->input;
    if (((role & HONE_READ) &&
         !check_buffer(session, port->input, bytes, "input", port->input_position)) ||
        ((role & HONE_WRITTEN) &&
         !check_buffer(session, buffer, bytes, "output", port->output_position)))
        return false;
    for (int other = 0; other < array && (role & HONE_WRITTEN); other++)
        if (unit->arguments[other] == buffer)
            return hone_cl_fail(session, "output %d has the buffer of another tensor",
                                port->output_position);
    return !(role & HONE_READ) || buffer == port->input ||
           hone_cl_did(session,
                       session->cl.EnqueueCopyBuffer(session->queue, port->input, buffer, 0, 0,
                                                     bytes, 0, NULL, NULL),
                       "copy an array");
}

static bool bind_arrays(hone_session *session, device_unit *unit, const hone_device_port *ports,
                        const hone_tensor *launched) {
    const hone_device_code *code = unit->loaded.code;
    bool bound = true;
    for (int i = 0; bound && i < code->array_count; i++) {
        int role = code->roles[i];
        const void *data = role & HONE_READ     ? ports[i].input
                           : role & HONE_FAULTS ? &(int32_t){0}
                                                : NULL;
        if (role & HONE_BY_VALUE)
            unit->arguments[i] = ports[i].input;
        else if (launched && (role & (HONE_READ | HONE_WRITTEN)))
            bound = use_callers_buffer(session, unit, i, &ports[i], launched);
        else
            bound =
                use_own_buffer(session, unit, i) &&
                (!data || hone_cl_upload(session, unit->buffers[i], data, unit->loaded.bytes[i]));
    }
    return bound;
}

/* With `seconds`, it waits for each kernel and adds its time. */
static bool launch_kernels(hone_session *session, device_unit *unit, const int64_t *sizes,
                           double *seconds) {
    hone_loaded *loaded = &unit->loaded;
    for (int i = 0; i < loaded->code->kernel_count; i++) {
        void *event = NULL;
        if (hone_cl_launches(loaded, i, HONE_RUN) &&
            !((loaded->kernels[i] || hone_cl_make_kernel(session, loaded, i, NULL)) &&
              hone_cl_launch(session, loaded, i, unit->arguments, sizes, seconds ? &event : NULL) &&
              (!seconds || hone_cl_await(session, event, seconds))))
            return false;
    }
    return true;
}

/* `ports` is NULL where the outputs stay on the device. */
static bool collect_results(hone_session *session, device_unit *unit,
                            const hone_device_port *ports) {
    const hone_device_code *code = unit->loaded.code;
    for (int i = 0; i < code->array_count; i++) {
        int32_t fault = 0;
        if ((code->roles[i] & HONE_FAULTS) &&
            !hone_cl_download(session, unit->buffers[i], &fault, sizeof fault))
            return false;
        if (fault)
            return hone_cl_fail(session, "%s", code->messages[fault - 1]);
        if (ports && (code->roles[i] & HONE_WRITTEN) &&
            !hone_cl_download(session, unit->buffers[i], ports[i].output, unit->loaded.bytes[i]))
            return false;
    }
    return true;
}

int hone_run_on_device(hone_model *m, int kernel, const int64_t *sizes,
                       const hone_device_port *ports) {
    const hone_device_code *code = m->program->device_codes[kernel];
    const hone_tensor *launched = m->on_device->outputs;
    device_side *side = launched ? &m->on_device->callers : &m->on_device->own;
    hone_session *session = &side->session;
    device_unit *unit = &side->units[kernel];
    if (!session->queue && !choose_device(session, code->device))
        return hone_refuse(m, "%s", session->error);
    if (!prepare_unit(session, unit, code))
        return hone_fail(m, session->error);
    code->measure(sizes, unit->loaded.bytes, unit->loaded.grids);
    bool done = bind_arrays(session, unit, ports, launched) &&
                launch_kernels(session, unit, sizes, m->seconds ? &m->device_seconds : NULL) &&
                collect_results(session, unit, launched ? NULL : ports);
    return !done && hone_fail(m, session->error);
}

/* Scratch buffers pass from one queue to the next only once the first is done with them. */
static bool adopt_queue(struct hone_on_device *on, void *queue) {
    hone_session *session = &on->callers.session;
    const hone_cl *cl = &session->cl;
    void *context = NULL, *device = NULL;
    uint64_t properties = 0;
    if (queue && queue == session->queue)
        return true;
    if (!queue ||
        cl->GetCommandQueueInfo(queue, HONE_CL_QUEUE_CONTEXT, sizeof context, &context, NULL) ||
        cl->GetCommandQueueInfo(queue, HONE_CL_QUEUE_DEVICE, sizeof device, &device, NULL) ||
        cl->GetCommandQueueInfo(queue, HONE_CL_QUEUE_PROPERTIES, 8, &properties, NULL))
        return hone_cl_fail(session, "the queue is not a cl_command_queue");
    if (properties & HONE_CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return hone_cl_fail(session, "the queue runs out of order; give one that runs in order");
    if (session->queue) {
        cl->Finish(session->queue);
        if (context != session->context || device != session->device)
            empty_side(&on->callers, on->unit_count);
        cl->ReleaseCommandQueue(session->queue);
    }
    cl->RetainCommandQueue(queue);
    session->queue = queue;
    session->context = context;
    session->device = device;
    return true;
}

static int run_model(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                     hone_cache *caches, double *seconds);

HONE_EXPORT int HONE_SYMBOL(launch)(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                                    void *queue) {
    if (!m)
        return 1;
    if (!adopt_queue(m->on_device, queue))
        return hone_refuse(m, "%s", m->on_device->callers.session.error);
    int count = m->program->output_count;
    hone_tensor *shapes = outputs ? calloc(count, sizeof *shapes) : NULL;
    m->on_device->outputs = outputs;
    int status = outputs && !shapes ? hone_refuse(m, "there is not enough memory")
                                    : run_model(m, inputs, shapes, NULL, NULL);
    m->on_device->outputs = NULL;
    for (int i = 0; !status && shapes && i < count; i++) {
        shapes[i].data = outputs[i].data;
        outputs[i] = shapes[i];
    }
    free(shapes);
    return status;
}

#endif
