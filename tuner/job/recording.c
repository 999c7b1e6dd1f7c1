/* Telling the records and the user what has been measured. */
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

enum { MAX_CAUSES = 100 };

static void trial_clear(Trial *trial) {
    json_decref(trial->knobs);
    json_decref(trial->metrics);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_clear)
static Trial trial_of(const Batch *batch, Entry entry, const Measurement *result, int contestant) {
    const Tuning *tuning = batch->tuning;
    const char *compiler = batch->order.report.compiler;
    bool ok = measurement_ok(result);
    return (Trial){.key = tuning_key(tuning),
                   .flops = workload_flops(&tuning->problem.workload),
                   .bytes = workload_bytes(&tuning->problem.workload),
                   .template = template_name(entry.search->template),
                   .template_version = entry.search->version,
                   .knobs = config_to_json(entry.search->space, &entry.config),
                   .compiler = *compiler ? compiler : tuning->compiler,
                   .flags = tuning->flags,
                   .job = batch->job->id,
                   .cold = tuning->cold,
                   .status = status_name(result->status),
                   .message = ok ? NULL : result->message,
                   .seconds = ok ? measurement_seconds(result, contestant) : NAN,
                   .speedup = ok ? 1 / measurement_ratio(result, contestant, 0) : NAN,
                   .predicted = NAN,
                   .noise = ok ? measurement_noise(result, contestant) : NAN,
                   .busy = ok && result->busy,
                   .samples = result->seconds[contestant],
                   .metrics = measurement_metrics(result, contestant),
                   .sample_count = ok && !result->has_costs ? result->rounds : 0};
}

/* Failures share a cause when their messages differ only in numbers. */
static void count_failure(Job *job, const Measurement *result) {
    const char *start = strstr(result->message, "error: ");
    start = start ? start : result->message;
    g_autofree char *line = g_strndup(start, strcspn(start, "\n"));
    g_autoptr(GRegex) number = g_regex_new("-?\\d[\\d.e+-]*", 0, 0, NULL);
    g_autofree char *pattern = g_regex_replace_literal(number, line, -1, 0, "", 0, NULL);
    g_autofree char *key = g_strconcat(status_name(result->status), pattern, NULL);
    const char *name =
        json_object_get(job->failures, key) || json_object_size(job->failures) < MAX_CAUSES
            ? key
            : status_name(result->status);
    if (!json_object_get(job->failures, name))
        json_object_set_new(job->failures, name,
                            json_pack("{ss ss si}", "status", status_name(result->status),
                                      "message", line, "count", 0));
    json_t *count = json_object_get(json_object_get(job->failures, name), "count");
    json_integer_set(count, json_integer_value(count) + 1);
}

bool record_trial(const Batch *batch, Entry entry, Reason reason, const Measurement *result,
                  int contestant, GError **error) {
    Job *job = batch->job;
    g_auto(Trial) trial = trial_of(batch, entry, result, contestant);
    trial.predicted = 1 / reason.predicted;
    trial.chosen_by = reason.chosen_by;
    if (!db_add_trial(job->db, &trial, error))
        return false;
    g_hash_table_add(entry.search->stored, g_memdup2(&entry.config, sizeof entry.config));
    entry.search->trials++;
    if (!measurement_ok(result))
        count_failure(job, result);
    job->trials++;
    batch->tuning->trials++;
    return true;
}

bool record_quiet_trial(const Batch *batch, Entry entry, const Measurement *result, int contestant,
                        GError **error) {
    g_auto(Trial) trial = trial_of(batch, entry, result, contestant);
    return db_replace_busy_trial(batch->job->db, &trial, error);
}

/* Load stretches a race's times far more than its ratios, so a busy race gives only the ratio. */
bool record_best(const Batch *batch, Entry entry, const Measurement *result, int contestant,
                 GError **error) {
    Tuning *tuning = batch->tuning;
    g_auto(Trial) trial = trial_of(batch, entry, result, contestant);
    if (!result->has_costs) {
        tuning_time_default(tuning, trial.seconds * trial.speedup, trial.busy);
        trial.seconds = tuning->default_seconds / trial.speedup;
        if (trial.metrics)
            json_object_set_new(trial.metrics, TIME_METRIC, json_real(trial.seconds));
    }
    bool set = db_set_best(batch->job->db, &trial, error);
    if (trial.busy && tuning->champion_is_quiet && entries_equal(&entry, &tuning->champion))
        return set;
    tuning->champion = entry;
    tuning->champion.cost = 1 / trial.speedup;
    tuning->champion_is_quiet = !trial.busy;
    tuning->champion_is_busy = trial.busy;
    json_decref(tuning->champion_metrics);
    tuning->champion_metrics = json_incref(trial.metrics);
    return set;
}

int64_t job_trials_left(const Job *job) {
    return job->most_trials ? job->most_trials - job->trials - job->awaited : INT64_MAX;
}
