/* Copies a box of elements from one layout to another, touching nothing outside it. Elements are of
 * 1, 2, 4 or 8 bytes. Axes run in the order given, outermost first; each has a count of at least
 * 1, and the last has a `to` of 1. The source and the destination do not overlap. */
#ifndef HONE_COPY_H
#define HONE_COPY_H

#include "hone_lanes.h"

/* Strides are in elements. `from` may be 0 or negative. */
typedef struct {
    int64_t count, from, to;
} hone_stride;

enum { HONE_COPY_RANK = 16, HONE_COPY_LINE = 64 };

HONE_VECTOR(hone_wide1, uint8_t, HONE_REGISTER)
HONE_VECTOR(hone_wide2, uint16_t, HONE_REGISTER / 2)
HONE_VECTOR(hone_wide, uint32_t, HONE_REGISTER / 4)
HONE_VECTOR(hone_wide8, uint64_t, HONE_REGISTER / 8)
HONE_VECTOR(hone_narrow, uint8_t, 16)

/* A place in a box, with its offsets in elements. */
typedef struct {
    int64_t from, to, index[HONE_COPY_RANK];
} hone_cursor;

INLINE void hone_cursor_start(hone_cursor *at, const int rank) {
    at->from = at->to = 0;
    UNROLLED
    for (int i = 0; i < rank; i++)
        at->index[i] = 0;
}

/* After the last place it returns false, and is at the first again. A return from within the loop
 * would keep the arrays in memory. */
INLINE bool hone_cursor_next(hone_cursor *at, const int rank, const hone_stride *axes) {
    bool carries = true;
    UNROLLED
    for (int i = rank - 1; i >= 0; i--) {
        if (carries && ++at->index[i] < axes[i].count) {
            at->from += axes[i].from;
            at->to += axes[i].to;
            carries = false;
        } else if (carries) {
            at->index[i] = 0;
            at->from -= (axes[i].count - 1) * axes[i].from;
            at->to -= (axes[i].count - 1) * axes[i].to;
        }
    }
    return !carries;
}

INLINE void hone_copy_elements(char *to, const char *from, const int element, int64_t count,
                               int64_t step) {
    for (int64_t i = 0; i < count; i++)
        __builtin_memcpy(to + i * element, from + i * step * element, element);
}

/* Copies from one element to `most` bytes, which is 16 or 32, by two moves that may overlap. */
INLINE void hone_copy_short(char *to, const char *from, const int element, int64_t bytes,
                            const int most) {
    UNROLLED
    for (int piece = 16; piece >= 1; piece /= 2) {
        bool fits = bytes >= piece && (2 * piece == most || bytes < 2 * piece);
        if (piece < most && piece >= element && fits) {
            __builtin_memcpy(to, from, piece);
            __builtin_memcpy(to + bytes - piece, from + bytes - piece, piece);
        }
    }
}

INLINE hone_wide hone_wide_pick(hone_wide low, hone_wide high, const int element) {
    if (element == 1)
        return (hone_wide)hone_wide1_even_then_odd((hone_wide1)low, (hone_wide1)high);
    if (element == 2)
        return (hone_wide)hone_wide2_even_then_odd((hone_wide2)low, (hone_wide2)high);
    if (element == 8)
        return (hone_wide)hone_wide8_even_then_odd((hone_wide8)low, (hone_wide8)high);
    return hone_wide_even_then_odd(low, high);
}

/* A register of elements that are `step` apart, which is 1 or 2. */
INLINE hone_wide hone_wide_fetch(const char *from, const int element, const int step) {
    hone_wide low = hone_wide_load(from);
    if (step == 1)
        return low;
    return hone_wide_pick(low, hone_wide_load(from + HONE_REGISTER - element), element);
}

/* Copies less than a register, and at least one element. */
INLINE void hone_copy_part(char *to, const char *from, const int element, int64_t count,
                           const int step) {
#ifdef HONE_AVX512
    const int lanes = HONE_REGISTER / element;
    int64_t span = (count - 1) * step + 1;
    hone_wide low = {0}, high = {0};
    hone_move_part(&low, (char *)from, step == 1 || span < lanes ? span : lanes, element,
                   HONE_REGISTER, 0);
    if (step == 2) {
        hone_move_part(&high, (char *)from + HONE_REGISTER - element,
                       span < lanes ? 0 : span - lanes + 1, element, HONE_REGISTER, 0);
        low = hone_wide_pick(low, high, element);
    }
    hone_move_part(&low, to, count, element, HONE_REGISTER, 1);
#else
    if (step == 1)
        hone_copy_short(to, from, element, count * element, HONE_REGISTER);
    else
        hone_copy_elements(to, from, element, count, step);
#endif
}

