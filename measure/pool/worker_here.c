/* A worker that measures on this machine's harness. */
#include "measure/backends/cpu/host.h"
#include "measure/harness.h"
#include "measure/pool/message.h"
#include "measure/pool/worker.h"

/* It keeps the cores from one order to the next, but others here get a turn this often. */
static const double TURN_SECONDS = 2, TURN_SETUPS = 20;

typedef struct {
    Target target;
    Harness *harness;
    int64_t turn_ends; /* 0 between turns */
} Workshop;

static void rest(void *context) {
    Workshop *shop = context;
    harness_leave(shop->harness);
    shop->turn_ends = 0;
}

/* The job was planned for the cores of the workers that it found. */
static bool check_cores(const Workshop *shop, const Problem *problem, GError **error) {
    return shop->target.cores >= MIN(problem->threads, problem->target->cores) ||
           fail(error, HONE_UNSUPPORTED,
                "the running job measures with %d threads, but this worker has cores for only %d; "
                "give it more, or start it before the job",
                problem->threads, shop->target.cores);
}

static bool run(Workshop *shop, Order *order, GError **error) {
    const Problem *problem = &order->anchor.problem;
    if (!fixture_check_size(&problem->workload, error) ||
        !harness_run(shop->harness, order, INT64_MAX, NULL, error))
        return false;
    int64_t now = g_get_monotonic_time();
    if (!shop->turn_ends)
        shop->turn_ends =
            time_after(now, MAX(TURN_SECONDS, TURN_SETUPS * order->report.setup_seconds));
    else if (now > shop->turn_ends)
        rest(shop);
    return true;
}

/* What is wrong with the order is reported; what is wrong with this machine ends the worker. */
static json_t *measure(void *context, json_t *message, GError **error) {
    GError *cause = NULL;
    g_autoptr(Received) received = message_read_order(message, &cause);
    if (received && !check_cores(context, &received->order.anchor.problem, error))
        return NULL;
    if (received && run(context, &received->order, &cause))
        return message_write_report(&received->order.report);
    if (cause->code == HONE_INTERRUPTED || cause->code == HONE_IO ||
        cause->code == HONE_TOOLCHAIN) {
        g_propagate_error(error, cause);
        return NULL;
    }
    g_autofree Report *report = g_new0(Report, 1);
    g_prefix_error(&cause, "on the worker %s: ", g_get_host_name());
    copy_text(report->failure, sizeof report->failure, cause->message);
    g_error_free(cause);
    return message_write_report(report);
}

json_t *worker_serve_here(const Link *link, uint64_t memory, double idle_seconds,
                          const Observer *observer, GError **error) {
    Workshop shop = {0};
    if (!host_target(&shop.target, error))
        return NULL;
    g_autoptr(Harness) harness = shop.harness = harness_new(&shop.target, memory, observer);
    const Toolchain *toolchain = harness_prepare(harness, shop.target.cores, error);
    if (!toolchain)
        return NULL;
    g_autofree char *version = message_version();
    WorkerOptions options = {.target = &shop.target,
                             .version = version,
                             .compiler = toolchain_compiler(toolchain),
                             .parallelism = toolchain_parallelism(),
                             .idle_seconds = idle_seconds,
                             .observer = observer,
                             .measure = measure,
                             .rest = rest,
                             .context = &shop};
    return worker_serve(link, &options, error);
}
