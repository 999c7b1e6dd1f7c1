/* The patches that winograd_line.c would get wrong, by the rule of hone_winograd_outliers.h: those
 * that are not finite, or are far larger than one of their windows, are computed directly. */
#ifndef HONE_LINE_OUTLIERS_H
#define HONE_LINE_OUTLIERS_H

#define MOST_CONTRAST 4096.0F
#define EMPTY_WINDOW ((float)(KERNEL_W * C))

#define PLAIN_WEIGHTS (OPERAND(W) + PANELS * POINTS * PLANE_WEIGHTS)
#define PLAIN_PANEL (KERNEL_W * C * PANEL_WIDTH)
#define GAINS (PLAIN_WEIGHTS + PANELS * PLAIN_PANEL)

enum {
    MIXED_PIXELS = (PIECES - 1) * SIDE + POINTS, /* that the outputs of a patch come from */
    /* Every window holds this pixel or pixel 3, and from 5 taps on both. */
    OTHER_CENTRE = KERNEL_W < 4 ? KERNEL_W - 1 : 4,
};

typedef struct {
    vec all, centre, other_centre;
} Squares;

typedef struct {
    float all, least_centre;
    int32_t has_outlier;
} Energy;

INLINE void note_pixels(Squares *squares, const vec *d, vec gains) {
    vec all = d[0] * d[0];
    UNROLLED
    for (int i = 1; i < POINTS; i++)
        all += d[i] * d[i];
    squares->all += all * gains;
    squares->centre += d[3] * d[3] * gains;
    squares->other_centre += d[OTHER_CENTRE] * d[OTHER_CENTRE] * gains;
}

INLINE Energy energy_of(const Squares *squares) {
    float centre = vec_sum(squares->centre), other = vec_sum(squares->other_centre);
    return (Energy){vec_sum(squares->all), LESSER(centre, other), 0};
}

/* Without its largest pixel, if it has others: a filter may have a small weight for that one. */
INLINE float window_energy(const float *pixels) {
    float largest = 0, others = 0;
    ROLLED
    for (int cell = 0; cell < KERNEL_W; cell++) {
        others += LESSER(pixels[cell], largest);
        largest = GREATER(pixels[cell], largest);
    }
    return others > 0 ? others : largest > 0 ? largest : EMPTY_WINDOW;
}

static __attribute__((noinline)) bool dwarfs_a_window(const hone_call *call, Patch patch) {
    float pixels[MIXED_PIXELS], total = 0;
    ROLLED
    for (int cell = 0; cell < MIXED_PIXELS; cell++) {
        const float *pixel = pixel_of(call, patch, cell);
        vec sum = {0};
        ROLLED
        for (int64_t channel = 0; channel < C; channel += LANES) {
            int64_t count = C % LANES ? C - channel : LANES;
            vec x = vec_load_part(pixel + channel, count);
            sum += x * x * vec_load_part(GAINS + channel, count);
        }
        total += pixels[cell] = vec_sum(sum);
    }
    ROLLED
    for (int64_t i = 0; i < outputs_of(call, patch); i++)
        if (total / MOST_CONTRAST > window_energy(pixels + i))
            return true;
    return false;
}

/* `energy` is the patch's own, and those of its later pieces follow. */
INLINE bool has_outlier(const hone_call *call, Patch patch, const Energy *energy) {
    float mixed = 0;
    for (int64_t piece = 0; piece < PIECES; piece++)
        mixed += energy[piece * DILATION_W].all;
    return !(mixed < __builtin_inff()) ||
           (mixed * (1 / MOST_CONTRAST) > energy->least_centre && dwarfs_a_window(call, patch));
}

static __attribute__((noinline)) void convolve_patch(const hone_call *call, Patch patch,
                                                     Range columns) {
    const Output output = output_of(call);
    const float *panel = PLAIN_WEIGHTS + columns.begin / PANEL_WIDTH * PLAIN_PANEL;
    ROLLED
    for (int64_t f = columns.begin; f < columns.end; f += LANES) {
        int64_t count = F % LANES ? columns.end - f : LANES;
        vec bias = output_bias(output, f, count), sums[SIDE] = {bias, bias, bias, bias};
        const float *w = panel + (f - columns.begin);
        ROLLED
        for (int cell = 0; cell < KERNEL_W; cell++) {
            const float *x[SIDE];
            UNROLLED
            for (int i = 0; i < SIDE; i++)
                x[i] = pixel_of(call, patch, cell + i);
            ROLLED
            for (int64_t k = 0; k < C; k++, w += PANEL_WIDTH) {
                UNROLLED
                for (int i = 0; i < SIDE; i++)
                    sums[i] += x[i][k] * vec_load(w);
            }
        }
        UNROLLED
        for (int i = 0; i < SIDE; i++)
            if (i < outputs_of(call, patch))
                output_store(output, output_at(call, patch) + i * DILATION_W * F + f, sums[i],
                             count);
    }
}

#endif
