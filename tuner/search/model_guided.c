/* The default, which users know as `xgboost`: fits the cost model, gathers candidates against it,
 * and measures those that the acquisition picks. `gp` is the same without the trees. */
#include "tuner/model/labels.h"
#include "tuner/search/acquisition.h"

enum { RANDOM_START = 4 };

typedef struct {
    CostModel model;
    size_t turn;
} Guided;

static void choose(Search *search, ProposalBatch *batch, const GPtrArray *ranking,
                   Candidates *candidates) {
    Guided *guided = search->state;
    Belief *beliefs = (Belief *)candidates->beliefs->data;
    const Config *best = ranking->len ? &ranked(ranking, 0)->config : &search->space->start;
    while (!batch_full(batch)) {
        Pick pick = acquisition_pick(search, batch, candidates, best, guided->turn++);
        if (pick.place < 0)
            break;
        batch_offer(search, batch, &g_array_index(candidates->configs, Config, pick.place),
                    pick.chosen_by);
        batch->proposals[batch->count - 1].predicted =
            cost_of_label(ranking, beliefs[pick.place].mean);
        if (!batch_full(batch))
            gp_assume_measured(guided->model.gp, pick.place, beliefs);
    }
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    CostModel *model = &((Guided *)search->state)->model;
    model->without_trees = search->strategy == &PROCESS_GUIDED_STRATEGY;
    g_autoptr(GPtrArray) ranking = search_ranking(search);
    Evidence evidence = {search->space, search->random, search->told, ranking, search->priors};
    if (!cost_model_is_informed(model, &evidence) &&
        (search->told->len < RANDOM_START || ranking->len == 0))
        return true;
    g_auto(Candidates) candidates = {0};
    if (!cost_model_update(model, &evidence, error) ||
        !candidates_gather(&candidates, search, batch, model, ranking, error))
        return false;
    choose(search, batch, ranking, &candidates);
    return true;
}

static void clear(void *state) {
    cost_model_clear(&((Guided *)state)->model);
}

const Strategy MODEL_GUIDED_STRATEGY = {
    .name = "xgboost", .state_size = sizeof(Guided), .propose = propose, .clear = clear};
const Strategy PROCESS_GUIDED_STRATEGY = {
    .name = "gp", .state_size = sizeof(Guided), .propose = propose, .clear = clear};
