/* Describes kernels/depthwise.c. */
#include "schedules/templates/common.h"

enum { TILE_WIDTH, PREFETCH, BLOCK_ROWS, BLOCK_VECTORS, BAND_ROWS };
enum { FEATURES = 10 };

static int64_t span(const Workload *workload, int64_t width) {
    const int64_t *size = workload->size;
    return (width - 1) * size[KEY_STRIDE_W] + (size[KEY_KERNEL_W] - 1) * size[KEY_DILATION_W] + 1;
}

static bool applies(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    return size[KEY_GROUPS] > 1 && size[KEY_GROUPS] == size[KEY_C] && size[KEY_F] == size[KEY_C];
}

static int64_t widest_tile(const Problem *problem) {
    int64_t spare = problem->target->isa->registers - problem->workload.size[KEY_KERNEL_W] - 1;
    int64_t width = MIN(window_output_width(&problem->workload), CLAMP(spare, 4, 16));
    while (width > 1 && span(&problem->workload, width) > MOST_UNROLLED)
        width--;
    return width;
}

static int64_t output_rows(const Workload *workload) {
    return workload->size[KEY_N] * window_output_depth(workload) * window_output_height(workload);
}

static int64_t channel_vectors(const Problem *problem) {
    return ceil_div(problem->workload.size[KEY_C], problem->target->isa->lanes);
}

static void add_knobs(const Problem *problem, Space *space) {
    int64_t widest = widest_tile(problem);
    add_range(space, "tile_width", MIN(widest, 2), widest, AT_BUILD_TIME);
    add_range(space, "prefetch", 0, 2, AT_RUN_TIME);
    add_ladder(space, "block_rows", 1, output_rows(&problem->workload), AT_RUN_TIME);
    add_ladder(space, "block_vectors", 2, channel_vectors(problem), AT_RUN_TIME);
    add_range(space, "band_rows", 1, 4, AT_RUN_TIME);
}

/* Where a row of the image is short, a few cache lines of channels at a time keep all of a window's
 * rows in L1. A stride spreads a tile over more of the input, so it gets fewer pixels. */
static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    const int64_t *size = problem->workload.size;
    int64_t *knobs = schedule->knobs, width = window_output_width(&problem->workload);
    int64_t widest = CLAMP(widest_tile(problem), 1, size[KEY_STRIDE_W] > 1 ? 4 : 8);
    bool small = size[KEY_W] <= 16 && size[KEY_C] >= 256;
    knobs[TILE_WIDTH] = ceil_div(width, ceil_div(width, widest));
    knobs[BLOCK_ROWS] =
        output_rows(&problem->workload) / (small ? problem->threads : chunks_wanted(problem));
    knobs[BLOCK_VECTORS] = small ? 64 / problem->target->isa->lanes : 2 * channel_vectors(problem);
    knobs[PREFETCH] = size[KEY_STRIDE_H] > 1 &&
                      workload_bytes(&problem->workload) > 2.0 * (double)problem->target->l2;
    knobs[BAND_ROWS] = size[KEY_STRIDE_H] > 1 ? 1 : 4;
}

static void features(const Schedule *schedule, float *out) {
    const Problem *problem = &schedule->problem;
    const int64_t *knobs = schedule->knobs, *size = problem->workload.size;
    int64_t width = window_output_width(&problem->workload);
    int64_t vectors = MIN(channel_vectors(problem), knobs[BLOCK_VECTORS]);
    int64_t chunks = ceil_div(output_rows(&problem->workload), knobs[BLOCK_ROWS]) *
                     ceil_div(channel_vectors(problem), vectors);
    double window_bytes =
        4.0 * (double)(size[KEY_KERNEL_H] * size[KEY_W] * vectors * problem->target->isa->lanes);
    const float values[FEATURES] = {
        (float)knobs[TILE_WIDTH],
        (float)knobs[PREFETCH],
        (float)knobs[BAND_ROWS],
        (float)width / (float)(ceil_div(width, knobs[TILE_WIDTH]) * knobs[TILE_WIDTH]),
        (float)(size[KEY_KERNEL_W] * size[KEY_STRIDE_W]),
        (float)vectors / (float)channel_vectors(problem),
        log_ratio(window_bytes, (double)problem->target->l1),
        log_ratio(workload_bytes(&problem->workload), (double)problem->target->l2),
        log_ratio((double)chunks, problem->threads),
        thread_balance(chunks, problem->threads),
    };
    memcpy(out, values, sizeof values);
}

static hone_packing packing(const Schedule *schedule) {
    const int64_t *size = schedule->problem.workload.size;
    return (hone_packing){.groups = 1,
                          .columns = size[KEY_C],
                          .depth = (int64_t)product_terms(&schedule->problem.workload),
                          .width = schedule->problem.target->isa->lanes,
                          .terms = size[KEY_DTYPE] != STORED_F32};
}

const Template DEPTHWISE_TEMPLATE = {
    .name = "depthwise",
    .file = "depthwise.c",
    .applies = applies,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .feature_count = FEATURES,
    .features = features,
    .packing = packing,
};

/* The sums are floats, which count exactly to 2^24. */
static bool applies_to_integers(const Problem *problem) {
    return applies(problem) && product_terms(&problem->workload) * UINT8_MAX * -INT8_MIN <= 0x1p24;
}

const Template INTEGER_DEPTHWISE_TEMPLATE = {
    .name = "integer_depthwise",
    .file = "depthwise.c",
    .applies = applies_to_integers,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .feature_count = FEATURES,
    .features = features,
    .packing = packing,
};
