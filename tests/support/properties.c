#include "tests/support/properties.h"

#include "measure/backends/cpu/host.h"
#include "tests/support/testing.h"

#include <stdlib.h>

enum { MOST_DRAWS = 200000 };

const char *const ARM_EMULATOR[] = {"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", NULL};
const char *const X86_EMULATOR[] = {"qemu-x86_64",           "-cpu", "max", "-L",
                                    "/usr/x86_64-linux-gnu", NULL};

int number_from(const char *variable, int otherwise) {
    return g_getenv(variable) ? (int)strtol(g_getenv(variable), NULL, 10) : otherwise;
}

Config pick_config(const Space *space, const Config *build, GRand *random) {
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        Config config = {{0}};
        for (int i = 0; i < space->knob_count; i++)
            config.choice[i] = build && space->knobs[i].rebuilds
                                   ? build->choice[i]
                                   : g_rand_int_range(random, 0, space->knobs[i].count);
        if (space_valid(space, &config))
            return config;
    }
    return build ? *build : space->start;
}

Device *open_test_device(const Target *target, const char *compiler, const char *const *emulator,
                         int threads) {
    bool native = host_runs(target->isa);
    if (!native && !emulator)
        skip();
    g_setenv("CC", native && emulator ? "cc" : compiler, TRUE);
    g_autoptr(GError) error = NULL;
    DeviceOptions options = {threads, NULL, native ? NULL : emulator, true, 0};
    Device *device = device_open(backend_for(target), target, &options, &error);
    assert_no_error(error);
    return device;
}

GRand *test_random_new(const char *target, const char *compiler) {
    return g_rand_new_with_seed(number_from("HONE_TEST_SEED", 1) + g_str_hash(target) +
                                g_str_hash(compiler));
}
