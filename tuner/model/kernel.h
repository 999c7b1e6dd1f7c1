/* The covariance of configurations: exp(-distance), plus trends. It compares one configuration with
 * many at a time, which is where the search spends most of its time. */
#pragma once

#include "tuner/model/axes.h"

enum { LANES = 8 }; /* rows are padded with zeros to this, so that compilers vectorise the loops */

static inline int padded(int count) {
    return (count + LANES - 1) / LANES * LANES;
}

/* The sum of the products of two such rows. */
float dot(const float *a, const float *b, int count);
void add_scaled(float *restrict sum, const float *restrict row, float factor, int count);

/* Located configurations. Starts as zeros but for `axes`. */
typedef struct {
    const Axes *axes;
    int count;
    GArray *blocks; /* of float: for each LANES of configurations, LANES coordinates of each axis */
} Places;

void places_add(Places *places, const float *coordinates);
void places_get(const Places *places, int place, float *coordinates);
void places_clear(Places *places);

/* The covariances of a point with the first `count` places, given a weight for each axis. `near`
 * may be NULL, or gets them without the trends. The padding of both is left undefined. */
void kernel_row(const Places *places, int count, const float *weights, const float *point,
                float *covariances, float *near);

/* The covariance of a point with itself. */
float kernel_variance(const Axes *axes, const float *weights, const float *point);

/* Adds to each axis's total the distances along it from the point to the first `count` places, each
 * times that place's factor. */
void kernel_add_distances(const Places *places, int count, const float *point, const float *factors,
                          double *totals);
