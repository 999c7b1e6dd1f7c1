/* Vectors of any element type and length, for generated nests. HONE_VECTOR(f32x8, float, 8) defines
 * the type f32x8 and its loads and stores; floats go on to hone_lanes_real.h. */
#ifndef HONE_LANES_H
#define HONE_LANES_H

#include "hone_vector.h"

#include <stddef.h>

/* Vectors that are wider than a register are passed only to functions that are inlined. */
#pragma GCC diagnostic ignored "-Wpsabi"

#define HONE_BYTES(n, type) type __attribute__((vector_size(n)))

#ifdef HONE_AVX512
/* Masks of bytes are slower on some processors than masks of words. */
#define HONE_PART_CASE(n, bits)                                                                    \
    if (size == (n) && element % 4 == 0) {                                                         \
        HONE_BYTES(n, int) *words = vector;                                                        \
        unsigned mask = (1U << count * element / 4) - 1;                                           \
        if (storing)                                                                               \
            __builtin_ia32_storedqusi##bits##_mask(memory, *words, mask);                          \
        else                                                                                       \
            *words = __builtin_ia32_loaddqusi##bits##_mask(memory, *words, mask);                  \
        return;                                                                                    \
    }                                                                                              \
    if (size == (n)) {                                                                             \
        HONE_BYTES(n, char) *bytes = vector;                                                       \
        uint64_t mask = count * element == 64 ? ~0ULL : (1ULL << count * element) - 1;             \
        if (storing)                                                                               \
            __builtin_ia32_storedquqi##bits##_mask(memory, *bytes, mask);                          \
        else                                                                                       \
            *bytes = __builtin_ia32_loaddquqi##bits##_mask(memory, *bytes, mask);                  \
        return;                                                                                    \
    }
#endif

/* Moves the first `count` elements of a vector of `size` bytes, and touches no other memory. */
INLINE void hone_move_part(void *vector, void *memory, int64_t count, const int element,
                           const int size, const int storing) {
#ifdef HONE_AVX512
    HONE_PART_CASE(64, 512)
    HONE_PART_CASE(32, 256)
    HONE_PART_CASE(16, 128)
#elif defined(HONE_AVX2)
    /* Not the masked store, which takes dozens of cycles on AMD. */
    if (size == 32 && element % 4 == 0 && !storing) {
        *(vec *)vector =
            __builtin_ia32_maskloadps256(memory, vec_first_lanes((int)count * element / 4));
        return;
    }
#endif
    char *to = storing ? memory : vector;
    const char *from = storing ? vector : memory;
    UNROLLED
    for (int piece = size; piece >= element; piece /= 2) {
        int64_t at = count * element & -2 * piece;
        if (count * element & piece)
            __builtin_memcpy(to + at, from + at, piece);
    }
}

/* A part is from 0 lanes to all. Those that are not loaded are 0. */
#define HONE_VECTOR(name, type, lanes)                                                             \
    typedef type name __attribute__((vector_size((lanes) * sizeof(type))));                        \
    typedef type name##_unaligned __attribute__((vector_size(sizeof(name)), aligned(1)));          \
    INLINE name name##_splat(type value) {                                                         \
        return value - (name){0};                                                                  \
    }                                                                                              \
    INLINE name name##_load(const void *from) {                                                    \
        return *(const name##_unaligned *)from;                                                    \
    }                                                                                              \
    INLINE void name##_store(void *to, name value) {                                               \
        *(name##_unaligned *)to = value;                                                           \
    }                                                                                              \
    INLINE name name##_load_part(const void *from, int64_t count) {                                \
        name value = {0};                                                                          \
        hone_move_part(&value, (void *)from, count, sizeof(type), sizeof(name), 0);                \
        return value;                                                                              \
    }                                                                                              \
    INLINE void name##_store_part(void *to, name value, int64_t count) {                           \
        hone_move_part(&value, to, count, sizeof(type), sizeof(name), 1);                          \
    }

/* A mask is a vector of signed integers as wide as the elements: all ones or all zeros in each. */
#define HONE_SELECT(mask, yes, no)                                                                 \
    ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

#endif
