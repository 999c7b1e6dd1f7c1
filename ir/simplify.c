/* The constructors of expressions, which fold constants and apply identities as they go. */
#include "ir/intern.h"
#include "ir/scalar.h"

#include <math.h>

enum { MAX_CONVERTED_SIZE = 32 };

static Expr truth(Expr like, bool holds) {
    return expr_number(like->interner, DTYPE_BOOL, holds);
}

/* The element at a constant index, if the value is known now. */
static Expr known_element(Value *value, const Expr *index) {
    if (!value->data && !value->elements)
        return NULL;
    int64_t position = 0;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        int64_t at = 0, size = value->shape.dims[axis]->constant.integer;
        if (!dim_is_static(index[axis], &at) || at < 0 || at >= size)
            return NULL;
        position = position * size + at;
    }
    return value->data ? expr_const(value->interner, value->dtype,
                                    scalar_load(value->dtype, value->data, position))
                       : value->elements[position];
}

Expr expr_load(Value *value, const Expr *index) {
    if (!value)
        return NULL;
    Index at = {0};
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Dim size = value->shape.dims[axis];
        if (!index[axis])
            return NULL;
        at.at[axis] = expr_is(size, 1) ? expr_like(size, 0) : expr_cast(index[axis], DTYPE_I64);
    }
    Expr known = known_element(value, at.at);
    return known ? known : intern_load(value, at.at);
}

Expr expr_inside(Expr index, Expr extent) {
    index = expr_cast(index, DTYPE_I64);
    return expr_and(expr_le(expr_like(index, 0), index), expr_lt(index, extent));
}

Expr expr_load_or(Value *value, const Expr *index, Expr fill) {
    if (!value || !fill)
        return NULL;
    Expr inside = truth(fill, true);
    for (int axis = 0; axis < value->shape.rank; axis++)
        inside = expr_and(inside, expr_inside(index[axis], value->shape.dims[axis]));
    return expr_guard(inside, expr_load(value, index), expr_cast(fill, value->dtype));
}

/* A float that is a whole multiple or sum of sizes, such as floor(height * 2.0), as an i64. */
static Expr whole_size(Expr x) {
    if (x->size > MAX_CONVERTED_SIZE || (x->uses & ~USES_SYMBOL) ||
        dtype_info(x->dtype)->size < (int)sizeof(float))
        return NULL;
    switch (x->op) {
    case EXPR_CONST:
        return fabs(x->constant.real) < 0x1p24 && x->constant.real == floor(x->constant.real)
                   ? expr_int(x->interner, (int64_t)x->constant.real)
                   : NULL;
    case EXPR_CAST:
        return x->args[0]->dtype == DTYPE_I64 && x->args[0]->low >= 0 ? x->args[0] : NULL;
    case EXPR_FLOOR:
    case EXPR_CEIL:
        return whole_size(x->args[0]);
    case EXPR_ADD:
    case EXPR_MUL:
        return expr_binary(x->op, whole_size(x->args[0]), whole_size(x->args[1]));
    default:
        return NULL;
    }
}

Expr expr_cast(Expr x, DType dtype) {
    if (!x || !dtype_info(dtype))
        return NULL;
    if (x->dtype == dtype)
        return x;
    if (x->op == EXPR_CONST)
        return expr_const(x->interner, dtype, scalar_cast(x->dtype, dtype, x->constant));
    if (x->op == EXPR_CAST && x->args[0]->dtype == DTYPE_BOOL)
        return expr_cast(x->args[0], dtype);
    Expr whole = dtype == DTYPE_I64 && dtype_is_float(x->dtype) ? whole_size(x) : NULL;
    return whole ? whole : intern_operation(EXPR_CAST, dtype, 1, &x, NULL);
}

Expr expr_unary(ExprOp op, Expr x) {
    if (!x || op <= EXPR_CAST || op > EXPR_ATANH)
        return NULL;
    bool real = dtype_is_float(x->dtype), test = op == EXPR_IS_NAN || op == EXPR_IS_INF;
    if (real && op == EXPR_NOT)
        return NULL;
    if (op == EXPR_WATCH && (!real || x->op == EXPR_CONST))
        return x;
    if (!real && test)
        return truth(x, false);
    if (!real && op >= EXPR_FLOOR)
        return op <= EXPR_ROUND ? x : expr_cast(expr_unary(op, expr_cast(x, DTYPE_F64)), x->dtype);
    DType dtype = test ? DTYPE_BOOL : x->dtype;
    if (x->op == EXPR_CONST)
        return expr_const(x->interner, dtype, scalar_unary(op, x->dtype, x->constant));
    if (op == EXPR_NEG && dtype == DTYPE_I64)
        return expr_with(EXPR_MUL, x, -1);
    if (op == x->op && (op == EXPR_NOT || op == EXPR_NEG))
        return x->args[0];
    if (op == EXPR_ABS && dtype == DTYPE_I64 && x->low >= 0)
        return x;
    return intern_operation(op, dtype, 1, &x, NULL);
}

