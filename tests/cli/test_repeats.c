/* No option replaces an earlier one: lists are merged, and contradictions refused. */
#include "hone.h"
#include "tests/support/commands.h"

#define SMALL "softmax m=2 n=8"
#define LARGE "dense m=3 n=5 k=7"

static const char FILES[] =
    "import numpy as np, onnx, onnx.parser\n"
    "onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: [\"\": 13]>'\n"
    "    'g (float[n] x) => (float[n] y) { y = Neg(x) }'), 'm.onnx')\n"
    "a, b = np.float32([1, 2]), np.float32([1, 3])\n"
    "np.save('a.npy', a); np.save('b.npy', b)\n"
    "np.savez('a.npz', x=a); np.savez('b.npz', b); np.savez('both.npz', b, x=a)\n";

static int make_files(void **state) {
    Scratch *folder = *state = scratch_new();
    assert_succeeds(run_python(folder, "-c", FILES));
    assert_succeeds(run_hone(folder, "compile", "m.onnx", "--threads=1", "-o", "out"));
    return 0;
}

static void contradictions_are_refused(void **state) {
    static const char *const CASES[][4] = {
        {"compile", SMALL, "-oa", "-ob"},
        {"tune", SMALL, "--trials=1", "--trials=2"},
        {"tasks", SMALL, "--target=portable", "--target=aarch64"},
        {"export", SMALL, "--db=a.db", "--db=b.db"},
        {"trials", SMALL, "--status=ok", "--status=failed"},
        {"best", SMALL, "--csv", "--format=table"},
        {"jobs", "--json", "--format=csv", "--format=table"},
        {"pool", "status", "a.json", "--pool=b.json"},
        {"tasks", "m.onnx", "--dim=n=1", "--dim=n =2"},
        {"tasks", "m.onnx", "--dtype=x=f32", "--dtype=x=f64"},
        {"tasks", "m.onnx", "--shape=x=1", "--shape=x=2"},
        {"tasks", "m.onnx", "--shape=x=1", "--shape=0=2"},
        {"tasks", "k.c", "--size=N=1", "-DN=2"},
        {"tasks", "k.c", "-DFAST", "-DFAST=0"},
        {"tasks", "k.c", "--inputs=a.npz", "--inputs=b.npz"},
        {"run", "out", "-ix=a.npy", "-i0=b.npy"},
        {"run", "out", "--inputs=a.npz", "--inputs=b.npz"},
        {"run", "out", "--inputs=both.npz"},
        {"bench", "out", "--dim=n=1", "--dim=n=2"},
        {"bench", "out", "--dim=n=1", "--shape=x=2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        const char *const *words = CASES[i];
        g_auto(Outcome) outcome = run_hone(*state, words[0], words[1], words[2], words[3]);
        assert_contains(outcome.err, "contradicts");
        assert_int_equal(outcome.status, 2);
    }
}

static void saying_the_same_twice_is_harmless(void **state) {
    assert_succeeds(run_hone(*state, "tasks", "m.onnx", "--threads=1", "--threads=1", "--shape=x=2",
                             "--shape=x=2", "--shape=0=2"));
    assert_succeeds(run_hone(*state, "run", "out", "--inputs=a.npz", "--inputs=a.npy"));
}

static void one_input_replaces_an_archives_with_a_notice(void **state) {
    g_auto(Outcome) outcome = run_hone(*state, "run", "out", "-ib.npy", "--inputs=a.npz", "--json");
    assert_contains(outcome.out, "\"min\": -3.0");
    assert_contains(outcome.err, "Taking 'x' from --input");
}

static void the_library_refuses_them_too(G_GNUC_UNUSED void **state) {
    hone *h = hone_new();
    const hone_option options[] = {{"input", SMALL}, {"threads", "1"}, {"threads", "2"}, {0}};
    assert_int_equal(hone_tasks(h, options, NULL), HONE_USAGE);
    assert_string_equal(hone_error(h), "--threads '2' contradicts --threads '1'; give it once");
    hone_free(h);
}

static void schedules_files_are_merged(void **state) {
    g_free(scratch_write(*state, "w.txt", SMALL "\n" LARGE "\n"));
    assert_succeeds(run_hone(*state, "tune", SMALL, "--trials=2", "--threads=1"));
    assert_succeeds(run_hone(*state, "tune", LARGE, "--trials=2", "--threads=1"));
    assert_succeeds(run_hone(*state, "export", SMALL, "--best", "-osmall.jsonl"));
    assert_succeeds(run_hone(*state, "export", LARGE, "--best", "-olarge.jsonl"));
    assert_succeeds(run_hone(*state, "compile", "w.txt", "--threads=1", "--strict", "-odirect"));
    assert_succeeds(run_hone(*state, "compile", "w.txt", "--threads=1", "--strict", "-omerged",
                             "--schedules=small.jsonl", "--schedules=large.jsonl"));
    assert_succeeds(run_program(*state, "diff", "-r", "direct", "merged"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contradictions_are_refused),
        cmocka_unit_test(saying_the_same_twice_is_harmless),
        cmocka_unit_test(one_input_replaces_an_archives_with_a_notice),
        cmocka_unit_test(the_library_refuses_them_too),
        cmocka_unit_test(schedules_files_are_merged),
    };
    return cmocka_run_group_tests(tests, make_files, remove_scratch);
}
