/* The kernels that a free size gets beside its typical one, on each instruction set at hand. */
#include "measure/backends/cpu/host.h"
#include "tests/support/commands.h"

static void every_size_is_right(void **isa) {
    if (!host_runs(isa_find(*isa)))
        skip();
    g_autofree char *script = g_canonicalize_filename("tests/compiler/spares.py", NULL);
    g_autofree char *setting = g_strconcat("HONE_ISA=", *isa, NULL);
    g_autoptr(Scratch) folder = scratch_new();
    assert_succeeds(run_program(folder, "env", setting, g_getenv("PYTHON"), "-B", script));
}

#define ISA(name)                                                                                  \
    { name, every_size_is_right, NULL, NULL, name }

int main(void) {
    const struct CMUnitTest tests[] = {ISA("avx512"), ISA("avx2"), ISA("neon"), ISA("portable")};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
