/* Describes kernels/winograd.c and winograd_volume.c. */
#include "schedules/templates/common.h"

enum { POINTS = TILE_KNOBS, BLOCK_TILES, BLOCK_PANELS, PREFETCH };
enum { TERMS = PREFETCH + 1 /* of integers */, STREAM = PREFETCH + 1 /* of volumes */ };
enum { OWN_FEATURES = 9, MAX_BLOCK_TILES = 48 };

static bool applies(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    int64_t kernel = size[KEY_KERNEL_H];
    return (kernel == 3 || kernel == 5) && size[KEY_KERNEL_W] == kernel &&
           size[KEY_STRIDE_H] == 1 && size[KEY_STRIDE_W] == 1 && size[KEY_DILATION_H] == 1 &&
           size[KEY_DILATION_W] == 1 && size[KEY_GROUPS] == 1 && size[KEY_C] >= 8 &&
           size[KEY_F] >= 8;
}

/* Whether 8-bit sums, made so many bits too large by the transforms, still fit 32. */
static bool stays_exact(const Problem *problem, int extra_bits) {
    return ldexp(product_terms(&problem->workload) * INT8_MIN * INT8_MIN, extra_bits) <= INT32_MAX;
}

/* A dot product of four bytes does twice the work of one of 16-bit pairs, and needs no transforms.
 */
static bool applies_to_integers(const Problem *problem) {
    return applies(problem) && problem->workload.size[KEY_KERNEL_H] == 3 &&
           problem->target->isa->terms == PAIRS && stays_exact(problem, 2);
}

static int64_t fewest_points(const Problem *problem) {
    return problem->workload.size[KEY_KERNEL_H] + 1;
}

static int64_t most_points(const Problem *problem) {
    return problem->workload.size[KEY_DTYPE] && !stays_exact(problem, 6) ? fewest_points(problem)
                                                                         : HONE_MAX_POINTS;
}

/* An image's patches are all rows of one product, but each plane of a volume has its own. */
static int64_t product_count(const Workload *workload) {
    return workload->op == &OP_CONV3D ? workload->size[KEY_N] * window_output_depth(workload) : 1;
}

static ProductShape patch_shape(const Problem *problem, int64_t points) {
    const Workload *workload = &problem->workload;
    int64_t side = points - workload->size[KEY_KERNEL_H] + 1;
    int64_t images = workload->op == &OP_CONV3D ? 1 : workload->size[KEY_N];
    int64_t patches = images * ceil_div(window_output_height(workload), side) *
                      ceil_div(window_output_width(workload), side);
    bool pairs = workload->size[KEY_DTYPE];
    return (ProductShape){points * points, patches, workload->size[KEY_F],
                          ceil_div(workload->size[KEY_C], 1 + pairs) * window_taps(workload),
                          pairs};
}

static ProductShape shape_of(const Schedule *schedule) {
    return patch_shape(&schedule->problem, schedule->knobs[POINTS]);
}

/* Rough, and with weights from memory, as in a model: they are what Winograd has more of. */
static double estimate_cycles(const Problem *problem, ProductShape shape, bool transforms) {
    double lanes = problem->target->isa->lanes, planes = (double)shape.batches;
    double weights = planes * (double)shape.columns * (double)shape.depth;
    double multiplying = weights * (double)shape.rows / (2 * lanes), fetching = weights * 4 / 5;
    double transforming = planes * (double)shape.rows * (double)(shape.columns + shape.depth) * 4;
    return fmax(multiplying, fetching) + 0.25 * fmin(multiplying, fetching) +
           (transforms ? transforming / lanes : 0);
}

static int64_t best_points(const Problem *problem) {
    int64_t fewest = fewest_points(problem);
    return estimate_cycles(problem, patch_shape(problem, fewest), true) <
                   estimate_cycles(problem, patch_shape(problem, most_points(problem)), true)
               ? fewest
               : most_points(problem);
}

static bool preferred(const Problem *problem) {
    return estimate_cycles(problem, patch_shape(problem, best_points(problem)), true) *
               (double)product_count(&problem->workload) <
           0.85 * estimate_cycles(problem, product_shape(problem), false);
}

static void add_knobs(const Problem *problem, Space *space) {
    int64_t fewest = fewest_points(problem);
    ProductShape shape = patch_shape(problem, fewest);
    tile_add_knobs(problem, shape, space);
    space_add_knob(space, "points", (int64_t[]){fewest, most_points(problem)},
                   fewest < most_points(problem) ? 2 : 1, AT_BUILD_TIME);
    add_ladder(space, "block_tiles", 1, MIN(ceil_div(shape.rows, 2), MAX_BLOCK_TILES), AT_RUN_TIME);
    add_ladder(space, "block_panels", 1, ceil_div(shape.columns, problem->target->isa->lanes),
               AT_RUN_TIME);
    add_prefetch(space);
}

