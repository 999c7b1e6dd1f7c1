/* With ROUND_X, each group of a row of x is rounded to 8 bits, and multiplied as integers. */
#ifndef HONE_ROUNDED_H
#define HONE_ROUNDED_H

#include "hone_widen.h"

typedef struct {
    int8_t codes[GROUP_TERMS];
    float step; /* not finite if any of the group is not */
    union {
        int32_t start; /* of a sum, which takes out the middle code */
        float total;   /* of the codes, with ZEROS_POINTS */
    };
} Rounded;

#define ROUNDED_GROUPS CEIL_DIV(K, GROUP_TERMS)

/* Arm's dot product takes signed bytes alone, so there 8-bit codes are read less 128. */
#define CODE_SHIFT (BITS == 8 ? QUAD_LEAST : 0)

INLINE void round_group(const float *x, int64_t count, Rounded *group) {
    vec most = {0}, total = {0}, poison = {0};
    for (int64_t k = 0; k < count; k += LANES) {
        vec terms = vec_load_part(x + k, count - k);
        most = vec_max(most, (vec)((uvec)terms & 0x7FFFFFFF));
        poison += terms * 0;
    }
    float largest = vec_largest(most) + vec_sum(poison);
    float inverse = largest >= LEAST_ROUNDED ? 127 / largest : 0;
    for (int64_t k = 0; k < GROUP_TERMS; k += LANES) {
        vec steps = vec_load_part(x + LESSER(k, count), count - k) * inverse;
        /* The product is rounded first, as the model's own runtime rounds it. */
        vec marked = vec_clamp(steps, -127, 127) + 0x1.8p23F;
        elements_store((Element *)group->codes + k, (ivec)marked, LANES);
        total += marked - 0x1.8p23F;
    }
    group->step = largest / 127;
    if (ZEROS == ZEROS_POINTS)
        group->total = vec_sum(total);
    else
        group->start = largest - largest == 0 // NOLINT(misc-redundant-expression): it is finite
                           ? (int32_t)(-(MIDDLE_CODE + CODE_SHIFT) * (int64_t)vec_sum(total))
                           : 0;
}

INLINE void round_row(const float *x, Rounded *groups) {
    for (int64_t g = 0; g < K / GROUP_TERMS; g++)
        round_group(x + g * GROUP_TERMS, GROUP_TERMS, groups + g);
    if (K % GROUP_TERMS)
        round_group(x + K / GROUP_TERMS * GROUP_TERMS, K % GROUP_TERMS, groups + K / GROUP_TERMS);
}

/* Four consecutive codes of each channel, as bytes. */
INLINE ivec channels_quad(Channels c, int64_t line, const int index) {
    uvec words = channels_words(c, line);
    return (ivec)(CODE_SHIFT ? words ^ 0x80808080 : words >> index * BITS & CODE_MASK * 0x01010101);
}

INLINE ivec add_code_products(ivec sum, ivec codes, ivec x) {
#if (defined(HONE_AVX512) && !defined(__AVX512VNNI__)) ||                                          \
    (defined(HONE_AVX2) && !defined(__AVXVNNI__))
    /* Products of four bits by eight cannot saturate vpmaddubsw, so bytes go in two halves. */
    UNROLLED
    for (int shift = 0; shift < BITS; shift += 4) {
        ivec pairs, half = BITS == 8 ? codes >> shift & 0x0F0F0F0F : codes;
        __asm__("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(half), "v"(x));
        sum = add_pairs(sum, pairs, (ivec){0} + (0x10001 << shift));
    }
    return sum;
#else
    return add_quads(sum, codes, x);
#endif
}

INLINE ivec rounded_quad(const Rounded *group, int64_t k) {
    typedef int32_t Quad __attribute__((may_alias));
    return (ivec){0} + *(const Quad *)(group->codes + k);
}

INLINE ivec rounded_start(const Rounded *group) {
    return (ivec){0} + (ZEROS == ZEROS_POINTS ? 0 : group->start);
}

/* What a group's sum of integers adds to the output. */
INLINE vec rounded_value(const Rounded *group, Channels c, ivec sum) {
    vec exact = vec_from_integers(sum);
    if (ZEROS == ZEROS_POINTS)
        exact -= (channels_zero(c) + CODE_SHIFT) * group->total;
    return exact * group->step * channels_scale(c);
}

#endif
