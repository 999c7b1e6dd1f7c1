/* Describes kernels/dot.c. */
#include "schedules/templates/common.h"

enum { ROWS, COLUMNS, BLOCK_TILES, BLOCK_PANELS };
enum { FEATURES = 9 };

/* The share of gemm's lanes that would hold no output. */
static double idle_lanes(const Problem *problem, ProductShape shape) {
    int lanes = problem->target->isa->lanes;
    return 1 - (double)shape.columns / (double)(ceil_div(shape.columns, lanes) * lanes);
}

/* Only where it might win: a long depth, and either few rows or lanes that gemm would waste. */
static bool applies(const Problem *problem) {
    ProductShape shape = product_shape(problem);
    return is_plain_product(problem) && shape.depth >= 8 * problem->target->isa->lanes &&
           (shape.rows <= 4 || idle_lanes(problem, shape) > 0.04);
}

/* A single row waits on memory, which serves several streams of weights faster than one. Many
 * rows need all ten of a tile's operands to stay in L1. */
static bool preferred(const Problem *problem) {
    ProductShape shape = product_shape(problem);
    double summing_across = 10.0 * problem->target->isa->lanes / (double)shape.depth;
    bool fits = shape.rows <= 4 || shape.columns < problem->target->isa->lanes ||
                10 * 4 * shape.depth <= problem->target->l1;
    return (fits && idle_lanes(problem, shape) > 0.18 + summing_across) ||
           (shape.rows == 1 && summing_across < 0.25);
}

static void add_knobs(const Problem *problem, Space *space) {
    ProductShape shape = product_shape(problem);
    add_range(space, "tile_rows", 1, MIN(shape.rows, 6), AT_BUILD_TIME);
    add_range(space, "tile_columns", 1, MIN(shape.columns, 8), AT_BUILD_TIME);
    add_ladder(space, "block_tiles", 1, ceil_div(shape.rows, 2), AT_RUN_TIME);
    add_ladder(space, "block_panels", 1, ceil_div(shape.columns, 2), AT_RUN_TIME);
}

static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    ProductShape shape = product_shape(problem);
    int64_t *knobs = schedule->knobs, registers = problem->target->isa->registers;
    knobs[ROWS] = MIN(shape.rows, 4);
    knobs[COLUMNS] = MIN(MIN(shape.columns, 6), (registers - 1) / (knobs[ROWS] + 1));
    int64_t tiles = ceil_div(shape.rows, knobs[ROWS]);
    int64_t panels = ceil_div(shape.columns, knobs[COLUMNS]);
    int64_t row_blocks = MIN(tiles, chunks_wanted(problem));
    knobs[BLOCK_TILES] = block_for_parts(tiles, row_blocks);
    knobs[BLOCK_PANELS] =
        MIN(problem->target->l2 * 3 / 16 / shape.depth / knobs[COLUMNS],
            block_for_parts(panels, ceil_div(chunks_wanted(problem), row_blocks)));
}

static bool valid(const Schedule *schedule) {
    ProductShape shape = product_shape(&schedule->problem);
    int64_t rows = schedule->knobs[ROWS], columns = schedule->knobs[COLUMNS];
    return (rows + 1) * columns < schedule->problem.target->isa->registers &&
           2 * rows * columns >= MIN(MIN(shape.rows, 4) * MIN(shape.columns, 8), 16);
}

static void features(const Schedule *schedule, float *out) {
    ProductShape shape = product_shape(&schedule->problem);
    const int64_t *knobs = schedule->knobs;
    int64_t tiles = ceil_div(shape.rows, knobs[ROWS]);
    int64_t panels = ceil_div(shape.columns, knobs[COLUMNS]);
    int64_t chunks = ceil_div(tiles, knobs[BLOCK_TILES]) * ceil_div(panels, knobs[BLOCK_PANELS]);
    const float values[FEATURES] = {
        (float)knobs[ROWS],
        (float)knobs[COLUMNS],
        (float)(knobs[ROWS] + knobs[COLUMNS]) / (float)(knobs[ROWS] * knobs[COLUMNS]),
        (float)shape.rows / (float)(tiles * knobs[ROWS]),
        log_ratio(4.0 * (double)(MIN(panels, knobs[BLOCK_PANELS]) * knobs[COLUMNS] * shape.depth),
                  (double)schedule->problem.target->l2),
        log2f((float)MIN(tiles, knobs[BLOCK_TILES])),
        log2f((float)shape.depth),
        log_ratio((double)chunks, schedule->problem.threads),
        thread_balance(chunks, schedule->problem.threads),
    };
    memcpy(out, values, sizeof values);
}

const Template DOT_TEMPLATE = {
    .name = "dot",
    .file = "dot.c",
    .applies = applies,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = FEATURES,
    .features = features,
};
