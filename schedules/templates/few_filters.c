/* Describes kernels/few_filters.c. */
#include "schedules/templates/sliding.h"

enum { JOIN = SLIDING_KNOBS };

/* Whether a row of the window takes fewer vectors as one run than cell by cell. */
static bool can_join(const Problem *problem) {
    const int64_t *size = problem->workload.size, lanes = problem->target->isa->lanes;
    return size[KEY_DILATION_W] == 1 && ceil_div(size[KEY_KERNEL_W] * size[KEY_C], lanes) <
                                            size[KEY_KERNEL_W] * ceil_div(size[KEY_C], lanes);
}

static SlidingShape shape_of(const Schedule *schedule) {
    const int64_t *size = schedule->problem.workload.size;
    int64_t lanes = schedule->problem.target->isa->lanes, joins = schedule->knobs[JOIN];
    int64_t run = size[KEY_C] * (joins ? size[KEY_KERNEL_W] : 1);
    return (SlidingShape){.breadth = 1,
                          .cells = joins ? 1 : size[KEY_KERNEL_W],
                          .sums = size[KEY_F],
                          .copies = 1,
                          .vectors = 1,
                          .lines = size[KEY_KERNEL_H] * ceil_div(run, lanes),
                          .temporaries = run % lanes && lanes < 16, /* a mask */
                          .loads = size[KEY_C] % lanes ? 2 : 1,     /* across cache lines */
                          .finish = 4 * (double)size[KEY_F]};
}

double few_filters_cycles(const Problem *problem) {
    Schedule schedule = {.problem = *problem};
    return sliding_choose_tile(&schedule, shape_of, 0, can_join(problem));
}

static bool preferred(const Problem *problem) {
    return sliding_wins(problem, few_filters_cycles(problem));
}

static void add_knobs(const Problem *problem, Space *space) {
    sliding_add_knobs(problem, false, space);
    add_range(space, "join", 0, can_join(problem), AT_BUILD_TIME);
}

static void choose_default(Schedule *schedule) {
    sliding_choose_tile(schedule, shape_of, 0, can_join(&schedule->problem));
    sliding_choose_blocks(schedule, shape_of(schedule), 1);
}

/* A joined row is one cell, with nothing to slide. */
static bool valid(const Schedule *schedule) {
    return sliding_valid(schedule, shape_of(schedule)) &&
           !(schedule->knobs[JOIN] && schedule->knobs[SLIDE]);
}

static void features(const Schedule *schedule, float *out) {
    sliding_features(schedule, shape_of(schedule), 1, out);
}

const Template FEW_FILTERS_TEMPLATE = {
    .name = "few_filters",
    .file = "few_filters.c",
    .applies = has_few_filters,
    .preferred = preferred,
    .add_knobs = add_knobs,
    .choose_default = choose_default,
    .valid = valid,
    .feature_count = SLIDING_FEATURES,
    .features = features,
};
