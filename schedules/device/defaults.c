/* The tilings that a search starts from. */
#include "schedules/device/tiling.h"

enum { MANY_ROWS = 24, GROUPS_FOR_A_CORE = 4, GPU_THREADS = 256, GPU_WARP = 32 };

/* Contiguous columns of up to so many elements stay in the cache as they lie. */
enum { SMALL_OPERAND = 1 << 14 };

static bool is_product(const Plane *plane) {
    return plane->shared_counts[COLUMNS] > 0 && plane->lengths[ROWS] > 1;
}

/* As in a row's sum, or a matrix times a vector. */
static bool reads_along_depth(const Plane *plane) {
    return plane->along_depth.contiguous > 0 && plane->along_depth.scattered == 0 &&
           (plane->along_columns.scattered > 0 || plane->lengths[COLUMNS] == 1);
}

static int64_t native_lanes(const Plane *plane, const hone_device_info *device) {
    int64_t floats = CLAMP(device->lanes, 4, 16);
    return plane->nest->body->dtype == DTYPE_F64 ? floats / 2 : floats;
}

/* A core runs a group's threads one after another, so a group is a block for its cache. */
static GroupTiling for_cpu(const Plane *plane, const hone_device_info *device) {
    int64_t lanes = native_lanes(plane, device);
    bool is_at_hand =
        !plane->along_columns.scattered &&
        (double)(plane->lengths[COLUMNS] * plane->terms) * plane->outer_terms <= SMALL_OPERAND;
    bool packs = is_product(plane) && plane->lengths[ROWS] >= MANY_ROWS && !is_at_hand &&
                 plane_suits_packing(plane);
    GroupTiling t = {lanes, .tile = {1, 1}, .group = {4, 64}, .split = 1, .unroll = 1};
    if (!packs && reads_along_depth(plane) && plane->terms >= 2 * lanes) {
        t = (GroupTiling){lanes, true, {3, 4}, {8, 4}, 1, .unroll = 1};
    } else if (is_product(plane)) {
        t = (GroupTiling){lanes, false, {plane->work > 3 ? 4 : 6, 2}, {32, 1}, 1, .unroll = 4};
        t.from[COLUMNS] = packs ? FROM_PACKED : FROM_GLOBAL;
    } else if (plane->nest->kind == NEST_REDUCE) {
        t.tile[COLUMNS] = 4;
    } else if (plane->along_columns.scattered > 0) {
        t = (GroupTiling){lanes, false, {8, 1}, {8, 4}, 1, .unroll = 1};
    } else if (plane->along_columns.contiguous > 4) {
        t.tile[ROWS] = 2;
    }
    t = tiling_for(plane, t);
    while (tiling_groups(plane, &t) < (double)(GROUPS_FOR_A_CORE * device->units) &&
           tiling_threads(&t) > 1) {
        Side longer = t.group[ROWS] >= t.group[COLUMNS] ? ROWS : COLUMNS;
        t.group[longer] = (t.group[longer] + 1) / 2;
    }
    return t;
}

/* Neighbouring threads read neighbouring elements, and there are enough to fill the device. */
static GroupTiling for_gpu(const Plane *plane, const hone_device_info *device) {
    double results = plane->planes * (double)plane->lengths[ROWS] * (double)plane->lengths[COLUMNS];
    if (is_product(plane) && plane->lengths[ROWS] >= MANY_ROWS)
        return (GroupTiling){4, false, {4, 1}, {16, 16}, 1, {FROM_LOCAL, FROM_LOCAL}, 16, 4, false};
    GroupTiling t = {1, .tile = {1, 1}, .group = {1, GPU_THREADS}, .split = 1, .unroll = 4};
    if (plane->terms >= GPU_WARP && reads_along_depth(plane))
        t.split = results < (double)(8 * device->units) ? GPU_THREADS : GPU_WARP;
    else if (results < (double)(GPU_THREADS * device->units))
        t.split = GPU_THREADS / GPU_WARP;
    t = tiling_for(plane, t);
    t.group[COLUMNS] = MIN(t.group[COLUMNS], MIN(GPU_THREADS / t.split, 2 * GPU_WARP));
    if (plane->lengths[ROWS] == 1)
        t.group[COLUMNS] = GPU_THREADS / t.split;
    t.group[ROWS] = GPU_THREADS / t.split / t.group[COLUMNS];
    return t;
}

GroupTiling tiling_default(const Plane *plane, const hone_device_info *device, bool as_for_cpu) {
    return tiling_within(plane, (as_for_cpu ? for_cpu : for_gpu)(plane, device), device);
}
