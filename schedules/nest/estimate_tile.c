/* The cycles that register tiles take when their operands are at hand. */
#include "schedules/nest/estimate.h"

#include <math.h>
#include <stdlib.h>

/* A typical core has two vector units, and makes two loads a cycle. */
enum { UNITS = 2, LINE = 64, LOOP_CYCLES = 3 };

typedef struct {
    int axis, copies;
} Side;

static void tile_sides(const Tiling *tiling, Side sides[3]) {
    sides[0] = (Side){tiling->vector, tiling->vectors};
    for (int i = 0; i < 2; i++)
        sides[i + 1] = (Side){MAX(tiling->row_axes[i], 0), tiling->rows[i]};
}

static double copies_over(const Side sides[3], uint32_t axes) {
    double copies = 1;
    for (int i = 0; i < 3; i++)
        copies *= axes & axis_bit(sides[i].axis) ? sides[i].copies : 1;
    return copies;
}

/* Rows share loads where a window slides along them. */
static double distinct_loads(const Access *access, const Side sides[3]) {
    double loads = access->count * (access->strides[sides[0].axis] ? sides[0].copies : 1);
    int64_t first = access->strides[sides[1].axis], second = access->strides[sides[2].axis];
    if (first && first == second)
        return loads * (sides[1].copies + sides[2].copies - 1);
    for (const Side *side = sides + 1; side < sides + 3; side++) {
        double halo = (double)MIN(access->halo[side->axis], access->count - 1);
        loads *= access->strides[side->axis] ? (side->copies + halo) / (1 + halo) : 1;
    }
    return loads;
}

/* The share of vectors that lie across two cache lines. */
static double split_share(const Stage *stage, const Tiling *tiling, const Access *access) {
    int64_t bytes = tiling_lanes(stage, tiling) * access->size, shifts = access->shifts;
    bool padded = stage_is_member(access->array);
    if (padded)
        shifts = access->halo[tiling->vector] > 0;
    for (int axis = 0; axis < stage->profile->axes; axis++)
        if (axis != tiling->vector && (!padded || access->strides[axis] == 1))
            shifts |= access->strides[axis];
    int64_t alignment = (shifts * access->size | bytes) & -(shifts * access->size | bytes);
    return (double)(bytes - alignment) / LINE;
}

/* Whether the tile's rows are the same loads, one element on. */
static bool slides(const Access *access, const Tiling *tiling) {
    return (tiling->rows[0] > 1 && access->strides[tiling->row_axes[0]] == 1) ||
           (tiling->rows[1] > 1 && access->strides[tiling->row_axes[1]] == 1);
}

static void add_loads(Trip *trip, const Stage *stage, const Tiling *tiling, const Access *access,
                      double loads) {
    int64_t stride = access->strides[tiling->vector];
    trip->loads += loads;
    if (stride == 0 || tiling_packs(stage, tiling, access))
        return;
    if (!stride_is_shuffled(stride, tiling_lanes(stage, tiling)) ||
        (access->erratic & axis_bit(tiling->vector)))
        trip->gathered += loads * 3 * tiling_lanes(stage, tiling);
    else if (stride != 1)
        trip->split += 2 * (double)llabs(stride) * loads;
    else if (tiling->shuffles && (access->halo[tiling->vector] || slides(access, tiling)))
        trip->split += UNITS * COSTS.shuffle * loads;
    else
        trip->split += UNITS * COSTS.split * loads * split_share(stage, tiling, access);
}

Trip estimate_trip(const Stage *stage, const Tiling *tiling, bool in_finish) {
    const Profile *profile = stage->profile;
    Side sides[3];
    tile_sides(tiling, sides);
    Trip trip = {0};

    for (const Access *access = profile->accesses;
         access < profile->accesses + profile->access_count; access++)
        if (access->in_finish == in_finish && access->axes)
            add_loads(&trip, stage, tiling, access, distinct_loads(access, sides));
    for (const Work *work = profile->work; work < profile->work + profile->work_count; work++)
        if (work->in_finish == in_finish)
            trip.slots +=
                copies_over(sides, work->axes) * (fmax(work->products, work->sums) + work->others +
                                                  work->by_lane * tiling_lanes(stage, tiling));
    for (const Side *side = sides + 1; side < sides + 3 && !in_finish; side++)
        trip.slots *= (1 + (side->copies - 1) * profile->fresh[side->axis]) / side->copies;
    trip.loads += trip.split + trip.gathered;
    trip.cycles = overlapped(trip.slots, trip.loads, COSTS.loads_show) / UNITS;
    return trip;
}

