/* Users' kernels of several files, and one library for several sizes. */
#include "tests/support/commands.h"

#include <string.h>

/* y = x * N + SHIFT + 0.5, by way of names that every size defines, and one that libc does too. */
static const char *const FILES[][2] = {
    {"k.c",
     "#pragma hone kernel f\n#pragma hone size N = 4\n#pragma hone size SHIFT = 0\n"
     "#pragma hone input x f32[N + 1]\n#pragma hone output y f32[2 * N]\n"
     "#pragma hone knob K = 1..4\n#pragma hone source \"lib/a b.cpp\"\n"
     "#pragma hone flags -std=c++20 -std=c11\n"
     "extern int shift;\nfloat times(float), step(void);\n"
     "void f(const float *x, float *y) {\n"
     "    for (int i = 0; i < 2 * N; i++) y[i] = times(x[i / 2]) + shift + step() + 0 * K;\n}\n"},
    {"lib/a b.cpp", "#include \"size.hpp\"\n#pragma hone source shift.c\n"
                    "extern \"C\" float times(float x) { return x * size(); }\nint main() {}\n"},
    {"lib/size.hpp",
     "__attribute__((noinline)) inline int size() { static int n = N; return n++, --n; }\n"},
    {"lib/shift.c", "int shift = SHIFT;\n"},
    {"step.c", "float step(void) { return 0.5f; }\nint main(void) { return 0; }\n"},
    {"cxx", "#!/bin/sh\ncase \"$*\" in *' -c'*) echo >>\"$(dirname \"$0\")/builds\" ;; esac\n"
            "exec c++ \"$@\"\n"}};

#define SIZES "--size", "N=2,max(3,4)", "--size", "SHIFT=0,-7", "--threads", "1"

static int write_files(void **state) {
    *state = scratch_new();
    assert_succeeds(run_program(*state, "mkdir", "lib"));
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++)
        g_free(scratch_write(*state, FILES[i][0], FILES[i][1]));
    return 0;
}

static void a_file_without_knobs_is_built_once_and_an_edit_of_its_header_is_seen(void **state) {
    assert_succeeds(run_program(*state, "chmod", "+x", "cxx"));
#define COUNTING(...) run_program(*state, "env", "CXX=./cxx", g_getenv("HONE"), __VA_ARGS__)
    assert_succeeds(COUNTING("tune", "step.c", "k.c", "--threads", "1"));
    g_autofree char *builds = outcome_text(run_program(*state, "cat", "builds"));
    assert_string_equal(builds, "\n");
    g_autoptr(json_t) trials = outcome_json(run_hone(*state, "trials", "--status", "ok", "--json"));
    assert_int_equal(json_array_size(trials), 4);
    for (int edited = 0; edited < 2; edited++) {
        g_autofree char *header = g_strconcat(FILES[2][1], edited ? "// edited\n" : "", NULL);
        g_free(scratch_write(*state, FILES[2][0], header));
        g_auto(Outcome) best =
            run_hone(*state, "best", "k.c", "--source-file", "./step.c", "--format", "cflags");
        assert_int_equal(best.status, 0);
        assert_int_equal(strstr(best.err, "stale") != NULL, edited);
    }
}

static const char CALLER[] = "#include \"out/model.h\"\n#include <stdio.h>\n"
                             "int shift = 100;\n"
                             "int main(void) {\n"
                             "    float x[5] = {1, 10}, y[8];\n"
                             "    for (int n = 2; n <= 4; n++)\n"
                             "        for (int by = 0; by >= -7; by -= 7)\n"
                             "            printf(\"%g \", model_call(n, by, x, y) ? -1 : y[3]);\n"
                             "}\n";

static const char LOADER[] =
    "from out.model import Model\nm = Model()\n"
    "print(m([1, 10, 0], -7)['y'].tolist(), m(x=[1] * 5, SHIFT=0)['y'].shape)\n"
    "for x, shift in ([0] * 4, 0), ([0] * 3, 1), ([], 0):\n"
    "    try: m(x, shift)\n"
    "    except ValueError as e: print('N=2,4 SHIFT=0,-7' in str(e))\n";

static void one_library_serves_each_listed_size_and_no_other(void **state) {
    assert_succeeds(run_hone(*state, "compile", "k.c", "step.c", SIZES, "-o", "out"));
    g_autofree char *loaded = outcome_text(run_python(*state, "-c", LOADER));
    assert_string_equal(loaded, "[-4.5, -4.5, 13.5, 13.5] (8,)\nTrue\nTrue\nTrue\n");
    g_autoptr(json_t) timed = outcome_json(run_hone(*state, "bench", "out", "--dim", "N=4", "--dim",
                                                    "SHIFT=-7", "--time", "0.01", "--json"));
    assert_int_equal(row_integer(json_object_get(timed, "dims"), "x.shape[0]"), 5);
    g_free(scratch_write(*state, "main.c", CALLER));
    for (int rebuilt = 0; rebuilt < 2; rebuilt++) {
        if (rebuilt)
            assert_succeeds(run_program(*state, "make", "-s", "-B", "-C", "out"));
        assert_succeeds(run_program(*state, "cc", "main.c", "-Lout", "-lmodel", "-Wl,-rpath,out"));
        g_autofree char *said = outcome_text(run_program(*state, "./a.out"));
        assert_string_equal(said, "20.5 13.5 -1 -1 40.5 33.5 ");
    }
}

static void each_size_is_a_workload(void **state) {
    g_free(scratch_write(*state, "sum.formula",
                         "size N = 4\ninput x f32[N]\noutput y[i < N] = x[i] + x[i]\n"));
    g_autoptr(json_t) kernels = outcome_json(
        run_hone(*state, "tasks", "k.c", "--size", "N=2,4,2*2", "--size", "SHIFT=0,1", "--json"));
    assert_int_equal(json_array_size(kernels), 4);
    assert_string_equal(row_text(json_array_get(kernels, 2), "workload"), "kernel f N=4 SHIFT=0");
    g_autoptr(json_t) formulas =
        outcome_json(run_hone(*state, "tasks", "sum.formula", "--size", "N=64,128", "--json"));
    assert_int_equal(json_array_size(formulas), 2);
}

static void mistakes_name_their_remedy(void **state) {
    static const struct {
        const char *pragma, *others[2], *cause;
    } CASES[] = {{"source gone.c", {0}, "bad.c:3: cannot read gone.c"},
                 {"source lib/size.hpp", {0}, "#include a header"},
                 {"source \"step.c", {0}, "malformed pragma"},
                 {"source k.c", {0}, "has named g already"},
                 {"reference h<2>", {0}, "no template arguments"},
                 {"flops 1", {"k.c", "step.c"}, "#pragma hone source"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *text =
            g_strconcat("#pragma hone kernel g\n#pragma hone output z f32[1]\n#pragma hone ",
                        CASES[i].pragma, NULL);
        g_free(scratch_write(*state, "bad.c", text));
        g_auto(Outcome) outcome =
            run_hone(*state, "tune", "bad.c", CASES[i].others[0], CASES[i].others[1]);
        assert_int_not_equal(outcome.status, 0);
        assert_contains(outcome.err, CASES[i].cause);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_without_knobs_is_built_once_and_an_edit_of_its_header_is_seen),
        cmocka_unit_test(one_library_serves_each_listed_size_and_no_other),
        cmocka_unit_test(each_size_is_a_workload),
        cmocka_unit_test(mistakes_name_their_remedy),
    };
    return cmocka_run_group_tests(tests, write_files, remove_scratch);
}
