/* Functions of one real number, and a few of two. */
#include "compiler/readers/torch/operator.h"

#include <float.h>
#include <math.h>

/* The variant is an ExprOp. Those from EXPR_FLOOR on are functions of floats. */
static Aten unary(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, c->op->variant >= EXPR_FLOOR ? PROMOTE_TO_FLOAT : PROMOTE);
    return pointwise_result(&p, expr_unary(c->op->variant, p.in[0]));
}

static Aten invert_bits(const AtenCall *c) {
    build_expect(c->b, !dtype_is_float(aten_result_type(c->at, 1)), "floats have no bits to use");
    return c->b->error ? (Aten){0} : unary(c);
}

static Aten logical_not(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    return pointwise_result(&p, expr_not(expr_cast(p.in[0], DTYPE_BOOL)));
}

static Expr sign_of(Expr x) {
    Expr zero = expr_like(x, 0);
    return expr_select(expr_lt(zero, x), expr_like(x, 1),
                       expr_select(expr_lt(x, zero), expr_like(x, -1), zero));
}

static Aten sign(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    return pointwise_result(&p, sign_of(p.in[0]));
}

enum { RECIPROCAL, RSQRT, LOG2, LOG10, EXP2, ERFC, RADIANS, DEGREES, SINC, NAN_TEST, INF, FINITE };

static Aten derived(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Expr x = p.in[0], one = expr_like(x, 1), angle = expr_with(EXPR_MUL, x, M_PI);
    Expr nan = expr_unary(EXPR_IS_NAN, x), infinite = expr_unary(EXPR_IS_INF, x);
    Expr formulas[] = {
        [RECIPROCAL] = expr_div(one, x),
        [RSQRT] = expr_div(one, expr_unary(EXPR_SQRT, x)),
        [LOG2] = expr_with(EXPR_DIV, expr_unary(EXPR_LOG, x), M_LN2),
        [LOG10] = expr_with(EXPR_DIV, expr_unary(EXPR_LOG, x), M_LN10),
        [EXP2] = expr_binary(EXPR_POW, expr_like(x, 2), x),
        [ERFC] = expr_sub(one, expr_unary(EXPR_ERF, expr_cast(x, DTYPE_F64))),
        [RADIANS] = expr_with(EXPR_MUL, x, M_PI / 180),
        [DEGREES] = expr_with(EXPR_MUL, x, 180 / M_PI),
        [SINC] = expr_select(expr_with(EXPR_EQ, x, 0), one,
                             expr_div(expr_unary(EXPR_SIN, angle), angle)),
        [NAN_TEST] = nan,
        [INF] = infinite,
        [FINITE] = expr_not(expr_or(nan, infinite)),
    };
    return pointwise_result(&p, formulas[c->op->variant]);
}

/* Also for -0. */
static Expr has_minus(Expr x) {
    return expr_or(expr_with(EXPR_LT, x, 0), expr_with(EXPR_LT, expr_div(expr_like(x, 1), x), 0));
}

static Expr with_sign_of(Expr size, Expr x) {
    return expr_select(has_minus(x), expr_unary(EXPR_NEG, size), size);
}

static Expr angle_of(Expr y, Expr x) {
    Expr up = expr_unary(EXPR_ABS, y), across = expr_unary(EXPR_ABS, x);
    Expr slope = expr_select(expr_eq(up, across), sign_of(up), expr_div(up, across));
    Expr acute = expr_unary(EXPR_ATAN, slope);
    return with_sign_of(expr_select(has_minus(x), expr_sub(expr_like(x, M_PI), acute), acute), y);
}

static Expr log_of_sum(Expr x, Expr y) {
    Expr gap = expr_select(expr_eq(x, y), expr_like(x, 0), expr_unary(EXPR_ABS, expr_sub(x, y)));
    return expr_add(expr_max(x, y),
                    expr_unary(EXPR_LOG1P, expr_unary(EXPR_EXP, expr_unary(EXPR_NEG, gap))));
}

enum { ATAN2, COPYSIGN, LOGADDEXP, XLOGY };

static Aten of_two(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE_TO_FLOAT);
    Expr x = p.in[0], y = p.in[1];
    Expr formulas[] = {
        [ATAN2] = angle_of(x, y),
        [COPYSIGN] = with_sign_of(expr_unary(EXPR_ABS, x), y),
        [LOGADDEXP] = log_of_sum(x, y),
        [XLOGY] = expr_select(expr_and(expr_with(EXPR_EQ, x, 0), expr_eq(y, y)), x,
                              expr_mul(x, expr_unary(EXPR_LOG, y))),
    };
    return pointwise_result(&p, formulas[c->op->variant]);
}

