/* Rows go through the butterflies in groups. A length with a large prime factor becomes a
 * convolution with a chirp, as Bluestein showed, and that is done at a power of two. */
#include "hone_fourier.h"

#include "hone_butterflies.h"

#include <stddef.h>
#include <string.h>

enum {
    GROUP_POINTS = 1 << 15, /* so that a group stays in the cache */
    CHUNK_POINTS = 1 << 12,
    FINE_ROOTS = 64,
};

typedef struct {
    const hone_transform *t;
    int64_t size;         /* that the butterflies work at */
    int64_t group, chunk; /* rows */
    numbers roots, chirp, filter;
    double *threads; /* two sets of numbers for each */
} plan;

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Whole cache lines, and an odd number of them, so that the arrays fall in different sets. */
static int64_t room_for(int64_t count) {
    return ((count + 2 * 8 - 1) / 8 | 1) * 8;
}

static numbers take_numbers(double **memory, int64_t count) {
    numbers taken = {*memory, *memory + room_for(count)};
    *memory += 2 * room_for(count);
    memset(taken.re + count, 0, WIDTH * sizeof(double));
    memset(taken.im + count, 0, WIDTH * sizeof(double));
    return taken;
}

static void set_root(numbers to, int64_t at, int64_t turn, int64_t period) {
    const double angle = -6.283185307179586477 * (double)turn / (double)period;
    to.re[at] = __builtin_cos(angle);
    to.im[at] = __builtin_sin(angle);
}

/* Most are a coarse root times a fine one, since libm would take longer than the transform. */
static void fill_roots(numbers roots, int64_t size) {
    for (int64_t k = 0; k < lesser(FINE_ROOTS, size); k++)
        set_root(roots, k, k, size);
    for (int64_t k = FINE_ROOTS; k < size; k += FINE_ROOTS) {
        set_root(roots, k, k, size);
        for (int64_t j = 1; j < lesser(FINE_ROOTS, size - k); j++) {
            roots.re[k + j] = roots.re[k] * roots.re[j] - roots.im[k] * roots.im[j];
            roots.im[k + j] = roots.re[k] * roots.im[j] + roots.im[k] * roots.re[j];
        }
    }
}

/* The filter is the spectrum of the chirp's conjugate, with the scale of the inverse transform. */
static void fill_chirp(plan *p, numbers spare) {
    const int64_t length = p->t->length;
    memset(p->filter.re, 0, p->size * sizeof(double));
    memset(p->filter.im, 0, p->size * sizeof(double));
    for (int64_t k = 0; k < length; k++) {
        set_root(p->chirp, k, k * k % (2 * length), 2 * length);
        const int64_t mirror = (p->size - k) % p->size;
        p->filter.re[k] = p->filter.re[mirror] = p->chirp.re[k] / (double)p->size;
        p->filter.im[k] = p->filter.im[mirror] = -p->chirp.im[k] / (double)p->size;
    }
    run_passes(&p->filter, &spare, p->roots, p->size, 1);
}

static void multiply(numbers x, numbers factors, int64_t count, int64_t rows) {
    for (int64_t k = 0; k < count; k++) {
        for (int64_t at = k * rows; at < (k + 1) * rows; at++) {
            const double re = x.re[at], im = x.im[at];
            x.re[at] = re * factors.re[k] - im * factors.im[k];
            x.im[at] = re * factors.im[k] + im * factors.re[k];
        }
    }
}

/* With its parts swapped before and after, a transform is the inverse. */
static void swap_parts(numbers *x) {
    *x = (numbers){x->im, x->re};
}

static void convolve_with_chirp(const plan *p, numbers *x, numbers *spare, int64_t rows) {
    multiply(*x, p->chirp, p->t->length, rows);
    run_passes(x, spare, p->roots, p->size, rows);
    multiply(*x, p->filter, p->size, rows);
    swap_parts(x);
    run_passes(x, spare, p->roots, p->size, rows);
    swap_parts(x);
    multiply(*x, p->chirp, p->t->length, rows);
}

/* These two move one part of the first `count` numbers of some rows. */
static void load_part(const hone_transform *t, int64_t first, int64_t rows, int part, int64_t count,
                      double *to) {
    const int64_t step = t->x.parts;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t start = (first + row) * t->x.count * step + part;
        for (int64_t k = 0; k < count && t->doubles; k++)
            to[k * rows + row] = ((const double *)t->x.data)[start + k * step];
        for (int64_t k = 0; k < count && !t->doubles; k++)
            to[k * rows + row] = ((const float *)t->x.data)[start + k * step];
    }
}

