/* How the Gaussian process sees a configuration: as coordinates along axes, several for each knob.
 * What is believed of knobs before any trial is all here. */
#pragma once

#include "schedules/space/space.h"

/* What a coordinate is. A factor is a knob of positive numbers. It is a size if some but not all
 * of them are round: powers of two, which hardware favours. */
typedef enum {
    AXIS_POSITION,  /* of a knob's value in its list, from -1 to 1 */
    AXIS_EXTREMITY, /* the square of that, less its mean */
    AXIS_ROUND,     /* 1 if a size is round */
    AXIS_ALL_ROUND, /* 1 if every size is, and so their product too */
    AXIS_PRODUCT,   /* of the factors, on a logarithmic scale of length 1 */
} Coordinate;

/* How two coordinates compare. The first three are distances, which add up. */
typedef enum {
    COMPARE_EQUAL,    /* 1 if they differ */
    COMPARE_ABSOLUTE, /* for what changes in steps */
    COMPARE_SQUARED,  /* for what changes smoothly */
    COMPARE_TREND,    /* their product: a slope that holds across the whole space */
} Comparison;

typedef struct {
    int knob; /* or MAX_KNOBS, if it is of them all */
    Coordinate coordinate;
    Comparison comparison;
    float weight; /* the usual factor on the comparison */
} Axis;

enum { MOST_AXES = 6 * MAX_KNOBS + 3 };

typedef struct {
    const Space *space;
    int count;
    Axis all[MOST_AXES];
    bool is_factor[MAX_KNOBS], is_size[MAX_KNOBS];
    int factors, sizes;
    double product_range; /* the logarithm of the greatest product over the least */
} Axes;

/* Whether its values have no order to learn from: they are words, or there are just two. */
static inline bool knob_is_switch(const Knob *knob) {
    return !knob->is_ordered || knob->count <= 2;
}

/* The space is borrowed. */
void axes_init(Axes *axes, const Space *space);

/* Gives a coordinate for each axis. */
void axes_locate(const Axes *axes, const Config *config, float *coordinates);

/* The lead that its round sizes give a configuration, in standard deviations of the labels. */
float axes_head_start(const Axes *axes, const Config *config);
