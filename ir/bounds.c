/* Interval arithmetic on integer expressions. */
#include "ir/intern.h"
#include "ir/scalar.h"

typedef struct {
    int64_t low, high;
} Range;

static const Range ANY = {INT64_MIN, INT64_MAX};

static Range type_range(DType dtype) {
    const DTypeInfo *info = dtype_info(dtype);
    if (info->kind == KIND_FLOAT || info->size == 8)
        return ANY;
    int64_t half = (int64_t)1 << (8 * info->size - 1);
    return info->kind == KIND_BOOL     ? (Range){0, 1}
           : info->kind == KIND_SIGNED ? (Range){-half, half - 1}
                                       : (Range){0, 2 * half - 1};
}

/* Sizes and indices are taken not to overflow, so their bounds saturate. Data may wrap. */
static Range arithmetic_range(Expr e) {
    Expr x = e->args[0], y = e->args[1];
    Range range = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t p = corner & 1 ? x->high : x->low, q = corner & 2 ? y->high : y->low, result = 0;
        bool product = e->op == EXPR_MUL;
        if (product ? __builtin_mul_overflow(p, q, &result)
                    : __builtin_add_overflow(p, q, &result)) {
            if (e->uses & USES_LOAD)
                return ANY;
            result = (product ? (p < 0) != (q < 0) : p < 0) ? INT64_MIN : INT64_MAX;
        }
        range = (Range){MIN(range.low, result), MAX(range.high, result)};
    }
    return range;
}

static int64_t floor_quotient(int64_t x, int64_t y) {
    return scalar_binary(EXPR_FLOOR_DIV, DTYPE_I64, (Scalar){x}, (Scalar){y}).integer;
}

static Range quotient_range(Expr x, Expr y) {
    if (y->low < 0)
        return ANY;
    if (y->low == 0)
        return (Range){MIN(x->low, 0), MAX(x->high, 0)};
    return (Range){MIN(floor_quotient(x->low, y->low), floor_quotient(x->low, y->high)),
                   MAX(floor_quotient(x->high, y->low), floor_quotient(x->high, y->high))};
}

static Range i64_range(Expr e) {
    const Expr *arg = e->args;
    switch (e->op) {
    case EXPR_AXIS:
        return (Range){0, CLAMP(e->extent->high, 1, MAX_DIM) - 1};
    case EXPR_CAST:
        return (Range){arg[0]->low, arg[0]->high};
    case EXPR_ADD:
    case EXPR_MUL:
        return arithmetic_range(e);
    case EXPR_FLOOR_DIV:
        return quotient_range(arg[0], arg[1]);
    case EXPR_MOD:
        return arg[1]->low < 0 ? ANY : (Range){0, MAX(arg[1]->high, 1) - 1};
    case EXPR_MIN:
        return (Range){MIN(arg[0]->low, arg[1]->low), MIN(arg[0]->high, arg[1]->high)};
    case EXPR_MAX:
        return (Range){MAX(arg[0]->low, arg[1]->low), MAX(arg[0]->high, arg[1]->high)};
    case EXPR_SELECT:
    case EXPR_GUARD:
        return (Range){MIN(arg[1]->low, arg[2]->low), MAX(arg[1]->high, arg[2]->high)};
    default:
        return ANY;
    }
}

void expr_set_bounds(struct ExprNode *x) {
    Range range = type_range(x->dtype);
    if (x->op == EXPR_CONST && !dtype_is_float(x->dtype))
        range = (Range){x->constant.integer, x->constant.integer};
    else if (x->dtype == DTYPE_I64)
        range = i64_range(x);
    x->low = range.low;
    x->high = range.high;
}
