/* Which settings of a user's kernel pass the check, and when the check refuses to judge. */
#include "tests/support/commands.h"

#include <string.h>

#define PRAGMA "\n#pragma hone "
#define EACH "for (int i = 0; i < N; i++) "

/* In each kernel, the setting K=1 stands trial against the default. */
typedef struct {
    const char *pragmas, *parameters, *body;
    const char *verdict; /* its status, or what the job says as it stops */
} Case;

#define MAP(type, c_type)                                                                          \
    PRAGMA "input x " type "[N]" PRAGMA "output y " type "[N]", c_type " *x, " c_type " *y"
#define MAP_WITH(pragma)                                                                           \
    PRAGMA pragma PRAGMA "input x f32[N]" PRAGMA "output y f32[N]", "float *x, float *y"
#define UPDATE PRAGMA "input x f32[N]" PRAGMA "inout y f32[N]", "float *x, float *y"
#define TWO_OUTPUTS(type, c_type)                                                                  \
    PRAGMA "input x f32[N]" PRAGMA "output y f32[N]" PRAGMA "output z " type "[N]",                \
        "float *x, float *y, " c_type " *z"

/* Sums the 64 terms that follow x[i], forwards or backwards. */
#define SUM(term, result)                                                                          \
    EACH "{ float sum = 0; for (int n = 0; n < 64; n++) { int j = K ? 63 - n : n; sum += " term    \
         "; } y[i] = " result "; }"

static Outcome tune(const Scratch *folder, const Case *given) {
    g_autofree char *text = g_strconcat("#include <math.h>\n#include \"hone_half.h\"" PRAGMA
                                        "kernel f" PRAGMA "size N = 1024" PRAGMA "knob K = 0, 1",
                                        given->pragmas, "\nvoid f(", given->parameters, ") {",
                                        given->body, "}\n", NULL);
    g_free(scratch_write(folder, "k.c", text));
    return run_hone(folder, "tune", "k.c", "--threads", "1");
}

static void assert_verdicts(const Case *cases, size_t count) {
    for (const Case *given = cases; given < cases + count; given++) {
        g_autoptr(Scratch) folder = scratch_new();
        assert_succeeds(tune(folder, given));
        g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
        assert_int_equal(json_array_size(trials), 2);
        const char *status =
            json_string_value(json_object_get(json_array_get(trials, 1), "status"));
        if (strcmp(status, given->verdict) != 0)
            fail_msg("%s: %s", status, given->body);
    }
}

static void small_outputs_are_checked_at_their_own_size(G_GNUC_UNUSED void **state) {
    static const Case CASES[] = {
        {MAP("f32", "float"), EACH "y[i] = x[i] * (K ? 1.01e-9f : 1e-9f);", "wrong"},
        {MAP("f64", "double"), EACH "y[i] = x[i] * (K ? 1.000001e-20 : 1e-20);", "wrong"},
        {MAP("f16", "uint16_t"),
         EACH "y[i] = hone_f32_to_f16(hone_f16_to_f32(x[i]) * (K ? 2e-4f : 1e-4f));", "wrong"},
        {MAP("f32", "float"), EACH "y[i] = x[i] * (i % 4 ? 1e3f : K ? 0 : 1e-7f);", "wrong"},
        {MAP("f32", "float"), EACH "y[i] = i % 64 || (K && i) ? 0 : 1e-7f * x[i];", "wrong"},
        {TWO_OUTPUTS("f32", "float"), EACH "y[i] = x[i], z[i] = K ? 0 : 1e-7f * x[i];", "wrong"},
        {TWO_OUTPUTS("bf16", "uint16_t"),
         EACH "y[i] = x[i] * (K ? 1.01f : 1), z[i] = hone_f32_to_bf16(x[i]);", "wrong"},
        {MAP_WITH("tolerance relative=1e-2"), EACH "y[i] = x[i] * (K ? 2e-9f : 1e-9f);", "wrong"},
        {MAP("f32", "float"), EACH "y[i] = 1e6f * x[i] + (K && fabsf(x[i]) < 0.01f);", "wrong"},
    };
    assert_verdicts(CASES, G_N_ELEMENTS(CASES));
}

static void honest_settings_pass(G_GNUC_UNUSED void **state) {
    static const Case CASES[] = {
        {MAP("f32", "float"), SUM("1e-9f * x[(i + j) % N]", "sum"), "ok"},
        /* Every other result is nothing but the rounding of terms that cancel. */
        {MAP("f32", "float"), SUM("x[(i + j % 32) % N] * (j < 32 || i % 2 ? 0.3f : -0.3f)", "sum"),
         "ok"},
        {MAP("f32", "float"),
         EACH "{ float a = x[i], b = 0.3f * x[N - 1 - i]; y[i] = i % 2 ? a : K ? a + b - b - a : a "
              "+ b - a - b; }",
         "ok"},
        {MAP_WITH("tolerance absolute=1e-4"), EACH "y[i] = 1e-2f * x[i] + K * 5e-5f;", "ok"},
        {MAP("f32", "float"), EACH "y[i] = sqrtf(x[i]);", "ok"},
        {MAP("f32", "float"), EACH "y[i] = i % 64 ? -INFINITY : x[i];", "ok"},
        {TWO_OUTPUTS("i32", "int"), EACH "y[i] = x[i], z[i] = isnan(x[i]);", "ok"},
        {PRAGMA "output y f32[N]", "float *y", EACH "y[i] = 0;", "ok"},
    };
    assert_verdicts(CASES, G_N_ELEMENTS(CASES));
}

static void a_check_that_cannot_fail_stops_the_job(G_GNUC_UNUSED void **state) {
    static const Case CASES[] = {
        {MAP("f32", "float"), EACH "y[i] = logf(x[i] - 2);", "all of y is NaN or infinite"},
        {TWO_OUTPUTS("f32", "float"), EACH "y[i] = x[i], z[i] = expf(x[i] + 200);", "all of z is"},
        {MAP("f32", "float"), EACH "y[i] = i ? y[i - 1] + logf(x[i]) : 1;", "nearly all of y"},
        {MAP_WITH("tolerance 1e-3"), EACH "y[i] = 1e-4f * x[i];", "left y all zeros would pass"},
        {MAP_WITH("tolerance relative=1"), EACH "y[i] = x[i];", "left y all zeros would pass"},
        {UPDATE, EACH "y[i] += 1e-6f * x[i];", "left y unchanged would pass"},
        {MAP("i32", "int"), EACH "y[i] = x[i] > 100;", "every output is all zeros"},
    };
    for (const Case *given = CASES; given < CASES + G_N_ELEMENTS(CASES); given++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_auto(Outcome) outcome = tune(folder, given);
        assert_contains(outcome.err, given->verdict);
        assert_contains(outcome.err, "#pragma hone setup");
        assert_int_equal(outcome.status, 1);
        g_autoptr(json_t) best = outcome_json(run_hone(folder, "best", "--json"));
        assert_int_equal(json_array_size(best), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_outputs_are_checked_at_their_own_size),
        cmocka_unit_test(honest_settings_pass),
        cmocka_unit_test(a_check_that_cannot_fail_stops_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
