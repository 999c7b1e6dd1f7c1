/* Generated schedules against the interpreter, on seeded random formulas and knobs, in every form
 * and for each instruction set that this machine runs or emulates. HONE_TEST_ROUNDS asks for more
 * cases, and HONE_TEST_SEED for others. */
#include "measure/runner.h"
#include "schedules/nest/workload.h"
#include "schedules/template.h"
#include "tests/support/nest_cases.h"
#include "tests/support/properties.h"
#include "tests/support/random_formulas.h"
#include "tests/support/testing.h"

#include <math.h>

enum { CASES = 6, VARIANTS = 4 };

typedef enum { FORM_TUNING, FORM_SHIPPING, FORM_FREE, FORMS } Form;

typedef struct {
    char *text;
    Form form;
    Space *space;
    Config config;
    Schedule schedule;
} Case;

static Case pick_case(Problem problem, char *text, Form form, GRand *random) {
    problem.workload = workload_of_formula(text);
    Case test = {text, form, .space = template_space(&NEST_TEMPLATE, &problem)};
    test.config = pick_config(test.space, NULL, random);
    test.schedule = schedule_at(&problem, &NEST_TEMPLATE, test.space, &test.config);
    return test;
}

static void assert_right(const Case *test, const Schedule *schedule, const Workload *workload,
                         const Measurement *result) {
    if (measurement_ok(result))
        return;
    g_autoptr(json_t) knobs = schedule_knobs(schedule);
    g_autofree char *text = json_dumps(knobs, 0), *loops = schedule_describe(schedule);
    g_autofree char *sizes = workload_format(workload);
    fprintf(stderr, "%s\n%s%s\n", test->text, loops, text);
    fail_msg("in form %d on %d threads, at %s: %s", test->form, schedule->problem.threads,
             strrchr(sizes, '}'), result->message);
}

/* Only the forms that ship compute a sum again as written, when an infinity is among its factors.
 */
static double outlier_for(const Case *test, int variant) {
    return variant == 1                                                                ? NAN
           : variant == 2 && (test->form != FORM_TUNING || !strstr(test->text, "sum")) ? INFINITY
                                                                                       : 0;
}

static void run_case(Runner *runner, const Case *test, const char *library, GRand *random) {
    for (int variant = 0; variant < VARIANTS; variant++) {
        g_autoptr(GError) error = NULL;
        const Problem *problem = &test->schedule.problem;
        Workload workload = test->form == FORM_FREE && variant
                                ? workload_resized(problem->workload, random)
                                : problem->workload;
        g_autoptr(Fixture) fixture = fixture_new(&workload, false, NULL, &error);
        assert_no_error(error);
        /* The last run is checked as a job checks it, which tests the plain loops too. */
        if (test->form != FORM_SHIPPING || variant < VARIANTS - 1)
            fixture_interpret(fixture, &workload, outlier_for(test, variant), random);
        Measurement result;
        assert_true(
            runner_use(runner, fixture, (Candidate){&test->schedule, library}, &result, &error));
        assert_right(test, &test->schedule, &workload, &result);
        for (int i = 0; i < VARIANTS && test->form == FORM_TUNING; i++) {
            Config config = pick_config(test->space, &test->config, random);
            Schedule other = schedule_at(problem, &NEST_TEMPLATE, test->space, &config);
            assert_true(runner_check(runner, (Candidate){&other, library}, &result, &error));
            assert_right(test, &other, &workload, &result);
        }
        runner_stop(runner);
    }
}

/* Every third case is from the list, in turn. */
static void run_round(Toolchain *toolchain, Runner *runner, Problem problem, GRand *random) {
    static size_t listed;
    Case cases[CASES];
    Build builds[CASES];
    for (int i = 0; i < CASES; i++) {
        char *text =
            i % 3 ? random_formula(random) : g_strdup(RARE_FORMULAS[listed++ % RARE_FORMULA_COUNT]);
        const Case *test = &cases[i];
        cases[i] = pick_case(problem, text, (Form)g_rand_int_range(random, 0, FORMS), random);
        SourceForm form = {.name = CANDIDATE_NAME,
                           .free = test->form == FORM_FREE
                                       ? workload_free_keys(&test->schedule.problem.workload)
                                       : 0,
                           .tuning = test->form == FORM_TUNING,
                           .reference = test->form == FORM_SHIPPING};
        builds[i] = (Build){.kind = BUILD_LIBRARY,
                            .source = schedule_source(&test->schedule, &form),
                            .flags = (const char *const *)schedule_flags(&test->schedule)};
    }
    assert_true(toolchain_build(toolchain, builds, CASES, NULL));
    for (int i = 0; i < CASES; i++) {
        if (!builds[i].path)
            fail_msg("%s\n%.600s", cases[i].text, builds[i].problem);
        run_case(runner, &cases[i], builds[i].path, random);
        space_free(cases[i].space);
        g_free(cases[i].text);
        g_free((char *)builds[i].source);
        g_strfreev((char **)builds[i].flags);
        build_clear(&builds[i]);
    }
}

