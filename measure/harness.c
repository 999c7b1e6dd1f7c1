/* Building schedules, and putting their workload on the runner. */
#include "measure/harness_state.h"

#include "schedules/operators/operator.h"

#include <math.h>
#include <string.h>

enum { FIXTURE_BYTES = 192 << 20, FIXTURE_COUNT = 200 };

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

static void rig_free(Rig *rig) {
    runner_free(rig->runner);
    toolchain_close(rig->toolchain);
    g_free(rig);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rig, rig_free)

Harness *harness_new(const Target *target, uint64_t memory, const Observer *observer) {
    Harness harness = {.target = target,
                       .memory = memory,
                       .observer = observer,
                       .rigs = g_ptr_array_new_with_free_func((GDestroyNotify)rig_free),
                       .broken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&harness, sizeof harness);
}

void harness_free(Harness *harness) {
    if (!harness)
        return;
    g_ptr_array_unref(harness->rigs);
    g_queue_clear_full(&harness->fixtures, kept_free);
    g_hash_table_unref(harness->broken);
    cores_close(harness->cores);
    g_free(harness);
}

static Rig *find_rig(Harness *harness, int threads, GError **error) {
    for (guint i = 0; i < harness->rigs->len; i++)
        if (((Rig *)harness->rigs->pdata[i])->threads == threads)
            return harness->rigs->pdata[i];
    g_autoptr(Rig) rig = g_new0(Rig, 1);
    RunnerOptions options = {
        .threads = threads, .observer = harness->observer, .memory = harness->memory};
    rig->threads = threads;
    if (!(rig->toolchain = toolchain_open(harness->target, threads, harness->observer, error)) ||
        !(rig->runner = runner_new(rig->toolchain, &options, error)) ||
        (!harness->cores &&
         !(harness->cores = cores_open(toolchain_cache(rig->toolchain), harness->observer, error))))
        return NULL;
    g_ptr_array_add(harness->rigs, rig);
    return g_steal_pointer(&rig);
}

Toolchain *harness_prepare(Harness *harness, int threads, GError **error) {
    Rig *rig = find_rig(harness, threads, error);
    return rig ? rig->toolchain : NULL;
}

bool harness_take_cores(Harness *harness, int64_t deadline, GError **error) {
    harness->has_cores = harness->has_cores || cores_take(harness->cores, deadline, error);
    return harness->has_cores;
}

static void stop_runner(Harness *harness) {
    if (harness->rig)
        runner_stop(harness->rig->runner);
    harness->rig = NULL;
}

void harness_leave(Harness *harness) {
    stop_runner(harness);
    if (harness->has_cores)
        cores_release(harness->cores);
    harness->has_cores = false;
}

/* Builds those that have no problem yet. */
static bool build_described(Toolchain *toolchain, Build *builds, int count, Report *report,
                            GError **error) {
    g_autofree Build *wanted = g_new(Build, count);
    int wanted_count = 0;
    for (int i = 0; i < count; i++)
        if (!builds[i].problem)
            wanted[wanted_count++] = builds[i];
    int64_t start = g_get_monotonic_time(), before = toolchain_build_count(toolchain);
    bool done = toolchain_build(toolchain, wanted, wanted_count, error);
    int built = (int)(toolchain_build_count(toolchain) - before);
    if (report && built) {
        report->builds = built;
        report->build_seconds =
            seconds_since(start) / ceil((double)built / toolchain_parallelism());
    }
    for (int i = count; i-- > 0;)
        if (!builds[i].problem)
            builds[i] = wanted[--wanted_count];
    return done;
}

static char *build_checksum(const Build *build) {
    g_autofree char *flags = g_strjoinv("\n", (char **)build->flags);
    g_autofree char *recipe = g_strconcat(flags, "\n\n", build->source, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA1, recipe, -1);
}

bool harness_build(Harness *harness, Order *order, bool shipping, Build *builds, GError **error) {
    for (int i = 0; i < order->count; i++) {
        builds[i] = describe_build(&order->schedules[i], shipping);
        g_autofree char *checksum = build_checksum(&builds[i]);
        builds[i].problem = g_strdup(g_hash_table_lookup(harness->broken, checksum));
    }
    if (!build_described(harness->rig->toolchain, builds, order->count, &order->report, error))
        return false;
    for (int i = 0; i < order->count && !shipping; i++)
        if (builds[i].problem)
            g_hash_table_insert(harness->broken, build_checksum(&builds[i]),
                                g_strdup(builds[i].problem));
    return true;
}

bool harness_prebuild(Harness *harness, const Schedule *anchors, int count, int64_t deadline,
                      GError **error) {
    Rig *rig = find_rig(harness, anchors->problem.threads, error);
    g_autofree Build *builds = g_new(Build, count);
    for (int i = 0; i < count; i++)
        builds[i] = describe_build(&anchors[i], true);
    bool done = rig && harness_take_cores(harness, deadline, error) &&
                build_described(rig->toolchain, builds, count, NULL, error);
    harness_leave(harness);
    builds_clear(builds, count);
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

/* Users' kernels of one name may differ in everything. */
static char *fixture_key(const Order *order) {
    const Workload *workload = &order->anchor.problem.workload;
    g_autofree char *text = workload_format(workload);
    g_autofree char *version =
        workload->op->origin ? template_version(order->anchor.template, &order->anchor.problem)
                             : g_strdup("");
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
        const Workload *workload = &order->anchor.problem.workload;
        Fixture *fixture = fixture_new(workload, order->cold, harness->observer, error);
        if (!fixture) {
            g_autofree char *text = workload_format(workload);
            g_prefix_error(error, "%s: ", text);
            return NULL;
        }
        kept = g_memdup2(&(KeptFixture){g_strdup(key), fixture}, sizeof *kept);
    }
    g_queue_push_head(&harness->fixtures, kept);
    drop_spare_fixtures(&harness->fixtures);
    return kept->fixture;
}

static bool use_anchor(Rig *rig, const Fixture *fixture, Order *order, GError **error) {
    Build build = describe_build(&order->anchor, true);
    Report *report = &order->report;
    bool used = build_described(rig->toolchain, &build, 1, report, error);
    report->builds = 0;
    if (used && !build.path)
        report->anchor = measurement_of_build(&build);
    else if (used)
        used = runner_use(rig->runner, fixture, (Candidate){&order->anchor, build.path},
                          &report->anchor, error);
    builds_clear(&build, 1);
    return used;
}

bool harness_enter(Harness *harness, Order *order, int64_t deadline, GError **error) {
    Rig *rig = find_rig(harness, order->anchor.problem.threads, error);
    if (!rig || !harness_take_cores(harness, deadline, error))
        return false;
    Report *report = &order->report;
    g_strlcpy(report->compiler, toolchain_compiler(rig->toolchain), sizeof report->compiler);
    runner_set_deadline(rig->runner, deadline);
    g_autofree char *key = fixture_key(order);
    if (harness->rig == rig && has_key(harness->fixtures.head->data, key) == 0) {
        strcpy(report->anchor.status, "ok");
        return true;
    }
    stop_runner(harness);
    int64_t start = g_get_monotonic_time();
    const Fixture *fixture = bring_fixture(harness, order, key, error);
    if (!fixture || !use_anchor(rig, fixture, order, error))
        return false;
    harness->rig = measurement_ok(&report->anchor) ? rig : NULL;
    report->setup_seconds = seconds_since(start);
    return true;
}
