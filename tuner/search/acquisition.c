#include "tuner/search/acquisition.h"

#include <math.h>

/* Picks take these in rotation, so that a batch both explores and refines. */
static const struct {
    double daring;  /* the factor on the model's own doubt, which runs too low */
    bool near_best; /* keep to one knob's change from the best, if any such is left */
} TURNS[] = {{3, false}, {2, false}, {3, false}, {2, false},
             {3, false}, {1, false}, {3, false}, {2, true}};

static bool differ_in_one_knob(const Config *a, const Config *b) {
    int differing = 0;
    for (int i = 0; i < MAX_KNOBS; i++)
        differing += a->choice[i] != b->choice[i];
    return differing == 1;
}

double log_expected_improvement(double mean, double deviation) {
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

Pick acquisition_pick(const Search *search, const ProposalBatch *batch,
                      const Candidates *candidates, const Forecast *forecast, const Config *best,
                      size_t turn) {
    turn %= G_N_ELEMENTS(TURNS);
    bool near_best = best && TURNS[turn].near_best;
    int picked = -1;
    double most = -INFINITY;
    for (guint i = 0; i < candidates->configs->len; i++) {
        const Config *config = &g_array_index(candidates->configs, Config, i);
        if (near_best && !differ_in_one_knob(config, best))
            continue;
        double value = promise(forecast, i, TURNS[turn].daring);
        if (value > most && batch_can_take(search, batch, config)) {
            most = value;
            picked = (int)i;
        }
    }
    if (picked < 0 && near_best)
        return acquisition_pick(search, batch, candidates, forecast, NULL, turn);
    return (Pick){picked, near_best ? "neighbour" : "model"};
}
