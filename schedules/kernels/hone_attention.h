/* What the two ways to compute attention share: where the operands are, and the rules. */
#ifndef HONE_ATTENTION_H
#define HONE_ATTENTION_H

#include "hone_arguments.h"
#include "hone_halves.h"
#include "hone_softmax.h"

#define RULES (call->arguments ? call->arguments[ATTENTION_RULES].integer : 0)
#define SCALE (call->arguments ? call->arguments[ATTENTION_SCALE].real : 1 / __builtin_sqrtf(K))

/* One head's rows of an operand. */
typedef struct {
    float *first;
    int64_t stride;
} Rows;

#if CACHE == CACHE_F32
typedef float Cached;
#else
typedef uint16_t Cached;
#endif

/* The same of the keys or the values. */
typedef struct {
    const Cached *first;
    int64_t stride;
} CachedRows;

enum { QUERIES, KEYS, VALUES, MASKS, OUTPUTS };

/* In elements. */
typedef struct {
    int64_t offset, stride;
} HeadLayout;

/* `head` counts the heads of the queries, through all batches. */
INLINE HeadLayout layout_of(const hone_call *call, int which, int64_t head) {
    bool shared = which == KEYS || which == VALUES;
    int64_t rows = shared ? N : M, share = shared ? SHARE : 1;
    const hone_argument plain[] = {{rows * HEADS / share * K}, {K}, {HEADS / share * K}};
    const hone_argument plain_mask[] = {{M * N}, {0}, {N}};
    const hone_argument *strides = call->arguments ? call->arguments + ATTENTION_STRIDES + 3 * which
                                   : which == MASKS ? plain_mask
                                                    : plain;
    return (HeadLayout){head / HEADS * strides[0].integer +
                            head % HEADS / share * strides[1].integer,
                        strides[2].integer};
}

INLINE Rows rows_of(const hone_call *call, int which, float *operand, int64_t head) {
    HeadLayout layout = layout_of(call, which, head);
    return (Rows){operand + layout.offset, layout.stride};
}

INLINE CachedRows cached_rows(const hone_call *call, int which, int64_t head) {
    HeadLayout layout = layout_of(call, which, head);
    const Cached *operand = call->tensors[which == KEYS ? OPERAND_KEY : OPERAND_V];
    return (CachedRows){operand + layout.offset, layout.stride};
}

/* The lanes from `count` on are 0. */
INLINE vec cached_load(const Cached *from, int64_t count) {
#if CACHE == CACHE_F32
    return vec_load_part(from, count);
#else
    Cached padded[LANES] = {0};
    if (count < LANES)
        from = __builtin_memcpy(padded, from, count * sizeof(Cached));
    return CACHE == CACHE_F16 ? widen_f16(from) : widen_bf16(from);
#endif
}

INLINE void cached_prefetch(const Cached *base, int64_t offset) {
    prefetch_bytes(base, offset * (int64_t)sizeof(Cached));
}

INLINE float *row_of(const hone_call *call, int which, float *operand, int64_t head, int64_t row) {
    Rows rows = rows_of(call, which, operand, head);
    return rows.first + row * rows.stride;
}

/* `row` holds a query's scores of some of the keys, in whole vectors. */
INLINE void mask_scores(const hone_call *call, int64_t head, int64_t query, Range keys,
                        float *row) {
    int64_t count = keys.end - keys.begin;
    if (RULES & HONE_CAP_SCORES)
        for (int64_t j = 0; j < count; j += LANES)
            vec_store(row + j, vec_tanh(vec_load(row + j)) * call->arguments[ATTENTION_CAP].real);
#if MASK
    const float *mask = row_of(call, MASKS, OPERAND(MASK), head, query) + keys.begin;
    if (RULES & (HONE_HIDE_MASKED | HONE_HIDE_FLAGGED)) {
        const float *flags = RULES & HONE_HIDE_FLAGGED ? mask + N : mask;
        for (int64_t j = 0; j < count; j += LANES) {
            ivec shown = vec_load_part(flags + j, count - j) == 0;
            vec_store(row + j,
                      (vec)((ivec)vec_load(row + j) & shown) + vec_load_part(mask + j, count - j));
        }
    } else {
        for (int64_t j = 0; j < count; j += LANES)
            vec_store(row + j, vec_load(row + j) + vec_load_part(mask + j, count - j));
    }
#endif
    if (RULES & HONE_LIMIT_SCORES)
        for (int64_t j = 0; j < count; j += LANES)
            vec_store(row + j,
                      vec_max(vec_splat(call->arguments[ATTENTION_LEAST].real), vec_load(row + j)));
}

#endif
