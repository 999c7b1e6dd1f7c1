/* The nodes that sort or select: see NODE_TOP_K and those after it in hone's graph. */
#ifndef HONE_ORDER_H
#define HONE_ORDER_H

#include "hone_program.h"

#define hone_top_k HONE_OWN(hone_top_k)
#define hone_sort_rows HONE_OWN(hone_sort_rows)
#define hone_nonzero HONE_OWN(hone_nonzero)
#define hone_suppress HONE_OWN(hone_suppress)

HONE_INTERNAL void hone_top_k(hone_model *m, int64_t *positions, const void *x, int dtype,
                              int64_t rows, int64_t n, int64_t k, int greatest);
HONE_INTERNAL void hone_sort_rows(int64_t *order, const void *x, int dtype, int64_t n,
                                  int64_t width);

/* These two return how many they found. */
HONE_INTERNAL int64_t hone_nonzero(int64_t *positions, const uint8_t *x, int64_t n);

typedef struct {
    const float *boxes, *scores;
    const int64_t *most;
    const float *overlap, *least_score;
    int64_t batches, classes, n;
    int64_t *order; /* room for n */
} hone_detections;

HONE_INTERNAL int64_t hone_suppress(int64_t *chosen, const hone_detections *detections);

#endif
