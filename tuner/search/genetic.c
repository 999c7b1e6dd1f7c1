/* A steady-state genetic algorithm, whose population is the best of all that were measured. */
#include "tuner/search/moves.h"

enum { POPULATION = 12, ATTEMPTS_PER_CHILD = 200 };

/* The better of two members. */
static const Config *tournament(Search *search, const GPtrArray *ranking) {
    int first = random_below(search, MIN(ranking->len, POPULATION));
    int second = random_below(search, MIN(ranking->len, POPULATION));
    return &ranked(ranking, MIN(first, second))->config;
}

static Config breed(Search *search, const GPtrArray *ranking, bool rebuild) {
    const Config *mother = tournament(search, ranking);
    Config child = move_crossover(search, mother, tournament(search, ranking));
    if (!rebuild)
        child = move_into_build(search->space, mother, &child);
    if (g_rand_boolean(search->random) || !search_is_fresh(search, &child))
        child = move_nearby(search, &child, rebuild);
    return child;
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    (void)error;
    g_autoptr(GPtrArray) ranking = search_ranking(search);
    if (ranking->len < POPULATION)
        return true;
    for (int i = 0; i < ATTEMPTS_PER_CHILD * batch->wanted && !batch_full(batch); i++) {
        Config child = breed(search, ranking, batch->new_builds > 0);
        batch_offer(search, batch, &child, "genetic");
    }
    return true;
}

const Strategy GENETIC_STRATEGY = {.name = "genetic", .propose = propose};
