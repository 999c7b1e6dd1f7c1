/* `hone check`, on a model that returns twice a vector and one more than some integers. */
#include "tests/support/scripts.h"

#include <unistd.h>

static const char FIXTURES[] =
    "import numpy as np, onnx, onnx.parser\n"
    "onnx.save(onnx.parser.parse_model('''<ir_version: 8, opset_import: [\"\": 16]>\n"
    "    g (float[n] x, int64[2] k) => (float[n] y, int64[2] j) {\n"
    "    y = Add(x, x) one = Constant<value = int64 {1}>() j = Add(k, one) }'''), 'm.onnx')\n"
    "x, k = np.array([1.5, 2, np.nan, np.inf], 'f4'), np.array([1, 2**60])\n"
    "y, j = 2 * x, k + 1\n"
    "np.save('x', x); np.save('k', k); np.save('y', y)\n"
    "np.savez('in', x=x, k=k); np.savez('out', y=y, j=j); np.savez('unnamed', y, j)\n"
    "np.savez('both', x=np.zeros(2, 'f4'), k=k, y=np.zeros(2), j=j)\n"
    "for name, changes in dict(near=dict(y=y * 1.25), nan=dict(y=y[[0, 1, 0, 3]]),\n"
    "        sign=dict(y=y * [1, 1, 1, -1]), count=dict(j=j + [0, 1]), shape=dict(y=y[None]),\n"
    "        extra=dict(z=y)).items():\n"
    "    np.savez(name, **dict(y=y, j=j) | changes)\n"
    "np.savez('missing', y=y)\n";

#define check(...) run_hone(NULL, "check", "out", __VA_ARGS__)

static int compile_fixtures(void **state) {
    *state = scratch_new();
    assert_succeeds(run_python(*state, "-c", FIXTURES));
    assert_succeeds(run_hone(*state, "compile", "m.onnx", "-o", "out", "--threads=1"));
    return chdir(*state);
}

static void right_outputs_pass_in_every_form(G_GNUC_UNUSED void **state) {
    g_autofree char *table = outcome_text(check("--inputs=in.npz", "--expected=out.npz"));
    assert_contains(table, "ok");
    assert_succeeds(check("--inputs=in.npz", "--expected=unnamed.npz", "--max-error=0"));
    assert_succeeds(check("-ix=x.npy", "-i1=k.npy", "--expected=y.npy", "--only=y"));
    assert_succeeds(check("--inputs=in.npz", "--expected=missing.npz", "--only=y"));
    g_autoptr(json_t) pairs =
        outcome_json(check("--inputs=in.npz", "--expected=out.npz", "--inputs=both.npz",
                           "--expected=both.npz", "--json"));
    assert_int_equal(json_array_size(json_object_get(pairs, "outputs")), 4);
}

static void the_error_is_relative_to_the_expected_values(G_GNUC_UNUSED void **state) {
    g_auto(Outcome) outcome = check("--inputs=in.npz", "--expected=near.npz", "--json");
    assert_int_equal(outcome.status, 1);
    g_autoptr(json_t) answer = json_loads(outcome.out, 0, NULL);
    const json_t *y = json_array_get(json_object_get(answer, "outputs"), 0);
    assert_true(json_is_false(json_object_get(answer, "passed")));
    assert_true(fabs(row_number(y, "error") - 0.2) < 1e-8);
    assert_true(row_number(y, "greatest_difference") == 1);
    assert_succeeds(check("--inputs=in.npz", "--expected=near.npz", "--max-error=0.21"));
    assert_fails_with(check("--inputs=in.npz", "--expected=near.npz", "--max-error=0.19"),
                      "'y' against near.npz: the error is past the limit");
}

static void no_limit_excuses_other_differences(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"nan.npz", "1 of 4 differ in NaN or infinity; [2] is"},
        {"sign.npz", "[3] is inf, not -inf"},
        {"count.npz", "'j' against count.npz: 1 of 2 differ; [1]"},
        {"shape.npz", "it is f32[4], and f32[1,4] was expected"},
        {"extra.npz", "'z' against extra.npz: the model has no such output"},
        {"missing.npz", "'j' against missing.npz: no expected array"},
        {"absent.npz", "absent.npz"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_fails_with(check("--inputs=in.npz", "--expected", CASES[i][0], "--max-error=100"),
                          CASES[i][1]);
}

static void bad_options_are_refused(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][3] = {
        {"--only=y", "--only=j", "with --expected"},
        {"--expected=out.npz", "--max-error=-1", "takes a number"},
        {"--expected=out.npz", "--max-error=1%", "takes a number"},
        {"--expected=out.npz", "--only=x", "no such output"},
        {"--expected=out.npz", "--expected=out.npz", "in pairs"},
        {"--expected=y.npy", "--max-error=1", "must name an .npz"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_auto(Outcome) outcome = check("--inputs=in.npz", CASES[i][0], CASES[i][1]);
        assert_contains(outcome.err, CASES[i][2]);
        assert_int_equal(outcome.status, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_outputs_pass_in_every_form),
        cmocka_unit_test(the_error_is_relative_to_the_expected_values),
        cmocka_unit_test(no_limit_excuses_other_differences),
        cmocka_unit_test(bad_options_are_refused),
    };
    return cmocka_run_group_tests(tests, compile_fixtures, remove_scratch);
}
