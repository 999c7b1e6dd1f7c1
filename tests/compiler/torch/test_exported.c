/* Compiles the .pt2 files that `make torch-fixtures` writes, and compares them with eager PyTorch.
 */
#include "compiler/program.h"
#include "tests/support/fixtures.h"

#include <string.h>

#define FOLDER "tests/compiler/torch/exported"

/* NAME.FORM */
static Fixture open_fixture(const char *stem) {
    g_autofree char *path = g_strdup_printf(FOLDER "/%s.pt2", stem);
    return fixture_open(path, NULL);
}

static void matches_pytorch(void **stem) {
    g_auto(Fixture) fixture = open_fixture(*stem);
    if (g_str_has_prefix(*stem, "f64"))
        fixture.tolerance = 1e-13;
    if (g_str_has_prefix(*stem, "max_pool1d"))
        fixture.tolerance = 0;
    if (g_str_has_prefix(*stem, "noise")) { /* statistics of another generator's samples */
        fixture.tolerance = 0.06;
        folder_seed(fixture.folder, 1);
    }
    assert_matches(&fixture);
}

static void matches_pytorch_at_other_sizes(void **stem) {
    g_auto(Fixture) fixture = open_fixture(*stem);
    assert_matches(&fixture);
    g_autofree char *other =
        g_strdup_printf(FOLDER "/%.*s_1.npz", (int)strcspn(*stem, "."), (char *)*stem);
    fixture_load(&fixture, other);
    assert_matches(&fixture);
}

static void sizes_are_held_to_the_export_when_running(G_GNUC_UNUSED void **state) {
    g_auto(Fixture) fixture = open_fixture("related_sizes.exported");
    arrays_find(fixture.inputs, "inputs_2")->shape[0] = 3;
    g_autoptr(GError) error = NULL;
    assert_false(folder_bind(fixture.folder, fixture.inputs, &error) &&
                 folder_run(fixture.folder, NULL, &error));
    assert_contains(error->message, "input 'inputs_2' is not related");
}

static void assert_run_fails(const Fixture *fixture, const char *message) {
    g_autoptr(GError) error = NULL;
    assert_false(folder_bind(fixture->folder, fixture->inputs, &error) &&
                 folder_run(fixture->folder, NULL, &error));
    assert_contains(error->message, message);
}

static void each_input_is_held_to_its_own_guard(void **stem) {
    bool strict = g_str_has_suffix(*stem, "strict"); /* keeps int(n * 0.7) free, unless it is 1 */
    const struct {
        const char *input;
        int64_t size;
        const char *guard;
    } CASES[] = {{"x", 8, "% 8) != 0"},           {"x_1", strict ? 2 : 8, "math.trunc(0.7*"},
                 {"batch_a_b_0", 2, "% 2) != 0"}, {"batch_3", 2, "% 2) != 0"},
                 {"pair_second", 2, "% 2) != 0"}, {"rest_0", 2, "% 2) != 0"}};
    g_auto(Fixture) fixture = open_fixture(*stem);
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        int64_t *size = arrays_find(fixture.inputs, CASES[i].input)->shape, good = *size;
        *size = CASES[i].size;
        assert_run_fails(&fixture, CASES[i].guard);
        *size = good;
        assert_matches(&fixture);
    }
    fixture_load(&fixture, FOLDER "/branches_1.npz");
    assert_matches(&fixture);
}

static void a_number_is_held_to_its_guard_and_range(G_GNUC_UNUSED void **state) {
    g_auto(Fixture) fixture = open_fixture("counted.exported");
    assert_matches(&fixture);
    int64_t *count = arrays_find(fixture.inputs, "inputs_1")->data;
    *count = 6;
    assert_run_fails(&fixture, "% 3) != 0");
    *count = -1;
    assert_run_fails(&fixture, "from 0 to");
}

static void negative_indices_fail_where_pytorch_raises(G_GNUC_UNUSED void **state) {
    g_auto(Fixture) fixture = open_fixture("positions.exported");
    for (int i = 1; i <= 10; i++) {
        g_autofree char *name = g_strdup_printf("inputs_%d", i);
        int64_t *index = arrays_find(fixture.inputs, name)->data;
        index[1] = -1;
        assert_run_fails(&fixture, "an index is out of range");
        index[1] = 0;
    }
    assert_matches(&fixture);
}

static char *workloads_of(const char *path) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Program) program = program_from_model(path, NULL, NULL, &error);
    assert_no_error(error);
    g_autoptr(GArray) tasks = program_tasks(program, &(Target){0});
    GString *text = g_string_new("");
    for (guint i = 0; i < tasks->len; i++) {
        g_autofree char *workload = workload_format(&g_array_index(tasks, Task, i).workload);
        g_string_append_printf(text, "%s\n", workload);
    }
    return g_string_free(text, FALSE);
}

static void attention_is_one_kernel_in_both_forms(G_GNUC_UNUSED void **state) {
    g_autofree char *exported = workloads_of(FOLDER "/encoder.exported.pt2");
    g_autofree char *decomposed = workloads_of(FOLDER "/encoder.decomposed.pt2");
    assert_string_equal(decomposed, exported);
    assert_contains(exported, "attention b=1 heads=2 m=100 n=100 k=8 mask=1\n");
    assert_contains(exported, "attention b=1 heads=2 m=100 n=100 k=8\n");
}

#define FIXTURE(stem)                                                                              \
    { stem, matches_pytorch, NULL, NULL, stem }
#define RESIZED(stem)                                                                              \
    { stem, matches_pytorch_at_other_sizes, NULL, NULL, stem }

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE("promotion.exported"),
        FIXTURE("f64_constants.exported"),
        FIXTURE("max_pool1d.exported"),
        FIXTURE("pools.exported"),
        FIXTURE("images.exported"),
        FIXTURE("in_place.exported"),
        FIXTURE("in_place.decomposed"),
        FIXTURE("indexing.exported"),
        FIXTURE("whole_steps.exported"),
        FIXTURE("attention_with_nan.exported"),
        FIXTURE("weights.exported"),
        FIXTURE("layers.exported"),
        FIXTURE("layers.decomposed"),
        FIXTURE("sequences.exported"),
        FIXTURE("encoder.decomposed"),
        FIXTURE("spectra.exported"),
        FIXTURE("spectra.decomposed"),
        FIXTURE("boxes.exported"),
        FIXTURE("noise.exported"),
        RESIZED("run_time_sizes.exported"),
        RESIZED("guarded.exported"),
        RESIZED("control.exported"),
        RESIZED("related_sizes.exported"),
        cmocka_unit_test(sizes_are_held_to_the_export_when_running),
        cmocka_unit_test_prestate(each_input_is_held_to_its_own_guard, "branches.exported"),
        cmocka_unit_test_prestate(each_input_is_held_to_its_own_guard, "branches.strict"),
        cmocka_unit_test(a_number_is_held_to_its_guard_and_range),
        cmocka_unit_test(negative_indices_fail_where_pytorch_raises),
        cmocka_unit_test(attention_is_one_kernel_in_both_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
