/* The plans of whole models, as they were raced. */
#pragma once

#include "db/db.h"

/* One plan, timed end to end in turn with the untuned one. */
typedef struct {
    const char *model;   /* a digest of its graph and sizes */
    const char *weights; /* a digest of its constants; NULL unless the plan rounds */
    const char *input;   /* the model's file, as the user named it */
    const char *target;
    int threads;
    int64_t job;
    const char *compiler;

    /* "won": it may ship. "lost": a plan that rounds no more was faster. "over_limit": its error
     * was above the job's --max-error, and it ships only under a wider one. */
    const char *status;
    const char *kind; /* "untuned", "tuned" or "rounded" */

    /* {kernels: [{workload, template, knobs, threads, ...}], decisions: {chains: {NAME: ROWS},
     * precision: {NAME: FORMAT}, calibration: ...}}. It may take some megabytes. */
    json_t *plan;

    double seconds, speedup;
    double noise; /* the relative standard error of `speedup`; NAN if unknown */
    bool busy;

    /* NAN, and 0 samples, unless the plan rounds. */
    double error;       /* the worst of any output on any sample */
    double error_bound; /* the least --max-error that it meets, with a margin for other inputs */
    double top1;        /* the share of rows of scores whose greatest stays; NAN without scores */
    int samples;        /* that were kept from the search */
} PlanRecord;

/* As a TrialVisitor. */
typedef bool PlanVisitor(void *context, const PlanRecord *record);

/* Commits the record at once. Fails if the plan's text is longer than a line of an export may be.
 * Numbers within the plan are kept to 15 significant digits, which is all of an f32. */
bool db_add_plan(Db *db, const PlanRecord *record, GError **error);

/* Newest first. A NULL model or target, or 0 threads, matches any. Records may share their
 * calibration, so a visitor may keep a reference to a plan, but must not change its calibration. */
bool db_each_plan(Db *db, const char *model, const char *target, int threads, PlanVisitor *visit,
                  void *context, GError **error);
