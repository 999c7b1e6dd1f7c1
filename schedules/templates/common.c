#include "schedules/templates/common.h"

enum { MAX_LADDER = 96, MAX_TILE_ROWS = 14, MAX_TILE_VECTORS = 8 };

void add_ladder(Space *space, const char *name, int64_t least, int64_t enough, bool rebuilds) {
    int64_t values[MAX_LADDER] = {least};
    int count = 1;
    for (; values[count - 1] < enough && count < MAX_LADDER; count++)
        values[count] = count < 3 ? (count + 1) * least : 2 * values[count - 2];
    space_add_knob(space, name, values, count, rebuilds);
}

int64_t ladder_down(int64_t value) {
    int64_t power = (int64_t)1 << (g_bit_storage(MAX(value, 1)) - 1);
    return value >= power + power / 2 ? power + power / 2 : power;
}

int64_t ladder_up(int64_t value) {
    int64_t power = (int64_t)1 << g_bit_storage(MAX(value, 1) - 1);
    return value <= 1 ? 1 : value <= power - power / 4 ? power - power / 4 : power;
}

int64_t block_for_parts(int64_t total, int64_t parts) {
    return parts > 1 ? ladder_down(total / parts) : total;
}

void add_range(Space *space, const char *name, int64_t least, int64_t most, bool rebuilds) {
    int64_t values[MAX_LADDER];
    int count = 0;
    do
        values[count] = least + count;
    while (values[count++] < most && count < MAX_LADDER);
    space_add_knob(space, name, values, count, rebuilds);
}

void add_prefetch(Space *space) {
    space_add_word_knob(space, "prefetch", (const char *[]){"none", "next", "near"}, 3,
                        AT_RUN_TIME);
}

float thread_balance(int64_t chunks, int threads) {
    return (float)chunks / (float)(ceil_div(chunks, threads) * threads);
}

int64_t chunks_wanted(const Problem *problem) {
    return problem->threads > 1 ? 4 * problem->threads : 1;
}

ProductShape product_shape(const Problem *problem) {
    const Workload *workload = &problem->workload;
    const int64_t *size = workload->size;
    const Isa *isa = problem->target->isa;
    int64_t terms = size[KEY_DTYPE] ? isa->terms : 1;
    ProductShape shape = {MAX(size[KEY_B], 1), workload_rows(workload), size[KEY_N],
                          ceil_div((int64_t)product_terms(workload), terms), terms == PAIRS};
    if (size[KEY_GROUPS]) {
        shape.batches = size[KEY_GROUPS];
        shape.columns = size[KEY_F] / size[KEY_GROUPS];
    }
    return shape;
}

bool is_plain_product(const Problem *problem) {
    const int64_t *size = problem->workload.size;
    if (!size[KEY_GROUPS])
        return !size[KEY_WEIGHTS];
    if (problem->workload.op == &OP_CONV3D)
        return false;
    for (int side = 0; side < 4; side++)
        if (size[KEY_PAD_TOP + side])
            return false;
    return size[KEY_KERNEL_H] == 1 && size[KEY_KERNEL_W] == 1 && size[KEY_STRIDE_H] == 1 &&
           size[KEY_STRIDE_W] == 1 && size[KEY_GROUPS] == 1;
}

int64_t panel_width(const Schedule *schedule) {
    return schedule->knobs[TILE_VECTORS] * schedule->problem.target->isa->lanes;
}

int64_t tile_count(const Schedule *schedule, ProductShape shape) {
    return ceil_div(shape.rows, schedule->knobs[TILE_ROWS]);
}

int64_t panel_count(const Schedule *schedule, ProductShape shape) {
    return ceil_div(shape.columns, panel_width(schedule));
}

static int64_t most_rows(const Isa *isa, ProductShape shape) {
    return MIN(shape.rows, MIN(MAX_TILE_ROWS, isa->registers * 3 / 4));
}

static int64_t most_vectors(const Isa *isa, ProductShape shape) {
    return MIN(ceil_div(shape.columns, isa->lanes), MAX_TILE_VECTORS);
}

/* The sums, the narrower operand and one vector of the other. */
static bool fits_registers(const Isa *isa, ProductShape shape, int64_t rows, int64_t vectors) {
    return rows * vectors + MIN(rows, vectors) + 1 + shape.temporaries <= isa->registers;
}

