/* The parts of attention that its spellings share. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* Repeats each head in turn until there are so many. */
Value *build_share_heads(Builder *b, Value *x, int axis, Dim heads);

/* A query that may see no key gives zeros, where softmax gives NaN. `mask` is added to the scores,
 * and may be NULL. */
Value *build_zero_masked_rows(Builder *b, Value *x, Value *mask);

/* Between [batch,length,heads * size] and [batch,length,heads,size]. */
Value *build_split_heads(Builder *b, Value *x, Dim heads);
Value *build_join_heads(Builder *b, Value *x);

/* Of two [batch,heads,length,size]. A scale of 0 stands for 1 / sqrt(size). */
Value *build_scores(Builder *b, Value *queries, Value *keys, double scale);

/* cap * tanh(scores / cap), if the cap is positive. */
Value *build_capped(Builder *b, Value *scores, double cap);
