/* The fast Fourier transform: see NODE_FOURIER in hone's graph. */
#ifndef HONE_FOURIER_H
#define HONE_FOURIER_H

#include "hone_program.h"

#define hone_fourier HONE_OWN(hone_fourier)

typedef struct {
    void *data;
    int64_t rows, count, parts;
} hone_signal;

typedef struct {
    hone_signal x, y;
    int64_t length;
    int inverse, doubles;
} hone_transform;

HONE_INTERNAL int hone_fourier(hone_model *m, const hone_transform *transform);

#endif
