#include "compiler/emit/compile.h"
#include "compiler/folder/folder.h"
#include "compiler/plan/coverage.h"
#include "compiler/plan/records.h"
#include "compiler/program_graph.h"
#include "compiler/readers/overrides.h"
#include "measure/backends/cpu/host.h"
#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

#define WORKLOAD "dense m=64 n=96 k=128"

typedef struct {
    const char *workload, *target;
    int threads;
    const char *compiler, *version, *knobs; /* NULL for what is current */

    ScheduleSource source;
    bool stale;
    const char *note;
} Case;

static const Case CASES[] = {
    {WORKLOAD, "portable", 1, .source = SOURCE_TUNED},
    {WORKLOAD, "portable", 1, .compiler = "old cc", .stale = true, .note = "tuned with old cc"},
    {WORKLOAD, "portable", 1, .version = "0", .stale = true, .note = "template has changed"},
    {WORKLOAD, "portable", 2, .source = SOURCE_NEAREST, .note = "from the winner with --threads 2"},
    {WORKLOAD, "aarch64", 1, .source = SOURCE_DEFAULT, .note = "target aarch64, not portable"},
    {WORKLOAD, "portable", 1, .knobs = "{\"vanished\": 3}", .source = SOURCE_DEFAULT,
     .note = "does not apply"},
    {"dense m=80 n=96 k=128", "portable", 1, .source = SOURCE_NEAREST, .note = "from dense m=80"},
    {WORKLOAD " act=relu", "portable", 1, .source = SOURCE_NEAREST, .note = "act=relu"},
    {"dense m=128 n=96 k=128", "portable", 1, .source = SOURCE_DEFAULT},
    {"dense m=80 n=96 k=128", "portable", 2, .source = SOURCE_NEAREST,
     .note = "m=80 n=96 k=128 with --threads 2"},
    {"dense m=2048 n=960 k=128", "portable", 1, .source = SOURCE_DEFAULT},
};

static Schedule other_than_default(const Problem *problem) {
    const Template *template = schedule_default(problem).template;
    g_autoptr(Space) space = template_space(template, problem);
    Config config = space->start;
    for (int knob = 0; config_equal(&config, &space->start) || !space_valid(space, &config);
         knob++) {
        assert_true(knob < space->knob_count);
        config = space->start;
        config.choice[knob] = (config.choice[knob] + 1) % space->knobs[knob].count;
    }
    return schedule_at(problem, template, space, &config);
}

/* Records a schedule other than the default, and returns its knobs. */
static json_t *record(Db *db, const Case *given) {
    Target target;
    Problem problem = {.target = &target, .threads = given->threads};
    assert_true(target_generic(given->target, &target));
    assert_true(workload_parse(given->workload, &problem.workload, NULL));
    Schedule schedule = other_than_default(&problem);
    const Template *template = schedule.template;
    g_autofree char *version = template_version(template, &problem);
    Trial best = {.key = {given->workload, given->target, given->threads},
                  .template = template_name(template),
                  .template_version = given->version ?: version,
                  .knobs =
                      given->knobs ? json_loads(given->knobs, 0, NULL) : schedule_knobs(&schedule),
                  .compiler = given->compiler ?: "cc",
                  .flags = "",
                  .status = "ok",
                  .seconds = 1e-3,
                  .speedup = 1.5};
    g_autoptr(GError) error = NULL;
    if (db_add_target(db, &target, &error))
        db_set_best(db, &best, &error);
    assert_no_error(error);
    return best.knobs;
}

static void check(const Case *given) {
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *path = g_build_filename(scratch, "hone.db", NULL);
    g_autoptr(Db) db = db_open(path, DB_WRITE, NULL);
    g_autoptr(json_t) recorded = record(db, given);
    Target target;
    Workload workload;
    assert_true(target_generic("portable", &target) && workload_parse(WORKLOAD, &workload, NULL));
    g_autoptr(Program) program = program_from_workloads(&workload, 1, NULL);
    g_autoptr(Plan) plan = plan_from_records(program, &target, 1, db, "cc", NULL, NULL);
    const Choice *choice = plan_find(plan, &workload);
    assert_int_equal(plan_check_tuned(plan, program, NULL), given->source == SOURCE_TUNED);
    assert_int_equal(choice->source, given->source);
    assert_int_equal(choice->stale, given->stale);
    if (given->note)
        assert_contains(choice->note, given->note);
    else
        assert_null(choice->note);
    g_autoptr(json_t) knobs = schedule_knobs(&choice->schedule);
    assert_true(given->source != SOURCE_TUNED || json_equal(knobs, recorded));
}

