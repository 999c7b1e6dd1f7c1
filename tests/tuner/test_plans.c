/* Plans of whole models, where made-up times decide so that no result depends on a clock. */
#include "compiler/plan/raced.h"
#include "compiler/plan/stored.h"
#include "db/plans.h"
#include "tests/support/scripts.h"
#include "tuner/accuracy/rounding.h"
#include "tuner/plan/contest.h"
#include "tuner/plan/lineup.h"
#include "tuner/plan/parts.h"

#include <unistd.h>

enum { ROUNDS = 9, LAYERS = 3 };

typedef struct {
    Scratch *folder;
    Target target;
    Program *program;
    GArray *tasks;
} Network;

static int open_network(void **state) {
    static Network network;
    g_autofree char *script = g_canonicalize_filename("tests/tuner/networks.py", NULL);
    network.folder = scratch_new();
    assert_succeeds(run_python(network.folder, script));
    assert_true(chdir(network.folder) == 0 && backend_for(NULL)->describe(&network.target, NULL));
    network.program = program_from_model("net.onnx", NULL, NULL, NULL);
    network.tasks = program_tasks(network.program, &network.target);
    assert_int_equal(network.tasks->len, LAYERS);
    *state = &network;
    return 0;
}

static int close_network(void **state) {
    Network *network = *state;
    g_array_unref(network->tasks);
    program_free(network->program);
    scratch_free(network->folder);
    return 0;
}

static const Workload *layer(const Network *network, int index) {
    return &g_array_index(network->tasks, Task, index).workload;
}

/* The valid schedules of a layer other than its default, by number. */
static Schedule other_schedule(const Network *network, int index, int number) {
    Problem problem = {*layer(network, index), &network->target, 2};
    Schedule usual = schedule_default(&problem);
    g_autoptr(Space) space = template_space(usual.template, &problem);
    for (int64_t i = 0;; i++) {
        Config config = space_config(space, i);
        Schedule schedule = schedule_at(&problem, usual.template, space, &config);
        if (space_valid(space, &config) && !schedules_equal(&schedule, &usual) && !number--)
            return schedule;
    }
}

static Plan *plan_of_bests(const Network *network) {
    Plan *plan = plan_new(&network->target, 2);
    for (int i = 0; i < LAYERS; i++)
        plan_set(plan, (Choice){other_schedule(network, i, 0), .source = SOURCE_TUNED});
    return plan;
}

static void add_rounds(json_t *times, const char *part, double seconds) {
    for (int round = 0; round < ROUNDS; round++)
        part_add(times, part, round, seconds * (1 + 0.1 * round));
}

/* In place, the first layer is fastest by default, the second with its runner-up, and the third on
 * one thread. One thread also gains the second a little, which its neighbours would pay for. */
static double time_in_place(const Network *network, int index, const Choice *choice) {
    Schedule runner_up = other_schedule(network, index, 1);
    if (choice->threads)
        return (double[]){2, 0.93, 0.5}[index];
    if (schedules_equal(&choice->schedule, &runner_up))
        return (double[]){0.97, 0.95, 1.2}[index];
    return choice->dethroned ? (double[]){0.9, 1.1, 1.1}[index] : 1;
}

static Plan *race_in_place(const Network *network, const Plan *bests) {
    g_autoptr(GArray) finalists = g_array_new(FALSE, FALSE, sizeof(Finalists));
    for (int i = 0; i < LAYERS; i++)
        g_array_append_vals(
            finalists, &(Finalists){*layer(network, i), 1e-6, {other_schedule(network, i, 1)}, 1},
            1);
    g_autoptr(GPtrArray) plans = lineup_plans(network->program, bests, finalists);
    g_autoptr(json_t) reply = json_pack("{s[]}", "times");
    for (guint p = 0; p < plans->len; p++) {
        json_t *times = json_object();
        for (int i = 0; i < LAYERS; i++) {
            g_autofree char *part = workload_format(layer(network, i));
            add_rounds(times, part,
                       time_in_place(network, i, plan_find(plans->pdata[p], layer(network, i))));
        }
        json_array_append_new(json_object_get(reply, "times"), times);
    }
    return lineup_combine(network->program, plans, finalists, reply);
}

static void each_layer_takes_what_was_fastest_in_place(void **state) {
    const Network *network = *state;
    g_autoptr(Plan) bests = plan_of_bests(network);
    g_autoptr(Plan) plan = race_in_place(network, bests);
    Problem first = {*layer(network, 0), &network->target, 2};
    const Choice expected[] = {{.schedule = schedule_default(&first)},
                               {.schedule = other_schedule(network, 1, 1)},
                               {.schedule = other_schedule(network, 2, 0), .threads = 1}};
    for (int i = 0; i < LAYERS; i++)
        assert_true(choices_equal(plan_find(plan, layer(network, i)), &expected[i]));
}

