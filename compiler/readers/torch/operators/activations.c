/* Activations. Their constants take the input's type, so f64 keeps its accuracy. */
#include "compiler/readers/lowering/formulas.h"
#include "compiler/readers/torch/operator.h"

#include <math.h>

static Aten named(const AtenCall *c) {
    bool exact = c->op->variant == ACT_RELU || c->op->variant == ACT_RELU6;
    Pointwise p = pointwise(c, 1, exact ? PROMOTE : PROMOTE_TO_FLOAT);
    return pointwise_result(&p, expr_activation(c->op->variant, p.in[0]));
}

static Aten gelu(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Activation kind = arg_choice(c, 1, "none tanh") ? ACT_GELU_TANH : ACT_GELU;
    return pointwise_result(&p, expr_activation(kind, p.in[0]));
}

static Aten apply(const AtenCall *c, Formula *formula, double alpha, double beta) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    return pointwise_result(&p, formula(p.in[0], alpha, beta));
}

static Aten leaky_relu(const AtenCall *c) {
    return apply(c, formula_leaky_relu, arg_real(c, 1), 0);
}

static Aten rrelu(const AtenCall *c) {
    if (arg_flag(c, 3))
        return refuse(c, "rrelu in training");
    return apply(c, formula_leaky_relu, (arg_real(c, 1) + arg_real(c, 2)) / 2, 0);
}

static Aten selu(const AtenCall *c) {
    return apply(c, formula_selu, 1.6732632423543772848, 1.0507009873554804934);
}

static Aten celu(const AtenCall *c) {
    return apply(c, formula_celu, arg_real(c, 1), 0);
}

static Aten mish(const AtenCall *c) {
    return apply(c, formula_mish, 0, 0);
}

static Aten shrink(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Expr x = p.in[0], y = formula_shrink(x, arg_real(c, 1), c->op->variant * arg_real(c, 1));
    return pointwise_result(&p, expr_select(expr_unary(EXPR_IS_NAN, x), x, y));
}

static Aten elu(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Expr below = expr_unary(EXPR_EXPM1, expr_with(EXPR_MUL, p.in[0], arg_real(c, 3)));
    Expr y = expr_if_negative(p.in[0], expr_with(EXPR_MUL, below, arg_real(c, 1)));
    return pointwise_result(&p, expr_with(EXPR_MUL, y, arg_real(c, 2)));
}

static Aten softplus(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Expr x = p.in[0], scaled = expr_with(EXPR_MUL, x, arg_real(c, 1));
    Expr soft = expr_with(EXPR_DIV, formula_softplus(scaled, 0, 0), arg_real(c, 1));
    return pointwise_result(&p,
                            expr_select(expr_lt(expr_like(x, arg_real(c, 2)), scaled), x, soft));
}

static Aten log_sigmoid(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    return pointwise_result(
        &p, expr_unary(EXPR_NEG, formula_softplus(expr_unary(EXPR_NEG, p.in[0]), 0, 0)));
}

static Expr number_like(const Pointwise *p, int i) {
    return expr_cast(expr_cast(arg_number(p->call, i), p->dtype), working_type(p->dtype));
}

static Aten hardtanh(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    return pointwise_result(&p, expr_clamp(p.in[0], number_like(&p, 1), number_like(&p, 2)));
}

static Aten threshold(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    Expr low = expr_le(p.in[0], number_like(&p, 1));
    return pointwise_result(&p, expr_select(low, number_like(&p, 2), p.in[0]));
}

static Aten prelu(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0), *slope = arg_tensor(c, 1);
    if (c->op->variant)
        slope = x->shape.rank > 1 ? build_along(b, slope, 1, x->shape.rank)
                                  : build_reshape(b, slope, &(Shape){0});
    Expr y = expr_if_negative(value_load(x),
                              expr_mul(value_load(x), build_load_as(b, slope, &x->shape)));
    return result(c, build_map(b, &x->shape, y));
}

static Aten glu(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int axis = arg_axis(c, 1, x);
    Dim size = size_along(b, x, axis), half = expr_with(EXPR_FLOOR_DIV, size, 2);
    build_require(b, expr_eq(dim_affine(half, 2, 0), size), "the halved axis has an odd size");
    Value *gate = build_unary(b, EXPR_SIGMOID, build_narrow(b, x, axis, half, half));
    return result(c,
                  build_binary(b, EXPR_MUL, build_narrow(b, x, axis, build_dim(b, 0), half), gate));
}

