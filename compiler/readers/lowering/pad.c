#include "compiler/readers/lowering/pad.h"

Expr expr_fold_index(Border border, Expr index, Dim size) {
    Dim last = dim_affine(size, 1, -1);
    if (border == BORDER_CONSTANT)
        return index;
    if (border == BORDER_EDGE)
        return expr_min(expr_with(EXPR_MAX, index, 0), last);
    if (border == BORDER_WRAP)
        return expr_mod(index, size);
    int repeated = border == BORDER_SYMMETRIC;
    Dim period = expr_with(EXPR_MAX, dim_affine(last, 2, 2 * repeated), 1);
    Expr phase = expr_mod(index, period);
    return expr_min(phase, expr_sub(dim_affine(period, 1, -repeated), phase));
}

/* Most mirrors are narrower than the axis, and then fold once, without a division. */
static Expr fold_within(Border border, Expr index, Dim size, Dim widest) {
    if ((border != BORDER_REFLECT && border != BORDER_SYMMETRIC) ||
        !expr_is(expr_lt(widest, size), 1))
        return expr_fold_index(border, index, size);
    int repeated = border == BORDER_SYMMETRIC;
    index = expr_max(index, dim_affine(index, -1, -repeated));
    return expr_min(index, expr_sub(dim_affine(size, 2, repeated - 2), index));
}

Value *build_border_pad(Builder *b, Value *x, Border border, const Dim *before, const Dim *after,
                        Expr fill) {
    if (border == BORDER_CONSTANT)
        return build_pad(b, x, before, after, fill);
    Shape shape = x->shape;
    for (int d = 0; d < shape.rank; d++) {
        require_between(b, before[d], -MAX_DIM, MAX_DIM, "a width of padding is too large");
        require_between(b, after[d], -MAX_DIM, MAX_DIM, "a width of padding is too large");
        shape.dims[d] = expr_add(shape.dims[d], expr_add(before[d], after[d]));
    }
    Index i = shape_axes(&shape);
    for (int d = 0; d < shape.rank; d++) {
        Dim cut = dim_affine(expr_with(EXPR_MIN, before[d], 0), -1, 0);
        Dim kept = expr_add(expr_sub(x->shape.dims[d], cut), expr_with(EXPR_MIN, after[d], 0));
        Dim widest = expr_max(before[d], after[d]);
        Expr only_crops = expr_with(EXPR_LE, widest, 0);
        build_require(b, expr_or(only_crops, expr_lt(build_dim(b, 0), kept)),
                      "an empty axis has nothing to pad with");
        Expr index = expr_sub(i.at[d], expr_with(EXPR_MAX, before[d], 0));
        if (!expr_is(only_crops, 1))
            index = fold_within(border, index, kept, widest);
        i.at[d] = expr_add(index, cut);
    }
    return build_map(b, &shape, expr_load(x, i.at));
}
