/* The patches that Winograd would get wrong. Its transforms mix all the pixels of a patch, so every
 * output carries rounding error in proportion to the largest, and an infinity becomes NaN. A patch
 * that is far larger than one of its windows, or is not finite, is computed directly instead.
 *
 * A size is an energy: a sum of squares, each channel's times the gain that hone_pack.h gives it.
 */
#ifndef HONE_WINOGRAD_OUTLIERS_H
#define HONE_WINOGRAD_OUTLIERS_H

/* Up to this ratio of energies, the error stays near 1e-4 of what the window gives. */
#define MOST_CONTRAST 4096.0F

/* A window of zeros has no scale to keep to, and is common in sparse data. It counts as ones. */
#define EMPTY_WINDOW ((float)(KERNEL_H * KERNEL_W * C))

#define PLAIN_WEIGHTS (OPERAND(W) + PANELS * PLANES * DEPTH * PANEL_WIDTH)
#define PLAIN_PANEL (KERNEL_H * KERNEL_W * DEPTH * PANEL_WIDTH)
#define PACKED_GAINS (PLAIN_WEIGHTS + PANELS * PLAIN_PANEL)
#ifndef GAINS
#define GAINS PACKED_GAINS
#endif

/* Every window holds some of the pixels at the centre of the patch. */
enum { CENTRES = 2, FIRST_CENTRE = POINTS / 2 - 1 };

/* What the transform notes in passing, to clear ordinary patches with no second look at the image.
 */
typedef struct {
    vec centre[CENTRES][CENTRES];
    vec mixed;
} Energy;

/* One vector of channels of row `i` of the patch. */
INLINE void note_pixels(const hone_call *call, Energy *energy, const vec *row, const int i,
                        int64_t channel, int64_t count) {
    UNROLLED
    for (int j = 0; j < CENTRES && within(i - FIRST_CENTRE, CENTRES); j++)
        energy->centre[i - FIRST_CENTRE][j] +=
            row[FIRST_CENTRE + j] * row[FIRST_CENTRE + j] * vec_load_part(GAINS + channel, count);
}

/* The same of column `j` of its transform. Points 0, 1 and the last take in every pixel between
 * them, with factors of 1 or more that do not let fill values cancel. */
INLINE void note_transform(const hone_call *call, Energy *energy, const vec *v, const int j,
                           int64_t channel, int64_t count) {
    if (j <= 1 || j == POINTS - 1)
        energy->mixed += (v[0] * v[0] + v[1] * v[1] + v[POINTS - 1] * v[POINTS - 1]) *
                         vec_load_part(GAINS + channel, count);
}

/* Without its largest pixel, if it has others: a filter may have a small weight for that one. */
INLINE float window_energy(float pixels[][POINTS], int left) {
    float largest = 0, others = 0;
    UNROLLED
    for (int cell = 0; cell < KERNEL_H * KERNEL_W; cell++) {
        float pixel = pixels[cell / KERNEL_W][left + cell % KERNEL_W];
        others += LESSER(pixel, largest);
        largest = GREATER(pixel, largest);
    }
    return others > 0 ? others : largest > 0 ? largest : EMPTY_WINDOW;
}

/* Compares the patch with each window whose output lies in the image. */
static __attribute__((noinline)) bool dwarfs_a_window(const hone_call *call, Patch patch,
                                                      const float *cells[POINTS][POINTS]) {
    float pixels[POINTS][POINTS], total = 0, least = __builtin_inff();
    for (int i = 0; i < POINTS; i++) {
        vec sums[POINTS] = {{0}};
        for (int64_t channel = 0; channel < C; channel += LANES) {
            int64_t count = C % LANES ? C - channel : LANES;
            UNROLLED
            for (int j = 0; j < POINTS; j++) {
                vec x = vec_load_part(cells[i][j] + channel, count);
                sums[j] += x * x * vec_load_part(GAINS + channel, count);
            }
        }
        UNROLLED
        for (int j = 0; j < POINTS; j++)
            total += pixels[i][j] = vec_sum(sums[j]);
    }
    for (int i = 0; i < LESSER(SIDE, OUT_H - patch.top); i++) {
        for (int j = 0; j < LESSER(SIDE, OUT_W - patch.left); j++) {
            float window = window_energy(pixels + i, j);
            least = LESSER(least, window);
        }
    }
    return total / MOST_CONTRAST > least;
}

