/* What the 8-bit forms of dense and conv2d add to them. */
#pragma once

#include "schedules/operators/builtin.h"

/* Each product is at most 255 * 128, so this many of them fit an i32. */
enum { MAX_INTEGER_TERMS = INT32_MAX / (255 * 128) };

/* Turns the operands x, w and y of the f32 form into those of this one; returns their number. */
int integer_operands(const Workload *workload, Operand *operands, Tensor x, Tensor w, Tensor y);

bool integer_check(const Workload *workload, GError **error);
bool integer_fill(const Workload *workload, Tensor *operands, GError **error);

/* Replaces a row of exact sums with the outputs that they give. */
void integer_requantize(const Workload *workload, const Tensor *operands, int64_t row, double *y);

/* The operand `quant`, which is the last input. */
float *integer_quant(const Workload *workload, const Tensor *operands);
