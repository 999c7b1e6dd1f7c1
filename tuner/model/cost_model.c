#include "tuner/model/cost_model.h"

#include "tuner/model/training.h"

#include <math.h>
#include <string.h>

enum {
    REFIT_GROWTH = 24, /* refit when the trials have grown by one part in this many ... */
    LONGEST_WAIT = 32, /* ... or by this many */
    GAUSSIAN_EXAMPLES = 128,
    FEW_EXAMPLES = 48,
};

static const float TREES_SAY = 0.4F; /* in a forecast's mean; the Gaussian process has the rest */

/* The prior knows only the leading columns, which mean the same in every space. */
static bool predict_prior(const CostModel *model, const Space *space, Matrix rows, float *merits,
                          GError **error) {
    size_t columns = space->feature_count;
    memset(merits, 0, rows.rows * sizeof *merits);
    if (!model->prior || rows.rows == 0)
        return true;
    g_autofree float *values = g_new(float, rows.rows *columns);
    for (size_t i = 0; i < rows.rows; i++)
        memcpy(values + i * columns, rows.values + i * rows.columns, columns * sizeof *values);
    return trees_predict(model->prior, (Matrix){values, rows.rows, columns}, merits, error);
}

static bool fit_prior(CostModel *model, Search *search, GError **error) {
    size_t rows = g_sequence_get_length(search->priors.sample);
    size_t columns = search->space->feature_count;
    g_autofree float *values = g_new(float, rows *columns);
    g_autofree float *labels = g_new(float, rows);
    g_autofree float *weights = g_new(float, rows);
    GSequenceIter *at = g_sequence_get_begin_iter(search->priors.sample);
    for (size_t i = 0; i < rows; i++, at = g_sequence_iter_next(at)) {
        const Prior *prior = g_sequence_get(at);
        memcpy(values + i * columns, prior->features, columns * sizeof *values);
        labels[i] = merit_of_share(prior->share);
        weights[i] = prior->weight;
    }
    make_finite(values, rows * columns);
    priors_clear(&search->priors);
    cost_model_clear(model);
    model->trust = 1;
    model->prior = trees_fit((Matrix){values, rows, columns}, labels, weights,
                             g_rand_int(search->random), error);
    return model->prior != NULL;
}

/* The slope of the merits against what the prior expected, which is 1 until trials say otherwise.
 */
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

static bool fit_own(CostModel *model, Search *search, const GPtrArray *ranking, GError **error) {
    Examples examples;
    examples_choose(&examples, search, ranking, MOST_EXAMPLES);
    g_auto(Matrix) rows = describe_configs(search->space, examples.configs, examples.count);
    float expected[MOST_EXAMPLES];
    if (!predict_prior(model, search->space, rows, expected, error))
        return false;
    model->trust = earned_trust(expected, examples.merits, examples.count);
    for (size_t i = 0; i < examples.count; i++)
        examples.merits[i] -= model->trust * expected[i];
    trees_free(model->own);
    model->own = trees_fit(rows, examples.merits, NULL, g_rand_int(search->random), error);
    model->trials = search->told->len;
    model->best_cost = ((const Observation *)ranking->pdata[0])->cost;
    return model->own != NULL;
}

bool cost_model_update(CostModel *model, Search *search, const GPtrArray *ranking, GError **error) {
    if (search->priors.sample && !fit_prior(model, search, error))
        return false;
    guint news = search->told->len - model->trials;
    if (ranking->len == 0 || news < CLAMP(model->trials / REFIT_GROWTH, 1, LONGEST_WAIT))
        return true;
    return fit_own(model, search, ranking, error);
}

/* The prior's part of the merits, to which `own` adds its part unless it is NULL. */
static bool predict(const CostModel *model, const Trees *own, const Space *space,
                    const Config *configs, size_t count, float *merits, GError **error) {
    if (count == 0 || (!model->prior && !own)) {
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

bool cost_model_forecast(CostModel *model, Search *search, const GPtrArray *ranking,
                         const Config *configs, const float *merits, size_t count,
                         Forecast *forecast, GError **error) {
    const Space *space = search->space;
    Examples examples;
    examples_choose(&examples, search, ranking, GAUSSIAN_EXAMPLES);
    blend_ranks(&examples);
    float known[MOST_EXAMPLES];
    g_autofree float *expected = g_new(float, count);
    if (!predict(model, NULL, space, examples.configs, examples.count, known, error) ||
        !predict(model, NULL, space, configs, count, expected, error))
        return false;
    for (size_t i = 0; i < examples.count; i++)
        examples.merits[i] -= known[i];

    *forecast =
        (Forecast){g_new(float, count), g_new(float, count), g_new(float, count),
                   gaussian_fit(space, examples.configs, examples.merits, (int)examples.count,
                                &model->relevance, examples.count < FEW_EXAMPLES ? 3 : 1)};
    gaussian_consider(forecast->gaussian, configs, (int)count, forecast->variances);
    gaussian_interpolate(forecast->gaussian, examples.failed, forecast->risks);
    gaussian_interpolate(forecast->gaussian, examples.merits, forecast->means);
    for (size_t i = 0; i < count; i++)
        forecast->means[i] =
            TREES_SAY * merits[i] + (1 - TREES_SAY) * (expected[i] + forecast->means[i]);
    return true;
}

void forecast_clear(Forecast *forecast) {
    g_free(forecast->means);
    g_free(forecast->variances);
    g_free(forecast->risks);
    g_clear_pointer(&forecast->gaussian, gaussian_free);
}

double cost_model_cost(const CostModel *model, double merit) {
    return model->own ? model->best_cost / share_of_merit(MAX(merit, 1e-3)) : NAN;
}

void cost_model_clear(CostModel *model) {
    trees_free(model->prior);
    trees_free(model->own);
    *model = (CostModel){0};
}
