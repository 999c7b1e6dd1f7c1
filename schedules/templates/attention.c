/* Describes kernels/attention.c. */
#include "schedules/templates/common.h"

enum { BLOCK_TILES = TILE_KNOBS, GROUP_TILES };
enum { OWN_FEATURES = 4, MAX_GROUP_TILES = 16 };

/* Of the two products the narrower one, since both use the same tile. */
static ProductShape shape_of(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    return (ProductShape){size[KEY_B] * size[KEY_HEADS], size[KEY_M], size[KEY_K], size[KEY_N], 0};
}

static void add_knobs(const Problem *problem, Space *space) {
    ProductShape shape = shape_of(problem);
    tile_add_knobs(problem, shape, space);
    add_ladder(space, "block_tiles", 1, ceil_div(shape.rows, 2), AT_RUN_TIME);
    add_ladder(space, "group_tiles", 1, MIN(ceil_div(shape.rows, 2), MAX_GROUP_TILES), AT_RUN_TIME);
}

static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    ProductShape shape = shape_of(problem);
    tile_choose_default(schedule, shape);
    schedule->knobs[BLOCK_TILES] = block_for_parts(
        tile_count(schedule, shape), ceil_div(2 * chunks_wanted(problem), shape.batches));
    schedule->knobs[GROUP_TILES] =
        CLAMP(problem->target->l1 / 8 / shape.depth / schedule->knobs[TILE_ROWS], 2, 8);
}

static bool valid(const Schedule *schedule) {
    return tile_valid(schedule, shape_of(&schedule->problem));
}

static void features(const Schedule *schedule, float *out) {
    const Problem *problem = &schedule->problem;
    ProductShape shape = shape_of(problem);
    const int64_t *knobs = schedule->knobs;
    int64_t chunks = shape.batches * ceil_div(tile_count(schedule, shape), knobs[BLOCK_TILES]);
    int64_t group_rows = MIN(knobs[GROUP_TILES], knobs[BLOCK_TILES]) * knobs[TILE_ROWS];
    const float values[OWN_FEATURES] = {
        log2f((float)group_rows),
        log_ratio(4.0 * (double)(group_rows * shape.depth), (double)problem->target->l1),
        log_ratio((double)chunks, problem->threads),
        thread_balance(chunks, problem->threads),
    };
    tile_features(schedule, shape, out);
    memcpy(out + TILE_FEATURES, values, sizeof values);
}

const Template ATTENTION_TEMPLATE = {
    .name = "attention",
    .file = "attention.c",
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = TILE_FEATURES + OWN_FEATURES,
    .features = features,
};
