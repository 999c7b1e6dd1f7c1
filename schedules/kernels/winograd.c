/* Winograd's minimal filtering, for square kernels at stride 1. A patch of POINTS x POINTS inputs
 * gives SIDE x SIDE outputs with one multiplication for each point: 4 times fewer than directly for
 * F(4x4,3x3), 2.25 for F(2x2,3x3) and 2.8 for F(2x2,5x5).
 *
 * A chunk transforms a block of patches, then for each panel of filters does one matrix product for
 * each point and transforms those back, so that nothing in between leaves the cache. A row of the
 * products is a patch. */
#define SIDE (POINTS - KERNEL_H + 1)
#define PATCHES_H CEIL_DIV(OUT_H, SIDE)
#define PATCHES_W CEIL_DIV(OUT_W, SIDE)
#define ROWS (N * PATCHES_H * PATCHES_W)
#define USUAL_ROWS (USUAL_N * CEIL_DIV(USUAL_H, SIDE) * CEIL_DIV(USUAL_W, SIDE))
#define FREE_ROWS FREE_IMAGE
#ifdef DTYPE
#include "hone_winograd_integers.h"
#else
#include "hone_winograd_floats.h"
#endif
#include "hone_tile.h"

#define PLANES (POINTS * POINTS)
#define PANELS CEIL_DIV(F, PANEL_WIDTH)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define COLUMN_BLOCKS CEIL_DIV(PANELS, BLOCK_PANELS)
#define BLOCK_ROWS (CEIL_DIV(TILES, ROW_BLOCKS) * CEIL_DIV(ROWS, TILES))

#define INPUT_STRIDE (DEPTH < 256 ? ROUND_UP(DEPTH, LANES) : ODD_LINES(DEPTH))
#define INPUT_PLANE ODD_LINES(BLOCK_ROWS *INPUT_STRIDE)
#define SUMS_STRIDE (PLANES * PANEL_WIDTH + LINE_FLOATS)
#define SUMS_FLOATS ROUND_UP(BLOCK_ROWS *SUMS_STRIDE, LINE_FLOATS)
/* A thread's scratch starts with a line that says which block of patches it holds, and ends with
 * whether each has an outlier. */
#define THREAD_FLOATS                                                                              \
    (LINE_FLOATS + PLANES * INPUT_PLANE + SUMS_FLOATS + ROUND_UP(BLOCK_ROWS, LINE_FLOATS))

/* For each point, the inputs times the polynomial that vanishes at all the other points. */
INLINE void transform_inputs(const Inputs *d, Inputs *v) {
#if POINTS == 4
    v[0] = d[2] - d[0];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
#else
    Inputs even = d[4] - FAR * FAR * d[2], odd = d[3] - FAR * FAR * d[1];
    v[1] = even + NEAR * odd;
    v[2] = even - NEAR * odd;
    even = d[4] - NEAR * NEAR * d[2], odd = d[3] - NEAR * NEAR * d[1];
    v[3] = even + FAR * odd;
    v[4] = even - FAR * odd;
    v[0] = NEAR_FAR_SQUARED * d[0] + d[4] - (NEAR * NEAR + FAR * FAR) * d[2];
    v[5] = NEAR_FAR_SQUARED * d[1] + d[5] - (NEAR * NEAR + FAR * FAR) * d[3];
#endif
}

/* Output i is the sum of each product times its point to the power i. */
INLINE void transform_sums(const Sums *m, Sums *y) {
    Factor near = 1, far = 1;
    UNROLLED
    for (int i = 0; i < SIDE; i++, near *= NEAR, far *= FAR) {
        y[i] = near * (i % 2 ? m[1] - m[2] : m[1] + m[2]);
        if (i == 0 || i == SIDE - 1)
            y[i] += i ? LAST_FACTOR * m[POINTS - 1] : m[0];
#if POINTS == 6
        y[i] += far * (i % 2 ? m[3] - m[4] : m[3] + m[4]);
#endif
    }
}

typedef struct {
    int64_t image, top, left; /* of its outputs */
} Patch;