static Expr plain_binary(ExprOp op, Expr x, Expr y) {
    return intern_operation(op, op >= EXPR_EQ ? DTYPE_BOOL : x->dtype, 2, (Expr[]){x, y}, NULL);
}

static Expr without_constant(Expr x, Expr *constant) {
    bool shifted = x->op == EXPR_ADD && x->args[1]->op == EXPR_CONST;
    *constant = shifted ? x->args[1] : expr_like(x, 0);
    return shifted ? x->args[0] : x;
}

/* (a // b + c) // d is (a + c * b) // (b * d), so a stack of strided layers divides once. */
static Expr merge_quotients(Expr x, Expr d) {
    Expr c = NULL, inner = without_constant(x, &c);
    if (inner->op != EXPR_FLOOR_DIV || inner->args[1]->low < 1 ||
        inner->args[1]->high > INT32_MAX || d->high > INT32_MAX || c->low < 0 ||
        c->high > INT32_MAX)
        return NULL;
    Expr b = inner->args[1];
    return expr_floor_div(expr_add(inner->args[0], expr_mul(c, b)), expr_mul(b, d));
}

static Expr simplify_floor_division(ExprOp op, Expr x, Expr y) {
    Expr quotient = NULL, rest = NULL;
    if (expr_is(y, 1))
        return op == EXPR_MOD ? expr_like(x, 0) : x;
    if (y->low < 0 || ((x->uses | y->uses) & USES_LOAD) ||
        !polynomial_divide(x, y, &quotient, &rest))
        return NULL;
    if (expr_is(rest, 0) ||
        (polynomial_proves(expr_like(x, 0), 0, rest) && polynomial_proves(rest, 1, y)))
        return op == EXPR_MOD ? rest : quotient;
    if (y->low == 0)
        return NULL;
    Expr merged = op == EXPR_FLOOR_DIV ? merge_quotients(rest, y) : NULL;
    if (merged)
        return expr_add(quotient, merged);
    rest = plain_binary(op, rest, y);
    return op == EXPR_MOD ? rest : expr_add(quotient, rest);
}

static bool is_modest(Expr x) {
    return x->op == EXPR_CONST && x->low >= -MAX_DIM && x->high <= MAX_DIM;
}

/* max(max(a, b) + c, d) is max(a + c, max(b + c, d)), so a chain of slices has one limit. */
static Expr merge_limits(ExprOp op, Expr x, Expr d) {
    Expr c = NULL, inner = without_constant(x, &c);
    if (inner->op != op || (x->uses & USES_LOAD) || !is_modest(inner->args[1]) || !is_modest(c) ||
        !is_modest(d) || inner->args[0]->low < -2 * MAX_DIM || inner->args[0]->high > 2 * MAX_DIM)
        return NULL;
    return expr_binary(op, expr_add(inner->args[0], c),
                       expr_binary(op, expr_add(inner->args[1], c), d));
}

static Expr simplify_i64(ExprOp op, Expr x, Expr y) {
    switch (op) {
    case EXPR_ADD:
    case EXPR_SUB:
    case EXPR_MUL:
        return polynomial_combine(op, x, y);
    case EXPR_DIV:
    case EXPR_REM:
        if (x->low < 0 || y->low < 0)
            return NULL;
        return expr_binary(op == EXPR_DIV ? EXPR_FLOOR_DIV : EXPR_MOD, x, y);
    case EXPR_FLOOR_DIV:
    case EXPR_MOD:
        return simplify_floor_division(op, x, y);
    case EXPR_MIN:
    case EXPR_MAX:
        if (polynomial_proves(x, 0, y))
            return op == EXPR_MIN ? x : y;
        return polynomial_proves(y, 0, x) ? (op == EXPR_MIN ? y : x) : merge_limits(op, x, y);
    case EXPR_EQ:
        if (x == y)
            return truth(x, true);
        return polynomial_proves(x, 1, y) || polynomial_proves(y, 1, x) ? truth(x, false) : NULL;
    case EXPR_LT:
    case EXPR_LE:
        if (polynomial_proves(x, op == EXPR_LT, y))
            return truth(x, true);
        return polynomial_proves(y, op == EXPR_LE, x) ? truth(x, false) : NULL;
    default:
        return NULL;
    }
}

static Expr simplify_bool(ExprOp op, Expr x, Expr y) {
    if (op == EXPR_AND || op == EXPR_OR)
        return x == y || expr_is(y, op == EXPR_AND) ? x : y->op == EXPR_CONST ? y : NULL;
    return op == EXPR_EQ && y->op == EXPR_CONST ? (expr_is(y, 1) ? x : expr_not(x)) : NULL;
}

