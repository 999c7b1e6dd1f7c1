/* Winograd's minimal filtering along one axis, for sequences at stride 1. A patch of POINTS inputs
 * gives 4 outputs with one multiplication for each point: about half as many as directly.
 *
 * A long kernel is cut into PIECES of 4 taps. Each piece then reads the patch that the next outputs
 * start from, so a patch is transformed once, and the pieces add up before they are transformed
 * back. With dilation, a patch's pixels lie that far apart, and so many patches interleave. A row
 * of the products is a patch. */
#define SIDE HONE_LINE_SIDE
#define PIECES CEIL_DIV(KERNEL_W, POINTS - SIDE + 1)
#define PATCHES_OF(width) (CEIL_DIV(width, SIDE * DILATION_W) * DILATION_W)
#define ROWS PATCHES_OF(OUT_W)
#define USUAL_ROWS LESSER(PATCHES_OF(USUAL_W), 8 * TILE_ROWS)
#define FREE_ROWS FREE_W
#include "hone_epilogue.h"
#include "hone_tile.h"

#define PANELS CEIL_DIV(F, PANEL_WIDTH)
#define PLANE_WEIGHTS (PIECES * C * PANEL_WIDTH)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define COLUMN_BLOCKS CEIL_DIV(PANELS, BLOCK_PANELS)
#define BLOCK_ROWS (BLOCK_TILES * TILE_ROWS)
#define EXTRA_ROWS ((PIECES - 1) * DILATION_W) /* that the last pieces of a block read */

#define INPUT_STRIDE (C < 256 ? ROUND_UP(C, LANES) : ODD_LINES(C))
#define INPUT_PLANE ODD_LINES((BLOCK_ROWS + EXTRA_ROWS) * INPUT_STRIDE)
#define SUMS_STRIDE (POINTS * PANEL_WIDTH + LINE_FLOATS)
#define SUMS_FLOATS ROUND_UP(BLOCK_ROWS *SUMS_STRIDE, LINE_FLOATS)
/* A thread's scratch starts with a line that says which block of patches it holds, and ends with
 * the Energy of each. */
#define THREAD_FLOATS                                                                              \
    (LINE_FLOATS + POINTS * INPUT_PLANE + SUMS_FLOATS +                                            \
     ROUND_UP(3 * (BLOCK_ROWS + EXTRA_ROWS), LINE_FLOATS))

#define OPPOSITES ((POINTS - 1) / 2) /* pairs of points */
#define HAS_ZERO (POINTS % 2 == 0)
#define POINT(pair) ((float)hone_line_point(POINTS, 2 * (pair)))

typedef struct {
    int64_t line, first; /* of its outputs */
} Patch;

INLINE Patch patch_at(int64_t line, uint64_t row) {
    return (Patch){line, row / DILATION_W * SIDE * DILATION_W + row % DILATION_W};
}

static const float ZEROS[C] = {0};

INLINE const float *pixel_of(const hone_call *call, Patch patch, int64_t cell) {
    int64_t across = patch.first - PAD_LEFT + cell * DILATION_W;
    return within(across, W) ? OPERAND(X) + (patch.line * W + across) * C : ZEROS;
}

INLINE int64_t output_at(const hone_call *call, Patch patch) {
    return (patch.line * OUT_W + patch.first) * F;
}

/* Those of a patch that lie in the line; perhaps none. */
INLINE int64_t outputs_of(const hone_call *call, Patch patch) {
    return LESSER(SIDE, CEIL_DIV(OUT_W - patch.first, DILATION_W));
}

#include "hone_line_outliers.h"

/* Multiplies by the polynomial that vanishes at a pair of points. */
INLINE void remove_pair(vec *d, const int pair) {
    UNROLLED
    for (int i = 0; i + 2 < POINTS; i++)
        d[i] = d[i + 2] - POINT(pair) * POINT(pair) * d[i];
}

/* For each point, the inputs times the polynomial that vanishes at all the other points. */
INLINE void transform_inputs(const vec *inputs, float *to, int64_t plane) {
    vec d[POINTS];
    UNROLLED
    for (int pair = 0; pair < OPPOSITES; pair++) {
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            d[i] = inputs[i];
        UNROLLED
        for (int other = 0; other < OPPOSITES; other++)
            if (other != pair)
                remove_pair(d, other);
        vec_store(to + 2 * pair * plane, d[HAS_ZERO + 1] + POINT(pair) * d[HAS_ZERO]);
        vec_store(to + (2 * pair + 1) * plane, d[HAS_ZERO + 1] - POINT(pair) * d[HAS_ZERO]);
    }
    remove_pair(d, OPPOSITES - 1);
    if (HAS_ZERO)
        vec_store(to + (POINTS - 2) * plane, d[0]);
    vec_store(to + (POINTS - 1) * plane, d[HAS_ZERO]);
}

