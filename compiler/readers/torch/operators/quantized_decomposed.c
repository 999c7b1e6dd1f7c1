/* The quantisation operators of .pt2 graphs. Their integers are plain tensors. */
#include "compiler/readers/torch/operators/quantized.h"

#include <float.h>

/* What has a scale of its own. */
enum { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };

/* The arguments: input, scale, zero point, PER_CHANNEL's axis, quant_min, quant_max, dtype,
 * PER_GROUP's size, and the type of a dequantised result. */
static int limits_at(const AtenCall *c) {
    return c->op->variant == PER_CHANNEL ? 4 : 3;
}

/* Each group becomes a row, with a scale for each. */
static Value *grouped(const AtenCall *c, Value *x) {
    if (c->op->variant != PER_GROUP)
        return x;
    Dim size = expr_min(arg_dim(c, 6), size_along(c->b, x, -1));
    return build_reshape(c->b, x, SHAPE(NULL, size));
}

static Quantization quantization(const AtenCall *c, Value *x, DType stored) {
    Builder *b = c->b;
    if (c->op->variant == PER_TENSOR)
        return arg_per_tensor(c, 1, stored);
    if (c->op->variant != PER_TOKEN)
        return arg_per_channel(c, 1, stored, x,
                               c->op->variant == PER_CHANNEL ? arg_axis(c, 3, x) : 0);
    return (Quantization){aten_operand(b, c->at[1], DTYPE_F32), aten_operand(b, c->at[2], stored)};
}

static Value *quantized_input(const AtenCall *c, Value *x, Quantization q) {
    Builder *b = c->b;
    DType stored = q.zero_point->dtype;
    int64_t low = arg_int(c, limits_at(c)), high = arg_int(c, limits_at(c) + 1);
    bool whole = expr_is(expr_lowest(b->interner, stored), (double)low) &&
                 expr_is(expr_highest(b->interner, stored), (double)high);
    x = build_widened(b, x);
    return whole ? build_quantize(b, x, q) : build_quantize_within(b, x, q, low, high);
}

static Aten ungrouped(const AtenCall *c, Value *y) {
    return result(c, c->op->variant == PER_GROUP ? build_reshape(c->b, y, &arg_tensor(c, 0)->shape)
                                                 : y);
}

static Aten quantize(const AtenCall *c) {
    Value *x = grouped(c, arg_tensor(c, 0));
    DType stored = arg_dtype(c, limits_at(c) + 2, DTYPE_I8);
    return ungrouped(c, quantized_input(c, x, quantization(c, x, stored)));
}

static Aten dequantize(const AtenCall *c) {
    Value *x = grouped(c, arg_tensor(c, 0));
    DType real = arg_dtype(c, limits_at(c) + 3 + (c->op->variant == PER_GROUP), DTYPE_F32);
    Value *y = build_dequantize(c->b, x, quantization(c, x, x->dtype));
    return ungrouped(c, build_cast(c->b, y, real));
}

static Aten fake_quantize(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Quantization q = quantization(c, x, DTYPE_I32);
    return result(c, build_dequantize(c->b, quantized_input(c, x, q), q));
}

/* The range of the input and 0, in f32: of all of it as a vector of one, or of each last axis. */
typedef struct {
    Shape shape;
    Expr low, high;
} Range;

static Range input_range(const AtenCall *c, bool per_token) {
    Builder *b = c->b;
    Value *x = build_cast(b, arg_tensor(c, 0), DTYPE_F32);
    x = per_token ? x : build_ravel(b, x);
    unsigned last = 1U << build_axis(b, -1, x->shape.rank);
    Value *low = range_end(b, REDUCE_MIN, x, last, true);
    Value *high = range_end(b, REDUCE_MAX, x, last, true);
    return (Range){low->shape, value_load(low), value_load(high)};
}

