/* Elementwise arithmetic, comparison, logic and casts. */
#include "compiler/readers/onnx/operator.h"

#include <math.h>

static Value *read_unary(Builder *b, Op *op) {
    return build_unary(b, op->variant, op->in[0]);
}

static Value *read_binary(Builder *b, Op *op) {
    return build_binary(b, op->variant, op->in[0], op->in[1]);
}

static Value *read_swapped(Builder *b, Op *op) {
    return build_binary(b, op->variant, op->in[1], op->in[0]);
}

static Value *read_variadic(Builder *b, Op *op) {
    Value *y = op->in[0];
    for (int i = 1; i < op->inputs; i++)
        y = build_binary(b, op->variant, y, op->in[i]);
    return y;
}

static Value *read_mean(Builder *b, Op *op) {
    return build_with(b, EXPR_DIV, read_variadic(b, op), op->inputs);
}

static Value *read_pow(Builder *b, Op *op) {
    Value *x = op->in[0], *power = op->in[1];
    DType common =
        x->dtype == power->dtype ? x->dtype : dtype_promote(working_type(x->dtype), power->dtype);
    if (!dtype_is_float(x->dtype) && dtype_is_float(power->dtype))
        common = DTYPE_F64;
    Value *y = build_binary(b, EXPR_POW, build_cast(b, x, common), build_cast(b, power, common));
    return build_cast(b, y, x->dtype);
}

/* For floats the remainder is exact, which x - floor(x / y) * y is not. */
static Value *read_mod(Builder *b, Op *op) {
    bool truncates = attr_int(op, "fmod", 0);
    if (truncates || !dtype_is_float(op->in[0]->dtype))
        return build_binary(b, truncates ? EXPR_REM : EXPR_MOD, op->in[0], op->in[1]);
    Expr x[2];
    Shape shape = build_broadcast(b, op->in, 2, x);
    Expr rest = expr_binary(EXPR_REM, x[0], x[1]), negative = expr_with(EXPR_LT, x[1], 0);
    Expr moved =
        expr_select(expr_eq(expr_with(EXPR_LT, rest, 0), negative), rest, expr_add(rest, x[1]));
    Expr zero = expr_select(negative, expr_like(rest, -0.0), expr_like(rest, 0));
    return build_map(b, &shape, expr_select(expr_with(EXPR_EQ, rest, 0), zero, moved));
}

static Value *read_shift(Builder *b, Op *op) {
    ExprOp shift = attr_choice(op, "direction", "LEFT", "RIGHT") ? EXPR_SHR : EXPR_SHL;
    return build_binary(b, shift, op->in[0], op->in[1]);
}

static Value *read_reciprocal(Builder *b, Op *op) {
    return build_reciprocal(b, op->in[0]);
}

static Value *read_sign(Builder *b, Op *op) {
    Expr x = value_load(op->in[0]), zero = expr_like(x, 0);
    Expr sign = expr_select(expr_lt(zero, x), expr_like(x, 1), x);
    if (dtype_info(op->in[0]->dtype)->kind >= KIND_SIGNED)
        sign = expr_select(expr_lt(x, zero), expr_like(x, -1), sign);
    return build_map(b, &op->in[0]->shape, sign);
}

static Value *read_is_inf(Builder *b, Op *op) {
    Expr x = value_load(op->in[0]), found = expr_number(b->interner, DTYPE_BOOL, 0);
    if (attr_int(op, "detect_negative", 1))
        found = expr_or(found, expr_with(EXPR_EQ, x, -INFINITY));
    if (attr_int(op, "detect_positive", 1))
        found = expr_or(found, expr_with(EXPR_EQ, x, INFINITY));
    return build_map(b, &op->in[0]->shape, found);
}

static Value *read_clip(Builder *b, Op *op) {
    Value *x = op->in[0];
    Expr low = scalar_or(op, input_or_attr(op, 1, "min"), NULL);
    Expr high = scalar_or(op, input_or_attr(op, 2, "max"), NULL);
    Expr y = value_load(x);
    y = low ? expr_max(y, expr_cast(low, x->dtype)) : y;
    y = high ? expr_min(y, expr_cast(high, x->dtype)) : y;
    return build_map(b, &x->shape, y);
}

static Value *read_where(Builder *b, Op *op) {
    return settle_phase(b, build_where(b, op->in[0], op->in[1], op->in[2]));
}

static Value *read_cast(Builder *b, Op *op) {
    /* These two concern only 8-bit floats. */
    attr_ignore(op, "saturate");
    attr_ignore(op, "round_mode");
    return build_conversion(b, op->in[0],
                            op->in[1] ? op->in[1]->dtype : attr_dtype(op, "to", DTYPE_NONE));
}

static Value *read_bit_cast(Builder *b, Op *op) {
    return build_bit_cast(b, op->in[0], attr_dtype(op, "to", DTYPE_NONE));
}

