/* Expressions in the terms of kernels/hone_dialect.h: scalars, and vectors along a lane. */
#pragma once

#include "ir/c_expr.h"

extern const Dialect DEVICE_DIALECT;

/* What comes before every generated kernel. */
char *dialect_prelude(bool has_f64, bool is_unfused);

/* An int where that holds every index below the extent, which a GPU is far quicker with. */
const char *dialect_index_type(Dim extent);

/* An operation of two on scalars, or on vectors of floats. */
const char *dialect_binary(Code *code, ExprOp op, DType dtype, int64_t lanes, const char *x,
                           const char *y);

typedef struct {
    Scope *scope;
    int64_t count;
    Expr lane; /* an axis with that extent; so the constant 0 for scalars */
} Vectors;

const char *vectors_type(const Vectors *vectors, DType dtype);

/* For each lane at once. With more than one, x is a float. */
const char *vectors_value(const Vectors *vectors, Expr x);

Expr vectors_at(const Vectors *vectors, Expr x, int64_t lane);

/* A pointer is C for the address of the first lane. */
const char *vectors_load(const Vectors *vectors, const char *pointer);
void vectors_store(const Vectors *vectors, const char *value, const char *pointer);
