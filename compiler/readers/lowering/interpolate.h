/* Reading a tensor between its elements. */
#pragma once

#include "compiler/readers/lowering/pad.h"

typedef enum { INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC } Interpolation;

enum { MAX_TAPS = 4 };

/* The elements along one axis that a sample mixes. */
typedef struct {
    int count;
    Expr index[MAX_TAPS], weight[MAX_TAPS];
} Taps;

/* The same for many samples, as two tensors whose last axis runs over the taps. */
typedef struct {
    Value *index, *weight;
} TapTable;

/* The weight of an element at this distance from the sample: a tent, or Keys' cubic. */
Expr expr_tap_weight(Interpolation mode, Expr distance, double cubic_a);

/* A whole number as an index small enough to add to, whatever the float was. */
Expr expr_to_index(Expr whole);

/* The taps around a position, folded into an axis of this size. Nearest rounds ties to even. */
Taps taps_around(Interpolation mode, Expr position, Border border, Dim size);

/* Mixes x over its axes from `first` on, where taps[0] belongs to that axis. `at` gives the other
 * axes. Elements outside x count as 0. */
Expr expr_blend(Value *x, Index at, int first, const Taps *taps);
