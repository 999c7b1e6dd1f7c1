/* Bounds of integer expressions in terms of sizes, given conditions that are known to hold. */
#pragma once

#include "ir/dim.h"

/* less + gap <= more, of i64s. */
typedef struct {
    Expr less, more;
    int gap;
    guint level; /* how many conditions enclose the one that it comes from */
} Fact;

typedef struct {
    GArray *facts;
    int64_t effort; /* steps left for the whole formula; without any, less is proved */
} Prover;

/* Inclusive; NULL where none is known. */
typedef struct {
    Dim low, high;
} Bounds;

static inline bool is_dim(Expr x) {
    return x->dtype == DTYPE_I64 && !(x->uses & ~USES_SYMBOL);
}

/* Adds what follows from a bool being true, and drops all from a level on. */
void prover_assume(Prover *prover, Expr condition, guint level);
void prover_forget(Prover *prover, guint level);

/* Of an i64. What only the type of loaded data limits counts as unknown beyond `widest`. */
Bounds prover_bounds(Prover *prover, Expr x, bool with_facts, int64_t widest);

/* True only if x + gap <= y for all sizes. Either may be NULL. */
bool dims_ordered(Dim x, int gap, Dim y);
