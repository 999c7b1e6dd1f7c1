/* Finding the plan of a whole model that a job has raced. */
#pragma once

#include "compiler/program.h"
#include "db/plans.h"

/* What a plan that rounds is tied to besides program_digest: a digest of the model's files and its
 * graph. */
char *weights_digest(const Program *program, GError **error);

/* As db_each_plan, for the last record of each set of precisions for those weights. */
bool each_rounded_plan(Db *records, const char *model, const char *weights, const Target *target,
                       int threads, PlanVisitor *visit, void *context, GError **error);

/* Whether a rounded plan may ship under that --max-error. */
bool plan_is_within(const PlanRecord *record, double max_error);

typedef struct {
    json_t *plan; /* as stored.h has it; NULL if there is none */
    double speedup;
    double error; /* 0 unless it rounds */
} RacedPlan;

void raced_plan_clear(RacedPlan *raced);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RacedPlan, raced_plan_clear)

/* The last plan that won and rounds nothing. */
bool raced_plan_find(const Program *program, const Target *target, int threads, Db *records,
                     RacedPlan *raced, GError **error);

/* Replaces that with the fastest plan within the bound, if it is faster. If none is, it says why.
 */
bool raced_plan_find_rounded(const Program *program, const Target *target, int threads, Db *records,
                             double max_error, const Observer *observer, RacedPlan *raced,
                             GError **error);
