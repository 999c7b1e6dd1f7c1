/* Widening a vector of weights from a strip, in registers. */
#ifndef HONE_WIDEN_H
#define HONE_WIDEN_H

#define DTYPE STORED_U8 /* of the zero points */
#include "hone_halves.h"
#include "hone_integer.h"
#include "hone_strips.h"

#define STRIPS ((hone_strips){N, K, WEIGHTS, GROUP, ZEROS})
#define BITS WEIGHT_BITS(WEIGHTS)
#define WORD_TERMS (32 / BITS)
#define GROUP_TERMS (GROUP ? GROUP : ROUND_UP(K, GROUP_GRAIN))
#define CODE_MASK ((uint32_t)((1UL << BITS) - 1))
#define MIDDLE_CODE (1L << (BITS - 1))

/* One vector of channels within a group. */
typedef struct {
    const uint8_t *group;
    int64_t lane; /* in the strip, of its first channel */
} Channels;

INLINE vec channels_scale(Channels c) {
    return vec_load((const float *)c.group + c.lane);
}

INLINE vec channels_zero(Channels c) {
    if (ZEROS == ZEROS_POINTS)
        return vec_from_integers(elements_load(c.group + STRIP_LINE_BYTES + c.lane, LANES));
    return vec_splat(ZEROS == ZEROS_MIDDLE ? MIDDLE_CODE : 0);
}

INLINE vec channels_offset(Channels c) {
    return vec_load((const float *)(c.group + STRIP_LINE_BYTES) + c.lane);
}

INLINE const uint8_t *channels_line(Channels c, int64_t line) {
    return c.group + hone_group_head(STRIPS) + line * STRIP_LINE_BYTES;
}

INLINE uvec channels_words(Channels c, int64_t line) {
    return (uvec)vec_load((const float *)channels_line(c, line) + c.lane);
}

/* Only the low four bits of each code count. */
INLINE vec look_up(uvec codes) {
    const float *table = HONE_CODE_TABLES[WEIGHTS == WEIGHTS_FP4];
    vec value = {0};
#if defined(HONE_AVX512)
    __asm__("vpermps %2, %1, %0" : "=v"(value) : "v"(codes), "v"(vec_load(table)));
#elif defined(HONE_AVX2)
    vec low, high;
    __asm__("vpermps %2, %1, %0" : "=x"(low) : "x"(codes), "x"(vec_load(table)));
    __asm__("vpermps %2, %1, %0" : "=x"(high) : "x"(codes), "x"(vec_load(table + 8)));
    value = __builtin_ia32_blendvps256(low, high, (vec)(codes << 28));
#else
    UNROLLED
    for (int i = 0; i < LANES; i++)
        value[i] = table[codes[i] & 15];
#endif
    return value;
}

/* With the exponent that makes its lowest bit worth 1, a code is already a float: itself plus a
 * power of two. So one mask and one subtraction widen it, and take out the zero point exactly. */
INLINE vec widen_code(uvec words, const int shift, vec zero) {
    const int within = shift % 16;
    const uint32_t exponent = (uint32_t)(150 - within) << 23;
    uvec marked = words >> (shift - within) | 0x7F800000;
    return (vec)(marked & (exponent | CODE_MASK << within)) - (zero + (float)(1 << (23 - within)));
}

/* A term of a line's words, before its scale and any offset. */
INLINE vec channels_term(Channels c, int64_t line, const int term, vec zero) {
    if (WEIGHTS == WEIGHTS_F16)
        return widen_f16(channels_line(c, line) + (term * STRIP_WIDTH + c.lane) * 2);
    uvec words = channels_words(c, line);
    if (WEIGHTS == WEIGHTS_TIED)
        return (vec)words;
    if (WEIGHTS == WEIGHTS_BF16)
        return (vec)(term ? words & 0xFFFF0000 : words << 16);
    const int shift = hone_term_shift(BITS, term);
    return WEIGHTS_ARE_INTEGERS(WEIGHTS) ? widen_code(words, shift, zero) : look_up(words >> shift);
}

/* The same as the weight that it stands for. */
INLINE vec channels_weight(Channels c, int64_t line, const int term, vec zero, vec scale) {
    vec scaled = channels_term(c, line, term, zero) * scale;
    return ZEROS == ZEROS_OFFSETS ? scaled + channels_offset(c) : scaled;
}

#endif
