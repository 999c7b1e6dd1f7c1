/* Constant matrices in the strips of schedules/kernels/hone_strips.h, and what reads them. */
#pragma once

#include "compiler/graph/edit.h"
#include "schedules/operators/strips.h"

typedef struct {
    hone_strips form;
    Value *bytes;
    int base; /* what a code lacks of the integer in a matrix that they stand in for */
} Strips;

/* Smaller matrices stay in f32, where they take too little room or time to matter. */
enum { LEAST_NARROW_WEIGHTS = 1 << 12 };

/* Whether a matrix is large enough for strips, and fills enough of them. */
bool suits_strips(int64_t columns, int64_t depth);

/* All zeros, in `*data`, for the caller to fill. */
Strips strips_new(Builder *b, hone_strips form, void **data);

/* The narrowest of f16, bf16 and f32 that holds every element of an f32 constant. */
DType exact_float_type(const Value *x);

/* A constant of floats with columns * depth elements, in a type that holds them all. */
Strips strips_from_floats(Builder *b, const Value *w, DType dtype, int64_t columns, int64_t depth);

/* False unless w[n,k] is (codes - zeros) * scales + offsets, or some of that, of constants, in
 * groups along k that strips can hold. */
bool strips_from_quantized(Builder *b, Value *w, Strips *strips);

/* The same for w[n,k] = table[codes] * scales, where the type names the table. */
bool strips_from_table(Builder *b, const Shape *shape, int type, Expr code, Expr scale,
                       Strips *strips);

/* Replaces each load of the matrix in x with one of its strips, which have no table. A matrix
 * of integers is their codes. */
Expr strips_replace_loads(Builder *b, Expr x, const Value *matrix, const Strips *strips);

/* x[...,k] of f32 times the strips. It rounds x as round_x does if it may, and can. NULL if no
 * workload fits. */
Value *build_strips_product(Builder *b, Value *x, const Strips *strips, bool may_round);
