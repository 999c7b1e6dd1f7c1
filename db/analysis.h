/* What the trials add up to, for explanations and reports. Tasks and filters are as in query.h. */
#pragma once

#include "db/sql.h"

/* The limits of a task's target and threads: {gflops, gbytes, busy, probe_gflops}, where `gflops`
 * is above the probe's if a winner has proved that too low. Empty if none were measured. */
json_t *db_peak(Db *db, const json_t *task, GError **error);

/* The default's trial in the version of a best's template; empty if there is none. */
json_t *db_default_trial(Db *db, const json_t *best, GError **error);

/* The fastest schedules of a best's task other than its own, each averaged over its trials:
 * {template, knobs, seconds, gflops, speedup, trials, busy, metrics}. */
json_t *db_runners_up(Db *db, const json_t *best, int limit, GError **error);

/* For each value of each knob among the good trials of a best's task and template: {knob, value,
 * trials, and the mean, mean `square` and `top` of their speeds}, in order of knob and value. */
json_t *db_knob_speeds(Db *db, const json_t *best, GError **error);

/* {status, cause, trials, workloads, example}, commonest first. */
json_t *db_failures(Db *db, const json_t *filter, int limit, GError **error);

/* For each input, target and thread count, its workloads as its latest job knew them: {job, input,
 * workload, target, threads, count}, with the `seconds`, `speedup`, `metrics` and `busy` of their
 * bests. */
json_t *db_layers(Db *db, const json_t *filter, GError **error);

typedef struct {
    double x, y;
} Point;

/* How a search went. Points are a trial's number and its speed-up; for TVM, which has no default
 * schedule, that is over the first good trial. */
typedef struct {
    json_t *task;
    int64_t trials, busy;
    GArray *records; /* of Point: each trial that beat all before it */
    GArray *sample;  /* of Point: good trials, thinned evenly */
    int64_t stride;
    double first_seconds;
} Curve;

typedef struct {
    GPtrArray *curves; /* of Curve, in the order of their tasks */
    Curve *forecasts;  /* its sample holds the predicted and the measured speed-up of trials */
    int64_t trials, failures;
} Survey;

/* Reads the trials once, in memory that follows the number of tasks. */
bool db_survey(Db *db, const json_t *filter, Survey *survey, GError **error);
void survey_clear(Survey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)
