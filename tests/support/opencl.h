/* Tests that need OpenCL. They are skipped without it, unless $HONE_TEST_OPENCL is "required". */
#pragma once

#include "base/target.h"

/* Skips or fails the test unless `there` holds. */
void need_for_opencl(bool there, const char *what);

/* The first device of this machine. */
Target first_device(void);

/* From now on the only device is oclgrind's, which logs races and stray accesses to that file. */
void use_simulator(const char *log);

/* A test's teardown. */
int forget_simulator(void **state);
