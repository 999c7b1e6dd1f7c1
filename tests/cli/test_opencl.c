/* OpenCL devices from end to end: named, tuned for, recorded, compiled for and launched on. */
#include "tests/support/commands.h"
#include "tests/support/opencl.h"
#include "tests/support/pool.h"

#include <string.h>

#define DENSE "dense m=33 n=19 k=21 bias=1 act=relu"
#define ON_DEVICE "--target", "opencl"
#define run_hone_with(folder, setting, ...)                                                        \
    run_program(folder, "env", setting, g_getenv("HONE"), __VA_ARGS__)

static void assert_refused(Outcome outcome, const char *cause, const char *more) {
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, cause);
    assert_contains(outcome.err, more);
    outcome_clear(&outcome);
}

static void run_script(const Scratch *folder, const char *function) {
    g_autofree char *script = g_canonicalize_filename("tests/cli/opencl.py", NULL);
    assert_succeeds(run_python(folder, script, function));
}

static void a_missing_library_is_named_beside_what_there_is(G_GNUC_UNUSED void **state) {
    static const char NONE[] = "HONE_OPENCL_LIBRARY=libNothing.so";
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(json_t) targets =
        outcome_json(run_hone_with(folder, NONE, "target", "--list", "--json"));
    assert_int_equal(json_array_size(targets), 1);
    assert_refused(run_hone_with(folder, NONE, "tune", DENSE, ON_DEVICE),
                   "no OpenCL library (libNothing.so",
                   row_text(json_array_get(targets, 0), "name"));
    assert_refused(run_hone(folder, "tune", DENSE, "--target", "cuda:1"), "no CUDA", "opencl");
}

static void a_missing_device_is_named_beside_what_there_is(G_GNUC_UNUSED void **state) {
    Target device = first_device();
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *no_drivers = g_strconcat("OCL_ICD_VENDORS=", folder, NULL);
    assert_refused(run_hone_with(folder, no_drivers, "compile", DENSE, ON_DEVICE, "-o", "out"),
                   "no OpenCL device: no driver", "This machine has only ");
    for (const char **name = (const char *[]){"opencl:99", "opencl:-1", "opencl:x", NULL}; *name;
         name++)
        assert_refused(run_hone(folder, "tune", DENSE, "--target", *name), *name, device.name);
    g_autoptr(json_t) targets = outcome_json(run_hone(folder, "target", "--list", "--json"));
    assert_string_equal(row_text(json_array_get(targets, 1), "select"), "opencl:0");
    assert_string_equal(row_text(json_array_get(targets, 1), "name"), device.name);
}

static void what_a_device_cannot_run_is_refused(G_GNUC_UNUSED void **state) {
    first_device();
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *model = g_canonicalize_filename("tests/compiler/onnx/fixtures/pad.onnx", NULL);
    g_autofree char *c = g_canonicalize_filename("examples/transpose.c", NULL);
    g_autofree char *cl = g_canonicalize_filename("examples/matmul.cl", NULL);
    assert_refused(run_hone(folder, "tune", model, ON_DEVICE), "whole model", "hone tasks");
    assert_refused(run_hone(folder, "compile", model, ON_DEVICE, "-o", "out"), "whole model", "");
    assert_refused(run_hone(folder, "tune", "softmax m=4 n=4", ON_DEVICE), "softmax", "formulas");
    assert_refused(run_hone(folder, "tune", c, ON_DEVICE), "transpose.c:", ".cl kernels");
    assert_refused(run_hone(folder, "compile", cl, "--target", "portable", "-o", "out"),
                   "matmul.cl:", "--target opencl");
    assert_refused(run_hone(folder, "tune", DENSE, ON_DEVICE, "--threads", "2"), "--threads",
                   "CPUs");
    assert_refused(run_hone(folder, "compile", DENSE, "--target", "portable,opencl", "-o", "out"),
                   "library of its own", "");
}

