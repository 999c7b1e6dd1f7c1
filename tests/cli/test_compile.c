/* `hone compile` and its folder, as users meet them. */
#include "base/files.h"
#include "measure/backends/cpu/host.h"
#include "tests/support/testing.h"

#define DENSE "dense m=1 n=2 k=3"

static void succeeds(Outcome outcome) {
    if (outcome.status != 0)
        fail_msg("exit status %d: %s%s", outcome.status, outcome.out, outcome.err);
    outcome_clear(&outcome);
}

static void says(Outcome outcome, int status, const char *message) {
    g_autofree char *both = g_strconcat(outcome.out, outcome.err, NULL);
    assert_contains(both, message);
    assert_int_equal(outcome.status, status);
    outcome_clear(&outcome);
}

static void assert_listing(const char *folder, const char *names) {
    g_auto(Outcome) listing = run_program(folder, "ls", "-A");
    assert_string_equal(listing.out, names);
}

static void test_two_models_link_statically_from_their_makefiles(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_hone(scratch, "compile", DENSE, "--name", "first", "-o", "first"));
    succeeds(run_hone(scratch, "compile", DENSE, "--name", "second", "-o", "second", "--threads",
                      "2", "--target", "portable"));
    succeeds(run_program(scratch, "make", "-C", "first"));
    succeeds(run_program(scratch, "make", "-C", "second", "libsecond.a"));
    g_autofree char *text = read_text("tests/compiler/runtime/two_models.c.in", 1 << 20, NULL);
    g_free(scratch_write(scratch, "main.c", text));
    succeeds(run_program(scratch, "cc", "-Wall", "-Wextra", "-Werror", "main.c", "first/libfirst.a",
                         "second/libsecond.a", "-fopenmp", "-lm"));
    says(run_program(scratch, "./a.out"), 0, "6 6 12\ninput 'w' must be f32[2,3], not i64[2,3]\n");

    says(run_program(scratch, "./a.out", "missing"), 1, "cannot open missing");
    says(run_program(scratch, "./a.out", "main.c"), 1, "main.c is not a weights file");
    says(run_program(scratch, "./a.out", "second/second.weights"), 1,
         "the weights of another build");
    succeeds(run_program(scratch, "truncate", "-s", "+1", "first/first.weights"));
    says(run_program(scratch, "./a.out"), 1, "truncated or damaged");
#ifdef __x86_64__
    if (host_runs(isa_find("avx2")) && !g_getenv("HONE_ISA"))
        says(run_program(scratch, "qemu-x86_64", "-cpu", "Nehalem", "./a.out"), 1,
             "this CPU lacks instructions");
#endif
}

static void test_python_needs_only_numpy(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_hone(scratch, "compile", DENSE, "-o", "."));
    says(run_program(scratch, g_getenv("PYTHON"), "-c",
                     "import numpy as np; from model import Model\n"
                     "w = np.asfortranarray(np.arange(6, dtype='f4').reshape(2, 3))\n"
                     "model = Model(); kept = model(x=[[1, 2, 3]], w=w); model(w[:1], w)\n"
                     "print(kept['y'].tolist())"),
         0, "[[8.0, 26.0]]\n");
    says(run_program(scratch, g_getenv("PYTHON"), "-c",
                     "import numpy as np; from model import Model\n"
                     "Model()(np.ones((1, 3)), np.ones((2, 3), 'f4'))"),
         1, "input 'x' must be float32, not float64");
}

