/* The built-in products as formulas, so that generated schedules compete with their templates. */
#pragma once

#include "ir/formula/formula.h"
#include "schedules/workload.h"

/* Whether a generated schedule stands a chance. It has to pack the weights on every call, so it
 * does where no template has them packed beforehand, or where sums are short and memory is the
 * limit. */
bool layer_suits_nests(const Workload *workload);

/* Of an f32 dense, batch_matmul or conv2d. Its operands lie in memory as the layer's do. */
Formula *layer_formula(const Workload *workload, KeySet free);
