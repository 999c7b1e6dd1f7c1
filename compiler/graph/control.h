/* Branches built a piece at a time, for readers whose results are not all plain tensors, and what
 * branches and loops share. */
#pragma once

#include "compiler/graph/edit.h"

/* An If while it is being built. Side 0 runs if the test holds. */
typedef struct {
    Builder *b;
    Value *test;
    Region *outer, *regions[2];
    GError *misfits[2]; /* why a side fails whenever it runs */
    GPtrArray *binds, *outputs;
    const char *name;
    int first_symbol, first_value; /* those from here on were made after the If began */
} Fork;

/* `test` comes from build_condition. */
Fork fork_begin(Builder *b, Value *test);

/* Nodes go into that side until fork_leave. A side may be entered any number of times. */
void fork_enter(Fork *fork, int side);
void fork_leave(Fork *fork);

/* Turns the builder's error, if it is about the input, into a failure of the run that takes this
 * side. If both sides have one, the first stands. */
void fork_defer_error(Fork *fork, int side);

/* The value that is `yes` or `no` after the If, where NULL stands for anything. Nothing may read it
 * before fork_end. */
Value *fork_join(Fork *fork, Value *yes, Value *no);
void fork_end(Fork *fork);

/* A bool scalar from a tensor of one element; true for NULL. */
Value *build_condition(Builder *b, Value *x);
bool condition_is_always(const Value *condition, bool truth);

/* Whether it has a symbol of the number `first` or above. */
bool dim_is_inner(Dim dim, int first);

/* A new size, which is added to those that a node binds. */
Dim build_bound_size(Builder *b, GPtrArray *binds);

/* Fails past the limit on bodies. */
Region *build_region(Builder *b);

/* Fails unless they have one rank and type. `what` is plural. */
bool build_expect_alike(Builder *b, const Value *x, const Value *y, const char *what);
