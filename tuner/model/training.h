/* What the models learn from: rows of features, with labels (see labels.h) for a space's own
 * trials. Guesses and other spaces' records have no rank among those, so they are merits: 1 at the
 * best speed, falling towards 0, which is the merit of a failure. */
#pragma once

#include "schedules/space/space.h"
#include "tuner/model/priors.h"

typedef struct {
    Config config;
    double cost; /* NAN while proposed but not told */
} Observation;

static inline const Observation *ranked(const GPtrArray *ranking, guint place) {
    return ranking->pdata[place];
}

/* All that a search knows. */
typedef struct {
    const Space *space;
    GRand *random;
    const GPtrArray *told;    /* of Observation */
    const GPtrArray *ranking; /* those of them that succeeded, cheapest first */
    Priors *priors;
} Evidence;

enum { MOST_EXAMPLES = 320 };

typedef struct {
    size_t count;
    Config configs[MOST_EXAMPLES];
    float labels[MOST_EXAMPLES]; /* see labels.h */
    float failed[MOST_EXAMPLES]; /* 1 or 0 */
} Examples;

/* Fitting takes longer with every row, so a long search learns from its fastest trials and a
 * sample of the rest, `most` in all. */
void examples_choose(Examples *examples, const Evidence *evidence, size_t most);

/* A share is a speed over the best speed. */
float merit_of_share(double share);
double share_of_merit(double merit);

/* What a space's own guess makes of those features, or 0. The trees learn what that gets wrong. */
float guessed_merit(const Space *space, const float *features);

/* A row is the space's features, then each knob's position, then the odd factor of each size. */
Matrix describe_configs(const Space *space, const Config *configs, size_t count);

/* Frees the values of such a matrix. */
static inline void matrix_clear(Matrix *matrix) {
    g_free((float *)matrix->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Matrix, matrix_clear)

/* Replaces infinities, which XGBoost refuses. */
void make_finite(float *values, size_t count);