static void store_part(const hone_transform *t, int64_t first, int64_t rows, int part,
                       const double *from) {
    const int64_t step = t->y.parts, count = t->y.count;
    const double scale = t->inverse ? 1 / (double)t->length : 1;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t start = (first + row) * count * step + part;
        for (int64_t k = 0; k < count && t->doubles; k++)
            ((double *)t->y.data)[start + k * step] = from[k * rows + row] * scale;
        for (int64_t k = 0; k < count && !t->doubles; k++)
            ((float *)t->y.data)[start + k * step] = (float)(from[k * rows + row] * scale);
    }
}

static void load_rows(const plan *p, int64_t first, int64_t rows, numbers x) {
    const hone_transform *t = p->t;
    const int64_t count = lesser(t->x.count, t->y.parts == 1 ? t->length / 2 + 1 : t->length);
    const int64_t filled = count * rows, imaginary = t->x.parts == 2 ? filled : 0;
    load_part(t, first, rows, 0, count, x.re);
    if (imaginary)
        load_part(t, first, rows, 1, count, x.im);
    memset(x.re + filled, 0, (p->size * rows - filled) * sizeof(double));
    memset(x.im + imaginary, 0, (p->size * rows - imaginary) * sizeof(double));
    for (int64_t k = 1; t->y.parts == 1 && k < count && 2 * k < t->length; k++) {
        for (int64_t row = 0; row < rows; row++) {
            x.re[(t->length - k) * rows + row] = x.re[k * rows + row];
            x.im[(t->length - k) * rows + row] = -x.im[k * rows + row];
        }
    }
}

/* In a real signal's spectrum, the bins that mirror themselves are real. NaN stays. */
static void clear_unpaired(numbers x, int64_t length, int64_t rows) {
    for (int64_t row = 0; row < rows; row++) {
        const int64_t middle = length % 2 ? row : length / 2 * rows + row;
        x.im[row] = __builtin_fabs(x.im[row]) * 0;
        x.im[middle] = __builtin_fabs(x.im[middle]) * 0;
    }
}

static void transform_group(const plan *p, int64_t first, int64_t rows, double *memory) {
    const hone_transform *t = p->t;
    numbers x = take_numbers(&memory, p->size * rows),
            spare = take_numbers(&memory, p->size * rows);
    load_rows(p, first, rows, x);
    if (t->inverse)
        swap_parts(&x);
    if (p->size == t->length)
        run_passes(&x, &spare, p->roots, p->size, rows);
    else
        convolve_with_chirp(p, &x, &spare, rows);
    if (t->inverse)
        swap_parts(&x);
    if (t->x.parts == 1)
        clear_unpaired(x, t->length, rows);
    for (int part = 0; part < t->y.parts; part++)
        store_part(t, first, rows, part, part ? x.im : x.re);
}

static void transform_chunk(const void *context, int64_t index, int thread) {
    const plan *p = context;
    const int64_t end = lesser((index + 1) * p->chunk, p->t->x.rows);
    for (int64_t first = index * p->chunk; first < end; first += p->group)
        transform_group(p, first, lesser(p->group, end - first),
                        p->threads + 4 * room_for(p->size * p->group) * thread);
}

int hone_fourier(hone_model *m, const hone_transform *transform) {
    const int64_t length = transform->length, rows = transform->x.rows;
    if (rows == 0)
        return 0;
    plan p = {.t = transform, .size = length};
    if (!has_small_factors(length))
        for (p.size = 1; p.size < 2 * length - 1;)
            p.size *= 2;
    p.group = lesser(rows, p.size * WIDTH <= GROUP_POINTS ? WIDTH : 1);
    p.chunk = p.group * (1 + CHUNK_POINTS / (p.size * p.group));
    const int64_t chunks = (rows + p.chunk - 1) / p.chunk, tables = p.size == length ? 1 : 4;
    const int64_t threads = chunks > 1 ? m->threads : 1;
    const int64_t room = 2 * tables * room_for(p.size) + 4 * threads * room_for(p.size * p.group);
    if (hone_reserve(m, &m->scratch, sizeof(double), 1, &room))
        return 1;
    double *memory = (double *)m->scratch.data;
    p.roots = take_numbers(&memory, p.size);
    fill_roots(p.roots, p.size);
    if (p.size != length) {
        p.chirp = take_numbers(&memory, p.size);
        p.filter = take_numbers(&memory, p.size);
        fill_chirp(&p, take_numbers(&memory, p.size));
    }
    p.threads = memory;
    hone_parallel_for(m->team, chunks, transform_chunk, &p);
    return 0;
}