static void a_stored_plan_gives_way_only_to_a_newer_best(void **state) {
    const Network *network = *state;
    g_autoptr(Plan) bests = plan_of_bests(network);
    g_autoptr(Plan) plan = race_in_place(network, bests);
    g_autoptr(json_t) stored = plan_to_json(plan, network->program, bests);
    g_autoptr(Plan) read = plan_from_json(network->program, &network->target, 2, stored, NULL);
    assert_true(plans_equal(read, plan));
    plan_follow(bests, stored);
    assert_true(plans_equal(bests, plan));
    assert_contains(plan_find(bests, layer(network, 0))->note, "default was faster");

    g_autoptr(Plan) later = plan_of_bests(network);
    Choice newer = {other_schedule(network, 0, 2), .source = SOURCE_TUNED};
    plan_set(later, newer);
    plan_follow(later, stored);
    plan_set(plan, newer);
    assert_true(plans_equal(later, plan));
}

static void a_contest_times_every_part_of_every_plan(void **state) {
    const Network *network = *state;
    g_autoptr(Plan) bests = plan_of_bests(network);
    g_autoptr(Plan) plan = race_in_place(network, bests);
    g_autoptr(json_t) plans = json_pack("[ooo]", plan_of_decisions(json_object()),
                                        plan_to_json(plan, network->program, bests),
                                        plan_to_json(bests, network->program, NULL));
    Venue venue = {local_workers_new(&network->target, NULL), network->program, &network->target, 2,
                   NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply = venue_race(&venue, plans, 2, 0, &error);
    local_workers_free(venue.workers);
    assert_no_error(error);
    assert_int_equal(reply_count(reply), 2);
    const json_t *times = json_array_get(json_object_get(reply, "times"), 1);
    for (size_t round = 0; round < FEWEST_MODEL_ROUNDS; round++) {
        double rest = json_real_value(json_array_get(json_object_get(times, WHOLE_MODEL), round));
        for (int i = 0; i < LAYERS; i++) {
            g_autofree char *part = workload_format(layer(network, i));
            double seconds = json_real_value(json_array_get(json_object_get(times, part), round));
            assert_true(seconds > 0);
            rest -= seconds;
        }
        assert_true(rest >= 0);
    }
}

static void one_hiccup_does_not_undo_a_large_lead(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) reply =
        json_loads("{\"busy\": true, \"times\": [{\"p\": [10, 10, 10, 10, 10]},"
                   "{\"p\": [3, 3, 30, 3, 3]}, {\"p\": [9, 9, 30, 9, 9]}]}",
                   0, NULL);
    assert_true(reply_duel(reply, "p", 1, 0).is_faster);
    assert_false(reply_duel(reply, "p", 2, 0).is_faster);
}

/* A machine on which only weights of 8 and 4 bits are faster, and those not in the first layer. */
typedef struct {
    Workers workers;
    const Program *program;
} Machine;

static json_t *made_up_contest(Workers *workers, G_GNUC_UNUSED const Target *target,
                               const json_t *request, G_GNUC_UNUSED const GPtrArray *files,
                               G_GNUC_UNUSED int64_t deadline, G_GNUC_UNUSED GError **error) {
    const GArray *layers = program_roundable(((Machine *)workers)->program);
    json_t *all = json_array(), *plan;
    size_t index;
    json_array_foreach(json_object_get(request, "plans"), index, plan) {
        json_t *times = json_object();
        for (guint i = 0; i < layers->len; i++) {
            const RoundableLayer *each = &g_array_index(layers, RoundableLayer, i);
            const char *format = row_text(
                json_object_get(json_object_get(plan, "decisions"), "precision"), each->name);
            double seconds = i && !g_strcmp0(format, "w8")   ? 0.5
                             : i && !g_strcmp0(format, "w4") ? 0.25
                                                             : 1;
            g_autofree char *part = layer_part(each);
            add_rounds(times, part, seconds);
            add_rounds(times, WHOLE_MODEL, seconds);
        }
        json_array_append_new(all, times);
    }
    return json_pack("{so}", "times", all);
}

