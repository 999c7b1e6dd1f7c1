/* .formula files and einsums as the inputs of commands. */
#include "compiler/folder/folder.h"
#include "tests/support/commands.h"

#include <string.h>
#include <unistd.h>

static const char BLUR[] = "size N = 40\n"
                           "input x f32[N + 2]\n"
                           "input w f32[3]\n"
                           "input again f32[2 * N]\n"
                           "let t[i < N] = sum[r < 3](w[r] * x[i + r])\n"
                           "output y[i < N - 1] = t[i] + again[2 * i]\n"
                           "output top = max[i < N](t[i])\n";

static const char GATHER[] = "size N = 4\nsize UNSEEN = 2\ninput table f32[9]\ninput at i64[N]\n"
                             "output y[i < N][j < UNSEEN] = table[at[i]]\n";

#define ONE_THREAD "--threads", "1"
#define EINSUM "einsum ab,bc->ca a=5 b=16384 c=3"

static int tune_once(void **state) {
    *state = scratch_new();
    g_free(scratch_write(*state, "blur.formula", BLUR));
    g_free(scratch_write(*state, "gather.formula", GATHER));
    assert_succeeds(run_hone(*state, "tune", "blur.formula", EINSUM, ONE_THREAD, "--trials", "4"));
    return chdir(*state);
}

static void assert_refused(Outcome outcome, const char *words) {
    assert_contains(outcome.err, words);
    assert_int_not_equal(outcome.status, 0);
    outcome_clear(&outcome);
}

static void save_blur_inputs(int size, int again) {
    g_autofree char *program =
        g_strdup_printf("from numpy import *\n"
                        "savez('in.npz', x=arange(%d + 2, dtype='f4') %% 5, w=float32([1, -2, 4]), "
                        "again=arange(%d, dtype='f4'))",
                        size, again);
    assert_succeeds(run_python(NULL, "-c", program));
}

static void assert_blurs(const char *folder, int size) {
    save_blur_inputs(size, 2 * size);
    assert_succeeds(run_hone(NULL, "run", folder, "--inputs", "in.npz", "-o", "out.npz"));
    g_autoptr(GPtrArray) outputs = npz_read("out.npz", NULL);
    const Tensor *y = arrays_find(outputs, "y"), *top = arrays_find(outputs, "top");
    assert_int_equal(tensor_count(y), size - 1);
    int greatest = INT_MIN;
    for (int i = 0; i < size; i++) {
        int t = i % 5 - 2 * ((i + 1) % 5) + 4 * ((i + 2) % 5);
        greatest = MAX(greatest, t);
        assert_true(i == size - 1 || dtype_load(y->dtype, y->data, i) == t + 2 * i);
    }
    assert_true(top->rank == 0 && dtype_load(top->dtype, top->data, 0) == greatest);
}

static void a_formula_compiles_with_its_names_and_sizes(G_GNUC_UNUSED void **state) {
    assert_succeeds(run_hone(NULL, "compile", "blur.formula", ONE_THREAD, "--size=N=7", "-o", "7"));
    assert_blurs("7", 7);
}

static void a_free_size_comes_from_the_inputs(G_GNUC_UNUSED void **state) {
    assert_succeeds(
        run_hone(NULL, "compile", "blur.formula", ONE_THREAD, "--dim=N=40,9", "-o", "free"));
    assert_blurs("free", 2);
    assert_blurs("free", 101);
    assert_succeeds(run_hone(NULL, "bench", "free", "--time", "0.01s"));
    save_blur_inputs(1, 2);
    assert_refused(run_hone(NULL, "run", "free", "--inputs", "in.npz"), "must be at least 1");
    save_blur_inputs(5, 12);
    assert_refused(run_hone(NULL, "run", "free", "--inputs", "in.npz"), "the size of axis 0 of");
}

