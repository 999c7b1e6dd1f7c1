/* The baseline: uniform draws without repeats. */
#include "tuner/search/strategy.h"

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    (void)error;
    batch_fill_randomly(search, batch, batch->wanted);
    return true;
}

const Strategy RANDOM_STRATEGY = {.name = "random", .propose = propose};
