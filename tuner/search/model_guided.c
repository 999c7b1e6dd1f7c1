/* The default, which users know as `xgboost`: fits the cost model, gathers candidates against it,
 * and measures those that the acquisition picks. */
#include "tuner/search/acquisition.h"

enum { RANDOM_START = 8 };

typedef struct {
    CostModel model;
    size_t turn;
} Guided;

static bool choose(Search *search, ProposalBatch *batch, const Evidence *evidence,
                   const Candidates *candidates, GError **error) {
    Guided *guided = search->state;
    const Config *configs = (const Config *)candidates->configs->data;
    const float *merits = (const float *)candidates->merits->data;
    const Config *best =
        evidence->ranking->len ? &ranked(evidence->ranking, 0)->config : &search->space->start;
    g_auto(Forecast) forecast = {0};
    if (!cost_model_forecast(&guided->model, evidence, configs, merits, candidates->configs->len,
                             &forecast, error))
        return false;
    while (!batch_full(batch)) {
        int picked = acquisition_pick(search, batch, candidates, &forecast, best, guided->turn++);
        if (picked < 0)
            break;
        batch_offer(search, batch, &configs[picked],
                    cost_model_cost(&guided->model, merits[picked]));
        gp_assume_measured(forecast.gp, picked, forecast.variances);
    }
    return true;
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    CostModel *model = &((Guided *)search->state)->model;
    g_autoptr(GPtrArray) ranking = search_ranking(search);
    bool informed = search->space->guesses || model->prior || !g_sequence_is_empty(search->priors);
    if (!informed && (search->told->len < RANDOM_START || ranking->len == 0))
        return true;
    Evidence evidence = {search->space, search->random, search->told, ranking, search->priors};
    g_auto(Candidates) candidates = {0};
    return cost_model_update(model, &evidence, error) &&
           candidates_gather(&candidates, search, batch, model, ranking, error) &&
           (candidates.configs->len == 0 || choose(search, batch, &evidence, &candidates, error));
}

static void clear(void *state) {
    cost_model_clear(&((Guided *)state)->model);
}

const Strategy MODEL_GUIDED_STRATEGY = {
    .name = "xgboost", .state_size = sizeof(Guided), .propose = propose, .clear = clear};
