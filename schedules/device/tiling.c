#include "schedules/device/tiling.h"

#include <math.h>

enum {
    MOST_THREADS = 1024,
    MOST_RESULTS = 512,     /* of a thread: all the registers of AVX-512 */
    MOST_OPERATIONS = 1000, /* that a tile writes out */
    MOST_PACKED = 1 << 26,  /* elements */
};

static int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static int64_t power_of_two_within(int64_t wish, int64_t most) {
    int64_t power = 1;
    while (2 * power <= MIN(wish, most))
        power *= 2;
    return power;
}

int64_t tiling_run(const GroupTiling *tiling, Side side) {
    return side == ROWS ? tiling->tile[ROWS] : tiling->lanes_on_depth ? 1 : tiling->lanes;
}

int64_t tiling_runs(const GroupTiling *tiling, Side side) {
    return side == ROWS ? 1 : tiling->tile[COLUMNS];
}

int64_t tiling_span(const GroupTiling *tiling, Side side) {
    return tiling->group[side] * tiling_runs(tiling, side) * tiling_run(tiling, side);
}

int64_t tiling_results(const GroupTiling *tiling) {
    return tiling->tile[ROWS] * tiling->tile[COLUMNS] * tiling_run(tiling, COLUMNS);
}

/* A little more than the span, so that neighbouring terms fall on different banks. */
int64_t tiling_pitch(const GroupTiling *tiling, Side side) {
    return tiling_span(tiling, side) + MIN(tiling_run(tiling, side), 4);
}

int64_t tiling_local_bytes(const Plane *plane, const GroupTiling *tiling) {
    const Nest *nest = plane->nest;
    int64_t bytes = 0;
    for (Side side = 0; side < SIDES; side++)
        for (int i = 0; i < plane->shared_counts[side] && tiling->from[side] == FROM_LOCAL; i++)
            bytes += tiling->chunk * tiling_pitch(tiling, side) *
                     dtype_info(plane->shared[side][i]->dtype)->size;
    if (tiling->split > 1)
        bytes += tiling_threads(tiling) * tiling_results(tiling) *
                 (dtype_info(nest->body->dtype)->size + 8 * reducer_gives_position(nest->reducer));
    return bytes;
}

double tiling_groups(const Plane *plane, const GroupTiling *tiling) {
    return plane->planes * (double)ceil_div(plane->lengths[ROWS], tiling_span(tiling, ROWS)) *
           (double)ceil_div(plane->lengths[COLUMNS], tiling_span(tiling, COLUMNS));
}

bool plane_suits_vectors(const Plane *plane) {
    const Nest *nest = plane->nest;
    return nest->kind == NEST_MAP ||
           (dtype_is_float(nest->body->dtype) && !reducer_gives_position(nest->reducer));
}

/* A packed copy has an axis for each other one that it needs, and three for the columns. */
bool plane_suits_packing(const Plane *plane) {
    for (int i = 0; i < plane->shared_counts[COLUMNS]; i++)
        if (__builtin_popcount(plane->shared[COLUMNS][i]->axes) + 2 > MAX_RANK)
            return false;
    return plane->shared_counts[COLUMNS] > 0 &&
           plane->shared_elements[COLUMNS] * (double)plane->lengths[COLUMNS] <= MOST_PACKED;
}

static void fit_sources(const Plane *plane, GroupTiling *tiling) {
    for (Side side = 0; side < SIDES; side++)
        if (plane->shared_counts[side] == 0 || tiling->lanes_on_depth ||
            (tiling->from[side] == FROM_PACKED && !plane_suits_packing(plane)))
            tiling->from[side] = FROM_GLOBAL;
    bool is_staged = tiling->from[ROWS] == FROM_LOCAL || tiling->from[COLUMNS] == FROM_LOCAL;
    tiling->chunk = is_staged ? MAX(MIN(tiling->chunk, plane->terms), 2) : 0;
}

