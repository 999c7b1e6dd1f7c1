/* The one way that anything is timed. A machine's speed drifts by more than good programs differ,
 * so contestants take short turns, again and again, and the drift falls on all of them alike. */
#ifndef HONE_RACE_H
#define HONE_RACE_H

#include "hone_protocol.h"

#include <stdbool.h>
#include <time.h>

typedef struct Race Race;
struct Race {
    double (*time_calls)(Race *race, int contestant, int calls);
    int count;
    RacePlan plan;
    double sample_seconds;     /* quicker calls are timed in batches of this length ... */
    int most_calls;            /* ... or of this many */
    double warm_below_seconds; /* longer calls hardly feel what ran before them */
    bool watch_core;           /* the calls keep this thread busy, so a lost core can be seen */
    /* What each leaves in the caches. Those with the same warm them for each other. */
    const void **data;
    double (*seconds)[MAX_ROUNDS]; /* where each one's samples go */

    bool stopped; /* by time_calls */
    const void **cached;
};

static double clock_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double now(void) {
    return clock_seconds(CLOCK_MONOTONIC);
}

/* A clock that runs only while this thread does not. */
static double seconds_off_core(void) {
    return now() - clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

/* The time of one call. The first is a warm-up, unless it is long enough to need none. */
static double take_sample(Race *race, int contestant) {
    bool warm = race->cached && *race->cached == race->data[contestant];
    race->cached = &race->data[contestant];
    double first = race->time_calls(race, contestant, 1);
    if (first > (warm ? 2 * race->sample_seconds : race->warm_below_seconds))
        return first;
    int calls = 1 + (int)(race->sample_seconds / (first + 2e-8));
    calls = race->most_calls && calls > race->most_calls ? race->most_calls : calls;
    return race->time_calls(race, contestant, calls) / calls;
}

/* False if this thread lost its core for a part of the round, unless the last contestant is past
 * the cutoff even without what it lost. The order turns round each time. */
static bool run_round(Race *race, Measurement *result) {
    int round = result->rounds, last = race->count - 1;
    double start = now(), lost = 0, least_of_last = 0;
    for (int turn = 0; turn <= last; turn++) {
        int i = round % 2 ? last - turn : turn;
        double before = seconds_off_core();
        race->seconds[i][round] = take_sample(race, i);
        double lost_in_turn = seconds_off_core() - before;
        lost += lost_in_turn;
        if (i == last)
            least_of_last = race->seconds[i][round] - lost_in_turn;
    }
    return !race->watch_core || lost < 0.05 * (now() - start) ||
           (race->plan.cutoff > 0 && least_of_last > race->plan.cutoff * race->seconds[0][round]);
}

static bool is_clear_loser(const Race *race, const Measurement *result) {
    for (int round = 0; round < result->rounds; round++)
        if (race->seconds[race->count - 1][round] < race->plan.cutoff * race->seconds[0][round])
            return false;
    return race->plan.cutoff > 0 && result->rounds > 0;
}

static void run_race(Race *race, Measurement *result) {
    const RacePlan *plan = &race->plan;
    for (double end = now() + plan->seconds;
         result->rounds < plan->most_rounds && !race->stopped && !is_clear_loser(race, result) &&
         (result->rounds < plan->least_rounds || now() < end);) {
        bool clean = run_round(race, result);
        result->disturbed += !clean;
        result->rounds += clean || result->disturbed > plan->least_rounds;
    }
}

#endif
