/* A schedule that won on another target or thread count. Its tile carries over, but blocks that
 * were cut for fewer threads would leave some idle. */
#include "schedules/template.h"

#include <math.h>

/* Of what the default reaches, or of what the schedule reached where it won. */
static const double ENOUGH = 0.94;

typedef struct {
    double chunks; /* for each thread */
    double balance;
} Division;

static Division division_of(const Space *space, const Config *config) {
    float features[MAX_FEATURES];
    space->features(space, config, features);
    return (Division){exp2f(features[space->feature_count - 2]),
                      features[space->feature_count - 1]};
}

/* Stealing evens the threads out if each has a few chunks. */
static bool is_divided_like(Division own, Division usual) {
    return own.chunks >= fmin(usual.chunks, 3) && own.balance >= ENOUGH * usual.balance;
}

/* Makes more chunks by lowering the block that is largest beside the default's. */
static bool shrink_a_block(const Space *space, Config *config) {
    double chunks = division_of(space, config).chunks, largest = 0;
    Config best = *config;
    for (int i = 0; i < space->knob_count; i++) {
        if (space->knobs[i].rebuilds || space->knobs[i].labels)
            continue;
        Config lower = *config;
        while (lower.choice[i] > 0 && division_of(space, &lower).chunks <= chunks)
            lower.choice[i]--;
        double size = (1.0 + config->choice[i]) / (1.0 + space->start.choice[i]);
        if (size > largest && space_valid(space, &lower) &&
            division_of(space, &lower).chunks > chunks) {
            largest = size;
            best = lower;
        }
    }
    *config = best;
    return largest > 0;
}

static bool divide(const Space *space, const Schedule *lent, Config *config) {
    int split = space_find_knob(space, "split");
    if (split >= 0 && lent->problem.threads == 1) /* where it decided next to nothing */
        config->choice[split] = space->start.choice[split];
    while (!is_divided_like(division_of(space, config), division_of(space, &space->start)))
        if (!shrink_a_block(space, config))
            return false;
    return true;
}

static double guess_speed(const Space *space, const Config *config) {
    float features[MAX_FEATURES];
    if (!space_valid(space, config))
        return 0;
    space->features(space, config, features);
    return features[0];
}

/* Changes one run-time knob, if that is guessed to gain much. */
static bool climb(const Space *space, Config *config) {
    Config best = *config;
    double least = guess_speed(space, config) / ENOUGH;
    for (int i = 0; i < space->knob_count; i++) {
        Config moved = *config;
        for (int at = 0; !space->knobs[i].rebuilds && at < space->knobs[i].count; at++) {
            moved.choice[i] = at;
            double speed = guess_speed(space, &moved);
            if (speed > least) {
                least = speed;
                best = moved;
            }
        }
    }
    bool moves = !config_equal(&best, config);
    *config = best;
    return moves;
}

/* The guess is wrong about the winner, or that would be the default. So it is asked only whether
 * the schedule gains from threads as the default does. */
static bool keep_standing(const Space *space, const Schedule *lent, Config *config) {
    g_autoptr(Space) theirs = template_space(lent->template, &lent->problem);
    Config won = schedule_config(lent, theirs);
    double wanted = ENOUGH * fmin(guess_speed(theirs, &won), 1);
    while (guess_speed(space, config) < wanted)
        if (!climb(space, config))
            return false;
    return true;
}

static bool multiplies_bytes(const Schedule *schedule) {
    return schedule->template->packing && schedule->template->packing(schedule).terms;
}

bool schedule_borrow(const Problem *problem, const Schedule *lent, Schedule *schedule) {
    const Isa *own = problem->target->isa, *theirs = lent->problem.target->isa;
    g_autoptr(json_t) knobs = schedule_knobs(lent);
    if (problem->workload.op->fallible)
        return schedule_adapt(problem, lent->template->name, knobs, schedule);
    if (!isas_are_alike(own, theirs) || (own->terms != theirs->terms && multiplies_bytes(lent)))
        return false;
    Schedule usual = schedule_default(&lent->problem);
    if (schedules_equal(lent, &usual)) {
        *schedule = schedule_default(problem);
        return true;
    }
    if (!schedule_adapt(problem, lent->template->name, knobs, schedule))
        return false;
    if (problem->threads == lent->problem.threads || problem->threads == 1)
        return true;
    g_autoptr(Space) space = template_space(schedule->template, problem);
    Config config = schedule_config(schedule, space);
    bool suits = (space->guesses ? keep_standing : divide)(space, lent, &config);
    *schedule = schedule_at(problem, schedule->template, space, &config);
    return suits;
}
