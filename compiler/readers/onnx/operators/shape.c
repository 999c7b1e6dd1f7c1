/* Operators that rearrange, cut, join and pad. */
#include "compiler/readers/lowering/pad.h"
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/onnx/operator.h"

/* Replaces whichever size is -1 at run time. */
static void infer_at_run_time(Builder *b, Shape *shape, Dim count) {
    Dim one = build_dim(b, 1), known = one, unknowns = build_dim(b, 0);
    for (int d = 0; d < shape->rank; d++) {
        Expr unknown = expr_with(EXPR_EQ, shape->dims[d], -1);
        known = expr_mul(known, expr_select(unknown, one, shape->dims[d]));
        unknowns = expr_add(unknowns, expr_cast(unknown, DTYPE_I64));
    }
    build_require(b, expr_le(unknowns, one), "more than one size is -1");
    for (int d = 0; d < shape->rank; d++)
        shape->dims[d] = expr_select(expr_with(EXPR_EQ, shape->dims[d], -1),
                                     expr_floor_div(count, known), shape->dims[d]);
}

static Value *read_reshape(Builder *b, Op *op) {
    Value *x = op->in[0];
    Shape shape = {0};
    shape.rank = build_to_dims(b, op->in[1], shape.dims, MAX_RANK);
    bool zero_copies = !attr_int(op, "allowzero", 0), inferred = false;
    for (int d = 0; d < shape.rank && !b->error; d++) {
        Dim size = shape.dims[d];
        /* A size taken from another shape stands for itself, even when that tensor is empty. */
        bool from_shape = !dim_is_static(size, NULL) && size->low >= 0;
        if (zero_copies && d < x->shape.rank && !from_shape)
            shape.dims[d] = expr_select(expr_with(EXPR_EQ, size, 0), x->shape.dims[d], size);
        inferred |= expr_is(size, -1);
    }
    if (!inferred && !b->error)
        infer_at_run_time(b, &shape, value_count(x));
    return build_reshape(b, x, &shape);
}

static Value *read_flatten(Builder *b, Op *op) {
    return build_flatten(b, op->in[0], attr_int(op, "axis", 1));
}

static Value *read_squeeze(Builder *b, Op *op) {
    Value *x = op->in[0], *listed = input_or_attr(op, 1, "axes");
    Axes axes = axes_from(b, listed, x->shape.rank, 0);
    bool unlisted = axes.count == 0;
    for (int d = 0; d < x->shape.rank; d++) {
        Expr single = expr_with(EXPR_EQ, x->shape.dims[d], 1);
        if (!unlisted)
            build_require(b, expr_or(single, expr_not(axes_contain(b, &axes, d))),
                          "a squeezed axis does not have size 1");
        else if (expr_is(single, 1))
            axes.at[axes.count++] = build_dim(b, d);
        else
            build_require(b, expr_not(single),
                          "a free size of 1 would change the rank; list the axes or give --shape");
    }
    Shape shape = shape_without_axes(b, &x->shape, &axes);
    return build_reshape(b, x, &shape);
}

static Value *read_unsqueeze(Builder *b, Op *op) {
    Value *x = op->in[0], *listed = input_or_attr(op, 1, "axes");
    int64_t added = 0;
    if (!build_expect(b, listed && dim_is_static(value_count(listed), &added),
                      "it needs a fixed number of axes"))
        return b->nothing;
    int rank = x->shape.rank + MIN(added, MAX_RANK + 1);
    Axes axes = axes_from(b, listed, rank, 0);
    Shape shape = {0};
    Dim one = build_dim(b, 1), source = build_dim(b, 0);
    for (int d = 0; d < rank; d++) {
        Expr is_new = axes_contain(b, &axes, d);
        Dim old = x->shape.rank ? expr_pick(source, x->shape.dims, x->shape.rank) : one;
        shape_append(b, &shape, expr_select(is_new, one, old));
        source = expr_add(source, expr_cast(expr_not(is_new), DTYPE_I64));
    }
    return build_reshape(b, x, &shape);
}

static Value *read_transpose(Builder *b, Op *op) {
    int rank = op->in[0]->shape.rank;
    Ints given = attr_ints(op, "perm");
    if (!build_expect(b, given.count == 0 || given.count == rank, "perm must list every axis"))
        return b->nothing;
    int64_t order[MAX_RANK] = {0};
    for (int d = 0; d < rank; d++)
        order[d] = given.count ? given.at[d] : rank - 1 - d;
    return build_transpose(b, op->in[0], order);
}

