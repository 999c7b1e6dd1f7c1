/* Products of dequantised 8-bit tensors, as exact integer sums and a scale. */
#pragma once

#include "compiler/graph/edit.h"

/* (stored - zero) * scale, where `stored` loads 8-bit integers. */
typedef struct {
    Expr stored;
    Expr zero;  /* i32 */
    Expr scale; /* f32 */
} Dequantized;

/* Whether an f32 or i32 expression has that form, looking through the Maps that it loads. */
bool match_dequantized(Expr x, Dequantized *parts);

/* Builds the i32 sums of x - zero times the i8 weights, or returns NULL if no workload fits. */
typedef Value *IntegerSums(Builder *b, Value *x, Expr zero, Value *w, const void *context);

typedef struct {
    IntegerSums *sums;
    const void *context;
    Dim groups;
    int channel_axis; /* of the result; axis 0 of the weights */
    /* Optional: `sums` for one filter of ones in each group, by a quicker way; or NULL. */
    Value *(*window_sums)(Builder *b, Value *x, Expr zero, const void *context);
} IntegerProduct;

/* NULL unless x is quantised as a whole, and w as a whole or by filter. */
Value *build_integer_product(Builder *b, Value *x, Value *w, const IntegerProduct *product);

/* The tuned node of those sums. `tuned` holds the sizes of the f32 form. */
Value *build_integer_sums(Builder *b, Tuned tuned, Value *x, Expr zero, Value *w,
                          const Shape *shape);