static void test_each_record_applies_or_says_why_not(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        check(&CASES[i]);
}

/* The plan of one dense layer, for 1 row and for 256. `db` may be NULL. */
static Plan *plan_two_sizes(const Target *target, Db *db, int k, const Choice *choices[2]) {
    g_auto(Sketch) s = sketch_new(0);
    g_autofree char *x = g_strdup_printf("rows,%d", k), *w = g_strdup_printf("768,%d", k);
    build_dense(s.b, sketch_input(&s, x), sketch_weights(&s, w));
    g_autoptr(InputOverrides) overrides =
        overrides_parse(&(ModelOptions){.dims = (const char *[]){"rows=1,256", NULL}}, NULL);
    g_autoptr(GPtrArray) samples = overrides_samples(overrides, s.graph);
    Program program = {.graph = s.graph, .samples = samples};
    Plan *plan = db ? plan_from_records(&program, target, 1, db, "cc", NULL, NULL)
                    : plan_default(&program, target, 1);
    plan_complete(plan, &program);
    g_autoptr(GArray) tasks = program_tasks(&program, target);
    assert_int_equal(tasks->len, 2);
    for (int i = 0; i < 2; i++)
        choices[i] = plan_find(plan, &g_array_index(tasks, Task, i).workload);
    return plan;
}

/* As in a decoder, where a single row would by default take another template. */
static void test_untuned_sizes_of_a_layer_share_their_packed_weights(G_GNUC_UNUSED void **state) {
    const char *const TARGETS[] = {"x86-64-v3", "x86-64-v4", "aarch64"};
    for (size_t i = 0; i < G_N_ELEMENTS(TARGETS); i++) {
        Target target;
        const Choice *choices[2];
        assert_true(target_generic(TARGETS[i], &target));
        G_GNUC_UNUSED g_autoptr(Plan) plan = plan_two_sizes(&target, NULL, 768, choices);
        assert_true(schedule_packs_alike(&choices[0]->schedule, &choices[1]->schedule));
    }
}

/* Its packing is a panel as wide as the registers allow, which leaves room for a single row. */
static void test_many_rows_do_not_follow_a_schedule_tuned_for_one(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    g_autofree char *path = g_build_filename(scratch, "hone.db", NULL);
    g_autoptr(Db) db = db_open(path, DB_WRITE, NULL);
    json_decref(record(db, &(Case){.workload = "dense m=1 n=768 k=32", "x86-64-v3", 1}));
    Target target;
    const Choice *choices[2];
    assert_true(target_generic("x86-64-v3", &target));
    G_GNUC_UNUSED g_autoptr(Plan) plan = plan_two_sizes(&target, db, 32, choices);
    assert_int_equal(choices[0]->source, SOURCE_TUNED);
    Schedule alone = schedule_default(&choices[1]->schedule.problem);
    assert_memory_equal(choices[1]->schedule.knobs, alone.knobs, sizeof alone.knobs);
}

static void test_a_plan_made_by_hand_is_compiled(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    Target target;
    Problem problem = {.target = &target, .threads = 1};
    assert_true(host_target(&target, NULL) && workload_parse(WORKLOAD, &problem.workload, NULL));
    g_autoptr(Program) program = program_from_workloads(&problem.workload, 1, NULL);
    g_autoptr(Plan) plan = plan_new(&target, 1);
    CompileOptions options = {.folder = scratch, .name = "model"};
    g_autoptr(GError) error = NULL;
    assert_null(program_compile(program, plan, &options, &error));
    assert_contains(error->message, "no schedule for " WORKLOAD);
    g_clear_error(&error);

    Schedule schedule = other_than_default(&problem);
    plan_set(plan, (Choice){.schedule = schedule, .source = SOURCE_TUNED});
    json_decref(program_compile(program, plan, &options, &error));
    assert_no_error(error);
    g_autoptr(Folder) folder = folder_open(scratch, &error);
    assert_no_error(error);
    const json_t *kernel = json_array_get(folder_list(folder, "kernels"), 0);
    g_autoptr(json_t) knobs = schedule_knobs(&schedule);
    assert_true(json_equal(json_object_get(kernel, "knobs"), knobs));
    assert_string_equal(json_string_value(json_object_get(kernel, "source")), "tuned");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_record_applies_or_says_why_not),
        cmocka_unit_test(test_untuned_sizes_of_a_layer_share_their_packed_weights),
        cmocka_unit_test(test_many_rows_do_not_follow_a_schedule_tuned_for_one),
        cmocka_unit_test(test_a_plan_made_by_hand_is_compiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
