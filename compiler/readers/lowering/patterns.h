/* Tensors that follow a pattern of positions. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* numpy.arange. The three numbers are Dims, or floats of one type. */
Value *build_range(Builder *b, Expr start, Expr limit, Expr step, DType dtype);

/* numpy.triu or numpy.tril, from diagonal k. */
Value *build_triangle(Builder *b, Value *x, Expr k, bool upper);

/* numpy.tile, with one count for each axis. */
Value *build_tile(Builder *b, Value *x, const Dim *repeats);
