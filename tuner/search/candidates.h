/* The fresh configurations that one ask chooses from, each scored by the cost model. */
#pragma once

#include "tuner/model/cost_model.h"

typedef struct {
    GArray *configs; /* of Config */
    GArray *merits;  /* of float, one for each */
} Pool;

/* Takes the whole of a small space. In a large one it evolves candidates against the model,
 * starting round the best trials and from random points. */
bool pool_gather(Pool *pool, Search *search, const CostModel *model, const GPtrArray *ranking,
                 int new_builds, GError **error);

void pool_clear(Pool *pool);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pool, pool_clear)
