/* What each operation of expr.h does to numbers. */
#pragma once

#include "ir/expr.h"

/* Wraps an integer to its type, and rounds a float to the precision that it is held in. */
Scalar scalar_normalise(DType dtype, Scalar x);
Scalar scalar_cast(DType from, DType to, Scalar x);

/* `dtype` is that of the arguments. */
Scalar scalar_unary(ExprOp op, DType dtype, Scalar x);
Scalar scalar_binary(ExprOp op, DType dtype, Scalar x, Scalar y);

Scalar scalar_load(DType dtype, const void *data, int64_t position);
void scalar_store(DType dtype, void *data, int64_t position, Scalar x);
