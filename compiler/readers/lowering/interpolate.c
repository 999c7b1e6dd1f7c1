#include "compiler/readers/lowering/interpolate.h"

static const double USUAL_CUBIC_A = -0.75;

static Expr cubic(Expr x, double c3, double c2, double c1, double c0) {
    Expr y = expr_with(EXPR_ADD, expr_with(EXPR_MUL, x, c3), c2);
    return expr_with(EXPR_ADD, expr_mul(expr_with(EXPR_ADD, expr_mul(y, x), c1), x), c0);
}

Expr expr_tap_weight(Interpolation mode, Expr distance, double cubic_a) {
    Expr x = expr_unary(EXPR_ABS, distance);
    if (mode != INTERPOLATE_CUBIC)
        return expr_with(EXPR_MAX, expr_sub(expr_like(x, 1), x), 0);
    Expr near = cubic(x, cubic_a + 2, -(cubic_a + 3), 0, 1);
    Expr far = expr_with(EXPR_MUL, cubic(x, 1, -5, 8, -4), cubic_a);
    return expr_select(expr_with(EXPR_LE, x, 1), near,
                       expr_select(expr_with(EXPR_LT, x, 2), far, expr_like(x, 0)));
}

Expr expr_to_index(Expr whole) {
    Expr index = expr_cast(whole, DTYPE_I64);
    return expr_clamp(index, expr_like(index, -2.0 * MAX_DIM), expr_like(index, 2.0 * MAX_DIM));
}

Taps taps_around(Interpolation mode, Expr position, Border border, Dim size) {
    Taps taps = {.count = 1 << mode};
    bool nearest = mode == INTERPOLATE_NEAREST;
    Expr base = expr_unary(nearest ? EXPR_ROUND : EXPR_FLOOR, position);
    for (int t = 0; t < taps.count; t++) {
        int offset = t - (mode == INTERPOLATE_CUBIC);
        Expr distance = expr_with(EXPR_SUB, expr_sub(position, base), offset);
        taps.index[t] = expr_fold_index(border, dim_affine(expr_to_index(base), 1, offset), size);
        taps.weight[t] =
            nearest ? expr_like(position, 1) : expr_tap_weight(mode, distance, USUAL_CUBIC_A);
    }
    return taps;
}

Expr expr_blend(Value *x, Index at, int first, const Taps *taps) {
    if (first >= x->shape.rank)
        return expr_load_or(x, at.at, expr_number(x->interner, x->dtype, 0));
    Expr sum = NULL;
    for (int t = 0; t < taps->count; t++) {
        at.at[first] = taps->index[t];
        Expr term = expr_mul(taps->weight[t], expr_blend(x, at, first + 1, taps + 1));
        sum = t ? expr_add(sum, term) : term;
    }
    return sum;
}
