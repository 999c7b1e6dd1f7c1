/* Threaded libraries in the children of a process that has used threads, with both compilers. */
#include "base/files.h"
#include "tests/support/commands.h"

/* Gives the number of threads that it ran on. */
static const char KERNEL[] =
    "#pragma hone kernel count\n#pragma hone output y i32[1]\n#pragma hone knob U = 1, 2\n"
    "#pragma hone scalar a f32\n#pragma hone scalar b i32\n#pragma hone scalar c i32\n"
    "#pragma hone scalar d i32\n#pragma hone scalar e i32\n#pragma hone scalar f i32\n"
    "#pragma hone scalar g i32\n#pragma hone scalar h i32\n"
    "double count(int *y, float a, int b, int c, int d, int e, int f, int g, int h) {\n"
    "    int threads = 0;\n"
    "#pragma omp parallel num_threads(HONE_THREADS) reduction(+ : threads)\n"
    "    threads += h;\n"
    "    *y = threads;\n"
    "    return a + b + c + d + e + f + g + h;\n}\n";

static void compile_twice(const char *folder, const char *setting, const char *input) {
    assert_succeeds(run_program(folder, "env", setting, g_getenv("HONE"), "compile", input,
                                "--threads=3", "-oout"));
    assert_succeeds(run_program(folder, "cp", "-r", "out", "other"));
}

static void a_model_runs_in_children_of_python(void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    compile_twice(folder, *state, "dense m=64 n=96 k=128");
    assert_succeeds(run_program(NULL, "cp", "tests/compiler/runtime/forks.py", folder));
    assert_succeeds(run_python(folder, "forks.py"));
}

static void a_users_kernel_keeps_its_threads_in_children_of_c(void **state) {
    g_autoptr(Scratch) folder = scratch_new();
    g_free(scratch_write(folder, "count.c", KERNEL));
    compile_twice(folder, *state, "count.c");
    g_autofree char *text = read_text("tests/compiler/runtime/forks.c.in", 1 << 20, NULL);
    g_free(scratch_write(folder, "main.c", text));
    assert_succeeds(run_program(folder, "cc", "main.c", "-ldl"));
    g_autofree char *loaded_before = outcome_text(run_program(folder, "./a.out"));
    g_autofree char *loaded_after = outcome_text(run_program(folder, "./a.out", "other"));
    assert_string_equal(loaded_before, "3 3 3 3 3 3 3 3 3 ");
    assert_string_equal(loaded_after, loaded_before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_model_runs_in_children_of_python, "CC=gcc"),
        cmocka_unit_test_prestate(a_model_runs_in_children_of_python, "CC=clang"),
        cmocka_unit_test_prestate(a_users_kernel_keeps_its_threads_in_children_of_c, "CC=gcc"),
        cmocka_unit_test_prestate(a_users_kernel_keeps_its_threads_in_children_of_c, "CC=clang"),
        cmocka_unit_test_prestate(a_users_kernel_keeps_its_threads_in_children_of_c,
                                  "HONE_ISA=portable"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
