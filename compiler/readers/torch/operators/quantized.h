/* What the files of quantised operators share. Each operator is spelled as dequantise, the real
 * operator, quantise, which is the form that the compiler turns into integer kernels. */
#pragma once

#include "compiler/readers/torch/operator.h"

Aten quantized_result(const AtenCall *c, Value *real, Quantization q);

/* The real numbers of a quantised tensor, or of each in a list. Anything else is left as it is. */
Aten dequantized(Builder *b, Aten x);

/* Fails unless argument i is a tensor with one scale and zero point. */
Quantization arg_quantization(const AtenCall *c, int i);

/* From the arguments i and i + 1: a scale and a zero point, or vectors of them along an axis of x.
 * None is a zero point of 0. */
Quantization arg_per_tensor(const AtenCall *c, int i, DType stored);
Quantization arg_per_channel(const AtenCall *c, int i, DType stored, const Value *x, int axis);

/* x after ReLU if the operator's name has that in it, as quantized::add_relu has. */
Value *with_fused_relu(const AtenCall *c, Value *x);

/* The least or greatest (REDUCE_MIN or REDUCE_MAX) of 0 and x's elements along the axes. */
Value *range_end(Builder *b, Reducer reducer, Value *x, unsigned axes, bool keep_dims);
