/* A Gaussian process over knobs. Trees cannot say how much they do not know; this can, and it
 * learns which knobs matter, so that exploration goes where there may be something to find. */
#pragma once

#include "tuner/model/axes.h"

enum { GP_MOST_EXAMPLES = 128 };

/* All that lasts from one fit to the next: logarithms of factors on the usual weights, and on the
 * usual noise. Starts as zeros. */
typedef struct {
    double of_axis[MOST_AXES];
    double of_knob[MAX_KNOBS]; /* one that matters along one axis probably does along the others */
    double of_noise;
} Relevance;

typedef struct GaussianProcess GaussianProcess;

/* Improves `relevance` by `steps` of gradient ascent on the likelihood. The axes are borrowed.
 * `failed` is 1 or 0 for each configuration. */
GaussianProcess *gp_fit(const Axes *axes, const Config *configs, const float *labels,
                        const float *failed, int count, Relevance *relevance, int steps);
void gp_free(GaussianProcess *gp);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GaussianProcess, gp_free)

typedef struct {
    float mean, variance; /* of the label */
    float risk;           /* of failure; may stray outside 0 to 1 */
} Belief;

/* Makes the configuration the next candidate, counting from 0. */
Belief gp_consider(GaussianProcess *gp, const Config *config);

/* Lowers the variances of the candidates as measuring one of them will, so that a batch spreads
 * out. No further candidate may be considered afterwards. */
void gp_assume_measured(GaussianProcess *gp, int candidate, Belief *beliefs);
