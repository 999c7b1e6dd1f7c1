/* Building schedules, and putting their workload on the runner. */
#include "measure/bench_state.h"

#include "schedules/operator.h"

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

Bench *bench_new(const Target *target, uint64_t memory, const Observer *observer) {
    Bench bench = {.target = target,
                   .memory = memory,
                   .observer = observer,
                   .rigs = g_ptr_array_new_with_free_func((GDestroyNotify)rig_free),
                   .broken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&bench, sizeof bench);
}

void bench_free(Bench *bench) {
    if (!bench)
        return;
    g_ptr_array_unref(bench->rigs);
    g_queue_clear_full(&bench->fixtures, kept_free);
    g_hash_table_unref(bench->broken);
    cores_close(bench->cores);
    g_free(bench);
}

static Rig *find_rig(Bench *bench, int threads, GError **error) {
    for (guint i = 0; i < bench->rigs->len; i++)
        if (((Rig *)bench->rigs->pdata[i])->threads == threads)
            return bench->rigs->pdata[i];
    g_autoptr(Rig) rig = g_new0(Rig, 1);
    RunnerOptions options = {
        .threads = threads, .observer = bench->observer, .memory = bench->memory};
    rig->threads = threads;
    if (!(rig->toolchain = toolchain_open(bench->target, threads, bench->observer, error)) ||
        !(rig->runner = runner_new(rig->toolchain, &options, error)) ||
        (!bench->cores &&
         !(bench->cores = cores_open(toolchain_cache(rig->toolchain), bench->observer, error))))
        return NULL;
    g_ptr_array_add(bench->rigs, rig);
    return g_steal_pointer(&rig);
}

Toolchain *bench_prepare(Bench *bench, int threads, GError **error) {
    Rig *rig = find_rig(bench, threads, error);
    return rig ? rig->toolchain : NULL;
}

bool bench_take_cores(Bench *bench, int64_t deadline, GError **error) {
    bench->has_cores = bench->has_cores || cores_take(bench->cores, deadline, error);
    return bench->has_cores;
}

static void stop_runner(Bench *bench) {
    if (bench->rig)
        runner_stop(bench->rig->runner);
    bench->rig = NULL;
}

void bench_leave(Bench *bench) {
    stop_runner(bench);
    if (bench->has_cores)
        cores_release(bench->cores);
    bench->has_cores = false;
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

bool bench_build(Bench *bench, Order *order, bool shipping, Build *builds, GError **error) {
    for (int i = 0; i < order->count; i++) {
        builds[i] = describe_build(&order->schedules[i], shipping);
        g_autofree char *checksum = build_checksum(&builds[i]);
        builds[i].problem = g_strdup(g_hash_table_lookup(bench->broken, checksum));
    }
    if (!build_described(bench->rig->toolchain, builds, order->count, &order->report, error))
        return false;
    for (int i = 0; i < order->count && !shipping; i++)
        if (builds[i].problem)
            g_hash_table_insert(bench->broken, build_checksum(&builds[i]),
                                g_strdup(builds[i].problem));
    return true;
}

bool bench_prebuild(Bench *bench, const Schedule *anchors, int count, int64_t deadline,
                    GError **error) {
    Rig *rig = find_rig(bench, anchors->problem.threads, error);
    g_autofree Build *builds = g_new(Build, count);
    for (int i = 0; i < count; i++)
        builds[i] = describe_build(&anchors[i], true);
    bool done = rig && bench_take_cores(bench, deadline, error) &&
                build_described(rig->toolchain, builds, count, NULL, error);
    bench_leave(bench);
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
        workload->op->origin ? template_version(order->anchor.template) : g_strdup("");
    return g_strdup_printf("%s %d %s", text, order->cold, version);
}

static int has_key(gconstpointer kept, gconstpointer key) {
    return strcmp(((const KeptFixture *)kept)->key, key);
}

static const Fixture *bring_fixture(Bench *bench, const Order *order, const char *key,
                                    GError **error) {
    GList *link = g_queue_find_custom(&bench->fixtures, key, has_key);
    KeptFixture *kept = link ? link->data : NULL;
    if (link) {
        g_queue_delete_link(&bench->fixtures, link);
    } else {
        const Workload *workload = &order->anchor.problem.workload;
        Fixture *fixture = fixture_new(workload, order->cold, bench->observer, error);
        if (!fixture) {
            g_autofree char *text = workload_format(workload);
            g_prefix_error(error, "%s: ", text);
            return NULL;
        }
        kept = g_memdup2(&(KeptFixture){g_strdup(key), fixture}, sizeof *kept);
    }
    g_queue_push_head(&bench->fixtures, kept);
    drop_spare_fixtures(&bench->fixtures);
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

bool bench_enter(Bench *bench, Order *order, int64_t deadline, GError **error) {
    Rig *rig = find_rig(bench, order->anchor.problem.threads, error);
    if (!rig || !bench_take_cores(bench, deadline, error))
        return false;
    Report *report = &order->report;
    g_strlcpy(report->compiler, toolchain_compiler(rig->toolchain), sizeof report->compiler);
    runner_set_deadline(rig->runner, deadline);
    g_autofree char *key = fixture_key(order);
    if (bench->rig == rig && has_key(bench->fixtures.head->data, key) == 0) {
        strcpy(report->anchor.status, "ok");
        return true;
    }
    stop_runner(bench);
    int64_t start = g_get_monotonic_time();
    const Fixture *fixture = bring_fixture(bench, order, key, error);
    if (!fixture || !use_anchor(rig, fixture, order, error))
        return false;
    bench->rig = measurement_ok(&report->anchor) ? rig : NULL;
    report->setup_seconds = seconds_since(start);
    return true;
}