static Aten parameters(const AtenCall *c, const Range *range, Expr scale, Expr zero_point) {
    Value *both[] = {build_map(c->b, &range->shape, expr_cast(scale, DTYPE_F64)),
                     build_map(c->b, &range->shape, expr_cast(zero_point, DTYPE_I64))};
    return results(c, both, 2);
}

static Aten choose_affine(const AtenCall *c) {
    bool per_token = c->op->variant == PER_TOKEN;
    Range range = input_range(c, per_token);
    double least = per_token ? INT8_MIN : arg_real(c, 1),
           most = per_token ? INT8_MAX : arg_real(c, 2);
    Expr scale = expr_with(EXPR_DIV, expr_sub(range.high, range.low), most - least);
    scale = expr_with(EXPR_MAX, scale, per_token ? FLT_EPSILON : arg_real(c, 3));
    Expr below = expr_unary(EXPR_ROUND, expr_div(range.low, scale));
    Expr zero_point = expr_with(EXPR_MIN, expr_sub(expr_like(below, least), below), most);
    return parameters(c, &range, scale, zero_point);
}

static Expr magnitude(const Range *range) {
    return expr_max(expr_unary(EXPR_NEG, range->low), range->high);
}

static Aten choose_symmetric(const AtenCall *c) {
    Range range = input_range(c, false);
    Expr scale = expr_with(EXPR_DIV, magnitude(&range), (arg_real(c, 2) - arg_real(c, 1)) / 2);
    return parameters(c, &range, expr_with(EXPR_MAX, scale, arg_real(c, 3)),
                      build_dim(c->b, arg_dtype(c, 4, DTYPE_I8) == DTYPE_U8 ? 128 : 0));
}

static Aten choose_symmetric_per_token(const AtenCall *c) {
    Range range = input_range(c, true);
    Expr scale = expr_with(EXPR_DIV, expr_with(EXPR_MAX, magnitude(&range), 1e-5), INT8_MAX);
    return parameters(c, &range, scale, expr_like(scale, 0));
}

#define NAME(name) "quantized_decomposed::" name
#define ONE "input scale zero_point"
#define MANY "input scales zero_points"
#define LIMITS " quant_min quant_max dtype"
#define CHOOSE "input quant_min quant_max eps dtype"

const AtenOperator ATEN_QUANTIZED_DECOMPOSED[] = {
    {NAME("quantize_per_tensor"), ONE LIMITS, quantize, PER_TENSOR, 0},
    {NAME("quantize_per_channel"), MANY " axis" LIMITS, quantize, PER_CHANNEL, 0},
    {NAME("quantize_per_token"), MANY LIMITS, quantize, PER_TOKEN, 0},
    {NAME("quantize_per_channel_group"), MANY LIMITS " group_size", quantize, PER_GROUP, 0},
    {NAME("dequantize_per_tensor"), ONE LIMITS " out_dtype=None", dequantize, PER_TENSOR, 0},
    {NAME("dequantize_per_channel"), MANY " axis" LIMITS " out_dtype=None", dequantize, PER_CHANNEL,
     0},
    {NAME("dequantize_per_token"), MANY LIMITS " output_dtype=None", dequantize, PER_TOKEN, 0},
    {NAME("dequantize_per_channel_group"), MANY LIMITS " group_size output_dtype=None", dequantize,
     PER_GROUP, 0},
    {NAME("fake_quant_per_channel"), MANY " axis quant_min quant_max", fake_quantize, PER_CHANNEL,
     0},
    {NAME("choose_qparams"), CHOOSE, choose_affine, PER_TENSOR, 0},
    {NAME("choose_qparams_symmetric"), CHOOSE, choose_symmetric, 0, 0},
    {NAME("choose_qparams_per_token"), "input dtype", choose_symmetric_per_token, 0, 0},
    {NAME("choose_qparams_per_token_asymmetric ") NAME("_choose_qparams_per_token_asymmetric_impl"),
     "input dtype", choose_affine, PER_TOKEN, 0},
    {0},
};
