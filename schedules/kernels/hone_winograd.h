/* Winograd's minimal filtering, for square kernels at stride 1. A patch of POINTS x POINTS inputs
 * gives SIDE x SIDE outputs with one multiplication for each point: 4 times fewer than directly for
 * F(4x4,3x3), 2.25 for F(2x2,3x3) and 2.8 for F(2x2,5x5).
 *
 * Here are the transforms of a patch. The including template defines ROWS as hone_tile.h asks, and
 * does the products between them. */
#ifndef HONE_WINOGRAD_H
#define HONE_WINOGRAD_H

#define SIDE (POINTS - KERNEL_H + 1)
#define PATCHES_H CEIL_DIV(OUT_H, SIDE)
#define PATCHES_W CEIL_DIV(OUT_W, SIDE)
#include "hone_depth.h"
#ifdef DTYPE
#include "hone_winograd_integers.h"
#else
#include "hone_winograd_floats.h"
#endif
#include "hone_tile.h"

#define PLANES (POINTS * POINTS)
#define PANELS CEIL_DIV(F, PANEL_WIDTH)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define COLUMN_BLOCKS CEIL_DIV(PANELS, BLOCK_PANELS)
#define BLOCK_ROWS (CEIL_DIV(TILES, ROW_BLOCKS) * CEIL_DIV(ROWS, TILES))

#define TAP_DEPTH (DEPTH / KERNEL_D)
#define INPUT_STRIDE (TAP_DEPTH < 256 ? ROUND_UP(TAP_DEPTH, LANES) : ODD_LINES(TAP_DEPTH))
#define INPUT_PLANE ODD_LINES(BLOCK_ROWS *INPUT_STRIDE)
#define SUMS_STRIDE (PLANES * PANEL_WIDTH + LINE_FLOATS)
#define SUMS_FLOATS ROUND_UP(BLOCK_ROWS *SUMS_STRIDE, LINE_FLOATS)

/* For each point, the inputs times the polynomial that vanishes at all the other points. */
INLINE void transform_inputs(const Inputs *d, Inputs *v) {
#if POINTS == 4
    v[0] = d[2] - d[0];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
#else
    Inputs even = d[4] - FAR * FAR * d[2], odd = d[3] - FAR * FAR * d[1];
    v[1] = even + NEAR * odd;
    v[2] = even - NEAR * odd;
    even = d[4] - NEAR * NEAR * d[2], odd = d[3] - NEAR * NEAR * d[1];
    v[3] = even + FAR * odd;
    v[4] = even - FAR * odd;
    v[0] = NEAR_FAR_SQUARED * d[0] + d[4] - (NEAR * NEAR + FAR * FAR) * d[2];
    v[5] = NEAR_FAR_SQUARED * d[1] + d[5] - (NEAR * NEAR + FAR * FAR) * d[3];
#endif
}

/* Output i is the sum of each product times its point to the power i. */
INLINE void transform_sums(const Sums *m, Sums *y) {
    Factor near = 1, far = 1;
    UNROLLED
    for (int i = 0; i < SIDE; i++, near *= NEAR, far *= FAR) {
        y[i] = near * (i % 2 ? m[1] - m[2] : m[1] + m[2]);
        if (i == 0 || i == SIDE - 1)
            y[i] += i ? LAST_FACTOR * m[POINTS - 1] : m[0];
#if POINTS == 6
        y[i] += far * (i % 2 ? m[3] - m[4] : m[3] + m[4]);
#endif
    }
}

typedef struct {
    int64_t image, top, left; /* of its outputs */
} Patch;

INLINE Patch patch_at(const hone_call *call, uint64_t row) {
    return (Patch){row / PATCHES_W / PATCHES_H, row / PATCHES_W % PATCHES_H * SIDE,
                   row % PATCHES_W * SIDE};
}

INLINE void find_cells(const hone_call *call, Patch patch, const Element *padding,
                       const Element *cells[POINTS][POINTS]) {
    const int64_t top = patch.top - PAD_TOP, left = patch.left - PAD_LEFT;
    /* With few channels, testing each cell takes as long as the transform. */
    if (top >= 0 && top + POINTS <= H && left >= 0 && left + POINTS <= W) {
        const Element *corner =
            (const Element *)OPERAND(X) + ((patch.image * H + top) * W + left) * C;
        UNROLLED
        for (int i = 0; i < PLANES; i++)
            cells[i / POINTS][i % POINTS] = corner + (i / POINTS * W + i % POINTS) * C;
        return;
    }
    for (int i = 0; i < POINTS; i++) {
        for (int j = 0; j < POINTS; j++) {
            int64_t down = top + i, across = left + j;
            cells[i][j] =
                within(down, H) && within(across, W)
                    ? (const Element *)OPERAND(X) + ((patch.image * H + down) * W + across) * C
                    : padding;
        }
    }
}

