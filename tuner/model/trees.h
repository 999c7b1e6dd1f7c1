/* Gradient-boosted regression trees: all that hone asks of XGBoost. */
#pragma once

#include "base/error.h"

typedef struct Trees Trees;

typedef struct {
    const float *values; /* row-major; NAN where missing */
    size_t rows, columns;
} Matrix;

/* `weights` may be NULL. */
Trees *trees_fit(Matrix features, const float *labels, const float *weights, guint32 seed,
                 GError **error);
bool trees_predict(const Trees *trees, Matrix features, float *predictions, GError **error);
void trees_free(Trees *trees);