INLINE void hone_copy_cached(char *to, const char *from, const int element, int64_t bytes,
                             const int step) {
    int64_t whole = bytes & -HONE_REGISTER;
    if (__builtin_constant_p(whole) && whole <= 4 * HONE_REGISTER) {
        UNROLLED
        for (int64_t at = 0; at < 4 * HONE_REGISTER; at += HONE_REGISTER)
            if (at < whole)
                hone_wide_store(to + at, hone_wide_fetch(from + at * step, element, step));
    } else {
        for (int64_t at = 0; at < whole; at += HONE_REGISTER) {
            hone_wide_store(to + at, hone_wide_fetch(from + at * step, element, step));
            __asm__("" : "+r"(at)); /* or the loop becomes a call of memcpy */
        }
    }
    if (whole == bytes)
        return;
#ifndef HONE_AVX512
    /* Without masks, it is quickest to copy some elements twice. */
    if (whole) {
        int64_t last = bytes - HONE_REGISTER;
        hone_wide_store(to + last, hone_wide_fetch(from + last * step, element, step));
        return;
    }
#endif
    hone_copy_part(to + whole, from + whole * step, element,
                   (bytes & (HONE_REGISTER - 1)) / element, step);
}

/* Arm's cores see for themselves that whole lines are being written, so only x86 streams. */
INLINE void hone_copy_row(char *to, const char *from, const int element, int64_t bytes,
                          const int step, __attribute__((unused)) bool streams) {
#ifdef HONE_X86
    int64_t at = (int64_t)(-(uintptr_t)to % HONE_COPY_LINE);
    if (streams && at + HONE_COPY_LINE <= bytes && at % element == 0) {
        hone_copy_cached(to, from, element, at, step);
        for (int64_t end = at + ((bytes - at) & -HONE_COPY_LINE); at < end; at += HONE_REGISTER) {
            hone_wide value = hone_wide_fetch(from + at * step, element, step);
            __asm__("vmovntdq %1, %0" : "=m"(*(hone_wide *)(to + at)) : "v"(value));
        }
        to += at;
        from += at * step;
        bytes -= at;
    }
#endif
    hone_copy_cached(to, from, element, bytes, step);
}

/* Orders the stores of copies that streamed before any later store. */
INLINE void hone_stream_fence(void) {
#ifdef HONE_X86
    __asm__ volatile("sfence" : : : "memory");
#endif
}

/* Copies along the last axis. With `streams`, where that axis has a `from` of 1 or 2, whole cache
 * lines are written past the caches. */
INLINE void hone_copy_rows(void *to, const void *from, const int element, const int rank,
                           const hone_stride *axes, bool streams) {
    hone_stride outer[HONE_COPY_RANK];
    int64_t length = axes[rank - 1].count, step = axes[rank - 1].from;
    bool merges = true;
    UNROLLED
    for (int i = rank - 2; i >= 0; i--) {
        outer[i] = axes[i];
        merges &= axes[i].count == 1 || (axes[i].to == length && axes[i].from == length * step);
        length *= merges ? axes[i].count : 1;
        outer[i].count = merges ? 1 : axes[i].count;
    }
    hone_cursor at;
    hone_cursor_start(&at, rank - 1);
    do {
        char *row = (char *)to + at.to * element;
        const char *source = (const char *)from + at.from * element;
        if (step == 1)
            hone_copy_row(row, source, element, length * element, 1, streams);
        else if (step == 2)
            hone_copy_row(row, source, element, length * element, 2, streams);
        else
            hone_copy_elements(row, source, element, length, step);
    } while (hone_cursor_next(&at, rank - 1, outer));
}

#ifdef __clang__
#define HONE_SHUFFLE(type, a, b, ...)                                                              \
    ((__typeof__(a))__builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__))
#else
#define HONE_SHUFFLE(type, a, b, ...)                                                              \
    ((__typeof__(a))__builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__}))
#endif

/* Lanes from i on of two vectors of n lanes, by turns. */
#define HONE_ZIP1(i, n) (i), (i) + (n)
#define HONE_ZIP2(i, n) HONE_ZIP1(i, n), HONE_ZIP1((i) + 1, n)
#define HONE_ZIP4(i, n) HONE_ZIP2(i, n), HONE_ZIP2((i) + 2, n)
#define HONE_ZIP8(i, n) HONE_ZIP4(i, n), HONE_ZIP4((i) + 4, n)
#define HONE_EITHER_HALF(type, order)                                                              \
    (high ? HONE_SHUFFLE(type, a, b, order(1)) : HONE_SHUFFLE(type, a, b, order(0)))

