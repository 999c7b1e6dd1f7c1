/* The race inside a model. The model is built several times, and every knob of its plan takes
 * another value in each build. The steps' own times then say which value each knob should have,
 * so one contest settles them all. */
#pragma once

#include "compiler/plan/plan.h"

enum { MOST_RUNNERS_UP = 2 };

/* What a job has found for one of the model's tasks. */
typedef struct {
    Workload workload;
    double seconds; /* of a call, alone */
    Schedule runners_up[MOST_RUNNERS_UP];
    int count;
} Finalists;

/* Of Plan, all distinct, with those that matter most first. `finalists` is of Finalists. */
GPtrArray *lineup_plans(const Program *program, const Plan *bests, const GArray *finalists);

/* Takes each knob's value from the plan in which its part was fastest, by the contest's reply. */
Plan *lineup_combine(const Program *program, const GPtrArray *plans, const GArray *finalists,
                     const json_t *reply);

/* A copy of the plan in which each kernel has its default. */
Plan *plan_untuned(const Plan *bests);

/* A copy in which each has all the threads. */
Plan *plan_with_all_threads(const Plan *plan);
