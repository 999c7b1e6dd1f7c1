/* Moves floats between lanes. Every pattern is a constant once inlined, so the compiler picks the
 * cheapest instruction for it. */
#ifndef HONE_SHUFFLE_H
#define HONE_SHUFFLE_H

#include "hone_kernel.h"

#if LANES == 16
#define LANE_NUMBERS ((ivec){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#elif LANES == 8
#define LANE_NUMBERS ((ivec){0, 1, 2, 3, 4, 5, 6, 7})
#else
#define LANE_NUMBERS ((ivec){0, 1, 2, 3})
#endif

/* The same vector, in a register, with the compiler made to forget where it came from. */
INLINE vec vec_opaque(vec value) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* Each lane takes the one that `from` names, counting through `a` and then `b`, and around. */
INLINE vec vec_pick(vec a, vec b, ivec from) {
#ifdef __clang__
    vec picked = a;
    UNROLLED
    for (int i = 0; i < LANES; i++)
        picked[i] = from[i] & LANES ? b[from[i] & (LANES - 1)] : a[from[i] & (LANES - 1)];
    return vec_opaque(picked); /* or a chain of picks is taken apart lane by lane */
#else
    return __builtin_shuffle(a, b, from);
#endif
}

INLINE vec vec_permute(vec a, ivec from) {
    return vec_pick(a, a, from & (LANES - 1));
}

/* A permutation of the first `count` floats, which alone are read. Where it can see that a shuffle
 * wants no masked lane, gcc 12 drops the mask from the load. */
INLINE vec vec_load_permuted(const float *floats, int64_t count, ivec from) {
    return vec_permute(count < LANES ? vec_opaque(vec_load_part(floats, count)) : vec_load(floats),
                       from);
}

/* The lanes in `mask` take those of `b` that `from` names. The others keep their values. */
INLINE vec vec_merge(vec a, vec b, ivec mask, ivec from) {
    return vec_pick(a, b, (mask & (from + LANES)) | (~mask & LANE_NUMBERS));
}

/* Adds neighbouring runs of `run` lanes. Each `block` of lanes gets a's sums and then b's. */
INLINE vec vec_add_pairs(vec a, vec b, const int run, const int block) {
    ivec place = LANE_NUMBERS % (block / 2), second = LANE_NUMBERS / (block / 2) % 2;
    ivec from = second * LANES + LANE_NUMBERS / block * block + place / run * run + place;
    return vec_pick(a, b, from) + vec_pick(a, b, from + run);
}

/* Lane i is the sum across values[i], for i up to `count`, at about three instructions for each.
 * The first two rounds, which do most of the work, stay within quads, where shuffles are cheap.
 * The values are overwritten. */
INLINE vec vec_sums(vec *values, int count) {
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED
        for (int i = 0; i < LANES / 2; i++)
            if (2 * i < count)
                values[i] = vec_add_pairs(values[2 * i], values[LESSER(2 * i + 1, count - 1)],
                                          round < 2 ? 1 : 4, round < 2 ? 4 : LANES);
        count = CEIL_DIV(count, 2);
    }
    return values[0];
}

/* Vector `index` of the `count` that hold the first lane of each value, then the second, ... */
INLINE vec vec_interleave(const vec *values, const int count, const int index) {
    ivec owner = (LANE_NUMBERS + index * LANES) % count;
    ivec lane = (LANE_NUMBERS + index * LANES) / count;
    if (count == 1)
        return values[0];
    vec mixed = vec_pick(values[0], values[1], lane + ((owner == 1) & LANES));
    UNROLLED
    for (int i = 2; i < count; i++)
        mixed = vec_merge(mixed, values[i], owner == i, lane);
    return mixed;
}

/* Which floats of a row exist: those, counted from some address, whose `places` are below `size`.
 */
typedef struct {
    uvec places, size;
} Bounds;

/* For the floats a short way on from row[at], in a row of `size`. */
INLINE Bounds bounds_at(int64_t at, int64_t size) {
    const int64_t far = 1 << 30, skipped = GREATER(at, 0);
    return (Bounds){(uvec)LANE_NUMBERS + (uint32_t)GREATER(at - skipped, -far),
                    (uvec){0} + (uint32_t)LESSER(GREATER(size - skipped, 0), far)};
}

/* The vector at row[at + offset], where `bounds` are those of row[at], or NULL if it is all inside.
 * Lanes outside are 0, and are not read. */
INLINE vec vec_load_within(const float *row, int64_t at, const int offset, const Bounds *bounds) {
    if (!bounds)
        return vec_load(row + (at + offset));
    const void *from = (const void *)((uintptr_t)row + (at + offset) * sizeof(float));
    const uvec places = bounds->places + (uint32_t)offset;
    vec value = {0};
#ifdef HONE_AVX512
    enum { LESS = 1 };
    value = __builtin_ia32_loadups512_mask(
        from, value, __builtin_ia32_ucmpd512_mask((ivec)places, (ivec)bounds->size, LESS, 0xffff));
#elif defined(HONE_AVX2)
    value = __builtin_ia32_maskloadps256(from, places < bounds->size);
#else
    if (places[0] < bounds->size[0] && places[LANES - 1] < bounds->size[0])
        return vec_load(from);
    ROLLED
    for (int i = 0; i < LANES; i++)
        if (places[0] + i < bounds->size[0])
            value[i] = row[at + offset + i];
#endif
    return vec_opaque(value); /* keeps the mask, as in vec_load_permuted */
}

/* Likewise every `step`th float from there, with nothing read past the last of them. */
INLINE vec vec_load_every(const float *row, int64_t at, const int offset, const int step,
                          const Bounds *bounds) {
    const ivec wanted = LANE_NUMBERS * step;
    const int last = (LANES - 1) * (step - 1);
    vec value = vec_load_within(row, at, offset, bounds);
    UNROLLED
    for (int piece = 1; piece < CEIL_DIV(last + LANES, LANES); piece++) {
        const int start = LESSER(piece * LANES, last);
        vec next = vec_load_within(row, at, offset + start, bounds);
        ivec later = wanted >= piece * LANES, from = (wanted - start) & (LANES - 1);
        value = piece == 1 ? vec_pick(value, next, (later & (from + LANES)) | (~later & wanted))
                           : vec_merge(value, next, later, from);
    }
    return value;
}

/* The first or the second float of each pair, twice. x86 does this as part of the load, but gcc
 * would spend a shuffle on it. */
INLINE vec vec_load_doubled(const float *from, const int which) {
#if defined(HONE_AVX512) || defined(HONE_AVX2)
    vec value;
    if (which)
        __asm__("vmovshdup %1, %0" : "=v"(value) : "m"(*(const unaligned_vec *)from));
    else
        __asm__("vmovsldup %1, %0" : "=v"(value) : "m"(*(const unaligned_vec *)from));
    return value;
#else
    return vec_permute(vec_load(from), LANE_NUMBERS / 2 * 2 + which);
#endif
}

#endif