static void a_layer_is_tuned_reported_compiled_and_run(G_GNUC_UNUSED void **state) {
    Target device = first_device();
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_hone(folder, "tune", DENSE, ON_DEVICE, "--trials", "4"));
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", ON_DEVICE, "--json"));
    assert_int_equal(json_array_size(trials), 4);
    for (size_t i = 0; i < json_array_size(trials); i++) {
        assert_string_equal(row_text(json_array_get(trials, i), "status"), "ok");
        assert_string_equal(row_text(json_array_get(trials, i), "compiler"), device.device.driver);
    }
    g_autofree char *explained = outcome_text(run_hone(folder, "explain"));
    assert_contains(explained, "work-groups");
    assert_contains(explained, "peak");
    assert_succeeds(run_hone(folder, "report"));
    assert_succeeds(run_program(folder, "grep", "-q", device.name, "report.html"));

    /* An export compiles where there is no OpenCL, and its folder builds with only a compiler. */
    assert_succeeds(run_hone(folder, "export", "--best", "-o", "best.jsonl"));
    g_autoptr(json_t) compiled = outcome_json(
        run_hone_with(folder, "HONE_OPENCL_LIBRARY=libNothing.so", "compile", DENSE, "--target",
                      device.name, "--schedules", "best.jsonl", "--strict", "-o", "out", "--json"));
    assert_false(row_flag(json_array_get(json_object_get(compiled, "kernels"), 0), "stale"));
    assert_succeeds(run_program(folder, "make", "-C", "out", "-B", "CFLAGS=-Wall -Werror"));
    assert_succeeds(run_program(folder, "grep", "-rq", "--include=*.cl", "work-groups of", "out"));
    run_script(folder, "dense");
    assert_succeeds(
        run_hone(folder, "check", "out", "--inputs", "in.npz", "--expected", "want.npz"));
    g_autoptr(json_t) timed =
        outcome_json(run_hone(folder, "bench", "out", "--profile", "--time", "0.1s", "--json"));
    assert_true(row_number(json_array_get(json_object_get(timed, "profile"), 0), "seconds") > 0);
    assert_refused(
        run_hone_with(folder, "HONE_DEVICE=opencl:9", "run", "out", "--inputs", "in.npz"),
        "HONE_DEVICE is 'opencl:9'", device.device.name);
    assert_refused(run_hone_with(folder, "HONE_OPENCL_LIBRARY=libNothing.so", "bench", "out"),
                   "no OpenCL library", "");
}

static const char UNRULY[] =
    "#pragma hone kernel twice\n"
    "#pragma hone input x f32[64]\n"
    "#pragma hone output y f32[64]\n"
    "#pragma hone knob FAULT = 0..10\n"
    "#pragma hone grid FAULT == 10 ? 0 : 8\n"
    "#pragma hone block FAULT == 2 ? 1 << 20 : 8\n"
    "__kernel void twice(__global volatile float *x, __global float *y) {\n"
    "#if FAULT == 1\n#error unlucky\n#endif\n"
    "    const int i = get_global_id(0);\n"
    "#if FAULT == 3\n"
    "    __local volatile float large[1 << 24];\n"
    "    large[(int)x[i] + 9] = 1;\n#endif\n"
    "    while (FAULT == 4 && x[0] < 2) {}\n"
    "    if (FAULT != 5 || i > 0) y[i] = FAULT == 6 ? x[i] : 2 * x[i];\n"
    "    if (FAULT == 7) y[64] = 1;\n"
    "    if (FAULT == 8) y[-3] = 1;\n"
    "    if (FAULT == 9) x[i] += 1;\n"
    "}\n";

static void unruly_settings_are_recorded_and_never_win(G_GNUC_UNUSED void **state) {
    static const char *const OUTCOMES[][2] = {{"ok", ""},
                                              {"build_error", "k.cl:9:"},
                                              {"build_error", "1048576 threads exceeds"},
                                              {"build_error", "local memory"},
                                              {"timeout", "still running"},
                                              {"wrong", "element 0 of y was never written"},
                                              {"wrong", "and should be"},
                                              {"overrun", " y"},
                                              {"overrun", "wrote outside y"},
                                              {"changed_input", "its input x"},
                                              {"build_error", "k.cl:5: 'grid"}};
    need_for_opencl(first_device().device.is_cpu, "a kernel that hangs is not for a shared GPU");
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.cl", UNRULY));
    assert_succeeds(run_hone(folder, "tune", "k.cl", "--trials", "11"));
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
    assert_int_equal(json_array_size(trials), G_N_ELEMENTS(OUTCOMES));
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        const char *const *outcome =
            OUTCOMES[row_integer(json_object_get(trial, "knobs"), "FAULT")];
        assert_contains(row_text(trial, "message") ?: "", outcome[1]);
        assert_string_equal(row_text(trial, "status"), outcome[0]);
    }
    g_autofree char *best = outcome_text(run_hone(folder, "best", "k.cl", "--format", "cflags"));
    assert_contains(best, "-DFAULT=0");
}

