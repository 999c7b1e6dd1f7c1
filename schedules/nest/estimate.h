/* A rough account of a plan's time. It picks the default, and its parts are the features from which
 * the search learns what the machine really does. */
#pragma once

#include "schedules/nest/costs.h"
#include "schedules/nest/plan.h"

static inline double overlapped(double a, double b, double shows) {
    return a > b ? a + shows * b : b + shows * a;
}

/* One trip of a register tile's innermost loop. */
typedef struct {
    double slots;                  /* of the vector units */
    double loads, split, gathered; /* cycles of the load units: in all, and for these reasons */
    double cycles;
} Trip;

Trip estimate_trip(const Stage *stage, const Tiling *tiling, bool in_finish);

/* The cycles for a box, from the cache, with the sum taken in so many blocks. `even` says whether
 * what is left after the whole register tiles is known in advance. */
double estimate_box(const Stage *stage, const Tiling *tiling, const int64_t *box, double blocks,
                    bool even);

/* Those for copying the part of an operand that a box reads, into the order of a tiling. */
double estimate_copy(const Stage *stage, const Access *access, int last, const int64_t *box);

/* The first six are cycles. */
typedef struct {
    double cycles;
    double compute, packing, overhead;
    double near, far; /* for what comes from the second cache, and from beyond it */

    /* Of one group. */
    double points, needed; /* those computed, and those that would be if none were repeated */
    double tile_bytes, buffer_bytes, all_bytes;
    double shortest_run; /* of bytes that come from afar */
    double tiles, chunks, balance, sum_blocks;
} Estimate;

Estimate estimate_group(const Setting *setting, const StagePlan *plan, const Stage *root);

/* About the scratch memory that the plan needs. */
double estimate_scratch(const Setting *setting, const StagePlan *plan);

/* The cycles of all groups together, and the rest of the one with that root, which may be NULL. */
Estimate estimate_plan(const Setting *setting, const StagePlan *plan, const Stage *root);
