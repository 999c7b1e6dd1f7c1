/* Integer arithmetic that reports what C leaves undefined, for the numbers that users write. */
#include "ir/parse.h"
#include "ir/scalar.h"

static bool apply(ExprOp op, int64_t a, int64_t b, int64_t *value) {
    switch (op) {
    case EXPR_ADD:
        return !__builtin_add_overflow(a, b, value);
    case EXPR_SUB:
        return !__builtin_sub_overflow(a, b, value);
    case EXPR_MUL:
        return !__builtin_mul_overflow(a, b, value);
    case EXPR_SHL:
        return b >= 0 && b < 63 && !__builtin_mul_overflow(a, (int64_t)1 << b, value);
    default:
        break;
    }
    *value = scalar_binary(op, DTYPE_I64, (Scalar){a}, (Scalar){b}).integer;
    if (op == EXPR_DIV || op == EXPR_REM)
        return b != 0 && !(a == INT64_MIN && b == -1);
    return op != EXPR_SHR || b >= 0;
}

bool expr_evaluate_exactly(Expr x, const int64_t *symbols, int64_t *value) {
    if (x->count == 0) {
        *value = x->op == EXPR_CONST ? x->constant.integer : symbols[x->number];
        return true;
    }
    int64_t left, right;
    if (!expr_evaluate_exactly(x->args[0], symbols, &left))
        return false;
    if (x->op == EXPR_GUARD)
        return expr_evaluate_exactly(x->args[left ? 1 : 2], symbols, value);
    if (x->count == 1) { /* a cast from bool or to it, or a bool's negation */
        *value = (left != 0) == (x->op == EXPR_CAST);
        return true;
    }
    return expr_evaluate_exactly(x->args[1], symbols, &right) && apply(x->op, left, right, value);
}
