#include "tuner/plan/contest.h"

#include "compiler/folder/samples.h"
#include "compiler/program_graph.h"
#include "measure/model_fixture.h"
#include "tuner/plan/parts.h"

enum { MOST_SIZES = 6 };

/* Of the time, what is kept for the race while there are plans that could be left out. */
static const double RACING_SHARE = 0.3;

typedef struct {
    Device *device;
    const Program *program;
    GPtrArray *entrants; /* of Built */
    int64_t end;
    int rounds; /* 0 until the first race has settled it */
    json_t *times;
    bool busy;
} Contest;

static double manifest_number(const Built *built, const char *key) {
    return row_number(folder_manifest(built->folder), key);
}

static bool build_entrants(Contest *contest, const json_t *request, GError **error) {
    const json_t *plans = json_object_get(request, "plans");
    double memory = 0, last_bytes = 0, last_seconds = 0;
    double racing = RACING_SHARE * row_number(request, "seconds");
    for (size_t i = 0; i < MIN(json_array_size(plans), MAX_CONTESTANTS); i++) {
        if ((json_int_t)i >= MAX(row_integer(request, "needed"), 1) &&
            (-seconds_since(contest->end) < last_seconds + racing ||
             2 * (memory + last_bytes) > (double)memory_limit()))
            break;
        int64_t start = g_get_monotonic_time();
        Built *built =
            built_new(contest->device, contest->program, json_array_get(plans, i), error);
        if (!built)
            return false;
        g_ptr_array_add(contest->entrants, built);
        last_seconds = seconds_since(start);
        last_bytes = (built->decided ? 2 : 1) * manifest_number(built, "weights_bytes") +
                     manifest_number(built, "arena_bytes");
        memory += last_bytes;
    }
    return contest->entrants->len || fail(error, HONE_INPUT, "the contest has no plans");
}

static bool set_inputs(Fixture *fixture, const Folder *folder, guint sample, GError **error) {
    g_autoptr(GPtrArray) arrays = arrays_new();
    g_autoptr(json_t) sizes = json_object();
    const char *name;
    json_t *values;
    json_object_foreach((json_t *)folder_list(folder, "dims"), name, values) {
        json_object_set(sizes, name, json_array_get(values, sample));
    }
    if (!folder_make_samples(folder, arrays, sizes, error))
        return false;
    g_autofree Tensor *inputs = g_new(Tensor, arrays->len);
    for (guint i = 0; i < arrays->len; i++)
        inputs[i] =
            *arrays_find(arrays, port_name(json_array_get(folder_list(folder, "inputs"), i)));
    return model_fixture_set(fixture, inputs, (int)arrays->len,
                             (int)json_array_size(folder_list(folder, "outputs")), error);
}

/* A first run maps the weights and finds the memory, and is not timed. */
static bool race(Contest *contest, const Fixture *fixture, int sizes_left, Measurement *result,
                 GError **error) {
    Candidate candidates[MAX_CONTESTANTS];
    int count = (int)contest->entrants->len;
    g_autoptr(Runner) runner = runner_new(contest->device);
    for (int i = 0; i < count; i++) {
        candidates[i] = built_candidate(contest->entrants->pdata[i]);
        if (!(i ? runner_check(runner, candidates[i], result, error)
                : runner_use(runner, fixture, candidates[i], result, error)))
            return false;
        if (!measurement_ok(result))
            return true;
    }
    double seconds = fmax(0, -seconds_since(contest->end)) / sizes_left;
    RacePlan plan = contest->rounds ? (RacePlan){contest->rounds, contest->rounds, 0, 0}
                                    : (RacePlan){FEWEST_MODEL_ROUNDS, MAX_ROUNDS, seconds, 0};
    return runner_race(runner, candidates, count, plan, result, error);
}

static bool race_at(Contest *contest, guint sample, double weight, int sizes_left, GError **error) {
    const Built *first = contest->entrants->pdata[0];
    g_autoptr(Fixture) fixture = model_fixture_new(manifest_number(first, "flops"), error);
    Measurement result;
    if (!fixture || !set_inputs(fixture, first->folder, sample, error) ||
        !race(contest, fixture, sizes_left, &result, error))
        return false;
    if (!measurement_ok(&result))
        return fail(error, HONE_FAILED, "%s", result.message);
    g_autoptr(GArray) steps = model_fixture_results(fixture, (int)contest->entrants->len, error);
    for (guint i = 0; steps && i < steps->len; i++) {
        json_t *times = json_array_get(contest->times, i);
        for (int round = 0; round < result.rounds; round++)
            part_add(times, WHOLE_MODEL, round, weight * result.seconds[i][round]);
        parts_add(times, contest->entrants->pdata[i], contest->device, sample, weight,
                  &g_array_index(steps, Tensor, i));
    }
    contest->rounds = result.rounds;
    contest->busy |= result.busy;
    return steps != NULL;
}

typedef struct {
    guint sample;
    double repeats, flops;
} Size;

static void add_flops(const Node *node, const int64_t *sample, double calls, void *size) {
    Workload workload;
    if (node->tuned && tuned_workload_at(node->tuned, sample, &workload))
        ((Size *)size)->flops += calls * workload_flops(&workload);
}

static int most_work_first(const void *a, const void *b) {
    const Size *first = a, *second = b;
    return (first->flops < second->flops) - (first->flops > second->flops);
}

/* The slowest size goes first, since the others get as many rounds as it had time for. */
static bool race_sizes(Contest *contest, GError **error) {
    const Program *program = contest->program;
    Size sizes[MOST_SIZES];
    guint all = program->samples->len, count = MIN(all, MOST_SIZES);
    double total = 0;
    for (guint i = 0; i < count; i++) {
        guint sample = i ? i * (all - 1) / (count - 1) : 0;
        sizes[i] = (Size){
            sample, program->repeats ? g_array_index(program->repeats, double, sample) : 1, 0};
        graph_walk(program->graph, program->samples->pdata[sample], add_flops, &sizes[i]);
        total += sizes[i].repeats;
    }
    qsort(sizes, count, sizeof *sizes, most_work_first);
    for (guint i = 0; i < count; i++)
        if (!race_at(contest, sizes[i].sample, sizes[i].repeats / total, (int)(count - i), error))
            return false;
    return true;
}

json_t *contest_hold(Harness *harness, const Program *program, const json_t *request,
                     int64_t deadline, G_GNUC_UNUSED const Observer *observer, GError **error) {
    int64_t start = g_get_monotonic_time();
    json_int_t threads = row_integer(request, "threads");
    if (threads < 1 || threads > INT16_MAX || !(row_number(request, "seconds") >= 0))
        return fail_null(error, HONE_INPUT, "the contest is malformed");
    harness_leave(harness);
    g_autoptr(GPtrArray) entrants = g_ptr_array_new_with_free_func((GDestroyNotify)built_free);
    g_autoptr(json_t) times = json_array();
    Contest contest = {.device =
                           harness_take(harness, backend_for(NULL), (int)threads, deadline, error),
                       .program = program,
                       .entrants = entrants,
                       .end = time_after(start, fmin(row_number(request, "seconds"), 1e6)),
                       .times = times};
    bool held = contest.device && build_entrants(&contest, request, error);
    for (guint i = 0; i < entrants->len; i++)
        json_array_append_new(times, json_object());
    held = held && race_sizes(&contest, error);
    harness_leave(harness);
    return held ? json_pack("{sO sb so}", "times", times, "busy", contest.busy, "compiler",
                            text_or_null(toolchain_compiler(contest.device->toolchain)))
                : NULL;
}
