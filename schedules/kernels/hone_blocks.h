/* The cache loops of a batch of matrix products. A chunk is a block of tiles by panels. It walks
 * the depth in blocks, and within one keeps either a panel or a tile of rows in L1 while the other
 * streams past from L2.
 *
 * Beside what hone_tile.h asks for, the including template defines Output, BATCHES, COLUMNS,
 * FREE_COLUMNS, DEPTH, DEPTH_GRAIN (a depth block is a multiple of it) and block_sources. */
#ifndef HONE_BLOCKS_H
#define HONE_BLOCKS_H

#include "hone_tile.h"

#define PANELS CEIL_DIV(COLUMNS, PANEL_WIDTH)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define COLUMN_BLOCKS CEIL_DIV(PANELS, BLOCK_PANELS)
#define DEPTH_STEP ROUND_UP(CEIL_DIV(DEPTH, CEIL_DIV(DEPTH, BLOCK_DEPTH)), DEPTH_GRAIN)

typedef struct {
    int64_t batch;
    Range tiles, panels, depth;
    int thread;
} Block;

/* Where a block's operands are. */
typedef struct {
    const Word *x;
    int64_t x_origin; /* added to every offset into x */
    const Word *w;    /* the block's first line of its first panel */
    int64_t panel_stride;
} Sources;

struct Work {
    Output output;
    Sources sources; /* with w at this tile's panel */
    Range depth;
    int64_t batch, column;
    Ahead ahead;
};

INLINE Sources block_sources(const hone_call *call, const Block *block);

/* The sources of weights that hone_pack has packed. */
INLINE Sources packed_sources(const hone_call *call, const Block *block, const Word *x) {
    int64_t panel = block->batch * PANELS + block->panels.begin;
    return (Sources){.x = x,
                     .w = (const Word *)OPERAND(W) + panel * DEPTH * PANEL_WIDTH +
                          block->depth.begin * PACKED_WIDTH,
                     .panel_stride = DEPTH * PANEL_WIDTH};
}

INLINE void dispatch_panel(const hone_call *call, const Work *work, int64_t tile) {
    int64_t rest = COLUMNS % PANEL_WIDTH;
    if (COLUMNS >= PANEL_WIDTH && (rest == 0 || work->column + PANEL_WIDTH <= COLUMNS))
        dispatch_tile(call, work, tile, TILE_VECTORS, PANEL_WIDTH);
    else
        dispatch_tile(call, work, tile,
                      FREE_COLUMNS ? TILE_VECTORS : CEIL_DIV(COLUMNS % PANEL_WIDTH, LANES), rest);
}

/* How far on lie the weights that will be needed after this panel's. */
INLINE int64_t next_weights(const hone_call *call, const Block *block, int64_t panel,
                            int64_t stride) {
    if (KEEP == KEEP_PANEL && panel + 1 < block->panels.end)
        return stride;
    int64_t rewind = KEEP == KEEP_PANEL ? (panel - block->panels.begin) * stride : 0;
    if (block->depth.end < DEPTH)
        return (block->depth.end - block->depth.begin) * PANEL_WIDTH - rewind;
    return (block->panels.end - block->panels.begin) * stride - block->depth.begin * PANEL_WIDTH -
           rewind;
}

INLINE void compute_block(const hone_call *call, const Block *block) {
    Sources sources = block_sources(call, block);
    Work work = {output_of(call), sources, block->depth, block->batch, 0, {0, 0}};
    int64_t tiles = block->tiles.end - block->tiles.begin;
    int64_t panels = block->panels.end - block->panels.begin;
    uint64_t share = ahead_share(tiles);
    for (int64_t outer = 0; outer < (KEEP == KEEP_PANEL ? panels : tiles); outer++) {
        for (int64_t inner = 0; inner < (KEEP == KEEP_PANEL ? tiles : panels); inner++) {
            int64_t tile = KEEP == KEEP_PANEL ? inner : outer;
            int64_t panel = block->panels.begin + (KEEP == KEEP_PANEL ? outer : inner);
            work.column = panel * PANEL_WIDTH;
            work.sources.w = sources.w + (panel - block->panels.begin) * sources.panel_stride;
            work.ahead = ahead_of(PREFETCH, work.sources.w,
                                  next_weights(call, block, panel, sources.panel_stride),
                                  block->depth.end - block->depth.begin, tile, share);
            dispatch_panel(call, &work, block->tiles.begin + tile);
        }
    }
}

/* Threads start on consecutive chunks, so their order decides which operand the threads divide. */
static void product_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t position = index % (ROW_BLOCKS * COLUMN_BLOCKS);
    int64_t row = SPLIT == SPLIT_ROWS ? position / COLUMN_BLOCKS : position % ROW_BLOCKS;
    int64_t column = SPLIT == SPLIT_ROWS ? position % COLUMN_BLOCKS : position / ROW_BLOCKS;
    Block block = {.batch = BATCHES > 1 ? index / (ROW_BLOCKS * COLUMN_BLOCKS) : 0,
                   .tiles = range_part(TILES, ROW_BLOCKS, row),
                   .panels = range_part(PANELS, COLUMN_BLOCKS, column),
                   .thread = thread};
    for (int64_t k = 0; k < DEPTH; k += DEPTH_STEP) {
        block.depth =
            DEPTH_STEP >= DEPTH ? (Range){0, DEPTH} : (Range){k, LESSER(k + DEPTH_STEP, DEPTH)};
        compute_block(call, &block);
    }
}

INLINE void product_run(const hone_call *call) {
    hone_parallel_for(call->team, BATCHES * ROW_BLOCKS * COLUMN_BLOCKS, product_chunk, call);
}

#endif
