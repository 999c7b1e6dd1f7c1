#include "schedules/templates/sliding.h"

enum { MOST_COLUMNS = 16, MOST_ROWS = 8, BAND_ROWS = 4, LEAST_CHUNK_TILES = 32, MOST_FILTERS = 8 };

static int64_t most_points(const Problem *problem, bool down) {
    return down ? MIN(window_output_height(&problem->workload), MOST_ROWS)
                : MIN(window_output_width(&problem->workload), MOST_COLUMNS);
}

static int64_t tiles_down(const Schedule *schedule, SlidingShape shape) {
    return ceil_div(window_output_height(&schedule->problem.workload),
                    shape.down ? schedule->knobs[POINTS] : 1);
}

static int64_t tiles_across(const Schedule *schedule, SlidingShape shape) {
    return ceil_div(window_output_width(&schedule->problem.workload),
                    shape.down ? shape.breadth : schedule->knobs[POINTS]);
}

static int64_t chunk_count(const Schedule *schedule, SlidingShape shape, int64_t parts) {
    return parts * schedule->problem.workload.size[KEY_N] *
           ceil_div(tiles_down(schedule, shape), schedule->knobs[BLOCK_ROWS]) *
           ceil_div(tiles_across(schedule, shape), schedule->knobs[BLOCK_TILES]);
}

static int64_t registers_used(const Schedule *schedule, SlidingShape shape) {
    int64_t held = schedule->knobs[SLIDE] ? shape.cells : 1;
    return (schedule->knobs[POINTS] * shape.copies + held) * shape.sums + 1 + shape.temporaries;
}

static int64_t line_inputs(const Schedule *schedule, SlidingShape shape) {
    const int64_t *size = schedule->problem.workload.size, points = schedule->knobs[POINTS];
    int64_t stride = size[shape.down ? KEY_STRIDE_H : KEY_STRIDE_W];
    int64_t dilation = size[shape.down ? KEY_DILATION_H : KEY_DILATION_W];
    int64_t shared = MAX(points - dilation, 0) * MAX(shape.cells - stride, 0);
    return shape.copies * (points * shape.cells - (schedule->knobs[SLIDE] ? shared : 0));
}

/* The code of a row's last tile leaves out the points that it lacks, but not their weights. */
static double paid_across(const Schedule *schedule, SlidingShape shape) {
    double tiles = (double)tiles_across(schedule, shape);
    double width = (double)window_output_width(&schedule->problem.workload);
    return shape.down ? tiles : (tiles + 2 * width / (double)schedule->knobs[POINTS]) / 3;
}

/* A core that starts two vector operations and two loads a cycle, and waits four cycles for a sum.
 * Loads that fit are still not free, nor is a trip of a loop. */
static double estimate_cycles(const Schedule *schedule, SlidingShape shape) {
    double points = (double)(schedule->knobs[POINTS] * shape.copies), cells = (double)shape.cells;
    double inputs = (double)line_inputs(schedule, shape), weights = cells * (double)shape.sums;
    double loads = inputs * shape.loads + weights;
    double operations = points * weights + inputs * shape.shuffles;
    double line = fmax(fmax(operations, loads) / 2, 4 * cells) + loads / 24 +
                  (schedule->knobs[SLIDE] ? 0.5 : cells);
    double tile = (double)shape.lines * line + points * shape.finish / 2 + 8;
    return tile * (double)(shape.vectors * schedule->problem.workload.size[KEY_N]) *
           (double)tiles_down(schedule, shape) * paid_across(schedule, shape);
}

static double useful_cycles(const Problem *problem) {
    const Workload *workload = &problem->workload;
    return workload->op->flops(workload) / 4 / problem->target->isa->lanes;
}

void sliding_add_knobs(const Problem *problem, bool down, Space *space) {
    const Workload *workload = &problem->workload;
    int64_t narrowest = down ? problem->target->isa->lanes : 2;
    add_range(space, down ? "tile_rows" : "tile_width", 1, most_points(problem, down),
              AT_BUILD_TIME);
    add_range(space, "slide", 0, workload->size[down ? KEY_KERNEL_H : KEY_KERNEL_W] > 1,
              AT_BUILD_TIME);
    add_ladder(space, "block_rows", 1, window_output_height(workload), AT_RUN_TIME);
    add_ladder(space, "block_tiles", 1, ceil_div(window_output_width(workload), narrowest),
               AT_RUN_TIME);
}

