#include "tuner/model/cost_model.h"

#include <math.h>
#include <string.h>

enum {
    REFIT_GROWTH = 24, /* refit when the trials have grown by one part in this many ... */
    LONGEST_WAIT = 32, /* ... or by this many */
    GP_EXAMPLES = 128,
    FEW_EXAMPLES = 48,
};

static const float TREES_SAY = 0.4F; /* in a forecast's mean; the Gaussian process has the rest */

/* The prior knows only the leading columns, which mean the same in every space. */
static bool predict_prior(const CostModel *model, const Space *space, Matrix rows, float *merits,
                          GError **error) {
    size_t columns = space->feature_count;
    memset(merits, 0, rows.rows * sizeof *merits);
    g_autofree float *values = g_new(float, rows.rows *columns);
    for (size_t i = 0; i < rows.rows && model->prior; i++)
        memcpy(values + i * columns, rows.values + i * rows.columns, columns * sizeof *values);
    if (model->prior && rows.rows &&
        !trees_predict(model->prior, (Matrix){values, rows.rows, columns}, merits, error))
        return false;
    for (size_t i = 0; i < rows.rows; i++)
        merits[i] += guessed_merit(space, rows.values + i * rows.columns);
    return true;
}

static bool fit_prior(CostModel *model, const Evidence *evidence, GError **error) {
    cost_model_clear(model);
    model->trust = 1;
    model->prior =
        priors_fit(evidence->priors, evidence->space, g_rand_int(evidence->random), error);
    return model->prior != NULL;
}

/* The slope of the merits against what the prior expected: 1 until trials say otherwise. */
static float earned_trust(const float *expected, const float *merits, size_t count) {
    const double BENEFIT_OF_DOUBT = 0.2;
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += expected[i] / (double)count;
    double together = BENEFIT_OF_DOUBT;
    double spread = BENEFIT_OF_DOUBT;
    for (size_t i = 0; i < count; i++) {
        together += (expected[i] - mean) * merits[i];
        spread += (expected[i] - mean) * (expected[i] - mean);
    }
    return (float)CLAMP(together / spread, 0, 1.5);
}

static bool fit_own(CostModel *model, const Evidence *evidence, GError **error) {
    Examples examples;
    examples_choose(&examples, evidence, MOST_EXAMPLES);
    g_auto(Matrix) rows = describe_configs(evidence->space, examples.configs, examples.count);
    float expected[MOST_EXAMPLES];
    if (!predict_prior(model, evidence->space, rows, expected, error))
        return false;
    model->trust = earned_trust(expected, examples.merits, examples.count);
    for (size_t i = 0; i < examples.count; i++)
        examples.merits[i] -= model->trust * expected[i];
    trees_free(model->own);
    model->own = trees_fit(rows, examples.merits, NULL, g_rand_int(evidence->random), error);
    model->trials = evidence->told->len;
    return model->own != NULL;
}

bool cost_model_update(CostModel *model, const Evidence *evidence, GError **error) {
    if (model->without_trees) {
        model->trust = 1;
        return true;
    }
    if (!g_sequence_is_empty(evidence->priors) && !fit_prior(model, evidence, error))
        return false;
    guint news = evidence->told->len - model->trials;
    if (evidence->ranking->len == 0 || news < CLAMP(model->trials / REFIT_GROWTH, 1, LONGEST_WAIT))
        return true;
    return fit_own(model, evidence, error);
}

/* The prior's part of the merits, to which `own` adds its part unless it is NULL. */
static bool predict(const CostModel *model, const Trees *own, const Space *space,
                    const Config *configs, size_t count, float *merits, GError **error) {
    if (count == 0 || (!model->prior && !own && !space->guesses)) {
        memset(merits, 0, count * sizeof *merits);
        return true;
    }
    g_auto(Matrix) rows = describe_configs(space, configs, count);
    g_autofree float *corrections = g_new0(float, count);
    if (!predict_prior(model, space, rows, merits, error) ||
        (own && !trees_predict(own, rows, corrections, error)))
        return false;
    for (size_t i = 0; i < count; i++)
        merits[i] = model->trust * merits[i] + corrections[i];
    return true;
}

bool cost_model_predict(const CostModel *model, const Space *space, const Config *configs,
                        size_t count, float *merits, GError **error) {
    return predict(model, model->own, space, configs, count, merits, error);
}

/* Half of a label is the trial's rank, which separates the leaders however close their times. */
static void blend_ranks(Examples *examples) {
    for (size_t i = 0; i < examples->count; i++) {
        double standing =
            i < examples->ranked ? 1 - log1p((double)i) / log1p((double)examples->count) : 0;
        examples->merits[i] = (float)(examples->merits[i] + standing) / 2;
    }
}

bool cost_model_forecast(CostModel *model, const Evidence *evidence, const Config *configs,
                         const float *merits, size_t count, Forecast *forecast, GError **error) {
    const Space *space = evidence->space;
    Examples examples;
    examples_choose(&examples, evidence, GP_EXAMPLES);
    blend_ranks(&examples);
    float known[MOST_EXAMPLES];
    g_autofree float *expected = g_new(float, count);
    if (!predict(model, NULL, space, examples.configs, examples.count, known, error) ||
        !predict(model, NULL, space, configs, count, expected, error))
        return false;
    for (size_t i = 0; i < examples.count; i++)
        examples.merits[i] -= known[i];

    *forecast = (Forecast){g_new(float, count), g_new(float, count), g_new(float, count),
                           gp_fit(space, examples.configs, examples.merits, (int)examples.count,
                                  &model->relevance, examples.count < FEW_EXAMPLES ? 3 : 1),
                           evidence->ranking->len ? ranked(evidence->ranking, 0)->cost : NAN};
    gp_consider(forecast->gp, configs, (int)count, forecast->variances);
    gp_interpolate(forecast->gp, examples.failed, forecast->risks);
    gp_interpolate(forecast->gp, examples.merits, forecast->means);
    float say = model->without_trees ? 0 : TREES_SAY;
    for (size_t i = 0; i < count; i++)
        forecast->means[i] = say * merits[i] + (1 - say) * (expected[i] + forecast->means[i]);
    return true;
}

void forecast_clear(Forecast *forecast) {
    g_free(forecast->means);
    g_free(forecast->variances);
    g_free(forecast->risks);
    g_clear_pointer(&forecast->gp, gp_free);
}

double forecast_cost(const Forecast *forecast, int candidate) {
    return forecast->best_cost / share_of_merit(MAX(forecast->means[candidate], 1e-3));
}

void cost_model_clear(CostModel *model) {
    trees_free(model->prior);
    trees_free(model->own);
    *model = (CostModel){0};
}
