/* Functions that are called without a handle, on emulated processors old and new. */
#include "tests/support/commands.h"

#include <signal.h>

typedef struct {
    const char *triple, *emulator, *isa, *old_cpu;
} Machine;

static const Machine MACHINES[] = {{"x86_64-linux-gnu", "qemu-x86_64", "avx2", "Nehalem"},
                                   {"aarch64-linux-gnu", "qemu-aarch64", "neondot", "cortex-a53"}};

/* Its name is also a word of OpenMP, and its scalar is wider than declared. */
static const char KERNEL[] = "#pragma hone kernel reduction\n#pragma hone input x f32[8]\n"
                             "#pragma hone scalar gain f32\n#pragma hone output y f32[1]\n"
                             "LINKAGE int reduction(const float *x, double gain, float *y) {\n"
                             "    float sum = 0;\n#pragma omp simd reduction(+ : sum)\n"
                             "    for (int i = 0; i < 8; i++) sum += x[i];\n"
                             "    *y = gain * sum;\n    return 7;\n}\n";

static const char CALLER[] =
    "#include \"out/model.h\"\n#include <stdio.h>\n"
    "int reduction(const float *, double, float *);\n"
    "int main(int count, char **words) {\n"
    "    float x[8] = {1, 2, 3, 4, 5, 6, 7, 8}, gain = 2, y = 0;\n"
    "    if (*words[1] == 'o') printf(\"%d \", reduction(x, gain, &y));\n"
    "    if (*words[1] == 'd') model_kernel0_run((void *[]){x, &gain, &y}, NULL);\n"
    "    if (*words[1] == 'h' && !model_open(\"out/model.weights\")) puts(model_error(NULL));\n"
    "    printf(\"%g\", y);\n}\n";

static Outcome emulate(const char *folder, const Machine *machine, const char *cpu,
                       const char *how) {
    g_autofree char *libraries = g_strconcat("/usr/", machine->triple, NULL);
    return run_program(folder, "prlimit", "--core=0", machine->emulator, "-cpu", cpu, "-L",
                       libraries, "./a.out", how);
}

static void assert_guarded(const char *folder, const Machine *machine) {
    static const char *const CALLS[][2] = {{"own name", "7 72"}, {"direct", "72"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CALLS); i++) {
        g_autofree char *printed = outcome_text(emulate(folder, machine, "max", CALLS[i][0]));
        assert_string_equal(printed, CALLS[i][1]);
        g_auto(Outcome) refused = emulate(folder, machine, machine->old_cpu, CALLS[i][0]);
        assert_contains(refused.err, "this CPU lacks instructions");
        assert_int_equal(refused.status, 128 + SIGABRT);
    }
    g_autofree char *opened = outcome_text(emulate(folder, machine, machine->old_cpu, "handle"));
    assert_contains(opened, "this CPU lacks instructions");
}

static void check(const Machine *machine, const char *linkage) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *compiler = g_strconcat(machine->triple, "-gcc", NULL);
    g_autofree char *choice = g_strconcat("CC=", compiler, NULL);
    g_autofree char *target = g_strdup_printf(
        "{\"record\":\"target\",\"description\":{\"name\":\"new\",\"cpu\":\"new\",\"isa\":\"%s\","
        "\"cores\":1,\"l1_bytes\":32768,\"l2_bytes\":262144,\"l3_bytes\":0}}\n",
        machine->isa);
    g_free(scratch_write(folder, "target.jsonl", target));
    g_free(scratch_write(folder, "k.c", KERNEL));
    g_free(scratch_write(folder, "main.c", CALLER));
    assert_succeeds(run_hone(folder, "import", "target.jsonl"));
    assert_succeeds(run_program(folder, "env", choice, g_getenv("HONE"), "compile", "k.c", linkage,
                                "--target", "new", "-o", "out"));
    assert_succeeds(run_program(folder, compiler, "main.c", "-Lout", "-lmodel", "-Wl,-rpath,out"));
    assert_guarded(folder, machine);
    assert_succeeds(run_program(folder, "make", "-C", "out", choice, "libmodel.a"));
    assert_succeeds(run_program(folder, compiler, "-static", "main.c", "out/libmodel.a", "-lm"));
    assert_guarded(folder, machine);
}

static void an_older_cpu_is_named_as_the_cause(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(MACHINES); i++)
        check(&MACHINES[i], "-DLINKAGE=");
}

static void static_and_inline_kernels_are_exported_too(G_GNUC_UNUSED void **state) {
    check(&MACHINES[0], "-DLINKAGE=static");
    check(&MACHINES[0], "-DLINKAGE=inline");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_cpu_is_named_as_the_cause),
        cmocka_unit_test(static_and_inline_kernels_are_exported_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
