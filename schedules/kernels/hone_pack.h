/* Weights in the order that kernels read them. hone packs a model's weights with this very code.
 *
 * The weights are `groups` matrices of `columns` filters by `depth` terms. Each is cut into panels
 * of `width` filters, the last padded with zeros, and a panel is stored term by term. */
#ifndef HONE_PACK_H
#define HONE_PACK_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t groups, columns, depth, width;
    /* If not 0, a filter is kernel x kernel x depth, and a panel holds points x points Winograd
     * transforms of it, one after another. For patches with outliers, floats go on with plain
     * panels of the same filters, and then each channel's gain. */
    int64_t points, kernel;
    /* If not 0, the weights are i8, and so many go into each word of a panel: one as a float, two
     * as i16, or four as they are. Each filter's total follows the panels of two or four, as an
     * i32. */
    int64_t terms;
    /* If not 0, a filter is cells x channels, and a panel holds as many whole groups as fit, with
     * their filters rotated for each turn. grouped.c says how. With points and no turns, see
     * hone_pack_line.h. */
    int64_t channels, turns;
} hone_packing;

enum { HONE_MAX_POINTS = 6, HONE_PLANE_STRIP = 4 /* divides every width */ };

/* Where the Winograd polynomials are evaluated; the last point is infinity. Pairs of opposite
 * points keep the transforms short, and 2/3 with 3/2 halves the rounding error of 1 with 2,
 * which integers need. */
static inline double hone_winograd_point(hone_packing p, int index) {
    const double near = p.points == 4 || p.terms ? 1 : 2.0 / 3, far = p.terms ? 2 : 1.5;
    const double magnitude = index < 3 ? near : far;
    return index == 0 ? 0 : index % 2 ? magnitude : -magnitude;
}

static inline int64_t hone_panel_groups(hone_packing p) {
    return p.width / (p.columns > p.channels ? p.columns : p.channels);
}

static inline size_t hone_line_floats(hone_packing p);

static inline size_t hone_packed_bytes(hone_packing p) {
    if (p.points && p.channels)
        return hone_line_floats(p) * sizeof(float);
    if (p.channels)
        return ((p.groups - 1) / hone_panel_groups(p) + 1) * p.depth * p.width * sizeof(float);
    int64_t panels = (p.columns + p.width - 1) / p.width;
    int64_t planes = p.points ? p.points * p.points : 1;
    int64_t lines = planes * (p.terms ? (p.depth + p.terms - 1) / p.terms : p.depth);
    int64_t words = p.groups * panels * (lines + (p.terms > 1)) * p.width;
    if (p.points && !p.terms)
        words += (panels * p.kernel * p.kernel * p.width + 1) * p.depth;
    return (size_t)words * sizeof(float);
}

static inline void hone_pack_panel(hone_packing p, const float *filters, int64_t count,
                                   float *panel) {
    for (int64_t k = 0; k < p.depth; k++)
        for (int64_t j = 0; j < p.width; j++)
            panel[k * p.width + j] = j < count ? filters[j * p.depth + k] : 0;
}

/* Row i evaluates a filter at point i, over the product of that point's distances to the rest. */
static inline void hone_winograd_matrix(hone_packing p, double g[][HONE_MAX_POINTS]) {
    int finite = (int)p.points - 1;
    for (int i = 0; i < finite; i++) {
        double point = hone_winograd_point(p, i);
        g[i][0] = 1;
        for (int other = 0; other < finite; other++)
            g[i][0] /= other == i ? 1 : point - hone_winograd_point(p, other);
        for (int tap = 1; tap < p.kernel; tap++)
            g[i][tap] = g[i][tap - 1] * point;
    }
    for (int tap = 0; tap < p.kernel; tap++)
        g[finite][tap] = tap == p.kernel - 1;
}