static Value *read_expand(Builder *b, Op *op) {
    Shape shape = build_to_shape(b, op->in[1]);
    return build_expand(b, op->in[0], &shape);
}

static Value *read_concat(Builder *b, Op *op) {
    return build_concat(b, op->in, op->inputs, attr_int(op, "axis", 1));
}

/* Reads a tensor that must have exactly `count` integers. */
static bool read_dims(Op *op, Value *listed, Dim *dims, int count, const char *what) {
    bool fits = listed && build_to_dims(op->b, listed, dims, count) == count;
    return build_expect(op->b, fits, "%s must have %d entries", what, count);
}

static Value *read_split(Builder *b, Op *op) {
    Value *x = op->in[0], *listed = input_or_attr(op, 1, "split");
    int64_t axis = attr_int(op, "axis", 0);
    int count = op->outputs;
    build_expect(b, count > 0 && attr_int(op, "num_outputs", count) == count,
                 "num_outputs is not the number of outputs");
    Dim whole = size_along(b, x, axis), start = build_dim(b, 0);
    Dim even = op->version >= 18 ? dim_ceil_div(whole, build_dim(b, count))
                                 : expr_with(EXPR_FLOOR_DIV, whole, count);
    g_autofree Dim *sizes = g_new0(Dim, count);
    if (listed)
        read_dims(op, listed, sizes, count, "split");
    for (int i = 0; i < count && !b->error; i++) {
        Dim size = listed              ? sizes[i]
                   : op->version >= 18 ? expr_min(even, expr_sub(whole, start))
                                       : even;
        op->out[i] = build_narrow(b, x, axis, start, size);
        start = expr_add(start, size);
    }
    build_same_dim(b, start, whole, "the sum of the parts and the axis");
    return op->out[0];
}

/* Backwards from before the start, ONNX takes the first element, where Python takes none. And for
 * ONNX Runtime, an end that is the largest integer means no end in either direction. */
static Value *slice_axis(Builder *b, Value *x, int axis, Dim start, Dim end, Dim step) {
    Expr backwards = expr_with(EXPR_LT, step, 0);
    Expr endless =
        expr_or(expr_eq(end, build_dim(b, INT32_MAX)), expr_eq(end, build_dim(b, INT64_MAX)));
    if (start && start->low < -1)
        start =
            expr_select(backwards, expr_max(start, dim_affine(x->shape.dims[axis], -1, 0)), start);
    end = expr_select(expr_and(backwards, endless), build_dim(b, INT64_MIN), end);
    return build_slice(b, x, axis, start, end, step);
}

static Value *read_slice(Builder *b, Op *op) {
    Value *x = op->in[0], *first = input_or_attr(op, 1, "starts");
    Dim starts[MAX_RANK], ends[MAX_RANK], steps[MAX_RANK], one = build_dim(b, 1);
    int rank = x->shape.rank, count = first ? build_to_dims(b, first, starts, MAX_RANK) : 0;
    Axes axes = axes_from(b, input_or_attr(op, 3, "axes"), rank, count);
    build_expect(b, axes.count == count, "axes and starts differ in length");
    read_dims(op, input_or_attr(op, 2, "ends"), ends, count, "ends");
    for (int i = 0; i < count; i++)
        steps[i] = one;
    if (op->in[4])
        read_dims(op, op->in[4], steps, count, "steps");
    for (int d = 0; d < rank && !b->error; d++)
        if (!expr_is(axes_contain(b, &axes, d), 0))
            x = slice_axis(b, x, d, axes_choose(&axes, d, starts, build_dim(b, 0)),
                           axes_choose(&axes, d, ends, x->shape.dims[d]),
                           axes_choose(&axes, d, steps, one));
    return x;
}

static Value *read_tile(Builder *b, Op *op) {
    Dim repeats[MAX_RANK] = {0};
    if (!read_dims(op, op->in[1], repeats, op->in[0]->shape.rank, "repeats"))
        return b->nothing;
    return build_tile(b, op->in[0], repeats);
}

