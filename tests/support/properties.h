/* What the property tests of schedules share. */
#pragma once

#include "measure/backends/backend.h"

/* A number from the environment. */
int number_from(const char *variable, int otherwise);

/* A valid point that keeps the build-time knobs of `build`, if there is one. */
Config pick_config(const Space *space, const Config *build, GRand *random);

extern const char *const ARM_EMULATOR[], *const X86_EMULATOR[];

/* With operands tight against their guards. It skips the test if this machine cannot run the target
 * and `emulator` is NULL; if it can run what has an emulator, it does so with its own compiler. */
Device *open_test_device(const Target *target, const char *compiler, const char *const *emulator,
                         int threads);

/* Seeded by $HONE_TEST_SEED, and differently for each target and compiler. */
GRand *test_random_new(const char *target, const char *compiler);
