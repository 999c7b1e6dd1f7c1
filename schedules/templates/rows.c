/* The templates that only deal rows to threads: softmax, layer normalisation, moments and pooling.
 */
#include "schedules/templates/common.h"

enum { BLOCK_ROWS, POOLING_VECTORS };
enum { FEATURES = 4, LEAST_CHUNK_BYTES = 16 << 10 };

static int64_t row_count(const Workload *workload) {
    return workload->size[KEY_M] ? workload->size[KEY_M]
                                 : workload->size[KEY_N] * window_output_height(workload);
}

static double row_bytes(const Workload *workload) {
    return workload_bytes(workload) / (double)row_count(workload);
}

static void add_row_knobs(const Problem *problem, Space *space) {
    add_ladder(space, "block_rows", 1, row_count(&problem->workload), AT_RUN_TIME);
}

static void choose_row_default(Schedule *schedule) {
    const Workload *workload = &schedule->problem.workload;
    schedule->knobs[BLOCK_ROWS] = MAX(row_count(workload) / (4 * schedule->problem.threads),
                                      (int64_t)(LEAST_CHUNK_BYTES / row_bytes(workload)));
}

static void features(const Schedule *schedule, float *out) {
    const Problem *problem = &schedule->problem;
    int64_t chunks = ceil_div(row_count(&problem->workload), schedule->knobs[BLOCK_ROWS]);
    const float values[FEATURES] = {
        (float)schedule->knobs[POOLING_VECTORS],
        log_ratio(workload_bytes(&problem->workload), (double)chunks),
        log_ratio((double)chunks, problem->threads),
        thread_balance(chunks, problem->threads),
    };
    memcpy(out, values, sizeof values);
}

const Template SOFTMAX_TEMPLATE = {
    .name = "softmax",
    .file = "softmax.c",
    .add_knobs = add_row_knobs,
    .choose_default = choose_row_default,
    .feature_count = FEATURES,
    .features = features,
};

const Template LAYER_NORM_TEMPLATE = {
    .name = "layer_norm",
    .file = "layer_norm.c",
    .add_knobs = add_row_knobs,
    .choose_default = choose_row_default,
    .feature_count = FEATURES,
    .features = features,
};

/* A block's totals are floats, so it is never long. */
static void add_moments_knobs(const Problem *problem, Space *space) {
    enum { FEWEST_ROWS = 128, MOST_ROWS = 4096 };
    add_ladder(space, "block_rows", FEWEST_ROWS, MIN(row_count(&problem->workload), MOST_ROWS),
               AT_RUN_TIME);
}

const Template MOMENTS_TEMPLATE = {
    .name = "moments",
    .file = "moments.c",
    .add_knobs = add_moments_knobs,
    .choose_default = choose_row_default,
    .feature_count = FEATURES,
    .features = features,
};

static void add_pooling_knobs(const Problem *problem, Space *space) {
    int64_t vectors = ceil_div(problem->workload.size[KEY_C], problem->target->isa->lanes);
    add_row_knobs(problem, space);
    add_ladder(space, "tile_vectors", 1, MIN(vectors, 8), AT_BUILD_TIME);
}

static void choose_pooling_default(Schedule *schedule) {
    choose_row_default(schedule);
    schedule->knobs[POOLING_VECTORS] = 8;
}

const Template POOLING_TEMPLATE = {
    .name = "pool",
    .file = "pooling.c",
    .add_knobs = add_pooling_knobs,
    .choose_default = choose_pooling_default,
    .feature_count = FEATURES,
    .features = features,
};
