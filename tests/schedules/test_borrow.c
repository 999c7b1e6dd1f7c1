/* Schedules that won on one thread, or on a like target, as another problem gets them. */
#include "schedules/template.h"
#include "tests/support/testing.h"

#include <math.h>

enum { THREADS = 8 };

static Problem problem_of(const char *text, const char *name, Target *target, int threads) {
    Problem problem = {.target = target, .threads = threads};
    assert_true(target_generic(name, target) && workload_parse(text, &problem.workload, NULL));
    return problem;
}

/* The default with its blocks as large as they go: fine for one thread, and useless for more. */
static Schedule in_one_piece(const Problem *problem) {
    const Template *template = schedule_default(problem).template;
    g_autoptr(Space) space = template_space(template, problem);
    Config config = space->start;
    for (int i = 0; i < space->knob_count; i++) {
        Config larger = config;
        larger.choice[i] = space->knobs[i].count - 1;
        if (g_str_has_prefix(space->knobs[i].name, "block") && space_valid(space, &larger))
            config = larger;
    }
    return schedule_at(problem, template, space, &config);
}

static int64_t knob(const Schedule *schedule, const char *name) {
    g_autoptr(json_t) knobs = schedule_knobs(schedule);
    return row_integer(knobs, name);
}

static int64_t pieces(int64_t total, int64_t piece) {
    return (total + piece - 1) / piece;
}

static void a_product_keeps_its_tile_and_gives_every_thread_work(G_GNUC_UNUSED void **state) {
    Target target;
    Problem one = problem_of("dense m=256 n=768 k=512", "x86-64-v3", &target, 1), many = one;
    many.threads = THREADS;
    g_autoptr(json_t) knobs = json_pack("{si si si si}", "tile_rows", 4, "tile_vectors", 3,
                                        "block_tiles", 64, "block_panels", 96);
    Schedule lent, borrowed;
    assert_true(schedule_adapt(&one, "gemm", knobs, &lent));
    assert_true(schedule_borrow(&many, &lent, &borrowed));
    assert_int_equal(knob(&borrowed, "tile_rows"), 4);
    assert_int_equal(knob(&borrowed, "tile_vectors"), 3);
    int64_t chunks = pieces(256 / 4, knob(&borrowed, "block_tiles")) *
                     pieces(768 / 24, knob(&borrowed, "block_panels"));
    assert_in_range(chunks, 3 * THREADS, 16 * THREADS);
}

static void a_nest_is_cut_into_parts(G_GNUC_UNUSED void **state) {
    Target target;
    Problem one =
        problem_of("einsum ab,bc->ac a=512 b=256 c=512 dtype=f64", "x86-64-v3", &target, 1);
    Problem many = {one.workload, &target, THREADS};
    Schedule lent = in_one_piece(&one), borrowed, adapted;
    g_autoptr(json_t) knobs = schedule_knobs(&lent);
    assert_true(schedule_adapt(&many, "nest", knobs, &adapted));
    assert_true(schedule_borrow(&many, &lent, &borrowed));
    g_autoptr(Space) space = template_space(&NEST_TEMPLATE, &many);
    float before[MAX_FEATURES], after[MAX_FEATURES];
    Config plain = schedule_config(&adapted, space), cut = schedule_config(&borrowed, space);
    space->features(space, &plain, before);
    space->features(space, &cut, after);
    assert_true(after[0] > 3 * before[0]);
}

/* What borrowing relies on. */
static void every_templates_features_end_with_its_division(G_GNUC_UNUSED void **state) {
    g_autoptr(GArray) workloads = workload_read_file("tests/schedules/every_template.txt", NULL);
    Target target;
    assert_true(target_generic("x86-64-v3", &target));
    for (guint i = 0; i < workloads->len; i++) {
        Problem problem = {g_array_index(workloads, Workload, i), &target, 7};
        const Template *templates[MAX_TEMPLATES];
        for (int t = problem_templates(&problem, templates); t-- > 0;) {
            g_autoptr(Space) space = template_space(templates[t], &problem);
            float features[MAX_FEATURES];
            space->features(space, &space->start, features);
            double chunks = roundf(7 * exp2f(features[space->feature_count - 2]));
            if (!space->guesses)
                assert_float_equal(features[space->feature_count - 1],
                                   chunks / (7 * ceil(chunks / 7)), 1e-4);
        }
    }
}

static void only_targets_with_the_same_vectors_lend(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *workload, *lender, *borrower;
        bool lends;
    } CASES[] = {{"dense m=64 n=96 k=128", "avx512vnni", "x86-64-v4", true},
                 {"dense m=64 n=96 k=128", "avxvnni", "x86-64-v3", true},
                 {"dense m=64 n=96 k=128", "avx512", "x86-64-v3", false},
                 {"dense m=64 n=96 k=128", "neon", "portable", false},
                 {"dense m=64 n=96 k=128 dtype=u8", "avx512", "x86-64-v4", true},
                 {"dense m=64 n=96 k=128 dtype=u8", "avx512vnni", "x86-64-v4", false}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        Target own;
        Problem problem = problem_of(CASES[i].workload, CASES[i].borrower, &own, 1);
        Target theirs = own;
        theirs.isa = isa_find(CASES[i].lender);
        Schedule lent = in_one_piece(&(Problem){problem.workload, &theirs, 1}), borrowed;
        assert_int_equal(schedule_borrow(&problem, &lent, &borrowed), CASES[i].lends);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_keeps_its_tile_and_gives_every_thread_work),
        cmocka_unit_test(a_nest_is_cut_into_parts),
        cmocka_unit_test(every_templates_features_end_with_its_division),
        cmocka_unit_test(only_targets_with_the_same_vectors_lend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