INLINE void transform_channels(const hone_call *call, const float *const *pixels, int64_t channel,
                               int64_t count, Squares *squares, float *to, int64_t plane) {
    vec d[POINTS];
    UNROLLED
    for (int i = 0; i < POINTS; i++)
        d[i] = vec_load_part(pixels[i] + channel, count);
    note_pixels(squares, d, vec_load_part(GAINS + channel, count));
    transform_inputs(d, to + channel, plane);
}

INLINE Energy transform_patch(const hone_call *call, Patch patch, float *to, int64_t plane) {
    const float *pixels[POINTS];
    UNROLLED
    for (int i = 0; i < POINTS; i++)
        pixels[i] = pixel_of(call, patch, i);
    Squares squares = {};
    ROLLED
    for (int64_t channel = 0; channel + LANES <= C; channel += LANES)
        transform_channels(call, pixels, channel, LANES, &squares, to, plane);
    if (C % LANES)
        transform_channels(call, pixels, C - C % LANES, C % LANES, &squares, to, plane);
    return energy_of(&squares);
}

/* Output i is the sum of each product times its point to the power i. */
INLINE void finish_channels(Output output, const float *sums, int64_t at, int64_t outputs,
                            int64_t channel, int64_t count) {
    vec bias = output_bias(output, channel, count), y[SIDE] = {bias, bias, bias, bias};
    if (HAS_ZERO)
        y[0] += vec_load(sums + (POINTS - 2) * PANEL_WIDTH);
    y[SIDE - 1] += vec_load(sums + (POINTS - 1) * PANEL_WIDTH);
    UNROLLED
    for (int pair = 0; pair < OPPOSITES; pair++) {
        vec plus = vec_load(sums + 2 * pair * PANEL_WIDTH);
        vec minus = vec_load(sums + (2 * pair + 1) * PANEL_WIDTH);
        float power = 1;
        UNROLLED
        for (int i = 0; i < SIDE; i++, power *= POINT(pair))
            y[i] += power * (i % 2 ? plus - minus : plus + minus);
    }
    UNROLLED
    for (int i = 0; i < SIDE; i++)
        if (i < outputs)
            output_store(output, at + i * DILATION_W * F + channel, y[i], count);
}

INLINE void finish_patch(const hone_call *call, Output output, Patch patch, const float *sums,
                         Range columns) {
    int64_t at = output_at(call, patch), outputs = outputs_of(call, patch);
    int64_t channel = columns.begin;
    ROLLED
    for (; channel + LANES <= columns.end; channel += LANES, sums += LANES)
        finish_channels(output, sums, at, outputs, channel, LANES);
    if (F % LANES && channel < columns.end)
        finish_channels(output, sums, at, outputs, channel, F % LANES);
}

struct Work {
    const float *inputs, *w;
    float *sums;
    Ahead ahead;
};

INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, const int rows,
                         const int vectors, int64_t columns) {
    Tile tile;
    Ahead ahead = work->ahead;
    tile_zero(&tile, rows, vectors);
    ROLLED
    for (int64_t piece = 0; piece < PIECES; piece++)
        tile_multiply_rows(&tile, rows, vectors,
                           work->inputs + (row + piece * DILATION_W) * INPUT_STRIDE, INPUT_STRIDE,
                           work->w + piece * C * PANEL_WIDTH, PANEL_WIDTH, C, C % UNROLL == 0,
                           &ahead);
    tile_store(&tile, rows, vectors, work->sums + row * SUMS_STRIDE, SUMS_STRIDE, columns);
}

/* The transforms would wait for memory, so the products fetch what they will touch: the block's
 * outputs and residual, and the next block's inputs. */
typedef struct {
    int64_t x, y;           /* the next floats to fetch */
    int64_t x_step, y_step; /* with each tile */
} Stream;

INLINE void prefetch_far(const float *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + offset * sizeof(float)), 0, 2);
}

INLINE void stream_ahead(const hone_call *call, Stream *stream) {
    const Output output = output_of(call);
    ROLLED
    for (int64_t i = 0; i < stream->x_step; i += LINE_FLOATS)
        prefetch_far(OPERAND(X), stream->x + i);
    ROLLED
    for (int64_t i = 0; i < stream->y_step; i += LINE_FLOATS) {
        prefetch_far(output.y, stream->y + i);
        if (RESIDUAL)
            prefetch_far(output.residual, stream->y + i);
    }
    stream->x += stream->x_step;
    stream->y += stream->y_step;
}