static Value *read_pad(Builder *b, Op *op) {
    Value *x = op->in[0];
    Border border = attr_choice(op, "mode", "constant", "edge", "reflect", "symmetric", "wrap");
    Dim zero = build_dim(b, 0), widths[2 * MAX_RANK], before[MAX_RANK], after[MAX_RANK];
    Expr fill = expr_cast(scalar_or(op, input_or_attr(op, 2, "value"), zero), x->dtype);
    Axes axes = axes_from(b, op->in[3], x->shape.rank, x->shape.rank);
    if (!read_dims(op, input_or_attr(op, 1, "pads"), widths, 2 * axes.count, "pads"))
        return b->nothing;
    for (int d = 0; d < x->shape.rank; d++) {
        before[d] = axes_choose(&axes, d, widths, zero);
        after[d] = axes_choose(&axes, d, widths + axes.count, zero);
    }
    return build_border_pad(b, x, border, before, after, fill);
}

static Value *read_center_crop_pad(Builder *b, Op *op) {
    Value *x = op->in[0];
    Dim sizes[MAX_RANK], before[MAX_RANK], after[MAX_RANK];
    Axes axes = axes_from(b, attr_numbers(op, "axes"), x->shape.rank, x->shape.rank);
    if (!read_dims(op, op->in[1], sizes, axes.count, "shape"))
        return b->nothing;
    for (int d = 0; d < x->shape.rank; d++) {
        Dim growth = expr_sub(axes_choose(&axes, d, sizes, x->shape.dims[d]), x->shape.dims[d]);
        before[d] = expr_with(EXPR_DIV, growth, 2);
        after[d] = expr_sub(growth, before[d]);
    }
    return build_border_pad(b, x, BORDER_CONSTANT, before, after,
                            expr_number(b->interner, x->dtype, 0));
}

static Value *read_depth_to_space(Builder *b, Op *op) {
    static const int64_t ORDERS[][6] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    if (!expect_rank(b, op->in[0], 4, 4, "the input"))
        return b->nothing;
    const Dim *in = op->in[0]->shape.dims;
    Dim block = build_dim(b, attr_positive(op, "blocksize", 0));
    Dim depth = expr_floor_div(in[1], expr_mul(block, block));
    int depth_first = attr_choice(op, "mode", "DCR", "CRD");
    Value *y = build_reshape(b, op->in[0],
                             depth_first ? SHAPE(in[0], depth, block, block, in[2], in[3])
                                         : SHAPE(in[0], block, block, depth, in[2], in[3]));
    return build_reshape(b, build_transpose(b, y, ORDERS[depth_first]),
                         SHAPE(in[0], depth, expr_mul(in[2], block), expr_mul(in[3], block)));
}

static Value *read_space_to_depth(Builder *b, Op *op) {
    static const int64_t ORDERS[][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    if (!expect_rank(b, op->in[0], 4, 4, "the input"))
        return b->nothing;
    const Dim *in = op->in[0]->shape.dims;
    Dim block = build_dim(b, attr_positive(op, "blocksize", 0));
    Dim rows = expr_floor_div(in[2], block), columns = expr_floor_div(in[3], block);
    Value *y = build_reshape(b, op->in[0], SHAPE(in[0], in[1], rows, block, columns, block));
    y = build_transpose(b, y, ORDERS[attr_choice(op, "mode", "DCR", "CRD")]);
    return build_reshape(b, y,
                         SHAPE(in[0], expr_mul(in[1], expr_mul(block, block)), rows, columns));
}

const OpRow SHAPE_OPS[] = {
    {"Reshape", 5, read_reshape, 2, 2, 0},
    {"Flatten", 1, read_flatten, 1, 1, 0},
    {"Squeeze", 1, read_squeeze, 1, 2, 0},
    {"Unsqueeze", 1, read_unsqueeze, 1, 2, 0},
    {"Transpose", 1, read_transpose, 1, 1, 0},
    {"Expand", 8, read_expand, 2, 2, 0},
    {"Concat", 4, read_concat, 1, VARIADIC, 0},
    {"Split", 2, read_split, 1, 2, 0},
    {"Slice", 1, read_slice, 1, 5, 0},
    {"Tile", 6, read_tile, 2, 2, 0},
    {"Pad", 2, read_pad, 1, 4, 0},
    {"CenterCropPad", 18, read_center_crop_pad, 2, 2, 0},
    {"DepthToSpace", 1, read_depth_to_space, 1, 1, 0},
    {"SpaceToDepth", 1, read_space_to_depth, 1, 1, 0},
    {0},
};
