/* The default, which users know as `xgboost`: fits the cost model, gathers candidates against it,
 * and measures those that the acquisition picks. `gp` is the same without the trees. */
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
        Pick pick = acquisition_pick(search, batch, candidates, &forecast, best, guided->turn++);
        if (pick.place < 0)
            break;
        batch_offer(search, batch, &configs[pick.place], pick.chosen_by);
        batch->proposals[batch->count - 1].predicted = forecast_cost(&forecast, pick.place);
        gp_assume_measured(forecast.gp, pick.place, forecast.variances);
    }
    return true;
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    CostModel *model = &((Guided *)search->state)->model;
    g_autoptr(GPtrArray) ranking = search_ranking(search);
    model->without_trees = search->strategy == &PROCESS_GUIDED_STRATEGY;
    bool informed = search->space->guesses || model->prior ||
                    (!model->without_trees && !g_sequence_is_empty(search->priors));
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
const Strategy PROCESS_GUIDED_STRATEGY = {
    .name = "gp", .state_size = sizeof(Guided), .propose = propose, .clear = clear};
