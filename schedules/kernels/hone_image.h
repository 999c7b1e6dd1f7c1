/* Cuts a convolution's output into tiles of TILE_H by TILE_W pixels, and those into chunks of
 * BLOCK_ROWS by BLOCK_TILES tiles, so that even one long row is shared between threads. Tiles at
 * the ends of a row get code of their own, with the padding worked out beforehand.
 *
 * The including template defines those two sizes; PARTS, into which it cuts the channels; and then
 * compute_tile. */
#ifndef HONE_IMAGE_H
#define HONE_IMAGE_H

#include "hone_epilogue.h"

#define TILES_DOWN CEIL_DIV(OUT_H, TILE_H)
#define TILES_ACROSS CEIL_DIV(OUT_W, TILE_W)
#define BLOCKS_DOWN CEIL_DIV(TILES_DOWN, BLOCK_ROWS)
#define BLOCKS_ACROSS CEIL_DIV(TILES_ACROSS, BLOCK_TILES)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1)

typedef struct {
    Output output;
    const float *image, *w;
    int64_t part;
    int64_t row, column; /* of the tile's first pixel in the output */
    int64_t top, left;   /* of that pixel's window in the image */
    int64_t at;          /* that pixel's first element */
} Place;

/* Without `checks`, the tile is as wide as any, and clear of the padding on its left and right. */
INLINE void compute_tile(const hone_call *call, const Place *place, bool checks);

INLINE bool is_clear(const hone_call *call, int64_t tile) {
    int64_t left = tile * TILE_W * STRIDE_W - PAD_LEFT;
    return left >= 0 && left + SPAN_W <= W;
}

/* Down the chunk, so that the rows which two windows share are still in L1. */
INLINE void compute_column(const hone_call *call, Place place, int64_t image, Range rows,
                           int64_t tile, const bool checks) {
    place.column = tile * TILE_W;
    place.left = place.column * STRIDE_W - PAD_LEFT;
    ROLLED
    for (int64_t row = rows.begin; row < rows.end; row++) {
        place.row = row * TILE_H;
        place.top = place.row * STRIDE_H - PAD_TOP;
        place.at = ((image * OUT_H + place.row) * OUT_W + place.column) * F;
        compute_tile(call, &place, checks);
    }
}

static void image_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    const int64_t blocks = BLOCKS_DOWN * BLOCKS_ACROSS, last = TILES_ACROSS - 1;
    const int64_t image = index / blocks % N;
    Range rows = range_part(TILES_DOWN, BLOCKS_DOWN, index % blocks / BLOCKS_ACROSS);
    Range tiles = range_part(TILES_ACROSS, BLOCKS_ACROSS, index % BLOCKS_ACROSS);
    const Place place = {.output = output_of(call),
                         .image = OPERAND(X) + image * H * W * C,
                         .w = OPERAND(W),
                         .part = index / blocks / N};
    const bool only_ends = !FREE_W && (last < 2 || (is_clear(call, 1) && is_clear(call, last - 1)));
    const bool only_checks = !FREE_W && last < 2 && !is_clear(call, 0) && !is_clear(call, last);
    ROLLED
    for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
        if (!only_checks && is_clear(call, tile))
            compute_column(call, place, image, rows, tile, false);
        else if (!only_ends)
            compute_column(call, place, image, rows, tile, true);
        else if (tile == 0 && !is_clear(call, 0))
            compute_column(call, place, image, rows, 0, true);
        else if (last > 0 && !is_clear(call, last))
            compute_column(call, place, image, rows, last, true);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, PARTS * N * BLOCKS_DOWN * BLOCKS_ACROSS, image_chunk, call);
}

#endif
