/* Attention for a decoder's few queries, which is bound by reading the keys and values. They are
 * read where they are, once for all the heads that share them. A chunk takes one part of a head's
 * keys through a softmax of its own, and the parts are then weighed against each other. */
#ifndef HONE_FEW_QUERIES_H
#define HONE_FEW_QUERIES_H

#include "hone_attention.h"
#include "hone_shuffle.h"

#define HAS_FEW_QUERIES (M == 1 || (M <= (SHARE > 1 ? 8 : 4) && N >= 32))

/* The rows of a key head are the queries of the heads that share it. A bundle of them is held in
 * registers at a time, with a strip of the output's vectors for each. */
#define KEY_HEADS (B * HEADS / SHARE)
#define SHARED_ROWS (M * SHARE)
#define BUNDLE CEIL_DIV(SHARE, CEIL_DIV(SHARE, LANES == 8 ? 3 : 4))
#define STRIP LESSER(CEIL_DIV(K, LANES), LESSER(8, (LANES == 8 ? 12 : 16) / BUNDLE))

enum {
    LONGEST_PART = 256, /* keys, which a second bundle then finds in the cache */
    LEAST_SHARED_FLOATS = 4096,
    KEYS_AHEAD = 16,
};

/* What a part leaves for each row: the weighted sum of values, and then these. */
enum { LARGEST_SCORE, SUM_OF_WEIGHTS };
#define PARTIAL_FLOATS ROUND_UP(K + 2, LINE_FLOATS)

INLINE bool is_worth_sharing(const hone_call *call) {
    return THREADS > 1 && KEY_HEADS * N * K >= LEAST_SHARED_FLOATS;
}

/* Of each head: enough that the threads get equal numbers. */
INLINE int64_t part_count(const hone_call *call) {
    int64_t parts = CEIL_DIV(N, LONGEST_PART);
    while (is_worth_sharing(call) && KEY_HEADS * parts % THREADS &&
           KEY_HEADS * parts < 8 * THREADS && (parts + 1) * LANES <= N)
        parts++;
    return parts;
}

INLINE float *partial_of(const hone_call *call, int64_t chunk, int64_t row) {
    return (float *)call->scratch + (chunk * SHARED_ROWS + row) * PARTIAL_FLOATS;
}

/* Rows of keys or values, and those that are read after them. */
typedef struct {
    CachedRows rows, next;
    int64_t count;
} Stream;

/* The processor's own prefetcher stops at the end of each page. */
INLINE void fetch_ahead(const Stream *stream, int64_t row) {
    int64_t past_end = row + KEYS_AHEAD - stream->count;
    CachedRows from = past_end < 0 ? stream->rows : stream->next;
    int64_t at = (past_end < 0 ? row + KEYS_AHEAD : past_end) * from.stride;
    UNROLLED
    for (int k = 0; k < K; k += LINE_BYTES / sizeof(Cached))
        cached_prefetch(from.first, at + k);
}

/* In each quad of sums[i], lane j has a part of query i's product with key `first` + j. The last
 * key stands in for those past the end. */
INLINE void score_four_keys(const float *const *queries, const Stream *keys, int64_t first,
                            vec *sums) {
    vec products[BUNDLE][4] = {{{0}}};
    UNROLLED
    for (int j = 0; j < 4; j++) {
        const Cached *key =
            keys->rows.first + LESSER(first + j, keys->count - 1) * keys->rows.stride;
        fetch_ahead(keys, first + j);
        UNROLLED
        for (int k = 0; k < K; k += LANES) {
            vec elements = cached_load(key + k, K - k);
            UNROLLED
            for (int i = 0; i < BUNDLE; i++)
                products[i][j] += elements * vec_load_part(queries[i] + k, K - k);
        }
    }
    UNROLLED
    for (int i = 0; i < BUNDLE; i++)
        sums[i] = vec_add_pairs(vec_add_pairs(products[i][0], products[i][1], 1, 4),
                                vec_add_pairs(products[i][2], products[i][3], 1, 4), 1, 4);
}