/* Every tile is whole, since one height builds far faster than several, and scratch has room. */
static __attribute__((noinline)) void multiply_panel(const hone_call *call, int64_t tiles,
                                                     int64_t panel, const float *inputs,
                                                     float *sums, Stream *stream) {
    const int tail_vectors = CEIL_DIV(F % PANEL_WIDTH, LANES);
    uint64_t share = ahead_share(tiles);
    for (int64_t plane = 0; plane < POINTS; plane++) {
        Work work = {.inputs = inputs + plane * INPUT_PLANE,
                     .w = OPERAND(W) + (panel * POINTS + plane) * PLANE_WEIGHTS,
                     .sums = sums + plane * PANEL_WIDTH};
        for (int64_t tile = 0; tile < tiles; tile++) {
            if (STREAM)
                stream_ahead(call, stream);
            work.ahead = ahead_of(PREFETCH, work.w, PLANE_WEIGHTS, PIECES * C, tile, share);
            if (tail_vectors > 0 && tail_vectors < TILE_VECTORS && panel == PANELS - 1)
                compute_tile(call, &work, tile * TILE_ROWS, TILE_ROWS, tail_vectors,
                             tail_vectors * LANES);
            else
                compute_tile(call, &work, tile * TILE_ROWS, TILE_ROWS, TILE_VECTORS, PANEL_WIDTH);
        }
    }
}

typedef struct {
    int64_t line, first_row, rows;
    float *inputs, *sums;
    Energy *energies;
} Block;

static __attribute__((noinline)) void transform_block(const hone_call *call, Block block) {
    const int64_t plane = INPUT_PLANE;
    for (int64_t row = 0; row < block.rows + EXTRA_ROWS; row++)
        block.energies[row] = transform_patch(call, patch_at(block.line, block.first_row + row),
                                              block.inputs + row * INPUT_STRIDE, plane);
    for (int64_t row = 0; row < block.rows; row++)
        block.energies[row].has_outlier =
            has_outlier(call, patch_at(block.line, block.first_row + row), block.energies + row);
}

static __attribute__((noinline)) void finish_panel(const hone_call *call, Block block,
                                                   int64_t panel) {
    const Output output = output_of(call);
    Range columns = {panel * PANEL_WIDTH, LESSER((panel + 1) * PANEL_WIDTH, F)};
    for (int64_t row = 0; row < block.rows; row++) {
        Patch patch = patch_at(block.line, block.first_row + row);
        if (block.energies[row].has_outlier)
            convolve_patch(call, patch, columns);
        else
            finish_patch(call, output, patch, block.sums + row * SUMS_STRIDE, columns);
        output_settle(output, output_at(call, patch) + columns.begin, outputs_of(call, patch),
                      DILATION_W * F, columns.end - columns.begin);
    }
}

INLINE int64_t *held_block(const hone_call *call, int thread) {
    return (int64_t *)((float *)call->scratch + thread * THREAD_FLOATS);
}

static void line_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t number = index / COLUMN_BLOCKS;
    Range tiles = range_part(TILES, ROW_BLOCKS, number % ROW_BLOCKS);
    Range panels = range_part(PANELS, COLUMN_BLOCKS, index % COLUMN_BLOCKS);
    Block block = {.line = number / ROW_BLOCKS,
                   .first_row = tiles.begin * TILE_ROWS,
                   .rows = (tiles.end - tiles.begin) * TILE_ROWS,
                   .inputs = (float *)held_block(call, thread) + LINE_FLOATS};
    block.sums = block.inputs + POINTS * INPUT_PLANE;
    block.energies = (Energy *)(block.sums + SUMS_FLOATS);
    if (*held_block(call, thread) != number)
        transform_block(call, block);
    *held_block(call, thread) = number;
    int64_t first = block.first_row * SIDE, reach = (KERNEL_W - 1) * DILATION_W - PAD_LEFT;
    Stream stream = {(block.line * W + first + block.rows * SIDE + reach) * C,
                     (block.line * OUT_W + first) * F,
                     ROUND_UP(TILE_ROWS * SIDE * C / (POINTS * PANELS), LINE_FLOATS),
                     ROUND_UP(TILE_ROWS * SIDE * F / (POINTS * PANELS), LINE_FLOATS)};
    for (int64_t panel = panels.begin; panel < panels.end; panel++) {
        multiply_panel(call, tiles.end - tiles.begin, panel, block.inputs, block.sums, &stream);
        finish_panel(call, block, panel);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return THREADS * THREAD_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    for (int thread = 0; thread < THREADS; thread++)
        *held_block(call, thread) = -1;
    hone_parallel_for(call->team, N * H * ROW_BLOCKS * COLUMN_BLOCKS, line_chunk, call);
}
