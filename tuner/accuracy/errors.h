/* What to make of a model's errors on some samples. */
#pragma once

#include "base/tensor.h"

/* The relative L2 error; infinite if the shapes differ, or the places of NaNs and infinities. */
double output_error(const Tensor *found, const Tensor *expected);

typedef struct {
    int64_t rows, agreed;
} Agreement;

/* If the output looks like scores, counts its rows, and those whose greatest is the same. */
void agreement_add(Agreement *agreement, const char *name, const Tensor *found,
                   const Tensor *expected);

/* The least --max-error that these errors, one for each sample, vouch for: none is above it, and
 * about one fresh input in a hundred would be more than a tenth above it. It sorts them. */
double error_bound(double *errors, int count);