static void test_records_and_their_export_give_the_same_bytes(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_hone(scratch, "tune", DENSE, "--trials", "2", "--threads", "1"));
    succeeds(run_program(scratch, "cp", "hone.db", "before.db"));
    says(run_hone(scratch, "compile", DENSE, "--threads", "1", "--strict", "-o", "a"), 0,
         "1 of 1 kernels tuned, covering 100.0%");
    says(run_hone(scratch, "compile", DENSE, "--threads", "2", "--strict", "-o", "b"), 1,
         "adapted from the winner with --threads 1");
    says(run_hone(scratch, "compile", DENSE, "--target", "portable", "--strict", "-o", "b"), 1,
         "a generic target only borrows records");
    succeeds(run_program(scratch, "cmp", "hone.db", "before.db"));

    g_auto(Outcome) exported = run_hone(scratch, "export", "--best");
    g_free(scratch_write(scratch, "best.jsonl", exported.out));
    succeeds(run_program(scratch, "rm", "hone.db"));
    succeeds(run_program(scratch, "env", "HONE_CACHE=cold", g_getenv("HONE"), "compile", DENSE,
                         "--threads", "1", "--schedules", "best.jsonl", "-o", "b"));
    succeeds(run_program(scratch, "diff", "-r", "a", "b"));
}

#define ON_ONE_THREAD(command, input) command, input, "--threads", "1"

/* From the database, from either export, and from the import of either. */
static void assert_strict(const char *folder, int status, const char *message) {
    succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    succeeds(run_hone(folder, "export", "-o", "all.jsonl"));
    succeeds(run_program(folder, "rm", "-f", "best.db", "all.db"));
    succeeds(run_hone(folder, "import", "best.jsonl", "--db", "best.db"));
    succeeds(run_hone(folder, "import", "all.jsonl", "--db", "all.db"));
    static const char *const RECORDS[] = {"--db=hone.db", "--db=best.db", "--db=all.db",
                                          "--schedules=best.jsonl", "--schedules=all.jsonl"};
    for (size_t i = 0; i < G_N_ELEMENTS(RECORDS); i++)
        says(run_hone(folder, ON_ONE_THREAD("compile", "k.c"), RECORDS[i], "--strict", "-o", "out"),
             status, message);
}

static void test_a_default_is_tuned_only_once_it_has_had_rivals(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    g_free(
        scratch_write(scratch, "k.c",
                      "#pragma hone kernel f\n#pragma hone output y f32[1]\n"
                      "#pragma hone knob WAIT = 0, 10000\n"
                      "void f(float *y) { for (volatile int i = 0; i <= WAIT; i++) *y = 1; }\n"));
    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "k.c"), "--trials", "1"));
    says(run_hone(scratch, ON_ONE_THREAD("compile", "k.c"), "-o", "out"), 0,
         "0 of 1 kernels tuned, covering 0.0%");
    assert_strict(scratch, 1, "only the default was measured");
    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "k.c")));
    assert_strict(scratch, 0, "1 of 1 kernels tuned, covering 100.0%");
    succeeds(run_hone(scratch, "prune", "--keep", "1"));
    assert_strict(scratch, 0, "1 of 1 kernels tuned");

    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "softmax m=1 n=8")));
    says(run_hone(scratch, ON_ONE_THREAD("compile", "softmax m=1 n=8"), "--strict", "-o", "out"), 0,
         "1 of 1 kernels tuned");
}

static void test_strict_lets_a_slight_kernel_keep_its_measured_default(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_program(scratch, g_getenv("PYTHON"), "-c",
                         "import onnx, onnx.parser; onnx.save(onnx.parser.parse_model('''\n"
                         "<ir_version: 8, opset_import: [\"\": 17]>\n"
                         "g (float[8,512] a, float[512,32] b) => (float[8,32] y)\n"
                         "{ p = MatMul(a, b) y = Softmax(p) }'''), 'm.onnx')"));
    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "batch_matmul b=1 m=8 n=32 k=512"), "--trials",
                      "2"));
    says(run_hone(scratch, ON_ONE_THREAD("compile", "m.onnx"), "--strict", "-o", "out"), 1,
         "softmax m=8 n=32 (no record)");
    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "softmax m=8 n=32"), "--trials", "1"));
    says(run_hone(scratch, ON_ONE_THREAD("compile", "m.onnx"), "--strict", "-o", "out"), 0,
         "1 of 2 kernels tuned");
}

