/* Rotary embedding: pairs of a head's elements turn by angles that depend on the position. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

typedef struct {
    Value *cos, *sin; /* they broadcast to [batch,length,pairs] */
    Dim pairs;        /* any elements after these stay as they are */
    bool interleaved; /* a pair is two neighbours, and not one element of each half */
} Rotation;

/* The rows of cos[positions,pairs] and sin at positions[batch,length], which are checked. */
Rotation rotation_at(Builder *b, Value *cos, Value *sin, Value *positions, bool interleaved);

/* x has rank 4: the batch, the length along the axis `time` and the heads along the other, and the
 * elements of a head. */
Value *build_rotated(Builder *b, Value *x, int time, const Rotation *rotation);
