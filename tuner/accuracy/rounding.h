/* The search for the fastest precisions within a bound on the error. */
#pragma once

#include "tuner/accuracy/gauge.h"

typedef struct {
    json_t *decisions;
    Accuracy accuracy; /* confirmed with default schedules */
} Rounding;

/* Of Rounding: the one that suits the bound, any that missed it on the way, and if there is time,
 * those for a tighter and a wider bound. Empty if no format is faster. */
GArray *rounding_search(const Venue *venue, Gauge *gauge, double max_error, double seconds,
                        GError **error);
