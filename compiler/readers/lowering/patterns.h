/* Tensors that follow a pattern of positions. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* numpy.arange. The three numbers are Dims, or floats of one type. */
Value *build_range(Builder *b, Expr start, Expr limit, Expr step, DType dtype);

/* numpy.triu or numpy.tril, from diagonal k. */
Value *build_triangle(Builder *b, Value *x, Expr k, bool upper);

/* numpy.tile, with one count for each axis. */
Value *build_tile(Builder *b, Value *x, const Dim *repeats);

/* x[n,c * cells,places] -> [n,c,image]: adds each block to the image where a window finds it. */
Value *build_fold(Builder *b, Value *x, const Shape *image, const Shape *block,
                  const Window *window);
