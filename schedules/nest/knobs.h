/* The knobs of a nest. A few set its structure; one set tiles each lead and the stages like it; and
 * the run-time ones block the first lead's root. All else stays as the variant's plan has it. */
#pragma once

#include "schedules/nest/study.h"

enum { SHAPE_BLOCKS = 5, DOMAIN_BLOCKS = 2 };

/* Those of a lead, in order. The second has only those before SECOND_AXIS. */
enum {
    VECTOR_AXIS,
    VECTOR_BITS,
    VECTORS,
    ROW_AXIS,
    ROWS,
    PACK,
    SECOND_AXIS,
    SECOND_ROWS,
    STREAM,
    TILE_ROLES
};

typedef enum {
    KNOB_PRODUCT_ORDER,
    KNOB_UNROLL,
    KNOB_SHUFFLE,
    KNOB_PLACE,
    KNOB_TILE = KNOB_PLACE + PLACEMENT_LEVELS,
    KNOB_BLOCK = KNOB_TILE + TILE_ROLES + SECOND_AXIS,
    KNOB_SUM_BLOCK = KNOB_BLOCK + SHAPE_BLOCKS,
    KNOB_INNER = KNOB_SUM_BLOCK + DOMAIN_BLOCKS,
    KNOB_PARTS,
    KNOB_PREFETCH,
    KNOB_AHEAD,
    KNOB_ROLES,
} Role;

/* The role of the knob for a root's tiles along an axis; KNOB_ROLES if it has none. */
Role block_role(const Stage *root, int axis);

typedef struct {
    int64_t of[KNOB_ROLES];
} Values;

/* A space has only the knobs that mean something to its nest. */
typedef struct {
    Study *study;
    int knobs[KNOB_ROLES]; /* each role's position in the space, counted from 1; 0 for none */
    Values defaults;
} Knobs;

/* Its context is its Knobs. */
Space *nest_space(const Problem *problem);

Values knobs_read(const Knobs *knobs, const int64_t *values);

Structure values_structure(const Values *values);

/* Those that give the variant's own plan, as far as they can. The rest are as in `others`. */
Values values_of_variant(const Variant *variant, Values others);

/* The variant's plan with the knobs applied, for the caller to free. */
StagePlan *knobs_plan(const Knobs *knobs, const Values *values, const Variant *variant);

/* Whether they ask for nothing that the variant cannot do. */
bool knobs_are_met(const Knobs *knobs, const Values *values, const Variant *variant);

enum { NEST_FEATURES = 38 };
void nest_features(const Study *study, const Variant *variant, const StagePlan *plan,
                   float *features);