GroupTiling tiling_for(const Plane *plane, GroupTiling wishes) {
    GroupTiling t = wishes;
    int64_t along = t.lanes_on_depth && plane->terms > 1 ? plane->terms : plane->lengths[COLUMNS];
    t.lanes = plane_suits_vectors(plane) ? power_of_two_within(t.lanes, along) : 1;
    t.lanes_on_depth = t.lanes_on_depth && plane->terms > 1 && t.lanes > 1;
    t.tile[ROWS] = CLAMP(t.tile[ROWS], 1, plane->lengths[ROWS]);
    t.tile[COLUMNS] =
        CLAMP(t.tile[COLUMNS], 1, ceil_div(plane->lengths[COLUMNS], tiling_run(&t, COLUMNS)));
    for (Side side = 0; side < SIDES; side++) {
        int64_t each = tiling_runs(&t, side) * tiling_run(&t, side);
        t.group[side] = CLAMP(t.group[side], 1, ceil_div(plane->lengths[side], each));
    }
    fit_sources(plane, &t);
    int64_t steps = (t.chunk ?: plane->terms) / (t.lanes_on_depth ? t.lanes : 1);
    t.split = power_of_two_within(t.split, steps);
    t.unroll = power_of_two_within(t.unroll, steps / t.split);
    t.rows_first = t.rows_first && plane->lengths[ROWS] > tiling_span(&t, ROWS) &&
                   plane->lengths[COLUMNS] > tiling_span(&t, COLUMNS);
    return t;
}

/* What cannot be a vector is written out for each lane. */
static bool is_too_long(const Plane *plane, const GroupTiling *tiling) {
    int64_t vectors = tiling->tile[ROWS] * tiling->tile[COLUMNS];
    bool is_whole = dtype_is_float(plane->nest->body->dtype);
    Accesses accesses = tiling->lanes_on_depth ? plane->along_depth : plane->along_columns;
    int64_t each = is_whole ? plane->work + accesses.scattered * tiling->lanes / 4
                            : plane->work * tiling->lanes;
    return vectors * tiling->lanes > MOST_RESULTS ||
           (vectors * tiling->lanes * tiling->unroll > 1 &&
            vectors * ((each + 1) * tiling->unroll + plane->finish_work) > MOST_OPERATIONS);
}

static bool has_too_many_threads(const GroupTiling *tiling, const hone_device_info *device) {
    return tiling_threads(tiling) >
           MIN(MIN(device->group_threads, device->group_sides[0]), MOST_THREADS);
}

bool tiling_fits(const Plane *plane, const GroupTiling *tiling, const hone_device_info *device) {
    return !is_too_long(plane, tiling) && !has_too_many_threads(tiling, device) &&
           tiling_local_bytes(plane, tiling) <= device->local_bytes;
}

static void halve_largest(int64_t *a, int64_t *b, int64_t *c) {
    int64_t *largest = *a >= MAX(*b, *c) ? a : *b >= *c ? b : c;
    *largest = MAX(*largest / 2, 1);
}

static void shrink(const Plane *plane, GroupTiling *t, const hone_device_info *device) {
    enum { SHORTEST_CHUNK = 4 };
    if (is_too_long(plane, t) && t->unroll * t->tile[ROWS] * t->tile[COLUMNS] > 1)
        halve_largest(&t->unroll, &t->tile[ROWS], &t->tile[COLUMNS]);
    else if (is_too_long(plane, t))
        t->lanes /= 2;
    else if (!has_too_many_threads(t, device) && t->chunk > SHORTEST_CHUNK)
        t->chunk /= 2;
    else if (tiling_threads(t) > 1)
        halve_largest(&t->group[ROWS], &t->group[COLUMNS], &t->split);
    else
        t->from[ROWS] = t->from[COLUMNS] = FROM_GLOBAL;
}

GroupTiling tiling_within(const Plane *plane, GroupTiling wishes, const hone_device_info *device) {
    GroupTiling tiling = tiling_for(plane, wishes);
    while (!tiling_fits(plane, &tiling, device)) {
        shrink(plane, &tiling, device);
        tiling = tiling_for(plane, tiling);
    }
    return tiling;
}
