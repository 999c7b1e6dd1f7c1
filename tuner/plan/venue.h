/* Holding a contest wherever a job measures, and reading its reply. */
#pragma once

#include "compiler/program.h"
#include "measure/workers.h"

typedef struct {
    Workers *workers;
    const Program *program;
    const Target *target;
    int threads;
    const Observer *observer;
} Venue;

/* Gives the reply that contest.h describes, in which at least the first `needed` plans ran. */
json_t *venue_race(const Venue *venue, json_t *plans, int needed, double seconds, GError **error);

int reply_count(const json_t *reply);

/* A plan against another, over the rounds, in one part of the model. */
typedef struct {
    double seconds; /* the other's median; 0, with a ratio of 1, unless both have the part */
    double ratio;   /* the median of the plan's time over the other's */
    double noise;   /* the relative standard error of that */
    bool is_faster; /* by far, or in clearly more than half of the rounds */
} Duel;

Duel reply_duel(const json_t *reply, const char *part, int plan, int other);
