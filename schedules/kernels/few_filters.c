/* A convolution with too few filters to fill a vector. Vectors lie along the channels instead, and
 * a tile is TILE_WIDTH pixels of an output row by every filter. Its sums are added across their
 * lanes together, which leaves them in the order of the output. The weights need no packing. */
#define POINTS TILE_WIDTH
#define SUMS F
#define LINE_CELLS KERNEL_W
#define LINE_STRIDE STRIDE_W
#define LINE_DILATION DILATION_W
#define TILE_H 1
#define TILE_W TILE_WIDTH
#define PARTS 1
#include "hone_image.h"
#include "hone_shuffle.h"
#include "hone_slide.h"

struct Line {
    const float *x, *w;
    int64_t at, left;
    int64_t count; /* of the floats in a vector */
    bool checks;
};

INLINE bool line_has(const hone_call *call, const Line *line, int64_t step) {
    return !line->checks || within(line->left + step, W);
}

INLINE vec line_input(const hone_call *call, const Line *line, int64_t step) {
    return vec_load_part(line->x + (line->at + step * C), line->count);
}

INLINE vec line_weight(const Line *line, int cell, int sum) {
    return vec_opaque(vec_load_part(line->w + (sum * KERNEL_H * KERNEL_W + cell) * C, line->count));
}

INLINE void line_drop_cell(const hone_call *call, Line *line) {
    line->left += DILATION_W;
    line->at += DILATION_W * C;
    line->w += C;
    FORGET(line->x);
}

/* With JOIN, a row of the window that is clear of the padding is one run of floats, which fills
 * more lanes where the channels are few. */
INLINE void add_kernel_row(const hone_call *call, Sums *sums, Line row) {
    const bool joins = JOIN && !row.checks;
    const int64_t run = joins ? KERNEL_W * C : C;
    ROLLED
    for (int64_t vector = 0; vector < run / LANES; vector++, row.x += LANES, row.w += LANES) {
        FORGET(row.x);
        Line line = row;
        line.count = LANES;
        add_line(call, sums, &line, joins ? 1 : KERNEL_W);
    }
    row.count = run % LANES;
    if (row.count)
        add_line(call, sums, &row, joins ? 1 : KERNEL_W);
}

/* The outputs of the tile from `first` on, as many as fill a vector. */
INLINE vec finish_vector(const Sums *sums, Output output, const int first) {
    const int count = LESSER(TILE_WIDTH * F - first, LANES);
    vec values[LANES];
    UNROLLED
    for (int i = 0; i < count; i++)
        values[i] = sums->at[(first + i) / F][(first + i) % F];
    vec total = vec_sums(values, count);
    if (BIAS)
        total += vec_load_permuted(output.bias, F, (LANE_NUMBERS + first) % (int)F);
    return total;
}

INLINE void compute_tile(const hone_call *call, const Place *place, const bool checks) {
    Sums sums;
    sums_start(&sums, (vec[F]){{0}});
    ROLLED
    for (int64_t cell = 0; cell < KERNEL_H; cell++) {
        int64_t down = place->top + cell * DILATION_H;
        if (within(down, H))
            add_kernel_row(call, &sums,
                           (Line){.x = place->image + down * W * C,
                                  .w = place->w + cell * KERNEL_W * C,
                                  .at = place->left * C,
                                  .left = place->left,
                                  .checks = checks});
    }
    const int64_t count = (checks ? LESSER(TILE_WIDTH, OUT_W - place->column) : TILE_WIDTH) * F;
    UNROLLED
    for (int first = 0; first < TILE_WIDTH * F; first += LANES)
        if (first < count)
            output_store(place->output, place->at + first,
                         finish_vector(&sums, place->output, first), count - first);
    output_settle(place->output, place->at, 1, 0, count);
}