static void an_index_out_of_range_fails_the_run(G_GNUC_UNUSED void **state) {
    assert_succeeds(run_hone(NULL, "compile", "gather.formula", ONE_THREAD, "-o", "gather"));
    static const char SAVE[] = "from numpy import *\nfor last in 8, 9:\n"
                               "    savez(str(last), table=ones(9, 'f4'), at=[0, 1, 2, last])";
    assert_succeeds(run_python(NULL, "-c", SAVE));
    assert_succeeds(run_hone(NULL, "run", "gather", "--inputs", "8.npz"));
    assert_refused(run_hone(NULL, "run", "gather", "--inputs", "9.npz"), "table");
    assert_refused(run_hone(NULL, "compile", "-o", "never",
                            "nest {input t f32[9]; input k i64[N]; output y[i < N] = t[k[i]]} N=4"),
                   "write it in a .formula file");
}

static void mistakes_are_located(void **state) {
    static const char *const CASES[][3] = {
        {"bad.formula", "--json", "bad.formula:2:19: "},
        {"blur.formula", "--size=M=3", "no size \"M\"; the sizes are: N"},
        {"blur.formula", "--size=N=three", "with one whole number"},
        {"blur.formula", "--size=N=1", "blur.formula:6:"},
        {"blur.formula", "--dim=N=8,1", "--dim: with N=1, "},
        {"blur.formula", "--shape=x=9x2", "x is [9,2], but is declared as [N + 2]"},
        {"blur.formula", "--dtype=x=f64", "declares its inputs' types"},
        {"gather.formula", "--dim=UNSEEN=2,3", "UNSEEN cannot be left free"},
        {"einsum ab,bc", "--json", "needs a="},
        {EINSUM, "--size=a=3", "--size applies only"},
    };
    g_free(scratch_write(*state, "bad.formula", "input x f32[4]\r\noutput y[i < 4] = z[i]\r\n"));
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(run_hone(NULL, "tasks", CASES[i][0], CASES[i][1]), CASES[i][2]);
}

static void the_records_alone_explain_a_nest(G_GNUC_UNUSED void **state) {
    assert_succeeds(run_hone(NULL, "export", "-o", "all.jsonl"));
    assert_succeeds(run_hone(NULL, "import", "all.jsonl", "--db", "copy.db"));
    g_autoptr(json_t) answers =
        outcome_json(run_hone(NULL, "explain", "--db=copy.db", "--operator=nest", "--json"));
    assert_int_equal(json_array_size(answers), 1);
    assert_contains(row_text(json_array_get(answers, 0), "workload"), "input again f32");
    assert_contains(row_text(json_array_get(answers, 0), "loops"), "top");
    g_autofree char *table = outcome_text(run_hone(NULL, "best", "blur.formula"));
    assert_contains(table, "} N=40");
    assert_null(strstr(table, "input again"));
    g_autofree char *einsums = outcome_text(run_hone(NULL, "best", "--operator=einsum"));
    assert_contains(einsums, EINSUM);
    assert_succeeds(run_hone(NULL, "report", "-o", "page.html"));
}

/* A user's kernel with these outputs would be refused as impossible to check. */
static void outputs_of_zeros_and_nan_are_tuned(G_GNUC_UNUSED void **state) {
    static const char IDLE[] = "nest {input x f32[N]; output y[i < N] = max(x[i] - 2, 0); "
                               "output z[i < N] = sqrt(x[i] - 2)} N=64";
    assert_succeeds(run_hone(NULL, "tune", IDLE, ONE_THREAD, "--trials=1", "--db=idle.db"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_formula_compiles_with_its_names_and_sizes),
        cmocka_unit_test(a_free_size_comes_from_the_inputs),
        cmocka_unit_test(an_index_out_of_range_fails_the_run),
        cmocka_unit_test(mistakes_are_located),
        cmocka_unit_test(the_records_alone_explain_a_nest),
        cmocka_unit_test(outputs_of_zeros_and_nan_are_tuned),
    };
    return cmocka_run_group_tests(tests, tune_once, remove_scratch);
}