/* One channel of one filter, whose taps lie p.depth apart, into each of the panel's planes. */
static inline void hone_winograd_filter(hone_packing p, double g[][HONE_MAX_POINTS],
                                        const float *taps, float *planes) {
    for (int i = 0; i < p.points; i++) {
        double row[HONE_MAX_POINTS] = {0};
        for (int down = 0; taps && down < p.kernel; down++)
            for (int across = 0; across < p.kernel; across++)
                row[across] += g[i][down] * taps[(down * p.kernel + across) * p.depth];
        for (int j = 0; j < p.points; j++) {
            double sum = 0;
            for (int across = 0; across < p.kernel; across++)
                sum += row[across] * g[j][across];
            planes[(i * p.points + j) * HONE_PLANE_STRIP] = (float)sum;
        }
    }
}

static inline void hone_pack_winograd_panel(hone_packing p, const float *filters, int64_t count,
                                            float *panel) {
    double g[HONE_MAX_POINTS][HONE_MAX_POINTS] = {{0}};
    hone_winograd_matrix(p, g);
    int64_t filter_size = p.kernel * p.kernel * p.depth;
    for (int64_t k = 0; k < p.depth; k++) {
        /* Gathered first: the planes are a power of two apart, and would evict each other. */
        float strip[HONE_MAX_POINTS * HONE_MAX_POINTS * HONE_PLANE_STRIP];
        for (int64_t first = 0; first < p.width; first += HONE_PLANE_STRIP) {
            for (int64_t j = first; j < first + HONE_PLANE_STRIP; j++)
                hone_winograd_filter(p, g, j < count ? filters + j * filter_size + k : NULL,
                                     strip + j - first);
            for (int64_t plane = 0; plane < p.points * p.points; plane++)
                __builtin_memcpy(panel + (plane * p.depth + k) * p.width + first,
                                 strip + plane * HONE_PLANE_STRIP, sizeof(float[HONE_PLANE_STRIP]));
        }
    }
}

/* Returns the end of the panels. */
static inline float *hone_pack_panels(hone_packing p, const float *weights, float *packed) {
    int64_t filter_size = p.points ? p.kernel * p.kernel * p.depth : p.depth;
    int64_t panel_size = (p.points ? p.points * p.points : 1) * p.depth * p.width;
    for (int64_t group = 0; group < p.groups; group++) {
        for (int64_t first = 0; first < p.columns; first += p.width, packed += panel_size) {
            const float *filters = weights + (group * p.columns + first) * filter_size;
            if (p.points)
                hone_pack_winograd_panel(p, filters, p.columns - first, packed);
            else
                hone_pack_panel(p, filters, p.columns - first, packed);
        }
    }
    return packed;
}

/* Each channel's share of a filter's sum of squares, over all filters; 1 on average. Weights that
 * are not finite give NaN. */
static inline void hone_pack_gains(hone_packing p, int64_t cells, const float *filter,
                                   float *gains) {
    __builtin_memset(gains, 0, p.depth * sizeof(float));
    for (int64_t f = 0; f < p.columns; f++, filter += cells * p.depth) {
        double total = 0;
        for (int64_t i = 0; i < cells * p.depth; i++)
            total += (double)filter[i] * filter[i];
        double scale = total == 0 ? 0 : (double)p.depth / (double)p.columns / total;
        for (const float *cell = filter; cell < filter + cells * p.depth; cell += p.depth)
            for (int64_t k = 0; k < p.depth; k++)
                gains[k] += (float)(scale * cell[k] * cell[k]);
    }
}

static inline void hone_pack_floats(hone_packing p, const float *weights, float *packed) {
    packed = hone_pack_panels(p, weights, packed);
    if (!p.points)
        return;
    hone_packing plain = {1, p.columns, p.kernel * p.kernel * p.depth, p.width, 0, 0, 0, 0, 0};
    hone_pack_gains(p, p.kernel * p.kernel, weights, hone_pack_panels(plain, weights, packed));
}

/* One group's lanes of a panel. A cell has a line for each channel of a run, and each turn. */
static inline void hone_pack_group(hone_packing p, const float *filters, float *lanes) {
    const int64_t run = p.channels / p.turns;
    for (int64_t line = 0; line < p.depth; line++) {
        int64_t place = line % p.channels, turn = place % p.turns;
        for (int64_t j = 0; j < p.columns; j++) {
            int64_t filter = (j + turn * run) % p.columns;
            int64_t channel = (p.turns > 1 ? j / run * run : 0) + place / p.turns;
            lanes[line * p.width + j] = filters[filter * p.depth + line - place + channel];
        }
    }
}

