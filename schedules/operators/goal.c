#include "schedules/operators/goal.h"

#include <math.h>
#include <string.h>

/* Beyond these a ratio bends, so that values of zero or less keep their order. */
static const double LEAST_RATIO = 1e-12, FURTHEST = 1e100;

bool are_metrics(const json_t *value) {
    const char *name;
    json_t *number;
    json_object_foreach((json_t *)value, name, number) {
        if (!*name || name[strspn(name, METRIC_CHARACTERS)] || !json_is_number(number))
            return false;
    }
    return json_is_object(value);
}

bool goal_is_time(const Goal *goal) {
    return !goal || (!goal->maximize && strcmp(goal->metric, TIME_METRIC) == 0);
}

static double excess_over(const Limit *limit, const json_t *metrics) {
    double past = row_number(metrics, limit->metric) - limit->bound;
    past = limit->is_floor ? -past : past;
    return past > 0 ? past / (fabs(limit->bound) ?: 1) : 0;
}

double goal_excess(const Goal *goal, const json_t *metrics) {
    double excess = 0;
    for (guint i = 0; goal && i < goal->limits->len; i++)
        excess += excess_over(&g_array_index(goal->limits, Limit, i), metrics);
    return excess;
}

char *goal_breach(const Goal *goal, const json_t *metrics) {
    for (guint i = 0; goal && i < goal->limits->len; i++) {
        const Limit *limit = &g_array_index(goal->limits, Limit, i);
        if (excess_over(limit, metrics) > 0)
            return g_strdup_printf("%s is %.9g, and must be at %s %.9g", limit->metric,
                                   row_number(metrics, limit->metric),
                                   limit->is_floor ? "least" : "most", limit->bound);
    }
    return NULL;
}

double goal_cost(const Goal *goal, double value, double default_value) {
    if (goal_is_time(goal))
        return value;
    double knee = default_value > 0 ? LEAST_RATIO : 1;
    double ratio = default_value > 0 ? value / default_value
                                     : 1 + (value - default_value) / (-default_value ?: 1);
    ratio = CLAMP(ratio, -FURTHEST, FURTHEST);
    ratio = ratio >= knee ? ratio : knee / (2 - ratio / knee);
    return goal->maximize ? 1 / ratio : ratio;
}
