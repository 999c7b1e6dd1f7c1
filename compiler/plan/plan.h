/* A plan: all that is decided about a program before it is compiled, as data. */
#pragma once

#include "compiler/program.h"
#include "schedules/schedule.h"

typedef enum { SOURCE_TUNED, SOURCE_NEAREST, SOURCE_DEFAULT } ScheduleSource;

/* The schedule of one kernel, and where it came from. */
typedef struct {
    Schedule schedule;
    ScheduleSource source;
    bool stale;        /* measured with another compiler or version of the template */
    bool default_only; /* a job measured its default, and nothing else */
    bool dethroned;    /* the best lost to the default inside the model, and this is the default */
    int threads;       /* if it gets fewer than the plan has; else 0 */
    char *note; /* what else the user should know, such as why a record did not apply; or NULL */
} Choice;

typedef struct {
    const Target *target; /* borrowed */
    int threads;
    GHashTable *choices; /* from a workload's text */
    json_t *decisions;   /* those above a layer, in sections: see chains.h and precision.h */
    double error;        /* as measured, if a bound on it was asked for; else NAN */
} Plan;

/* Has no choices yet. */
Plan *plan_new(const Target *target, int threads);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Without the notes. */
Plan *plan_copy(const Plan *plan);

/* Whether they give the same code. */
bool plans_equal(const Plan *a, const Plan *b);
bool choices_equal(const Choice *a, const Choice *b);

/* Takes the choice's note. Replaces any choice for the same workload. */
Choice *plan_set(Plan *plan, Choice choice);
Choice *plan_find(const Plan *plan, const Workload *workload);

/* Gives the default to each kernel that has no choice. Then the sizes of a layer that are not tuned
 * pack their weights as the others do where they can, since each packing is a copy in memory. */
void plan_complete(Plan *plan, const Program *program);

Plan *plan_default(const Program *program, const Target *target, int threads);

const char *schedule_source_name(ScheduleSource source);
