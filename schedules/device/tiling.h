/* How a plane is shared out: between work-groups, their threads, and those threads' registers. */
#pragma once

#include "base/target.h"
#include "schedules/device/plane.h"

/* Where threads read the parts that they share. */
typedef enum { FROM_GLOBAL, FROM_LOCAL, FROM_PACKED } Source;

typedef struct {
    int64_t lanes;
    int64_t lanes_on_depth; /* and not on the columns */
    int64_t tile[SIDES];    /* a thread's rows, and its vectors */
    int64_t group[SIDES];   /* threads along each side */
    int64_t split;          /* threads along the depth; a power of two */
    int64_t from[SIDES];    /* a Source; only columns are packed */
    int64_t chunk;          /* the terms that local memory holds at a time, or 0 */
    int64_t unroll;
    int64_t rows_first; /* the next work-group is further down, not across */
} GroupTiling;

/* The nearest to those wishes that means something for the plane. */
GroupTiling tiling_for(const Plane *plane, GroupTiling wishes);

/* Whether the device can run it, and its compiler build it in a moment. */
bool tiling_fits(const Plane *plane, const GroupTiling *tiling, const hone_device_info *device);

/* The same as tiling_for, and then smaller until it fits. */
GroupTiling tiling_within(const Plane *plane, GroupTiling wishes, const hone_device_info *device);

/* By rules of thumb for a CPU or for a GPU. */
GroupTiling tiling_default(const Plane *plane, const hone_device_info *device, bool as_for_cpu);

bool plane_suits_vectors(const Plane *plane);
bool plane_suits_packing(const Plane *plane);

static inline int64_t tiling_threads(const GroupTiling *tiling) {
    return tiling->group[ROWS] * tiling->group[COLUMNS] * tiling->split;
}

/* A thread takes `runs` runs along a side, each of so many neighbouring indices. */
int64_t tiling_run(const GroupTiling *tiling, Side side);
int64_t tiling_runs(const GroupTiling *tiling, Side side);

/* The indices that a work-group covers along a side, and the results of a thread. */
int64_t tiling_span(const GroupTiling *tiling, Side side);
int64_t tiling_results(const GroupTiling *tiling);

/* The elements from one term to the next in a side's local memory. */
int64_t tiling_pitch(const GroupTiling *tiling, Side side);

int64_t tiling_local_bytes(const Plane *plane, const GroupTiling *tiling);
double tiling_groups(const Plane *plane, const GroupTiling *tiling);
