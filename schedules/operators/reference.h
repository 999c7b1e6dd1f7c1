/* The right answers of the built-in operators: plain loops in double precision that share nothing
 * with the templates. Each gives one row of the output, as Operator's `reference`. */
#pragma once

#include "schedules/operators/builtin.h"

void dense_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
void batch_matmul_reference(const Workload *workload, const Tensor *operands, int64_t row,
                            double *y);
void conv2d_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
void dense_integer_reference(const Workload *workload, const Tensor *operands, int64_t row,
                             double *y);
void conv2d_integer_reference(const Workload *workload, const Tensor *operands, int64_t row,
                              double *y);
void pooling_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
void softmax_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
void layer_norm_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
void attention_reference(const Workload *workload, const Tensor *operands, int64_t row, double *y);