/* Interleaves the low halves of two vectors, or their high halves. */
INLINE hone_narrow hone_narrow_zip(hone_narrow a, hone_narrow b, const int element,
                                   const int high) {
#define HONE_ORDER1(half) HONE_ZIP8(8 * (half), 16)
#define HONE_ORDER2(half) HONE_ZIP4(4 * (half), 8)
#define HONE_ORDER4(half) HONE_ZIP2(2 * (half), 4)
#define HONE_ORDER8(half) HONE_ZIP1(half, 2)
    if (element == 1)
        return HONE_EITHER_HALF(hone_narrow, HONE_ORDER1);
    if (element == 2)
        return HONE_EITHER_HALF(HONE_BYTES(16, uint16_t), HONE_ORDER2);
    if (element == 4)
        return HONE_EITHER_HALF(HONE_BYTES(16, uint32_t), HONE_ORDER4);
    return HONE_EITHER_HALF(HONE_BYTES(16, uint64_t), HONE_ORDER8);
}

/* `rows` rows of `columns` elements at `from` become columns at `to`. Strides are in bytes. */
typedef struct {
    char *to;
    const char *from;
    int64_t to_stride, from_stride, rows, columns;
} hone_block;

/* A block whose rows are 16 bytes. Zipping row i with row i + side / 2 rotates the bits of an
 * element's place by one, so enough rounds exchange its row and its column. */
INLINE void hone_transpose_narrow(hone_block block, const int element, const bool edge) {
    const int side = 16 / element;
    hone_narrow rows[2][16];
    UNROLLED
    for (int i = 0; i < side; i++, block.from += block.from_stride) {
        hone_narrow row = {0};
        if (!edge)
            row = hone_narrow_load(block.from);
        else if (i < block.rows)
            row = hone_narrow_load_part(block.from, block.columns * element);
        rows[0][i] = row;
    }
    const int rounds = __builtin_ctz(side);
    UNROLLED
    for (int round = 0; round < rounds; round++) {
        UNROLLED
        for (int i = 0; i < side; i++)
            rows[~round & 1][i] = hone_narrow_zip(rows[round & 1][i / 2],
                                                  rows[round & 1][(i + side) / 2], element, i % 2);
    }
    UNROLLED
    for (int i = 0; i < side; i++, block.to += block.to_stride) {
        if (!edge)
            hone_narrow_store(block.to, rows[rounds & 1][i]);
        else if (i < block.columns)
            hone_narrow_store_part(block.to, rows[rounds & 1][i], block.rows * element);
    }
}

#ifdef HONE_X86
#ifdef HONE_AVX512
#define HONE_WORDS(half)                                                                           \
    HONE_ZIP2(2 * (half), 16), HONE_ZIP2(2 * (half) + 4, 16), HONE_ZIP2(2 * (half) + 8, 16),       \
        HONE_ZIP2(2 * (half) + 12, 16)
#define HONE_PAIRS(half)                                                                           \
    HONE_ZIP1(half, 8), HONE_ZIP1((half) + 2, 8), HONE_ZIP1((half) + 4, 8), HONE_ZIP1((half) + 6, 8)
#define HONE_TWO(i) (i), (i) + 1
#define HONE_HALVES(half)                                                                          \
    HONE_TWO(4 * (half)), HONE_TWO(4 * (half) + 2), HONE_TWO(4 * (half) + 8),                      \
        HONE_TWO(4 * (half) + 10)
#define HONE_QUARTERS(half)                                                                        \
    HONE_TWO(2 * (half)), HONE_TWO(2 * (half) + 8), HONE_TWO(2 * (half) + 4),                      \
        HONE_TWO(2 * (half) + 12)
#define HONE_LOAD_HALVES "vmovdqu64 %1, %t0\n\tvinserti64x4 $1, %2, %0, %0"
#else
#define HONE_WORDS(half) HONE_ZIP2(2 * (half), 8), HONE_ZIP2(2 * (half) + 4, 8)
#define HONE_PAIRS(half) HONE_ZIP1(half, 4), HONE_ZIP1((half) + 2, 4)
#define HONE_HALVES(half) 2 * (half), 2 * (half) + 1, 2 * (half) + 4, 2 * (half) + 5
#define HONE_LOAD_HALVES "vmovdqu %1, %x0\n\tvinserti128 $1, %2, %0, %0"
#endif

