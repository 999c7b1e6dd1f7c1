/* A worker that measures on this machine's harness. */
#include "measure/harness.h"
#include "measure/pool/message.h"
#include "measure/pool/worker.h"

typedef struct {
    Target target;
    Harness *harness;
    ContestHolder *hold;
    const Observer *observer;
} Machine;

static void rest(void *machine) {
    harness_leave(((Machine *)machine)->harness);
}

static json_t *contest(void *context, const json_t *request, int64_t deadline, GError **error) {
    const Machine *machine = context;
    return machine->hold(machine->harness, request, deadline, machine->observer, error);
}

static bool check_cores(const Machine *machine, const Problem *problem, GError **error) {
    return worker_check_cores(&machine->target, problem->threads, problem->target->cores, error);
}

/* What is wrong with the order is reported; what is wrong with this machine ends the worker. */
static json_t *measure(void *context, json_t *message, GError **error) {
    GError *cause = NULL;
    g_autoptr(Received) received = message_read_order(message, &cause);
    if (received && !check_cores(context, &received->order.baseline.problem, error))
        return NULL;
    if (received && fixture_check_size(&received->order.baseline.problem.workload, &cause) &&
        harness_run(((Machine *)context)->harness, &received->order, &cause))
        return message_write_report(&received->order.report);
    /* Without a C++ compiler it still serves every other job. */
    bool needs_cxx = received && workload_needs_cxx(&received->workload);
    if (cause->code == HONE_INTERRUPTED || cause->code == HONE_IO ||
        (cause->code == HONE_TOOLCHAIN && !needs_cxx)) {
        g_propagate_error(error, cause);
        return NULL;
    }
    g_autofree Report *report = g_new0(Report, 1);
    g_prefix_error(&cause, "on the worker %s: ", g_get_host_name());
    copy_text(report->failure, sizeof report->failure, cause->message);
    g_error_free(cause);
    return message_write_report(report);
}

json_t *worker_serve_here(const Link *link, const Target *target, uint64_t memory,
                          double idle_seconds, ContestHolder *hold, const Observer *observer,
                          GError **error) {
    Machine machine = {*target, .hold = hold, .observer = observer};
    g_autoptr(Harness) harness = machine.harness = harness_new(&machine.target, memory, observer);
    const Device *device =
        harness_prepare(harness, backend_for(&machine.target), machine.target.cores, error);
    if (!device)
        return NULL;
    g_autofree char *version = message_version();
    WorkerOptions options = {.target = &machine.target,
                             .version = version,
                             .compiler = target_is_device(target)
                                             ? target->device.driver
                                             : toolchain_compiler(device->toolchain),
                             .cxx = toolchain_compiler_of(device->toolchain, LANGUAGE_CXX, NULL),
                             .parallelism = toolchain_parallelism(),
                             .idle_seconds = idle_seconds,
                             .observer = observer,
                             .measure = measure,
                             .contest = contest,
                             .cache = device->cache,
                             .rest = rest,
                             .context = &machine};
    return worker_serve(link, &options, error);
}
