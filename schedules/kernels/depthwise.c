/* A convolution with one filter for each channel. A tile is TILE_WIDTH pixels of an output row by
 * one vector of channels; each input vector is loaded once, and feeds every sum whose window holds
 * it. Tiles at the ends of a row get code of their own, with the padding worked out beforehand.
 *
 * 8-bit inputs take the same way. A dot product has nothing to pair in a lane, and a window's sum
 * stays below 2^24, where floats are exact. */
#include "hone_depth.h"
#ifdef DTYPE
#include "hone_requantize.h"
#define INPUT(output, at, count) vec_from_integers(elements_load(at, count) - (output).x_zero)
#else
#include "hone_epilogue.h"
typedef float Element;
#define INPUT(output, at, count) vec_load_part(at, count)
#endif

#define LINE_ELEMENTS ((int64_t)(LINE_BYTES / sizeof(Element)))
#define CELLS (KERNEL_H * KERNEL_W * KERNEL_D)
#define SPAN ((TILE_WIDTH - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1)
#define TILES CEIL_DIV(OUT_W, TILE_WIDTH)
#define VECTORS CEIL_DIV(C, LANES)
#define ROWS (N * OUT_D * OUT_H)
#define ROW_BLOCKS CEIL_DIV(ROWS, BLOCK_ROWS)
#define CHANNEL_BLOCKS CEIL_DIV(VECTORS, BLOCK_VECTORS)

/* Whether any tile but the first and the last can touch the padding. */
#define MIDDLE_CHECKS                                                                              \
    (TILE_WIDTH * STRIDE_W < PAD_LEFT || (TILES - 2) * TILE_WIDTH * STRIDE_W - PAD_LEFT + SPAN > W)

typedef struct {
    Output output;
    const Element *image;
    int64_t front;  /* the plane under the kernel's first */
    int64_t top;    /* the image row under the kernel's first */
    int64_t at;     /* the output row's first element */
    Range channels; /* in elements */
} Row;

INLINE void add_kernel_row(const hone_call *call, vec *sums, const Row *row, int64_t at,
                           const float *w, int64_t left, const bool checks, int64_t count) {
    vec weights[KERNEL_W];
    UNROLLED
    for (int cell = 0; cell < KERNEL_W; cell++)
        weights[cell] = vec_load(w + cell * KERNEL_D * LANES);
    UNROLLED
    for (int step = 0; step < SPAN; step++) {
        if (checks && !within(left + step, W))
            continue;
        vec input = INPUT(row->output, row->image + (at + step * C), count);
        UNROLLED
        for (int cell = 0; cell < KERNEL_W; cell++) {
            int start = step - cell * DILATION_W;
            if (start >= 0 && start % STRIDE_W == 0 && start / STRIDE_W < TILE_WIDTH)
                sums[start / STRIDE_W] =
                    vec_add_product(sums[start / STRIDE_W], input, weights[cell]);
        }
    }
}

/* The tile PREFETCH tiles on, in the input rows that the output row above did not read. Its lines
 * are asked for in order of address, a share with each line of channels, which memory serves best.
 */
INLINE void prefetch_ahead(const hone_call *call, const Row *row, int64_t column, int64_t channel) {
    int64_t back = row->front + (KERNEL_D - 1) * DILATION_D;
    int64_t bottom = back * H + row->top + (KERNEL_H - 1) * DILATION_H;
    int64_t ahead = column + PREFETCH * TILE_WIDTH;
    UNROLLED
    for (int up = 0; up < LESSER(STRIDE_H, 2); up++) {
        UNROLLED
        for (int step = 0; step < TILE_WIDTH * LESSER(STRIDE_W, 2); step++)
            prefetch_bytes(row->image,
                           (((bottom - up) * W + ahead * STRIDE_W) * C +
                            channel * TILE_WIDTH * LESSER(STRIDE_W, 2) + step * LINE_ELEMENTS) *
                               (int64_t)sizeof(Element));
    }
}

