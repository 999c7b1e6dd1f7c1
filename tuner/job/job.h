/* A tuning job: shares a budget between the workloads of some inputs, and records all it finds. */
#pragma once

#include "compiler/program.h"
#include "measure/workers.h"

typedef struct {
    const char *name;
    const GArray *tasks;      /* of Task */
    const Program *program;   /* NULL unless it is a model */
    const GPtrArray *samples; /* of Sample, for --max-error; else NULL */
} JobInput;

/* Every input is tuned for each of a job's settings. */
typedef struct {
    const Target *target;
    int threads;
    const JobInput *inputs; /* with their tasks as that target sees them */
} JobSetting;

typedef struct {
    const JobSetting *settings;
    int setting_count, input_count;
    Workers *workers;         /* NULL to measure on this machine, which is then the only target */
    const char *strategy;     /* NULL for the default */
    const char *const *tries; /* settings to measure first, ending with NULL; may be NULL */
    uint64_t seed;
    double max_error; /* 0 to round nothing */
    /* With neither limit, the job ends when every workload has stopped improving. */
    int64_t started; /* on the monotonic clock, in microseconds */
    double seconds;  /* from then; 0 for no limit */
    int64_t trials;  /* 0 for no limit */
    const char *db_path;
    const json_t *command; /* kept in the records */
    const Observer *observer;
} JobOptions;

/* Returns the summary, which comes together with an error if the job began but did not finish. */
json_t *job_run(const JobOptions *options, GError **error);