/* Like hone_narrow_zip, within each 16 bytes. */
INLINE hone_wide hone_wide_zip(hone_wide a, hone_wide b, const int element, const int high) {
    return element == 4 ? HONE_EITHER_HALF(hone_wide, HONE_WORDS)
                        : HONE_EITHER_HALF(hone_wide8, HONE_PAIRS);
}

INLINE hone_wide hone_wide_halves(hone_wide a, hone_wide b, const int high) {
    return HONE_EITHER_HALF(hone_wide8, HONE_HALVES);
}

/* An insert from memory leaves the shuffle unit free. */
INLINE hone_wide hone_wide_load_halves(const char *low, const char *high) {
    typedef char half[HONE_REGISTER / 2];
    hone_wide value;
    __asm__(HONE_LOAD_HALVES : "=v"(value) : "m"(*(const half *)low), "m"(*(const half *)high));
    return value;
}

/* Transposes each square of 16 bytes a side in 16 / element rows. */
INLINE void hone_transpose_squares(hone_wide *rows, const int element) {
    if (element == 8) {
        hone_wide first = rows[0];
        rows[0] = hone_wide_zip(first, rows[1], 8, 0);
        rows[1] = hone_wide_zip(first, rows[1], 8, 1);
        return;
    }
    hone_wide a = hone_wide_zip(rows[0], rows[1], 4, 0), b = hone_wide_zip(rows[2], rows[3], 4, 0);
    hone_wide c = hone_wide_zip(rows[0], rows[1], 4, 1), d = hone_wide_zip(rows[2], rows[3], 4, 1);
    rows[0] = hone_wide_zip(a, b, 8, 0);
    rows[1] = hone_wide_zip(a, b, 8, 1);
    rows[2] = hone_wide_zip(c, d, 8, 0);
    rows[3] = hone_wide_zip(c, d, 8, 1);
}

/* Column i of half a block, whose squares are transposed and whose halves are exchanged. */
INLINE hone_wide hone_wide_column(const hone_wide *half, __attribute__((unused)) const int element,
                                  const int i) {
#ifdef HONE_AVX512
    const int square = 16 / element, high = i / square;
    hone_wide a = half[i % square], b = half[i % square + square];
    return HONE_EITHER_HALF(hone_wide8, HONE_QUARTERS);
#else
    return half[i];
#endif
}

INLINE void hone_transpose_wide(hone_block block, const int element) {
    const int half_side = HONE_REGISTER / 2 / element;
    UNROLLED
    for (int high = 0; high < 2; high++, block.from += HONE_REGISTER / 2) {
        hone_wide half[8];
        UNROLLED
        for (int i = 0; i < half_side; i++)
            half[i] = hone_wide_load_halves(block.from + i * block.from_stride,
                                            block.from + (i + half_side) * block.from_stride);
        UNROLLED
        for (int i = 0; i < half_side; i += 16 / element)
            hone_transpose_squares(half + i, element);
        UNROLLED
        for (int i = 0; i < half_side; i++, block.to += block.to_stride)
            hone_wide_store(block.to, hone_wide_column(half, element, i));
    }
}

/* Absent rows skip the shuffles within squares, and absent columns the others. Only with `masks`
 * do the stores stop at the last row. */
INLINE void hone_transpose_wide_edge(hone_block block, const int element, const bool masks) {
    const int square = 16 / element, half_side = HONE_REGISTER / 2 / element, words = element / 4;
    hone_wide rows[16];
    UNROLLED
    for (int first = 0; first < 2 * half_side; first += square) {
        UNROLLED
        for (int i = first; i < first + square; i++)
            rows[i] = (hone_wide){0};
        if (first >= block.rows)
            continue;
        UNROLLED
        for (int i = first; i < first + square; i++)
            if (i < block.rows)
                rows[i] =
                    hone_wide_load_part(block.from + i * block.from_stride, block.columns * words);
        hone_transpose_squares(rows + first, element);
    }
    UNROLLED
    for (int high = 0; high < 2; high++) {
        hone_wide half[8];
        UNROLLED
        for (int i = 0; i < half_side; i++)
            half[i] = hone_wide_halves(rows[i], rows[i + half_side], high);
        UNROLLED
        for (int i = 0; i < half_side; i++, block.to += block.to_stride) {
            if (high * half_side + i >= block.columns)
                return;
            if (masks)
                hone_wide_store_part(block.to, hone_wide_column(half, element, i),
                                     block.rows * words);
            else
                hone_wide_store(block.to, hone_wide_column(half, element, i));
        }
    }
}
#endif

INLINE int hone_block_side(const int element) {
    return (element >= 4 ? HONE_REGISTER : 16) / element;
}

