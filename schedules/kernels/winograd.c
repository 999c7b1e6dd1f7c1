/* A 2-D convolution by Winograd's method.
 *
 * A chunk transforms a block of patches, then for each panel of filters does one matrix product for
 * each point and transforms those back, so that nothing in between leaves the cache. A row of the
 * products is a patch. */
#define ROWS (N * PATCHES_H * PATCHES_W)
#define USUAL_ROWS (USUAL_N * CEIL_DIV(USUAL_H, SIDE) * CEIL_DIV(USUAL_W, SIDE))
#define FREE_ROWS FREE_IMAGE
#include "hone_winograd.h"

/* A thread's scratch starts with a line that says which block of patches it holds, and ends with
 * whether each has an outlier. */
#define THREAD_FLOATS                                                                              \
    (LINE_FLOATS + PLANES * INPUT_PLANE + SUMS_FLOATS + ROUND_UP(BLOCK_ROWS, LINE_FLOATS))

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
