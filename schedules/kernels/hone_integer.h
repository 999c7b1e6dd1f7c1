/* Vectors of 8-bit integers: widening, narrowing, and exact sums of their products.
 *
 * A lane multiplies a word of TERMS terms at once: four bytes where the processor has a dot
 * product, and otherwise two 16-bit halves. x86's older byte product, vpmaddubsw, saturates at 16
 * bits, so it is never used. */
#ifndef HONE_INTEGER_H
#define HONE_INTEGER_H

#include "hone_kernel.h"

#if DTYPE == STORED_U8
typedef uint8_t Element;
#define ELEMENT_LEAST 0
#define WIDEN "vpmovzxb"
#else
typedef int8_t Element;
#define ELEMENT_LEAST (-128)
#define WIDEN "vpmovsxb"
#endif

typedef Element bvec __attribute__((vector_size(LANES)));
typedef Element unaligned_bvec __attribute__((vector_size(LANES), aligned(1), may_alias));

/* These two touch only the first `count` elements. gcc 12 converts in halves, hence the assembly.
 */
INLINE ivec elements_load(const Element *from, int64_t count) {
    Element part[LANES] = {0};
    if (count < LANES) {
        __builtin_memcpy(part, from, GREATER(count, 0));
        from = part;
    }
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    ivec wide;
    __asm__(WIDEN "d %1, %0" : "=v"(wide) : "m"(*(const Element(*)[LANES])from));
    return wide;
#else
    return __builtin_convertvector(*(const unaligned_bvec *)from, ivec);
#endif
}

/* Stores the low byte of each lane. */
INLINE void elements_store(Element *to, ivec value, int64_t count) {
#if defined(HONE_AVX512)
    bvec narrow;
    __asm__("vpmovdb %1, %0" : "=v"(narrow) : "v"(value));
#elif defined(HONE_AVX2)
    const int32_t low_bytes = 0x0C080400;
    __asm__("vpshufb %1, %0, %0" : "+x"(value) : "xm"((ivec){0} + low_bytes));
    __asm__("vpermd %0, %1, %0" : "+x"(value) : "x"((ivec){0, 4}));
    ivec narrow = value;
#else
    bvec narrow = __builtin_convertvector(value, bvec);
#endif
    if (count > 0)
        __builtin_memcpy(to, &narrow, LESSER(count, LANES));
}

INLINE vec vec_from_integers(ivec value) {
    return __builtin_convertvector(value, vec);
}

/* Arm's dot product takes signed bytes on both sides, and x86's unsigned ones on the left. */
#if defined(HONE_NEON)
#define QUAD_LEAST (-128)
#else
#define QUAD_LEAST 0
#endif

/* Term `index` of each lane's word, where the terms are `bits` wide. */
INLINE ivec signed_term(ivec word, int index, int bits) {
    return (ivec)((uvec)word << (32 - bits * (index + 1))) >> (32 - bits);
}

/* Sums wrap, so that an offset which is taken out later cannot overflow them. */
INLINE ivec add_pairs(ivec sum, ivec x, ivec w) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    ivec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(x), "v"(w));
#else
    UNROLLED
    for (int i = 0; i < 2; i++)
        sum = (ivec)((uvec)sum + (uvec)(signed_term(x, i, 16) * signed_term(w, i, 16)));
#endif
    return sum;
}

INLINE ivec add_quads(ivec sum, ivec x, ivec w) {
#if defined(HONE_AVX512) && defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
#elif defined(HONE_AVX2) && defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
#elif defined(HONE_NEON) && defined(__ARM_FEATURE_DOTPROD)
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
#else
    UNROLLED
    for (int i = 0; i < 4; i++) {
        ivec term = QUAD_LEAST ? signed_term(x, i, 8) : signed_term(x, i, 8) & 0xFF;
        sum = (ivec)((uvec)sum + (uvec)(term * signed_term(w, i, 8)));
    }
#endif
    return sum;
}

#endif
