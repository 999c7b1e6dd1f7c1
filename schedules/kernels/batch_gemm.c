/* Matrix products whose second operand changes with every call. Each chunk copies the panels that
 * it needs, unless they are whole vectors and too few rows would use the copy. */
#define ROWS M
#define USUAL_ROWS USUAL_M
#define FREE_ROWS FREE_M
#define BATCHES B
#define COLUMNS N
#define FREE_COLUMNS FREE_N
#define DEPTH K
#define DEPTH_GRAIN 8
#define Y_STRIDE N
#define Y_BATCH_STRIDE (M * N)
#define BIAS_BATCH_STRIDE 0
#define PREFETCH PREFETCH_NONE
#include "hone_product.h"

#define COPIES (PACK_W || FREE_N || USUAL_N % LANES != 0)
#define COPY_FLOATS                                                                                \
    (COPIES ? ROUND_UP(CEIL_DIV(PANELS, COLUMN_BLOCKS) * DEPTH_STEP * PANEL_WIDTH, LINE_FLOATS) : 0)

INLINE void copy_panel(const hone_call *call, float *to, const float *from, int64_t depth,
                       int64_t columns) {
    for (int64_t k = 0; k < depth; k++) {
        UNROLLED
        for (int j = 0; j < PANEL_WIDTH; j += LANES)
            vec_store(to + k * PANEL_WIDTH + j, vec_load_part(from + k * N + j, columns - j));
    }
}

INLINE Sources block_sources(const hone_call *call, const Block *block) {
    const float *x = OPERAND(X) + block->batch * M * K + block->depth.begin;
    const float *w = OPERAND(W) + (block->batch * K + block->depth.begin) * N;
    if (!COPIES)
        return (Sources){x, 0, w + block->panels.begin * PANEL_WIDTH, PANEL_WIDTH};
    float *copy = (float *)call->scratch + block->thread * COPY_FLOATS;
    int64_t depth = block->depth.end - block->depth.begin;
    for (int64_t panel = block->panels.begin; panel < block->panels.end; panel++) {
        float *to = copy + (panel - block->panels.begin) * depth * PANEL_WIDTH;
        int64_t column = panel * PANEL_WIDTH;
        if (column + PANEL_WIDTH <= N)
            copy_panel(call, to, w + column, depth, PANEL_WIDTH);
        else
            copy_panel(call, to, w + column, depth, N % PANEL_WIDTH);
    }
    return (Sources){x, 0, copy, depth * PANEL_WIDTH};
}

INLINE void accumulate(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                       const int rows, const int vectors) {
    tile_multiply_rows(tile, rows, vectors, work->sources.x + row * K, K, work->sources.w,
                       COPIES ? PANEL_WIDTH : N, work->depth.end - work->depth.begin,
                       !FREE_K && USUAL_K % UNROLL == 0, NULL);
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return THREADS * COPY_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    product_run(call);
}
