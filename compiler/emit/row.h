/* The innermost loop of a nest. Conditions that hold for a whole row, or for a stretch of it, are
 * decided outside the loop, so that a concat, pad or gather becomes plain vector code. */
#pragma once

#include "ir/c_expr.h"

typedef struct {
    Scope *scope;
    int axis;   /* the number of the loop variable */
    Dim extent; /* of that axis */

    /* The statement is `before`, the body's value and `after`. */
    const char *before, *after;

    /* The type of `y` if the statement is y[axis] = value, so that a row may be a plain copy. */
    DType stores;

    /* Clauses for `omp simd`, perhaps ""; NULL if iterations must run one at a time. */
    const char *clauses;

    int cuts; /* how many more conditions may be decided outside, each with a copy of the loop */
} Row;

/* The range, given as C, is not empty. */
void row_emit(Row *row, Expr body, const char *first, const char *end);

/* Starts the row's loop, as a vector loop if the bodies allow. scope_close ends it. */
void row_open(const Row *row, const Expr *bodies, int count, const char *first, const char *end);

/* Roughly its time, in vectorised additions of one element. */
double expr_cost(Expr x);
