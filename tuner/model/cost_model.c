#include "tuner/model/cost_model.h"

#include <math.h>
#include <string.h>

enum {
    REFIT_GROWTH = 24, /* refit when the trials have grown by one part in this many ... */
    LONGEST_WAIT = 32, /* ... or by this many */
    CLIMBS = 2,        /* of the process's likelihood, at each fit */
};

/* In a forecast's mean; the process has the rest. With only knobs to see, trees add little to it.
 */
static const float SAY_WITH_FEATURES = 0.25F, SAY_WITHOUT = 0.1F;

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
    model->prior =
        priors_fit(evidence->priors, evidence->space, g_rand_int(evidence->random), error);
    return model->prior != NULL;
}

/* The slope of the labels against what the prior expected: 1 until trials say otherwise. */
static float earned_trust(const float *expected, const float *labels, size_t count) {
    const double BENEFIT_OF_DOUBT = 0.2;
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += expected[i] / (double)count;
    double together = BENEFIT_OF_DOUBT;
    double spread = BENEFIT_OF_DOUBT;
    for (size_t i = 0; i < count; i++) {
        together += (expected[i] - mean) * labels[i];
        spread += (expected[i] - mean) * (expected[i] - mean);
    }
    return (float)CLAMP(together / spread, 0, 1.5);
}

static bool has_expectations(const CostModel *model) {
    return model->prior || model->axes.space->guesses;
}

/* Takes from the labels what the prior and the guesses explain, as far as they are trusted. */
static bool subtract_expected(CostModel *model, Examples *examples, Matrix rows, bool retrust,
                              GError **error) {
    float expected[MOST_EXAMPLES];
    if (!predict_prior(model, model->axes.space, rows, expected, error))
        return false;
    if (retrust)
        model->trust = earned_trust(expected, examples->labels, examples->count);
    for (size_t i = 0; i < examples->count; i++)
        examples->labels[i] -= model->trust * expected[i];
    return true;
}

static bool fit_own(CostModel *model, const Evidence *evidence, GError **error) {
    Examples examples;
    examples_choose(&examples, evidence, MOST_EXAMPLES);
    g_auto(Matrix) rows = describe_configs(evidence->space, examples.configs, examples.count);
    model->trials = evidence->told->len;
    if (!subtract_expected(model, &examples, rows, true, error))
        return false;
    if (model->without_trees)
        return true;
    trees_free(model->own);
    model->own = trees_fit(rows, examples.labels, NULL, g_rand_int(evidence->random), error);
    return model->own != NULL;
}

static float deviation(const float *values, size_t count) {
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        sum += values[i] / (double)count;
        squares += values[i] * values[i] / (double)count;
    }
    return (float)sqrt(fmax(squares - sum * sum, 0));
}

static bool fit_process(CostModel *model, const Evidence *evidence, GError **error) {
    Examples examples;
    examples_choose(&examples, evidence, GP_MOST_EXAMPLES);
    if (has_expectations(model)) {
        g_auto(Matrix) rows = describe_configs(evidence->space, examples.configs, examples.count);
        if (!subtract_expected(model, &examples, rows, false, error))
            return false;
    }
    /* Priors and guesses know better than a rule of thumb. */
    model->head_start = has_expectations(model) ? 0 : deviation(examples.labels, examples.count);
    for (size_t i = 0; i < examples.count; i++)
        examples.labels[i] -=
            model->head_start * axes_head_start(&model->axes, &examples.configs[i]);
    g_clear_pointer(&model->gp, gp_free);
    model->gp = gp_fit(&model->axes, examples.configs, examples.labels, examples.failed,
                       (int)examples.count, &model->relevance, CLIMBS);
    return true;
}

static bool has_new_priors(const CostModel *model, const Evidence *evidence) {
    return !model->without_trees && !g_sequence_is_empty(evidence->priors);
}

bool cost_model_is_informed(const CostModel *model, const Evidence *evidence) {
    return evidence->space->guesses || model->prior || has_new_priors(model, evidence);
}

bool cost_model_update(CostModel *model, const Evidence *evidence, GError **error) {
    if (has_new_priors(model, evidence) && !fit_prior(model, evidence, error))
        return false;
    if (!model->axes.space) {
        axes_init(&model->axes, evidence->space);
        model->trust = 1;
    }
    guint news = evidence->told->len - model->trials;
    bool stale =
        evidence->ranking->len > 0 && news >= CLAMP(model->trials / REFIT_GROWTH, 1, LONGEST_WAIT);
    return (!stale || fit_own(model, evidence, error)) && fit_process(model, evidence, error);
}

bool cost_model_forecast(CostModel *model, const Config *configs, size_t count, Belief *beliefs,
                         GError **error) {
    const Space *space = model->axes.space;
    g_autofree float *expected = g_new0(float, count);
    g_autofree float *by_trees = g_new0(float, count);
    if (count > 0 && (model->own || has_expectations(model))) {
        g_auto(Matrix) rows = describe_configs(space, configs, count);
        if (!predict_prior(model, space, rows, expected, error) ||
            (model->own && !trees_predict(model->own, rows, by_trees, error)))
            return false;
    }
    float say = !model->own ? 0 : space->feature_count > 0 ? SAY_WITH_FEATURES : SAY_WITHOUT;
    for (size_t i = 0; i < count; i++) {
        beliefs[i] = gp_consider(model->gp, &configs[i]);
        float by_process =
            beliefs[i].mean + model->head_start * axes_head_start(&model->axes, &configs[i]);
        beliefs[i].mean = model->trust * expected[i] + say * by_trees[i] + (1 - say) * by_process;
    }
    return true;
}

void cost_model_clear(CostModel *model) {
    trees_free(model->prior);
    trees_free(model->own);
    g_clear_pointer(&model->gp, gp_free);
    *model = (CostModel){0};
}
