/* The parts of normalisations. Reduced axes are kept, with size 1. */
#pragma once

#include "compiler/readers/lowering/shapes.h"

/* One bit for each axis of x from `first` on. */
unsigned axes_from_on(const Value *x, int first);

Value *build_mean_square(Builder *b, Value *x, unsigned axes);
Value *build_centred(Builder *b, Value *x, unsigned axes);

/* sqrt(mean(x * x) + epsilon) */
Value *build_root_mean_square(Builder *b, Value *x, unsigned axes, double epsilon);

/* x * scale + bias, with one of each for every entry of axis 1. */
Value *build_scale_channels(Builder *b, Value *x, Value *scale, Value *bias);

Value *build_batch_norm(Builder *b, Value *x, Value *scale, Value *bias, Value *mean,
                        Value *variance, double epsilon);

/* x[n,c,...] -> [n, groups, c / groups, the rest], with mean 0 and variance 1 in each group. */
Value *build_normalized_groups(Builder *b, Value *x, Dim groups, double epsilon);
