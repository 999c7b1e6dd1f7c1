/* The right answers of the built-in operators: plain loops in double precision that share nothing
 * with the templates. Each gives one row of the output, as Operator's `reference`. */
#pragma once

#include "schedules/operators/builtin.h"

typedef void Reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);

Reference dense_reference, batch_matmul_reference, conv_reference, dense_integer_reference,
    conv2d_integer_reference, pooling_reference, softmax_reference, layer_norm_reference,
    moments_reference, attention_reference;
