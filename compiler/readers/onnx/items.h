/* What a name in a graph may stand for besides a tensor. An item is passed around as a Value
 * without an element type, which the builder must never see. An optional that has an element is
 * that element.
 */
#pragma once

#include "compiler/readers/lowering/sequence.h"

typedef enum { ITEM_ABSENT, ITEM_SEQUENCE, ITEM_EITHER } ItemKind;

typedef struct {
    Value handle;
    ItemKind kind;

    Sequence sequence;
    /* Unless NULL, `sequence` has only what one trip of a loop has appended, and to use it in any
     * other way sets this flag. */
    bool *misused;

    /* Results of an If that no one tensor can hold: options[0] if the test held. */
    Value *test, *options[2];
} Item;

/* NULL for a tensor, and for NULL. */
Item *item_of(Value *value);
Value *item_new(Builder *b, Item fields);
Value *item_from_sequence(Builder *b, Sequence sequence);

/* Fails, and gives a blank one, if it is no sequence. */
Sequence item_sequence(Builder *b, Value *value);

/* Fails if it is no tensor, or if its rank depends on a branch. */
Value *item_tensor(Builder *b, Value *value);

/* The same, but a rank that depends on a branch is put in `rank`, which is otherwise left alone.
 * The tensor then has the highest rank, with sizes of 1 after its own. */
Value *item_output(Builder *b, Value *value, Dim *rank);

/* The branches that the node being read is inside. */
typedef struct {
    GHashTable *taken; /* from a test to its side, plus 1 */
    bool malformed;    /* the builder's error is about the file, so no branch defers it */
} Choices;

/* The option that holds in these branches, or the value itself. */
Value *choices_resolve(const Choices *choices, Value *value);

/* build_if for items. A branch whose shapes do not fit fails only the runs that take it. */
void build_choice(Builder *b, Choices *choices, Value *condition, BranchBuilder *branch,
                  void *context, int count, Value **outputs);

/* build_loop, where carried values may be sequences. */
void build_item_loop(Builder *b, const LoopSpec *spec, Value **outputs);
