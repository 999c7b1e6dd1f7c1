/* The parts of a model whose times a contest reports: what each knob of a plan answers for. */
#pragma once

#include "compiler/plan/chain_rows.h"
#include "compiler/precision/precision.h"
#include "tuner/plan/built.h"

/* The names of parts. A kernel's is its workload's text. */
#define WHOLE_MODEL "model"
char *chain_part(const Chain *chain);
char *layer_part(const RoundableLayer *layer);

/* Adds `weight` times the seconds of the steps, f64[rounds,steps] at one of the program's samples,
 * to `times`, which has an array of rounds for each part. */
void parts_add(json_t *times, const Built *built, const Device *device, guint sample, double weight,
               const Tensor *steps);

void part_add(json_t *times, const char *part, int round, double seconds);
