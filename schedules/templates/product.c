/* The templates on hone_blocks.h, which differ in where rows and weights come from. */
#include "schedules/templates/product.h"

enum { LEAST_COPIED_DEPTH = 256, PAGE_FLOATS = 1024 };

static ProductShape shape_of(const Schedule *schedule) {
    return product_shape(&schedule->problem);
}

void add_product_knobs(const Problem *problem, Space *space, const char *pack, bool can_pack) {
    ProductShape shape = product_shape(problem);
    tile_add_knobs(problem, shape, space);
    add_range(space, pack, 0, can_pack, AT_BUILD_TIME);
    add_ladder(space, "block_tiles", 1, ceil_div(shape.rows, 2), AT_RUN_TIME);
    add_ladder(space, "block_panels", 1, ceil_div(shape.columns, problem->target->isa->lanes),
               AT_RUN_TIME);
    /* An 8-bit output has no room for unfinished sums. */
    add_ladder(space, "block_depth", problem->workload.size[KEY_DTYPE] ? shape.depth : 64,
               shape.depth, AT_RUN_TIME);
    space_add_word_knob(space, "keep", (const char *[]){"panel", "rows"}, 2, AT_RUN_TIME);
    space_add_word_knob(space, "split", (const char *[]){"rows", "columns"}, 2, AT_RUN_TIME);
}

static bool is_well_divided(const Schedule *schedule, ProductShape shape) {
    int64_t chunks = shape.batches *
                     ceil_div(tile_count(schedule, shape), schedule->knobs[BLOCK_TILES]) *
                     ceil_div(panel_count(schedule, shape), schedule->knobs[BLOCK_PANELS]);
    return chunks >= chunks_wanted(&schedule->problem) &&
           thread_balance(chunks, schedule->problem.threads) > 0.94;
}

/* Shrinks the blocks until every thread has several, along the axis of the larger operand. */
static void divide_for_threads(Schedule *schedule, ProductShape shape) {
    int64_t *knobs = schedule->knobs;
    knobs[BLOCK_TILES] = ladder_up(knobs[BLOCK_TILES]);
    knobs[BLOCK_PANELS] = ladder_up(knobs[BLOCK_PANELS]);
    knobs[SPLIT] = shape.rows >= shape.columns ? SPLIT_ROWS : SPLIT_COLUMNS;
    while (!is_well_divided(schedule, shape)) {
        bool rows =
            knobs[BLOCK_PANELS] == 1 || (knobs[SPLIT] == SPLIT_ROWS && knobs[BLOCK_TILES] > 1);
        int64_t *block = &knobs[rows ? BLOCK_TILES : BLOCK_PANELS];
        if (*block == 1)
            return;
        *block = ladder_down(*block - 1);
    }
}

/* Small weights stream past each tile of rows, and the output is written in order. Otherwise a
 * block of rows stays in L2, and each panel is read once for it. */
void choose_product_blocks(Schedule *schedule, int64_t usual_depth) {
    ProductShape shape = shape_of(schedule);
    int64_t *knobs = schedule->knobs, l2_floats = schedule->problem.target->l2 / 4;
    bool small_weights = shape.columns * shape.depth <= l2_floats * 5 / 8;
    knobs[KEEP] = small_weights && shape.rows > shape.columns ? KEEP_ROWS : KEEP_PANEL;
    knobs[BLOCK_DEPTH] = small_weights || tile_count(schedule, shape) == 1 ||
                                 schedule->problem.workload.size[KEY_DTYPE]
                             ? shape.depth
                             : MIN(shape.depth, usual_depth);
    knobs[BLOCK_TILES] = CLAMP(l2_floats * 3 / 8 / knobs[BLOCK_DEPTH] / knobs[TILE_ROWS], 1,
                               tile_count(schedule, shape));
    knobs[BLOCK_PANELS] = panel_count(schedule, shape);
    /* One tile reads its weights as a single stream, which the processor follows by itself. */
    knobs[PREFETCH] = tile_count(schedule, shape) > 1 ? PREFETCH_NEXT : PREFETCH_NONE;
    divide_for_threads(schedule, shape);
}

static void choose_product_default(Schedule *schedule) {
    tile_choose_default(schedule, shape_of(schedule));
    choose_product_blocks(schedule, USUAL_DEPTH);
}

static bool product_valid(const Schedule *schedule) {
    return tile_valid(schedule, shape_of(schedule));
}

void product_features(const Schedule *schedule, float *features) {
    ProductShape shape = shape_of(schedule);
    const int64_t *knobs = schedule->knobs;
    const Target *target = schedule->problem.target;
    int64_t row_blocks = ceil_div(tile_count(schedule, shape), knobs[BLOCK_TILES]);
    int64_t column_blocks = ceil_div(panel_count(schedule, shape), knobs[BLOCK_PANELS]);
    int64_t depth_blocks = ceil_div(shape.depth, knobs[BLOCK_DEPTH]);
    int64_t chunks = shape.batches * row_blocks * column_blocks;
    double rows = (double)shape.rows / (double)row_blocks;
    double columns = (double)shape.columns / (double)column_blocks;
    double depth = (double)shape.depth / (double)depth_blocks;
    bool keeps_panel = knobs[KEEP] == KEEP_PANEL;
    const float values[PRODUCT_FEATURES - TILE_FEATURES] = {
        (float)knobs[PACK],
        (float)knobs[KEEP],
        (float)knobs[SPLIT],
        (float)knobs[PREFETCH],
        log_ratio(4 * depth * (double)(keeps_panel ? panel_width(schedule) : knobs[TILE_ROWS]),
                  (double)target->l1),
        log_ratio(4 * depth * (keeps_panel ? rows : columns), (double)target->l2),
        log_ratio(4 * rows * columns, (double)target->l2),
        log2f((float)rows),
        log2f((float)columns),
        log2f((float)depth),
        (float)depth_blocks,
        log_ratio(rows * columns, rows + columns), /* multiply-adds for each float fetched */
        log_ratio((double)chunks, schedule->problem.threads),
        thread_balance(chunks, schedule->problem.threads),
    };
    tile_features(schedule, shape, features);
    memcpy(features + TILE_FEATURES, values, sizeof values);
}

