#include "tuner/model/training.h"

#include "tuner/model/labels.h"

#include <float.h>
#include <math.h>

/* Cubed, so that the models spend their effort on telling good from best. */
float merit_of_share(double share) {
    return (float)(share * share * share);
}

double share_of_merit(double merit) {
    return cbrt(merit);
}

/* A default is seldom the best, and a guess far above it is seldom right. */
float guessed_merit(const Space *space, const float *features) {
    const double USUAL_SHARE = 0.9;
    return space->guesses ? merit_of_share(fmin(USUAL_SHARE * features[0], 1)) : 0;
}

static void add_example(Examples *examples, const Observation *trial, float label) {
    examples->configs[examples->count] = trial->config;
    examples->failed[examples->count] = !isfinite(trial->cost);
    examples->labels[examples->count++] = label;
}

void examples_choose(Examples *examples, const Evidence *evidence, size_t most) {
    const GPtrArray *ranking = evidence->ranking;
    float worst = ranking->len ? label_of_place(ranking, ranking->len) : 0;
    examples->count = 0;
    int unvisited = (int)evidence->told->len;
    for (guint i = 0; i < ranking->len; i++, unvisited--)
        if (i < most / 2 ||
            (size_t)g_rand_int_range(evidence->random, 0, unvisited) < most - examples->count)
            add_example(examples, ranked(ranking, i), label_of_place(ranking, i));
    for (guint i = 0; i < evidence->told->len; i++) {
        const Observation *trial = evidence->told->pdata[i];
        if (!isfinite(trial->cost) &&
            (size_t)g_rand_int_range(evidence->random, 0, unvisited--) < most - examples->count)
            add_example(examples, trial, worst);
    }
}

void make_finite(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isinf(values[i]))
            values[i] = copysignf(FLT_MAX / 4, values[i]);
}

/* Whether the powers of two that divide a knob's values say more than their order does. */
static bool alignment_varies(const Knob *knob) {
    if (knob->labels)
        return false;
    for (int i = 1; i < MIN(knob->count, 64); i++) {
        uint64_t before = knob->values[i - 1];
        uint64_t value = knob->values[i];
        if ((value & -value) < (before & -before))
            return true;
    }
    return false;
}

Matrix describe_configs(const Space *space, const Config *configs, size_t count) {
    int aligned[MAX_KNOBS];
    int aligned_count = 0;
    for (int i = 0; i < space->knob_count; i++)
        if (alignment_varies(&space->knobs[i]))
            aligned[aligned_count++] = i;
    size_t columns = MAX(1, space->feature_count + space->knob_count + aligned_count);
    float *values = g_new0(float, count *columns);
    for (size_t row = 0; row < count; row++) {
        float *at = values + row * columns;
        if (space->feature_count > 0)
            space->features(space, &configs[row], at);
        make_finite(at, space->feature_count);
        at += space->feature_count;
        for (int i = 0; i < space->knob_count; i++)
            *at++ = configs[row].choice[i];
        for (int i = 0; i < aligned_count; i++) {
            uint64_t value = config_value(space, &configs[row], aligned[i]);
            *at++ = (float)value / (float)MAX(1, value & -value);
        }
    }
    return (Matrix){values, count, columns};
}
