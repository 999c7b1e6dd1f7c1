/* Quantisation to integers, and products of such integers, summed in i32. */
#include "compiler/readers/lowering/quantize.h"
#include "compiler/readers/onnx/operator.h"

/* A scale or zero point shaped to broadcast against x: one for all, or one for each entry of an
 * axis. */
static Value *per_axis(Builder *b, Value *parameter, const Value *x, int64_t axis) {
    if (expr_is(value_count(parameter), 1))
        return build_reshape(b, parameter, &(Shape){0});
    return parameter->shape.rank == 1 ? build_along(b, parameter, axis, x->shape.rank) : parameter;
}

/* The same by the node's attributes, which may also give one to each block along the axis. */
static Value *per_block(Builder *b, Op *op, Value *parameter) {
    Value *x = op->in[0];
    int64_t axis = attr_int(op, "axis", 1);
    if (attr_int(op, "block_size", 0) == 0)
        return per_axis(b, parameter, x, axis);
    Dim block = build_dim(b, attr_positive(op, "block_size", 0));
    int at = build_axis(b, axis, x->shape.rank);
    Shape blocks = x->shape;
    blocks.dims[at] = dim_ceil_div(size_along(b, x, at), block);
    Index i = shape_axes(&x->shape);
    i.at[at] = expr_floor_div(i.at[at], block);
    return build_map(b, &x->shape,
                     expr_substitute(build_load_as(b, parameter, &blocks), i.at, x->shape.rank));
}

/* Rounds, shifts and saturates. */
static Value *to_integers(Builder *b, Value *steps, Value *zero_point) {
    return build_quantize(b, build_widened(b, steps),
                          (Quantization){build_scalar(b, DTYPE_F32, 1), zero_point});
}

static Value *less_zero_point(Builder *b, Value *x, Value *zero_point, int64_t axis) {
    Value *wide = build_cast(b, x, DTYPE_I32);
    return zero_point ? build_binary(b, EXPR_SUB, wide, per_axis(b, zero_point, x, axis)) : wide;
}

static Value *read_quantize(Builder *b, Op *op) {
    attr_ignore(op, "saturate");
    HeldType stored = held_type(attr_int(op, "output_dtype", DTYPE_NONE));
    if (!stored.bits)
        stored = (HeldType){attr_dtype(op, "output_dtype", DTYPE_U8),
                            sub_byte_bits(op->files, op->in[2])};
    DType real = attr_dtype(op, "precision", op->in[1]->dtype);
    Value *zero_point = op->in[2] ? per_block(b, op, op->in[2]) : build_scalar(b, stored.dtype, 0);
    Value *steps = build_binary(b, EXPR_DIV, build_cast(b, op->in[0], real),
                                build_cast(b, per_block(b, op, op->in[1]), real));
    if (!stored.bits)
        return to_integers(b, steps, zero_point);
    int low = zero_point->dtype == DTYPE_I8 ? -(1 << (stored.bits - 1)) : 0;
    Quantization q = {build_scalar(b, DTYPE_F32, 1), zero_point};
    return sub_byte_mark(
        op->files,
        build_quantize_within(b, build_widened(b, steps), q, low, low + (1 << stored.bits) - 1),
        stored.bits);
}

static Value *read_dequantize(Builder *b, Op *op) {
    Value *zero_point =
        op->in[2] ? per_block(b, op, op->in[2]) : build_scalar(b, op->in[0]->dtype, 0);
    Value *y =
        build_dequantize(b, op->in[0], (Quantization){per_block(b, op, op->in[1]), zero_point});
    return build_cast(b, y, attr_dtype(op, "output_dtype", op->in[1]->dtype));
}

static Value *read_dynamic_quantize(Builder *b, Op *op) {
    Quantization q = build_fitted_quantization(b, op->in[0]);
    op->out[1] = q.scale;
    op->out[2] = q.zero_point;
    return build_quantize(b, op->in[0], q);
}

static Value *integer_matmul(Builder *b, Value *x, Value *x_zero, Value *w, Value *w_zero) {
    return build_matmul(b, less_zero_point(b, x, x_zero, -2), less_zero_point(b, w, w_zero, -1));
}

static Value *integer_conv(Builder *b, Op *op, Value *x_zero, Value *w, Value *w_zero,
                           Value *bias) {
    return convolve(b, op, less_zero_point(b, op->in[0], x_zero, 1),
                    less_zero_point(b, w, w_zero, 0), bias);
}

static Value *read_matmul_integer(Builder *b, Op *op) {
    return integer_matmul(b, op->in[0], op->in[2], op->in[1], op->in[3]);
}

static Value *read_conv_integer(Builder *b, Op *op) {
    return integer_conv(b, op, op->in[2], op->in[1], op->in[3], NULL);
}

enum { IN_X, IN_X_SCALE, IN_X_ZERO, IN_W, IN_W_SCALE, IN_W_ZERO, IN_Y_SCALE, IN_Y_ZERO, IN_BIAS };

static Value *requantize(Builder *b, Op *op, Value *sums, int64_t x_axis, int64_t w_axis) {
    Value *scale =
        build_binary(b, EXPR_MUL, build_widened(b, per_axis(b, op->in[IN_X_SCALE], sums, x_axis)),
                     per_axis(b, op->in[IN_W_SCALE], sums, w_axis));
    scale = build_binary(b, EXPR_DIV, scale, per_axis(b, op->in[IN_Y_SCALE], sums, x_axis));
    return to_integers(b, build_binary(b, EXPR_MUL, sums, scale),
                       per_axis(b, op->in[IN_Y_ZERO], sums, x_axis));
}

static Value *read_qlinear_matmul(Builder *b, Op *op) {
    Value **in = op->in;
    return requantize(b, op, integer_matmul(b, in[IN_X], in[IN_X_ZERO], in[IN_W], in[IN_W_ZERO]),
                      -2, -1);
}

static Value *read_qlinear_conv(Builder *b, Op *op) {
    Value **in = op->in;
    return requantize(
        b, op, integer_conv(b, op, in[IN_X_ZERO], in[IN_W], in[IN_W_ZERO], in[IN_BIAS]), 1, 1);
}

const OpRow QUANTIZED_OPS[] = {
    {"QuantizeLinear", 10, read_quantize, 2, 3, 0},
    {"DequantizeLinear", 10, read_dequantize, 2, 3, 0},
    {"DynamicQuantizeLinear", 11, read_dynamic_quantize, 1, 1, 0},
    {"MatMulInteger", 10, read_matmul_integer, 2, 4, 0},
    {"ConvInteger", 10, read_conv_integer, 2, 4, 0},
    {"QLinearMatMul", 10, read_qlinear_matmul, 8, 8, 0},
    {"QLinearConv", 10, read_qlinear_conv, 8, 9, 0},
    {0},
};