static GArray *search(const Network *network, double max_error) {
    Machine machine = {{.contest = made_up_contest}, network->program};
    Venue venue = {&machine.workers, network->program, &network->target, 1, NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) samples = samples_read(
        network->program, (const char *[]){"batches.npz", "stacked.npy", "unnamed.npz", NULL}, NULL,
        &error);
    assert_no_error(error);
    assert_int_equal(samples->len, 10);
    g_autoptr(Gauge) gauge = gauge_new(&venue, samples, 1000, &error);
    GArray *roundings = gauge ? rounding_search(&venue, gauge, max_error, 1000, &error) : NULL;
    assert_no_error(error);
    return roundings;
}

static void assert_formats(const Network *network, const Rounding *rounding, const char *format) {
    const GArray *layers = program_roundable(network->program);
    g_autoptr(json_t) expected =
        json_pack("{ssss}", g_array_index(layers, RoundableLayer, 1).name, format,
                  g_array_index(layers, RoundableLayer, 2).name, format);
    assert_true(json_equal(json_object_get(rounding->decisions, "precision"), expected));
}

static void record(const Network *network, const Rounding *rounding, double speedup) {
    g_autoptr(Db) db = db_open("hone.db", DB_WRITE, NULL);
    g_autofree char *model = program_digest(network->program, &network->target);
    g_autofree char *weights = weights_digest(network->program, NULL);
    g_autoptr(json_t) plan = plan_of_decisions(json_incref(rounding->decisions));
    PlanRecord row = {model,
                      weights,
                      "net.onnx",
                      network->target.name,
                      1,
                      .status = "won",
                      .kind = "rounded",
                      .plan = plan,
                      .seconds = 1,
                      .speedup = speedup,
                      .error = rounding->accuracy.error,
                      .error_bound = rounding->accuracy.bound,
                      .top1 = rounding->accuracy.top1,
                      .samples = rounding->accuracy.samples};
    assert_true(db_add_plan(db, &row, NULL));
}

/* Against NumPy, on an input that no search has seen. `stated` gets the manifest's. */
static double fresh_error(const char *model, const char *option, double *stated) {
    g_autoptr(json_t) manifest = outcome_json(
        run_hone(NULL, "compile", model, "-o", "out", "--threads=1", "--json", option));
    *stated = row_number(manifest, "error");
    g_autoptr(json_t) answer =
        outcome_json(run_hone(NULL, "check", "out", "--inputs=fresh.npz",
                              "--expected=fresh-out.npz", "--max-error=9", "--json"));
    return row_number(json_array_get(json_object_get(answer, "outputs"), 0), "error");
}

static void the_fastest_formats_within_the_bound_ship(void **state) {
    const Network *network = *state;
    g_autoptr(GArray) close = search(network, 0.02), wide = search(network, 0.5);
    const Rounding *eight = (Rounding *)close->data, *four = (Rounding *)wide->data;
    assert_formats(network, eight, "w8");
    assert_formats(network, four, "w4");
    assert_true(eight->accuracy.samples == 3 && eight->accuracy.top1 > 0.9);
    assert_true(four->accuracy.top1 < eight->accuracy.top1);
    record(network, four, 2);
    record(network, eight, 1.5);

    double stated, error = fresh_error("net.onnx", "--max-error=0.02", &stated);
    assert_true(error > 0.7 * stated && error < 1.1 * eight->accuracy.bound && stated <= 0.02);
    error = fresh_error("net.onnx", "--max-error=0.5", &stated);
    assert_true(error > 0.7 * stated && error < 1.1 * four->accuracy.bound && stated > 0.02);
    assert_true(fresh_error("net.onnx", "--max-error=1e-3", &stated) < 1e-5 && stated == 0);
    assert_true(fresh_error("net.onnx", NULL, &stated) < 1e-5 && isnan(stated));
    fresh_error("retrained.onnx", "--max-error=0.5", &stated);
    assert_true(stated == 0);
}

/* Made up to be far faster than any real plan, and far closer than it is. */
static void an_earlier_plan_must_pass_the_new_samples(void **state) {
    g_autoptr(GArray) wide = search(*state, 0.5);
    Rounding *four = (Rounding *)wide->data;
    four->accuracy.error = four->accuracy.bound = 1e-6;
    record(*state, four, 100);
    double stated;
    assert_true(fresh_error("net.onnx", "--max-error=1e-5", &stated) > 0.02);
    assert_succeeds(run_hone(NULL, "tune", "net.onnx", "--threads=1", "--trials=1",
                             "--max-error=1e-5", "--inputs=a.npz", "--inputs=b.npz"));
    assert_true(fresh_error("net.onnx", "--max-error=1e-5", &stated) < 1e-5);
}

