/* Quantised convolutions and linear layers. Their "packed" parameters are a plain list here. */
#include "compiler/readers/torch/operators/quantized.h"

#include <string.h>

enum { WEIGHT, BIAS, STRIDE, PADDING, OUTPUT_PADDING, DILATION, GROUPS, PACKED_ITEMS };

static Aten prepack(const AtenCall *c) {
    return aten_list(c->b, c->at, PACKED_ITEMS);
}

static Aten prepack_convolution(const AtenCall *c) {
    Aten packed = prepack(c);
    memmove(&packed.items[DILATION], &packed.items[OUTPUT_PADDING], 2 * sizeof(Aten));
    packed.items[OUTPUT_PADDING] = aten_list(c->b, (Aten[]){aten_int(c->b, 0)}, 1);
    return packed;
}

static Aten prepack_half(const AtenCall *c) {
    Aten packed = prepack(c);
    Value *rounded = build_cast(c->b, arg_tensor(c, WEIGHT), DTYPE_F16);
    packed.items[WEIGHT] = result(c, build_cast(c->b, rounded, DTYPE_F32));
    return packed;
}

/* A copy, which the caller may change. */
static Aten *arg_packed(const AtenCall *c, int i) {
    bool whole = c->at[i].count == PACKED_ITEMS && c->at[i].items[WEIGHT].kind == ATEN_TENSOR;
    build_expect(c->b, whole, "the weights are not packed parameters");
    return aten_list(c->b, whole ? c->at[i].items : NULL, PACKED_ITEMS).items;
}

static Aten unpack(const AtenCall *c) {
    return aten_list(c->b, arg_packed(c, 0), 2);
}

/* Once frozen, a 1-D convolution is stored as a 2-D one of height 1. */
static void drop_height(Builder *b, Aten *packed) {
    Quantization q = packed[WEIGHT].tensor->quantization;
    packed[WEIGHT] = aten_tensor(b, build_squeeze(b, aten_read(b, packed[WEIGHT]), 2));
    if (q.scale && q.scale->shape.rank)
        q = (Quantization){build_squeeze(b, q.scale, 2), build_squeeze(b, q.zero_point, 2)};
    packed[WEIGHT].tensor->quantization = q;
    for (int i = STRIDE; i <= DILATION; i++)
        if (packed[i].kind == ATEN_LIST && packed[i].count == 2)
            packed[i] = aten_list(b, packed[i].items + 1, 1);
}

static Value *real_convolution(const AtenCall *c, Aten *p) {
    Builder *b = c->b;
    if (!b->error && strstr(c->name, "1d") && p[WEIGHT].tensor->value->shape.rank == 4)
        drop_height(b, p);
    Aten x = dequantized(b, c->at[0]), w = dequantized(b, p[WEIGHT]);
    Aten transposed = aten_bool(b, strstr(c->name, "transpose"));
    return aten_read(b, ATEN(b, "aten::convolution", x, w, p[BIAS], p[STRIDE], p[PADDING],
                             p[DILATION], transposed, p[OUTPUT_PADDING], p[GROUPS]));
}

static Aten requantized(const AtenCall *c, Value *real, int scale_at) {
    DType stored = arg_quantization(c, 0).zero_point->dtype;
    return quantized_result(c, with_fused_relu(c, real), arg_per_tensor(c, scale_at, stored));
}

static Aten convolution(const AtenCall *c) {
    return requantized(c, real_convolution(c, arg_packed(c, 1)), 2);
}

static Aten convolution_add(const AtenCall *c) {
    Value *y = real_convolution(c, arg_packed(c, 2));
    Value *other = aten_read(c->b, dequantized(c->b, c->at[1]));
    return requantized(c, build_binary(c->b, EXPR_ADD, y, other), 3);
}

static Value *real_linear(const AtenCall *c, Aten x) {
    const Aten *packed = arg_packed(c, 1);
    Aten w = dequantized(c->b, packed[WEIGHT]);
    return aten_read(c->b, ATEN(c->b, "aten::linear", x, w, packed[BIAS]));
}

