/* How each stage of a pipeline runs. Any tiling that tiling_fit has seen gives right code. */
#pragma once

#include "schedules/nest/profile.h"
#include "schedules/schedule.h"

/* Which operands are first copied, tile by tile, into the order in which they are read. */
typedef enum {
    PACK_NONE,
    PACK_STRIDED, /* those that vectors could not load whole */
    PACK_VECTORS, /* and all that are loaded as vectors more than once */
    PACK_ALL,     /* and those that are broadcast */
    PACKS,
} Pack;

enum { MOST_VECTORS = 8, MOST_ROWS = 16, NO_AXIS = -1 };

/* The register tile: what one trip of the innermost loop computes. */
typedef struct {
    int vector; /* its axis, of the shape or of the domain */
    int bits;   /* in a vector of the stage's widest data */
    int vectors;
    int row_axes[2], rows[2]; /* copies along other axes of the shape, which share loads */
    Pack pack;
    int streams;  /* a root's stores pass the cache by */
    int shuffles; /* neighbouring vectors are shifted out of whole ones, not loaded */
} Tiling;

/* A root's tiles. Nothing here needs a new build. */
typedef struct {
    int64_t wanted[MAX_AXES]; /* indices in a tile, about */
    int64_t inner;            /* the axis of the shape along which tiles follow each other */
    int64_t parts;            /* that axis is cut into so many for the threads, before any other */
    int64_t prefetch;         /* register tiles ahead */
    int64_t ahead;            /* whether the next tile's operands are fetched during this one */

    /* The run-time knobs that these follow, counted from 1; 0 for those that follow none. */
    struct {
        int wanted[MAX_AXES], inner, parts, prefetch, ahead;
    } knobs;
} Blocking;

typedef struct {
    Tiling tiling;
    Blocking blocking;
} StagePlan;

/* A pipeline and the machine that it is for. Plans are arrays with an entry for each stage's id. */
typedef struct {
    Pipeline *pipeline;
    const Target *target;
    int threads;
} Setting;

#define PLAN_OF(plan, stage) (&(plan)[(stage)->value->id])

/* The nearest tiling that the stage can have, whether or not it suits the registers. */
Tiling tiling_fit(const Stage *stage, Tiling wish);

/* Whether it has loads that overlap along its vectors, on a machine that shifts them cheaply. */
bool stage_may_shuffle(const Setting *setting, const Stage *stage);

/* The registers that its sums and their operands take, over those that there are. */
double tiling_pressure(const Setting *setting, const Stage *stage, const Tiling *tiling);
bool tiling_is_sensible(const Setting *setting, const Stage *stage, const Tiling *tiling);

bool tilings_equal(const Tiling *a, const Tiling *b);
int tiling_lanes(const Stage *stage, const Tiling *tiling);
int64_t tiling_step(const Stage *stage, const Tiling *tiling, int axis);
bool tiling_packs(const Stage *stage, const Tiling *tiling, const Access *access);

/* The axis along which the pack of an access lies contiguous. */
int tiling_pack_axis(const Tiling *tiling, const Access *access);

/* Whether a root's tiles go through a buffer, to be transposed or streamed from there. */
bool tiling_is_staged(const Stage *stage, const Tiling *tiling);

/* The most indices that a root's tile may have along an axis; 0 if it must have them all. */
int64_t block_limit(const Stage *root, int axis);

/* Those that it has: even shares of about the wanted size, in whole register tiles. */
int64_t block_size(const Stage *root, const StagePlan *plan, int axis);

/* The root's axes from the innermost loop over tiles outwards. */
void tile_order(const Stage *root, const StagePlan *plan, int order[MAX_AXES]);

/* An access to a whole array that is worth fetching a tile ahead. */
typedef struct {
    const Stage *stage;
    const Access *access;
} Stream;

enum { MOST_STREAMS = 4, STAYS_IN_CACHE = 64 << 10 };

/* A group's largest, the one to be fetched first last. Returns how many. */
int group_streams(const Pipeline *pipeline, const StagePlan *plan, const Stage *root,
                  Stream streams[MOST_STREAMS]);

/* The plan that the estimate likes best, for the caller to free. `others` gains the plans that came
 * next, each of which differs from it in one group. */
StagePlan *choose_plan(const Setting *setting, GPtrArray *others);

/* Whether vectors along the axis are worth a thought. */
bool axis_suits_vectors(const Stage *stage, int axis);
