/* Every point in order, with the run-time knobs changing fastest so that builds are rare. */
#include "tuner/search/moves.h"

enum { MOST_STEPS = 1 << 20 }; /* through invalid points, in one ask */

typedef struct {
    Config next;
    size_t next_listed;
    bool finished;
} Grid;

/* Advances the knobs of one kind like an odometer; false when they wrap round. */
static bool advance(const Space *space, Config *config, bool rebuilds) {
    for (int i = space->knob_count - 1; i >= 0; i--) {
        if (space->knobs[i].rebuilds != rebuilds)
            continue;
        if (++config->choice[i] < space->knobs[i].count)
            return true;
        config->choice[i] = 0;
    }
    return false;
}

static bool propose(Search *search, ProposalBatch *batch, GError **error) {
    (void)error;
    Grid *grid = search->state;
    for (int step = 0; step < MOST_STEPS && !grid->finished && !batch_full(batch); step++) {
        const Config *config = search->points ? &search->points[grid->next_listed] : &grid->next;
        if (search_is_fresh(search, config) && !batch_offer(search, batch, config, "grid"))
            break;
        grid->finished = search->points ? ++grid->next_listed == search->point_count
                                        : !advance(search->space, &grid->next, false) &&
                                              !advance(search->space, &grid->next, true);
    }
    return true;
}

const Strategy GRID_STRATEGY = {.name = "grid", .state_size = sizeof(Grid), .propose = propose};