static Aten linear(const AtenCall *c) {
    return requantized(c, real_linear(c, dequantized(c->b, c->at[0])), 2);
}

/* Spreads 0..top over x's range and 0, as PyTorch's x86 engine does. A scale is never below 6.1e-5.
 */
static Quantization dynamic_quantization(Builder *b, Value *x, int top) {
    unsigned all = (1U << x->shape.rank) - 1;
    Expr low = expr_cast(value_load(range_end(b, REDUCE_MIN, x, all, false)), DTYPE_F64);
    Expr high = expr_cast(value_load(range_end(b, REDUCE_MAX, x, all, false)), DTYPE_F64);
    Expr scale = expr_with(EXPR_DIV, expr_sub(high, low), top);
    scale = expr_select(expr_with(EXPR_EQ, scale, 0), expr_like(scale, 0.1), scale);
    Expr zero_point = expr_unary(EXPR_ROUND, expr_div(expr_unary(EXPR_NEG, low), scale));
    scale = expr_with(EXPR_MAX, expr_cast(scale, DTYPE_F32), 6.1e-5);
    return (Quantization){build_map(b, &(Shape){0}, scale),
                          build_map(b, &(Shape){0}, expr_cast(zero_point, DTYPE_U8))};
}

static Aten linear_dynamic(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Quantization q = dynamic_quantization(c->b, x, arg_flag(c, 2) ? INT8_MAX : UINT8_MAX);
    Aten rounded = dequantized(c->b, quantized_result(c, x, q));
    return result(c, with_fused_relu(c, real_linear(c, rounded)));
}

static Aten linear_half(const AtenCall *c) {
    return result(c, with_fused_relu(c, real_linear(c, c->at[0])));
}

#define CONVOLUTIONS(kind, suffix)                                                                 \
    "quantized::" kind "1d" suffix " quantized::" kind "2d" suffix " quantized::" kind "3d" suffix
#define OUTPUT " output_scale:f output_zero_point:i"

const AtenOperator ATEN_QUANTIZED_LAYERS[] = {
    {CONVOLUTIONS("conv", "_prepack"), "weight:t bias:tn stride padding dilation groups",
     prepack_convolution, 0, TAKES_QUANTIZED},
    {CONVOLUTIONS("conv_transpose", "_prepack"),
     "weight:t bias:tn stride padding output_padding dilation groups", prepack, 0, TAKES_QUANTIZED},
    {"quantized::linear_prepack", "W:t B:t=None", prepack, 0, TAKES_QUANTIZED},
    {"quantized::linear_prepack_fp16", "W:t B:t=None", prepack_half, 0, 0},
    {"quantized::linear_unpack quantized::linear_unpack_fp16", "W_prepack:l", unpack, 0,
     TAKES_QUANTIZED},
    {CONVOLUTIONS("conv", "") " " CONVOLUTIONS("conv", "_relu") " " CONVOLUTIONS("conv_transpose",
                                                                                 ""),
     "qx:t packed_weight:l" OUTPUT, convolution, 0, TAKES_QUANTIZED},
    {"quantized::conv2d_add quantized::conv2d_add_relu", "qx:t qaccum:t packed_weight:l" OUTPUT,
     convolution_add, 0, TAKES_QUANTIZED},
    {"quantized::linear quantized::linear_relu", "X:t W_prepack:l Y_scale_i:f Y_zero_point_i:i",
     linear, 0, TAKES_QUANTIZED},
    {"quantized::linear_dynamic quantized::linear_relu_dynamic",
     "X:t W_prepack:l reduce_range=False", linear_dynamic, 0, TAKES_QUANTIZED},
    {"quantized::linear_dynamic_fp16 quantized::linear_relu_dynamic_fp16", "X:t W_prepack:l",
     linear_half, 0, TAKES_QUANTIZED},
    {0},
};
