/* The operators that ONNX Runtime's optimiser and quantisers write. Each is spelled as the plain
 * operators that it joins, so that it reaches their kernels. */
#pragma once

#include "compiler/readers/onnx/operator.h"

extern const OpRow FUSED_NORM_OPS[], FUSED_LAYER_OPS[], PACKED_ATTENTION_OPS[], QLINEAR_OPS[],
    GROUPED_ATTENTION_OPS[], MULTI_HEAD_OPS[];

/* NULL if it is left out, however far past the node's last input it is. */
Value *optional_input(const Op *op, int position);

/* Fails if it is left out. */
Value *required_input(Op *op, int position);

/* One of ONNX's own operators, with this node's attributes and other inputs. */
#define read_plain(op, family, name, ...)                                                          \
    read_plain_of(op, family, name, (Value *[FIXED_OPERANDS]){__VA_ARGS__})
Value *read_plain_of(Op *op, const OpRow *family, const char *name, Value **inputs);

/* x + y in the working type, where y broadcasts to x and may be NULL. */
Value *build_plus(Builder *b, Value *x, Value *y);

/* What a mask, which may be NULL, and the attributes unidirectional and mask_filter_value add to
 * scores[batch,heads,queries,keys]; or NULL. `past` keys come before the first query's own. */
Value *build_score_mask(Builder *b, Op *op, Value *mask, const Value *scores, Dim past);

/* x[...,k] w[k,n] of 8 bits, with the scales of their real values, in f32. Either zero point may
 * be NULL; w's scale and zero point may have an entry for each column. */
typedef struct {
    Value *stored, *scale, *zero_point;
} Quantized;
Value *build_real_product(Op *op, Quantized x, Quantized w);

/* f32. There is one scale, and one zero point or NULL. */
Value *build_real(Builder *b, Quantized x);
