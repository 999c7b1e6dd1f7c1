/* Describes kernels/narrow.c. */
#include "schedules/operators/strips.h"
#include "schedules/templates/product.h"

/* From so many rows on, widening a block once costs less than widening it for each tile. */
enum { LEAST_COPYING_ROWS = 12, FEW_ROWS = 4 };

static bool applies(const Problem *problem) {
    return problem->workload.size[KEY_WEIGHTS];
}

static bool can_copy(const Problem *problem) {
    return !problem->workload.size[KEY_ROUND_X] && problem->workload.size[KEY_M] > FEW_ROWS;
}

static void add_knobs(const Problem *problem, Space *space) {
    add_product_knobs(problem, space, "pack_w", can_copy(problem));
    add_prefetch(space);
}

/* Widening takes registers too, so the tile is two vectors wide and leaves some free. */
static void choose_widening_tile(Schedule *schedule, ProductShape shape) {
    const Isa *isa = schedule->problem.target->isa;
    int64_t most_rows = isa->registers >= 32 ? 9 : 5;
    schedule->knobs[TILE_ROWS] = ceil_div(shape.rows, ceil_div(shape.rows, most_rows));
    schedule->knobs[TILE_VECTORS] = MIN(2, ceil_div(shape.columns, isa->lanes));
    schedule->knobs[UNROLL] = shape.rows <= FEW_ROWS ? 8 : 4;
}

static void choose_default(Schedule *schedule) {
    ProductShape shape = product_shape(&schedule->problem);
    int64_t *knobs = schedule->knobs;
    knobs[PACK] = can_copy(&schedule->problem) && shape.rows >= LEAST_COPYING_ROWS;
    if (knobs[PACK])
        tile_choose_default(schedule, shape);
    else
        choose_widening_tile(schedule, shape);
    choose_product_blocks(schedule);
    knobs[PREFETCH] = PREFETCH_NEXT;
    if (knobs[PACK]) {
        knobs[BLOCK_PANELS] = 1;
        knobs[BLOCK_DEPTH] = MIN(knobs[BLOCK_DEPTH], 1024);
    }
}

/* A copy that left L2 would be slower than none. */
static bool valid(const Schedule *schedule) {
    enum { MOST_COPIED_FLOATS = 1 << 17 };
    ProductShape shape = product_shape(&schedule->problem);
    const int64_t *knobs = schedule->knobs;
    if (!knobs[PACK])
        return tile_valid(schedule, shape) ||
               (knobs[TILE_VECTORS] <= 2 && knobs[TILE_ROWS] >= MIN(shape.rows, 3) &&
                knobs[TILE_ROWS] <= 9);
    return tile_valid(schedule, shape) && MIN(knobs[BLOCK_PANELS], panel_count(schedule, shape)) *
                                                  panel_width(schedule) *
                                                  MIN(knobs[BLOCK_DEPTH], shape.depth) <=
                                              MOST_COPIED_FLOATS;
}

const Template NARROW_TEMPLATE = {
    .name = "narrow",
    .file = "narrow.c",
    .applies = applies,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = PRODUCT_FEATURES,
    .features = product_features,
};