INLINE void score_part(const float *const *queries, const Stream *keys, float scale,
                       float (*scores)[LONGEST_PART]) {
    for (int64_t first = 0; first < keys->count; first += LANES) {
        vec quads[LANES / 4][BUNDLE];
        ROLLED
        for (int four = 0; four < LANES / 4; four++)
            score_four_keys(queries, keys, first + 4 * four, quads[four]);
        UNROLLED
        for (int i = 0; i < BUNDLE; i++) {
            UNROLLED
            for (int left = LANES / 8; left > 0; left /= 2) {
                UNROLLED
                for (int q = 0; q < left; q++)
                    quads[q][i] = vec_add_pairs(quads[2 * q][i], quads[2 * q + 1][i], 4, LANES);
            }
            vec_store(scores[i] + first, quads[0][i] * scale);
        }
    }
}

/* Weights of 0 still multiply the values, so that a NaN among those comes through. */
INLINE void exponentiate_part(const hone_call *call, float *scores, int64_t count, float *notes) {
    float largest = row_largest(scores, count);
    float sum = row_exponentials(scores, scores, count, largest == -__builtin_inff() ? 0 : largest);
    if (sum != sum && RULES & HONE_ZERO_NAN_ROWS)
        zero_floats(scores, count);
    notes[LARGEST_SCORE] = largest;
    notes[SUM_OF_WEIGHTS] = sum;
}

INLINE void weigh_strip(float (*weights)[LONGEST_PART], const Stream *values, int64_t column,
                        const int64_t width, float *const *partials) {
    vec sums[BUNDLE][STRIP] = {{{0}}};
    const Cached *value = values->rows.first + column;
    ROLLED
    for (int64_t j = 0; j < values->count; j++, value += values->rows.stride) {
        if (column == 0)
            fetch_ahead(values, j);
        UNROLLED
        for (int v = 0; v < CEIL_DIV(width, LANES); v++) {
            vec elements = cached_load(value + v * LANES, width - v * LANES);
            UNROLLED
            for (int i = 0; i < BUNDLE; i++)
                sums[i][v] += weights[i][j] * elements;
        }
    }
    UNROLLED
    for (int i = 0; i < BUNDLE; i++) {
        UNROLLED
        for (int v = 0; v < CEIL_DIV(width, LANES); v++)
            vec_store_part(partials[i] + column + v * LANES, sums[i][v], width - v * LANES);
    }
}

/* The last row stands in for those that a bundle lacks. */
INLINE void attend_bundle(const hone_call *call, int64_t chunk, int64_t first_head,
                          int64_t first_row, Range part) {
    CachedRows keys = cached_rows(call, KEYS, first_head);
    CachedRows values = cached_rows(call, VALUES, first_head), later_keys = keys;
    keys.first += part.begin * keys.stride;
    values.first += part.begin * values.stride;
    later_keys.first += LESSER(part.end, N - 1) * keys.stride;
    if (part.end == N && first_head + SHARE < B * HEADS)
        later_keys = cached_rows(call, KEYS, first_head + SHARE);
    int64_t count = part.end - part.begin, rows[BUNDLE];
    /* Starts the translation of the pages that are read next, which takes longer than a fetch. */
    for (int64_t j = 0; j < count + KEYS_AHEAD; j += KEYS_AHEAD) {
        cached_prefetch(values.first, j * values.stride);
        cached_prefetch(later_keys.first, j * keys.stride);
    }
    const float *queries[BUNDLE];
    float *partials[BUNDLE];
    for (int i = 0; i < BUNDLE; i++) {
        rows[i] = LESSER(first_row + i, SHARED_ROWS - 1);
        queries[i] =
            row_of(call, QUERIES, OPERAND(Q), first_head + rows[i] % SHARE, rows[i] / SHARE);
        partials[i] = partial_of(call, chunk, rows[i]);
    }
    _Alignas(LINE_BYTES) float scores[BUNDLE][LONGEST_PART];
    score_part(queries, &(Stream){keys, values, count}, SCALE, scores);
    ROLLED
    for (int i = 0; i < BUNDLE; i++) {
        mask_scores(call, first_head + rows[i] % SHARE, rows[i] / SHARE, part, scores[i]);
        exponentiate_part(call, scores[i], count, partials[i] + K);
    }
    const Stream stream = {values, later_keys, count};
    const int64_t rest = K % (STRIP * LANES);
    for (int64_t column = 0; column < K - rest; column += STRIP * LANES)
        weigh_strip(scores, &stream, column, STRIP * LANES, partials);
    if (rest)
        weigh_strip(scores, &stream, K - rest, rest, partials);
}