INLINE Patch patch_at(const hone_call *call, uint64_t row) {
    return (Patch){row / PATCHES_W / PATCHES_H, row / PATCHES_W % PATCHES_H * SIDE,
                   row % PATCHES_W * SIDE};
}

INLINE void find_cells(const hone_call *call, Patch patch, const Element *padding,
                       const Element *cells[POINTS][POINTS]) {
    for (int i = 0; i < POINTS; i++) {
        for (int j = 0; j < POINTS; j++) {
            int64_t down = patch.top - PAD_TOP + i, across = patch.left - PAD_LEFT + j;
            cells[i][j] =
                within(down, H) && within(across, W)
                    ? (const Element *)OPERAND(X) + ((patch.image * H + down) * W + across) * C
                    : padding;
        }
    }
}

#ifdef DTYPE /* exact, whatever the data */
typedef struct {
} Energy;
#define note_pixels(...) (void)0
#define note_transform(...) (void)0
#define has_outlier(...) false
#define convolve_patch(...) (void)0
#else
#include "hone_winograd_outliers.h"
#endif

INLINE void transform_channels(const hone_call *call, const Element *cells[POINTS][POINTS],
                               int64_t channel, int64_t count, Energy *energy, float *to) {
    Inputs half[POINTS][POINTS];
    UNROLLED
    for (int i = 0; i < POINTS; i++) {
        Inputs d[POINTS];
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            d[j] = inputs_load(cells[i][j] + channel, count);
        note_pixels(call, energy, d, i, channel, count);
        transform_inputs(d, half[i]);
    }
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        Inputs d[POINTS], v[POINTS];
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            d[i] = half[i][j];
        transform_inputs(d, v);
        note_transform(call, energy, v, j, channel, count);
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            vec_store(to + (i * POINTS + j) * INPUT_PLANE + channel / (INPUT_LANES / LANES),
                      (vec)v[i]);
    }
}

/* Returns whether the patch must be computed directly. */
static bool transform_patch(const hone_call *call, int64_t row, float *to) {
    Patch patch = patch_at(call, row);
    DECLARE_PADDING(padding);
    const Element *cells[POINTS][POINTS];
    find_cells(call, patch, padding, cells);
    Energy energy = {};
    ROLLED
    for (int64_t channel = 0; channel + INPUT_LANES <= C; channel += INPUT_LANES)
        transform_channels(call, cells, channel, INPUT_LANES, &energy, to);
    if (C % INPUT_LANES)
        transform_channels(call, cells, C - C % INPUT_LANES, C % INPUT_LANES, &energy, to);
    return has_outlier(call, patch, cells, &energy);
}

INLINE void finish_channels(const hone_call *call, const Output *whole, Patch patch,
                            const float *sums, int64_t channel, int64_t count) {
    Output output = output_for(*whole, channel, count);
    Sums half[POINTS][SIDE], start = sums_start(call, output, channel, count);
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        Sums m[POINTS];
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            m[i] = (Sums)vec_load(sums + (i * POINTS + j) * PANEL_WIDTH);
        transform_sums(m, half[j]);
    }
    int64_t at = ((patch.image * OUT_H + patch.top) * OUT_W + patch.left) * F + channel;
    UNROLLED
    for (int i = 0; i < SIDE; i++, at += OUT_W * F) {
        if (OUT_H % SIDE && patch.top + i >= OUT_H)
            break;
        Sums m[POINTS], y[SIDE];
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            m[j] = half[j][i];
        transform_sums(m, y);
        UNROLLED
        for (int j = 0; j < SIDE; j++)
            if (OUT_W % SIDE == 0 || patch.left + j < OUT_W)
                sums_store(output, at + j * F, y[j], start, count);
    }
}

static void finish_patch(const hone_call *call, int64_t row, const float *sums, Range columns) {
    Patch patch = patch_at(call, row);
    const Output output = output_of(call);
    int64_t channel = columns.begin;
    ROLLED
    for (; channel + LANES <= columns.end; channel += LANES, sums += LANES)
        finish_channels(call, &output, patch, sums, channel, LANES);
    if (F % LANES && channel < columns.end)
        finish_channels(call, &output, patch, sums, channel, F % LANES);
    for (int64_t down = patch.top; down < LESSER(patch.top + SIDE, OUT_H); down++)
        output_settle(output,
                      ((patch.image * OUT_H + down) * OUT_W + patch.left) * F + columns.begin,
                      LESSER(SIDE, OUT_W - patch.left), F, columns.end - columns.begin);
}

