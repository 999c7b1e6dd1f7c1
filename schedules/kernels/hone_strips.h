/* The layout of narrow weights, which is the same for every schedule and target.
 *
 * A strip holds 16 output channels, the last padded with zeros. It is a run of groups along the
 * depth, the last padded too. A group is 16 f32 scales, then any 16 zero points or offsets, then
 * its codes. These come in lines of 64 bytes, with a 32-bit word of consecutive terms for each
 * channel, so that a vector of channels is widened with no shuffle. */
#ifndef HONE_STRIPS_H
#define HONE_STRIPS_H

#include <stdint.h>

/* WEIGHTS, in the order of its spellings. Plain f32 weights are not in strips. */
#define WEIGHTS_F32 0
#define WEIGHTS_TIED 1 /* f32 that an embedding reads too */
#define WEIGHTS_F16 2
#define WEIGHTS_BF16 3
#define WEIGHTS_U8 4
#define WEIGHTS_U4 5
#define WEIGHTS_U2 6
#define WEIGHTS_NF4 7
#define WEIGHTS_FP4 8

/* ZEROS, for unsigned codes. */
#define ZEROS_MIDDLE 0  /* (code - 2^(bits - 1)) * scale */
#define ZEROS_POINTS 1  /* (code - zero) * scale, with a u8 zero */
#define ZEROS_OFFSETS 2 /* code * scale + offset, with an f32 offset */

#define STRIP_WIDTH 16
#define STRIP_LINE_BYTES 64
#define GROUP_GRAIN 16 /* divides every group, which thus ends with a whole word */

/* With round_x, a group of x that is all smaller than this counts as zeros. */
#define LEAST_ROUNDED 0x1p-120F

#define WEIGHT_BITS(type)                                                                          \
    ((type) <= WEIGHTS_TIED   ? 32                                                                 \
     : (type) <= WEIGHTS_BF16 ? 16                                                                 \
     : (type) == WEIGHTS_U8   ? 8                                                                  \
     : (type) == WEIGHTS_U2   ? 2                                                                  \
                              : 4)
#define WEIGHTS_ARE_INTEGERS(type) ((type) >= WEIGHTS_U8 && (type) <= WEIGHTS_U2)

typedef struct {
    int64_t columns, depth, type;
    int64_t group; /* terms that share a scale; 0 for all of a channel's */
    int64_t zeros;
} hone_strips;

static inline int64_t hone_group_terms(hone_strips s) {
    return s.group ? s.group : (s.depth + GROUP_GRAIN - 1) / GROUP_GRAIN * GROUP_GRAIN;
}

static inline int64_t hone_group_count(hone_strips s) {
    return (s.depth - 1) / hone_group_terms(s) + 1;
}

/* The bytes of a group before its codes. */
static inline int64_t hone_group_head(hone_strips s) {
    return STRIP_LINE_BYTES + (s.zeros == ZEROS_OFFSETS  ? STRIP_LINE_BYTES
                               : s.zeros == ZEROS_POINTS ? STRIP_WIDTH
                                                         : 0);
}

static inline int64_t hone_group_bytes(hone_strips s) {
    return hone_group_head(s) + hone_group_terms(s) * STRIP_WIDTH * WEIGHT_BITS(s.type) / 8;
}

static inline int64_t hone_strip_bytes(hone_strips s) {
    return hone_group_count(s) * hone_group_bytes(s);
}

static inline int64_t hone_strip_count(hone_strips s) {
    return (s.columns - 1) / STRIP_WIDTH + 1;
}

/* The first bit of a term in its word. Four consecutive small codes are in the word's four bytes,
 * as a dot product of bytes takes them. f16 has no words: each half of a line is one term. */
static inline int hone_term_shift(int bits, int term) {
    return bits >= 8 ? term * bits : term % 4 * 8 + term / 4 * bits;
}

/* The values of the 4-bit codes of bitsandbytes: NF4, then FP4. */
static const float HONE_CODE_TABLES[2][16] __attribute__((unused)) = {
    {-1.0F, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F,
     0.0F, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F,
     1.0F},
    {0.0F, 1.0F / 192, 2.0F / 3, 1.0F, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192,
     -2.0F / 3, -1.0F, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F}};

#endif