static Aten logit(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    Expr x = p.in[0];
    if (arg_given(c, 1))
        x = expr_clamp(x, expr_like(x, arg_real(c, 1)), expr_like(x, 1 - arg_real(c, 1)));
    return pointwise_result(&p, expr_unary(EXPR_LOG, expr_div(x, expr_sub(expr_like(x, 1), x))));
}

static double largest_finite(DType dtype) {
    static const double LARGEST[DTYPE_LIMIT] = {[DTYPE_F16] = 65504,
                                                [DTYPE_BF16] = 0x1.fep127,
                                                [DTYPE_F32] = FLT_MAX,
                                                [DTYPE_F64] = DBL_MAX};
    return LARGEST[dtype];
}

static Aten nan_to_num(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    Expr x = p.in[0];
    if (!dtype_is_float(p.dtype))
        return pointwise_result(&p, x);
    double largest = largest_finite(p.dtype), fills[] = {0, largest, -largest};
    for (int i = 0; i < 3; i++)
        fills[i] = arg_given(c, 1 + i) ? arg_real(c, 1 + i) : fills[i];
    Expr y = expr_select(expr_with(EXPR_EQ, x, -INFINITY), expr_like(x, fills[2]), x);
    y = expr_select(expr_with(EXPR_EQ, x, INFINITY), expr_like(x, fills[1]), y);
    return pointwise_result(&p, expr_select(expr_unary(EXPR_IS_NAN, x), expr_like(x, fills[0]), y));
}

const AtenOperator ATEN_MATH[] = {
    {"neg negative", "self", unary, EXPR_NEG, 0},
    {"abs absolute", "self", unary, EXPR_ABS, 0},
    {"bitwise_not", "self", invert_bits, EXPR_NOT, 0},
    {"logical_not __not__ sym_not", "self", logical_not, 0, 0},
    {"sign sgn", "self", sign, 0, 0},
    {"sqrt sym_sqrt _sym_sqrt", "self", unary, EXPR_SQRT, 0},
    {"exp", "self", unary, EXPR_EXP, 0},
    {"expm1 special_expm1", "self", unary, EXPR_EXPM1, 0},
    {"log", "self", unary, EXPR_LOG, 0},
    {"log1p special_log1p", "self", unary, EXPR_LOG1P, 0},
    {"sigmoid special_expit", "self", unary, EXPR_SIGMOID, 0},
    {"erf special_erf", "self", unary, EXPR_ERF, 0},
    {"sin", "self", unary, EXPR_SIN, 0},
    {"cos", "self", unary, EXPR_COS, 0},
    {"tan", "self", unary, EXPR_TAN, 0},
    {"asin arcsin", "self", unary, EXPR_ASIN, 0},
    {"acos arccos", "self", unary, EXPR_ACOS, 0},
    {"atan arctan", "self", unary, EXPR_ATAN, 0},
    {"sinh", "self", unary, EXPR_SINH, 0},
    {"cosh", "self", unary, EXPR_COSH, 0},
    {"tanh", "self", unary, EXPR_TANH, 0},
    {"asinh arcsinh", "self", unary, EXPR_ASINH, 0},
    {"acosh arccosh", "self", unary, EXPR_ACOSH, 0},
    {"atanh arctanh", "self", unary, EXPR_ATANH, 0},
    {"reciprocal", "self", derived, RECIPROCAL, 0},
    {"rsqrt", "self", derived, RSQRT, 0},
    {"log2", "self", derived, LOG2, 0},
    {"log10", "self", derived, LOG10, 0},
    {"exp2", "self", derived, EXP2, 0},
    {"erfc", "self", derived, ERFC, 0},
    {"deg2rad", "self", derived, RADIANS, 0},
    {"rad2deg", "self", derived, DEGREES, 0},
    {"sinc", "self", derived, SINC, 0},
    {"isnan", "self", derived, NAN_TEST, 0},
    {"isinf", "self", derived, INF, 0},
    {"isfinite", "self", derived, FINITE, 0},
    {"atan2 arctan2", "self other", of_two, ATAN2, 0},
    {"copysign", "self other", of_two, COPYSIGN, 0},
    {"logaddexp", "self other", of_two, LOGADDEXP, 0},
    {"xlogy", "self other", of_two, XLOGY, 0},
    {"logit", "self eps=None", logit, 0, 0},
    {"nan_to_num", "self nan=None posinf=None neginf=None", nan_to_num, 0, 0},
    {0},
};
