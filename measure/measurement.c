#include "measure/measurement.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const NAMES[STATUS_LIMIT] = {
    "",      "ok",      "build_error", "wrong",     "uncheckable", "overrun", "changed_input",
    "crash", "timeout", "abandoned",   "no_metric", "over_limit"};

/* What a stall, a lack of memory or a kill leaves in the message. */
static const struct {
    Status status;
    const char *words;
} TRANSIENT[] = {{STATUS_TIMEOUT, ""},
                 {STATUS_ABANDONED, ""},
                 {STATUS_CRASH, "Killed"},
                 {STATUS_CRASH, "Terminated"},
                 {STATUS_CRASH, "no memory for"},
                 {STATUS_BUILD_ERROR, "Killed"},
                 {STATUS_BUILD_ERROR, "out of memory"},
                 {STATUS_BUILD_ERROR, "Cannot allocate memory"},
                 {STATUS_BUILD_ERROR, "temporarily unavailable"},
                 {STATUS_BUILD_ERROR, "the compiler took more than"},
                 {STATUS_BUILD_ERROR, "the compiler failed without a message"}};

const char *status_name(Status status) {
    return NAMES[status];
}

Status status_from_name(const char *name) {
    Status status = STATUS_LIMIT - 1;
    while (status > STATUS_NONE && g_strcmp0(NAMES[status], name) != 0)
        status--;
    return status;
}

Measurement measurement_failure(Status status, const char *format, ...) {
    Measurement result = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    copy_text(result.message, sizeof result.message, message);
    return result;
}

bool failure_is_transient(Status status, const char *message) {
    for (size_t i = 0; i < G_N_ELEMENTS(TRANSIENT); i++)
        if (TRANSIENT[i].status == status && strstr(message ? message : "", TRANSIENT[i].words))
            return true;
    return false;
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

double median(double *values, int count) {
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double measurement_seconds(const Measurement *measurement, int contestant) {
    if (measurement->has_costs) {
        g_autoptr(json_t) metrics = measurement_metrics(measurement, contestant);
        return row_number(metrics, TIME_METRIC);
    }
    double times[MAX_ROUNDS];
    memcpy(times, measurement->seconds[contestant], sizeof times);
    return median(times, measurement->rounds);
}

double measurement_ratio(const Measurement *measurement, int contestant, int other) {
    double ratios[MAX_ROUNDS] = {0};
    for (int i = 0; i < measurement->rounds; i++)
        ratios[i] = measurement->seconds[contestant][i] / measurement->seconds[other][i];
    return median(ratios, measurement->rounds);
}

/* The median deviation ignores a hiccup, as the median ratio does, but needs a few rounds. */
double measurement_noise(const Measurement *measurement, int contestant) {
    enum { ROUNDS_FOR_MEDIAN = 5 };
    /* For normal noise: a standard deviation over each kind of deviation, and the error of a median
     * over that of a mean. */
    static const double OVER_MEDIAN = 1.4826, OVER_MEAN = 1.2533, MEDIAN_ERROR = 1.2533;
    int rounds = measurement->rounds;
    if (contestant == 0 || rounds < 2)
        return contestant == 0 ? 0 : NAN;
    double ratio = measurement_ratio(measurement, contestant, 0), deviations[MAX_ROUNDS], sum = 0;
    for (int i = 0; i < rounds; i++)
        sum += deviations[i] =
            fabs(log(measurement->seconds[contestant][i] / measurement->seconds[0][i] / ratio));
    double spread = rounds < ROUNDS_FOR_MEDIAN ? OVER_MEAN * sum / (rounds - 1)
                                               : OVER_MEDIAN * median(deviations, rounds);
    return MEDIAN_ERROR * spread / sqrt(rounds);
}

bool measurement_clearly_beats(const Measurement *result, int challenger, int holder) {
    int wins = 0;
    for (int round = 0; round < result->rounds; round++)
        wins += result->seconds[challenger][round] < result->seconds[holder][round];
    double margin = result->busy || 4 * result->disturbed > result->rounds ? 2 : 1;
    return wins == result->rounds || 2 * wins > result->rounds + margin * sqrt(result->rounds);
}

void copy_text(char *to, size_t size, const char *text) {
    const char *end;
    g_utf8_validate(text, (gssize)strnlen(text, size - 1), &end);
    memmove(to, text, end - text);
    to[end - text] = '\0';
}
