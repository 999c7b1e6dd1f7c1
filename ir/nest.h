/* Loop nests: an expression, the axes that it runs over, and what becomes of its values. */
#pragma once

#include "ir/value.h"

/* MIN and MAX give NaN if any term is. The last four give an i64: the row-major position in the
 * domain of the first or last extreme, where NaN is the most extreme. Empty reductions give 0, 1,
 * expr_highest, expr_lowest and 0. f16 and bf16 accumulate as float. */
typedef enum {
    REDUCE_REPLACE, /* only in a scatter */
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_ARGMIN,
    REDUCE_ARGMAX,
    REDUCE_ARGMIN_LAST,
    REDUCE_ARGMAX_LAST,
} Reducer;

/* The operation that combines its terms, or finds their extreme. REPLACE has none. */
ExprOp reducer_op(Reducer reducer);

static inline bool reducer_gives_position(Reducer reducer) {
    return reducer >= REDUCE_ARGMIN;
}

enum { MAX_AXES = 2 * MAX_RANK };

typedef enum {
    NEST_MAP,      /* result[point] = body */
    NEST_REDUCE,   /* result[point] = finish, after reducing the body over the domain */
    NEST_CUMULATE, /* result.flat[target] = the reduction so far, across the domain */
    NEST_SCATTER,  /* result.flat[target] = reducer(itself, body), across the domain */
} NestKind;

typedef struct {
    NestKind kind;
    Interner *interner;
    DType dtype; /* of the result */
    Reducer reducer;
    Shape shape;  /* its points are independent; axis i runs over dimension i */
    Shape domain; /* run in order at each point; its axes follow the shape's */
    Expr body, finish, target;

    /* Of Value: what is loaded. A load's own value is a stand-in, whose id is a position here. */
    GPtrArray *operands;
} Nest;

/* The form that is cheapest to run: every load has one flat offset, axes of size 1 are gone, and
 * neighbouring axes that every access walks contiguously are one. Only this form has `operands`.
 * Its shape has an axis at least, and so has its domain unless it is a Map. `storage` gives the
 * value whose memory another is. */
Nest nest_simplify(const Nest *nest, Value *(*storage)(Value *));
void nest_clear(Nest *nest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Nest, nest_clear)

static inline bool nest_has_checks(const Nest *nest) {
    return (nest->body->uses | (nest->finish ? nest->finish->uses : 0)) & USES_CHECK;
}

/* What the reducer's operation starts from, in the type of the body. */
Expr nest_identity(const Nest *nest);

/* The size of an axis, and its loop variable: the constant 0 where the size is 1. */
Dim nest_extent(const Nest *nest, int axis);
Expr nest_axis(const Nest *nest, int number);

/* How much an i64 grows with each step along an axis; NULL unless that is the same for every step.
 * `start`, if not NULL, gets its value at the first. */
Expr expr_slope(Expr x, Expr axis, Expr *start);

/* How many of the loads in x move along the axis by one element, and how many by anything else. */
typedef struct {
    int contiguous, scattered;
} Accesses;

Accesses expr_accesses(Expr x, Expr axis);
