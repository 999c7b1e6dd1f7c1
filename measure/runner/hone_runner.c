/* The process that candidates run in, built with the compiler and flags that build them.
 * Arguments: the number of threads, and 1 to place operands tight against their guards. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#endif
#include "hone_check.h"
#include "hone_loading.h"
#include "hone_models.h"
#include "hone_reference.h"
#include "hone_serving.h"
#include "hone_timing.h"

static void on_fault(int number, siginfo_t *fault, void *context) {
    (void)context;
    for (int i = 0; i < stage.header->operand_count; i++)
        blame(&stage.operands[i], stage.header->operands[i].name, fault->si_addr);
    for (int i = 0; i < PACKINGS; i++)
        blame(&stage.packed[i].buffer, "the packed weights", fault->si_addr);
    blame(&stage.scratch, "its scratch memory", fault->si_addr);
    die_of(number);
}

/* Pages touched for the first time, and cores taken away. */
static long hindrances(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt + usage.ru_nivcsw;
}

static void run_once(Kernel kernel, Measurement *reply) {
    prepare_run(&stage);
    long before = hindrances();
    double start = now();
    call_kernel(&stage, &kernel);
    reply->seconds[0][0] = now() - start;
    reply->disturbed = hindrances() > before;
}

static void check(const Request *request, Kernel *kernels, Measurement *reply) {
    (void)request;
    run_once(kernels[0], reply);
    check_results(&stage, reply);
}

static void adopt(const Request *request, Kernel *kernels, Measurement *reply) {
    settle_inputs(&stage, &kernels[0]);
    if (stage.header->known_step != 1) {
        Kernel source = kernels[0];
        KernelFunction *reference = (KernelFunction *)dlsym(source.library, "kernel_reference");
        source.run = reference ? reference : source.run;
        run_once(source, reply);
        adopt_outputs(&stage);
    }
    stage.baseline = kernels[0];
    settle_tolerances(&stage);
    check(request, kernels, reply);
    if (stage.header->known_step == 0 && !stage.header->is_generated && reply->status == STATUS_OK)
        check_reference(&stage, reply);
}

/* Cold weights are a model's, whose kernels share one team. */
static void race(const Request *request, Kernel *kernels, Measurement *reply) {
    run_with_team(
        stage.header->cold ? stage.threads : 1, race_kernels,
        &(KernelRace){
            {.count = request->count, .plan = request->plan}, &stage, kernels, reply, {0}});
}

static void peaks(const Request *request, Kernel *kernels, Measurement *reply) {
    (void)kernels;
    Buffer memory = {0};
    int64_t share = (int64_t)round_up(request->memory_bytes / stage.threads, GUARD_BYTES);
    buffer_place(&memory, share * stage.threads, ALIGNMENT);
    buffer_poison(&memory);
    run_with_team(stage.threads, measure_peaks, &(Peaks){memory.data, share, stage.threads, reply});
    buffer_free(&memory);
}

static void serve(const Request *request, Measurement *reply) {
    static void (*const HANDLERS[])(const Request *, Kernel *,
                                    Measurement *) = {[REQUEST_ADOPT] = adopt,
                                                      [REQUEST_CHECK] = check,
                                                      [REQUEST_RACE] = race,
                                                      [REQUEST_PEAKS] = peaks};
    Kernel kernels[MAX_CONTESTANTS];
    stage.request++;
    for (int i = 0; i < request->count; i++)
        if (!load_kernel(&stage, &request->contestants[i], &kernels[i], reply))
            return;
    share_scratch(&stage, kernels, request->count);
    HANDLERS[request->kind](request, kernels, reply);
}

static void serve_whole_models(const Request *request, Measurement *reply) {
    serve_models(request, stage.threads, reply);
}

int main(int argc, char **argv) {
    if (argc != 3 || !open_fixture(argv[2][0] == '1'))
        return 2;
    stage.threads = (int)strtol(argv[1], NULL, 10);
    catch_faults(on_fault);
    serve_requests(stage.header->is_model ? serve_whole_models : serve);
    return 0;
}