INLINE void hone_transpose_whole(hone_block block, const int element) {
#ifdef HONE_X86
    if (element >= 4) {
        hone_transpose_wide(block, element);
        return;
    }
#endif
    hone_transpose_narrow(block, element, false);
}

#ifdef HONE_AVX512
INLINE void hone_transpose_edge(hone_block block, const int element) {
    if (element >= 4)
        hone_transpose_wide_edge(block, element, true);
    else
        hone_transpose_narrow(block, element, true);
}
#else
/* Without masks, what is short of a row goes through a buffer. Small blocks are not worth it. */
INLINE void hone_transpose_edge(hone_block block, const int element) {
    const int side = hone_block_side(element), bytes = side * element;
    if (side <= 4) {
        for (int64_t i = 0; i < block.columns; i++)
            hone_copy_elements(block.to + i * block.to_stride, block.from + i * element, element,
                               block.rows, block.from_stride / element);
        return;
    }
    _Alignas(32) char out[256];
    hone_block staged = {out, block.from, bytes, block.from_stride, block.rows, block.columns};
    if (element < 4) {
        _Alignas(16) char in[256] = {0};
        for (int64_t i = 0; i < block.rows; i++)
            hone_copy_short(in + i * bytes, block.from + i * block.from_stride, element,
                            block.columns * element, bytes);
        hone_transpose_narrow((hone_block){out, in, bytes, bytes, side, side}, element, false);
    } else {
#ifdef HONE_X86
        hone_transpose_wide_edge(staged, element, false);
#endif
    }
    for (int64_t i = 0; i < block.columns; i++)
        hone_copy_short(block.to + i * block.to_stride, staged.to + i * bytes, element,
                        block.rows * element, bytes);
}
#endif

/* How many of an axis's elements the block at `index` has, and by how many it starts early. Without
 * masks, a last block that overlaps the one before it is quicker than an edge. */
INLINE int64_t hone_block_extent(int64_t count, int64_t index, const int side, int64_t *early) {
    int64_t left = count - index * side, extent = left < side ? left : side;
#ifdef HONE_AVX512
    *early = 0;
    return extent;
#else
    *early = count < side ? 0 : side - extent;
    return count < side ? count : side;
#endif
}

/* Takes the end of each row, since a line that the row starts in came with its neighbour. */
INLINE void hone_prefetch_block(const char *from, int64_t stride, int64_t rows, const int element) {
    const int side = hone_block_side(element);
    from += side * element - 1;
    rows = rows < side ? rows : side;
    ROLLED
    for (int64_t i = 0; i < rows; i += 2, from += 2 * stride) {
        __builtin_prefetch(from);
        __builtin_prefetch(from + stride);
    }
}

/* For a box whose axis `across`, which is not the last, has a `from` of 1. That axis and then the
 * last run innermost, in square blocks. Unless `prefetch` is 0, the source is fetched that many
 * blocks ahead. */
INLINE void hone_copy_transposed(void *to, const void *from, const int element, const int rank,
                                 const hone_stride *axes, const int across, int64_t prefetch) {
    const int side = hone_block_side(element);
    const hone_stride down = axes[rank - 1], along = axes[across];
    hone_stride blocks[HONE_COPY_RANK];
    UNROLLED
    for (int i = 0; i < rank - 2; i++)
        blocks[i] = axes[i + (i >= across)];
    blocks[rank - 2] = (hone_stride){(along.count + side - 1) / side, side, side * along.to};
    blocks[rank - 1] = (hone_stride){(down.count + side - 1) / side, side * down.from, side};
    hone_cursor at, ahead;
    hone_cursor_start(&at, rank);
    hone_cursor_start(&ahead, rank);
    ROLLED
    for (int64_t i = 0; i < prefetch; i++)
        hone_cursor_next(&ahead, rank, blocks);
    do {
        if (prefetch > 0) {
            hone_prefetch_block((const char *)from + ahead.from * element, down.from * element,
                                down.count - ahead.index[rank - 1] * side, element);
            hone_cursor_next(&ahead, rank, blocks);
        }
        int64_t up, left;
        hone_block block = {.to_stride = along.to * element,
                            .from_stride = down.from * element,
                            .rows = hone_block_extent(down.count, at.index[rank - 1], side, &up),
                            .columns =
                                hone_block_extent(along.count, at.index[rank - 2], side, &left)};
        block.to = (char *)to + (at.to - up - left * along.to) * element;
        block.from = (const char *)from + (at.from - left - up * down.from) * element;
        if (block.rows == side && block.columns == side)
            hone_transpose_whole(block, element);
        else
            hone_transpose_edge(block, element);
    } while (hone_cursor_next(&at, rank, blocks));
}

#endif
