/* Finds the keys at the end of a row that a mask leaves no part in the result, as a causal mask
 * does with half of them. That holds only while no operand is huge or NaN. */
#ifndef HONE_MASKED_KEYS_H
#define HONE_MASKED_KEYS_H

#include "hone_attention.h"

#define MAY_SKIP_KEYS (MASK && N >= 96)

/* A score of modest operands, masked by HIDING or less, has a weight of exactly 0 beside one that
 * is masked by more than SHOWING. */
#define MODEST 1e9F
#define HIDING (-1e30F)
#define SHOWING (-1e20F)

INLINE bool any_lane(ivec condition) {
    return vec_largest((vec)(condition & (ivec)vec_splat(1))) > 0;
}

INLINE ivec is_wild(vec x) {
    return ~(x * x < MODEST * MODEST);
}

static bool queries_are_modest(Rows rows, Range range) {
    ivec wild = {0};
    for (int64_t row = range.begin; row < range.end; row++)
        for (int64_t k = 0; k < K; k += LANES)
            wild |= is_wild(vec_load_part(rows.first + row * rows.stride + k, K - k));
    return !any_lane(wild);
}

static bool cache_is_modest(const hone_call *call, int64_t head) {
    CachedRows keys = cached_rows(call, KEYS, head), values = cached_rows(call, VALUES, head);
    float scale = SCALE;
    ivec wild = {0};
    for (int64_t row = 0; row < N; row++)
        for (int64_t k = 0; k < K; k += LANES)
            wild |= is_wild(cached_load(keys.first + row * keys.stride + k, K - k) * scale) |
                    is_wild(cached_load(values.first + row * values.stride + k, K - k));
    return !any_lane(wild);
}

/* The keys up to the last that the mask shows; all of them, if it shows none clearly. */
INLINE int64_t shown_keys(const hone_call *call, const float *mask) {
    enum { RUN = 4 * LANES };
    int64_t end = N;
    for (; end >= RUN; end -= RUN) {
        ivec shown = {0};
        UNROLLED
        for (int j = LANES; j <= RUN; j += LANES)
            shown |= ~(vec_load(mask + end - j) <= HIDING);
        if (any_lane(shown))
            break;
    }
    while (end > 0 && mask[end - 1] <= HIDING)
        end--;
    return end > 0 && mask[end - 1] > SHOWING ? end : N;
}

typedef enum { UNCHECKED, ALL_MODEST, SOME_WILD } Verdict;

/* How many keys the queries need. `verdict` remembers what the head's keys and values are. */
static int64_t needed_keys(const hone_call *call, int64_t head, Range queries, Verdict *verdict) {
    int64_t needed = 0;
#if MASK
    for (int64_t query = queries.end; query-- > queries.begin && needed < N;) {
        int64_t shown = shown_keys(call, row_of(call, MASKS, OPERAND(MASK), head, query));
        needed = GREATER(needed, shown);
    }
#endif
    if (needed == N ||
        (RULES & HONE_LIMIT_SCORES && call->arguments[ATTENTION_LEAST].real > HIDING) ||
        (RULES & HONE_CAP_SCORES && call->arguments[ATTENTION_CAP].real > MODEST))
        return N;
    if (*verdict == UNCHECKED)
        *verdict = cache_is_modest(call, head) ? ALL_MODEST : SOME_WILD;
    return *verdict == ALL_MODEST &&
                   queries_are_modest(rows_of(call, QUERIES, OPERAND(Q), head), queries)
               ? needed
               : N;
}

#endif
