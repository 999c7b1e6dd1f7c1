/* Users' kernels in C++. */
#include "tests/support/commands.h"

/* Each setting checks that the statics of a template are its own. Nothing in the raw string, and
 * nothing after the digit separator, is what it would be in C. */
static const char KERNEL[] =
    "#pragma hone kernel ns::scale\r\n#pragma hone size N = 16\r\n"
    "#pragma hone output y f32[N]\r\n#pragma hone input x f32[N / 4][4]\r\n"
    "#pragma hone scalar by f32\r\n#pragma hone flags -std=c++20 -fopenmp\r\n"
    "#include \"once.hpp\"\r\n#include \"hone_vector.h\"\r\n#include <vector>\r\n"
    "static const char *text = R\"x(\r\n#pragma hone nonsense )\" /*\r\n)x\";\r\n"
    "consteval int thousand() { return 1'000; } /* ' \r\n#pragma hone nonsense */\r\n"
    "#pragma hone knob K = 0..3\r\n"
    "struct Thrown { int value; };\r\n"
    "static std::vector<float> one(1, thousand() / 1000);\r\n"
    "namespace ns { void scale(float *y, const float x[][4], float by) {\r\n"
    "    constexpr int k = K;\r\n"
    "    if (k == 2 || by == 99) throw Thrown{};\r\n"
    "    bool own = first_seen<int>(k) == k && text[1] == '#';\r\n"
    "    #pragma omp parallel for\r\n"
    "    for (int i = 0; i < N; i += LANES)\r\n"
    "        vec_store(y + i, vec_load(x[0] + i) * (own ? by * one[0] : 0));\r\n"
    "} }\r\nint main() {}\r\n";

static const char HEADER[] = "#pragma once\ntemplate <class T> T first_seen(T now) { static T "
                             "first = now; return first; }\n";

#define INPUT "k.cc", "--threads", "1"

static int tune_once(void **state) {
    *state = scratch_new();
    g_free(scratch_write(*state, "k.cc", KERNEL));
    g_free(scratch_write(*state, "once.hpp", HEADER));
    assert_succeeds(run_hone(*state, "tune", INPUT));
    assert_succeeds(run_hone(*state, "compile", INPUT, "--strict", "-o", "out"));
    return 0;
}

static void settings_share_nothing_and_an_exception_is_a_crash(void **state) {
    g_autoptr(json_t) trials = outcome_json(run_hone(*state, "trials", "--json"));
    assert_int_equal(json_array_size(trials), 4);
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i);
        bool throws = row_integer(json_object_get(trial, "knobs"), "K") == 2;
        assert_string_equal(row_text(trial, "status"), throws ? "crash" : "ok");
        if (throws)
            assert_contains(row_text(trial, "message"), "Thrown");
    }
    assert_succeeds(run_hone(*state, "export", "-o", "all.jsonl"));
    assert_succeeds(run_hone(*state, "import", "all.jsonl", "--db", "copy.db"));
    g_autofree char *flags =
        outcome_text(run_hone(*state, "best", INPUT, "--db", "copy.db", "--format", "cflags"));
    assert_contains(flags, "-DN=16 -DK=");
}

static void records_name_the_cxx_compiler(void **state) {
    g_autofree char *version = outcome_text(run_program(*state, "c++", "--version"));
    g_autoptr(json_t) bests = outcome_json(run_hone(*state, "best", "--json"));
    assert_true(g_str_has_prefix(version, row_text(json_array_get(bests, 0), "compiler")));
    assert_succeeds(run_hone(*state, "import", "hone.db", "--db", "other.db"));
    g_auto(Outcome) other = run_program(*state, "env", "CXX=clang++", g_getenv("HONE"), "tune",
                                        INPUT, "--db", "other.db", "--trials", "1");
    assert_contains(other.err, "its best is stale");
}

