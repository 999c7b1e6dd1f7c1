/* The whole models of a job: their plans are raced once their layers are tuned. */
#pragma once

#include "db/plans.h"
#include "tuner/accuracy/rounding.h"
#include "tuner/job/state.h"

/* The model as it is written, or as it is rounded. */
typedef struct {
    const Program *program; /* NULL if there is no such form */
    const GArray *tasks;
    const json_t *decisions; /* that it was read with; may be NULL */
} Form;

/* One model at one platform. */
typedef struct {
    const JobInput *input;
    Platform *platform;
    Venue venue;
    Form exact, rounded;
    bool has_plans; /* a lone kernel has had its race already, and is only timed */
    char *digest;

    /* With --max-error. The rounded form points into these. */
    char *weights;
    Gauge *gauge;
    GArray *roundings;
    const Rounding *rounding;
    Program *rounded_program;
    GArray *rounded_tasks;

    /* What `compile` would ship. */
    const char *winner; /* its kind; NULL until there is one */
    double untuned_seconds, speedup;
    Accuracy accuracy; /* if it is rounded */
} Model;

/* A plan in an end-to-end race, whose first is the untuned one. */
typedef struct {
    json_t *plan;
    const char *kind;
    bool is_rounded;
    Accuracy accuracy;
} Contender;

/* models.c */

void models_open(Job *job);
void model_free(void *model);

/* NULL unless the input is a model. */
Model *job_find_model(const Job *job, const JobInput *input, const Platform *platform);

/* The sum over its tasks of the default's time, or the best's; 0 unless all are measured. */
double tasks_seconds(const Job *job, const GArray *tasks, const Platform *platform, bool tuned);

/* The time to keep back for their races; 0 if the budget cannot spare even the last of them. */
double models_seconds(const Job *job);

/* What the race inside a model, or that of whole plans, should take. */
double inner_race_seconds(const Job *job, const Model *model);
double last_race_seconds(const Job *job, const Model *model);

/* model_races.c */

/* A race that cannot be held is reported, and fails nothing. */
bool models_race(Job *job, GError **error);

/* model_records.c */

/* `record` has the times, and the compiler that they are of. */
bool record_contender(const Job *job, const Model *model, const Contender *contender,
                      const char *status, PlanRecord record, GError **error);

/* `index` is its place in the contest that gave the reply. */
bool record_plan(const Job *job, Model *model, const Contender *entrant, const char *status,
                 const json_t *reply, int index, GError **error);

/* Makes the model's winner any recorded plan within --max-error that is faster still, such as one
 * for a tighter bound or of an earlier job, since `compile` would take that. */
bool recall_rounded_winner(const Job *job, Model *model, GError **error);

/* model_rounding.c */

/* Searches for each model's precisions, and adds the tasks of the rounded models to the job. */
bool models_round(Job *job, GError **error);
