/* A rough time for a variant and its tiling, in cycles of one compute unit. It only tells the
 * search where to look first, and trials soon outweigh it. */
#include "schedules/device/knobs.h"

#include <math.h>

/* In cycles of one thread. */
typedef struct {
    double operation, load; /* on a whole register */
    double scattered;       /* a lane that is loaded by itself */
    double strided;         /* more, for a shared part that is read where it lies */
    double latency;         /* the least that a step takes */
    double copy;            /* of an element, into local memory or a pack */
    double barrier;         /* more for each sum and step, where a loop has barriers */
    double start;           /* of a thread */
    double width;           /* the threads that run as one ... */
    double crowd;           /* ... and those that keep a unit busy */
} Prices;

static const Prices CPU = {0.5, 0.5, 1, 0.5, 4, 2, 1.5, 6, 1, 1};
static const Prices GPU = {1, 1, 16, 4, 1, 6, 0, 20, 32, 512};

static double registers_for_vector(const Plane *plane, const GroupTiling *tiling,
                                   const hone_device_info *device) {
    double floats = (double)tiling->lanes * (plane->nest->body->dtype == DTYPE_F64 ? 2 : 1);
    return ceil(floats / (device->is_cpu ? (double)CLAMP(device->lanes, 4, 16) : 1));
}

static double loading_cycles(const Plane *plane, const GroupTiling *t, const Prices *prices,
                             double registers) {
    Accesses along = t->lanes_on_depth ? plane->along_depth : plane->along_columns;
    double rows = (double)t->tile[ROWS], vectors = (double)t->tile[COLUMNS];
    double shared = plane->shared_counts[COLUMNS], all = along.contiguous + along.scattered;
    double each = registers * prices->load;
    if (along.scattered && t->from[COLUMNS] == FROM_GLOBAL)
        each += (double)t->lanes * prices->scattered * along.scattered / all;
    if (shared > 0 && t->from[COLUMNS] == FROM_GLOBAL && !t->lanes_on_depth)
        each += prices->strided;
    double own = fmax(all - shared - (t->lanes_on_depth ? plane->shared_counts[ROWS] : 0), 0);
    return each * vectors * (shared + own * rows) +
           rows * plane->shared_counts[ROWS] * prices->load * (t->lanes_on_depth ? registers : 1);
}

static double thread_cycles(const Plane *plane, const GroupTiling *t,
                            const hone_device_info *device, const Prices *prices) {
    double registers = registers_for_vector(plane, t, device);
    double sums = (double)(t->tile[ROWS] * t->tile[COLUMNS]) * registers;
    double room = device->is_cpu ? (device->lanes >= 16 ? 29 : 13) : 128;
    double loads = plane->along_columns.contiguous + plane->along_columns.scattered;
    double operations = fmax(plane->work - loads - plane->shared_counts[ROWS], 1);
    double held = plane->terms > 1 ? fmax(sums - room, 0) : 0;
    double step = fmax(sums * operations * prices->operation,
                       loading_cycles(plane, t, prices, registers) + 3 * held * prices->load);
    if (t->chunk || t->split > 1)
        step += sums * prices->barrier;
    double lanes = t->lanes_on_depth ? (double)t->lanes : 1, results = (double)tiling_results(t);
    double steps = plane->outer_terms * ceil((double)plane->terms / lanes / (double)t->split);
    double joining = results * (lanes - 1 + 4 * log2((double)t->split));
    double stores = plane->column_axis == plane->nest->shape.rank - 1 ? sums * prices->load
                                                                      : results * prices->scattered;
    return prices->start + stores + joining +
           steps * fmax(step, plane->terms > 1 ? prices->latency : 0);
}

static double lead_cycles(const Plane *plane, const GroupTiling *t,
                          const hone_device_info *device) {
    const Prices *prices = device->is_cpu ? &CPU : &GPU;
    double threads = ceil((double)tiling_threads(t) / prices->width) * prices->width;
    double group = threads * thread_cycles(plane, t, device, prices), packing = 0;
    for (Side side = 0; side < SIDES; side++) {
        double copied = plane->shared_counts[side] * (double)tiling_span(t, side);
        if (t->from[side] == FROM_LOCAL)
            group += prices->copy * copied * (double)plane->terms * plane->outer_terms;
        else if (t->from[side] == FROM_PACKED)
            packing = plane->shared_elements[side] * (double)plane->lengths[side];
    }
    double units = (double)device->units, each = ceil(tiling_groups(plane, t) / units);
    return each * group * fmax(prices->crowd / (each * threads), 1) + packing / units;
}

double device_estimate(const Stages *stages, const Plane *plane, const GroupTiling *tiling,
                       const hone_device_info *device) {
    double share = stage_work(stages, stages->lead) / stages_work(stages);
    double stored = stages_elements(stages) * (device->is_cpu ? 1 : 8) / (double)device->units;
    return lead_cycles(plane, tiling, device) / share + stored;
}
