/* The only process of a job that loads OpenCL. Its arguments are one of:
 *     list
 *     build DEVICE
 *     run DEVICE TIGHT FOLDER ENDING    where FOLDER/DIGEST ENDING is a kernel's binary */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#endif
#include "hone_check.h"
#include "hone_opencl_peaks.h"
#include "hone_reference.h"

#include <sys/prctl.h>
#include <sys/wait.h>

/* Devices are quick to lose their speed between launches, so samples are longer than a CPU's. */
static const double SAMPLE_SECONDS = 1e-3, WARM_BELOW_SECONDS = 20e-3;
enum { MOST_CALLS = 64 };

static void run_candidate(const hone_call *call) {
    call_watched(call->scratch, call->tensors, HONE_RUN);
}

/* The checks call it as they would a kernel on the CPU. */
static void as_kernel(Candidate *candidate, Kernel *kernel) {
    *kernel = (Kernel){.library = candidate->library, .run = run_candidate};
    for (int i = 0; i < stage.header->operand_count; i++)
        kernel->tensors[i] = stage.operands[i].data;
    kernel->call = (hone_call){kernel->tensors, &candidate->loaded, .sizes = stage.header->sizes};
}

/* Its time is that of a first launch, straight after the copies, and so is no sample. */
static void check(const Request *request, Candidate **candidates, Measurement *reply) {
    (void)request;
    Kernel kernel;
    as_kernel(candidates[0], &kernel);
    prepare_run(&stage);
    kernel.run(&kernel.call);
    reply->seconds[0][0] = device.seconds;
    reply->disturbed = 1;
    check_results(&stage, reply);
}

/* A formula's reference is C, and may leave some points as the baseline gave them. */
static void find_expected(hone_loaded *baseline) {
    KernelFunction *reference = (KernelFunction *)dlsym(stage.baseline.library, "kernel_reference");
    prepare_run(&stage);
    call_watched(baseline, stage.baseline.tensors,
                 has_purpose(baseline, HONE_REFERENCE) ? HONE_REFERENCE : HONE_RUN);
    if (reference)
        reference(&stage.baseline.call);
    adopt_outputs(&stage);
}

static void adopt(const Request *request, Candidate **candidates, Measurement *reply) {
    hone_loaded *baseline = &candidates[0]->loaded;
    as_kernel(candidates[0], &stage.baseline);
    if (has_purpose(baseline, HONE_SETUP))
        call_watched(baseline, stage.baseline.tensors, HONE_SETUP);
    settle_inputs(&stage, &stage.baseline);
    if (stage.header->known_step != 1)
        find_expected(baseline);
    settle_tolerances(&stage);
    check(request, candidates, reply);
    if (stage.header->known_step == 0 && !stage.header->is_generated && reply->status == STATUS_OK)
        check_reference(&stage, reply);
}

typedef struct {
    Race race; /* first, so that it leads to the rest */
    Candidate **candidates;
} DeviceRace;

static double time_calls(Race *race, int contestant, int calls) {
    return call_timed(&((DeviceRace *)race)->candidates[contestant]->loaded, calls);
}

/* The last check may have left other inputs on the device, to see how they sway the outputs. */
static void race(const Request *request, Candidate **candidates, Measurement *reply) {
    const void *data[MAX_CONTESTANTS] = {0};
    restore_in_outs(&stage);
    fill_arrays(&candidates[0]->loaded, stage.baseline.tensors);
    for (int i = 0; i < request->count; i++)
        make_room_for(&candidates[i]->loaded);
    DeviceRace all = {{.time_calls = time_calls,
                       .count = request->count,
                       .plan = request->plan,
                       .sample_seconds = SAMPLE_SECONDS,
                       .most_calls = MOST_CALLS,
                       .warm_below_seconds = WARM_BELOW_SECONDS,
                       .data = data,
                       .seconds = reply->seconds},
                      candidates};
    run_race(&all.race, reply);
}

static void peaks(const Request *request, Candidate **candidates, Measurement *reply) {
    (void)candidates;
    measure_device_peaks(request->memory_bytes, reply);
}

static void serve(const Request *request, Measurement *reply) {
    static void (*const HANDLERS[])(const Request *, Candidate **,
                                    Measurement *) = {[REQUEST_ADOPT] = adopt,
                                                      [REQUEST_CHECK] = check,
                                                      [REQUEST_RACE] = race,
                                                      [REQUEST_PEAKS] = peaks};
    Candidate *candidates[MAX_CONTESTANTS];
    device.limit = request->limit;
    for (int i = 0; i < request->count; i++)
        candidates[i] = load_candidate(request->contestants[i].library);
    HANDLERS[request->kind](request, candidates, reply);
}

static void serve_build(const BuildRequest *request) {
    BuildReply reply = {""};
    if (!build_binary(&device.session, request))
        memcpy(reply.problem, device.session.error, sizeof reply.problem);
    answer(&reply, sizeof reply);
}

/* A child that dies takes this process with it, in the same way. */
static void serve_build_in_child(const BuildRequest *request) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve_build(request);
        _Exit(0);
    }
    if (child > 0 && waitpid(child, &status, 0) == child && status == 0)
        return;
    if (WIFSIGNALED(status))
        die_of(WTERMSIG(status));
    _Exit(1);
}

/* PoCL has each build in a copy of a process that has started its compiler, so that each can be
 * told its own shape. A GPU's context would not survive a fork. */
static void serve_builds(void) {
    static BuildRequest request;
    hone_device_info info = hone_cl_describe(&device.session.cl, device.session.device);
    bool forks = info.is_cpu && strstr(info.driver, "Portable Computing Language");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (forks)
        hone_cl_compile(&device.session, "", "__kernel void first(void) {}", "", false);
    while (recv(RUNNER_SOCKET, &request, sizeof request, 0) == sizeof request)
        (forks ? serve_build_in_child : serve_build)(&request);
}

static void list(void *const *devices, int count) {
    static DeviceList reply;
    for (; reply.count < count && reply.count < LISTED_DEVICES; reply.count++)
        reply.devices[reply.count] = hone_cl_describe(&device.session.cl, devices[reply.count]);
    memcpy(reply.problem, device.session.error, sizeof reply.problem);
    answer(&reply, sizeof reply);
}

/* It ends without running exit handlers, in which drivers are known to hang. */
int main(int argc, char **argv) {
    hone_session *session = &device.session;
    void *devices[HONE_MOST_DEVICES];
    int count = hone_cl_start(session) ? hone_cl_devices(session, devices) : 0;
    long index = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (argc == 2) {
        list(devices, count);
    } else if (index < 0 || index >= count || !hone_cl_open(session, devices[index])) {
        fprintf(stderr, "%s\n", *session->error ? session->error : "the device has gone");
        _Exit(2);
    } else if (argc == 3) {
        serve_builds();
    } else if (argc == 6 && open_fixture(false)) {
        device.tight = argv[3][0] == '1';
        device.cache = argv[4];
        device.ending = argv[5];
        serve_requests(serve);
    }
    _Exit(0);
}