/* Products of f64 have no template. This one has three times the terms of the other. */
static void test_loops_count_as_work_that_is_not_tuned(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_program(
        scratch, g_getenv("PYTHON"), "-c",
        "import onnx, onnx.parser; onnx.save(onnx.parser.parse_model('''\n"
        "<ir_version: 8, opset_import: [\"\": 17]>\n"
        "g (float[8,16] a, float[16,32] b, double[8,48] c, double[48,32] d)\n"
        "=> (float[8,32] y, double[8,32] z) { y = MatMul(a, b) z = MatMul(c, d) }'''), 'm.onnx')"));
    succeeds(run_hone(scratch, ON_ONE_THREAD("tune", "m.onnx"), "--trials", "2"));
    says(run_hone(scratch, ON_ONE_THREAD("compile", "m.onnx"), "--strict", "-o", "out"), 0,
         "1 of 1 kernels tuned, covering 25.0% of the work; 75.0% is in loops");
    g_autoptr(json_t) manifest = outcome_json(run_program(scratch, "cat", "out/manifest.json"));
    assert_true(json_number_value(json_object_get(manifest, "tuned_share")) == 0.25);
    assert_true(json_number_value(json_object_get(manifest, "untunable_share")) == 0.75);
}

static void test_recompiling_replaces_only_its_own_files(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    succeeds(run_hone(scratch, "compile", DENSE, "-o", "a/fresh"));
    succeeds(run_hone(scratch, "compile", DENSE, "-o", "used/", "--name", "first"));
    g_free(scratch_write(scratch, "used/include/mine.h", "mine"));
    g_free(scratch_write(scratch, "used/model.py", "mine"));
    succeeds(run_program(scratch, "cp", "-r", "used", "before"));
    says(run_hone(scratch, "compile", DENSE, "-o", "used"), 1, "model.py was not written by hone");
    succeeds(run_program(scratch, "diff", "-r", "used", "before"));

    succeeds(run_program(scratch, "rm", "used/model.py"));
    succeeds(run_hone(scratch, "compile", DENSE, "-o", "used"));
    succeeds(run_program(scratch, "rm", "used/include/mine.h", "used/manifest.json"));
    succeeds(run_hone(scratch, "compile", DENSE, "-o", "used"));
    succeeds(run_program(scratch, "diff", "-r", "used", "a/fresh"));
}

static void test_a_failure_leaves_nothing(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) scratch = scratch_new();
    g_free(scratch_write(scratch, "file", ""));
    says(run_hone(scratch, "compile", DENSE), 2, "-o DIR");
    says(run_hone(scratch, "compile", DENSE, "-o", "out", "--name", "../x"), 2, "--name takes");
    says(run_hone(scratch, "compile", DENSE, "-o", "out", "--name", "int"), 2, "reserved");
    says(run_hone(scratch, "compile", DENSE, "-o", "deep/out", "--strict"), 1, "(no record)");
    says(run_hone(scratch, "compile", DENSE, "-o", "file/out"), 1, "is a file, not a folder");
    says(run_hone(scratch, "compile", DENSE, "-o", "out", "--schedules", "gone"), 1, "gone");
    says(run_program(scratch, "env", "CC=no-such-cc", g_getenv("HONE"), "compile", DENSE, "-o",
                     "out"),
         1, "no-such-cc");
    assert_listing(scratch, "file\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_models_link_statically_from_their_makefiles),
        cmocka_unit_test(test_python_needs_only_numpy),
        cmocka_unit_test(test_records_and_their_export_give_the_same_bytes),
        cmocka_unit_test(test_a_default_is_tuned_only_once_it_has_had_rivals),
        cmocka_unit_test(test_strict_lets_a_slight_kernel_keep_its_measured_default),
        cmocka_unit_test(test_loops_count_as_work_that_is_not_tuned),
        cmocka_unit_test(test_recompiling_replaces_only_its_own_files),
        cmocka_unit_test(test_a_failure_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
