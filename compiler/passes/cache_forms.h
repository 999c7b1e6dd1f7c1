/* How a Map spells the extension of a cache, and how attention reads one. */
#pragma once

#include "compiler/passes/rewrite.h"

/* output[axis] = axis < start ? past[axis] : axis < start + count ? added : 0 */
typedef struct {
    Value *past;
    int axis;
    Expr start, added;
    Dim count;
    bool ragged; /* it does not start at the end of the past */
} Extension;

/* `checks` holds the conditions that have been required before the Map. */
bool find_extension(GHashTable *checks, const Node *map, int axis, Extension *found);

/* Gives `tuned` the node's own, with strides for a cache that is laid out as `spaced`. False unless
 * the node is attention, and strides are all that it takes. */
bool respace_reader(GHashTable *checks, const Node *node, const Value *cache, const Shape *spaced,
                    Tuned *tuned);
