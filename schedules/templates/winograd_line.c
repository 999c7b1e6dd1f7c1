/* Describes kernels/winograd_line.c. */
#include "schedules/templates/common.h"

enum { POINTS = TILE_KNOBS, BLOCK_TILES, BLOCK_PANELS, PREFETCH, STREAM };
enum { OWN_FEATURES = 9, MAX_BLOCK_TILES = 48, MOST_TAPS = 64, MOST_REACH = 1024 };

static bool applies(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    return size[KEY_H] == 1 && size[KEY_KERNEL_H] == 1 && size[KEY_PAD_TOP] == 0 &&
           size[KEY_PAD_BOTTOM] == 0 && size[KEY_STRIDE_H] == 1 && size[KEY_STRIDE_W] == 1 &&
           size[KEY_KERNEL_W] >= 2 && size[KEY_KERNEL_W] <= MOST_TAPS &&
           size[KEY_KERNEL_W] * size[KEY_DILATION_W] <= MOST_REACH && size[KEY_GROUPS] == 1 &&
           size[KEY_C] >= 8 && size[KEY_F] >= 8;
}

/* A short kernel is one piece, and a long one has pieces as long as a patch's outputs. */
static int64_t points_of(const Problem *problem) {
    int64_t taps = problem->workload.size[KEY_KERNEL_W];
    return (taps + HONE_LINE_SIDE - 1 <= HONE_LINE_POINTS ? taps : HONE_LINE_SIDE) +
           HONE_LINE_SIDE - 1;
}

/* Of one line. */
static ProductShape patch_shape(const Problem *problem) {
    const int64_t *size = problem->workload.size, dilation = size[KEY_DILATION_W];
    int64_t points = points_of(problem), width = window_output_width(&problem->workload);
    return (ProductShape){.batches = points,
                          .rows = ceil_div(width, HONE_LINE_SIDE * dilation) * dilation,
                          .columns = size[KEY_F],
                          .depth = ceil_div(size[KEY_KERNEL_W], points - HONE_LINE_SIDE + 1) *
                                   size[KEY_C]};
}

/* Rough, and with weights from memory, as in a model. Each line reads them again. */
static double estimate_cycles(const Problem *problem, ProductShape shape) {
    double weights = (double)shape.batches * (double)shape.columns * (double)shape.depth;
    double multiplying = weights * (double)shape.rows / (2.0 * problem->target->isa->lanes);
    return fmax(multiplying, weights * 0.6) + 0.25 * fmin(multiplying, weights * 0.6);
}

static bool preferred(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    ProductShape shape = patch_shape(problem);
    double transforms = 4.0 * (double)(shape.batches * shape.rows) *
                        (double)(size[KEY_C] + size[KEY_F]) / problem->target->isa->lanes;
    return (double)size[KEY_N] * (estimate_cycles(problem, shape) + transforms) <
           0.9 * estimate_cycles(problem, product_shape(problem));
}

static void add_knobs(const Problem *problem, Space *space) {
    ProductShape shape = patch_shape(problem);
    tile_add_knobs(problem, shape, space);
    add_range(space, "points", shape.batches, shape.batches, AT_BUILD_TIME);
    add_ladder(space, "block_tiles", 1, MAX_BLOCK_TILES, AT_RUN_TIME);
    add_ladder(space, "block_panels", 1, ceil_div(shape.columns, problem->target->isa->lanes),
               AT_RUN_TIME);
    add_prefetch(space);
    add_range(space, "stream", 0, 1, AT_RUN_TIME);
}

static double weight_bytes(ProductShape shape) {
    return 4.0 * (double)shape.batches * (double)shape.columns * (double)shape.depth;
}

/* Transformed inputs should fit in half of L2, but large weights need enough rows to pay for each
 * pass over them. */
static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    const int64_t *size = problem->workload.size, l2 = problem->target->l2;
    int64_t *knobs = schedule->knobs;
    ProductShape shape = patch_shape(problem);
    tile_choose_default(schedule, shape);
    bool resident = weight_bytes(shape) <= (double)l2 / 2;
    int64_t rows = resident ? 48 : CLAMP(l2 / 8 / (shape.batches * size[KEY_C]), 48, 96);
    knobs[POINTS] = shape.batches;
    knobs[BLOCK_TILES] = ladder_up(ceil_div(rows, knobs[TILE_ROWS]));
    int64_t blocks = size[KEY_N] * ceil_div(tile_count(schedule, shape), knobs[BLOCK_TILES]);
    knobs[BLOCK_PANELS] =
        block_for_parts(panel_count(schedule, shape), ceil_div(chunks_wanted(problem), blocks));
    knobs[PREFETCH] = resident ? PREFETCH_NONE : PREFETCH_NEXT;
    knobs[STREAM] = knobs[BLOCK_PANELS] >= panel_count(schedule, shape);
}

static bool valid(const Schedule *schedule) {
    return tile_valid(schedule, patch_shape(&schedule->problem));
}

static void features(const Schedule *schedule, float *out) {
    const Problem *problem = &schedule->problem;
    const int64_t *knobs = schedule->knobs, *size = problem->workload.size;
    ProductShape shape = patch_shape(problem);
    int64_t row_blocks = ceil_div(tile_count(schedule, shape), knobs[BLOCK_TILES]);
    int64_t chunks =
        size[KEY_N] * row_blocks * ceil_div(panel_count(schedule, shape), knobs[BLOCK_PANELS]);
    double rows = (double)shape.rows / (double)row_blocks, l2 = (double)problem->target->l2;
    const float values[OWN_FEATURES] = {
        (float)knobs[POINTS],
        (float)knobs[PREFETCH],
        (float)knobs[STREAM],
        (float)shape.rows / (float)(tile_count(schedule, shape) * knobs[TILE_ROWS]),
        log2f((float)rows),
        log_ratio(4.0 * (double)(shape.batches * size[KEY_C]) * rows, l2),
        log_ratio(weight_bytes(shape), l2),
        log_ratio((double)chunks, problem->threads),
        thread_balance(chunks, problem->threads),
    };
    tile_features(schedule, shape, out);
    memcpy(out + TILE_FEATURES, values, sizeof values);
}

static hone_packing packing(const Schedule *schedule) {
    const int64_t *size = schedule->problem.workload.size;
    return (hone_packing){.groups = 1,
                          .columns = size[KEY_F],
                          .depth = size[KEY_KERNEL_W] * size[KEY_C],
                          .width = panel_width(schedule),
                          .points = schedule->knobs[POINTS],
                          .kernel = size[KEY_KERNEL_W],
                          .channels = size[KEY_C]};
}

const Template WINOGRAD_LINE_TEMPLATE = {
    .name = "winograd_line",
    .file = "winograd_line.c",
    .applies = applies,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = TILE_FEATURES + OWN_FEATURES,
    .features = features,
    .packing = packing,
};
