/* All that is worked out once about a nest on a machine: the variants of its structure, each with
 * the plan that the estimate likes best. Studies are kept, and are used only under their lock. */
#pragma once

#include "schedules/nest/estimate.h"

enum { LEADS = 2 };

typedef struct {
    Structure structure; /* wishes that give it */
    Setting setting;
    StagePlan *plan;
    GPtrArray *others; /* of plans that the estimate also liked */
    double cycles;

    /* The stage with the most work, and the same among those that are unlike it, or NULL. */
    const Stage *leads[LEADS];
} Variant;

typedef struct {
    Problem problem;
    Target target;
    Formula *formula;
    GHashTable *by_wish;
    GPtrArray *variants; /* the distinct ones; the first `shortlisted` were tried for the default */
    guint shortlisted;
    const Variant *best;
} Study;

/* Holds it to the end of the block. */
GRecMutexLocker *study_lock(void);
#define LOCK_STUDIES G_GNUC_UNUSED g_autoptr(GRecMutexLocker) lock = study_lock()

Study *study_open(const Problem *problem);
void study_close(Study *study);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Study, study_close)

const Variant *study_variant(Study *study, const Structure *wish);

/* A variant of its own, of a formula that outlives it. It copies the plan of `like`, unless NULL.
 */
Variant *variant_new(const Formula *formula, const Problem *problem, const Structure *wish,
                     const Variant *like);
void variant_free(Variant *variant);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variant, variant_free)

/* Knobs count the shape's axes from its last, as 0, and the domain's from its last, as -1. */
int axis_to_knob(const Stage *stage, int axis);
int axis_from_knob(const Stage *stage, int64_t knob); /* NO_AXIS if there is none */

/* Whether one set of knobs suits both. */
bool stages_are_alike(const Stage *a, const Stage *b);
