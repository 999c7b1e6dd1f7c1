/* Predicts the merits (see training.h) of untried configurations from a search's trials and its
 * priors. Boosted trees score candidates in bulk; a Gaussian process adds how sure that is. */
#pragma once

#include "tuner/model/gaussian_process.h"
#include "tuner/model/training.h"

/* Starts as zeros. */
typedef struct {
    bool without_trees; /* leaves all to the process and the space's own guesses */
    Trees *prior;       /* learnt from other spaces */
    float trust;        /* the factor on `prior`, which falls if trials contradict it */
    Trees *own;         /* learnt from this space: what the prior leaves unexplained */
    guint trials;       /* how many had been told when `own` was fitted */
    Relevance relevance;
} CostModel;

/* Refits the trees if enough is new. Consumes the priors. */
bool cost_model_update(CostModel *model, const Evidence *evidence, GError **error);

/* The merits according to the trees. */
bool cost_model_predict(const CostModel *model, const Space *space, const Config *configs,
                        size_t count, float *merits, GError **error);

/* One of each for every candidate. */
typedef struct {
    float *means, *variances; /* of the merit */
    float *risks;             /* of failure; may stray outside 0 to 1 */
    GaussianProcess *gp;
    double best_cost; /* which has the merit 1; NAN before any trial succeeds */
} Forecast;

/* `merits` are those that cost_model_predict gave for the candidates. */
bool cost_model_forecast(CostModel *model, const Evidence *evidence, const Config *configs,
                         const float *merits, size_t count, Forecast *forecast, GError **error);
void forecast_clear(Forecast *forecast);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Forecast, forecast_clear)

/* The cost that a candidate's mean stands for, or NAN. */
double forecast_cost(const Forecast *forecast, int candidate);

void cost_model_clear(CostModel *model);
