/* Races in this process, for `hone bench`, whose code is the user's own to run. */
#pragma once

#include "base/observer.h"

typedef struct {
    double median, low, high; /* seconds for one run; low and high are the 10th and 90th centiles */
    int64_t runs;
} Timing;

typedef struct {
    bool (*run)(void *context, GError **error);
    void *context;
    Timing timing; /* set by time_in_turn */
} Contestant;

/* Takes about `budget` seconds in all, but at least one run to warm up and three turns each. */
bool time_in_turn(Contestant *contestants, int count, double budget, const Observer *observer,
                  GError **error);
