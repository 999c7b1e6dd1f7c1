/* A matrix product with packed weights. Rows are read where they lie, or with PACK_X are first
 * copied closer together, for when their stride would put them all in the same cache sets. */
#include "hone_matrix.h"

#define BATCHES 1
#define FREE_COLUMNS 0
#define DEPTH_GRAIN 8
#define Y_STRIDE COLUMNS
#define Y_BATCH_STRIDE 0
#define BIAS_BATCH_STRIDE 0
/* A tile of few rows may span several of the panels that were packed for more rows. */
#define PACKED_WIDTH (PACKING.width)
#define VECTOR_AT(j) ((j)*LANES / PACKED_WIDTH * PACKED_WIDTH * DEPTH + (j)*LANES % PACKED_WIDTH)
#include "hone_product.h"

/* An odd number of cache lines, above the deepest block that PACK_X allows. */
#define X_STRIDE (PACK_X ? MOST_COPIED_DEPTH + LINE_FLOATS : DEPTH)
#define COPY_FLOATS (PACK_X ? CEIL_DIV(TILES, ROW_BLOCKS) * TILE_ROWS * X_STRIDE : 0)

INLINE Sources block_sources(const hone_call *call, const Block *block) {
    if (!PACK_X)
        return packed_sources(call, block, OPERAND(X) + block->depth.begin);
    float *copy = (float *)call->scratch + block->thread * COPY_FLOATS;
    Range rows = {tile_first_row(call, block->tiles.begin), tile_first_row(call, block->tiles.end)};
    for (int64_t row = rows.begin; row < rows.end; row++)
        copy_floats(copy + (row - rows.begin) * X_STRIDE,
                    OPERAND(X) + row * DEPTH + block->depth.begin,
                    block->depth.end - block->depth.begin);
    Sources sources = packed_sources(call, block, copy);
    sources.x_origin = -rows.begin * X_STRIDE;
    return sources;
}

INLINE void accumulate(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                       const int rows, const int vectors) {
    const float *x = work->sources.x + (work->sources.x_origin + row * X_STRIDE);
    Ahead ahead = work->ahead;
    tile_multiply_rows(tile, rows, vectors, x, X_STRIDE, work->sources.w, PACKED_WIDTH,
                       work->depth.end - work->depth.begin, DEPTH % UNROLL == 0, &ahead);
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return THREADS * COPY_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    product_run(call);
}
