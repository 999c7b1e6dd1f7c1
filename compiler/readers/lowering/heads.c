#include "compiler/readers/lowering/heads.h"

#include <math.h>

Value *build_share_heads(Builder *b, Value *x, int axis, Dim heads) {
    Dim own = size_along(b, x, axis);
    if (own == heads || b->error)
        return x;
    Dim repeats = expr_floor_div(heads, own);
    build_same_dim(b, expr_mul(repeats, own), heads, "the numbers of shared heads and of heads");
    Shape shape = x->shape;
    shape.dims[axis] = heads;
    Index i = shape_axes(&shape);
    i.at[axis] = expr_floor_div(i.at[axis], repeats);
    return build_map(b, &shape, expr_load(x, i.at));
}

Value *build_zero_masked_rows(Builder *b, Value *x, Value *mask) {
    if (!mask || b->error)
        return x;
    Value *best = build_reduce(b, REDUCE_MAX, mask, 1U << (mask->shape.rank - 1), true);
    return build_where(b, build_with(b, EXPR_EQ, best, -INFINITY), build_scalar(b, x->dtype, 0), x);
}

Value *build_split_heads(Builder *b, Value *x, Dim heads) {
    expect_rank(b, x, 3, 3, "an input with packed heads");
    return build_reshape(b, x,
                         SHAPE(size_along(b, x, 0), size_along(b, x, 1), heads,
                               expr_floor_div(size_along(b, x, 2), heads)));
}

Value *build_join_heads(Builder *b, Value *x) {
    return build_reshape(b, x,
                         SHAPE(size_along(b, x, 0), size_along(b, x, 1),
                               expr_mul(size_along(b, x, 2), size_along(b, x, 3))));
}

Value *build_scores(Builder *b, Value *queries, Value *keys, double scale) {
    Expr factor = scale == 0
                      ? expr_with(EXPR_POW, expr_cast(size_along(b, queries, 3), DTYPE_F64), -0.5)
                      : expr_number(b->interner, DTYPE_F64, scale);
    Value *x = build_matmul(b, queries, build_move_axis(b, keys, 3, 2));
    return build_map(b, &x->shape, expr_mul(value_load(x), expr_cast(factor, x->dtype)));
}

Value *build_capped(Builder *b, Value *scores, double cap) {
    if (!(cap > 0))
        return scores;
    return build_with(b, EXPR_MUL, build_unary(b, EXPR_TANH, build_with(b, EXPR_DIV, scores, cap)),
                      cap);
}
