/* What the trees know of a schedule. Each number means the same for every nest, so that they can
 * learn from all the nests in the records. */
#include "schedules/nest/knobs.h"
#include "schedules/templates/common.h"

/* The share of a tile's lanes or rows that do work. */
static double filled(const Stage *stage, const Tiling *tiling, int axis, int64_t unit) {
    if (axis == NO_AXIS)
        return 1;
    int64_t extent = stage->profile->extents[axis];
    unit = unit ?: tiling_step(stage, tiling, axis);
    return (double)extent / (double)(ceil_div(extent, unit) * unit);
}

void nest_features(const Study *study, const Variant *variant, const StagePlan *plan,
                   float *features) {
    const Setting *setting = &variant->setting;
    const Stage *lead = variant->leads[0], *root = lead->root;
    const Tiling *tiling = &PLAN_OF(plan, lead)->tiling;
    const StagePlan *tiles = PLAN_OF(plan, root);
    Estimate all = estimate_plan(setting, plan, root);
    Trip trip = estimate_trip(lead, tiling, false);
    double usual = study->best->cycles, spent = usual * setting->threads;
    double l1 = (double)setting->target->l1, l2 = (double)setting->target->l2;
    int vector = tiles->tiling.vector, copies = tiling->vectors * tiling->rows[0] * tiling->rows[1];
    const double values[NEST_FEATURES] = {
        usual / all.cycles,
        all.compute / spent,
        all.packing / spent,
        all.overhead / spent,
        all.near / spent,
        all.far / spent,
        variant->cycles / usual,
        /* The register tile. */
        lead->profile->is_copy ? -1
                               : (int)lead->nest.kind + (tiling->vector >= lead->profile->rank),
        copies,
        tiling->vectors,
        tiling->rows[1],
        tiling->bits / (32.0 * setting->target->isa->lanes),
        tiling_pressure(setting, lead, tiling),
        trip.loads / fmax(trip.slots, 1),
        trip.split / fmax(trip.loads, 1),
        trip.gathered / fmax(trip.loads, 1),
        log2(copies * lead->profile->nodes),
        filled(lead, tiling, tiling->vector, tiling_lanes(lead, tiling)),
        filled(lead, tiling, tiling->vector, 0) * filled(lead, tiling, tiling->row_axes[0], 0),
        tiling->pack,
        /* Its group. */
        all.points / all.needed,
        log_ratio(all.tile_bytes, l1),
        log_ratio(all.tile_bytes, l2),
        log_ratio(all.buffer_bytes + 1, l1),
        log_ratio(all.all_bytes, l2),
        log2(all.shortest_run),
        log_ratio(all.compute + all.packing, all.tiles),
        log2(all.sum_blocks),
        (double)block_size(root, tiles, vector) / (double)root->profile->extents[vector],
        log_ratio((double)block_size(root, tiles, vector),
                  (double)tiling_step(root, &tiles->tiling, vector)),
        tiles->blocking.inner == vector ? 0
                                        : 1 + (tiles->blocking.inner != tiles->tiling.row_axes[0]),
        tiles->tiling.streams,
        (double)tiles->blocking.prefetch,
        (double)tiles->blocking.ahead,
        tiling->shuffles,
        lead == root ? -1 : (int)lead->place,
        all.balance,
        setting->threads > 1 ? log_ratio(all.chunks, setting->threads) : 0,
    };
    for (int i = 0; i < NEST_FEATURES; i++)
        features[i] = (float)values[i];
}
