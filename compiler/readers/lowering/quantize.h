/* Between real numbers and the integers that stand for them. Readers spell a quantised operator as
 * dequantise, the real operator, quantise; the builder and the passes turn that into integer
 * kernels. */
#pragma once

#include "compiler/graph/builder.h"

/* real = (stored - zero_point) * scale. Both broadcast against the tensor, and either may be known
 * only at run time. The zero point has the stored type. */
typedef struct {
    Value *scale, *zero_point;
} Quantization;

/* Rounds halves to even, and saturates to the stored type. */
Value *build_quantize(Builder *b, Value *x, Quantization q);

/* The same, held to low..high. */
Value *build_quantize_within(Builder *b, Value *x, Quantization q, double low, double high);

/* f32 */
Value *build_dequantize(Builder *b, Value *x, Quantization q);

/* The scale and zero point with which u8 just covers all of x, and 0. */
Quantization build_fitted_quantization(Builder *b, Value *x);

/* x after a trip through those 8 bits, so that a product of it sums integers. */
Value *build_dynamically_quantized(Builder *b, Value *x);