/* Transformed inputs should fit in half of L2, but large weights need enough rows to pay for each
 * pass over them. */
static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    int64_t *knobs = schedule->knobs;
    knobs[POINTS] = best_points(problem);
    ProductShape shape = shape_of(schedule);
    tile_choose_default(schedule, shape);
    int64_t rows = CLAMP(problem->target->l2 / 8 / (shape.batches * shape.depth), 24, 48);
    knobs[BLOCK_TILES] = ladder_up(ceil_div(rows, knobs[TILE_ROWS]));
    int64_t row_blocks = ceil_div(tile_count(schedule, shape), knobs[BLOCK_TILES]);
    knobs[BLOCK_PANELS] = block_for_parts(
        panel_count(schedule, shape),
        ceil_div(chunks_wanted(problem), row_blocks * product_count(&problem->workload)));
    knobs[PREFETCH] = PREFETCH_NEXT;
}

static bool valid(const Schedule *schedule) {
    return tile_valid(schedule, shape_of(schedule));
}

static void features(const Schedule *schedule, float *out) {
    const Problem *problem = &schedule->problem;
    ProductShape shape = shape_of(schedule);
    int64_t row_blocks = ceil_div(tile_count(schedule, shape), schedule->knobs[BLOCK_TILES]);
    int64_t column_blocks = ceil_div(panel_count(schedule, shape), schedule->knobs[BLOCK_PANELS]);
    int64_t chunks = row_blocks * column_blocks * product_count(&problem->workload);
    double rows = (double)shape.rows / (double)row_blocks, l2 = (double)problem->target->l2;
    double plane_bytes = 4.0 * (double)(shape.batches * shape.depth);
    const float values[OWN_FEATURES] = {
        (float)schedule->knobs[POINTS],
        (float)schedule->knobs[PREFETCH],
        log_ratio(estimate_cycles(problem, shape, true),
                  estimate_cycles(problem, patch_shape(problem, best_points(problem)), true)),
        log2f((float)rows),
        log_ratio(plane_bytes * rows, l2),
        log_ratio(plane_bytes * (double)shape.columns, l2),
        (float)row_blocks,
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
                          .depth = size[KEY_C] * window_taps(&schedule->problem.workload),
                          .width = panel_width(schedule),
                          .points = schedule->knobs[POINTS],
                          .kernel = size[KEY_KERNEL_H],
                          .terms = size[KEY_DTYPE] ? schedule->knobs[TERMS] : 0};
}

const Template WINOGRAD_TEMPLATE = {
    .name = "winograd",
    .file = "winograd.c",
    .applies = applies,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = TILE_FEATURES + OWN_FEATURES,
    .features = features,
    .packing = packing,
};

static bool applies_to_volumes(const Problem *problem) {
    enum { MOST_TAPS = 7 };
    const int64_t *size = problem->workload.size;
    return applies(problem) && size[KEY_DILATION_D] == 1 && size[KEY_KERNEL_D] <= MOST_TAPS;
}

static void add_volume_knobs(const Problem *problem, Space *space) {
    add_knobs(problem, space);
    add_range(space, "stream", 0, 1, AT_RUN_TIME);
}

static void choose_volume_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    choose_default(schedule);
    schedule->knobs[STREAM] =
        workload_bytes(&problem->workload) > 2.0 * (double)problem->target->l2;
}

static void volume_features(const Schedule *schedule, float *out) {
    out[0] = (float)schedule->knobs[STREAM];
    features(schedule, out + 1);
}

const Template WINOGRAD_VOLUME_TEMPLATE = {
    .name = "winograd_volume",
    .file = "winograd_volume.c",
    .applies = applies_to_volumes,
    .preferred = preferred,
    .add_knobs = add_volume_knobs,
    .choose_default = choose_volume_default,
    .valid = valid,
    .feature_count = TILE_FEATURES + OWN_FEATURES + 1,
    .features = volume_features,
    .packing = packing,
};

static void add_integer_knobs(const Problem *problem, Space *space) {
    add_knobs(problem, space);
    add_range(space, "terms", PAIRS, PAIRS, AT_BUILD_TIME);
}

const Template INTEGER_WINOGRAD_TEMPLATE = {
    .name = "integer_winograd",
    .file = "winograd.c",
    .applies = applies_to_integers,
    .preferred = preferred,
    .add_knobs = add_integer_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = TILE_FEATURES + OWN_FEATURES,
    .features = features,
    .packing = packing,
};
