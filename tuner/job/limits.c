/* Settings that break a command's limits. None can win, but the best often lies just inside a
 * limit, so the search is told how near each came rather than that it failed. */
#include "tuner/job/state.h"

#include "schedules/operators/operator.h"

/* Its cost rises from the limit without a step, by this much for each whole bound of excess, so
 * that the search keeps near the limit. Whatever it saves, it ranks behind the best, and so steeply
 * that a plain of quick settings past the limit cannot hold the search. */
static const double PENALTY_SLOPE = 8, LEAST_PENALTY = 1.01, LEAST_SLOPE = 5;

void limits_note(Tuning *tuning, Entry entry, const json_t *metrics) {
    const Goal *goal = tuning_goal(tuning);
    double excess = goal_excess(goal, metrics);
    if (excess > 0)
        g_array_append_vals(tuning->breaches,
                            &(Breach){entry, row_number(metrics, goal->metric), excess}, 1);
}

void limits_note_default(Tuning *tuning, const json_t *metrics) {
    tuning->default_is_barred = goal_excess(tuning_goal(tuning), metrics) > 0;
    if (!tuning->default_is_barred)
        return;
    limits_note(tuning, tuning_default(tuning), metrics);
    if (tuning_champion_is_default(tuning))
        tuning_dethrone(tuning);
    tuning->unraced |= tuning_cost(tuning) < tuning->champion.cost && tuning->leader_count > 0;
}

/* Until some setting keeps the limits, nothing else counts. */
void limits_teach(const Tuning *tuning) {
    const Goal *goal = tuning_goal(tuning);
    bool any_fits = !tuning->default_is_barred || tuning->leader_count > 0;
    for (guint i = 0; i < tuning->breaches->len; i++) {
        const Breach *breach = &g_array_index(tuning->breaches, Breach, i);
        double usual = row_number(tuning->default_metrics, goal->metric);
        double cost = goal_cost(goal, breach->value, usual) / goal_cost(goal, usual, usual);
        double penalty = 1 + PENALTY_SLOPE * breach->excess;
        double least = tuning_cost(tuning) * (LEAST_PENALTY + LEAST_SLOPE * breach->excess);
        search_tell(breach->entry.search->strategy, &breach->entry.config,
                    any_fits ? fmax(cost * penalty, least) : penalty);
    }
}