static Expr floored_remainder(Expr x, Expr y) {
    Expr rest = expr_binary(EXPR_REM, x, y), zero = expr_like(x, 0);
    Expr opposed = expr_binary(EXPR_XOR, expr_lt(rest, zero), expr_lt(y, zero));
    return expr_select(expr_and(opposed, expr_not(expr_eq(rest, zero))), expr_add(rest, y), rest);
}

static Expr simplify_real(ExprOp op, Expr x, Expr y) {
    if (op == EXPR_FLOOR_DIV)
        return expr_unary(EXPR_FLOOR, expr_div(x, y));
    if (op == EXPR_MOD)
        return floored_remainder(x, y);
    if (op == EXPR_POW && (expr_is(y, 2) || expr_is(y, 3)))
        return expr_mul(expr_is(y, 2) ? x : expr_mul(x, x), x);
    if (op == EXPR_POW && expr_is(y, 0.5))
        return expr_unary(EXPR_SQRT, x);
    return NULL;
}

static bool changes_nothing(ExprOp op, Expr y) {
    switch (op) {
    case EXPR_ADD:
    case EXPR_SUB:
        return expr_is(y, 0);
    case EXPR_MUL:
    case EXPR_DIV:
    case EXPR_POW:
        return expr_is(y, 1);
    case EXPR_MIN:
        return y == expr_highest(y->interner, y->dtype);
    case EXPR_MAX:
        return y == expr_lowest(y->interner, y->dtype);
    default:
        return false;
    }
}

static bool commutes(ExprOp op) {
    return op == EXPR_ADD || op == EXPR_MUL || (op >= EXPR_MIN && op <= EXPR_XOR) || op == EXPR_EQ;
}

Expr expr_binary(ExprOp op, Expr x, Expr y) {
    if (!x || !y || op < EXPR_ADD || op > EXPR_LE)
        return NULL;
    DType dtype = dtype_promote(x->dtype, y->dtype);
    bool real = dtype_is_float(dtype);
    if (real && op >= EXPR_AND && op <= EXPR_SHR)
        return NULL;
    x = expr_cast(x, dtype);
    y = expr_cast(y, dtype);
    bool rewritten = real && (op == EXPR_FLOOR_DIV || op == EXPR_MOD);
    if (x->op == EXPR_CONST && y->op == EXPR_CONST && !rewritten)
        return expr_const(x->interner, op >= EXPR_EQ ? DTYPE_BOOL : dtype,
                          scalar_binary(op, dtype, x->constant, y->constant));
    if (x->op == EXPR_CONST && commutes(op))
        return expr_binary(op, y, x);
    if (y->op == EXPR_CONST && changes_nothing(op, y))
        return x;
    Expr simpler = real                  ? simplify_real(op, x, y)
                   : dtype == DTYPE_I64  ? simplify_i64(op, x, y)
                   : dtype == DTYPE_BOOL ? simplify_bool(op, x, y)
                                         : NULL;
    return simpler ? simpler : plain_binary(op, x, y);
}

static Expr choose(ExprOp op, Expr condition, Expr yes, Expr no) {
    if (!condition || !yes || !no)
        return NULL;
    DType dtype = dtype_promote(yes->dtype, no->dtype);
    Expr args[] = {expr_cast(condition, DTYPE_BOOL), expr_cast(yes, dtype), expr_cast(no, dtype)};
    if (args[0]->op == EXPR_CONST || args[1] == args[2])
        return expr_is(args[0], 0) ? args[2] : args[1];
    if (args[0]->op == EXPR_NOT)
        return choose(op, args[0]->args[0], no, yes);
    bool safe = !((yes->uses | no->uses) & (USES_LOAD | USES_CHECK));
    return intern_operation(safe ? EXPR_SELECT : op, dtype, 3, args, NULL);
}

Expr expr_select(Expr condition, Expr yes, Expr no) {
    return choose(EXPR_SELECT, condition, yes, no);
}

Expr expr_guard(Expr condition, Expr yes, Expr no) {
    return choose(EXPR_GUARD, condition, yes, no);
}

Expr expr_check(Expr condition, Expr x, const char *message) {
    condition = expr_cast(condition, DTYPE_BOOL);
    if (!condition || !x)
        return NULL;
    return expr_is(condition, 1)
               ? x
               : intern_operation(EXPR_CHECK, x->dtype, 2, (Expr[]){condition, x}, message);
}

Expr expr_with(ExprOp op, Expr x, double number) {
    return expr_binary(op, x, expr_like(x, number));
}

Expr expr_clamp(Expr x, Expr low, Expr high) {
    return expr_min(expr_max(x, low), high);
}
