/* What a stage reads and does, in numbers: all that tilings are chosen and judged by. */
#pragma once

#include "schedules/nest/pipeline.h"
#include "schedules/templates/common.h"

/* Loads of one array that differ only by a constant offset. */
typedef struct {
    const Stage *array;
    Expr load; /* the one that lies first */
    int count;
    int size;         /* of an element */
    uint32_t axes;    /* that they move along */
    uint32_t erratic; /* those along which the stride is only an average */
    int64_t strides[MAX_AXES];
    int64_t halo[MAX_AXES]; /* how many steps the loads lie apart */
    int64_t shifts;         /* the bits of all their offsets */
    bool in_finish;
    bool is_even;  /* its strides are exact, and none is negative */
    bool packable; /* one load at even strides from a whole array, made at every point */
} Access;

/* Operations that depend on the same axes, as the slots that they take in a vector unit. */
typedef struct {
    uint32_t axes;
    bool in_finish;
    double products, sums, others;
    double by_lane; /* for each lane */
} Work;

typedef struct Profile {
    int rank, axes;
    int64_t extents[MAX_AXES];
    int width; /* the bytes of its widest data, which set the lanes of a vector */
    int nodes; /* the size of its code for one point */
    bool is_copy;
    double
        fresh[MAX_RANK]; /* the share of its work that the next row along an axis does not repeat */
    Access result;
    int access_count, work_count;
    Access *accesses;
    Work *work;
} Profile;

/* Gives each stage of a grouped pipeline its profile. */
void profile_stages(Pipeline *pipeline);

/* The bytes of the cache lines that an access touches in a box, and how many lie together. */
typedef struct {
    double bytes, run;
    double crowded; /* the room that they take in a cache, where strides leave some sets unused */
} Footprint;

Footprint access_footprint(const Access *access, int axes, const int64_t *box);

static inline double stage_bytes(const Stage *stage) {
    const Profile *profile = stage->profile;
    return access_footprint(&profile->result, profile->axes, profile->extents).bytes;
}

/* Whether a vector at that stride is picked out of whole ones, rather than loaded lane by lane. */
static inline bool stride_is_shuffled(int64_t stride, int lanes) {
    return stride != 0 && stride >= -MIN(lanes / 2, 8) && stride <= MIN(lanes / 2, 8);
}
