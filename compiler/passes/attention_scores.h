/* What a model does between attention's two products, in the terms of the kernel. */
#pragma once

#include "compiler/passes/rewrite.h"
#include "schedules/kernels/hone_arguments.h"

/* The axes of the grid of scores. */
enum { BATCH, HEAD, ROW, COLUMN };

/* How many Maps are looked through. */
enum { MOST_STEPS = 12 };

/* max(least, hidden ? mask : scale * query.key + mask), or the same with
 * cap * tanh(scale * query.key) */
typedef struct {
    const Node *product; /* NULL where an expression is not of this form */
    double scale, least;
    Expr mask, hidden;
    bool mixed; /* the mask may be 0 where it hides, or not 0 where it does not */
    bool capped;
    double cap;
} Scores;

/* The softmax that makes the weights, or NULL. `zeroing` gets the rule, if any, by
 * which the model then clears some of its rows. */
const Node *find_softmax(Value *weights, int *zeroing);

Scores find_scores(Builder *b, const Node *softmax, int zeroing, const Shape *grid);

bool is_always_zero(Expr x);
