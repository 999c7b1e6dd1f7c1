#include "compiler/readers/lowering/patterns.h"

Value *build_range(Builder *b, Expr start, Expr limit, Expr step, DType dtype) {
    static const int64_t FARTHEST = INT64_MAX / 2;
    Dim count;
    build_require(b, expr_not(expr_with(EXPR_EQ, step, 0)), "the step is zero");
    if (step && dtype_is_float(step->dtype)) {
        Expr steps = expr_div(expr_cast(expr_sub(limit, start), DTYPE_F64), step);
        count = build_bind(b, expr_cast(expr_unary(EXPR_CEIL, steps), DTYPE_I64));
    } else {
        require_between(b, start, -FARTHEST, FARTHEST, "the start is too large");
        require_between(b, limit, -FARTHEST, FARTHEST, "the limit is too large");
        count = dim_affine(expr_floor_div(expr_sub(start, limit), step), -1, 0);
    }
    count = expr_with(EXPR_MAX, count, 0);
    return build_map(b, SHAPE(count),
                     expr_cast(expr_add(start, expr_mul(expr_axis(0, count), step)), dtype));
}

Value *build_triangle(Builder *b, Value *x, Expr k, bool upper) {
    if (!expect_rank(b, x, 2, MAX_RANK, "the input"))
        return b->nothing;
    Index i = shape_axes(&x->shape);
    Expr diagonal = expr_sub(i.at[x->shape.rank - 1], i.at[x->shape.rank - 2]);
    Expr element = value_load(x);
    Expr kept = upper ? expr_le(k, diagonal) : expr_le(diagonal, k);
    return build_map(b, &x->shape, expr_select(kept, element, expr_like(element, 0)));
}

Value *build_tile(Builder *b, Value *x, const Dim *repeats) {
    Shape shape = x->shape;
    Index i;
    for (int d = 0; d < shape.rank; d++) {
        Dim size = x->shape.dims[d];
        if (!expr_is(repeats[d], 1)) {
            Dim most = expr_floor_div(build_dim(b, MAX_DIM), expr_with(EXPR_MAX, size, 1));
            build_require(b, expr_inside(repeats[d], most),
                          "a repeat count is negative or too large");
        }
        shape.dims[d] = expr_mul(size, repeats[d]);
        i.at[d] = expr_axis(d, shape.dims[d]);
        i.at[d] = expr_is(repeats[d], 1) ? i.at[d] : expr_mod(i.at[d], size);
    }
    return build_map(b, &shape, expr_load(x, i.at));
}

Value *build_fold(Builder *b, Value *x, const Shape *image, const Shape *block,
                  const Window *window) {
    Shape places = *image;
    for (int d = 0; d < image->rank; d++) {
        require_between(b, block->dims[d], 1, INT32_MAX, "a block size is out of range");
        Dim room = expr_sub(dim_affine(image->dims[d], 1, window->before[d] + window->after[d] - 1),
                            dim_affine(block->dims[d], window->dilation[d], -window->dilation[d]));
        require_between(b, room, 0, MAX_DIM, "the block does not fit the image");
        places.dims[d] = dim_affine(expr_with(EXPR_FLOOR_DIV, room, window->stride[d]), 1, 1);
    }
    Dim cells = shape_count(b->interner, block);
    Shape shape = *SHAPE(size_along(b, x, 0), expr_floor_div(size_along(b, x, 1), cells));
    Shape domain = *SHAPE(shape.dims[0], shape.dims[1], cells, shape_count(b->interner, &places));
    shape_extend(b, &shape, image, 0, image->rank);
    x = build_reshape(b, x, &domain);
    Index i = shape_axes(&domain), cell = shape_unravel(block, i.at[2]),
          place = shape_unravel(&places, i.at[3]);
    for (int d = 0; d < image->rank; d++)
        i.at[2 + d] = expr_add(dim_affine(place.at[d], window->stride[d], -window->before[d]),
                               dim_affine(cell.at[d], window->dilation[d], 0));
    return build_scatter(b, build_filled(b, &shape, x->dtype, 0), &domain, i.at, 0, value_load(x),
                         REDUCE_SUM);
}