typedef struct {
    const char *target, *compiler;
    const char *const *emulator;
    int threads, rounds;
} Machine;

static void test_machine(void **state) {
    const Machine *machine = *state;
    Target target;
    assert_true(target_generic(machine->target, &target));
    target.l1 /= 8; /* so that small formulas have all the choices of large ones */
    target.l2 /= 64;
    g_autoptr(Device) device =
        open_test_device(&target, machine->compiler, machine->emulator, machine->threads);
    g_autoptr(Runner) runner = runner_new(device);
    g_autoptr(GRand) random = test_random_new(machine->target, machine->compiler);
    for (int round = 0; round < machine->rounds * number_from("HONE_TEST_ROUNDS", 1); round++)
        run_round(device->toolchain, runner,
                  (Problem){.target = &target, .threads = machine->threads}, random);
}

/* Defaults are computed, not searched for, so nothing else would notice an invalid one. */
static void test_every_default_is_valid_and_has_finite_features(G_GNUC_UNUSED void **state) {
    static const char *const TARGETS[] = {"x86-64-v4", "x86-64-v3", "aarch64", "portable"};
    g_autoptr(GRand) random = g_rand_new_with_seed(number_from("HONE_TEST_SEED", 1));
    for (size_t i = 0; i < 150 * (size_t)number_from("HONE_TEST_ROUNDS", 1); i++) {
        Target target;
        assert_true(target_generic(TARGETS[i % 4], &target));
        g_autofree char *text =
            i < RARE_FORMULA_COUNT ? g_strdup(RARE_FORMULAS[i]) : random_formula(random);
        Problem problem = {workload_of_formula(text), &target, g_rand_int_range(random, 1, 9)};
        g_autoptr(Space) space = template_space(&NEST_TEMPLATE, &problem);
        float features[MAX_FEATURES];
        space->features(space, &space->start, features);
        bool finite = true;
        for (int feature = 0; feature < space->feature_count; feature++)
            finite &= isfinite(features[feature]);
        if (!space_valid(space, &space->start) || !finite || fabsf(features[0] - 1) > 1e-3)
            fail_msg("%s on %s, with a guess of %g", text, target.name, features[0]);
    }
}

/* Its middle stage has 2^34 elements, which neither a schedule nor the plain loops may keep. */
static void test_a_stage_larger_than_memory_is_never_whole(G_GNUC_UNUSED void **state) {
    Target target;
    assert_true(target_generic("x86-64-v3", &target));
    Problem problem = {workload_of_formula(
                           "size N = 131072; input p f32[N]; let r[i < N][j < N] = p[i] - p[j];"
                           "output y[i < N] = sum[j < N](r[i][j]) / max[j < N](r[i][j] * r[i][j])"),
                       &target, 2};
    g_autoptr(Space) space = template_space(&NEST_TEMPLATE, &problem);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20; i++) {
        Config config = i ? pick_config(space, NULL, random) : space->start;
        Schedule schedule = schedule_at(&problem, &NEST_TEMPLATE, space, &config);
        g_autofree char *loops = schedule_describe(&schedule);
        g_autofree char *source =
            schedule_source(&schedule, &(SourceForm){.name = "kernel", .reference = true});
        assert_false(g_regex_match_simple("^r\\[i, j\\]: [^;]*$", loops, G_REGEX_MULTILINE, 0));
        assert_null(strstr(source, "17179869184"));
    }
}

int main(void) {
#define MACHINE(name, ...)                                                                         \
    {                                                                                              \
        name, test_machine, NULL, NULL, &(Machine) {                                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_default_is_valid_and_has_finite_features),
        cmocka_unit_test(test_a_stage_larger_than_memory_is_never_whole),
        MACHINE("avx512", "x86-64-v4", "cc", NULL, 2, 3),
        MACHINE("avx2", "x86-64-v3", "x86_64-linux-gnu-gcc", X86_EMULATOR, 2, 3),
        MACHINE("avx2 with clang", "x86-64-v3", "clang", NULL, 1, 1),
        MACHINE("neon", "aarch64", "aarch64-linux-gnu-gcc", ARM_EMULATOR, 1, 1),
        MACHINE("portable", "portable", "cc", NULL, 3, 1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
