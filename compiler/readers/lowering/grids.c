/* The samplers that take a position for each element of the result. */
#include "compiler/readers/lowering/sample.h"

enum { MAX_SAMPLED_AXES = 4 };

static Expr grid_position(Expr unit, Dim size, Interpolation mode, Border border,
                          bool align_corners) {
    Expr last = expr_cast(dim_affine(size, 1, -1), unit ? unit->dtype : DTYPE_F32);
    Expr span = expr_with(EXPR_ADD, last, align_corners ? 0 : 1);
    Expr position = expr_mul(expr_with(EXPR_ADD, unit, 1), span);
    position = expr_with(EXPR_MUL, expr_with(EXPR_SUB, position, align_corners ? 0 : 1), 0.5);
    if (border != BORDER_EDGE || mode == INTERPOLATE_CUBIC)
        return position;
    return expr_clamp(position, expr_like(position, 0), last);
}

Value *build_grid_sample(Builder *b, Value *x, Value *grid, Interpolation mode, Border border,
                         bool align_corners) {
    int rank = x->shape.rank, spatial = rank - 2;
    if (!expect_rank(b, x, 3, 2 + MAX_SAMPLED_AXES, "the input") ||
        !expect_rank(b, grid, rank, rank, "the grid"))
        return b->nothing;
    build_same_dim(b, grid->shape.dims[rank - 1], build_dim(b, spatial),
                   "the grid's coordinates and the spatial axes");
    Shape shape =
        *SHAPE(build_same_dim(b, x->shape.dims[0], grid->shape.dims[0], "the batch sizes"),
               x->shape.dims[1]);
    shape_extend(b, &shape, &grid->shape, 1, rank - 1);
    /* Mirroring each tap equals mirroring the position, as the filters are symmetric. */
    if (border != BORDER_CONSTANT && border != BORDER_EDGE)
        border = align_corners ? BORDER_REFLECT : BORDER_SYMMETRIC;
    Index i = shape_axes(&shape), entry = i;
    for (int d = 0; d < spatial; d++)
        entry.at[1 + d] = i.at[2 + d];
    Taps taps[MAX_SAMPLED_AXES];
    for (int d = 0; d < spatial; d++) {
        Dim size = x->shape.dims[2 + d];
        entry.at[rank - 1] = build_dim(b, spatial - 1 - d);
        Expr unit = expr_cast(expr_load(grid, entry.at), dtype_promote(grid->dtype, DTYPE_F32));
        taps[d] =
            taps_around(mode, grid_position(unit, size, mode, border, align_corners), border, size);
    }
    return build_map(b, &shape, expr_cast(expr_blend(x, i, 2, taps), x->dtype));
}

/* [n, c, taps, places]: what each tap of the kernel sees at each place of the result. */
static Value *deformed_columns(Builder *b, Value *x, const Shape *kernel, const Shape *places,
                               Value *offsets, Value *mask, const Window *window,
                               int64_t offset_groups) {
    Dim batch = x->shape.dims[0], channels = x->shape.dims[1], groups = build_dim(b, offset_groups);
    Shape shape =
        *SHAPE(batch, channels, shape_count(b->interner, kernel), shape_count(b->interner, places));
    build_require(b, expr_with(EXPR_EQ, expr_mod(channels, groups), 0),
                  "the offset groups do not divide the channels");
    offsets = build_reshape(
        b, offsets, SHAPE(batch, groups, shape.dims[2], build_dim(b, kernel->rank), shape.dims[3]));
    Index i = shape_axes(&shape), tap = shape_unravel(kernel, i.at[2]),
          place = shape_unravel(places, i.at[3]);
    Expr group = expr_floor_div(i.at[1], expr_floor_div(channels, groups));
    Taps taps[MAX_SAMPLED_AXES];
    for (int d = 0; d < kernel->rank; d++) {
        Expr offset =
            expr_load(offsets, (Expr[]){i.at[0], group, i.at[2], build_dim(b, d), i.at[3]});
        Expr usual = expr_add(dim_affine(place.at[d], window->stride[d], -window->before[d]),
                              dim_affine(tap.at[d], window->dilation[d], 0));
        Expr position = expr_add(usual, expr_cast(offset, working_type(x->dtype)));
        taps[d] = taps_around(INTERPOLATE_LINEAR, position, BORDER_CONSTANT, x->shape.dims[2 + d]);
    }
    Expr seen = expr_blend(x, i, 2, taps);
    if (mask) {
        mask = build_reshape(b, mask, SHAPE(batch, groups, shape.dims[2], shape.dims[3]));
        seen = expr_mul(seen, expr_load(mask, (Expr[]){i.at[0], group, i.at[2], i.at[3]}));
    }
    return build_map(b, &shape, expr_cast(seen, x->dtype));
}

Value *build_deform_conv(Builder *b, Value *x, Value *w, Value *offsets, Value *mask,
                         const Window *window, int64_t groups, int64_t offset_groups) {
    int rank = x->shape.rank;
    if (!expect_rank(b, x, 3, 2 + MAX_SAMPLED_AXES, "the input") ||
        !expect_rank(b, w, rank, rank, "the weights") ||
        !expect_rank(b, offsets, rank, rank, "the offsets"))
        return b->nothing;
    Shape kernel = shape_splice(b, &w->shape, 0, 2, NULL);
    Shape places = shape_splice(b, &offsets->shape, 0, 2, NULL);
    Shape shape = shape_splice(b, &offsets->shape, 0, 2, SHAPE(x->shape.dims[0], w->shape.dims[0]));
    Value *columns = deformed_columns(b, x, &kernel, &places, offsets, mask, window, offset_groups);
    Dim count = build_dim(b, groups), depth = shape_product(b->interner, &w->shape, 1, rank);
    columns =
        build_reshape(b, columns, SHAPE(shape.dims[0], count, depth, size_along(b, columns, 3)));
    w = build_reshape(b, w, SHAPE(count, expr_floor_div(shape.dims[1], count), depth));
    return build_reshape(b, build_matmul(b, w, columns), &shape);
}