INLINE bool has_outlier(const hone_call *call, Patch patch, const float *cells[POINTS][POINTS],
                        const Energy *energy) {
    float least = __builtin_inff(), mixed = vec_sum(energy->mixed);
    UNROLLED
    for (int i = 0; i < CENTRES * CENTRES; i++) {
        float centre = vec_sum(energy->centre[i / CENTRES][i % CENTRES]);
        least = LESSER(least, centre);
    }
    if (!(mixed < __builtin_inff()))
        return true;
    /* A window has 8 pixels or more beside its largest. */
    return mixed * (1 / (8 * MOST_CONTRAST)) > least && dwarfs_a_window(call, patch, cells);
}

/* One row of a patch's outputs, for one panel. `cells` has the patch under each tap of the depth.
 */
INLINE void convolve_row(const hone_call *call, const float *cells[][POINTS][POINTS], int64_t row,
                         const float *w, int64_t at, int64_t pixels, Range columns) {
    vec sums[SIDE][TILE_VECTORS] = {{{0}}};
    ROLLED
    for (int run = 0; run < KERNEL_H * KERNEL_W * KERNEL_D; run++) {
        const int cell = run / KERNEL_D;
        const float *const *x = &cells[run % KERNEL_D][row + cell / KERNEL_W][cell % KERNEL_W];
        ROLLED
        for (int64_t k = 0; k < C; k++, w += PANEL_WIDTH) {
            UNROLLED
            for (int i = 0; i < SIDE * TILE_VECTORS; i++)
                sums[i % SIDE][i / SIDE] += x[i % SIDE][k] * vec_load(w + i / SIDE * LANES);
        }
    }
    float totals[SIDE][PANEL_WIDTH];
    UNROLLED
    for (int i = 0; i < SIDE * TILE_VECTORS; i++)
        vec_store(&totals[i % SIDE][i / SIDE * LANES], sums[i % SIDE][i / SIDE]);
    const Output output = output_of(call);
    ROLLED
    for (int64_t i = 0; i < pixels; i++) {
        ROLLED
        for (int64_t f = columns.begin; f < columns.end; f += LANES)
            vec_store_part(output.y + at + i * F + f,
                           vec_load(&totals[i][f - columns.begin]) +
                               output_bias(output, f, columns.end - f),
                           columns.end - f);
    }
    if (ACT || RESIDUAL)
        output_activate(output.y, output.residual, at + columns.begin, pixels, F,
                        columns.end - columns.begin);
}

static __attribute__((noinline)) void convolve_patch(const hone_call *call, int64_t row,
                                                     Range columns) {
    Patch patch = patch_at(call, row);
    DECLARE_PADDING(padding);
    const float *cells[KERNEL_D][POINTS][POINTS];
    for (int tap = 0; tap < KERNEL_D; tap++) {
        Patch under = {plane_under(call, patch.image, tap), patch.top, patch.left};
        if (!tap_is_real(call, front_of(call, patch.image), tap))
            under.top = H + PAD_TOP; /* below the image, where all is padding */
        find_cells(call, under, padding, cells[tap]);
    }
    ROLLED
    for (int64_t i = 0; i < LESSER(SIDE, OUT_H - patch.top); i++)
        convolve_row(call, cells, i, PLAIN_WEIGHTS + columns.begin / PANEL_WIDTH * PLAIN_PANEL,
                     ((patch.image * OUT_H + patch.top + i) * OUT_W + patch.left) * F,
                     LESSER(SIDE, OUT_W - patch.left), columns);
}

#endif
