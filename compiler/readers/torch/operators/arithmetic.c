/* Arithmetic, comparisons and logic, on tensors and on numbers. */
#include "compiler/readers/torch/operator.h"

#include <math.h>

static bool is_float(Expr x) {
    return x && dtype_is_float(x->dtype);
}

/* Sums and products of bools saturate. */
static Expr combine(ExprOp op, Expr x, Expr y) {
    if (x && x->dtype == DTYPE_BOOL && (op == EXPR_ADD || op == EXPR_MUL))
        op = op == EXPR_ADD ? EXPR_OR : EXPR_AND;
    return expr_binary(op, x, y);
}

static Expr scaled(const Pointwise *p, Expr x, int factor) {
    Expr number = arg_number(p->call, factor);
    return expr_is(number, 1) ? x : combine(EXPR_MUL, x, expr_cast(number, working_type(p->dtype)));
}

static Aten binary(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    return pointwise_result(&p, combine(c->op->variant, p.in[0], p.in[1]));
}

static Aten add(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    return pointwise_result(&p, combine(c->op->variant, p.in[0], scaled(&p, p.in[1], 2)));
}

static Aten rsub(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    return pointwise_result(&p, expr_sub(p.in[1], scaled(&p, p.in[0], 2)));
}

/* A single factor or divisor is not rounded to f16 or bf16 first. */
static Expr second_factor(const Pointwise *p) {
    const AtenCall *c = p->call;
    bool single = c->at[1].kind != ATEN_TENSOR || expr_is(value_count(c->at[1].tensor->value), 1);
    return single && working_type(p->dtype) != p->dtype ? expr_cast(arg_number(c, 1), DTYPE_F32)
                                                        : p->in[1];
}

static Aten multiply(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    return pointwise_result(&p, combine(EXPR_MUL, p.in[0], second_factor(&p)));
}

/* Python's x // y, which is not floor(x / y) where the quotient rounds up to a whole number. */
static Expr floored_quotient(Expr x, Expr y) {
    Expr whole = expr_unary(EXPR_ROUND, expr_div(expr_sub(x, expr_mod(x, y)), y));
    Expr plain = expr_unary(EXPR_IS_INF, y);
    plain = expr_or(plain, expr_with(EXPR_EQ, y, 0));
    Expr below = expr_and(expr_unary(EXPR_IS_INF, y), expr_with(EXPR_LT, expr_mul(x, y), 0));
    return expr_select(plain, expr_select(below, expr_like(x, -1), expr_div(x, y)), whole);
}

static Expr truncated(Expr x) {
    return expr_select(expr_with(EXPR_LT, x, 0), expr_unary(EXPR_CEIL, x),
                       expr_unary(EXPR_FLOOR, x));
}

static Aten divide_whole(const AtenCall *c, ExprOp op) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    Expr x = p.in[0], y = p.in[1], body = expr_binary(op, x, y);
    Expr defined = expr_not(expr_with(EXPR_EQ, y, 0));
    if (is_float(x))
        body = op == EXPR_DIV         ? truncated(expr_cast(body, p.dtype))
               : op == EXPR_FLOOR_DIV ? floored_quotient(x, y)
                                      : body;
    else if (defined && defined->uses == USES_SYMBOL) /* so that the quotient stays a Dim */
        build_require(c->b, defined, "integer division by zero");
    else
        body = build_checked(c->b, defined, body, "integer division by zero");
    return pointwise_result(&p, body);
}

static Aten divide(const AtenCall *c) {
    int rounding = arg_choice(c, 2, "None trunc floor");
    if (rounding)
        return divide_whole(c, rounding == 1 ? EXPR_DIV : EXPR_FLOOR_DIV);
    Pointwise p = pointwise(c, 2, PROMOTE_TO_FLOAT);
    return pointwise_result(&p, expr_div(p.in[0], second_factor(&p)));
}

static Aten division(const AtenCall *c) {
    return divide_whole(c, c->op->variant);
}