static void join_row(const hone_call *call, int64_t key_head, int64_t parts, int64_t row) {
    float largest = -__builtin_inff(), total = 0;
    for (int64_t part = 0; part < parts; part++)
        largest =
            GREATER(partial_of(call, key_head * parts + part, row)[K + LARGEST_SCORE], largest);
    bool masked = largest == -__builtin_inff();
    float *sums = partial_of(call, key_head * parts, row);
    for (int64_t part = 0; part < parts; part++) {
        const float *partial = partial_of(call, key_head * parts + part, row);
        float below = partial[K + LARGEST_SCORE] - largest;
        /* A row that is NaN shows in its sums. */
        float factor = below < 0 ? vec_exp(vec_splat(below))[0] : 1;
        total += factor * partial[K + SUM_OF_WEIGHTS];
        for (int64_t k = 0; k < K; k += LANES)
            vec_store_part(sums + k,
                           (part ? vec_load(sums + k) : (vec){0}) + factor * vec_load(partial + k),
                           K - k);
    }
    bool zeroed = (masked && total == 0 && RULES & (HONE_ZERO_MASKED_ROWS | HONE_ZERO_NAN_ROWS)) ||
                  (total != total && RULES & HONE_ZERO_NAN_ROWS);
    float *output = row_of(call, OUTPUTS, OPERAND(Y), key_head * SHARE + row % SHARE, row / SHARE);
    for (int64_t k = 0; k < K; k += LANES)
        vec_store_part(output + k, vec_load(sums + k) * (zeroed ? 0 : 1 / total), K - k);
}

typedef struct {
    const hone_call *call;
    int64_t parts;
} Division;

static void join_parts(const void *context, int64_t key_head, int thread) {
    const Division *division = context;
    const hone_call *call = division->call;
    for (int64_t row = 0; row < SHARED_ROWS; row++)
        join_row(call, key_head, division->parts, row);
}

static void attend_part(const void *context, int64_t chunk, int thread) {
    const Division *division = context;
    const hone_call *call = division->call;
    int64_t key_head = chunk / division->parts;
    Range vectors = range_part(CEIL_DIV(N, LANES), division->parts, chunk % division->parts);
    Range part = {vectors.begin * LANES, LESSER(vectors.end * LANES, N)};
    for (int64_t row = 0; row < SHARED_ROWS; row += BUNDLE)
        attend_bundle(call, chunk, key_head * SHARE, row, part);
    if (division->parts == 1)
        join_parts(context, key_head, thread);
}

INLINE size_t few_queries_bytes(const hone_call *call) {
    return KEY_HEADS * part_count(call) * SHARED_ROWS * PARTIAL_FLOATS * sizeof(float);
}

INLINE void attend_few_queries(const hone_call *call) {
    const Division division = {call, part_count(call)};
    int64_t chunks = KEY_HEADS * division.parts;
    hone_parallel_for(is_worth_sharing(call) ? call->team : NULL, chunks, attend_part, &division);
    bool long_join = chunks * SHARED_ROWS * K >= 8 * LEAST_SHARED_FLOATS;
    if (division.parts > 1)
        hone_parallel_for(long_join ? call->team : NULL, KEY_HEADS, join_parts, &division);
}

#endif