static double store_cycles(const Stage *stage, const Tiling *tiling) {
    const Access *result = &stage->profile->result;
    if (tiling_is_staged(stage, tiling))
        return 1;
    if (result->strides[tiling->vector] > 1)
        return 2 * tiling_lanes(stage, tiling);
    return 1 + split_share(stage, tiling, result);
}

static double tile_cycles(const Stage *stage, const Tiling *tiling, double blocks) {
    const Profile *profile = stage->profile;
    int lanes = tiling_lanes(stage, tiling), rows = tiling->rows[0] * tiling->rows[1];
    double trip = estimate_trip(stage, tiling, false).cycles;
    bool across = tiling->vector < profile->rank;
    double stores = across ? rows * tiling->vectors * COSTS.store * store_cycles(stage, tiling)
                           : rows * (tiling->vectors + 1.5 * log2(lanes) + 1);
    if (stage->nest.kind == NEST_MAP)
        return overlapped(trip, stores, COSTS.loads_show) + 1 +
               COSTS.pointer * rows * (profile->access_count + 1);
    double trips = 1, innermost = 1;
    for (int axis = profile->rank; axis < profile->axes; axis++) {
        double count = (double)ceil_div(profile->extents[axis], tiling_step(stage, tiling, axis));
        trips *= count;
        innermost = count > 1 && (across || axis == tiling->vector) ? count : innermost;
    }
    if (!across && reducer_gives_position(stage->nest.reducer))
        stores += 4 * rows * lanes;
    return trips * (fmax(trip, COSTS.latency) + 0.3) + trips / innermost * LOOP_CYCLES +
           estimate_trip(stage, tiling, true).cycles + (3 * blocks - 2) * stores +
           blocks * COSTS.tile;
}

/* The tiles along one side of a box: the whole ones, or else those of the rest. */
static double tiles_along(int64_t extent, int unit, int *copies, bool rest, bool even) {
    int64_t step = (int64_t)unit * *copies, left = ceil_div(extent % step, unit);
    if (!rest)
        return floor((double)extent / (double)step);
    *copies = even ? (int)left : 1;
    return even ? left > 0 : (double)left;
}

double estimate_box(const Stage *stage, const Tiling *tiling, const int64_t *box, double blocks,
                    bool even) {
    const Profile *profile = stage->profile;
    if (profile->is_copy)
        return estimate_copy(stage, profile->accesses, tiling->vector, box);
    double others = 1, cycles = 0;
    for (int axis = 0; axis < profile->rank; axis++)
        others *= tiling_step(stage, tiling, axis) == 1 ? (double)box[axis] : 1;
    for (int rests = 0; rests < 8; rests++) {
        Tiling part = *tiling;
        double tiles = tiling->vector >= profile->rank
                           ? !(rests & 1)
                           : tiles_along(box[tiling->vector], tiling_lanes(stage, tiling),
                                         &part.vectors, rests & 1, even);
        for (int i = 0; i < 2; i++)
            tiles *= tiling->rows[i] == 1 ? !(rests & 2 << i)
                                          : tiles_along(box[tiling->row_axes[i]], 1, &part.rows[i],
                                                        rests & 2 << i, even);
        if (tiles > 0)
            cycles += tiles * tile_cycles(stage, &part, blocks);
    }
    return others * cycles;
}

double estimate_copy(const Stage *stage, const Access *access, int last, const int64_t *box) {

    int64_t side = LINE / MAX(access->size, 4);
    double rows = 1, across = 0;
    for (int axis = 0; axis < stage->profile->axes; axis++) {
        if (axis == last || !(access->strides[axis] || stage->profile->is_copy))
            continue;
        rows *= (double)box[axis];
        if (access->strides[axis] == 1)
            across = (double)(ceil_div(box[axis], side) * side) / (double)box[axis];
    }
    double lines = (double)ceil_div(box[last] * access->size, LINE);
    if (access->strides[last] == 1 || access->strides[last] == 2)
        return COSTS.box + rows * (COSTS.row + COSTS.line * lines * (double)access->strides[last]);
    return COSTS.box + rows * (across
                                   ? across * COSTS.transposed * (double)ceil_div(box[last], side)
                                   : COSTS.row + 1.5 * (double)box[last]);
}
