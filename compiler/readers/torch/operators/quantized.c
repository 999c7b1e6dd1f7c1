/* Quantised tensors: making them, and the ordinary operators on them. A saved model does not say
 * which tensors are quantised, so each operator hands a scale and a zero point on to its result. */
#include "compiler/readers/torch/operators/quantized.h"

#include <string.h>

static Aten stored_result(const AtenCall *c, Value *stored, Quantization q) {
    Aten y = result(c, stored);
    y.tensor->quantization = q;
    return y;
}

Aten quantized_result(const AtenCall *c, Value *real, Quantization q) {
    return stored_result(c, build_quantize(c->b, real, q), q);
}

static Aten dequantized_tensor(Builder *b, Aten x) {
    return aten_is_quantized(x)
               ? aten_tensor(b, build_dequantize(b, aten_read(b, x), x.tensor->quantization))
               : x;
}

Aten dequantized(Builder *b, Aten x) {
    if (x.kind != ATEN_LIST)
        return dequantized_tensor(b, x);
    Aten list = aten_list(b, NULL, x.count);
    for (int i = 0; i < x.count; i++)
        list.items[i] = dequantized_tensor(b, x.items[i]);
    return list;
}

Quantization arg_quantization(const AtenCall *c, int i) {
    Aten x = c->at[i].kind == ATEN_LIST && c->at[i].count ? c->at[i].items[0] : c->at[i];
    build_expect(c->b, aten_is_quantized(x), "the argument '%s' must be quantised",
                 parameter_name(c, i));
    if (!c->b->error && x.tensor->quantization.scale->shape.rank)
        refuse(c, "an input quantised per channel");
    return c->b->error ? (Quantization){c->b->nothing, c->b->nothing} : x.tensor->quantization;
}

static Quantization parameters_at(const AtenCall *c, int i, DType stored) {
    Builder *b = c->b;
    build_expect(b, !dtype_is_float(stored) && stored != DTYPE_BOOL,
                 "quantised numbers must be stored as integers");
    return (Quantization){aten_operand(b, c->at[i], DTYPE_F32),
                          arg_given(c, i + 1) ? aten_operand(b, c->at[i + 1], stored)
                                              : build_scalar(b, stored, 0)};
}

Quantization arg_per_tensor(const AtenCall *c, int i, DType stored) {
    Quantization q = parameters_at(c, i, stored);
    return (Quantization){build_reshape(c->b, q.scale, &(Shape){0}),
                          build_reshape(c->b, q.zero_point, &(Shape){0})};
}

Quantization arg_per_channel(const AtenCall *c, int i, DType stored, const Value *x, int axis) {
    Builder *b = c->b;
    Quantization q = parameters_at(c, i, stored);
    if (arg_given(c, i + 1) && dtype_is_float(arg_tensor(c, i + 1)->dtype))
        refuse(c, "a zero point that is a float");
    const Shape *channels = SHAPE(size_along(b, x, axis));
    q.scale = build_along(b, build_reshape(b, q.scale, channels), axis, x->shape.rank);
    if (arg_given(c, i + 1))
        q.zero_point =
            build_along(b, build_reshape(b, q.zero_point, channels), axis, x->shape.rank);
    return q;
}

Value *with_fused_relu(const AtenCall *c, Value *x) {
    bool fused = strstr(c->name, "_relu") && !strstr(c->name, "leaky_relu");
    return fused ? build_activation(c->b, ACT_RELU, x) : x;
}

Value *range_end(Builder *b, Reducer reducer, Value *x, unsigned axes, bool keep_dims) {
    return build_with(b, reducer_op(reducer), build_reduce(b, reducer, x, axes, keep_dims), 0);
}

/* These give their result the scale and zero point of their first input. */
static const char SAME_SCALE[] =
    "relu relu6 leaky_relu hardtanh clamp clamp_min clamp_max threshold "
    "gelu std pad constant_pad_nd cat concat stack";

/* So do these, whose results often lie halfway between two steps. */
static const char AVERAGES[] =
    "mean avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d _adaptive_avg_pool2d upsample_bilinear2d";

/* These spread the stored type's whole range over this one. */
static const struct {
    const char *name;
    double low, high;
} FIXED_RANGES[] = {{"sigmoid", 0, 1}, {"hardsigmoid", 0, 1}, {"tanh", -1, 1}};

static Aten run_on_integers(const AtenCall *c) {
    Quantization q = arg_quantization(c, 0);
    Aten made = aten_run(c);
    bool several = made.kind == ATEN_LIST;
    for (int i = 0; i < (several ? made.count : 1) && !c->b->error; i++) {
        Aten part = several ? made.items[i] : made;
        if (part.kind != ATEN_TENSOR || part.tensor->value->dtype != q.zero_point->dtype)
            return refuse(c, "changing the type of a quantised tensor");
        part.tensor->quantization = q;
    }
    return made;
}

static Aten run_on_reals(const AtenCall *c, Quantization q) {
    AtenCall real = *c;
    for (int i = 0; i < MAX_PARAMETERS; i++)
        real.at[i] = dequantized(c->b, c->at[i]);
    return quantized_result(c, aten_read(c->b, aten_run(&real)), q);
}

/* Counts in steps, as PyTorch does, so that a half is exact and rounds to even. The count starts
 * at the zero point only where padding needs that. */
