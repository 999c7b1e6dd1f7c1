/* compiler/readers/lowering/ composes operators from the builder's primitives, for any reader to
 * use. This header has the small tools for shapes and axes. Like the builder, all are harmless
 * after a failure. */
#pragma once

#include "compiler/graph/builder.h"

/* The size along an axis, which may count from the end and is checked. */
Dim size_along(Builder *b, const Value *x, int64_t axis);

/* Fails unless x has from `least` to `most` dimensions. Returns whether there is still no error. */
bool expect_rank(Builder *b, const Value *x, int least, int most, const char *what);
void expect_shape(Builder *b, const Value *x, const Shape *shape, const char *what);

/* Requires low <= x <= high. */
void require_between(Builder *b, Expr x, int64_t low, int64_t high, const char *message);

/* x as i64, each element of which is required to be from 0 to below `end`. The check is a node of
 * its own: one inside an index would vanish along with an axis of size 1. */
Value *build_bounded(Builder *b, Value *x, Dim end, const char *message);

void shape_append(Builder *b, Shape *shape, Dim dim);

/* Appends the dimensions of `from` from `first` to before `end`. */
void shape_extend(Builder *b, Shape *shape, const Shape *from, int first, int end);

/* The shape with `inserted`, or nothing for NULL, for its axes from `first` to before `end`. */
Shape shape_splice(Builder *b, const Shape *shape, int first, int end, const Shape *inserted);

/* f32 for f16 and bf16, and otherwise the type itself. */
DType working_type(DType dtype);
Value *build_widened(Builder *b, Value *x);

Value *build_reciprocal(Builder *b, Value *x);
Value *build_filled(Builder *b, const Shape *shape, DType dtype, double number);

/* x at one position, which must exist, along an axis that the result lacks. */
Value *build_at(Builder *b, Value *x, int axis, Dim position);

/* A vector shaped to broadcast along one axis of a tensor of this rank. */
Value *build_along(Builder *b, Value *vector, int64_t axis, int rank);

/* options[position], among at least one. */
Expr expr_pick(Expr position, const Expr *options, int count);

/* x[indices], for a Map or a scatter: its shape, and where each of its elements is in x. */
typedef struct {
    Shape shape;
    Index index;
    unsigned indexed; /* one bit for each axis of x that has an index */
} Selection;

/* A list of distinct axes, counted from 0, that may be known only at run time. Ranks are always
 * static, so such a list turns into conditions inside the sizes. */
typedef struct {
    int count;
    Dim at[MAX_RANK];
} Axes;

/* The axes that a tensor lists, checked; or for NULL, the first `otherwise` axes. */
Axes axes_from(Builder *b, Value *listed, int rank, int otherwise);

/* Whether they are all known now; if so, `mask` gets one bit for each. */
bool axes_are_static(const Axes *axes, unsigned *mask);
Expr axes_contain(Builder *b, const Axes *axes, int axis);

/* values[i] where the axis is axes[i], and `otherwise` if it is not listed. */
Expr axes_choose(const Axes *axes, int axis, const Expr *values, Expr otherwise);

Shape shape_without_axes(Builder *b, const Shape *shape, const Axes *axes);

/* [product before the axis, size along it, product after it] */
Shape shape_around_axis(Builder *b, const Shape *shape, Dim axis);
