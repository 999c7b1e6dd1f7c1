/* Loading a vector of f16 or bf16 as floats. */
#ifndef HONE_HALVES_H
#define HONE_HALVES_H

#include "hone_kernel.h"

typedef uint16_t Halves __attribute__((vector_size(LANES * 2), aligned(2), may_alias));

INLINE vec widen_f16(const void *from) {
    vec wide;
#if defined(HONE_AVX512) || defined(HONE_AVX2) /* no processor has AVX2 without F16C */
    __asm__("vcvtph2ps %1, %0" : "=v"(wide) : "m"(*(const Halves *)from));
#elif defined(HONE_NEON)
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(*(const Halves *)from));
#else
    uvec half = __builtin_convertvector(*(const Halves *)from, uvec);
    uvec finite = (uvec)((vec)((half & 0x7FFF) << 13) * 0x1p112F);
    wide = (vec)(finite | ((uvec)((half & 0x7C00) == 0x7C00) & 0x7F800000) | (half & 0x8000) << 16);
#endif
    return wide;
}

INLINE vec widen_bf16(const void *from) {
    uvec wide;
#if defined(HONE_AVX512) || defined(HONE_AVX2) /* gcc would widen each half of the vector apart */
    __asm__("vpmovzxwd %1, %0" : "=v"(wide) : "m"(*(const Halves *)from));
#else
    wide = __builtin_convertvector(*(const Halves *)from, uvec);
#endif
    return (vec)(wide << 16);
}

#endif