/* The smallest tile is allowed even if it spills, so that there is always one. */
bool sliding_valid(const Schedule *schedule, SlidingShape shape) {
    const Problem *problem = &schedule->problem;
    if (schedule->knobs[SLIDE] &&
        problem->workload.size[shape.down ? KEY_KERNEL_H : KEY_KERNEL_W] > MOST_COLUMNS)
        return false;
    return shape.lines > 0 &&
           (registers_used(schedule, shape) <= problem->target->isa->registers ||
            (schedule->knobs[POINTS] * shape.copies == 1 && !schedule->knobs[SLIDE]));
}

void sliding_features(const Schedule *schedule, SlidingShape shape, int64_t parts,
                      float *features) {
    const Problem *problem = &schedule->problem;
    const int64_t *knobs = schedule->knobs, chunks = chunk_count(schedule, shape, parts);
    const float values[SLIDING_FEATURES] = {
        (float)knobs[POINTS],
        (float)knobs[SLIDE],
        (float)knobs[SLIDING_KNOBS],
        (float)registers_used(schedule, shape) / (float)problem->target->isa->registers,
        (float)line_inputs(schedule, shape) /
            (float)(knobs[POINTS] * shape.copies * shape.cells * shape.sums),
        (float)(useful_cycles(problem) / estimate_cycles(schedule, shape)),
        log2f((float)MIN(knobs[BLOCK_ROWS], tiles_down(schedule, shape))),
        log2f((float)MIN(knobs[BLOCK_TILES], tiles_across(schedule, shape))),
        log_ratio((double)shape.vectors, (double)parts),
        log_ratio(workload_bytes(&problem->workload), (double)problem->target->l2),
        log_ratio((double)chunks, problem->threads),
        thread_balance(chunks, problem->threads),
    };
    memcpy(features, values, sizeof values);
}

double sliding_choose_tile(Schedule *schedule, ShapeOf shape_of, int64_t least, int64_t most) {
    Schedule trial = *schedule;
    int64_t *knobs = trial.knobs;
    double best = INFINITY;
    for (knobs[SLIDING_KNOBS] = least; knobs[SLIDING_KNOBS] <= most; knobs[SLIDING_KNOBS]++) {
        SlidingShape shape = shape_of(&trial);
        for (int64_t i = 0; i < 2 * most_points(&trial.problem, shape.down); i++) {
            knobs[POINTS] = i / 2 + 1;
            knobs[SLIDE] = i % 2 && shape.cells > 1;
            if (sliding_valid(&trial, shape) && estimate_cycles(&trial, shape) < best) {
                best = estimate_cycles(&trial, shape);
                *schedule = trial;
            }
        }
    }
    return best;
}

/* Whole rows, in bands where windows overlap, and smaller until every thread has several chunks. */
void sliding_choose_blocks(Schedule *schedule, SlidingShape shape, int64_t parts) {
    const int64_t *size = schedule->problem.workload.size;
    int64_t *knobs = schedule->knobs;
    bool overlaps = size[KEY_KERNEL_H] > size[KEY_STRIDE_H] && size[KEY_DILATION_H] == 1;
    int64_t worthwhile = LEAST_CHUNK_TILES / (tiles_across(schedule, shape) * shape.vectors);
    knobs[BLOCK_ROWS] = ladder_up(MAX(worthwhile, overlaps && !shape.down ? BAND_ROWS : 1));
    knobs[BLOCK_TILES] = ladder_up(tiles_across(schedule, shape));
    while (chunk_count(schedule, shape, parts) < chunks_wanted(&schedule->problem) &&
           knobs[BLOCK_ROWS] * knobs[BLOCK_TILES] > 1) {
        int64_t *block = &knobs[knobs[BLOCK_ROWS] > 1 ? BLOCK_ROWS : BLOCK_TILES];
        *block = ladder_down(*block - 1);
    }
}

/* A tile that is one vector wide loads for every multiply-add, and takes about 0.65 cycles over
 * each. The rest is the margin. */
bool sliding_wins(const Problem *problem, double cycles) {
    const Workload *workload = &problem->workload;
    return cycles < 0.6 * (double)workload_rows(workload) * (double)workload->size[KEY_GROUPS] *
                        product_terms(workload);
}

bool has_few_filters(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    return size[KEY_GROUPS] == 1 && size[KEY_F] <= MOST_FILTERS &&
           size[KEY_F] < problem->target->isa->lanes;
}
