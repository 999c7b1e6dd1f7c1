/* How much work a nest is. Symbol i has the value symbols[i]. */
#pragma once

#include "ir/nest.h"

double shape_points(const Shape *shape, const int64_t *symbols);

/* The distinct operations on data. Finding the element that a load reads is not counted. */
int expr_operations(Expr x);

/* Of a Map, a Reduce or a scatter. Moving an element counts as one operation. */
double nest_operations(const Nest *nest, const int64_t *symbols);
