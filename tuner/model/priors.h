/* A bounded sample of the evidence from other spaces, favouring the more alike. */
#pragma once

#include "schedules/space/space.h"
#include "tuner/model/trees.h"

typedef GSequence Priors; /* from g_sequence_new(g_free) */

/* `share` is of the best speed in the row's own space, or 0 for a failure. */
void priors_add(Priors *priors, GRand *random, const float *features, int feature_count,
                double share, double weight);

/* Trees that predict merits from the features. Empties the sample. */
Trees *priors_fit(Priors *priors, const Space *space, guint32 seed, GError **error);
