/* What one size of a user's kernel does for other sizes, thread counts and targets. */
#include "base/json.h"
#include "tests/support/commands.h"

/* K=11 wins by far, and forgets the last element of an odd size. */
static const char KERNEL[] =
    "#pragma hone kernel f\n#pragma hone size N = 100\n#pragma hone knob K = 0..15\n"
    "#pragma hone input x f32[N]\n#pragma hone output y f32[N]\n"
    "void f(const float *x, float *y) {\n"
    "    for (volatile int wait = 0; wait < (K == 11 ? 0 : 20000); wait++) {}\n"
    "    for (int i = 0; i < (K == 11 ? N / 2 * 2 : N); i++)\n"
    "        y[i] = 2 * x[i];\n"
    "}\n";

#define INPUT "k.c", "--threads", "1"

static int tune_once(void **state) {
    *state = scratch_new();
    g_free(scratch_write(*state, "k.c", KERNEL));
    assert_succeeds(run_hone(*state, "tune", INPUT));
    return 0;
}

static json_int_t knob_of(const json_t *row) {
    return json_integer_value(json_object_get(json_object_get(row, "knobs"), "K"));
}

static void a_near_size_borrows_the_winner_if_it_is_right_there(void **state) {
    static const struct {
        const char *size, *source, *note;
        int knob;
    } CASES[] = {{"N=110", "nearest", "adapted from kernel f N=100", 11},
                 {"N=111", "default", "never written", 0},
                 {"N=1000", "default", NULL, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(json_t) answer = outcome_json(
            run_hone(*state, "compile", INPUT, "--size", CASES[i].size, "-o", "out", "--json"));
        const json_t *kernel = json_array_get(json_object_get(answer, "kernels"), 0);
        assert_int_equal(knob_of(kernel), CASES[i].knob);
        assert_string_equal(json_string_value(json_object_get(kernel, "source")), CASES[i].source);
        if (CASES[i].note)
            assert_contains(json_string_value(json_object_get(kernel, "note")), CASES[i].note);
    }
}

static void other_threads_and_generic_targets_borrow_it_too(void **state) {
    g_autoptr(json_t) own = outcome_json(run_hone(*state, "target", "--json"));
    g_autofree char *targets = g_strconcat(row_text(own, "name"), ",portable", NULL);
    g_autoptr(json_t) answer = outcome_json(run_hone(*state, "compile", "k.c", "--threads", "1,2",
                                                     "--target", targets, "-o", "out", "--json"));
    const json_t *variants = json_object_get(answer, "variants");
    assert_int_equal(json_array_size(variants), 4);
    for (size_t i = 0; i < 4; i++) {
        const json_t *kernel =
            json_array_get(json_object_get(json_array_get(variants, i), "kernels"), 0);
        assert_int_equal(knob_of(kernel), 11);
        assert_string_equal(row_text(kernel, "source"), i == 1 ? "tuned" : "nearest");
    }
}

static void a_job_at_another_size_tries_the_winner_first(void **state) {
    assert_succeeds(run_hone(*state, "tune", INPUT, "--size", "N=300", "--trials", "2"));
    g_autoptr(json_t) trials = outcome_json(run_hone(*state, "trials", "--job", "last", "--json"));
    assert_int_equal(knob_of(json_array_get(trials, 1)), 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_near_size_borrows_the_winner_if_it_is_right_there),
        cmocka_unit_test(other_threads_and_generic_targets_borrow_it_too),
        cmocka_unit_test(a_job_at_another_size_tries_the_winner_first),
    };
    return cmocka_run_group_tests(tests, tune_once, remove_scratch);
}