static void a_kernels_mistakes_name_their_lines(G_GNUC_UNUSED void **state) {
#define SHAPED "#pragma hone grid 1\n#pragma hone block 4\n"
#define BODY "__kernel void f(__global float *y) { y[get_global_id(0)] = 1; }\n"
    static const char *const CASES[][3] = {
        {"k.cl", BODY, "k.cl:1: say how f is launched"},
        {"k.c", SHAPED "void f(float *y) {}", "k.c:3: grid and block are for"},
        {"k.cl", "#pragma hone grid 1, 1, 1, 1\n", "k.cl:3: malformed"},
        {"k.cl", "#pragma hone block TILE\n", "k.cl:3: unknown name 'TILE'"},
        {"k.cl", SHAPED "#pragma hone flags -lm\n" BODY, "no libraries"},
        {"k.cl", SHAPED "void f(__global float *y) {}", "no __kernel function named f"},
        {"k.cl", SHAPED "__kernel void f(__global float *y, int n) {}", "f has 2 parameters"},
        {"k.cl", SHAPED "__kernel void f(__global uint *y) {}", "does not match parameter 1"},
        {"k.cl",
         SHAPED "#pragma hone reference g\n" BODY
                "__kernel void g(__global float *y) { y[get_global_id(0)] = 1 + get_local_id(0); }",
         "element 1 of y is 1, and should be 2"}};
    first_device();
    g_autoptr(Scratch) folder = scratch_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text =
            g_strconcat("#pragma hone kernel f\n#pragma hone output y f32[4]\n", CASES[i][1], NULL);
        g_free(scratch_write(folder, CASES[i][0], text));
        assert_refused(run_hone(folder, "tune", CASES[i][0]), CASES[i][2], "");
    }
    g_free(scratch_write(folder, "k.cl",
                         "#pragma hone kernel f\n#pragma hone output y f32[4]\n" SHAPED BODY
                         "slip"));
    assert_refused(run_hone(folder, "compile", "k.cl", "-o", "out"), "cannot build it", "k.cl:6:");
}

/* Without its set-up, half of the outputs would be NaN. */
static const char SCALE[] =
    "#pragma hone kernel scale\n"
    "#pragma hone setup prepare\n"
    "#pragma hone size N = 64\n"
    "#pragma hone inout y f32[N]\n"
    "#pragma hone scalar factor f32 = 0.25\n"
    "#pragma hone input x f32[N]\n"
    "#pragma hone knob BLOCK = 8, 16\n"
    "#pragma hone knob OPTIONS = \"-DONE=1\", \"-DONE=1 -cl-mad-enable\"\n"
    "#pragma hone grid max(N / BLOCK, 1)\n"
    "#pragma hone block BLOCK\n"
    "__kernel void scale(__global float *y, float factor, __global const float *x) {\n"
    "    const int i = get_global_id(0);\n"
    "    y[i] += ONE * factor * sqrt(x[i] * x[i]) + 0 * sqrt(x[i]);\n}\n"
    "__kernel void prepare(__global float *y, float factor, __global float *x) {\n"
    "    for (int i = 0; i < N; i++) x[i] = i;\n}\n";

static void a_kernel_is_set_up_tuned_and_compiled_at_two_sizes(G_GNUC_UNUSED void **state) {
    first_device();
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.cl", SCALE));
    assert_succeeds(run_hone(folder, "tune", "k.cl", "--size", "N=64,192"));
    g_autoptr(json_t) good = outcome_json(run_hone(folder, "trials", "--status", "ok", "--json"));
    assert_int_equal(json_array_size(good), 8);
    assert_succeeds(
        run_hone(folder, "compile", "k.cl", "--size", "N=64,192", "--strict", "-o", "out"));
    run_script(folder, "scale");
}

