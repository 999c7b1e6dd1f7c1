/* The part of softmax that attention shares. */
#ifndef HONE_SOFTMAX_H
#define HONE_SOFTMAX_H

#include "hone_kernel.h"

/* The last, partial vector of a row, with -inf in the lanes past its end. */
INLINE vec load_row_end(const float *x, int64_t count) {
    return vec_select(vec_first_lanes((int)count), vec_load_part(x, count),
                      vec_splat(-__builtin_inff()));
}

/* The vectors taken side by side, so that each waits less for its own last step. */
#define SIDE_BY_SIDE 4

INLINE float row_largest(const float *x, int64_t count) {
    int64_t whole = count - count % LANES, j = 0;
    vec most[SIDE_BY_SIDE];
    UNROLLED
    for (int i = 0; i < SIDE_BY_SIDE; i++)
        most[i] = load_row_end(x + whole, count % LANES);
    for (; j + SIDE_BY_SIDE * LANES <= whole; j += SIDE_BY_SIDE * LANES) {
        UNROLLED
        for (int i = 0; i < SIDE_BY_SIDE; i++)
            most[i] = vec_max(most[i], vec_load(x + j + i * LANES));
    }
    for (; j < whole; j += LANES)
        most[0] = vec_max(most[0], vec_load(x + j));
    return vec_largest(vec_max(vec_max(most[0], most[1]), vec_max(most[2], most[3])));
}

/* vec_exp for arguments of at most 0. Its reduction has one step, as in vec_silu. */
INLINE void exponentiate_vectors(vec *x, const int count) {
    static const float TERMS[] = {8.379593238e-02F, 3.333527300e-01F, 9.999829852e-01F,
                                  1.999999414F, 2};
    vec shifted[SIDE_BY_SIDE], r[SIDE_BY_SIDE];
    UNROLLED
    for (int i = 0; i < count; i++) {
        r[i] = vec_max(vec_splat(-87.5F), x[i]);
        shifted[i] = r[i] * 1.44269504F + HONE_EXP_SHIFT;
    }
    UNROLLED
    for (int i = 0; i < count; i++) {
        r[i] -= (shifted[i] - HONE_EXP_SHIFT) * 0.693147181F;
        x[i] = vec_splat(1.658061654e-02F);
    }
    UNROLLED
    for (int step = 0; step < 5 * count; step++)
        x[step % count] = x[step % count] * r[step % count] + TERMS[step / count];
    UNROLLED
    for (int i = 0; i < count; i++)
        x[i] *= (vec)((uvec)shifted[i] << 23);
}

INLINE vec store_exponentials(const float *x, float *y, float largest, const int count) {
    vec terms[SIDE_BY_SIDE] = {{0}};
    UNROLLED
    for (int i = 0; i < count; i++)
        terms[i] = vec_load(x + i * LANES) - largest;
    exponentiate_vectors(terms, count);
    UNROLLED
    for (int i = 0; i < count; i++)
        vec_store(y + i * LANES, terms[i]);
    return count == 1 ? terms[0] : (terms[0] + terms[1]) + (terms[2] + terms[3]);
}

/* Writes exp(x - largest), perhaps over x, and returns the sum. */
INLINE float row_exponentials(const float *x, float *y, int64_t count, float largest) {
    vec sum = {0};
    int64_t j = 0;
    for (; j + SIDE_BY_SIDE * LANES <= count; j += SIDE_BY_SIDE * LANES)
        sum += store_exponentials(x + j, y + j, largest, SIDE_BY_SIDE);
    for (; j + LANES <= count; j += LANES)
        sum += store_exponentials(x + j, y + j, largest, 1);
    if (count % LANES) {
        vec term = load_row_end(x + j, count % LANES) - largest;
        exponentiate_vectors(&term, 1);
        vec_store_part(y + j, term, count % LANES);
        sum += term;
    }
    return vec_sum(sum);
}

#endif