#ifdef DTYPE /* exact, whatever the data */
typedef struct {
} Energy;
#define note_pixels(...) (void)0
#define note_transform(...) (void)0
#define has_outlier(...) false
#define convolve_patch(...) (void)0
#else
#include "hone_winograd_outliers.h"
#endif

INLINE void transform_channels(const hone_call *call, const Element *cells[POINTS][POINTS],
                               int64_t channel, int64_t count, Energy *energy, float *to) {
    Inputs half[POINTS][POINTS];
    UNROLLED
    for (int i = 0; i < POINTS; i++) {
        Inputs d[POINTS];
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            d[j] = inputs_load(cells[i][j] + channel, count);
        note_pixels(call, energy, d, i, channel, count);
        transform_inputs(d, half[i]);
    }
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        Inputs d[POINTS], v[POINTS];
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            d[i] = half[i][j];
        transform_inputs(d, v);
        note_transform(call, energy, v, j, channel, count);
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            vec_store(to + (i * POINTS + j) * INPUT_PLANE + channel / (INPUT_LANES / LANES),
                      (vec)v[i]);
    }
}

/* Returns whether the patch must be computed directly. */
static bool transform_patch(const hone_call *call, int64_t row, float *to) {
    Patch patch = patch_at(call, row);
    DECLARE_PADDING(padding);
    const Element *cells[POINTS][POINTS];
    find_cells(call, patch, padding, cells);
    Energy energy = {};
    ROLLED
    for (int64_t channel = 0; channel + INPUT_LANES <= C; channel += INPUT_LANES)
        transform_channels(call, cells, channel, INPUT_LANES, &energy, to);
    if (C % INPUT_LANES)
        transform_channels(call, cells, C - C % INPUT_LANES, C % INPUT_LANES, &energy, to);
    return has_outlier(call, patch, cells, &energy);
}

INLINE void finish_channels(const hone_call *call, const Output *whole, Patch patch,
                            const float *sums, int64_t channel, int64_t count) {
    Output output = output_for(*whole, channel, count);
    Sums half[POINTS][SIDE], start = sums_start(call, output, channel, count);
    UNROLLED
    for (int j = 0; j < POINTS; j++) {
        Sums m[POINTS];
        UNROLLED
        for (int i = 0; i < POINTS; i++)
            m[i] = (Sums)vec_load(sums + (i * POINTS + j) * PANEL_WIDTH);
        transform_sums(m, half[j]);
    }
    int64_t at = ((patch.image * OUT_H + patch.top) * OUT_W + patch.left) * F + channel;
    UNROLLED
    for (int i = 0; i < SIDE; i++, at += OUT_W * F) {
        if (OUT_H % SIDE && patch.top + i >= OUT_H)
            break;
        Sums m[POINTS], y[SIDE];
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            m[j] = half[j][i];
        transform_sums(m, y);
        UNROLLED
        for (int j = 0; j < SIDE; j++)
            if (OUT_W % SIDE == 0 || patch.left + j < OUT_W)
                sums_store(output, at + j * F, y[j], start, count);
    }
}

static void finish_patch(const hone_call *call, int64_t row, const float *sums, Range columns) {
    Patch patch = patch_at(call, row);
    const Output output = output_of(call);
    int64_t channel = columns.begin;
    ROLLED
    for (; channel + LANES <= columns.end; channel += LANES, sums += LANES)
        finish_channels(call, &output, patch, sums, channel, LANES);
    if (F % LANES && channel < columns.end)
        finish_channels(call, &output, patch, sums, channel, F % LANES);
    for (int64_t down = patch.top; down < LESSER(patch.top + SIDE, OUT_H); down++)
        output_settle(output,
                      ((patch.image * OUT_H + down) * OUT_W + patch.left) * F + columns.begin,
                      LESSER(SIDE, OUT_W - patch.left), F, columns.end - columns.begin);
}

#endif