/* Builds are dear, so tiles with too few sums to keep the multipliers busy are left out, unless the
 * shape allows no more, or has so few rows that it waits on memory anyway. */
static bool worth_building(const Isa *isa, ProductShape shape, int64_t rows, int64_t vectors) {
    int64_t room = most_rows(isa, shape) * most_vectors(isa, shape);
    bool enough = rows * vectors >= MIN(8, ceil_div(room, 2)) || (rows == shape.rows && rows < 4);
    return fits_registers(isa, shape, rows, vectors) && enough &&
           (vectors > 1 || most_vectors(isa, shape) < 4);
}

/* A core that starts two multiply-adds and two loads a cycle, and waits four cycles for a sum.
 * Loads that fit are still not free, since some of them miss, the weights most of all. */
static double step_cycles(int64_t rows, int64_t vectors) {
    double loads = (double)(rows + vectors);
    return vectors ? fmax(fmax((double)(rows * vectors), loads) / 2, 4.5) +
                         (loads + (double)vectors) / 24
                   : 0;
}

/* The share of that core's peak that tiles of this size reach on the shape. */
static double tile_efficiency(const Isa *isa, ProductShape shape, int64_t rows, int64_t vectors) {
    int64_t tiles = ceil_div(shape.rows, rows), all = ceil_div(shape.columns, isa->lanes);
    int64_t height = shape.rows / tiles, tall = shape.rows % tiles, panels = all / vectors;
    double cycles = 0;
    for (int extra = 0; extra < 2; extra++)
        cycles += (double)(extra ? tall : tiles - tall) *
                  ((double)panels * step_cycles(height + extra, vectors) +
                   step_cycles(height + extra, all % vectors));
    bool splits_lines = panels > 1 && vectors * isa->lanes % LINE_FLOATS;
    return (double)shape.rows * (double)shape.columns / isa->lanes / 2 / cycles *
           (splits_lines ? 0.97 : 1);
}

void tile_add_knobs(const Problem *problem, ProductShape shape, Space *space) {
    add_range(space, "tile_rows", 1, most_rows(problem->target->isa, shape), AT_BUILD_TIME);
    add_range(space, "tile_vectors", 1, most_vectors(problem->target->isa, shape), AT_BUILD_TIME);
    space_add_knob(space, "unroll", (int64_t[]){2, 4, 8}, 3, AT_BUILD_TIME);
}

void tile_choose_default(Schedule *schedule, ProductShape shape) {
    const Isa *isa = schedule->problem.target->isa;
    double best = 0;
    for (int64_t rows = 1; rows <= most_rows(isa, shape); rows++) {
        for (int64_t vectors = 1; vectors <= most_vectors(isa, shape); vectors++) {
            if (!worth_building(isa, shape, rows, vectors))
                continue;
            double efficiency = tile_efficiency(isa, shape, rows, vectors);
            if (efficiency > best) {
                best = efficiency;
                schedule->knobs[TILE_ROWS] = rows;
                schedule->knobs[TILE_VECTORS] = vectors;
            }
        }
    }
    schedule->knobs[UNROLL] = 4;
}

bool tile_valid(const Schedule *schedule, ProductShape shape) {
    return worth_building(schedule->problem.target->isa, shape, schedule->knobs[TILE_ROWS],
                          schedule->knobs[TILE_VECTORS]);
}

void tile_features(const Schedule *schedule, ProductShape shape, float *features) {
    const Isa *isa = schedule->problem.target->isa;
    int64_t rows = schedule->knobs[TILE_ROWS], vectors = schedule->knobs[TILE_VECTORS];
    const float values[TILE_FEATURES] = {
        (float)rows,
        (float)vectors,
        (float)schedule->knobs[UNROLL],
        (float)(rows * vectors) / (float)isa->registers,
        (float)(rows + vectors) / (float)(rows * vectors),
        (float)tile_efficiency(isa, shape, rows, vectors),
        log2f((float)shape.rows),
        log2f((float)shape.columns),
        log2f((float)shape.depth),
        (float)schedule->problem.threads,
    };
    memcpy(features, values, sizeof values);
}