static Expr raised(Expr x, Expr power) {
    if (expr_is(power, 1))
        return x;
    if (expr_is(power, 2) || expr_is(power, 3))
        return expr_mul(expr_is(power, 3) ? expr_mul(x, x) : x, x);
    if (is_float(x) && expr_is(power, 0.5))
        return expr_unary(EXPR_SQRT, x);
    if (is_float(x) && expr_is(power, -0.5))
        return expr_div(expr_like(x, 1), expr_unary(EXPR_SQRT, x));
    return expr_binary(EXPR_POW, x, power);
}

static Aten power(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    return pointwise_result(&p, raised(p.in[0], p.in[1]));
}

static Aten square(const AtenCall *c) {
    return ATEN(c->b, "aten::pow", c->at[0], aten_int(c->b, 2));
}

static Aten add_product(const AtenCall *c) {
    Pointwise p = pointwise(c, 3, PROMOTE);
    Expr term = expr_binary(c->op->variant, scaled(&p, p.in[1], 3), p.in[2]);
    return pointwise_result(&p, expr_add(p.in[0], term));
}

static Aten lerp(const AtenCall *c) {
    Pointwise p = pointwise(c, 3, PROMOTE_TO_FLOAT);
    Expr span = expr_sub(p.in[1], p.in[0]), weight = p.in[2];
    Expr from_start = expr_add(p.in[0], expr_mul(weight, span));
    Expr from_end = expr_add(p.in[1], expr_mul(expr_with(EXPR_SUB, weight, 1), span));
    Expr near_start = expr_with(EXPR_LT, expr_unary(EXPR_ABS, weight), 0.5);
    return pointwise_result(&p, expr_select(near_start, from_start, from_end));
}

static Aten clamp(const AtenCall *c) {
    Pointwise p = pointwise(c, 3, PROMOTE);
    Expr above = p.in[1] ? expr_max(p.in[0], p.in[1]) : p.in[0];
    return pointwise_result(&p, p.in[2] ? expr_min(above, p.in[2]) : above);
}

static Aten extreme_of_numbers(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    Expr x = p.in[0], y = p.in[1];
    Expr either = expr_select(expr_eq(y, y), expr_binary(c->op->variant, x, y), x);
    return pointwise_result(&p, expr_select(expr_eq(x, x), either, y));
}

enum { SWAPPED = 1 << 8, NEGATED = 1 << 9 };

static Aten compare(const AtenCall *c) {
    Pointwise p = pointwise(c, 2, PROMOTE);
    bool swapped = c->op->variant & SWAPPED;
    Expr holds = expr_binary(c->op->variant % SWAPPED, p.in[swapped], p.in[!swapped]);
    return pointwise_result(&p, c->op->variant & NEGATED ? expr_not(holds) : holds);
}

static Aten logical(const AtenCall *c) {
    Value *x = aten_operand(c->b, c->at[0], DTYPE_BOOL);
    return result(c,
                  build_binary(c->b, c->op->variant, x, aten_operand(c->b, c->at[1], DTYPE_BOOL)));
}

static Aten bitwise(const AtenCall *c) {
    build_expect(c->b, !dtype_is_float(aten_result_type(c->at, 2)), "floats have no bits to use");
    return c->b->error ? (Aten){0} : binary(c);
}

static Aten where(const AtenCall *c) {
    Builder *b = c->b;
    DType dtype = aten_result_type(c->at + 1, 2);
    Value *condition = aten_operand(b, c->at[0], DTYPE_BOOL);
    Value *yes = aten_operand(b, c->at[1], dtype), *no = aten_operand(b, c->at[2], dtype);
    Value *weights = aten_masked_softmax(b, condition, yes, no);
    return result(c, weights ? weights : build_where(b, condition, yes, no));
}

static Aten masked_fill(const AtenCall *c) {
    Value *x = arg_tensor(c, 0), *mask = aten_operand(c->b, c->at[1], DTYPE_BOOL);
    return result(c, build_where(c->b, mask, aten_operand(c->b, c->at[2], x->dtype), x));
}

/* Of a tensor of the same type. Of a number, as in Python, an int. */
static Aten round_off(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    Expr x = p.in[0];
    if (is_float(x))
        x = c->op->variant ? expr_unary(c->op->variant, x) : truncated(x);
    return p.numbers ? aten_number(c->b, expr_cast(x, DTYPE_I64)) : pointwise_result(&p, x);
}

