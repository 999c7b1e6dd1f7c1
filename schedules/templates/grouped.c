/* Describes kernels/grouped.c. */
#include "schedules/templates/sliding.h"

enum { TURNS = SLIDING_KNOBS, BLOCK_VECTORS };
enum { MOST_TURNS = 4 };

static int64_t group_channels(const Problem *problem) {
    return problem->workload.size[KEY_C] / problem->workload.size[KEY_GROUPS];
}

static int64_t group_filters(const Problem *problem) {
    return problem->workload.size[KEY_F] / problem->workload.size[KEY_GROUPS];
}

static int64_t vector_groups(const Problem *problem) {
    return problem->target->isa->lanes / MAX(group_channels(problem), group_filters(problem));
}

static int64_t vector_count(const Problem *problem) {
    return ceil_div(problem->workload.size[KEY_GROUPS], vector_groups(problem));
}

static int64_t part_count(const Schedule *schedule) {
    return ceil_div(vector_count(&schedule->problem), schedule->knobs[BLOCK_VECTORS]);
}

static int64_t most_turns(const Problem *problem) {
    int64_t channels = group_channels(problem);
    return channels == group_filters(problem) ? MIN(channels, MOST_TURNS) : 1;
}

static bool applies(const Problem *problem) {
    return problem->workload.size[KEY_GROUPS] > 1 && vector_groups(problem) > 0 &&
           !DEPTHWISE_TEMPLATE.applies(problem);
}

/* Turns that do not divide the channels give no lines, which is invalid. */
static SlidingShape shape_of(const Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    const int64_t *size = problem->workload.size, turns = schedule->knobs[TURNS];
    int64_t channels = group_channels(problem), run = channels % turns ? 0 : channels / turns;
    bool alike = channels == group_filters(problem);
    bool load_spreads = (vector_groups(problem) == 1 && turns == 1) ||
                        (alike && run <= (problem->target->isa->lanes > 4 ? 2 : 1));
    return (SlidingShape){.breadth = 1,
                          .cells = size[KEY_KERNEL_W],
                          .sums = turns,
                          .copies = 1,
                          .vectors = vector_count(problem),
                          .lines = size[KEY_KERNEL_H] * run,
                          .temporaries = !load_spreads && !(alike && run == 4),
                          .loads = 1,
                          .shuffles = !load_spreads,
                          .finish = 2 * (double)turns - 1};
}

static bool preferred(const Problem *problem) {
    Schedule schedule = {.problem = *problem};
    return sliding_wins(problem, sliding_choose_tile(&schedule, shape_of, 1, most_turns(problem)));
}

static void add_knobs(const Problem *problem, Space *space) {
    sliding_add_knobs(problem, false, space);
    add_range(space, "turns", 1, most_turns(problem), AT_BUILD_TIME);
    add_ladder(space, "block_vectors", 1, vector_count(problem), AT_RUN_TIME);
}

/* All the channels of a pixel are read in order, unless their weights would crowd L2. */
static void choose_default(Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    double vector_bytes = 4 * product_terms(&problem->workload) * problem->target->isa->lanes;
    int64_t fitting = (int64_t)((double)problem->target->l2 / 4 / vector_bytes);
    sliding_choose_tile(schedule, shape_of, 1, most_turns(problem));
    schedule->knobs[BLOCK_VECTORS] = ladder_up(
        ceil_div(vector_count(problem), ceil_div(vector_count(problem), MAX(fitting, 1))));
    sliding_choose_blocks(schedule, shape_of(schedule), part_count(schedule));
}

static bool valid(const Schedule *schedule) {
    return sliding_valid(schedule, shape_of(schedule));
}

static void features(const Schedule *schedule, float *out) {
    sliding_features(schedule, shape_of(schedule), part_count(schedule), out);
}

static hone_packing packing(const Schedule *schedule) {
    const Problem *problem = &schedule->problem;
    return (hone_packing){.groups = problem->workload.size[KEY_GROUPS],
                          .columns = group_filters(problem),
                          .depth = (int64_t)product_terms(&problem->workload),
                          .width = problem->target->isa->lanes,
                          .channels = group_channels(problem),
                          .turns = schedule->knobs[TURNS]};
}

const Template GROUPED_TEMPLATE = {
    .name = "grouped",
    .file = "grouped.c",
    .applies = applies,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = SLIDING_FEATURES,
    .features = features,
    .packing = packing,
};