static Aten run_on_steps(const AtenCall *c) {
    Quantization q = arg_quantization(c, 0),
                 unit = {build_scalar(c->b, DTYPE_F32, 1), q.zero_point};
    if (!g_str_has_prefix(c->name, "aten::avg_pool"))
        unit.zero_point = build_scalar(c->b, q.zero_point->dtype, 0);
    AtenCall steps = *c;
    steps.at[0] = stored_result(c, arg_tensor(c, 0), unit);
    return stored_result(c, aten_read(c->b, run_on_reals(&steps, unit)), q);
}

static Aten run_with_range(const AtenCall *c, double low, double high) {
    Builder *b = c->b;
    DType stored = arg_quantization(c, 0).zero_point->dtype;
    if (dtype_info(stored)->size != 1)
        return refuse(c, "an input quantised to more than 8 bits");
    double scale = (high - low) / 256, least = expr_real(expr_lowest(b->interner, stored));
    return run_on_reals(c, (Quantization){build_scalar(b, DTYPE_F32, scale),
                                          build_scalar(b, stored, least - low / scale)});
}

Aten aten_run_quantized(const AtenCall *c) {
    const char *name = strrchr(c->name, ':') + 1;
    if (c->op->flags & MOVES_ELEMENTS || strstr(name, "dropout"))
        return run_on_integers(c);
    if (word_position(SAME_SCALE, name) >= 0)
        return run_on_reals(c, arg_quantization(c, 0));
    if (word_position(AVERAGES, name) >= 0)
        return run_on_steps(c);
    for (size_t i = 0; i < G_N_ELEMENTS(FIXED_RANGES); i++)
        if (g_str_equal(FIXED_RANGES[i].name, name))
            return run_with_range(c, FIXED_RANGES[i].low, FIXED_RANGES[i].high);
    return refuse(c, "a quantised input");
}

/* PyTorch multiplies by the scale's reciprocal and adds the zero point in one fused operation,
 * which f64 imitates. Any other order differs now and then, which at a network's input every later
 * layer would amplify. */
static Aten quantize_per_tensor(const AtenCall *c) {
    Builder *b = c->b;
    DType stored = arg_dtype(c, 3, DTYPE_U8);
    Quantization q = arg_per_tensor(c, 1, stored);
    Quantization unit = {build_scalar(b, DTYPE_F32, 1), build_scalar(b, stored, 0)};
    Value *reciprocal = build_binary(b, EXPR_DIV, unit.scale, q.scale);
    Value *steps =
        build_binary(b, EXPR_MUL, build_cast(b, arg_tensor(c, 0), DTYPE_F64), reciprocal);
    steps = build_cast(b, build_binary(b, EXPR_ADD, steps, q.zero_point), DTYPE_F32);
    return stored_result(c, build_quantize(b, steps, unit), q);
}

static Aten quantize_per_channel(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return quantized_result(c, x,
                            arg_per_channel(c, 1, arg_dtype(c, 4, DTYPE_U8), x, arg_axis(c, 3, x)));
}

static Aten from_integers(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return stored_result(c, x,
                         arg_given(c, 3) ? arg_per_channel(c, 1, x->dtype, x, arg_axis(c, 3, x))
                                         : arg_per_tensor(c, 1, x->dtype));
}

static Aten dequantize(const AtenCall *c) {
    return dequantized(c->b, c->at[0]);
}

static Aten int_repr(const AtenCall *c) {
    return result(c, arg_tensor(c, 0));
}

static Aten parameter(const AtenCall *c) {
    Quantization q = arg_quantization(c, 0);
    return aten_number(c->b, build_element(c->b, c->op->variant ? q.zero_point : q.scale, 0));
}

/* As in a model trained for quantisation and not yet converted. The variant is quant_min's place.
 */
static Aten fake_quantize(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int limits = c->op->variant;
    Quantization q = limits == 4 ? arg_per_channel(c, 1, DTYPE_I32, x, arg_axis(c, 3, x))
                                 : arg_per_tensor(c, 1, DTYPE_I32);
    Value *stored = build_quantize_within(b, x, q, arg_int(c, limits), arg_int(c, limits + 1));
    return result(c, build_cast(b, build_dequantize(b, stored, q), x->dtype));
}

#define PER_TENSOR "self:t scale zero_point"

const AtenOperator ATEN_QUANTIZED[] = {
    {"quantize_per_tensor", PER_TENSOR " dtype", quantize_per_tensor, 0, 0},
    {"quantize_per_channel", "self:t scales zero_points axis dtype", quantize_per_channel, 0, 0},
    {"_make_per_tensor_quantized_tensor", PER_TENSOR, from_integers, 0, 0},
    {"_make_per_channel_quantized_tensor", PER_TENSOR " axis:i", from_integers, 0, 0},
    {"dequantize", "self:tl", dequantize, 0, TAKES_QUANTIZED},
    {"int_repr", "self", int_repr, 0, TAKES_QUANTIZED},
    {"q_scale", "self:t", parameter, 0, TAKES_QUANTIZED},
    {"q_zero_point", "self:t", parameter, 1, TAKES_QUANTIZED},
    {"fake_quantize_per_tensor_affine", PER_TENSOR " quant_min quant_max", fake_quantize, 3, 0},
    {"fake_quantize_per_channel_affine", PER_TENSOR " axis quant_min quant_max", fake_quantize, 4,
     0},
    {0},
};
