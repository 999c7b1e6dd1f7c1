#include "tuner/model/kernel.h"

#include <math.h>
#include <string.h>

#define EACH_LANE _Pragma("GCC unroll 2") for (int lane = 0; lane < LANES; lane++)

static float total(const float *lanes) {
    return (lanes[0] + lanes[4]) + (lanes[1] + lanes[5]) +
           ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
}

float dot(const float *a, const float *b, int count) {
    float sums[LANES] = {0};
    for (int first = 0; first < count; first += LANES)
        EACH_LANE sums[lane] += a[first + lane] * b[first + lane];
    return total(sums);
}

void add_scaled(float *restrict sum, const float *restrict row, float factor, int count) {
    for (int first = 0; first < count; first += LANES)
        EACH_LANE sum[first + lane] += factor * row[first + lane];
}

/* The coordinates of a place along the first axis; those along the others follow LANES apart. */
static float *coordinates_of(const Places *places, int place) {
    return (float *)places->blocks->data + place / LANES * LANES * places->axes->count +
           place % LANES;
}

void places_add(Places *places, const float *coordinates) {
    if (!places->blocks)
        places->blocks = g_array_sized_new(FALSE, TRUE, sizeof(float), LANES);
    g_array_set_size(places->blocks, padded(places->count + 1) * places->axes->count);
    float *own = coordinates_of(places, places->count++);
    for (int axis = 0; axis < places->axes->count; axis++)
        own[axis * LANES] = coordinates[axis];
}

void places_get(const Places *places, int place, float *coordinates) {
    const float *own = coordinates_of(places, place);
    for (int axis = 0; axis < places->axes->count; axis++)
        coordinates[axis] = own[axis * LANES];
}

void places_clear(Places *places) {
    g_clear_pointer(&places->blocks, g_array_unref);
}

static inline void add_distances(Comparison comparison, float weight, float from,
                                 const float *restrict to, float *restrict sums) {
    if (comparison == COMPARE_EQUAL)
        EACH_LANE sums[lane] += from != to[lane] ? weight : 0;
    else if (comparison == COMPARE_ABSOLUTE)
        EACH_LANE sums[lane] += weight * fabsf(from - to[lane]);
    else
        EACH_LANE sums[lane] += weight * (from - to[lane]) * (from - to[lane]);
}

/* (1 + x / 64) ^ -64: as good a covariance as exp(-x), which it follows closely, and it vectorises.
 */
static inline float decay(float distance) {
    float power = 1 / (1 + distance / 64);
    power = power * power * (power * power);
    power = power * power * (power * power);
    return power * power * (power * power);
}

void kernel_row(const Places *places, int count, const float *weights, const float *point,
                float *covariances, float *near) {
    const Axes *axes = places->axes;
    for (int first = 0; first < count; first += LANES) {
        const float *block = coordinates_of(places, first);
        float distances[LANES] = {0}, trends[LANES] = {0};
        for (int axis = 0; axis < axes->count; axis++, block += LANES) {
            Comparison comparison = axes->all[axis].comparison;
            if (comparison == COMPARE_TREND)
                EACH_LANE trends[lane] += weights[axis] * point[axis] * block[lane];
            else
                add_distances(comparison, weights[axis], point[axis], block, distances);
        }
        EACH_LANE distances[lane] = decay(distances[lane]);
        EACH_LANE covariances[first + lane] = distances[lane] + trends[lane];
        if (near)
            memcpy(near + first, distances, sizeof distances);
    }
}

float kernel_variance(const Axes *axes, const float *weights, const float *point) {
    float variance = 1;
    for (int axis = 0; axis < axes->count; axis++)
        if (axes->all[axis].comparison == COMPARE_TREND)
            variance += weights[axis] * point[axis] * point[axis];
    return variance;
}

void kernel_add_distances(const Places *places, int count, const float *point, const float *factors,
                          double *totals) {
    const Axes *axes = places->axes;
    for (int axis = 0; axis < axes->count; axis++) {
        Comparison comparison = axes->all[axis].comparison;
        float sums[LANES] = {0};
        for (int first = 0; first < count && comparison != COMPARE_TREND; first += LANES) {
            float distances[LANES] = {0};
            add_distances(comparison, 1, point[axis], coordinates_of(places, first) + axis * LANES,
                          distances);
            EACH_LANE sums[lane] += factors[first + lane] * distances[lane];
        }
        totals[axis] += total(sums);
    }
}
