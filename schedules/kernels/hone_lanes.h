/* Vectors of any element type and length, for generated nests. HONE_VECTOR(f32x8, float, 8) defines
 * the type f32x8 and its loads and stores; floats go on to hone_lanes_real.h. */
#ifndef HONE_LANES_H
#define HONE_LANES_H

#include "hone_vector.h"

#include <stdbool.h>
#include <stddef.h>

/* Vectors that are wider than a register are passed only to functions that are inlined. */
#pragma GCC diagnostic ignored "-Wpsabi"

#define HONE_BYTES(n, type) type __attribute__((vector_size(n)))

/* HONE_REGISTER is the bytes in the widest one. */
#if defined(HONE_AVX512) || defined(HONE_AVX2)
#define HONE_X86
#define HONE_REGISTER (LANES * 4L)
#else
#define HONE_REGISTER 16L
#endif

/* An operand of x86 asm. Given the choice, clang always goes through memory. */
#ifdef __clang__
#define HONE_OR_MEMORY "v"
#else
#define HONE_OR_MEMORY "vm"
#endif

#ifdef HONE_AVX512
/* Masks of bytes are slower on some processors than masks of words. A mask is hidden from gcc 12,
 * which drops a constant one from a load whose masked lanes go unused. */
#define HONE_PART_CASE(n, bits)                                                                    \
    if (size == (n) && element % 4 == 0) {                                                         \
        HONE_BYTES(n, int) *words = vector;                                                        \
        unsigned mask = (1U << count * (element / 4)) - 1;                                         \
        __asm__("" : "+r"(mask));                                                                  \
        if (storing)                                                                               \
            __builtin_ia32_storedqusi##bits##_mask(memory, *words, mask);                          \
        else                                                                                       \
            *words = __builtin_ia32_loaddqusi##bits##_mask(memory, *words, mask);                  \
        return;                                                                                    \
    }                                                                                              \
    if (size == (n)) {                                                                             \
        HONE_BYTES(n, char) *bytes = vector;                                                       \
        uint64_t mask = count * element == 64 ? ~0ULL : (1ULL << count * element) - 1;             \
        __asm__("" : "+r"(mask));                                                                  \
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
            __builtin_ia32_maskloadps256(memory, vec_first_lanes((int)count * (element / 4)));
        return;
    }
    if (size == 16 && element % 4 == 0 && !storing) {
        HONE_BYTES(16, int) lane = {0, 1, 2, 3};
        *(quad *)vector = __builtin_ia32_maskloadps(memory, lane < (int)count * (element / 4));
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

/* gcc would move a vector that is wider than a register through the stack, in small pieces. */
INLINE void hone_store_registers(void *to, const void *vector, const int size) {
    typedef int32_t piece __attribute__((vector_size(HONE_REGISTER), aligned(1)));
    UNROLLED
    for (int i = 0; i < size / HONE_REGISTER; i++)
        ((piece *)to)[i] = ((const piece *)vector)[i];
}

/* The even lanes of `low` and then the odd lanes of `high`. Only clang finds a shuffle in a loop.
 */
#ifdef __clang__
#define HONE_EVEN_THEN_ODD(low, high, lanes)                                                       \
    __typeof__(low) picked = (low);                                                                \
    UNROLLED                                                                                       \
    for (int i = 0; i < (lanes); i++)                                                              \
        picked[i] = 2 * i < (lanes) ? (low)[2 * i] : (high)[2 * i + 1 - (lanes)];                  \
    return picked
#else
#define HONE_EVEN_THEN_ODD(low, high, lanes)                                                       \
    HONE_BYTES(sizeof(low), __typeof__(((low) < (high))[0])) order = {0};                          \
    _Pragma("GCC unroll 64") for (int i = 0; i < (lanes); i++) order[i] =                          \
        2 * i + (2 * i >= (lanes));                                                                \
    return __builtin_shuffle(low, high, order)
#endif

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
        if (sizeof(name) > HONE_REGISTER)                                                          \
            hone_store_registers(to, &value, sizeof(name));                                        \
        else                                                                                       \
            *(name##_unaligned *)to = value;                                                       \
    }                                                                                              \
    INLINE name name##_load_part(const void *from, int64_t count) {                                \
        name value = {0};                                                                          \
        hone_move_part(&value, (void *)from, count, sizeof(type), sizeof(name), 0);                \
        return value;                                                                              \
    }                                                                                              \
    INLINE void name##_store_part(void *to, name value, int64_t count) {                           \
        hone_move_part(&value, to, count, sizeof(type), sizeof(name), 1);                          \
    }                                                                                              \
    INLINE name name##_even_then_odd(name low, name high) {                                        \
        HONE_EVEN_THEN_ODD(low, high, lanes);                                                      \
    }

/* A mask is a vector of signed integers as wide as the elements: all ones or all zeros in each. */
#define HONE_SELECT(mask, yes, no)                                                                 \
    ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

/* Where HONE_LOSES_NAN is 1, quick_min and quick_max may lose a NaN, but they raise the invalid
 * flag. Other operations raise it too, so hone_nan_seen means only that the work since
 * hone_nan_watch should be done again with min and max. It puts the flag back as it was. */
#ifdef HONE_X86
#define HONE_LOSES_NAN 1

/* Returns what the flag was. Writing the register is slow, and seldom needed. */
INLINE unsigned hone_swap_invalid_flag(unsigned flag) {
    unsigned status;
    __asm__ volatile("vstmxcsr %0" : "=m"(status) : : "memory");
    if (__builtin_expect((status & 1) != flag, 0)) {
        unsigned changed = status ^ 1;
        __asm__ volatile("vldmxcsr %0" : : "m"(changed) : "memory");
    }
    return status & 1;
}

INLINE unsigned hone_nan_watch(void) {
    return hone_swap_invalid_flag(0);
}

INLINE bool hone_nan_seen(unsigned watch) {
    return hone_swap_invalid_flag(watch);
}
#else
#define HONE_LOSES_NAN 0

INLINE unsigned hone_nan_watch(void) {
    return 0;
}

INLINE bool hone_nan_seen(__attribute__((unused)) unsigned watch) {
    return false;
}
#endif

#endif
