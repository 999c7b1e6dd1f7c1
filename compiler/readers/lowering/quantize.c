#include "compiler/readers/lowering/quantize.h"

#include <math.h>

Value *build_quantize_within(Builder *b, Value *x, Quantization q, double low, double high) {
    Expr in[3];
    Shape shape = build_broadcast(b, (Value *[]){x, q.scale, q.zero_point}, 3, in);
    Expr steps = expr_add(expr_unary(EXPR_ROUND, expr_div(in[0], in[1])), in[2]);
    steps = expr_with(EXPR_MIN, expr_with(EXPR_MAX, steps, low), high);
    return build_map(b, &shape, expr_cast(steps, in[2]->dtype));
}

Value *build_quantize(Builder *b, Value *x, Quantization q) {
    return build_quantize_within(b, x, q, -INFINITY, INFINITY);
}

Value *build_dequantize(Builder *b, Value *x, Quantization q) {
    Expr in[3];
    Shape shape = build_broadcast(b, (Value *[]){x, q.scale, q.zero_point}, 3, in);
    Expr steps = expr_sub(expr_cast(in[0], DTYPE_I32), expr_cast(in[2], DTYPE_I32));
    return build_map(b, &shape, expr_mul(expr_cast(steps, DTYPE_F32), expr_cast(in[1], DTYPE_F32)));
}

/* The greatest of -x and of x: one node, so that the passes can make it one trip through memory. */
static Value *build_reaches(Builder *b, Value *x) {
    Shape sides = *SHAPE(build_dim(b, 2));
    Expr sign = expr_cast(dim_affine(shape_axes(&sides).at[0], 2, -1), x->dtype);
    Expr term = expr_mul(expr_load(x, domain_axes(&sides, &x->shape).at), sign);
    return build_reduction(b, &sides, &x->shape, REDUCE_MAX, term, NULL);
}

Quantization build_fitted_quantization(Builder *b, Value *x) {
    Value *reaches = build_reaches(b, x);
    Expr low = expr_with(EXPR_MIN, expr_unary(EXPR_NEG, build_element(b, reaches, 0)), 0);
    Expr high = expr_with(EXPR_MAX, build_element(b, reaches, 1), 0);
    Expr step = expr_select(expr_eq(low, high), expr_like(low, 1),
                            expr_with(EXPR_DIV, expr_sub(high, low), UINT8_MAX));
    Value *scale = build_map(b, &(Shape){0}, step);
    Expr zero = expr_unary(EXPR_ROUND, expr_unary(EXPR_NEG, expr_div(low, value_load(scale))));
    return (Quantization){scale, build_map(b, &(Shape){0}, expr_cast(zero, DTYPE_U8))};
}

Value *build_dynamically_quantized(Builder *b, Value *x) {
    Quantization q = build_fitted_quantization(b, x);
    return build_dequantize(b, build_quantize(b, x, q), q);
}
