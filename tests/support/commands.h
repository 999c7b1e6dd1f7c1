/* Programs that a test runs on its way, and that must succeed. */
#pragma once

#include "tests/support/testing.h"

/* A program must be built as the libhone that it links was. One argument, never empty. */
#ifdef __SANITIZE_ADDRESS__
#define LIBRARY_FLAGS "-fsanitize=address,undefined"
#else
#define LIBRARY_FLAGS "-fno-sanitize=all"
#endif

/* Takes an outcome that must be a success, and returns what it printed. */
char *outcome_text(Outcome outcome);

void assert_succeeds(Outcome outcome);

/* $PYTHON has NumPy and onnx. */
#define run_python(folder, ...) run_program(folder, g_getenv("PYTHON"), "-B", __VA_ARGS__)

/* A group's teardown, for a state that is a Scratch. */
int remove_scratch(void **state);
