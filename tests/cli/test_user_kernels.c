/* Users' kernels from end to end: tuned, checked, recorded, compiled and linked. */
#include "tests/support/testing.h"

#include <string.h>

static const char *text_field(const json_t *row, const char *name) {
    return json_string_value(json_object_get(row, name));
}

static void assert_succeeds(Outcome outcome) {
    assert_string_equal(outcome.status ? outcome.err : "", "");
    assert_int_equal(outcome.status, 0);
    outcome_clear(&outcome);
}

static void the_examples_tune_compile_and_build_alone(G_GNUC_UNUSED void **state) {
    static const char *const EXAMPLES[][2] = {{"transpose.c", "N=64"},
                                              {"stencil.c", "H=8"},
                                              {"spmv.c", "ROWS=64"},
                                              {"histogram.cpp", "N=64"}};
    for (size_t i = 0; i < G_N_ELEMENTS(EXAMPLES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *examples = g_canonicalize_filename("examples", NULL);
        g_autofree char *path = g_build_filename(examples, EXAMPLES[i][0], NULL);
        const char *size = EXAMPLES[i][1];
        assert_succeeds(run_hone(folder, "tune", path, "--size", size, "--trials", "4"));
        g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
        assert_int_equal(json_array_size(trials), 4);
        for (size_t trial = 0; trial < json_array_size(trials); trial++) {
            assert_string_equal(text_field(json_array_get(trials, trial), "status"), "ok");
            assert_contains(text_field(json_array_get(trials, trial), "workload"), size);
        }
        assert_succeeds(run_hone(folder, "compile", path, "--size", size, "--strict", "-o", "out"));
        assert_succeeds(run_program(folder, "cc", "-fsyntax-only", path));
    }
}

static const char UNRULY[] = "#pragma hone kernel twice\n"
                             "#pragma hone input x f32[64]\n"
                             "#pragma hone output y f32[64]\n"
                             "#pragma hone knob FAULT = 0..9\n"
                             "#include <stdio.h>\n#include <stdlib.h>\n"
                             "void twice(float *x, float *y) {\n"
                             "#if FAULT == 1\n#error unlucky\n#endif\n"
                             "    if (FAULT == 2) abort();\n"
                             "    while (FAULT == 3) {}\n"
                             "    if (FAULT == 4) exit(0);\n"
                             "    if (FAULT == 5) puts(\"chatter\");\n"
                             "    for (int i = 0; i < (FAULT == 6 ? 1 : 64); i++)\n"
                             "        y[i] = FAULT == 7 ? x[i] : 2 * x[i];\n"
                             "    if (FAULT == 8) y[64] = 1;\n"
                             "    if (FAULT == 9) x[3] += 1;\n"
                             "}\n";

static void unruly_settings_are_recorded_and_never_win(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.c", UNRULY));
    json_decref(outcome_json(run_hone(folder, "tune", "k.c", "--threads", "1", "--json")));
    g_autoptr(json_t) trials = outcome_json(run_hone(folder, "trials", "--json"));
    assert_int_equal(json_array_size(trials), 10);
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        json_int_t fault =
            json_integer_value(json_object_get(json_object_get(trial, "knobs"), "FAULT"));
        if (fault != 5)
            assert_int_equal(strcmp(text_field(trial, "status"), "ok") == 0, fault == 0);
        if (fault == 1)
            assert_contains(text_field(trial, "message"), "k.c:9:");
    }
    g_auto(Outcome) best = run_hone(folder, "best", "k.c", "--threads", "1", "--format", "cflags");
    assert_contains(best.out, "-DFAULT=0");
}

static void a_default_that_fails_names_its_line(G_GNUC_UNUSED void **state) {
    static const char *const CASES[][2] = {
        {"void f(float *y) { y[0] = missing; }", "k.c:4:"},
        {"void g(float *y) { y[0] = 1; }", "k.c:1:"},
        {"float g(void);\nvoid f(float *y) { y[0] = g(); }", "undefined symbol: g; name its file"},
        {"void f(float *y) { __builtin_trap(); }", "k.c:1:"},
        {"#pragma hone reference g\nvoid f(float *y) { *y = 1; }\nvoid g(float *y) { *y = 2; }",
         "k.c:1:"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Scratch) folder = scratch_new();
        g_autofree char *text = g_strconcat(
            "#pragma hone kernel f\n#pragma hone output y f32[1]\n#pragma hone knob A = 1, 2\n",
            CASES[i][0], NULL);
        g_free(scratch_write(folder, "k.c", text));
        g_auto(Outcome) outcome = run_hone(folder, "tune", "k.c", "--threads", "1");
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, CASES[i][1]);
    }
}

static const char MIXED[] = "#pragma hone kernel split\n"
                            "#pragma hone size N = 4\n"
                            "#pragma hone output halves f64[N]\n"
                            "#pragma hone inout counts i32[N]\n"
                            "#pragma hone scalar step i16 = 3\n"
                            "#pragma hone knob OPTIONS = \"-DLABEL=$x#1\", \"-DLABEL=$x#1 -O1\"\n"
                            "#include \"half.h\"\n#include \"hone_vector.h\"\n"
                            "#ifndef LABEL\n#error the flags were lost\n#endif\n"
                            "int outside(int);\n"
                            "void split(double *halves, int *counts, short step) {\n"
                            "    for (int i = 0; i < N; i++)\n"
                            "        halves[i] = HALF * (counts[i] += outside(step) + EXTRA);\n"
                            "}\n"
                            "int main(void) { return 1; }\n";

