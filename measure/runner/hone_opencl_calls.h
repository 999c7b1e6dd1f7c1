/* Calls of candidates on a device: one that is watched and copied back, and many that are timed.
 * Whatever goes wrong is answered at once and ends the runner, whose context may be spoilt. */
#ifndef HONE_OPENCL_CALLS_H
#define HONE_OPENCL_CALLS_H

#include "hone_opencl_arrays.h"
#include "hone_opencl_builder.h"
#include "hone_race.h"
#include "hone_serving.h"

#include <unistd.h>

enum { MOST_ARRAYS = 2048, MOST_BATCHED_LAUNCHES = 256, LONGEST_POLL_MICROSECONDS = 2000 };

typedef struct Candidate {
    void *library;
    hone_loaded loaded;
    struct Candidate *next;
} Candidate;

static struct {
    hone_session session;
    bool tight;
    const char *cache, *ending; /* of the binaries' paths */
    Candidate *candidates;
    DeviceArray arrays[MOST_ARRAYS];
    void *arguments[MOST_ARRAYS];
    double limit;   /* on a watched call */
    double seconds; /* that the last one took */
} device;

__attribute__((format(printf, 2, 3))) static _Noreturn void give_up(Status status,
                                                                    const char *format, ...) {
    static Measurement reply;
    va_list arguments;
    va_start(arguments, format);
    reply.status = status;
    vsnprintf(reply.message, sizeof reply.message, format, arguments);
    va_end(arguments);
    answer(&reply, sizeof reply);
    _Exit(1);
}

static void insist(bool done, Status otherwise) {
    if (!done)
        give_up(otherwise, "%s", device.session.error);
}

static const char *array_name(int array) {
    return array < stage.header->operand_count ? stage.header->operands[array].name
                                               : "its scratch memory";
}

static void on_fault(int number, siginfo_t *fault, void *context) {
    (void)context;
    for (int i = 0; i < MOST_ARRAYS; i++)
        blame(&device.arrays[i].mirror, array_name(i), fault->si_addr);
    die_of(number);
}

/* Candidates stay loaded until the runner ends. */
static Candidate *load_candidate(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    const hone_device_code *code = library ? dlsym(library, "kernel_code") : NULL;
    if (!code)
        give_up(STATUS_BUILD_ERROR, "%s", dlerror());
    if (code->array_count > MOST_ARRAYS)
        give_up(STATUS_BUILD_ERROR, "it has more than %d arrays", MOST_ARRAYS);
    for (Candidate *known = device.candidates; known; known = known->next)
        if (known->library == library)
            return known;
    Candidate *candidate = malloc(sizeof *candidate);
    if (!candidate)
        abort();
    *candidate = (Candidate){library, .next = device.candidates};
    insist(hone_cl_adopt(&device.session, code, &candidate->loaded), STATUS_CRASH);
    code->measure(stage.header->sizes, candidate->loaded.bytes, candidate->loaded.grids);
    return device.candidates = candidate;
}

static void *launch(hone_loaded *loaded, int index) {
    hone_session *session = &device.session;
    if (!loaded->kernels[index]) {
        char path[8192];
        snprintf(path, sizeof path, "%s/%s%s", device.cache, loaded->code->kernels[index].digest,
                 device.ending);
        insist(
            hone_cl_make_kernel(session, loaded, index, load_binary(session, path, loaded->code)),
            STATUS_BUILD_ERROR);
        catch_faults(on_fault); /* again, since a driver's compiler puts its own handler in */
    }
    void *event = NULL;
    insist(hone_cl_launch(session, loaded, index, device.arguments, stage.header->sizes, &event),
           STATUS_BUILD_ERROR);
    return event;
}