static Aten round_to_decimals(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE);
    double decimals = arg_real(c, 1), unit = pow(10, fabs(decimals));
    Expr whole = expr_with(decimals < 0 ? EXPR_DIV : EXPR_MUL, p.in[0], unit);
    return pointwise_result(
        &p, expr_with(decimals < 0 ? EXPR_MUL : EXPR_DIV, expr_unary(EXPR_ROUND, whole), unit));
}

static Aten fraction(const AtenCall *c) {
    Pointwise p = pointwise(c, 1, PROMOTE_TO_FLOAT);
    return pointwise_result(&p, expr_sub(p.in[0], truncated(p.in[0])));
}

#define TWO "self other"
#define THREE "self tensor1 tensor2 value=1"

const AtenOperator ATEN_ARITHMETIC[] = {
    {"add", TWO " alpha=1", add, EXPR_ADD, 0},
    {"sub subtract", TWO " alpha=1", add, EXPR_SUB, 0},
    {"rsub", TWO " alpha=1", rsub, 0, 0},
    {"mul multiply", TWO, multiply, 0, 0},
    {"div divide true_divide", TWO " rounding_mode=None", divide, 0, 0},
    {"floor_divide floordiv", TWO, division, EXPR_FLOOR_DIV, 0},
    {"remainder", TWO, division, EXPR_MOD, 0},
    {"fmod", TWO, division, EXPR_REM, 0},
    {"pow", "self exponent", power, 0, 0},
    {"square", "self", square, 0, 0},
    {"addcmul", THREE, add_product, EXPR_MUL, 0},
    {"addcdiv", THREE, add_product, EXPR_DIV, 0},
    {"lerp", "self end weight", lerp, 0, 0},
    {"clamp clip", "self min=None max=None", clamp, 0, 0},
    {"maximum clamp_min sym_max prim::max", TWO, binary, EXPR_MAX, 0},
    {"minimum clamp_max sym_min prim::min", TWO, binary, EXPR_MIN, 0},
    {"max", "self other:t", binary, EXPR_MAX, 0},
    {"min", "self other:t", binary, EXPR_MIN, 0},
    {"fmax", TWO, extreme_of_numbers, EXPR_MAX, 0},
    {"fmin", TWO, extreme_of_numbers, EXPR_MIN, 0},
    {"eq", TWO, compare, EXPR_EQ, 0},
    {"ne not_equal", TWO, compare, EXPR_EQ | NEGATED, 0},
    {"lt less", TWO, compare, EXPR_LT, 0},
    {"le less_equal", TWO, compare, EXPR_LE, 0},
    {"gt greater", TWO, compare, EXPR_LT | SWAPPED, 0},
    {"ge greater_equal", TWO, compare, EXPR_LE | SWAPPED, 0},
    {"logical_and", TWO, logical, EXPR_AND, 0},
    {"logical_or", TWO, logical, EXPR_OR, 0},
    {"logical_xor", TWO, logical, EXPR_XOR, 0},
    {"bitwise_and __and__", TWO, bitwise, EXPR_AND, 0},
    {"bitwise_or __or__", TWO, bitwise, EXPR_OR, 0},
    {"bitwise_xor __xor__", TWO, bitwise, EXPR_XOR, 0},
    {"bitwise_left_shift __lshift__", TWO, bitwise, EXPR_SHL, 0},
    {"bitwise_right_shift __rshift__", TWO, bitwise, EXPR_SHR, 0},
    {"where", "condition self other", where, 0, 0},
    {"masked_fill", "self mask value", masked_fill, 0, 0},
    {"floor", "self", round_off, EXPR_FLOOR, 0},
    {"ceil", "self", round_off, EXPR_CEIL, 0},
    {"round", "self", round_off, EXPR_ROUND, 0},
    {"round", "self decimals", round_to_decimals, 0, 0},
    {"trunc fix", "self", round_off, 0, 0},
    {"frac", "self", fraction, 0, 0},
    {0},
};
