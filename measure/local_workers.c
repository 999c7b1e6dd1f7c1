#include "measure/workers.h"

#include "schedules/operators/operator.h"

typedef struct {
    Workers workers; /* first, so that it leads to the rest */
    GQueue orders;
    WorkerGroup group;
} Local;

static WorkerGroup group(Workers *workers, G_GNUC_UNUSED const Target *target) {
    return ((Local *)workers)->group;
}

static bool submit(Workers *workers, Order *order, G_GNUC_UNUSED GError **error) {
    g_queue_push_tail(&((Local *)workers)->orders, order);
    return true;
}

static bool has_form_for_tuning(const Schedule *schedule) {
    g_autoptr(Space) space = template_space(schedule->template, &schedule->problem);
    return space_has_run_time_knobs(space) && !schedule->problem.workload.op->goal;
}

/* Defaults that wait together are built together, on all the cores. A core to spare builds a
 * default in the form for tuning, which its first trials would wait for. What goes wrong here goes
 * wrong again in their orders, which report it. */
static void build_ahead(Local *local) {
    const Order *first = local->orders.head->data;
    g_autofree Schedule *defaults = g_new(Schedule, 2 * (size_t)local->orders.length);
    g_autofree Build *builds = g_new0(Build, 2 * (size_t)local->orders.length);
    const Backend *backend = backend_of(&first->baseline.problem);
    int count = 0, threads = first->baseline.problem.threads;
    for (const GList *link = local->orders.head; link; link = link->next) {
        const Order *order = link->data;
        if (order->kind == ORDER_DEFAULT && order->baseline.problem.threads == threads &&
            backend_of(&order->baseline.problem) == backend)
            defaults[count++] = order->baseline;
    }
    int shipping = count;
    for (int i = 0; i < shipping && count < local->group.parallelism; i++)
        if (has_form_for_tuning(&defaults[i]))
            defaults[count++] = defaults[i];
    Device *device =
        count > 1 ? harness_take(local->workers.harness, backend, threads, first->deadline, NULL)
                  : NULL;
    if (device)
        device->backend->build(device, defaults, count, shipping, builds, NULL);
    for (int i = 0; i < count; i++)
        build_clear(&builds[i]);
}

/* An order that is interrupted, or runs out of time, is answered as far as it got. */
static bool collect(Workers *workers, int64_t until, Answer *answer, GError **error) {
    Local *local = (Local *)workers;
    if (!local->orders.length || until < g_get_monotonic_time())
        return true;
    build_ahead(local);
    answer->order = g_queue_pop_head(&local->orders);
    g_autoptr(GError) cause = NULL;
    if (harness_run(workers->harness, answer->order, &cause) || cause->code == HONE_INTERRUPTED)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

Workers *local_workers_new(const Target *target, const Observer *observer) {
    Local local = {
        .workers = {group, submit, collect, .harness = harness_new(target, 0, observer)},
        .group = {
            .target = *target, .workers = 1, .depth = 1, .parallelism = toolchain_parallelism()}};
    return g_memdup2(&local, sizeof local);
}

void local_workers_free(Workers *workers) {
    harness_free(workers->harness);
    g_queue_clear(&((Local *)workers)->orders);
    g_free(workers);
}
