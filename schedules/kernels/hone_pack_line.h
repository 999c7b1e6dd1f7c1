/* The packing of winograd_line.c, whose filters are `kernel` taps by `channels`. A panel holds, for
 * each point, each piece of the kernel evaluated there. Plain panels and each channel's gain
 * follow. Part of hone_pack.h. */
#ifndef HONE_PACK_LINE_H
#define HONE_PACK_LINE_H

enum { HONE_LINE_SIDE = 4 /* the outputs of a patch */, HONE_LINE_POINTS = 8 };

/* Pairs of opposite points come first, then 0 if the count is even, and last infinity. Of all
 * eighths, these round least: 2 to 4 times as much as direct sums. */
static inline __attribute__((always_inline)) double hone_line_point(int64_t points, int index) {
    static const double SIZES[HONE_LINE_POINTS + 1][HONE_LINE_POINTS / 2] = {
        [5] = {0.375, 1.25}, [6] = {0.625, 1.5}, [7] = {0.25, 0.875, 1.75}, [8] = {0.5, 1, 2}};
    return index % 2 ? -SIZES[points][index / 2] : SIZES[points][index / 2];
}

static inline int64_t hone_line_pieces(hone_packing p) {
    const int64_t taps = p.points - HONE_LINE_SIDE + 1;
    return (p.kernel + taps - 1) / taps;
}

static inline size_t hone_line_floats(hone_packing p) {
    const int64_t padded = (p.columns + p.width - 1) / p.width * p.width;
    return (size_t)((padded * (p.points * hone_line_pieces(p) + p.kernel) + 1) * p.channels);
}

/* A tap's share in a point's plane: the point to that power, over its distances to the rest. */
static inline double hone_line_factor(hone_packing p, int plane, int tap) {
    if (plane == p.points - 1)
        return tap == p.points - HONE_LINE_SIDE;
    double point = hone_line_point(p.points, plane), factor = 1;
    for (int other = 0; other < p.points - 1; other++)
        factor /= other == plane ? 1 : point - hone_line_point(p.points, other);
    while (tap-- > 0)
        factor *= point;
    return factor;
}

/* From a plain panel, in which a tap is one run of floats. */
static inline void hone_pack_line_panel(hone_packing p, const float *plain, float *panel) {
    const int64_t taps = p.points - HONE_LINE_SIDE + 1, run = p.channels * p.width;
    for (int plane = 0; plane < p.points; plane++) {
        double factors[HONE_LINE_POINTS] = {0};
        for (int tap = 0; tap < taps; tap++)
            factors[tap] = hone_line_factor(p, plane, tap);
        for (int64_t first = 0; first < p.kernel; first += taps, panel += run) {
            const int64_t count = p.kernel - first < taps ? p.kernel - first : taps;
            for (int64_t i = 0; i < run; i++) {
                double sum = 0;
                for (int64_t tap = 0; tap < count; tap++)
                    sum += factors[tap] * plain[(first + tap) * run + i];
                panel[i] = (float)sum;
            }
        }
    }
}

static inline void hone_pack_line(hone_packing p, const float *weights, float *packed) {
    const int64_t panel_size = p.points * hone_line_pieces(p) * p.channels * p.width;
    float *plain = packed + (p.columns + p.width - 1) / p.width * panel_size;
    for (int64_t first = 0; first < p.columns; first += p.width) {
        hone_pack_panel(p, weights + first * p.depth, p.columns - first, plain);
        hone_pack_line_panel(p, plain, packed);
        plain += p.depth * p.width;
        packed += panel_size;
    }
    p.depth = p.channels;
    hone_pack_gains(p, p.kernel, weights, plain);
}

#endif
