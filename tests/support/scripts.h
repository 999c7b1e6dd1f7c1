/* Scripts for hone to tune, and what it records of them. */
#pragma once

#include "tests/support/commands.h"

/* Writes an executable job.sh, the command `job`. Lines that start with @ are pragmas. */
void write_job(const Scratch *folder, const char *lines);

/* The latest trial in which a knob has that value, as text. It must exist. */
const json_t *trial_with(const json_t *trials, const char *knob, const char *value);

/* A metric of a row; NAN if it has none. */
double metric_of(const json_t *row, const char *name);

/* Takes an outcome that must be a failure with those words. */
void assert_fails_with(Outcome outcome, const char *words);