static void the_example_has_no_races(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *log = g_build_filename(folder, "log", NULL), *found = NULL;
    use_simulator(log);
    /* Its own default has no barriers. */
    g_autofree char *staged =
        outcome_text(run_program(NULL, "sed", "s/STAGED = 0, /STAGED = /", "examples/matmul.cl"));
    assert_contains(staged, "knob STAGED = 8");
    g_free(scratch_write(folder, "k.cl", staged));
    assert_succeeds(run_hone(folder, "compile", "k.cl", "--size", "N=16", "-o", "out"));
    assert_succeeds(run_hone(folder, "bench", "out", "--time", "0.01s"));
    assert_true(g_file_get_contents(log, &found, NULL, NULL));
    assert_string_equal(found, "");
}

static void a_library_launches_on_the_callers_buffers(G_GNUC_UNUSED void **state) {
    first_device();
    need_for_opencl(g_file_test("/usr/include/CL/cl.h", G_FILE_TEST_EXISTS), "no OpenCL headers");
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *program = g_canonicalize_filename("tests/cli/launch.c.in", NULL);
    g_free(scratch_write(folder, "f.formula",
                         "size N = 37; input x f32[N][20]; input at i32[N]; input scale f32\n"
                         "let row[i < N] = sum[j < 20](x[i][j])\n"
                         "output total[i < N] = scale * row[at[i]]"));
    assert_succeeds(
        run_hone(folder, "compile", "f.formula", ON_DEVICE, "--dim", "N=37", "-o", "out"));
    assert_succeeds(run_program(folder, "cc", "-I.", "-xc", program, "-Lout", "-lmodel",
                                "-Wl,-rpath,$ORIGIN/out", "-l:libOpenCL.so.1", "-o", "launch"));
    g_autofree char *printed = outcome_text(run_program(folder, "./launch"));
    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
    const char *const wanted[] = {"37 of 37 right",
                                  "1 of 1 right",
                                  "output 0 needs a buffer of 148 bytes, and has one of 144",
                                  "output 0 has the buffer of another tensor",
                                  "out of range",
                                  "input 0 is no buffer of the queue's context",
                                  "not a cl_command_queue",
                                  "50 of 50 right"};
    assert_int_equal(g_strv_length(lines), G_N_ELEMENTS(wanted) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_contains(lines[i], wanted[i]);
}

static void a_pools_worker_measures_on_its_device(void **state) {
    TestPool *pool = *state;
    Target device = first_device();
    g_free(scratch_write(pool->folder, "k.cl", SCALE));
    g_free(await_words(pool_spawn(pool, "hone", "worker", "--pool", "worker.json", ON_DEVICE),
                       device.name));
    assert_succeeds(await_end(
        pool_spawn(pool, "hone", "tune", "k.cl", DENSE, "--trials", "6", "--pool", "tuner.json")));
    g_autoptr(json_t) trials = outcome_json(run_hone(pool->folder, "trials", "--json"));
    assert_int_equal(json_array_size(trials), 6);
    for (size_t i = 0; i < json_array_size(trials); i++) {
        assert_string_equal(row_text(json_array_get(trials, i), "status"), "ok");
        assert_string_equal(row_text(json_array_get(trials, i), "target"), device.name);
        assert_string_equal(row_text(json_array_get(trials, i), "compiler"), device.device.driver);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_library_is_named_beside_what_there_is),
        cmocka_unit_test(a_missing_device_is_named_beside_what_there_is),
        cmocka_unit_test(what_a_device_cannot_run_is_refused),
        cmocka_unit_test(a_layer_is_tuned_reported_compiled_and_run),
        cmocka_unit_test(unruly_settings_are_recorded_and_never_win),
        cmocka_unit_test(a_kernels_mistakes_name_their_lines),
        cmocka_unit_test(a_kernel_is_set_up_tuned_and_compiled_at_two_sizes),
        cmocka_unit_test_teardown(the_example_has_no_races, forget_simulator),
        cmocka_unit_test(a_library_launches_on_the_callers_buffers),
        pool_test(a_pools_worker_measures_on_its_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