static hone_packing panel_packing(const Schedule *schedule) {
    ProductShape shape = shape_of(schedule);
    return (hone_packing){.groups = shape.batches,
                          .columns = shape.columns,
                          .depth = (int64_t)product_terms(&schedule->problem.workload),
                          .width = schedule->packed_width ?: panel_width(schedule),
                          .terms = schedule->knobs[TERMS]};
}

static void add_gemm_knobs(const Problem *problem, Space *space) {
    ProductShape shape = product_shape(problem);
    add_product_knobs(problem, space, "pack_x",
                      shape.depth >= LEAST_COPIED_DEPTH && shape.rows > 4);
    add_prefetch(space);
}

static void choose_gemm_default(Schedule *schedule) {
    choose_product_default(schedule);
    ProductShape shape = shape_of(schedule);
    /* Rows a multiple of 4 KiB apart share their sets in L1, which has eight ways or so. A lone
     * tile waits on its weights, and would lose more by reading them in blocks. */
    if (shape.depth % PAGE_FLOATS == 0 && shape.columns >= 128 && schedule->knobs[TILE_ROWS] > 7 &&
        tile_count(schedule, shape) > 1) {
        schedule->knobs[PACK] = 1;
        schedule->knobs[BLOCK_DEPTH] = MOST_COPIED_DEPTH;
    }
}

static bool gemm_valid(const Schedule *schedule) {
    return product_valid(schedule) &&
           (!schedule->knobs[PACK] || schedule->knobs[BLOCK_DEPTH] <= MOST_COPIED_DEPTH);
}

const Template GEMM_TEMPLATE = {
    .name = "gemm",
    .file = "gemm.c",
    .applies = is_plain_product,
    .add_knobs = add_gemm_knobs,
    .choose_default = choose_gemm_default,
    .valid = gemm_valid,
    .feature_count = PRODUCT_FEATURES,
    .features = product_features,
    .packing = panel_packing,
    .spans_panels = true,
};

static void add_batch_gemm_knobs(const Problem *problem, Space *space) {
    add_product_knobs(problem, space, "pack_w",
                      problem->workload.size[KEY_N] % problem->target->isa->lanes == 0);
}

static void choose_batch_gemm_default(Schedule *schedule) {
    choose_product_default(schedule);
    ProductShape shape = shape_of(schedule);
    schedule->knobs[PACK] = shape.rows > 16 && shape.columns > 2 * panel_width(schedule);
}

const Template BATCH_GEMM_TEMPLATE = {
    .name = "batch_gemm",
    .file = "batch_gemm.c",
    .add_knobs = add_batch_gemm_knobs,
    .choose_default = choose_batch_gemm_default,
    .valid = product_valid,
    .feature_count = PRODUCT_FEATURES,
    .features = product_features,
};

static bool direct_applies(const Problem *problem) {
    return !is_plain_product(problem) && !DEPTHWISE_TEMPLATE.applies(problem);
}

static void add_direct_knobs(const Problem *problem, Space *space) {
    const int64_t *pads = &problem->workload.size[KEY_PAD_TOP];
    bool padded = pads[0] || pads[1] || pads[2] || pads[3];
    add_product_knobs(problem, space, "pack_x", padded && problem->workload.op != &OP_CONV3D);
    add_prefetch(space);
}

static void choose_direct_default(Schedule *schedule) {
    const int64_t *size = schedule->problem.workload.size;
    choose_product_default(schedule);
    schedule->knobs[PACK] = size[KEY_C] / size[KEY_GROUPS] < 64;
}

const Template DIRECT_TEMPLATE = {
    .name = "direct",
    .file = "direct.c",
    .applies = direct_applies,
    .add_knobs = add_direct_knobs,
    .choose_default = choose_direct_default,
    .valid = product_valid,
    .feature_count = PRODUCT_FEATURES,
    .features = product_features,
    .packing = panel_packing,
};

static bool integer_applies(const Problem *problem) {
    return !INTEGER_DEPTHWISE_TEMPLATE.applies(problem);
}

static void add_integer_knobs(const Problem *problem, Space *space) {
    int terms = problem->target->isa->terms;
    add_product_knobs(problem, space, "pack_x",
                      terms == QUADS && is_plain_product(problem) &&
                          product_shape(problem).depth >= LEAST_COPIED_DEPTH);
    add_prefetch(space);
    add_range(space, "terms", terms, terms, AT_BUILD_TIME);
}

/* Rows that are written out for one pass over small weights should be read back from L1. */
static void choose_integer_default(Schedule *schedule) {
    choose_product_default(schedule);
    int64_t *knobs = schedule->knobs;
    int64_t fitting = schedule->problem.target->l1 / 8 / knobs[BLOCK_DEPTH] / knobs[TILE_ROWS];
    if (knobs[KEEP] == KEEP_ROWS)
        knobs[BLOCK_TILES] = MIN(knobs[BLOCK_TILES], ladder_down(fitting));
}

const Template INTEGER_TEMPLATE = {
    .name = "integer",
    .file = "integer.c",
    .applies = integer_applies,
    .add_knobs = add_integer_knobs,
    .choose_default = choose_integer_default,
    .valid = product_valid,
    .feature_count = PRODUCT_FEATURES,
    .features = product_features,
    .packing = panel_packing,
};
