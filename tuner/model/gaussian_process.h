/* A Gaussian process over knobs. Trees cannot say how much they do not know; this can, and it
 * learns which knobs matter, so that exploration goes where there may be something to find. */
#pragma once

#include "schedules/space/space.h"

/* Two configurations differ along three axes for each knob: whether its value is the same, how far
 * apart the values lie, and whether just one of them is a power of two. */
enum { AXES_PER_KNOB = 3, MOST_AXES = AXES_PER_KNOB * MAX_KNOBS };

/* All that lasts from one fit to the next. Starts as zeros. */
typedef struct {
    double log_scale[MOST_AXES]; /* of each axis, relative to the usual */
    double log_noise;
} Relevance;

typedef struct GaussianProcess GaussianProcess;

/* Improves `relevance` by `steps` of gradient ascent on the likelihood. The space is borrowed. */
GaussianProcess *gp_fit(const Space *space, const Config *configs, const float *labels, int count,
                        Relevance *relevance, int steps);
void gp_free(GaussianProcess *gp);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GaussianProcess, gp_free)

/* Names, once, the candidates that the calls below speak of, and gives their variances. */
void gp_consider(GaussianProcess *gp, const Config *candidates, int count, float *variances);

/* Predicts any quantity for the candidates from its `labels` at the fitted configurations. */
void gp_interpolate(const GaussianProcess *gp, const float *labels, float *means);

/* Lowers the variances as measuring one of the candidates will, so that a batch spreads out. */
void gp_assume_measured(GaussianProcess *gp, int candidate, float *variances);
