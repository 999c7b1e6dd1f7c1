#include "tuner/model/axes.h"

#include <math.h>

/* The usual weights, which the knobs of a space share between them. */
static const float OTHER_SWITCH = 1.6F, OTHER_NUMBER = 0.35F, STEPS = 0.3F, SMOOTH = 0.45F;
static const float ROUND = 1.1F, ALL_ROUND = 1.3F, PRODUCT = 1.5F;
static const float SLOPE = 0.6F, BEND = 0.2F;

/* Not shared: round sizes together may be a case of their own, for better or worse. */
static const float ALL_ROUND_TREND = 0.3F;

static const float HEAD_START = 0.9F; /* for each round size */

static bool is_round(int64_t value) {
    return (value & (value - 1)) == 0;
}

static void classify_numbers(Axes *axes, int i) {
    const Knob *knob = &axes->space->knobs[i];
    int64_t least = INT64_MAX, greatest = 0;
    int round = 0;
    for (int at = 0; at < knob->count; at++) {
        if (knob->values[at] <= 0)
            return;
        least = MIN(least, knob->values[at]);
        greatest = MAX(greatest, knob->values[at]);
        round += is_round(knob->values[at]);
    }
    axes->is_factor[i] = true;
    axes->factors++;
    axes->product_range += log((double)greatest / (double)least);
    axes->is_size[i] = round > 1 && round < knob->count && !axes->space->has_no_sizes;
    axes->sizes += axes->is_size[i];
}

static void add(Axes *axes, int knob, Coordinate coordinate, Comparison comparison, float weight) {
    axes->all[axes->count++] = (Axis){knob, coordinate, comparison, weight};
}

static void add_knob(Axes *axes, int i, float share) {
    const Knob *knob = &axes->space->knobs[i];
    add(axes, i, AXIS_POSITION, COMPARE_EQUAL,
        share * (knob_is_switch(knob) ? OTHER_SWITCH : OTHER_NUMBER));
    if (knob->count == 2)
        add(axes, i, AXIS_POSITION, COMPARE_TREND, share * SLOPE / 2);
    if (knob_is_switch(knob))
        return;
    add(axes, i, AXIS_POSITION, COMPARE_ABSOLUTE, share * STEPS);
    add(axes, i, AXIS_POSITION, COMPARE_SQUARED, share * SMOOTH);
    add(axes, i, AXIS_POSITION, COMPARE_TREND, share * SLOPE);
    add(axes, i, AXIS_EXTREMITY, COMPARE_TREND, share * BEND);
    classify_numbers(axes, i);
    if (axes->is_size[i])
        add(axes, i, AXIS_ROUND, COMPARE_ABSOLUTE, share * ROUND);
}

void axes_init(Axes *axes, const Space *space) {
    *axes = (Axes){.space = space};
    int varying = 0;
    for (int i = 0; i < space->knob_count; i++)
        varying += space->knobs[i].count > 1;
    float share = 1 / (float)MAX(1, varying);
    for (int i = 0; i < space->knob_count; i++)
        if (space->knobs[i].count > 1)
            add_knob(axes, i, share);
    if (axes->factors > 1 && axes->product_range > 0)
        add(axes, MAX_KNOBS, AXIS_PRODUCT, COMPARE_SQUARED, share * PRODUCT);
    if (axes->sizes > 1)
        add(axes, MAX_KNOBS, AXIS_ALL_ROUND, COMPARE_ABSOLUTE, share * ALL_ROUND);
    if (axes->sizes > 0)
        add(axes, MAX_KNOBS, AXIS_ALL_ROUND, COMPARE_TREND, ALL_ROUND_TREND);
}

static int round_sizes(const Axes *axes, const Config *config) {
    int round = 0;
    for (int i = 0; i < axes->space->knob_count; i++)
        round += axes->is_size[i] && is_round(config_value(axes->space, config, i));
    return round;
}

static double log_product(const Axes *axes, const Config *config) {
    double sum = 0;
    for (int i = 0; i < axes->space->knob_count; i++)
        if (axes->is_factor[i])
            sum += logf((float)config_value(axes->space, config, i));
    return sum;
}

static float coordinate_of(const Axes *axes, const Axis *axis, const Config *config) {
    if (axis->coordinate == AXIS_ALL_ROUND)
        return round_sizes(axes, config) == axes->sizes;
    if (axis->coordinate == AXIS_PRODUCT)
        return (float)(log_product(axes, config) / axes->product_range);
    if (axis->coordinate == AXIS_ROUND)
        return is_round(config_value(axes->space, config, axis->knob));
    float last = (float)(axes->space->knobs[axis->knob].count - 1);
    float position = 2 * (float)config->choice[axis->knob] / last - 1;
    return axis->coordinate == AXIS_POSITION ? position : position * position - 1 / 3.0F;
}

void axes_locate(const Axes *axes, const Config *config, float *coordinates) {
    for (int i = 0; i < axes->count; i++)
        coordinates[i] = coordinate_of(axes, &axes->all[i], config);
}

/* Many sizes share what a few would have, or together they would outweigh the trials. */
float axes_head_start(const Axes *axes, const Config *config) {
    return HEAD_START * (float)round_sizes(axes, config) / fmaxf(1, (float)axes->sizes / 3);
}
