/* A bounded sample of the evidence from other spaces, favouring the more alike. */
#pragma once

#include <glib.h>

typedef struct {
    float share; /* of the best speed in its own space; 0 for a failure */
    float weight;
    double ticket; /* the lowest loses its place */
    float features[];
} Prior;

typedef struct {
    GSequence *sample; /* of Prior, by ticket; NULL when empty */
} Priors;

void priors_add(Priors *priors, GRand *random, const float *features, int feature_count,
                double share, double weight);
void priors_clear(Priors *priors);