static const char CALLER[] =
    "#include \"out/model.h\"\n#include <stdio.h>\n"
    "void split(double *, int *, short);\n"
    "int main(void) {\n"
    "    int counts[4] = {1, 2, 3, 4};\n    short step = 5;\n    double halves[4];\n"
    "    hone_tensor in[] = {{&step, 5, 0, {0}}, {counts, 6, 1, {4}}}, out[2];\n"
    "    model *m = model_open(\"out/model.weights\");\n"
    "    if (!m || model_run(m, in, out)) return 1;\n"
    "    split(halves, counts, 1);\n"
    "    printf(\"%d %g %g\", ((int *)out[0].data)[3], ((double *)out[1].data)[3], halves[3]);\n"
    "}\n";

#define WITH_OPTIONS "k.c", "-DEXTRA=2", "-L.", "-loutside", "--threads", "1"

static void a_tuned_kernel_links_into_a_program_until_a_header_changes(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.c", MIXED));
    g_free(scratch_write(folder, "half.h", "#define HALF 0.5\n"));
    g_free(scratch_write(folder, "outside.c", "int outside(int x) { return 2 * x; }\n"));
    g_free(scratch_write(folder, "main.c", CALLER));
    assert_succeeds(
        run_program(folder, "cc", "-shared", "-fPIC", "outside.c", "-o", "liboutside.so"));
    assert_succeeds(run_hone(folder, "tune", WITH_OPTIONS));
    assert_succeeds(run_hone(folder, "compile", WITH_OPTIONS, "--strict", "-o", "out"));

    g_free(scratch_write(folder, "half.h", "#define HALF 0.25\n"));
    for (int rebuilt = 0; rebuilt < 2; rebuilt++) {
        if (rebuilt)
            assert_succeeds(run_program(folder, "env", "-u", "MAKEFLAGS", "-u", "CFLAGS", "make",
                                        "-B", "-C", "out"));
        assert_succeeds(run_program(folder, "cc", "main.c", "-Lout", "-lmodel", "-Wl,-rpath,out"));
        g_auto(Outcome) outcome = run_program(folder, "./a.out");
        assert_string_equal(outcome.out, "16 8 4");
    }
    g_autoptr(json_t) manifest =
        outcome_json(run_hone(folder, "compile", WITH_OPTIONS, "-o", "out", "--json"));
    assert_true(json_is_true(
        json_object_get(json_array_get(json_object_get(manifest, "kernels"), 0), "stale")));
}

/* Latin-1, Windows-1252 and Shift JIS, where the second byte of a character may be a backslash. */
static const char ENCODED[] = "/* \xA9 M\xFCller */\r\n#pragma hone kernel f // \x93quoted\x94\r\n"
                              "#pragma hone output y u8[3] // \x90\xAB\x94\x5C\r\n"
                              "#pragma hone knob K = 0..2\r\n#include \"caf\xE9.h\"\r\n"
                              "#if K == 1\r\n#error d\xE9j\xE0 vu\r\n#endif\r\n"
                              "void f(unsigned char *y) {\r\n"
                              "    assert(K != 2 && \"na\xEFve\");\r\n"
                              "    for (int i = 0; i < 3; i++) y[i] = TEXT[i];\r\n}\r\n";

static void source_is_bytes(G_GNUC_UNUSED void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "k.c", ENCODED));
    g_free(scratch_write(folder, "caf\xE9.h",
                         "\xEF\xBB\xBF#include <assert.h>\n#define TEXT \"\xB5\x80\xFF\"\n"));
    json_decref(outcome_json(run_hone(folder, "tune", "k.c", "--threads", "1", "--json")));
    assert_succeeds(run_hone(folder, "export", "-o", "all.jsonl"));
    assert_succeeds(run_hone(folder, "import", "all.jsonl", "--db", "copy.db"));
    g_auto(Outcome) failed = run_hone(folder, "trials", "--db", "copy.db", "--json");
    assert_contains(failed.out, " vu");
    assert_contains(failed.out, "ve\\\"' failed");
    assert_succeeds(run_hone(folder, "report", "-o", "report.html"));
    assert_succeeds(run_program(folder, "iconv", "-f", "UTF-8", "-t", "UTF-8", "report.html"));
    assert_succeeds(run_hone(folder, "compile", "k.c", "--threads", "1", "--strict", "-o", "out"));
    g_auto(Outcome) bytes =
        run_program(folder, g_getenv("PYTHON"), "-c",
                    "from out.model import Model; print(Model()()['y'].tobytes().hex())");
    assert_string_equal(bytes.out, "b580ff\n");

    assert_succeeds(
        run_program(folder, "iconv", "-f", "LATIN1", "-t", "UTF-16", "-o", "wide.c", "k.c"));
    g_auto(Outcome) wide = run_hone(folder, "tasks", "wide.c");
    assert_contains(wide.err, "wide.c has zero bytes, as UTF-16");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_examples_tune_compile_and_build_alone),
        cmocka_unit_test(unruly_settings_are_recorded_and_never_win),
        cmocka_unit_test(a_default_that_fails_names_its_line),
        cmocka_unit_test(a_tuned_kernel_links_into_a_program_until_a_header_changes),
        cmocka_unit_test(source_is_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
