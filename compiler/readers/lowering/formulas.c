#include "compiler/readers/lowering/formulas.h"

#define FORMULA(name)                                                                              \
    Expr formula_##name(Expr x, G_GNUC_UNUSED double alpha, G_GNUC_UNUSED double beta)

Expr expr_if_negative(Expr x, Expr negative) {
    return expr_select(expr_with(EXPR_LT, x, 0), negative, x);
}

FORMULA(relu) {
    return expr_activation(ACT_RELU, x);
}

FORMULA(sigmoid) {
    return expr_activation(ACT_SIGMOID, x);
}

FORMULA(hyperbolic_tangent) {
    return expr_activation(ACT_TANH, x);
}

FORMULA(hard_swish) {
    return expr_activation(ACT_HARDSWISH, x);
}

FORMULA(affine) {
    return expr_with(EXPR_ADD, expr_with(EXPR_MUL, x, alpha), beta);
}

FORMULA(hard_sigmoid) {
    return expr_clamp(formula_affine(x, alpha, beta), expr_like(x, 0), expr_like(x, 1));
}

FORMULA(leaky_relu) {
    return expr_if_negative(x, expr_with(EXPR_MUL, x, alpha));
}

FORMULA(thresholded_relu) {
    return expr_select(expr_lt(expr_like(x, alpha), x), x, expr_like(x, 0));
}

FORMULA(scaled_tanh) {
    return expr_with(EXPR_MUL, expr_unary(EXPR_TANH, expr_with(EXPR_MUL, x, beta)), alpha);
}

FORMULA(elu) {
    return expr_if_negative(x, expr_with(EXPR_MUL, expr_unary(EXPR_EXPM1, x), alpha));
}

FORMULA(selu) {
    return expr_with(EXPR_MUL, formula_elu(x, alpha, 0), beta);
}

FORMULA(celu) {
    return expr_if_negative(
        x, expr_with(EXPR_MUL, expr_unary(EXPR_EXPM1, expr_with(EXPR_DIV, x, alpha)), alpha));
}

FORMULA(softsign) {
    return expr_div(x, expr_with(EXPR_ADD, expr_unary(EXPR_ABS, x), 1));
}

FORMULA(softplus) {
    Expr small = expr_unary(EXPR_EXP, expr_unary(EXPR_NEG, expr_unary(EXPR_ABS, x)));
    return expr_add(expr_with(EXPR_MAX, x, 0), expr_unary(EXPR_LOG1P, small));
}

FORMULA(mish) {
    return expr_mul(x, expr_unary(EXPR_TANH, formula_softplus(x, 0, 0)));
}

FORMULA(swish) {
    return expr_mul(x, expr_unary(EXPR_SIGMOID, expr_with(EXPR_MUL, x, alpha)));
}

FORMULA(shrink) {
    Expr above =
        expr_select(expr_lt(expr_like(x, alpha), x), expr_with(EXPR_SUB, x, beta), expr_like(x, 0));
    return expr_select(expr_with(EXPR_LT, x, -alpha), expr_with(EXPR_ADD, x, beta), above);
}
