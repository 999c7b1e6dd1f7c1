/* A matrix product as a tile of dot products, with vectors along the depth. No lane is wasted on a
 * narrow output, and the weights need no packing; the price is a sum across lanes for each output.
 */
#include "hone_matrix.h"

#include "hone_epilogue.h"

#define TILES CEIL_DIV(ROWS, TILE_ROWS)
#define PANELS CEIL_DIV(COLUMNS, TILE_COLUMNS)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define COLUMN_BLOCKS CEIL_DIV(PANELS, BLOCK_PANELS)
#define TAIL_COLUMNS (COLUMNS % TILE_COLUMNS)

typedef struct {
    vec sums[TILE_ROWS][TILE_COLUMNS];
} Dots;

INLINE void dots_step(Dots *dots, const float *const *x, const float *w, int64_t k, int64_t count,
                      const int columns) {
    vec weights[TILE_COLUMNS];
    UNROLLED
    for (int j = 0; j < columns; j++)
        weights[j] = vec_load_part(w + j * DEPTH + k, count);
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++) {
        vec terms = vec_load_part(x[i] + k, count);
        UNROLLED
        for (int j = 0; j < columns; j++)
            dots->sums[i][j] = vec_add_product(dots->sums[i][j], terms, weights[j]);
    }
}

/* Rows past the end repeat the last one. Each tile also fetches its share of the next rows. */
INLINE void dot_tile(const hone_call *call, int64_t row, int64_t column, const int columns,
                     int64_t fetch_row) {
    const float *x[TILE_ROWS], *w = OPERAND(W) + column * DEPTH;
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++)
        x[i] = OPERAND(X) + LESSER(row + i, ROWS - 1) * DEPTH;
    Dots dots = {{{{0}}}};
    int64_t k = 0;
    ROLLED
    for (; k + LINE_FLOATS <= DEPTH; k += LINE_FLOATS) {
        prefetch(x[0], fetch_row * DEPTH + k);
        UNROLLED
        for (int lane = 0; lane < LINE_FLOATS; lane += LANES)
            dots_step(&dots, x, w, k + lane, LANES, columns);
    }
    for (; k < DEPTH; k += LANES)
        dots_step(&dots, x, w, k, DEPTH - k, columns);

    Output output = output_of(call);
    UNROLLED
    for (int i = 0; i < TILE_ROWS; i++) {
        float *y = output.y + LESSER(row + i, ROWS - 1) * COLUMNS + column;
        UNROLLED
        for (int j = 0; j < columns; j++)
            y[j] = vec_sum(dots.sums[i][j]) + (BIAS ? output.bias[column + j] : 0);
    }
}

static void dot_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    Range tiles = range_part(TILES, ROW_BLOCKS, index / COLUMN_BLOCKS);
    Range panels = range_part(PANELS, COLUMN_BLOCKS, index % COLUMN_BLOCKS);
    Range columns = {panels.begin * TILE_COLUMNS, LESSER(panels.end * TILE_COLUMNS, COLUMNS)};
    for (int64_t row = tiles.begin * TILE_ROWS; row < tiles.end * TILE_ROWS; row += TILE_ROWS) {
        for (int64_t panel = panels.begin; panel < panels.end; panel++) {
            int64_t fetch_row = panel - panels.begin < TILE_ROWS && row + TILE_ROWS < ROWS
                                    ? TILE_ROWS + panel - panels.begin
                                    : 0;
            if (TAIL_COLUMNS && panel == PANELS - 1)
                dot_tile(call, row, panel * TILE_COLUMNS, TAIL_COLUMNS, fetch_row);
            else
                dot_tile(call, row, panel * TILE_COLUMNS, TILE_COLUMNS, fetch_row);
        }
        Output output = output_of(call);
        if (ACT || RESIDUAL)
            output_activate(output.y, output.residual, row * COLUMNS + columns.begin,
                            LESSER(TILE_ROWS, ROWS - row), COLUMNS, columns.end - columns.begin);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, ROW_BLOCKS * COLUMN_BLOCKS, dot_chunk, call);
}
