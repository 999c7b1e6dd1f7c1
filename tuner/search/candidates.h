/* The fresh configurations that one ask chooses from, each scored by the cost model. */
#pragma once

#include "tuner/model/cost_model.h"
#include "tuner/search/strategy.h"

typedef struct {
    GArray *configs; /* of Config */
    GArray *beliefs; /* of Belief, one for each */
} Candidates;

/* Takes the whole of a small space. In a large one it evolves candidates against the model,
 * starting round the best trials and from random points. */
bool candidates_gather(Candidates *candidates, Search *search, const ProposalBatch *batch,
                       CostModel *model, const GPtrArray *ranking, GError **error);

void candidates_clear(Candidates *candidates);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Candidates, candidates_clear)
