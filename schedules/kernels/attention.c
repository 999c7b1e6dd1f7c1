/* Attention without the matrix of scores ever leaving the cache. A chunk copies one head's keys and
 * values into panels, then takes a few tiles of queries at a time through scores, softmax and the
 * weighted sum. The division by the softmax's sum waits for the much smaller output. */
#define ROWS M
#define USUAL_ROWS USUAL_M
#define FREE_ROWS FREE_M
#include "hone_few_queries.h"
#include "hone_masked_keys.h"
#include "hone_tile.h"

#define KEY_PANELS CEIL_DIV(N, PANEL_WIDTH)
#define VALUE_PANELS CEIL_DIV(K, PANEL_WIDTH)
#define ROW_BLOCKS CEIL_DIV(TILES, BLOCK_TILES)
#define GROUP_ROWS (GROUP_TILES * TILE_ROWS)

#define KEY_FLOATS ROUND_UP(KEY_PANELS *K *PANEL_WIDTH, LINE_FLOATS)
#define VALUE_FLOATS ROUND_UP(VALUE_PANELS *N *PANEL_WIDTH, LINE_FLOATS)
#define SCORE_STRIDE ODD_LINES(KEY_PANELS *PANEL_WIDTH)
/* A thread's scratch starts with a line that says which head it holds. */
#define THREAD_FLOATS                                                                              \
    (LINE_FLOATS + KEY_FLOATS + VALUE_FLOATS + GROUP_ROWS * SCORE_STRIDE +                         \
     ROUND_UP(GROUP_ROWS, LINE_FLOATS))

/* A last panel with no more than one vector of keys, as in a short sequence, is left at that. */
#define NARROW_END (TILE_VECTORS > 1 && (N - 1) % PANEL_WIDTH < LANES)

/* The same as the variable, but a constant where it can be. */
#define NEEDED (MAY_SKIP_KEYS ? needed : N)

/* Four keys by four of their elements. */
INLINE void transpose_quads(const float *const *keys, int64_t k, float scale, float *to) {
    quad rows[4];
    UNROLLED
    for (int j = 0; j < 4; j++)
        rows[j] = *(const unaligned_quad *)(keys[j] + k) * scale;
    quad low01 = {rows[0][0], rows[1][0], rows[0][1], rows[1][1]};
    quad low23 = {rows[2][0], rows[3][0], rows[2][1], rows[3][1]};
    quad high01 = {rows[0][2], rows[1][2], rows[0][3], rows[1][3]};
    quad high23 = {rows[2][2], rows[3][2], rows[2][3], rows[3][3]};
    *(quad *)to = (quad){low01[0], low01[1], low23[0], low23[1]};
    *(quad *)(to + PANEL_WIDTH) = (quad){low01[2], low01[3], low23[2], low23[3]};
    *(quad *)(to + 2 * PANEL_WIDTH) = (quad){high01[0], high01[1], high23[0], high23[1]};
    *(quad *)(to + 3 * PANEL_WIDTH) = (quad){high01[2], high01[3], high23[2], high23[3]};
}

/* A key as floats, which are in `room` unless it is stored so. */
INLINE const float *widened(const Cached *key, float *room) {
#if CACHE == CACHE_F32
    return key;
#else
    for (int64_t k = 0; k < K; k += LANES)
        vec_store(room + k, cached_load(key + k, K - k));
    return room;
#endif
}

/* The last key fills the rest of its panel; those scores are never read. */
static void pack_keys(const hone_call *call, CachedRows keys, float *panels) {
    float scale = SCALE;
    for (int64_t key = 0; key < ROUND_UP(N, NARROW_END ? LANES : PANEL_WIDTH); key += 4) {
        float *to = panels + key / PANEL_WIDTH * K * PANEL_WIDTH + key % PANEL_WIDTH;
        const float *four[4];
        _Alignas(LINE_BYTES) float room[4][CACHE == CACHE_F32 ? 1 : ROUND_UP(K, LANES)];
        UNROLLED
        for (int j = 0; j < 4; j++)
            four[j] = widened(keys.first + LESSER(key + j, N - 1) * keys.stride, room[j]);
        for (int64_t k = 0; k + 4 <= K; k += 4)
            transpose_quads(four, k, scale, to + k * PANEL_WIDTH);
        for (int64_t k = K - K % 4; k < K; k++)
            for (int j = 0; j < 4; j++)
                to[k * PANEL_WIDTH + j] = four[j][k] * scale;
    }
}

static void pack_values(const hone_call *call, CachedRows values, float *panels) {
    for (int64_t row = 0; row < N; row++)
        for (int64_t k = 0; k < K; k += LANES)
            vec_store(panels + (k / PANEL_WIDTH * N + row) * PANEL_WIDTH + k % PANEL_WIDTH,
                      cached_load(values.first + row * values.stride + k, K - k));
}

struct Work {
    bool scoring; /* else weighting the values */
    Rows rows;    /* the queries, or the outputs from this panel's column on */
    const float *panel;
    float *scores, *factors; /* of the rows from `first_row` on */
    int64_t first_row, needed;
};

INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, const int rows,
                         const int vectors, int64_t columns) {
    float *scores = work->scores + (row - work->first_row) * SCORE_STRIDE;
    float *outer = work->rows.first + row * work->rows.stride;
    int64_t needed = work->needed;
    Tile tile;
    tile_zero(&tile, rows, vectors);
    if (work->scoring) {
        tile_multiply_rows(&tile, rows, vectors, outer, work->rows.stride, work->panel, PANEL_WIDTH,
                           K, K % UNROLL == 0, NULL);
        tile_store(&tile, rows, vectors, scores, SCORE_STRIDE, columns);
        return;
    }
    tile_multiply_rows(&tile, rows, vectors, scores, SCORE_STRIDE, work->panel, PANEL_WIDTH, NEEDED,
                       !FREE_N && USUAL_N % UNROLL == 0, NULL);
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            tile.sums[i][j] *= work->factors[row - work->first_row + i];
    }
    tile_store(&tile, rows, vectors, outer, work->rows.stride, columns);
}

static __attribute__((noinline)) void score(const hone_call *call, Range tiles, int64_t needed,
                                            Rows queries, const float *keys, float *scores) {
    for (int64_t panel = 0; panel < CEIL_DIV(NEEDED, PANEL_WIDTH); panel++) {
        Work work = {true,
                     queries,
                     keys + panel * K * PANEL_WIDTH,
                     scores + panel * PANEL_WIDTH,
                     NULL,
                     tile_first_row(call, tiles.begin),
                     needed};
        for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
            if (NARROW_END && panel == KEY_PANELS - 1)
                dispatch_tile(call, &work, tile, 1, LANES);
            else
                dispatch_tile(call, &work, tile, TILE_VECTORS, PANEL_WIDTH);
        }
    }
}

/* Turns a row of scores into weights, but for the factor that it returns. Weights of 0 still
 * multiply the values, so that a NaN among those comes through. */
INLINE float weigh_scores(const hone_call *call, float *row, int64_t count, float largest) {
    bool masked = largest == -__builtin_inff() && RULES & HONE_ZERO_MASKED_ROWS;
    float sum = row_exponentials(row, row, count, masked ? 0 : largest);
    if (sum != sum && RULES & HONE_ZERO_NAN_ROWS) {
        zero_floats(row, count);
        return 0;
    }
    return sum == 0 ? 0 : 1 / sum;
}

/* In two loops over the rows, so that one row's wait for its largest score overlaps the next's. */
INLINE void exponentiate(const hone_call *call, int64_t head, Range rows, int64_t count,
                         float *scores, float *factors) {
    for (int64_t i = 0; i < rows.end - rows.begin; i++) {
        mask_scores(call, head, rows.begin + i, (Range){0, count}, scores + i * SCORE_STRIDE);
        factors[i] = row_largest(scores + i * SCORE_STRIDE, count);
    }
    for (int64_t i = 0; i < rows.end - rows.begin; i++)
        factors[i] = weigh_scores(call, scores + i * SCORE_STRIDE, count, factors[i]);
}

static __attribute__((noinline)) void weigh(const hone_call *call, Range tiles, int64_t needed,
                                            Rows outputs, const float *values, float *scores,
                                            float *factors) {
    for (int64_t column = 0; column < K; column += PANEL_WIDTH) {
        Work work = {false,
                     {outputs.first + column, outputs.stride},
                     values + column * N,
                     scores,
                     factors,
                     tile_first_row(call, tiles.begin),
                     needed};
        for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
            if (K % PANEL_WIDTH && column + PANEL_WIDTH > K)
                dispatch_tile(call, &work, tile, CEIL_DIV(K % PANEL_WIDTH, LANES), K % PANEL_WIDTH);
            else
                dispatch_tile(call, &work, tile, TILE_VECTORS, PANEL_WIDTH);
        }
    }
}

/* Which keys and values a thread's panels hold. */
typedef struct {
    int64_t key_head;
    Verdict verdict;
} Held;

INLINE Held *held_by(const hone_call *call, int thread) {
    return (Held *)((float *)call->scratch + thread * THREAD_FLOATS);
}

static void attention_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t head = index / ROW_BLOCKS;
    Held *held = held_by(call, thread);
    float *keys = (float *)held + LINE_FLOATS, *values = keys + KEY_FLOATS;
    float *scores = values + VALUE_FLOATS, *factors = scores + GROUP_ROWS * SCORE_STRIDE;
    if (held->key_head != head / SHARE) {
        pack_keys(call, cached_rows(call, KEYS, head), keys);
        pack_values(call, cached_rows(call, VALUES, head), values);
        *held = (Held){head / SHARE, UNCHECKED};
    }
    Range block = range_part(TILES, ROW_BLOCKS, index % ROW_BLOCKS);
    for (int64_t first = block.begin; first < block.end; first += GROUP_TILES) {
        Range tiles = {first, LESSER(first + GROUP_TILES, block.end)};
        Range rows = {tile_first_row(call, tiles.begin), tile_first_row(call, tiles.end)};
        int64_t needed = MAY_SKIP_KEYS ? needed_keys(call, head, rows, &held->verdict) : N;
        needed = LESSER(ROUND_UP(ROUND_UP(needed, LANES), UNROLL), N);
        score(call, tiles, needed, rows_of(call, QUERIES, OPERAND(Q), head), keys, scores);
        exponentiate(call, head, rows, NEEDED, scores, factors);
        weigh(call, tiles, needed, rows_of(call, OUTPUTS, OPERAND(Y), head), values, scores,
              factors);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return HAS_FEW_QUERIES ? few_queries_bytes(call) : THREADS * THREAD_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    if (HAS_FEW_QUERIES) {
        attend_few_queries(call);
        return;
    }
    for (int thread = 0; thread < THREADS; thread++)
        held_by(call, thread)->key_head = -1;
    hone_parallel_for(call->team, B * HEADS * ROW_BLOCKS, attention_chunk, call);
}
