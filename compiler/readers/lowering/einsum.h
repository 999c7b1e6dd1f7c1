#pragma once

#include "compiler/readers/lowering/shapes.h"

/* numpy.einsum, contracting from left to right, each pair as a matrix product. */
Value *build_einsum(Builder *b, const char *equation, Value *const *operands, int count);