static Value *read_binarizer(Builder *b, Op *op) {
    Expr x = value_load(op->in[0]);
    Expr above = expr_lt(expr_number(b->interner, DTYPE_F32, attr_float(op, "threshold", 0)), x);
    return build_map(b, &op->in[0]->shape, expr_cast(above, op->in[0]->dtype));
}

const OpRow ARITHMETIC_OPS[] = {
    {"Abs", 6, read_unary, 1, 1, EXPR_ABS},
    {"Acos", 7, read_unary, 1, 1, EXPR_ACOS},
    {"Acosh", 9, read_unary, 1, 1, EXPR_ACOSH},
    {"Asin", 7, read_unary, 1, 1, EXPR_ASIN},
    {"Asinh", 9, read_unary, 1, 1, EXPR_ASINH},
    {"Atan", 7, read_unary, 1, 1, EXPR_ATAN},
    {"Atanh", 9, read_unary, 1, 1, EXPR_ATANH},
    {"BitwiseNot", 18, read_unary, 1, 1, EXPR_NOT},
    {"Ceil", 6, read_unary, 1, 1, EXPR_CEIL},
    {"Cos", 7, read_unary, 1, 1, EXPR_COS},
    {"Cosh", 9, read_unary, 1, 1, EXPR_COSH},
    {"Erf", 9, read_unary, 1, 1, EXPR_ERF},
    {"Exp", 6, read_unary, 1, 1, EXPR_EXP},
    {"Expm1", 29, read_unary, 1, 1, EXPR_EXPM1},
    {"Floor", 6, read_unary, 1, 1, EXPR_FLOOR},
    {"IsNaN", 9, read_unary, 1, 1, EXPR_IS_NAN},
    {"Log", 6, read_unary, 1, 1, EXPR_LOG},
    {"Log1p", 29, read_unary, 1, 1, EXPR_LOG1P},
    {"Neg", 6, read_unary, 1, 1, EXPR_NEG},
    {"Not", 1, read_unary, 1, 1, EXPR_NOT},
    {"Round", 11, read_unary, 1, 1, EXPR_ROUND},
    {"Sin", 7, read_unary, 1, 1, EXPR_SIN},
    {"Sinh", 9, read_unary, 1, 1, EXPR_SINH},
    {"Sqrt", 6, read_unary, 1, 1, EXPR_SQRT},
    {"Tan", 7, read_unary, 1, 1, EXPR_TAN},
    {"Add", 7, read_binary, 2, 2, EXPR_ADD},
    {"And", 7, read_binary, 2, 2, EXPR_AND},
    {"BitwiseAnd", 18, read_binary, 2, 2, EXPR_AND},
    {"BitwiseOr", 18, read_binary, 2, 2, EXPR_OR},
    {"BitwiseXor", 18, read_binary, 2, 2, EXPR_XOR},
    {"Div", 7, read_binary, 2, 2, EXPR_DIV},
    {"Equal", 7, read_binary, 2, 2, EXPR_EQ},
    {"Less", 7, read_binary, 2, 2, EXPR_LT},
    {"LessOrEqual", 12, read_binary, 2, 2, EXPR_LE},
    {"Mul", 7, read_binary, 2, 2, EXPR_MUL},
    {"Or", 7, read_binary, 2, 2, EXPR_OR},
    {"Sub", 7, read_binary, 2, 2, EXPR_SUB},
    {"Xor", 7, read_binary, 2, 2, EXPR_XOR},
    {"Greater", 7, read_swapped, 2, 2, EXPR_LT},
    {"GreaterOrEqual", 12, read_swapped, 2, 2, EXPR_LE},
    {"Max", 6, read_variadic, 1, VARIADIC, EXPR_MAX},
    {"Min", 6, read_variadic, 1, VARIADIC, EXPR_MIN},
    {"Sum", 6, read_variadic, 1, VARIADIC, EXPR_ADD},
    {"Mean", 6, read_mean, 1, VARIADIC, EXPR_ADD},
    {"Pow", 7, read_pow, 2, 2, 0},
    {"Mod", 10, read_mod, 2, 2, 0},
    {"BitShift", 11, read_shift, 2, 2, 0},
    {"Reciprocal", 6, read_reciprocal, 1, 1, 0},
    {"Sign", 9, read_sign, 1, 1, 0},
    {"IsInf", 10, read_is_inf, 1, 1, 0},
    {"Clip", 6, read_clip, 1, 3, 0},
    {"Where", 9, read_where, 3, 3, 0},
    {"Cast", 6, read_cast, 1, 1, 0},
    {"CastLike", 15, read_cast, 2, 2, 0},
    {"BitCast", 26, read_bit_cast, 1, 1, 0},
    {"ai.onnx.ml.Binarizer", 1, read_binarizer, 1, 1, 0},
    {0},
};
