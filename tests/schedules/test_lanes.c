/* Builds the programs in tests/schedules/lanes for each instruction set, and runs them. */
#include "measure/backends/cpu/host.h"
#include "tests/support/commands.h"

typedef struct {
    const char *program, *isa, *compiler, *flags;
} Setting;

static void test_setting(void **state) {
    const Setting *setting = *state;
    const Isa *isa = isa_find(setting->isa);
    bool emulated = false;
#ifdef __x86_64__
    emulated = g_strcmp0(isa->machine, "aarch64") == 0;
#endif
    if (!emulated && !host_runs(isa))
        skip();
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *program = g_build_filename(folder, setting->program, NULL);
    g_autofree char *command = g_strdup_printf(
        "%s %s %s -std=gnu11 -O2 -fno-math-errno -fwrapv -fno-strict-aliasing -Wall -Wextra "
        "-Werror -I. tests/schedules/lanes/%s.c -lm -o \"$0\"",
        setting->compiler, isa->flags, setting->flags, setting->program);
    assert_succeeds(run_program(NULL, "sh", "-c", command, program));
    assert_succeeds(emulated ? run_program(NULL, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu",
                                           program, "1500")
                             : run_program(NULL, program, "10000"));
}

#define SETTING(program, isa, compiler, flags)                                                     \
    {                                                                                              \
        program " " isa " " compiler " " flags, test_setting, NULL, NULL, &(Setting) {             \
            program, isa, compiler, flags                                                          \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        SETTING("functions", "avx512", "gcc", ""),
        SETTING("functions", "avx512", "gcc", "-DFLOATS=2 -DDOUBLES=16 -ffp-contract=off"),
        SETTING("functions", "avx512", "clang", "-DFLOATS=8 -DDOUBLES=8"),
        SETTING("functions", "avx2", "gcc", "-DFLOATS=64 -DDOUBLES=2"),
        SETTING("functions", "avx2", "clang", "-ffp-contract=fast"),
        SETTING("functions", "neon", "aarch64-linux-gnu-gcc", ""),
        SETTING("functions", "portable", "gcc", ""),
        SETTING("copies", "avx512", "gcc", ""),
        SETTING("copies", "avx2", "gcc", ""),
        SETTING("copies", "avx2", "clang", ""),
        SETTING("copies", "neon", "aarch64-linux-gnu-gcc", ""),
        SETTING("copies", "portable", "gcc", ""),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
