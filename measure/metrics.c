/* The part of measurement.h that keeps a command's metrics. */
#include "measure/measurement.h"

#include <string.h>

/* Every whole number up to this is exact in a double. */
static const double EXACT_INTEGERS = 0x1p53;

/* -1 if it is new and there is no room. */
static int find_metric(Metrics *metrics, const char *name) {
    int at = 0;
    while (at < metrics->count && strcmp(metrics->names[at], name) != 0)
        at++;
    if (at == MAX_METRICS)
        return -1;
    if (at == metrics->count)
        copy_text(metrics->names[metrics->count++], METRIC_NAME_BYTES, name);
    return at;
}

void measurement_set_metrics(Measurement *measurement, int contestant, const json_t *values) {
    Metrics *metrics = &measurement->metrics;
    const char *name;
    json_t *value;
    metrics->present[contestant] = 0;
    json_object_foreach((json_t *)values, name, value) {
        int at = json_is_number(value) ? find_metric(metrics, name) : -1;
        if (at < 0)
            continue;
        metrics->present[contestant] |= 1U << at;
        metrics->values[contestant][at] = json_number_value(value);
    }
}

json_t *measurement_metrics(const Measurement *measurement, int contestant) {
    const Metrics *metrics = &measurement->metrics;
    contestant = measurement_ok(measurement) ? contestant : 0;
    json_t *values = metrics->present[contestant] ? json_object() : NULL;
    for (int at = 0; at < MIN(metrics->count, MAX_METRICS); at++) {
        double value = metrics->values[contestant][at];
        bool whole = value == trunc(value) && fabs(value) <= EXACT_INTEGERS;
        if (metrics->present[contestant] >> at & 1)
            json_object_set_new(values, metrics->names[at],
                                whole ? json_integer((json_int_t)value) : json_real(value));
    }
    return values;
}

Measurement measurement_within(const Measurement *measurement, int contestant, const Goal *goal) {
    g_autoptr(json_t) metrics = measurement_metrics(measurement, contestant);
    g_autofree char *breach = measurement_ok(measurement) ? goal_breach(goal, metrics) : NULL;
    if (!breach)
        return *measurement;
    Measurement failure = measurement_failure(STATUS_OVER_LIMIT, "%s", breach);
    failure.culprit = contestant;
    measurement_set_metrics(&failure, 0, metrics);
    return failure;
}
