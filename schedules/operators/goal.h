/* What is asked of a workload that reports metrics: an objective, and limits on the others. */
#pragma once

#include "base/json.h"

/* The metric that every run has. */
#define TIME_METRIC "seconds"

/* The bytes of a name. */
#define METRIC_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-/"

typedef struct {
    const char *metric;
    double bound;
    bool is_floor; /* the metric must be at least the bound, rather than at most */
} Limit;

typedef struct {
    const char *metric;
    bool maximize;
    GArray *limits; /* of Limit */
} Goal;

/* Whether it is an object of numbers, with such names. */
bool are_metrics(const json_t *value);

/* These three take NULL for the goal of a kernel, which is time without limits. */
bool goal_is_time(const Goal *goal);

/* How far the metrics lie past the limits, as a share of each bound; 0 if they are within them. */
double goal_excess(const Goal *goal, const json_t *metrics);

/* The first limit that they break, in words; or NULL. */
char *goal_breach(const Goal *goal, const json_t *metrics);

/* A positive number that is lower for a better value of the objective. A time is its own cost. Any
 * other is 1 at the default's value, and the plain ratio to that wherever both are positive. */
double goal_cost(const Goal *goal, double value, double default_value);
