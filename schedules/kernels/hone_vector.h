/* One vector type for AVX-512, AVX2, NEON and everything else. The compiler's flags choose the
 * width. Operators work lane by lane, and the compiler fuses a * b + c.
 *
 * <immintrin.h> would triple the time of every build, hence the builtins. */
#ifndef HONE_VECTOR_H
#define HONE_VECTOR_H

#include <stdint.h>

#ifdef HONE_PORTABLE
#ifndef LANES /* tests set it, to run the logic of wider machines than they have */
#define LANES 4
#endif
#elif defined(__AVX512F__)
#define HONE_AVX512
#define LANES 16
#elif defined(__AVX2__)
#define HONE_AVX2
#define LANES 8
#elif defined(__aarch64__)
#define HONE_NEON
#define LANES 4
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline, unused))

/* Precedes a loop with constant bounds, so that the arrays it indexes become registers. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLLED _Pragma("clang loop unroll(full)")
#define ROLLED _Pragma("clang loop unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#define ROLLED _Pragma("GCC unroll 1")
#endif

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef int32_t ivec __attribute__((vector_size(LANES * 4)));
typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(4)));

INLINE vec vec_load(const float *from) {
    return *(const unaligned_vec *)from;
}

INLINE void vec_store(float *to, vec value) {
    *(unaligned_vec *)to = value;
}

INLINE vec vec_splat(float value) {
    return value - (vec){0}; /* unlike adding 0, this keeps the sign of zero and so costs nothing */
}

/* sum + a * b, for register tiles. Left to itself, gcc lets the sums wander between registers,
 * which costs moves, and spills where the tile fills them all. */
INLINE vec vec_add_product(vec sum, vec a, vec b) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + a * b;
#endif
}

/* All ones in the first `count` lanes. */
INLINE ivec vec_first_lanes(int count) {
    ivec lane = {0};
    UNROLLED
    for (int i = 0; i < LANES; i++)
        lane[i] = i;
    return lane < count;
}

INLINE vec vec_select(ivec mask, vec if_set, vec if_clear) {
    return (vec)((mask & (ivec)if_set) | (~mask & (ivec)if_clear));
}

/* These two touch only the first `count` floats, which may be none or more than LANES. The lanes
 * that are not loaded are 0. */
INLINE vec vec_load_part(const float *from, int64_t count) {
    if (count >= LANES)
        return vec_load(from);
    vec value = {0};
    if (count <= 0)
        return value;
#ifdef HONE_AVX512
    value = __builtin_ia32_loadups512_mask(from, value, (1U << count) - 1);
#elif defined(HONE_AVX2)
    value = __builtin_ia32_maskloadps256((const vec *)from, vec_first_lanes((int)count));
#else
    UNROLLED
    for (int i = 0; i < LANES - 1; i++)
        value[i] = i < count ? from[i] : 0;
#endif
    return value;
}

INLINE void vec_store_part(float *to, vec value, int64_t count) {
    if (count >= LANES) {
        vec_store(to, value);
    } else if (count > 0) {
#ifdef HONE_AVX512
        __builtin_ia32_storeups512_mask(to, value, (1U << count) - 1);
#else
        /* Not AVX2's masked store, which takes dozens of cycles on AMD. */
        UNROLLED
        for (int i = 0; i < LANES - 1; i++)
            if (i < count)
                to[i] = value[i];
#endif
    }
}

/* A NaN in `b` comes through both. */
INLINE vec vec_max(vec a, vec b) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    __asm__("vmaxps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#elif defined(HONE_NEON)
    __asm__("fmax %0.4s, %1.4s, %2.4s" : "=w"(a) : "w"(a), "w"(b));
    return a;
#else
    return vec_select(a > b, a, b);
#endif
}

INLINE vec vec_min(vec a, vec b) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    __asm__("vminps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
#elif defined(HONE_NEON)
    __asm__("fmin %0.4s, %1.4s, %2.4s" : "=w"(a) : "w"(a), "w"(b));
    return a;
#else
    return vec_select(a < b, a, b);
#endif
}

/* A NaN in either comes through. All ones, which a comparison gives, are a NaN too. */
INLINE vec vec_max_or_nan(vec a, vec b) {
#ifdef HONE_NEON
    return vec_max(a, b);
#else
    return (vec)((ivec)vec_max(b, a) | (b != b)); // NOLINT(misc-redundant-expression)
#endif
}

INLINE vec vec_clamp(vec x, float least, float most) {
    return vec_min(vec_splat(most), vec_max(vec_splat(least), x));
}

typedef float quad __attribute__((vector_size(16)));
typedef float unaligned_quad __attribute__((vector_size(16), aligned(4)));

INLINE quad vec_quad(vec value, int index) {
    return (quad){value[4 * index], value[4 * index + 1], value[4 * index + 2],
                  value[4 * index + 3]};
}

INLINE float vec_sum(vec value) {
    quad sum = vec_quad(value, 0);
    UNROLLED
    for (int i = 1; i < LANES / 4; i++)
        sum += vec_quad(value, i);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float vec_largest(vec value) {
    UNROLLED
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        vec swapped = value;
        UNROLLED
        for (int i = 0; i < LANES; i++)
            swapped[i] = value[i ^ distance];
        value = vec_max(value, swapped);
    }
    return value[0];
}

#endif
