/* How far an array is from the one that was expected. */
#pragma once

#include "base/tensor.h"

typedef struct {
    /* The L2 norm of the difference over that of the expected values, or the first alone where they
     * are all 0. It covers the places where both are finite. */
    double error;
    double greatest; /* difference among those places */

    /* The elements that must be equal and are not: all of them if `found` is not of floats, and
     * otherwise those where either is NaN or infinite. */
    int64_t unequal, first_unequal;
} Comparison;

/* They have the same count, and any types. */
Comparison tensor_compare(const Tensor *found, const Tensor *expected);