struct Work {
    const Word *inputs, *w;
    float *sums;
    int64_t first_row;
    Ahead ahead;
};

INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, const int rows,
                         const int vectors, int64_t columns) {
    Tile tile;
    Ahead ahead = work->ahead;
    row -= work->first_row;
    tile_zero(&tile, rows, vectors);
    tile_multiply_rows(&tile, rows, vectors, work->inputs + row * INPUT_STRIDE, INPUT_STRIDE,
                       work->w, PANEL_WIDTH, DEPTH, DEPTH % UNROLL == 0, &ahead);
    tile_store(&tile, rows, vectors, work->sums + row * SUMS_STRIDE, SUMS_STRIDE, columns);
}

static __attribute__((noinline)) void multiply_panel(const hone_call *call, Range tiles,
                                                     int64_t panel, const float *inputs,
                                                     float *sums) {
    const int tail_vectors = CEIL_DIV(F % PANEL_WIDTH, LANES);
    uint64_t share = ahead_share(tiles.end - tiles.begin);
    for (int64_t plane = 0; plane < PLANES; plane++) {
        Work work = {.inputs = (const Word *)inputs + plane * INPUT_PLANE,
                     .w = (const Word *)OPERAND(W) + (panel * PLANES + plane) * DEPTH * PANEL_WIDTH,
                     .sums = sums + plane * PANEL_WIDTH,
                     .first_row = tile_first_row(call, tiles.begin)};
        for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
            work.ahead =
                ahead_of(PREFETCH, work.w, DEPTH * PANEL_WIDTH, DEPTH, tile - tiles.begin, share);
            if (tail_vectors > 0 && tail_vectors < TILE_VECTORS && panel == PANELS - 1)
                dispatch_tile(call, &work, tile, tail_vectors, tail_vectors * LANES);
            else
                dispatch_tile(call, &work, tile, TILE_VECTORS, PANEL_WIDTH);
        }
    }
}

INLINE int64_t *held_block(const hone_call *call, int thread) {
    return (int64_t *)((float *)call->scratch + thread * THREAD_FLOATS);
}

static void winograd_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t block = index / COLUMN_BLOCKS;
    Range tiles = range_part(TILES, ROW_BLOCKS, block);
    Range panels = range_part(PANELS, COLUMN_BLOCKS, index % COLUMN_BLOCKS);
    Range rows = {tile_first_row(call, tiles.begin), tile_first_row(call, tiles.end)};
    float *inputs = (float *)held_block(call, thread) + LINE_FLOATS;
    float *sums = inputs + PLANES * INPUT_PLANE;
    bool *direct = (bool *)(sums + SUMS_FLOATS);
    if (*held_block(call, thread) != block)
        for (int64_t row = rows.begin; row < rows.end; row++)
            direct[row - rows.begin] =
                transform_patch(call, row, inputs + (row - rows.begin) * INPUT_STRIDE);
    *held_block(call, thread) = block;
    for (int64_t panel = panels.begin; panel < panels.end; panel++) {
        multiply_panel(call, tiles, panel, inputs, sums);
        Range columns = {panel * PANEL_WIDTH, LESSER((panel + 1) * PANEL_WIDTH, F)};
        for (int64_t row = rows.begin; row < rows.end; row++) {
            if (direct[row - rows.begin])
                convolve_patch(call, row, columns);
            else
                finish_patch(call, row, sums + (row - rows.begin) * SUMS_STRIDE, columns);
        }
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return THREADS * THREAD_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    for (int thread = 0; thread < THREADS; thread++)
        *held_block(call, thread) = -1;
    hone_parallel_for(call->team, ROW_BLOCKS * COLUMN_BLOCKS, winograd_chunk, call);
}
