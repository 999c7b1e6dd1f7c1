/* What a strategy sees of a search. A strategy only has ideas: the search rejects repeats and
 * invalid points, keeps to the build budget, and finds the last points of a nearly spent space. */
#pragma once

#include "tuner/model/training.h"
#include "tuner/search/search.h"

/* One ask, as it fills. */
typedef struct {
    Proposal *proposals;
    int count, wanted;
    int new_builds; /* how many more it may need */
} ProposalBatch;

typedef struct {
    const char *name;
    size_t state_size; /* of search->state, which starts as zeros */
    bool (*propose)(Search *search, ProposalBatch *batch, GError **error);
    void (*clear)(void *state); /* may be NULL */
} Strategy;

extern const Strategy MODEL_GUIDED_STRATEGY, PROCESS_GUIDED_STRATEGY, RANDOM_STRATEGY,
    GRID_STRATEGY, GENETIC_STRATEGY, DESCENT_STRATEGY;

struct Search {
    const Strategy *strategy;
    void *state;
    const Space *space;
    GRand *random;
    GHashTable *seen;  /* Config to its Observation, for all that were proposed or told */
    GPtrArray *told;   /* of Observation, in the order first told */
    GHashTable *built; /* the set of builds, as config_build gives them */
    GPtrArray *builds; /* the same in order */
    GArray *suggested; /* of Config */
    Priors *priors;
    const Config *points; /* NULL unless listed */
    size_t point_count;
    uint64_t swept; /* every position below this is invalid or seen */
};

static inline bool batch_full(const ProposalBatch *batch) {
    return batch->count >= batch->wanted;
}

/* Whether the configuration is valid and was never proposed or told. */
bool search_is_fresh(const Search *search, const Config *config);

/* Whether it is fresh, and its build exists or the batch can afford one. */
bool batch_can_take(const Search *search, const ProposalBatch *batch, const Config *config);

/* Adds the configuration if the batch has room and can take it. `chosen_by` is static. */
bool batch_offer(Search *search, ProposalBatch *batch, const Config *config, const char *chosen_by);

/* Offers random configurations until the batch holds `count` or they become hard to find. */
void batch_fill_randomly(Search *search, ProposalBatch *batch, int count);

/* The successful observations, cheapest first. Free the list, not its entries. */
GPtrArray *search_ranking(const Search *search);
