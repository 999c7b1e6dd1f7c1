/* Padding with widths that may be known only at run time. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* What lies left of 1 2 3: the fill, 1 1, 3 2, 2 1 and 2 3. */
typedef enum { BORDER_CONSTANT, BORDER_EDGE, BORDER_REFLECT, BORDER_SYMMETRIC, BORDER_WRAP } Border;

/* The index inside an axis of at least one element that stands for one anywhere. For
 * BORDER_CONSTANT, the index itself. */
Expr expr_fold_index(Border border, Expr index, Dim size);

/* One width before and one after each axis. Negative widths crop, and do so first. */
Value *build_border_pad(Builder *b, Value *x, Border border, const Dim *before, const Dim *after,
                        Expr fill);
