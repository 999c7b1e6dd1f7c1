/* A tiling in numbers that mean the same for every nest. */
#include "schedules/device/knobs.h"

#include <math.h>

/* The share of a side's indices, as work-groups cover it, that exist. */
static double filled(const Plane *plane, const GroupTiling *tiling, Side side) {
    double span = (double)tiling_span(tiling, side), length = (double)plane->lengths[side];
    return length / (span * ceil(length / span));
}

/* The loads of a thread's step for each of its sums, with one of scattered lanes counted for each.
 */
static double loads_for_each_sum(const Plane *plane, const GroupTiling *tiling) {
    Accesses along = tiling->lanes_on_depth ? plane->along_depth : plane->along_columns;
    int scattered = tiling->from[COLUMNS] == FROM_GLOBAL ? along.scattered : 0;
    double vectors = along.contiguous + along.scattered + scattered * ((double)tiling->lanes - 1);
    double reuse = plane->shared_counts[COLUMNS] > 0 ? (double)tiling->tile[ROWS] : 1;
    return vectors / reuse + plane->shared_counts[ROWS] / (double)tiling->tile[COLUMNS];
}

void device_features(const Stages *stages, const Plane *plane, const GroupTiling *tiling,
                     const hone_device_info *device, float *features) {
    double sums = (double)(tiling->tile[ROWS] * tiling->tile[COLUMNS]);
    double lanes = (double)tiling->lanes, native = (double)MAX(device->lanes, 1);
    double waves = tiling_groups(plane, tiling) / (double)device->units;
    double rows = (double)tiling_span(tiling, ROWS), columns = (double)tiling_span(tiling, COLUMNS);
    const double values[DEVICE_FEATURES] = {
        /* A thread. */
        log2(lanes / native),
        (double)tiling->lanes_on_depth,
        log2(sums),
        log2(sums * fmax(lanes / native, 1)),
        log2(loads_for_each_sum(plane, tiling) / lanes + 1e-3),
        log2((double)tiling->unroll),
        log2(sums * (plane->work + 1) * (double)tiling->unroll),
        log2((double)plane->terms * plane->outer_terms / (double)tiling->split),
        /* A work-group. */
        log2((double)tiling_threads(tiling)),
        log2((double)tiling->split),
        log2(rows),
        log2(columns),
        log2(rows * columns / (rows + columns)),
        (double)tiling->from[ROWS],
        (double)tiling->from[COLUMNS],
        log2((double)tiling->chunk + 1),
        (double)tiling_local_bytes(plane, tiling) / (double)MAX(device->local_bytes, 1),
        tiling->chunk || tiling->split > 1,
        plane->nest->shape.rank - 1 - plane->column_axis,
        /* The grid, and all the stages. */
        log2(waves),
        waves / ceil(waves),
        filled(plane, tiling, ROWS) * filled(plane, tiling, COLUMNS),
        (double)tiling->rows_first,
        log2(stages_work(stages)),
        log2(stages_elements(stages) + 1),
        stages->count,
    };
    for (int i = 0; i < DEVICE_FEATURES; i++)
        features[i] = (float)values[i];
}
