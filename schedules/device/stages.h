/* A formula as the arrays that a device computes whole, one kernel after another. */
#pragma once

#include "schedules/nest/pipeline.h"

typedef struct {
    int product_order;              /* as in a Structure */
    bool unrolls;                   /* short sums and windows are written out */
    bool copies;                    /* padded arrays and halves are first copied as plain floats */
    bool inlines[PLACEMENT_LEVELS]; /* by distance from the outputs */
} Rewrites;

typedef struct {
    const char *name;
    Value *result;
    Nest nest; /* simplified, and never a sum of halves */
} WholeStage;

typedef struct {
    Pipeline *pipeline;
    Rewrites met; /* those that made a difference */
    int count;
    WholeStage *stages;
    const WholeStage *lead; /* has the most work */
} Stages;

/* They live in the formula's interner. */
Stages *stages_new(const Formula *formula, const Rewrites *rewrites);
void stages_free(Stages *stages);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stages, stages_free)

/* A stage that no formula has, which the caller clears. */
WholeStage whole_stage(const char *name, Value *result, const Nest *nest);

/* Whether the knobs shape it too. */
bool stage_is_like(const WholeStage *stage, const WholeStage *lead);

/* The operations of one and of all, and the elements of those that are no operands. */
double stage_work(const Stages *stages, const WholeStage *stage);
double stages_work(const Stages *stages);
double stages_elements(const Stages *stages);
