/* Sequences of tensors, made of plain tensors. Like the builder, all of this is harmless after a
 * failure. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* A list of values while its length is known and modest; otherwise a stack, whose tensors have one
 * rank and are padded to one shape. */
typedef struct {
    int count;
    Value **parts; /* of a list */

    Value *stack;           /* [length, padded shape...]; NULL for a list */
    Value *sizes[MAX_RANK]; /* i64[length] for each axis along which the tensors differ, or NULL */
} Sequence;

enum { MOST_LISTED = 1024 };

/* Copies the pointers. */
Sequence sequence_of(Builder *b, Value *const *parts, int count);
Dim sequence_length(Builder *b, const Sequence *s);

/* Whether it is a list without tensors, and so without a type or a rank. */
bool sequence_is_blank(const Sequence *s);

/* The rank of its tensors; -1 if they differ in it, or if it is blank. */
int sequence_rank(const Sequence *s);

/* One bit for each axis that has `sizes`. */
unsigned sequence_ragged_axes(const Sequence *s);

/* The same tensors as a stack with `sizes` at least along the axes in `ragged`. */
Sequence sequence_stacked(Builder *b, const Sequence *s, unsigned ragged);

/* A stack of no tensors, with the type and padded shape of `stack`. Sizes with symbols from the
 * number `first_inner` on cannot be used, and become 0. */
Sequence sequence_empty_like(Builder *b, const Value *stack, int first_inner);

/* Positions may count from the end, and are checked. */
Value *sequence_at(Builder *b, const Sequence *s, Dim position);
Sequence sequence_insert(Builder *b, const Sequence *s, Dim position, Value *x);
Sequence sequence_erase(Builder *b, const Sequence *s, Dim position);
Sequence sequence_joined(Builder *b, const Sequence *first, const Sequence *second);

/* Parts along an axis: of one size, but for a shorter last; or of the sizes in a vector. */
Sequence sequence_split_evenly(Builder *b, Value *x, int axis, Dim size);
Sequence sequence_split_by(Builder *b, Value *x, int axis, Value *sizes);

/* numpy.stack with `new_axis`, and otherwise numpy.concatenate. */
Value *sequence_concat(Builder *b, const Sequence *s, int64_t axis, bool new_axis);
