#include "tuner/search/acquisition.h"

#include <math.h>

/* Whether a candidate is within a turn's reach of the best. */
typedef bool Reach(const Space *space, const Config *config, const Config *best);

static bool differs_in_one_knob(const Space *space, const Config *config, const Config *best) {
    int differing = 0;
    for (int i = 0; i < space->knob_count; i++)
        differing += config->choice[i] != best->choice[i];
    return differing == 1;
}

/* A switch often selects other code, of which trials under the present switches say little. */
static bool differs_only_in_switches(const Space *space, const Config *config, const Config *best) {
    for (int i = 0; i < space->knob_count; i++)
        if (config->choice[i] != best->choice[i] && !knob_is_switch(&space->knobs[i]))
            return false;
    return true;
}

/* Picks take these in rotation, so that a batch both refines and explores. */
static const struct {
    double daring; /* see acquisition_promise */
    Reach *reach;  /* NULL for anywhere */
    const char *chosen_by;
} TURNS[] = {
    {1, NULL, "model"}, {2, NULL, "model"},
    {3, NULL, "model"}, {3, differs_only_in_switches, "switches"},
    {1, NULL, "model"}, {2, NULL, "model"},
    {3, NULL, "model"}, {3, differs_in_one_knob, "neighbour"},
};

double log_expected_improvement(double mean, double deviation) {
    double z = (mean - 1) / deviation;
    double log_density = -z * z / 2 - log(2 * M_PI) / 2;
    if (z < -6) /* where the exact form cancels to nothing */
        return log(deviation) + log_density - 2 * log(-z);
    return log(deviation * (z * erfc(-z / M_SQRT2) / 2 + exp(log_density)));
}

double acquisition_promise(const Belief *belief, double daring) {
    double success = CLAMP(1 - belief->risk, 0.01, 1);
    return log_expected_improvement(belief->mean, daring * sqrtf(belief->variance)) + log(success);
}

Pick acquisition_pick(const Search *search, const ProposalBatch *batch,
                      const Candidates *candidates, const Config *best, size_t turn) {
    turn %= G_N_ELEMENTS(TURNS);
    Reach *reach = best ? TURNS[turn].reach : NULL;
    Pick pick = {-1, reach ? TURNS[turn].chosen_by : "model"};
    double most = -INFINITY;
    for (guint i = 0; i < candidates->configs->len; i++) {
        const Config *config = &g_array_index(candidates->configs, Config, i);
        if (reach && !reach(search->space, config, best))
            continue;
        double value =
            acquisition_promise(&g_array_index(candidates->beliefs, Belief, i), TURNS[turn].daring);
        if (value > most && batch_can_take(search, batch, config)) {
            most = value;
            pick.place = (int)i;
        }
    }
    return pick.place < 0 && reach ? acquisition_pick(search, batch, candidates, NULL, turn) : pick;
}
