/* How much better one winner is than another, and how surely. */
#pragma once

#include "base/json.h"

typedef enum {
    BASIS_NONE,     /* they cannot be compared */
    BASIS_SAME,     /* one schedule, built and timed in one way */
    BASIS_SPEEDUPS, /* each was timed in turn with the same default */
    BASIS_TIMES,    /* their times are from different moments */
} Basis;

typedef struct {
    Basis basis;
    double ratio; /* the second's speed over the first's; NAN without a basis */
    double noise; /* its relative standard error, apart from any drift of the machine */
    double drift; /* the same ratio for their common default's time; NAN if that is unknown */
} Contrast;

Contrast contrast_of(const json_t *a, const json_t *b);