/* Only running counts against the limit, since a driver may compile at the first launch. */
static void watch(void *event) {
    const hone_cl *cl = &device.session.cl;
    double running = device.seconds;
    cl->Flush(device.session.queue);
    for (int pause = 50;; pause += pause < LONGEST_POLL_MICROSECONDS ? 50 : 0) {
        int32_t state = 0;
        cl->GetEventInfo(event, HONE_CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
        if (state < HONE_CL_RUNNING)
            break;
        if (running > device.limit)
            give_up(STATUS_TIMEOUT, "still running after %.1f s", device.limit);
        usleep(pause);
        running += state == HONE_CL_RUNNING ? 1e-6 * pause : 0;
    }
    insist(hone_cl_await(&device.session, event, &device.seconds), STATUS_CRASH);
}

static void fill_arrays(const hone_loaded *loaded, void *const *tensors) {
    for (int i = 0; i < loaded->code->array_count; i++) {
        int role = loaded->code->roles[i];
        DeviceArray *array = &device.arrays[i];
        const void *data = role & HONE_READ     ? tensors[i]
                           : role & HONE_FAULTS ? &(int32_t){0}
                                                : NULL;
        insist(array_place(&device.session, array, loaded->bytes[i], device.tight) &&
                   array_fill(&device.session, array, data),
               STATUS_CRASH);
        device.arguments[i] = role & HONE_BY_VALUE ? array->mirror.data : array->part;
    }
}

static void fetch_arrays(const hone_loaded *loaded, void *const *tensors, hone_purpose purpose) {
    for (int i = 0; i < loaded->code->array_count; i++) {
        int role = loaded->code->roles[i];
        const Buffer *mirror = &device.arrays[i].mirror;
        insist(array_fetch(&device.session, &device.arrays[i]), STATUS_CRASH);
        if (!buffer_is_intact(mirror))
            give_up(STATUS_OVERRUN, "wrote outside %s", array_name(i));
        if ((role & HONE_WRITTEN) || (purpose == HONE_SETUP && (role & HONE_READ)))
            memcpy(tensors[i], mirror->data, mirror->bytes);
        else if ((role & HONE_READ) && memcmp(tensors[i], mirror->data, mirror->bytes) != 0)
            give_up(STATUS_CHANGED_INPUT, "wrote to its input %s", array_name(i));
    }
}

static bool has_purpose(const hone_loaded *loaded, hone_purpose purpose) {
    for (int i = 0; i < loaded->code->kernel_count; i++)
        if (hone_cl_launches(loaded, i, purpose))
            return true;
    return false;
}

/* As if it ran here, on these operands. */
static void call_watched(hone_loaded *loaded, void *const *tensors, hone_purpose purpose) {
    fill_arrays(loaded, tensors);
    device.seconds = 0;
    for (int i = 0; i < loaded->code->kernel_count; i++)
        if (hone_cl_launches(loaded, i, purpose))
            watch(launch(loaded, i));
    fetch_arrays(loaded, tensors, purpose);
}

/* Contestants share their scratch arrays, so each is as large as any needs it. */
static void make_room_for(const hone_loaded *loaded) {
    for (int i = stage.header->operand_count; i < loaded->code->array_count; i++) {
        DeviceArray *array = &device.arrays[i];
        if (!array->part || array->mirror.bytes < (size_t)loaded->bytes[i])
            insist(array_place(&device.session, array, loaded->bytes[i], device.tight),
                   STATUS_CRASH);
        device.arguments[i] = array->part;
    }
}

static void restore_on_device(void) {
    for (int i = 0; i < stage.header->operand_count; i++) {
        const FixtureOperand *operand = &stage.header->operands[i];
        if (operand->is_read && operand->is_written)
            insist(hone_cl_upload(&device.session, device.arrays[i].part,
                                  stage.file + operand->data_at, operand->bytes),
                   STATUS_CRASH);
    }
}

/* The device's own time for the kernels alone. They are queued together, so that it never waits. */
static double call_timed(hone_loaded *loaded, int calls) {
    void *events[MOST_BATCHED_LAUNCHES];
    double seconds = 0;
    int launches = calls * loaded->code->kernel_count, waiting = 0;
    for (int i = 0; i < launches; i++) {
        int kernel = i % loaded->code->kernel_count;
        if (kernel == 0)
            restore_on_device();
        if (hone_cl_launches(loaded, kernel, HONE_RUN))
            events[waiting++] = launch(loaded, kernel);
        if (waiting < MOST_BATCHED_LAUNCHES && i + 1 < launches)
            continue;
        device.session.cl.Finish(device.session.queue);
        while (waiting > 0)
            insist(hone_cl_await(&device.session, events[--waiting], &seconds), STATUS_CRASH);
    }
    return seconds;
}

#endif
