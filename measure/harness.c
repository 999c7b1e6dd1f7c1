/* Building schedules, and putting their workload on the runner. */
#include "measure/harness_state.h"

#include <math.h>
#include <string.h>

enum { FIXTURE_BYTES = 192 << 20, FIXTURE_COUNT = 200 };

/* The cores are kept from one order to the next for this long, or this many times what it takes to
 * start again. With no other job waiting it is longer, and ends only to unload the candidates. */
static const double TURN_SECONDS = 1, TURN_SETUPS = 5, LONE_TURNS = 10;

typedef struct {
    char *key;
    Fixture *fixture;
} KeptFixture;

static void kept_free(gpointer pointer) {
    KeptFixture *kept = pointer;
    g_free(kept->key);
    fixture_free(kept->fixture);
    g_free(kept);
}

Harness *harness_new(const Target *target, uint64_t memory, const Observer *observer) {
    Harness harness = {.target = target,
                       .options = {.observer = observer, .memory = memory},
                       .devices = g_ptr_array_new_with_free_func((GDestroyNotify)device_close)};
    return g_memdup2(&harness, sizeof harness);
}

void harness_free(Harness *harness) {
    harness_leave(harness);
    g_ptr_array_unref(harness->devices);
    g_queue_clear_full(&harness->fixtures, kept_free);
    cores_close(harness->cores);
    g_free(harness);
}

static Device *find_device(const Harness *harness, const Backend *backend, int threads) {
    for (guint i = 0; i < harness->devices->len; i++) {
        Device *device = harness->devices->pdata[i];
        if (device->backend == backend && device->options.threads == threads)
            return device;
    }
    return NULL;
}

Device *harness_prepare(Harness *harness, const Backend *backend, int threads, GError **error) {
    Device *device = find_device(harness, backend, threads);
    harness->options.threads = threads;
    if (!device && (device = device_open(backend, harness->target, &harness->options, error)))
        g_ptr_array_add(harness->devices, device);
    if (device && !harness->cores)
        harness->cores = cores_open(device->cache, harness->options.observer, error);
    return harness->cores ? device : NULL;
}

static bool turn_is_over(const Harness *harness) {
    double turns = seconds_since(harness->turn_started) /
                   fmax(TURN_SECONDS, TURN_SETUPS * harness->setup_seconds);
    return turns > LONE_TURNS || (turns > 1 && cores_are_wanted(harness->cores));
}

Device *harness_take(Harness *harness, const Backend *backend, int threads, int64_t deadline,
                     GError **error) {
    if (harness->turn_started && turn_is_over(harness))
        harness_leave(harness);
    Device *device = harness_prepare(harness, backend, threads, error);
    if (device)
        device->deadline = deadline;
    if (!device || harness->turn_started)
        return device;
    if (!cores_take(harness->cores, deadline, error))
        return NULL;
    harness->turn_started = g_get_monotonic_time();
    return device;
}

void harness_leave(Harness *harness) {
    g_clear_pointer(&harness->runner, runner_free);
    if (harness->turn_started)
        cores_release(harness->cores);
    harness->turn_started = 0;
}

bool harness_build(Device *device, const Schedule *schedules, int count, int shipping,
                   Build *builds, Report *report, GError **error) {
    int64_t start = g_get_monotonic_time(), before = device_build_count(device);
    bool done = device->backend->build(device, schedules, count, shipping, builds, error);
    report->builds = (int)(device_build_count(device) - before);
    if (report->builds)
        report->build_seconds =
            seconds_since(start) / ceil((double)report->builds / toolchain_parallelism());
    return done;
}

/* Keeps the fixtures that fit, since each took a run of the reference to make. */
static void drop_spare_fixtures(GQueue *fixtures) {
    size_t bytes = 0, room = MIN(FIXTURE_BYTES, memory_limit() / 8);
    int count = 0;
    for (GList *link = fixtures->head, *next; link; link = next) {
        KeptFixture *kept = link->data;
        next = link->next;
        if (count == 0 || (bytes + kept->fixture->bytes <= room && count < FIXTURE_COUNT)) {
            bytes += kept->fixture->bytes;
            count++;
        } else {
            kept_free(kept);
            g_queue_delete_link(fixtures, link);
        }
    }
}

/* Workloads of one name may differ in everything, as users' kernels do. */
static char *fixture_key(const Order *order) {
    g_autofree char *text = workload_format(&order->baseline.problem.workload);
    g_autofree char *version = template_version(order->baseline.template, &order->baseline.problem);
    return g_strdup_printf("%s %d %s", text, order->cold, version);
}

static int has_key(gconstpointer kept, gconstpointer key) {
    return strcmp(((const KeptFixture *)kept)->key, key);
}

static const Fixture *bring_fixture(Harness *harness, const Order *order, const char *key,
                                    GError **error) {
    GList *link = g_queue_find_custom(&harness->fixtures, key, has_key);
    KeptFixture *kept = link ? link->data : NULL;
    if (link) {
        g_queue_delete_link(&harness->fixtures, link);
    } else {
        const Workload *workload = &order->baseline.problem.workload;
        Fixture *fixture = fixture_new(workload, order->cold, harness->options.observer, error);
        if (!fixture) {
            g_autofree char *text = workload_format(workload);
            return fail_null_within(error, "%s: ", text);
        }
        kept = g_memdup2(&(KeptFixture){g_strdup(key), fixture}, sizeof *kept);
    }
    g_queue_push_head(&harness->fixtures, kept);
    drop_spare_fixtures(&harness->fixtures);
    return kept->fixture;
}

static int64_t deadline_of(const Order *order) {
    return order->deadline ? order->deadline : INT64_MAX;
}

static bool start_runner(Harness *harness, const Fixture *fixture, Order *order, GError **error) {
    Report *report = &order->report;
    g_auto(Build) build = {0};
    if (!harness_build(harness->device, &order->baseline, 1, 1, &build, report, error))
        return false;
    report->builds = 0;
    Measurement check = measurement_of_build(&build);
    g_autoptr(Runner) runner = runner_new(harness->device);
    if (build.path &&
        !runner_use(runner, fixture, (Candidate){&order->baseline, build.path}, &check, error))
        return false;
    report->baseline = check;
    if (measurement_ok(&check))
        harness->runner = g_steal_pointer(&runner);
    return true;
}

bool harness_enter(Harness *harness, Order *order, GError **error) {
    const Problem *problem = &order->baseline.problem;
    Device *device =
        harness_take(harness, backend_of(problem), problem->threads, deadline_of(order), error);
    g_autofree char *compiler = device ? device_compiler(device, &problem->workload, error) : NULL;
    if (!compiler)
        return false;
    Report *report = &order->report;
    g_strlcpy(report->compiler, compiler, sizeof report->compiler);
    g_autofree char *key = fixture_key(order);
    if (harness->runner && harness->device == device &&
        has_key(harness->fixtures.head->data, key) == 0) {
        report->baseline.status = STATUS_OK;
        return true;
    }
    g_clear_pointer(&harness->runner, runner_free);
    harness->device = device;
    int64_t start = g_get_monotonic_time();
    const Fixture *fixture = bring_fixture(harness, order, key, error);
    if (!fixture || !start_runner(harness, fixture, order, error))
        return false;
    harness->setup_seconds = report->setup_seconds = seconds_since(start);
    return true;
}