INLINE void add_plane(const hone_call *call, vec *sums, const Row *row, int64_t tap, int64_t left,
                      int64_t channel, const bool checks, int64_t count) {
    const int64_t plane = row->front + tap * DILATION_D;
    const float *w = OPERAND(W) + channel * CELLS + tap * LANES;
#if KERNEL_H <= 3 /* each row gets loads of its own, whose stride the processor can learn */
    UNROLLED
#else
    ROLLED
#endif
    for (int64_t cell = 0; cell < KERNEL_H; cell++) {
        int64_t down = row->top + cell * DILATION_H;
        if (within(down, H))
            add_kernel_row(call, sums, row, ((plane * H + down) * W + left) * C + channel,
                           w + cell * KERNEL_W * KERNEL_D * LANES, left, checks, count);
    }
}

INLINE void vector_tile(const hone_call *call, const Row *row, int64_t column, int64_t channel,
                        const bool checks, int64_t count) {
    Output output = output_for(row->output, channel, count);
    vec sums[TILE_WIDTH], bias = output_bias(output, channel, count);
    UNROLLED
    for (int i = 0; i < TILE_WIDTH; i++)
        sums[i] = bias;
    if (PREFETCH && channel % LINE_ELEMENTS == 0)
        prefetch_ahead(call, row, column, channel);
    int64_t left = column * STRIDE_W - PAD_LEFT;
    ROLLED
    for (int64_t tap = 0; tap < KERNEL_D; tap++)
        if (tap_is_real(call, row->front, tap))
            add_plane(call, sums, row, tap, left, channel, checks, count);
    UNROLLED
    for (int i = 0; i < TILE_WIDTH; i++)
        if (!checks || column + i < OUT_W)
            output_store(output, row->at + (column + i) * C + channel, sums[i], count);
}

INLINE void row_tile(const hone_call *call, const Row *row, int64_t column, const bool checks) {
    int64_t channel = row->channels.begin;
    for (; channel + LANES <= row->channels.end; channel += LANES)
        vector_tile(call, row, column, channel, checks, LANES);
    if (C % LANES && channel < row->channels.end)
        vector_tile(call, row, column, channel, checks, C % LANES);
    output_settle(row->output, row->at + column * C + row->channels.begin,
                  LESSER(TILE_WIDTH, OUT_W - column), C, row->channels.end - row->channels.begin);
}

/* Down a band of rows, so that those which two windows share are still in L1. */
INLINE void column_tile(const hone_call *call, const Output *output, Range rows, Range channels,
                        int64_t column, const bool checks) {
    for (uint64_t y = rows.begin; y < (uint64_t)rows.end; y++) {
        Row row = {.output = *output,
                   .image = (const Element *)OPERAND(X) + y / OUT_H / OUT_D * D * H * W * C,
                   .front = front_of(call, y / OUT_H),
                   .top = (int64_t)(y % OUT_H) * STRIDE_H - PAD_TOP,
                   .at = (int64_t)y * OUT_W * C,
                   .channels = channels};
        row_tile(call, &row, column, checks);
    }
}

INLINE void compute_band(const hone_call *call, const Output *output, Range rows, Range channels) {
    if (FREE_W) {
        for (int64_t column = 0; column < OUT_W; column += TILE_WIDTH) {
            int64_t left = column * STRIDE_W - PAD_LEFT;
            if (left >= 0 && left + SPAN <= W)
                column_tile(call, output, rows, channels, column, false);
            else
                column_tile(call, output, rows, channels, column, true);
        }
        return;
    }
    column_tile(call, output, rows, channels, 0, true);
    ROLLED
    for (int64_t tile = 1; tile < TILES - 1; tile++)
        column_tile(call, output, rows, channels, tile * TILE_WIDTH, MIDDLE_CHECKS);
    if (TILES > 1)
        column_tile(call, output, rows, channels, (TILES - 1) * TILE_WIDTH, true);
}

static void depthwise_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    Range rows = range_part(ROWS, ROW_BLOCKS, index / CHANNEL_BLOCKS);
    int64_t first = index % CHANNEL_BLOCKS * BLOCK_VECTORS * LANES;
    Range channels = {first, LESSER(first + BLOCK_VECTORS * LANES, C)};
    const Output output = output_of(call);
    for (int64_t y = rows.begin; y < rows.end; y += BAND_ROWS)
        compute_band(call, &output, (Range){y, LESSER(y + BAND_ROWS, rows.end)}, channels);
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, ROW_BLOCKS * CHANNEL_BLOCKS, depthwise_chunk, call);
}