enum { SOFTMAX, LOG_SOFTMAX, SAFE_SOFTMAX };

static Value *softmax_of(Builder *b, Value *x, int axis, int kind) {
    if (kind == SOFTMAX)
        return build_softmax(b, x, axis);
    Value *peak = build_reduce(b, REDUCE_MAX, x, 1U << axis, true);
    if (kind == SAFE_SOFTMAX)
        return build_where(b, build_with(b, EXPR_EQ, peak, -INFINITY), build_scalar(b, x->dtype, 0),
                           build_softmax(b, x, axis));
    x = build_binary(b, EXPR_SUB, x, peak);
    Value *sum = build_reduce(b, REDUCE_SUM, build_unary(b, EXPR_EXP, x), 1U << axis, true);
    return build_binary(b, EXPR_SUB, x, build_unary(b, EXPR_LOG, sum));
}

/* The third argument is a type, or else says whether to give f32 for f16. */
static Aten softmax(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    DType dtype = c->at[2].kind != ATEN_BOOL ? arg_dtype(c, 2, x->dtype)
                  : arg_flag(c, 2)           ? DTYPE_F32
                                             : x->dtype;
    if (!build_expect(b, dtype_is_float(dtype), "softmax needs floats"))
        return (Aten){0};
    Value *y = build_widened(b, build_cast(b, x, dtype));
    y = softmax_of(b, x->shape.rank ? y : build_unsqueeze(b, y, 0), arg_axis(c, 1, x),
                   c->op->variant);
    return result(c, build_cast(b, build_reshape(b, y, &x->shape), dtype));
}

static Aten dropout(const AtenCall *c) {
    if ((!arg_given(c, 2) || arg_flag(c, 2)) && arg_real(c, 1) != 0)
        return refuse(c, "dropout in training, as before a call of eval(),");
    if (!c->op->variant)
        return c->at[0];
    Value *x = arg_tensor(c, 0);
    return results(c, (Value *[]){x, build_filled(c->b, &x->shape, DTYPE_BOOL, 1)}, 2);
}

const AtenOperator ATEN_ACTIVATIONS[] = {
    {"relu", "self", named, ACT_RELU, 0},
    {"relu6", "self", named, ACT_RELU6, 0},
    {"silu", "self", named, ACT_SILU, 0},
    {"hardsigmoid", "self", named, ACT_HARDSIGMOID, 0},
    {"hardswish", "self", named, ACT_HARDSWISH, 0},
    {"gelu", "self approximate=none", gelu, 0, 0},
    {"leaky_relu", "self negative_slope=0.01", leaky_relu, 0, 0},
    {"rrelu", "self lower=0.125 upper=0.3333333333333333 training=False generator=None", rrelu, 0,
     0},
    {"elu", "self alpha=1 scale=1 input_scale=1", elu, 0, 0},
    {"selu", "self", selu, 0, 0},
    {"celu", "self alpha=1", celu, 0, 0},
    {"mish", "self", mish, 0, 0},
    {"hardshrink", "self lambd=0.5", shrink, 0, 0},
    {"softshrink", "self lambd=0.5", shrink, 1, 0},
    {"softplus", "self beta=1 threshold=20", softplus, 0, 0},
    {"log_sigmoid", "self", log_sigmoid, 0, 0},
    {"hardtanh", "self min_val=-1 max_val=1", hardtanh, 0, 0},
    {"threshold", "self threshold value", threshold, 0, 0},
    {"prelu", "self weight", prelu, 1, 0},
    {"_prelu_kernel", "self weight", prelu, 0, 0},
    {"glu", "self dim=-1", glu, 0, 0},
    {"softmax", "self dim dtype=None", softmax, SOFTMAX, 0},
    {"_softmax", "self dim half_to_float:b", softmax, SOFTMAX, 0},
    {"_safe_softmax", "self dim dtype=None", softmax, SAFE_SOFTMAX, 0},
    {"log_softmax", "self dim dtype=None", softmax, LOG_SOFTMAX, 0},
    {"_log_softmax", "self dim half_to_float:b", softmax, LOG_SOFTMAX, 0},
    {"dropout feature_dropout alpha_dropout feature_alpha_dropout", "input p train", dropout, 0,
     TAKES_QUANTIZED},
    {"native_dropout", "input p train", dropout, 1, 0},
    {0},
};
