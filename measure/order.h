/* An order: a piece of measuring that stands alone, so that any machine of the target can do it. */
#pragma once

#include "measure/clock.h"
#include "measure/runner.h"

typedef enum {
    ORDER_DEFAULT, /* time the baseline alone */
    ORDER_TRIALS,  /* check each schedule, and time it in turn with the anchor */
    ORDER_HEAT,    /* race schedules that have had their trials */
    ORDER_FINAL,   /* build them in the form that ships, check them afresh and race them */
    ORDER_KIND_LIMIT,
} OrderKind;

enum { LARGEST_ORDER = 32 };

/* Starts as zeros. A measurement that was not taken has an empty status. */
typedef struct {
    Measurement baseline; /* if it failed, nothing else was done */
    Measurement peaks;
    /* The default, and then each schedule whose result is ok. */
    Measurement race;
    /* In a trial the schedule is contestant 1. Before a race these only say whether it may run. */
    Measurement results[LARGEST_ORDER];
    int done; /* how many of them are filled in */

    char compiler[256];
    char failure[1024]; /* why the workload cannot be measured, if it cannot */
    int builds;         /* those of the schedules that were not in the cache */
    double seconds;
    double setup_seconds; /* of turning to the workload; 0 if there was no need */
    double build_seconds; /* of a build on each core at once; 0 if there was none */
} Report;

typedef struct Order Order;
struct Order {
    OrderKind kind;
    Schedule baseline; /* the default schedule, of the same problem as the others */
    /* A quicker schedule to take turns with, and its time over the default's; 0 if there is none.
     * Contestant 0 of every result then has the default's times as the anchor's imply them. */
    Schedule anchor;
    double anchor_cost;
    bool cold;
    bool wants_peaks;
    int count;
    Schedule schedules[LARGEST_ORDER];
    RacePlan plan; /* of a heat or a final */
    double best;   /* for trials: the least time known, over the default's */
    Report report;

    /* These two do not travel. The order is cut short at the deadline, if it has one. The listener
     * is told once the default works, and then after each trial. */
    int64_t deadline;
    bool (*listener)(Order *order, GError **error);
};
