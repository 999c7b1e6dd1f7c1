#pragma once

#include "compiler/program_graph.h"

/* Changes the sizes that --dim does not name until the model accepts its samples, and gives a
 * decoder one for a new token and one for a prompt. Sets the program's `sums` and `repeats`. */
void program_fit_samples(Program *program);
