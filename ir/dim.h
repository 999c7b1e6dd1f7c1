/* Dimensions and shapes. A dimension is an i64 expression over symbols and constants alone, so all
 * of expr.h applies to it. Sums of products have one normal form: (a + 1) * b == b + a * b. */
#pragma once

#include "ir/expr.h"

typedef Expr Dim;

/* No size along one axis exceeds this; whatever binds a symbol to a size checks that. */
#define MAX_DIM ((int64_t)1 << 40)

typedef struct {
    int rank;
    Dim dims[MAX_RANK];
} Shape;

/* SHAPE(rows, columns) is a pointer to a temporary Shape. */
#define SHAPE(...) (&(Shape){(int)(sizeof((Dim[]){__VA_ARGS__}) / sizeof(Dim)), {__VA_ARGS__}})

/* One i64 expression for each axis of a tensor. */
typedef struct {
    Expr at[MAX_RANK];
} Index;

/* Whether it is a constant, and if so and `size` is not NULL, which. */
bool dim_is_static(Dim dim, int64_t *size);

/* dim * factor + offset */
Dim dim_affine(Dim dim, int64_t factor, int64_t offset);
Dim dim_ceil_div(Dim dim, Dim divisor);

/* Its value when symbol i is symbols[i]. */
int64_t dim_evaluate(Dim dim, const int64_t *symbols);

/* The same in another interner, with symbols[i] for symbol i. */
Dim dim_translate(Interner *interner, Dim dim, const Dim *symbols);

Shape shape_static(Interner *interner, int rank, const int64_t *sizes);
bool shape_equal(const Shape *a, const Shape *b);

/* Whether every dimension is a constant, and if so and `sizes` is not NULL, which. */
bool shape_is_static(const Shape *shape, int64_t *sizes);

/* The product of the dimensions from `first` to before `end`. */
Dim shape_product(Interner *interner, const Shape *shape, int first, int end);
#define shape_count(interner, shape) shape_product(interner, shape, 0, (shape)->rank)

/* The loop variables of a Map of this shape: axes 0 to rank - 1. */
Index shape_axes(const Shape *shape);

/* The row-major offset of an index, in elements, and the index at an offset. */
Expr shape_offset(Interner *interner, const Shape *shape, const Expr *index);
Index shape_unravel(const Shape *shape, Expr offset);

/* Splits an offset into `base` + the sum of strides[i] * axis i, for i below `count`. False unless
 * it has that form, with the base and every stride a Dim. */
bool expr_strides(Expr offset, int count, Dim *strides, Dim *base);

/* "[batch,3,224,224]" */
char *shape_format(const Shape *shape);
void dims_append(GString *text, const char *label, const Dim *dims, int count);
