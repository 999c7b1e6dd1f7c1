/* Predicts the labels (see labels.h) of untried configurations from a search's trials and its
 * priors. Boosted trees see the space's features; a Gaussian process sees the knobs, and knows how
 * sure it is. */
#pragma once

#include "tuner/model/gaussian_process.h"
#include "tuner/model/training.h"

/* Starts as zeros. */
typedef struct {
    bool without_trees; /* leaves all to the process and the space's own guesses */
    Trees *prior;       /* learnt from other spaces */
    float trust;  /* the factor on `prior` and guesses, which falls if trials contradict them */
    Trees *own;   /* learnt from this space: what those leave unexplained */
    guint trials; /* how many had been told when `own` was fitted */
    Axes axes;
    Relevance relevance;
    GaussianProcess *gp; /* learns the same as `own`, less the head starts */
    float head_start;    /* the factor from axes_head_start to a label */
} CostModel;

/* Whether it has an opinion before any trial. */
bool cost_model_is_informed(const CostModel *model, const Evidence *evidence);

/* Refits the process, and the trees if enough is new. Consumes the priors, and forgets the
 * candidates. */
bool cost_model_update(CostModel *model, const Evidence *evidence, GError **error);

/* Makes the configurations the next candidates, counting from 0, and gives a belief for each. */
bool cost_model_forecast(CostModel *model, const Config *configs, size_t count, Belief *beliefs,
                         GError **error);

void cost_model_clear(CostModel *model);
