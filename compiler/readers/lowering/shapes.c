#include "compiler/readers/lowering/shapes.h"

Dim size_along(Builder *b, const Value *x, int64_t axis) {
    int at = build_axis(b, axis, x->shape.rank);
    return b->error ? expr_int(b->interner, 1) : x->shape.dims[at];
}

bool expect_rank(Builder *b, const Value *x, int least, int most, const char *what) {
    int rank = x->shape.rank;
    if (least == most)
        return build_expect(b, rank == least, "%s must have %d dimensions, not %d", what, least,
                            rank);
    return build_expect(b, rank >= least && rank <= most,
                        "%s must have %d to %d dimensions, not %d", what, least, most, rank);
}

void expect_shape(Builder *b, const Value *x, const Shape *shape, const char *what) {
    g_autofree char *sizes = g_strdup_printf("the actual and needed sizes of %s", what);
    if (expect_rank(b, x, shape->rank, shape->rank, what))
        for (int i = 0; i < shape->rank; i++)
            build_same_dim(b, x->shape.dims[i], shape->dims[i], sizes);
}

void require_between(Builder *b, Expr x, int64_t low, int64_t high, const char *message) {
    build_require(
        b,
        expr_and(expr_le(expr_int(b->interner, low), x), expr_le(x, expr_int(b->interner, high))),
        message);
}

Value *build_bounded(Builder *b, Value *x, Dim end, const char *message) {
    x = build_cast(b, x, DTYPE_I64);
    Expr outside = expr_cast(expr_not(expr_inside(value_load(x), end)), DTYPE_I64);
    Value *count = build_reduction(b, &(Shape){0}, &x->shape, REDUCE_SUM, outside, NULL);
    build_require(b, expr_with(EXPR_EQ, value_load(count), 0), message);
    return x;
}

void shape_append(Builder *b, Shape *shape, Dim dim) {
    if (shape->rank < MAX_RANK)
        shape->dims[shape->rank++] = dim;
    else
        build_fail(b, HONE_UNSUPPORTED, "a tensor would have more than %d dimensions", MAX_RANK);
}

void shape_extend(Builder *b, Shape *shape, const Shape *from, int first, int end) {
    for (int i = first; i < end; i++)
        shape_append(b, shape, from->dims[i]);
}

Shape shape_splice(Builder *b, const Shape *shape, int first, int end, const Shape *inserted) {
    Shape spliced = {0};
    shape_extend(b, &spliced, shape, 0, first);
    if (inserted)
        shape_extend(b, &spliced, inserted, 0, inserted->rank);
    shape_extend(b, &spliced, shape, end, shape->rank);
    return spliced;
}

DType working_type(DType dtype) {
    return dtype_is_half(dtype) ? DTYPE_F32 : dtype;
}

Value *build_widened(Builder *b, Value *x) {
    return build_cast(b, x, working_type(x->dtype));
}

Value *build_reciprocal(Builder *b, Value *x) {
    return build_binary(b, EXPR_DIV, build_scalar(b, x->dtype, 1), x);
}

Value *build_filled(Builder *b, const Shape *shape, DType dtype, double number) {
    return build_map(b, shape, expr_number(b->interner, dtype, number));
}

Value *build_at(Builder *b, Value *x, int axis, Dim position) {
    axis = build_axis(b, axis, x->shape.rank);
    if (b->error)
        return b->nothing;
    Shape shape = shape_splice(b, &x->shape, axis, axis + 1, NULL);
    Index i = shape_axes(&shape);
    for (int d = shape.rank; d > axis; d--)
        i.at[d] = i.at[d - 1];
    i.at[axis] = position;
    return build_map(b, &shape, expr_load(x, i.at));
}

Value *build_along(Builder *b, Value *vector, int64_t axis, int rank) {
    Shape shape = *SHAPE(value_count(vector));
    for (int i = build_axis(b, axis, rank) + 1; i < rank; i++)
        shape_append(b, &shape, build_dim(b, 1));
    return build_reshape(b, vector, &shape);
}

Expr expr_pick(Expr position, const Expr *options, int count) {
    Expr picked = options[count - 1];
    for (int i = count - 2; i >= 0; i--)
        picked = expr_select(expr_with(EXPR_EQ, position, i), options[i], picked);
    return picked;
}

Axes axes_from(Builder *b, Value *listed, int rank, int otherwise) {
    Axes axes = {.count = listed ? 0 : CLAMP(otherwise, 0, MAX_RANK)};
    for (int i = 0; i < axes.count; i++)
        axes.at[i] = build_dim(b, i);
    if (listed)
        axes.count = build_to_dims(b, listed, axes.at, MAX_RANK);
    for (int i = 0; i < axes.count; i++) {
        require_between(b, axes.at[i], -rank, rank - 1, "an axis is out of range");
        axes.at[i] = expr_with(EXPR_MOD, axes.at[i], MAX(rank, 1));
        for (int j = 0; j < i; j++)
            build_require(b, expr_not(expr_eq(axes.at[i], axes.at[j])), "an axis is listed twice");
    }
    build_expect(b, axes.count <= rank, "there are more axes than dimensions");
    return b->error ? (Axes){0} : axes;
}

bool axes_are_static(const Axes *axes, unsigned *mask) {
    *mask = 0;
    for (int i = 0; i < axes->count; i++) {
        int64_t axis;
        if (!dim_is_static(axes->at[i], &axis))
            return false;
        *mask |= 1U << axis;
    }
    return true;
}

Expr axes_contain(Builder *b, const Axes *axes, int axis) {
    Expr found = expr_number(b->interner, DTYPE_BOOL, 0);
    for (int i = 0; i < axes->count; i++)
        found = expr_or(found, expr_with(EXPR_EQ, axes->at[i], axis));
    return found;
}

Expr axes_choose(const Axes *axes, int axis, const Expr *values, Expr otherwise) {
    for (int i = 0; i < axes->count; i++)
        otherwise = expr_select(expr_with(EXPR_EQ, axes->at[i], axis), values[i], otherwise);
    return otherwise;
}

Shape shape_without_axes(Builder *b, const Shape *shape, const Axes *axes) {
    Shape kept = {.rank = shape->rank - axes->count};
    Expr position = build_dim(b, 0);
    for (int d = 0; d < shape->rank; d++) {
        Expr stays = expr_not(axes_contain(b, axes, d));
        for (int i = MAX(d - axes->count, 0); i < kept.rank && i <= d; i++) {
            Expr here = expr_and(stays, expr_with(EXPR_EQ, position, i));
            kept.dims[i] =
                i == d ? shape->dims[d] : expr_select(here, shape->dims[d], kept.dims[i]);
        }
        position = expr_add(position, expr_cast(stays, DTYPE_I64));
    }
    return kept;
}

Shape shape_around_axis(Builder *b, const Shape *shape, Dim axis) {
    Dim one = build_dim(b, 1), outer = one, size = one, inner = one;
    for (int d = 0; d < shape->rank; d++) {
        Dim here = build_dim(b, d);
        outer = expr_mul(outer, expr_select(expr_lt(here, axis), shape->dims[d], one));
        size = expr_select(expr_eq(here, axis), shape->dims[d], size);
        inner = expr_mul(inner, expr_select(expr_lt(axis, here), shape->dims[d], one));
    }
    return *SHAPE(outer, size, inner);
}
