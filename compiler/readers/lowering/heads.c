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
