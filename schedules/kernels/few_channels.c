/* A convolution with few channels and few filters, such as an image filter. Vectors lie along the
 * width, and a tile is TILE_ROWS rows by TILE_VECTORS vectors of pixels by every filter. The window
 * slides down the tile, so its rows share their loads. Channels are picked apart as they are
 * loaded, and filters interleaved as they are stored. The weights need no packing. */
#define POINTS TILE_ROWS
#define SUMS F
#define LINE_CELLS KERNEL_H
#define LINE_STRIDE STRIDE_H
#define LINE_DILATION DILATION_H
#define TILE_H TILE_ROWS
#define TILE_W (TILE_VECTORS * LANES)
#define PARTS 1
#include "hone_image.h"
#include "hone_shuffle.h"
#include "hone_slide.h"

#define SPAN_H ((TILE_ROWS - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H + 1)

/* One channel of one column of the window. */
struct Line {
    const float *image, *w;
    int64_t top, at;
    int offset;           /* of the vector, from `at` */
    const Bounds *bounds; /* NULL away from the edges */
};

INLINE bool line_has(const hone_call *call, const Line *line, int64_t step) {
    return !line->bounds || within(line->top + step, H);
}

INLINE vec line_input(const hone_call *call, const Line *line, int64_t step) {
    return vec_load_every(line->image, line->at + step * W * C, line->offset, STRIDE_W * C,
                          line->bounds);
}

INLINE vec line_weight(const Line *line, int cell, int sum) {
    return vec_splat(line->w[(sum * KERNEL_H + cell) * KERNEL_W * C]);
}

INLINE void line_drop_cell(const hone_call *call, Line *line) {
    line->top += DILATION_H;
    line->at += DILATION_H * W * C;
    line->w += KERNEL_W * C;
    FORGET(line->image);
}

INLINE void add_window(const hone_call *call, Sums *sums, const Place *place, const bool checks) {
    ROLLED
    for (uint64_t term = 0; term < KERNEL_W * C; term++) {
        int64_t at = place->left * C + (int64_t)(term + term / C * C * (DILATION_W - 1));
        const Bounds bounds = bounds_at(at, W * C);
        UNROLLED
        for (int vector = 0; vector < TILE_VECTORS; vector++) {
            Line line = {.image = place->image,
                         .w = place->w + term,
                         .top = place->top,
                         .at = place->top * W * C + at,
                         .offset = vector * (int)(LANES * STRIDE_W * C),
                         .bounds = checks ? &bounds : NULL};
            add_line(call, &sums[vector], &line, KERNEL_H);
        }
    }
}

/* `count` is the floats that the tile has in a row of the output. */
INLINE void store_row(const Sums *sums, const int row, Output output, int64_t at, int64_t count) {
    UNROLLED
    for (int i = 0; i < TILE_VECTORS * F; i++)
        output_store(output, at + LESSER(i * LANES, count),
                     vec_interleave(sums[i / F].at[row], F, (int)(i % F)), count - i * LANES);
}

INLINE void any_tile(const hone_call *call, const Place *place, const bool checks) {
    vec bias[F];
    UNROLLED
    for (int filter = 0; filter < F; filter++)
        bias[filter] = vec_splat(BIAS ? place->output.bias[filter] : 0);
    Sums sums[TILE_VECTORS];
    UNROLLED
    for (int vector = 0; vector < TILE_VECTORS; vector++)
        sums_start(&sums[vector], bias);
    add_window(call, sums, place, checks);
    const int64_t rows = checks ? LESSER(TILE_ROWS, OUT_H - place->row) : TILE_ROWS;
    const int64_t count = (checks ? LESSER(TILE_W, OUT_W - place->column) : TILE_W) * F;
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        if (row < rows)
            store_row(sums, row, place->output, place->at + row * OUT_W * F, count);
    output_settle(place->output, place->at, rows, OUT_W * F, count);
}

/* One copy serves all four edges, which keeps builds short. */
static __attribute__((noinline)) void edge_tile(const hone_call *call, Place place) {
    any_tile(call, &place, true);
}

INLINE void compute_tile(const hone_call *call, const Place *place, const bool checks) {
    if (checks || place->top < 0 || place->top + SPAN_H > H)
        edge_tile(call, *place);
    else
        any_tile(call, place, false);
}
