/* Computes nests in this process, with no C compiler. */
#pragma once

#include "ir/nest.h"

/* Fills `output`, given a nest with static shapes and no symbols that loads only constants. Returns
 * false if a check fails or the interner is interrupted. A load out of range gives 0. */
bool evaluate_map(const Shape *shape, Expr body, void *output);
bool evaluate_reduce(const Nest *nest, void *output);
bool evaluate_scatter(const Nest *nest, const Value *start, void *output);

/* The fast way for a body that is one load with fixed strides; false if it is not. */
bool copy_strided(const Shape *shape, Expr body, void *output);
