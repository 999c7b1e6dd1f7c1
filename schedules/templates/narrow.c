/* Describes kernels/narrow.c. */
#include "schedules/operators/strips.h"
#include "schedules/templates/product.h"

/* From so many rows on, widening a block once costs less than widening it for each tile. */
enum { LEAST_COPYING_ROWS = 12, FEW_ROWS = 4, MOST_WIDENING_ROWS = 9 };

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

/* AMD's cores widen halves on pipes that do not multiply, so there it costs a tall tile nothing. */
static bool copies_by_default(const Problem *problem) {
    int64_t type = problem->workload.size[KEY_WEIGHTS];
    bool is_free = type == WEIGHTS_TIED ||
                   (type <= WEIGHTS_BF16 && g_str_has_prefix(problem->target->name, "amd-"));
    return can_copy(problem) && problem->workload.size[KEY_M] >= LEAST_COPYING_ROWS && !is_free;
}

/* Widening takes registers too, so some are left free. One row reads one strip at a time, which is
 * a single stream from memory. */
static void choose_widening_tile(Schedule *schedule, ProductShape shape) {
    const Isa *isa = schedule->problem.target->isa;
    bool roomy = isa->registers >= 32,
         floats = schedule->problem.workload.size[KEY_WEIGHTS] <= WEIGHTS_BF16;
    bool wide = roomy && floats && shape.rows >= LEAST_COPYING_ROWS;
    int64_t most_rows = wide ? 8 : roomy ? MOST_WIDENING_ROWS : floats ? 6 : 5;
    int64_t vectors = wide ? 3 : shape.rows == 1 && isa->lanes == STRIP_WIDTH ? 1 : 2;
    schedule->knobs[TILE_ROWS] = ceil_div(shape.rows, ceil_div(shape.rows, most_rows));
    schedule->knobs[TILE_VECTORS] = MIN(vectors, ceil_div(shape.columns, isa->lanes));
    schedule->knobs[UNROLL] = shape.rows <= FEW_ROWS ? 8 : 4;
}

static void choose_default(Schedule *schedule) {
    ProductShape shape = product_shape(&schedule->problem);
    int64_t *knobs = schedule->knobs;
    knobs[PACK] = copies_by_default(&schedule->problem);
    if (knobs[PACK])
        tile_choose_default(schedule, shape);
    else
        choose_widening_tile(schedule, shape);
    /* Narrow panels leave room in the caches for a deeper block. */
    choose_product_blocks(schedule, knobs[PACK] ? USUAL_DEPTH : 2 * USUAL_DEPTH);
    knobs[KEEP] = KEEP_PANEL;
    knobs[PREFETCH] =
        shape.rows == 1 && panel_width(schedule) <= STRIP_WIDTH ? PREFETCH_NEAR : PREFETCH_NEXT;
    if (knobs[PACK]) {
        knobs[BLOCK_PANELS] = 1;
        knobs[BLOCK_DEPTH] = MIN(knobs[BLOCK_DEPTH], 1024);
    }
}

/* A copy that left L2 would be slower than none. Processors follow several short strips so badly
 * that going without prefetching takes up to four times as long. */
static bool valid(const Schedule *schedule) {
    enum { MOST_COPIED_FLOATS = 1 << 17 };
    ProductShape shape = product_shape(&schedule->problem);
    const int64_t *knobs = schedule->knobs;
    int64_t copied = MIN(knobs[BLOCK_PANELS], panel_count(schedule, shape)) *
                     panel_width(schedule) * MIN(knobs[BLOCK_DEPTH], shape.depth);
    bool narrow_tile = knobs[TILE_VECTORS] <= 2 && knobs[TILE_ROWS] >= MIN(shape.rows, 3) &&
                       knobs[TILE_ROWS] <= MOST_WIDENING_ROWS;
    return knobs[PREFETCH] != PREFETCH_NONE &&
           (knobs[PACK] ? tile_valid(schedule, shape) && copied <= MOST_COPIED_FLOATS
                        : tile_valid(schedule, shape) || narrow_tile);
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
