/* The parts of attention that its spellings share. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* Repeats each head in turn until there are so many. */
Value *build_share_heads(Builder *b, Value *x, int axis, Dim heads);

/* A query that may see no key gives zeros, where softmax gives NaN. `mask` is added to the scores,
 * and may be NULL. */
Value *build_zero_masked_rows(Builder *b, Value *x, Value *mask);