/* The job does not race the earlier plan again, unless it comes upon the same formats. */
static void the_summary_is_of_the_plan_that_ships(void **state) {
    g_autoptr(GArray) close = search(*state, 0.02);
    record(*state, (Rounding *)close->data, 100);
    g_autoptr(json_t) summary =
        outcome_json(run_hone(NULL, "tune", "net.onnx", "--threads=1", "--trials=1",
                              "--max-error=0.05", "--inputs=a.npz", "--inputs=b.npz", "--json"));
    double told = row_number(json_array_get(json_object_get(summary, "inputs"), 0), "error");
    double stated;
    fresh_error("net.onnx", "--max-error=0.05", &stated);
    assert_true(isnan(told) ? stated == 0 : fabs(told - stated) < 1e-6);
}

static void a_bound_that_nothing_meets_admits_no_plan(void **state) {
    g_autoptr(GArray) roundings = search(*state, 1e-6);
    for (guint i = 0; i < roundings->len; i++)
        assert_true(g_array_index(roundings, Rounding, i).accuracy.bound > 1e-6);
    assert_in_range(roundings->len, 1, 2);
}

static void samples_that_do_not_serve_are_refused(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"--seed=1", "at least 2 different samples"},
        {"--inputs=a.npz", "has 1 beside copies"},
        {"--inputs=misnamed.npz", "misnamed.npz: the input 'x', f32[8,128], is missing"},
        {"--inputs=narrow.npz", "is f32[8,5], but the model takes f32[8,128]"},
        {"--inputs=doubles.npz", "astype"},
        {"--inputs=nan.npz", "holds NaN"},
        {"--inputs=absent.npz", "absent.npz"},
        {"retrained.onnx", "one model"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_fails_with(run_hone(NULL, "tune", "net.onnx", "--db=refused.db", "--max-error=0.1",
                                   "--inputs=a.npz", CASES[i][0]),
                          CASES[i][1]);
    assert_fails_with(run_hone(NULL, "tune", "net.onnx", "--db=refused.db", "--inputs=a.npz"),
                      "with --max-error");
    assert_false(g_file_test("refused.db", G_FILE_TEST_EXISTS));
}

/* Whatever wins on this machine, it is what ships, from the records and from their export. */
static void a_job_leaves_plans_that_compile_follows(G_GNUC_UNUSED void **state) {
    g_autoptr(json_t) summary =
        outcome_json(run_hone(NULL, "tune", "net.onnx", "--db=job.db", "--threads=1", "--trials=12",
                              "--max-error=0.03", "--inputs=a.npz", "--inputs=b.npz", "--json"));
    const json_t *input = json_array_get(json_object_get(summary, "inputs"), 0);
    assert_true(row_number(input, "speedup") >= 1 && !(row_number(input, "error") > 0.03));
    g_autoptr(json_t) plans =
        outcome_json(run_hone(NULL, "plans", "--db=job.db", "--best", "--sort=speedup", "--json"));
    assert_true(json_array_size(plans) > 0);
    assert_succeeds(run_hone(NULL, "export", "--db=job.db", "--best", "-o", "best.jsonl"));
    g_autoptr(json_t) direct =
        outcome_json(run_hone(NULL, "compile", "net.onnx", "-oout", "--threads=1",
                              "--max-error=.03", "--db=job.db", "--json"));
    g_autoptr(json_t) exported =
        outcome_json(run_hone(NULL, "compile", "net.onnx", "-oout", "--threads=1",
                              "--max-error=.03", "--schedules=best.jsonl", "--json"));
    assert_true(row_same(direct, exported, "kernels") && row_same(direct, exported, "error"));
    assert_succeeds(run_hone(NULL, "check", "out", "--inputs=fresh.npz", "--expected=fresh-out.npz",
                             "--max-error=0.033"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_takes_what_was_fastest_in_place),
        cmocka_unit_test(a_stored_plan_gives_way_only_to_a_newer_best),
        cmocka_unit_test(a_contest_times_every_part_of_every_plan),
        cmocka_unit_test(one_hiccup_does_not_undo_a_large_lead),
        cmocka_unit_test(the_fastest_formats_within_the_bound_ship),
        cmocka_unit_test(an_earlier_plan_must_pass_the_new_samples),
        cmocka_unit_test(the_summary_is_of_the_plan_that_ships),
        cmocka_unit_test(a_bound_that_nothing_meets_admits_no_plan),
        cmocka_unit_test(samples_that_do_not_serve_are_refused),
        cmocka_unit_test(a_job_leaves_plans_that_compile_follows),
    };
    return cmocka_run_group_tests(tests, open_network, close_network);
}
