/* Describes kernels/few_channels.c. */
#include "schedules/templates/sliding.h"

enum { VECTORS = SLIDING_KNOBS };
enum { MOST_SPACING = 8, MOST_VECTORS = 8 };

/* The floats from one lane's input to the next's, and so the loads that fill a vector. */
static int64_t spacing(const Problem *problem) {
    return problem->workload.size[KEY_C] * problem->workload.size[KEY_STRIDE_W];
}

static bool applies(const Problem *problem) {
    return has_few_filters(problem) &&
           spacing(problem) <= MIN(MOST_SPACING, problem->target->isa->lanes);
}

static int64_t most_vectors(const Problem *problem) {
    return MIN(ceil_div(window_output_width(&problem->workload), problem->target->isa->lanes),
               MOST_VECTORS);
}

/* The widest vectors nearly always straddle two cache lines. AVX2 takes three instructions to
 * shuffle two vectors together. */
static SlidingShape shape_of(const Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    const int64_t *size = problem->workload.size, lanes = problem->target->isa->lanes;
    double pieces = (double)spacing(problem), filters = (double)size[KEY_F];
    double shuffle = lanes == 8 ? 3 : 1;
    return (SlidingShape){.down = true,
                          .breadth = schedule->knobs[VECTORS] * lanes,
                          .cells = size[KEY_KERNEL_H],
                          .sums = size[KEY_F],
                          .copies = schedule->knobs[VECTORS],
                          .vectors = 1,
                          .lines = size[KEY_KERNEL_W] * size[KEY_C],
                          .temporaries = pieces > 1 ? (int)pieces : 0,
                          .loads = pieces * (1 + (double)lanes / LINE_FLOATS),
                          .shuffles = (pieces - 1) * shuffle,
                          .finish = filters * (2 + (filters - 1) * shuffle)};
}

static bool preferred(const Problem *problem) {
    Schedule schedule = {.problem = *problem};
    double cycles = sliding_choose_tile(&schedule, shape_of, 1, most_vectors(problem));
    return sliding_wins(problem, cycles) && cycles < few_filters_cycles(problem);
}

static void add_knobs(const Problem *problem, Space *space) {
    sliding_add_knobs(problem, true, space);
    add_range(space, "tile_vectors", 1, most_vectors(problem), AT_BUILD_TIME);
}

/* Tiles at the edges are slower, so the default's stay narrow where rows give them enough sums. */
static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    int64_t enough = MAX(MOST_VECTORS / window_output_height(&problem->workload), 2);
    sliding_choose_tile(schedule, shape_of, 1, MIN(most_vectors(problem), enough));
    sliding_choose_blocks(schedule, shape_of(schedule), 1);
}

static bool valid(const Schedule *schedule) {
    return sliding_valid(schedule, shape_of(schedule));
}

static void features(const Schedule *schedule, float *out) {
    sliding_features(schedule, shape_of(schedule), 1, out);
}

const Template FEW_CHANNELS_TEMPLATE = {
    .name = "few_channels",
    .file = "few_channels.c",
    .applies = applies,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = SLIDING_FEATURES,
    .features = features,
};
