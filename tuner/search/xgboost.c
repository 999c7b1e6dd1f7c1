/* The default: gathers candidates against the cost model, and takes those with the greatest
 * expected improvement on the best trial. */
#include "tuner/search/candidates.h"
#include "tuner/search/moves.h"

#include <math.h>

enum { RANDOM_START = 8 };

typedef struct {
    double daring;  /* the factor on the model's own doubt, which runs too low */
    bool near_best; /* keep to one knob's change from the best, if any such is left */
} Turn;

/* Picks take these in rotation, so that a batch both explores and refines. */
static const Turn TURNS[] = {{3, false}, {2, false}, {3, false}, {2, false},
                             {3, false}, {1, false}, {3, false}, {2, true}};

typedef struct {
    CostModel model;
    size_t turn;
} Guided;

typedef struct {
    Pool pool;
    Forecast forecast;
    const Config *best;
} Choice;

static bool differ_in_one_knob(const Config *a, const Config *b) {
    int differing = 0;
    for (int i = 0; i < MAX_KNOBS; i++)
        differing += a->choice[i] != b->choice[i];
    return differing == 1;
}

/* The logarithm of the mean excess of a normal variable over 1, the merit of the best. */
static double log_expected_improvement(double mean, double deviation) {
    double z = (mean - 1) / deviation;
    double log_density = -z * z / 2 - log(2 * M_PI) / 2;
    if (z < -6) /* where the exact form cancels to nothing */
        return log(deviation) + log_density - 2 * log(-z);
    return log(deviation * (z * erfc(-z / M_SQRT2) / 2 + exp(log_density)));
}

static double promise(const Forecast *forecast, guint candidate, double daring) {
    double success = CLAMP(1 - forecast->risks[candidate], 0.01, 1);
    return log_expected_improvement(forecast->means[candidate],
                                    daring * sqrtf(forecast->variances[candidate])) +
           2 * log(success);
}

/* The place in the pool of the most promising candidate that the batch can take, or -1. */
static int pick(const Search *search, const Batch *batch, const Choice *choice, Turn turn) {
    int picked = -1;
    double most = -INFINITY;
    for (guint i = 0; i < choice->pool.configs->len; i++) {
        const Config *config = &g_array_index(choice->pool.configs, Config, i);
        if (turn.near_best && !differ_in_one_knob(config, choice->best))
            continue;
        double value = promise(&choice->forecast, i, turn.daring);
        if (value > most && search_is_fresh(search, config) &&
            (batch->new_builds > 0 || !search_needs_build(search, config))) {
            most = value;
            picked = (int)i;
        }
    }
    return picked < 0 && turn.near_best ? pick(search, batch, choice, (Turn){turn.daring, false})
                                        : picked;
}

static void choose(Search *search, Batch *batch, Choice *choice) {
    Guided *guided = search->state;
    while (!batch_full(batch)) {
        int picked = pick(search, batch, choice, TURNS[guided->turn++ % G_N_ELEMENTS(TURNS)]);
        if (picked < 0)
            return;
        batch_offer(
            search, batch, &g_array_index(choice->pool.configs, Config, picked),
            cost_model_cost(&guided->model, g_array_index(choice->pool.merits, float, picked)));
        gaussian_assume_measured(choice->forecast.gaussian, picked, choice->forecast.variances);
    }
}

static void choice_clear(Choice *choice) {
    pool_clear(&choice->pool);
    forecast_clear(&choice->forecast);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Choice, choice_clear)

static bool propose(Search *search, Batch *batch, GError **error) {
    CostModel *model = &((Guided *)search->state)->model;
    g_autoptr(GPtrArray) ranking = search_ranking(search);
    bool informed = model->prior || search->priors.sample;
    if (!informed && (search->told->len < RANDOM_START || ranking->len == 0))
        return true;
    g_auto(Choice) choice = {.best = ranking->len ? &((Observation *)ranking->pdata[0])->config
                                                  : &search->space->start};
    Pool *pool = &choice.pool;
    if (!cost_model_update(model, search, ranking, error) ||
        !pool_gather(pool, search, model, ranking, batch->new_builds, error))
        return false;
    if (pool->configs->len == 0)
        return true;
    if (!cost_model_forecast(model, search, ranking, (const Config *)pool->configs->data,
                             (const float *)pool->merits->data, pool->configs->len,
                             &choice.forecast, error))
        return false;
    choose(search, batch, &choice);
    return true;
}

static void clear(void *state) {
    cost_model_clear(&((Guided *)state)->model);
}

const Strategy XGBOOST_STRATEGY = {
    .name = "xgboost", .state_size = sizeof(Guided), .propose = propose, .clear = clear};
