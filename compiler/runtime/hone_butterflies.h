/* Stockham's FFT, in doubles. Several rows interleave, so that vectors run across them from the
 * first pass on; a lone row fills its vectors after a pass or two. Part of hone_fourier.c. */
#ifndef HONE_BUTTERFLIES_H
#define HONE_BUTTERFLIES_H

#include <stdint.h>

#if defined(__AVX512F__)
#define WIDTH 8
#elif defined(__AVX2__)
#define WIDTH 4
#else
#define WIDTH 2
#endif

enum { LARGEST_RADIX = 47 };

typedef double doubles __attribute__((vector_size(WIDTH * 8), aligned(8)));

/* Complex numbers. Each array has WIDTH to spare at its end. */
typedef struct {
    double *re, *im;
} numbers;

typedef struct {
    doubles re, im;
} lanes;

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 5")

INLINE void store_turned(numbers to, int64_t at, doubles re, doubles im, numbers roots,
                         int64_t turn) {
    *(doubles *)(to.re + at) = re * roots.re[turn] - im * roots.im[turn];
    *(doubles *)(to.im + at) = re * roots.im[turn] + im * roots.re[turn];
}

INLINE void butterfly_of_two(lanes *a, lanes *b) {
    lanes sum = {a->re + b->re, a->im + b->im};
    *b = (lanes){a->re - b->re, a->im - b->im};
    *a = sum;
}

INLINE void butterfly_of_four(lanes *x) {
    butterfly_of_two(&x[0], &x[2]);
    butterfly_of_two(&x[1], &x[3]);
    lanes odd = x[1];
    x[1] = x[2];
    x[2] = odd;
    x[3] = (lanes){x[3].im, -x[3].re};
    butterfly_of_two(&x[0], &x[2]);
    butterfly_of_two(&x[1], &x[3]);
}

/* Opposite terms share their cosines and sines. `step` is a 1/radix turn among the roots. */
INLINE void odd_butterfly(lanes *x, const int radix, numbers roots, int64_t step) {
    lanes pairs[LARGEST_RADIX], first = x[0];
    UNROLLED
    for (int t = 1; t <= radix / 2; t++) {
        pairs[t] = x[t];
        pairs[radix - t] = x[radix - t];
        butterfly_of_two(&pairs[t], &pairs[radix - t]);
        x[0] = (lanes){x[0].re + pairs[t].re, x[0].im + pairs[t].im};
    }
    UNROLLED
    for (int u = 1; u <= radix / 2; u++) {
        lanes even = first, odd = {{0}, {0}};
        for (int t = 1, turn = u; t <= radix / 2; t++, turn += u - (turn + u < radix ? 0 : radix)) {
            const double cosine = roots.re[turn * step], sine = roots.im[turn * step];
            even = (lanes){even.re + cosine * pairs[t].re, even.im + cosine * pairs[t].im};
            odd = (lanes){odd.re - sine * pairs[radix - t].im, odd.im + sine * pairs[radix - t].re};
        }
        butterfly_of_two(&even, &odd);
        x[u] = even;
        x[radix - u] = odd;
    }
}

typedef struct {
    numbers from, to, roots;
    int64_t done, left; /* the product of the earlier passes' radices, and of the later ones' */
    int64_t rows;
} pass;

/* A vector may overrun its run. Runs go from their ends, so what it spoils is written later. */
INLINE void run_pass(const pass *p, const int radix) {
    const int64_t run = p->done * p->rows;
    if (radix < 2)
        __builtin_unreachable();
    for (int64_t k = 0; k < p->left; k++) {
        for (int64_t j = (run - 1) / WIDTH * WIDTH; j >= 0; j -= WIDTH) {
            lanes x[LARGEST_RADIX];
            UNROLLED
            for (int t = 0; t < radix; t++) {
                int64_t at = (k + t * p->left) * run + j;
                x[t] = (lanes){*(doubles *)(p->from.re + at), *(doubles *)(p->from.im + at)};
            }
            if (radix == 2)
                butterfly_of_two(&x[0], &x[1]);
            else if (radix == 4)
                butterfly_of_four(x);
            else
                odd_butterfly(x, radix, p->roots, p->done * p->left);
            *(doubles *)(p->to.re + k * radix * run + j) = x[0].re;
            *(doubles *)(p->to.im + k * radix * run + j) = x[0].im;
            UNROLLED
            for (int u = 1; u < radix; u++)
                store_turned(p->to, (k * radix + u) * run + j, x[u].re, x[u].im, p->roots,
                             k * u * p->done);
        }
    }
}

/* 0 if every factor is too large. */
static int next_radix(int64_t length) {
    for (int radix = length % 4 ? 2 : 4; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

static int has_small_factors(int64_t length) {
    while (next_radix(length))
        length /= next_radix(length);
    return length == 1;
}

/* Transforms x[length][rows], where root k is e^(-2 pi i k / length). It swaps x and the spare. */
static void run_passes(numbers *x, numbers *spare, numbers roots, int64_t length, int64_t rows) {
    for (int64_t done = 1; done < length;) {
        const int radix = next_radix(length / done);
        const pass p = {*x, *spare, roots, done, length / done / radix, rows};
        if (radix == 4)
            run_pass(&p, 4);
        else if (radix == 2)
            run_pass(&p, 2);
        else if (radix == 3)
            run_pass(&p, 3);
        else if (radix == 5)
            run_pass(&p, 5);
        else
            run_pass(&p, radix);
        *x = p.to;
        *spare = p.from;
        done *= radix;
    }
}

#endif