/* Its own instance of the template must not become the kernel's. */
static const char CALLER[] =
    "#include \"out/model.h\"\n#include \"once.hpp\"\n#include <cstdio>\n"
    "namespace ns { void scale(float *, const float[][4], float); }\n"
    "int main() {\n"
    "    float x[4][4] = {{1, 2}}, y[16], z[16], by = 99;\n"
    "    first_seen(-1);\n"
    "    ns::scale(y, x, 3);\n"
    "    model_call(z, x[0], 5);\n"
    "    try { ns::scale(y, x, by); } catch (...) { std::printf(\"caught \"); }\n"
    "    hone_tensor in[] = {{x, 1, 2, {4, 4}}, {&by, 1, 0, {}}}, out[1];\n"
    "    model *m = model_open(\"out/model.weights\");\n"
    "    std::printf(\"%g %g %s\", y[1], z[1], model_run(m, in, out) ? model_error(m) : \"\");\n"
    "}\n";

static void a_program_calls_it_as_it_was_declared(void **state) {
    g_free(scratch_write(*state, "main.cpp", CALLER));
    for (int rebuilt = 0; rebuilt < 2; rebuilt++) {
        if (rebuilt)
            assert_succeeds(run_program(*state, "make", "-s", "-B", "-C", "out"));
        assert_succeeds(run_program(*state, "c++", "main.cpp", "-fopenmp", "-Wl,-rpath,out",
                                    rebuilt ? "out/libmodel.a" : "out/libmodel.so"));
        g_autofree char *said = outcome_text(run_program(*state, "./a.out"));
        assert_string_equal(said,
                            "caught 6 10 kernel ns::scale N=16: the kernel threw an exception");
    }
}

static void each_kind_of_function_is_exported(void **state) {
    static const char *const CASES[][2] = {
        {"extern \"C\" void f(const float *x, float *y) { *y = *x + 1; }",
         "extern \"C\" void f(const float *, float *);"},
        {"template <class T> void f(const T *x, T *y) { *y = *x + 1; }",
         "template <class T> void f(const T *, T *);"},
        {"void f(const double *, double *) {}\nint f(const float *x, float *y) { return *y = *x + "
         "1; }",
         "int f(const float *, float *);"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *kernel = g_strconcat("#pragma hone kernel f\n#pragma hone input x f32[1]\n"
                                              "#pragma hone output y f32[1]\n",
                                              CASES[i][0], NULL);
        g_autofree char *caller = g_strconcat(
            CASES[i][1], "int main() { float x = 6, y = 0; f(&x, &y); return y != 7; }", NULL);
        g_free(scratch_write(*state, "f.C", kernel));
        g_free(scratch_write(*state, "main.cpp", caller));
        assert_succeeds(run_hone(*state, "compile", "f.C", "--threads", "1", "-o", "f"));
        assert_succeeds(run_program(*state, "c++", "main.cpp", "-Lf", "-lmodel", "-Wl,-rpath,f"));
        assert_succeeds(run_program(*state, "./a.out"));
    }
}

static void another_type_behind_an_alias_does_not_build(void **state) {
    g_free(scratch_write(*state, "alias.cpp",
                         "#pragma hone kernel f\n#pragma hone output y f32[2]\n"
                         "using real = double;\nvoid f(real *y) { *y = 1; }\n"));
    g_auto(Outcome) outcome = run_hone(*state, "compile", "alias.cpp", "-o", "alias");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "alias.cpp:1:");
}

static void a_missing_compiler_is_named(void **state) {
    g_auto(Outcome) outcome = run_program(*state, "env", "CXX=no-such-compiler", g_getenv("HONE"),
                                          "tune", INPUT, "--db", "other.db");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "C++ compiler 'no-such-compiler'");
    assert_contains(outcome.err, "set CXX");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_share_nothing_and_an_exception_is_a_crash),
        cmocka_unit_test(records_name_the_cxx_compiler),
        cmocka_unit_test(a_program_calls_it_as_it_was_declared),
        cmocka_unit_test(each_kind_of_function_is_exported),
        cmocka_unit_test(another_type_behind_an_alias_does_not_build),
        cmocka_unit_test(a_missing_compiler_is_named),
    };
    return cmocka_run_group_tests(tests, tune_once, remove_scratch);
}
