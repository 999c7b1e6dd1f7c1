/* The half of message.h that carries reports. */
#include "measure/pool/message.h"

#include <math.h>
#include <string.h>

/* What only a command's has: for each contestant, the time of a run and its metrics. */
static json_t *write_runs(const Measurement *result) {
    json_t *runs = json_array();
    for (int i = 0; i < MAX_CONTESTANTS && result->metrics.count; i++)
        json_array_append_new(
            runs, json_pack("[fo?]", result->run_seconds[i], measurement_metrics(result, i)));
    return runs;
}

static json_t *write_measurement(const Measurement *result) {
    if (!result->status)
        return json_null();
    json_t *seconds = json_array();
    for (int i = 0; i < MAX_CONTESTANTS && measurement_ok(result) && result->seconds[i][0] > 0;
         i++) {
        json_t *samples = json_array();
        for (int round = 0; round < MIN(result->rounds, MAX_ROUNDS); round++)
            json_array_append_new(samples, json_real(result->seconds[i][round]));
        json_array_append_new(seconds, samples);
    }
    return json_pack("{ss sb so so si sb so sf sf}", "status", status_name(result->status),
                     "has_costs", result->has_costs, "runs", write_runs(result), "message",
                     text_or_null(result->message), "disturbed", result->disturbed, "busy",
                     result->busy, "seconds", seconds, "gflops",
                     isfinite(result->gflops) ? result->gflops : 0, "gbytes",
                     isfinite(result->gbytes) ? result->gbytes : 0);
}

json_t *message_write_report(const Report *report) {
    json_t *results = json_array();
    for (int i = 0; i < report->done; i++)
        json_array_append_new(results, write_measurement(&report->results[i]));
    return json_pack(
        "{so so so so so so si sf sf sf}", "baseline", write_measurement(&report->baseline),
        "peaks", write_measurement(&report->peaks), "race", write_measurement(&report->race),
        "results", results, "compiler", text_or_null(report->compiler), "failure",
        text_or_null(report->failure), "builds", report->builds, "seconds", report->seconds,
        "setup_seconds", report->setup_seconds, "build_seconds", report->build_seconds);
}

static bool is_duration(double seconds) {
    return seconds >= 0 && seconds < 1e7;
}

static bool read_samples(json_t *seconds, int contestants, Measurement *result) {
    size_t rounds = contestants ? json_array_size(json_array_get(seconds, 0)) : 0;
    if (contestants > MAX_CONTESTANTS || rounds > MAX_ROUNDS || (contestants && !rounds))
        return false;
    result->rounds = (int)rounds;
    for (int i = 0; i < contestants; i++) {
        for (size_t round = 0; round < rounds; round++) {
            double sample = json_number_value(json_array_get(json_array_get(seconds, i), round));
            if (result->has_costs ? sample <= 0 : sample < 1e-15 || !is_duration(sample))
                return false;
            result->seconds[i][round] = sample;
        }
    }
    return true;
}

static bool read_runs(json_t *runs, Measurement *result) {
    for (size_t i = 0; i < MIN(json_array_size(runs), MAX_CONTESTANTS); i++) {
        json_t *metrics;
        if (json_unpack(json_array_get(runs, i), "[Fo]", &result->run_seconds[i], &metrics) != 0 ||
            !is_duration(result->run_seconds[i]) ||
            !(json_is_null(metrics) || are_metrics(metrics)))
            return false;
        measurement_set_metrics(result, (int)i, metrics);
    }
    return true;
}

/* If it is ok, it must have the times of so many contestants. */
static bool read_measurement(json_t *json, int contestants, Measurement *result) {
    const char *status, *message;
    json_t *seconds;
    if (json_is_null(json))
        return true;
    if (json_unpack(json, "{ss ss si s?b so sF sF}", "status", &status, "message", &message,
                    "disturbed", &result->disturbed, "busy", &result->busy, "seconds", &seconds,
                    "gflops", &result->gflops, "gbytes", &result->gbytes) != 0 ||
        !(result->status = status_from_name(status)))
        return false;
    result->disturbed = CLAMP(result->disturbed, 0, INT16_MAX);
    copy_text(result->message, sizeof result->message, message);
    result->has_costs = json_is_true(json_object_get(json, "has_costs"));
    return read_runs(json_object_get(json, "runs"), result) &&
           (!measurement_ok(result) || read_samples(seconds, contestants, result));
}

static bool read_measurements(json_t *json, Order *order) {
    Report *report = &order->report;
    json_t *results = json_object_get(json, "results");
    if (json_array_size(results) > (size_t)order->count)
        return false;
    int racers = 1;
    for (; report->done < (int)json_array_size(results); report->done++) {
        Measurement *result = &report->results[report->done];
        if (!read_measurement(json_array_get(results, report->done),
                              order->kind == ORDER_TRIALS ? 2 : 0, result) ||
            !result->status)
            return false;
        racers += measurement_ok(result);
    }
    bool is_race = order->kind == ORDER_HEAT || order->kind == ORDER_FINAL;
    return read_measurement(json_object_get(json, "baseline"), order->kind == ORDER_DEFAULT,
                            &report->baseline) &&
           read_measurement(json_object_get(json, "peaks"), 0, &report->peaks) &&
           (!is_race || read_measurement(json_object_get(json, "race"), racers, &report->race));
}

/* Which schedule was to blame is not known, so all of them fail. */
static void abandon(Order *order, int deliveries) {
    Report *report = &order->report;
    Measurement lost = measurement_failure(
        STATUS_ABANDONED, "its batch was given to %d workers, and each died or fell silent",
        deliveries);
    if (order->kind == ORDER_DEFAULT)
        report->baseline = lost;
    else if (order->kind != ORDER_TRIALS)
        report->race = lost;
    for (; order->kind == ORDER_TRIALS && report->done < order->count; report->done++)
        report->results[report->done] = lost;
}

bool message_read_report(json_t *answer, Order *order, GError **error) {
    Report *report = &order->report;
    json_t *json = json_object_get(answer, "report");
    const char *compiler, *failure;
    int deliveries;
    memset(report, 0, sizeof *report);
    if (json_unpack(answer, "{si}", "abandoned", &deliveries) == 0) {
        abandon(order, deliveries);
        return true;
    }
    if (json_unpack(json, "{ss ss si sF sF sF}", "compiler", &compiler, "failure", &failure,
                    "builds", &report->builds, "seconds", &report->seconds, "setup_seconds",
                    &report->setup_seconds, "build_seconds", &report->build_seconds) != 0 ||
        !is_duration(report->seconds) || !is_duration(report->setup_seconds) ||
        !is_duration(report->build_seconds) || !read_measurements(json, order)) {
        memset(report, 0, sizeof *report);
        return fail(error, HONE_INPUT, "a worker's answer is malformed");
    }
    copy_text(report->compiler, sizeof report->compiler, compiler);
    copy_text(report->failure, sizeof report->failure, failure);
    return true;
}
