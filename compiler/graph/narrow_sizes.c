/* Some exporters keep sizes in 32 bits. Nothing can be proved of a number that might have wrapped,
 * so the run checks that it did not, and the arithmetic is done on the size itself. */
#include "compiler/graph/edit.h"

static bool is_narrow(Expr x) {
    return x->dtype == DTYPE_I32 || x->dtype == DTYPE_U32;
}

static bool is_narrowed_size(Expr x) {
    return is_narrow(x) && x->op == EXPR_CAST && x->args[0]->dtype == DTYPE_I64;
}

static Expr widened(Builder *b, Expr x) {
    if (!is_narrowed_size(x))
        return is_narrow(x) ? expr_cast(x, DTYPE_I64) : x;
    Expr size = x->args[0];
    build_require(b,
                  expr_and(expr_le(expr_int(b->interner, x->low), size),
                           expr_le(size, expr_int(b->interner, x->high))),
                  "a size does not fit in the 32 bits that the model keeps it in");
    return size;
}

/* Not the operations on bits, which depend on the width. */
static bool is_size_arithmetic(ExprOp op) {
    static const ExprOp OPS[] = {
        EXPR_CAST,      EXPR_NEG, EXPR_ABS, EXPR_ADD, EXPR_SUB, EXPR_MUL, EXPR_DIV, EXPR_REM,
        EXPR_FLOOR_DIV, EXPR_MOD, EXPR_MIN, EXPR_MAX, EXPR_EQ,  EXPR_LT,  EXPR_LE,  EXPR_SELECT};
    for (size_t i = 0; i < G_N_ELEMENTS(OPS); i++)
        if (op == OPS[i])
            return true;
    return false;
}

static Expr widen_operation(Expr x, void *builder) {
    bool narrowed = false;
    for (int i = 0; i < x->count; i++)
        narrowed |= is_narrowed_size(x->args[i]);
    if (!narrowed || !is_size_arithmetic(x->op))
        return x;
    Expr args[3] = {0};
    for (int i = 0; i < x->count; i++)
        args[i] = widened(builder, x->args[i]);
    return expr_cast(expr_with_arguments(x, args), x->dtype);
}

Expr build_widened_sizes(Builder *b, Expr x) {
    return x && x->uses == USES_SYMBOL ? expr_rewrite(x, widen_operation, b) : x;
}