static inline void hone_pack_groups(hone_packing p, const float *weights, float *packed) {
    const int64_t together = hone_panel_groups(p);
    __builtin_memset(packed, 0, hone_packed_bytes(p));
    for (int64_t group = 0; group < p.groups; group++)
        hone_pack_group(p, weights + group * p.columns * p.depth,
                        packed + group / together * p.depth * p.width +
                            group % together * p.columns);
}

/* Puts term `k` of a filter into its word, which starts as 0. */
static inline void hone_pack_term(hone_packing p, uint32_t *column, int64_t k, float term) {
    uint32_t *word = column + k / p.terms * p.width;
    const int64_t bits = 32 / p.terms;
    if (p.terms == 1)
        __builtin_memcpy(word, &term, sizeof term);
    else
        *word |= ((uint32_t)(int32_t)term & ((1U << bits) - 1)) << (k % p.terms * bits);
}

/* The matrix is scaled to whole numbers: by 2, or by 24 but for a last row that would pass 16 bits.
 */
static inline void hone_pack_integer_winograd(hone_packing p, const int8_t *filter,
                                              uint32_t *column) {
    double g[HONE_MAX_POINTS][HONE_MAX_POINTS] = {{0}};
    hone_winograd_matrix(p, g);
    for (int i = 0; i < p.points; i++)
        for (int tap = 0; tap < p.kernel; tap++)
            g[i][tap] = __builtin_rint(g[i][tap] * (p.points == 4 ? 2 : i < 5 ? 24 : 12));
    hone_packing single = p;
    single.depth = 1;
    for (int64_t k = 0; k < p.depth; k++) {
        float taps[HONE_MAX_POINTS * HONE_MAX_POINTS];
        float planes[HONE_MAX_POINTS * HONE_MAX_POINTS * HONE_PLANE_STRIP] = {0};
        for (int64_t tap = 0; tap < p.kernel * p.kernel; tap++)
            taps[tap] = filter[tap * p.depth + k];
        hone_winograd_filter(single, g, taps, planes);
        for (int64_t plane = 0; plane < p.points * p.points; plane++)
            hone_pack_term(p, column + plane * ((p.depth + 1) / 2) * p.width, k,
                           planes[plane * HONE_PLANE_STRIP]);
    }
}

static inline void hone_pack_integers(hone_packing p, const int8_t *filter, uint32_t *packed) {
    int64_t filter_size = p.points ? p.kernel * p.kernel * p.depth : p.depth;
    int64_t lines = (p.points ? p.points * p.points : 1) * ((p.depth + p.terms - 1) / p.terms);
    int64_t padded = (p.columns + p.width - 1) / p.width * p.width;
    uint32_t *totals = packed + p.groups * padded * lines;
    __builtin_memset(packed, 0, hone_packed_bytes(p));
    for (int64_t f = 0; f < p.groups * p.columns; f++, filter += filter_size) {
        int64_t slot = f / p.columns * padded + f % p.columns;
        uint32_t *column = packed + slot / p.width * lines * p.width + slot % p.width;
        if (p.points)
            hone_pack_integer_winograd(p, filter, column);
        for (int64_t k = 0; k < filter_size && !p.points; k++)
            hone_pack_term(p, column, k, filter[k]);
        for (int64_t k = 0; k < filter_size && p.terms > 1; k++)
            totals[slot] += (uint32_t)filter[k];
    }
}

#include "hone_pack_line.h"

static inline void hone_pack(hone_packing p, const void *weights, void *packed) {
    if (p.terms)
        hone_pack_integers(p, weights, packed);
    else if (p.points && p.channels)
        hone_pack_line(p, weights, packed);
    else if (p.channels)
        hone_pack_groups(p, weights, packed);
    else
        hone_pack_floats(p, weights, packed);
}

#endif
