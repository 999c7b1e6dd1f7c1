/* Coordinate descent: tries the values of one knob after another from the best point so far, and
 * starts again from a random point once no single change helps. */
#include "tuner/search/moves.h"

#include <math.h>

enum { EVERY_VALUE_WITHIN = 8 }; /* further along a knob, the steps double */

typedef struct {
    guint first_trial; /* of the current descent */
    int knob;
} Descent;

static const Observation *best_since(const Search *search, guint first) {
    const Observation *best = NULL;
    for (guint i = first; i < search->told->len; i++) {
        const Observation *observation = search->told->pdata[i];
        if (observation->cost < (best ? best->cost : INFINITY))
            best = observation;
    }
    return best;
}

/* Offers points along one knob, nearest first. Returns whether any is left for later. */
static bool offer_line(Search *search, ProposalBatch *batch, const Config *centre, int knob) {
    int count = search->space->knobs[knob].count;
    bool left = false;
    for (int step = 1; step < count; step += step < EVERY_VALUE_WITHIN ? 1 : step) {
        for (int at = centre->choice[knob] - step; at <= centre->choice[knob] + step;
             at += 2 * step) {
            Config config = *centre;
            config.choice[knob] = at;
            if (at >= 0 && at < count && search_is_fresh(search, &config))
                left |= !batch_offer(search, batch, &config, "descent");
        }
    }
    return left;
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    (void)error;
    Descent *descent = search->state;
    const Observation *best = best_since(search, descent->first_trial);
    if (!best)
        return true;
    bool left = false;
    for (int turn = 0; turn < search->space->knob_count; turn++) {
        left |= offer_line(search, batch, &best->config, descent->knob);
        if (batch_full(batch))
            return true;
        descent->knob = (descent->knob + 1) % search->space->knob_count;
    }
    if (batch->count == 0 && !left)
        descent->first_trial = search->told->len;
    return true;
}

const Strategy DESCENT_STRATEGY = {
    .name = "descent", .state_size = sizeof(Descent), .propose = propose};
