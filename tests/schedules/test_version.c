/* What a template's version follows, and what it ignores. */
#include "schedules/templates/common.h"
#include "tests/support/testing.h"

static char *version_of(Template template, int64_t l2) {
    Target target;
    assert_true(target_generic("x86-64-v3", &target));
    target.l2 = l2;
    Problem problem = {.target = &target, .threads = 1};
    assert_true(workload_parse("dense m=512 n=2048 k=2048", &problem.workload, NULL));
    return template_version(&template, &problem);
}

static void assert_new_version(Template changed) {
    g_autofree char *before = version_of(GEMM_TEMPLATE, 1 << 20);
    g_autofree char *after = version_of(changed, 1 << 20);
    assert_string_not_equal(before, after);
}

static void add_another_value(const Problem *problem, Space *space) {
    GEMM_TEMPLATE.add_knobs(problem, space);
    Knob *unroll = &space->knobs[UNROLL];
    unroll->values[unroll->count - 1] *= 2;
}

static void choose_another_default(Schedule *schedule) {
    GEMM_TEMPLATE.choose_default(schedule);
    schedule->knobs[UNROLL] /= 2;
}

static bool valid_but_for_one_tile(const Schedule *schedule) {
    return GEMM_TEMPLATE.valid(schedule) &&
           !(schedule->knobs[TILE_ROWS] == 5 && schedule->knobs[TILE_VECTORS] == 2);
}

static void it_follows_the_source(G_GNUC_UNUSED void **state) {
    Template changed = GEMM_TEMPLATE;
    changed.file = "batch_gemm.c";
    assert_new_version(changed);
}

static void it_follows_a_knobs_values(G_GNUC_UNUSED void **state) {
    Template changed = GEMM_TEMPLATE;
    changed.add_knobs = add_another_value;
    assert_new_version(changed);
}

static void it_follows_the_default(G_GNUC_UNUSED void **state) {
    Template changed = GEMM_TEMPLATE;
    changed.choose_default = choose_another_default;
    assert_new_version(changed);
}

static void it_follows_a_constraint(G_GNUC_UNUSED void **state) {
    Template changed = GEMM_TEMPLATE;
    changed.valid = valid_but_for_one_tile;
    assert_new_version(changed);
}

static void it_ignores_features_and_the_machines_caches(G_GNUC_UNUSED void **state) {
    Template plain = GEMM_TEMPLATE;
    plain.features = NULL;
    g_autofree char *small = version_of(GEMM_TEMPLATE, 256 << 10);
    g_autofree char *large = version_of(plain, 2 << 20);
    assert_string_equal(small, large);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_the_source),
        cmocka_unit_test(it_follows_a_knobs_values),
        cmocka_unit_test(it_follows_the_default),
        cmocka_unit_test(it_follows_a_constraint),
        cmocka_unit_test(it_ignores_features_and_the_machines_caches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
