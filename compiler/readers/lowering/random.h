/* Random tensors. Each element is a hash of its offset and of a key that is drawn when the node
 * runs, so it is the same however often, and on whichever thread, it is computed. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* A u64 without axes: see NODE_DRAW. `seed` is the node's own, or NULL to follow the handle's. */
Expr build_random_key(Builder *b, const uint32_t *seed);

/* These are for a Map of the shape. From 0 to below 1, in steps that the float type holds. */
Expr expr_uniform(Expr key, const Shape *shape, DType dtype);

/* A standard normal number in the type's working_type. */
Expr expr_normal(Expr key, const Shape *shape, DType dtype);

/* From `low` to below `high`: floats, or with build_random_integers whole numbers. */
Value *build_uniform(Builder *b, Expr key, const Shape *shape, DType dtype, Expr low, Expr high);
Value *build_random_integers(Builder *b, Expr key, const Shape *shape, DType dtype, Expr low,
                             Expr high);

/* The mean and the deviation may vary over the shape's axes, as may the chance. */
Value *build_normal(Builder *b, Expr key, const Shape *shape, DType dtype, Expr mean,
                    Expr deviation);
Value *build_bernoulli(Builder *b, Expr key, const Shape *shape, DType dtype, Expr chance);

/* weights[rows,classes] -> i64[rows,samples], drawn with replacement. */
Value *build_multinomial(Builder *b, Expr key, Value *weights, Dim samples);
