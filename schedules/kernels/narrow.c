/* A matrix product with weights in strips. A tile widens them in registers as it multiplies. With
 * PACK_W a block's are widened once into a copy, which pays where many tiles share them. */
#include "hone_matrix.h"

#define BATCHES 1
#define FREE_COLUMNS 0
#define DEPTH_GRAIN (GROUP || ROUND_X ? GROUP_TERMS : GROUP_GRAIN)
#define Y_STRIDE COLUMNS
#define Y_BATCH_STRIDE 0
#define BIAS_BATCH_STRIDE 0
#include "hone_rounded.h"

#include "hone_product.h"

#define STEP_TERMS GREATER(UNROLL, GREATER(WORD_TERMS, ROUND_X ? 4 : 1))
#define STRIP_BYTES hone_strip_bytes(STRIPS)
#define PANEL_BYTES (STRIP_BYTES * PANEL_WIDTH / STRIP_WIDTH)
#define COPY_FLOATS (PACK_W ? CEIL_DIV(PANELS, COLUMN_BLOCKS) * DEPTH_STEP * PANEL_WIDTH : 0)

/* A small tile deals its terms to several sums, so that none waits for the last. */
#define MOST_CHAINS 4
#define CHAINS(rows, vectors) LESSER(CEIL_DIV(8, (rows) * (vectors)), MOST_CHAINS)

INLINE Channels channels_at(const hone_call *call, int64_t column, const int vector,
                            int64_t group) {
    int64_t lane = (PANEL_WIDTH % STRIP_WIDTH ? column % STRIP_WIDTH : 0) + vector * LANES;
    int64_t strip = (int64_t)((uint64_t)column / STRIP_WIDTH) + lane / STRIP_WIDTH;
    return (Channels){(const uint8_t *)OPERAND(W) + strip * STRIP_BYTES +
                          group * hone_group_bytes(STRIPS),
                      lane % STRIP_WIDTH};
}

/* The terms of a group that lie within a block's depth, counted from the group's start. */
INLINE Range group_part(Range depth, int64_t group) {
    if (!GROUP)
        return depth;
    return (Range){0, K % GROUP_TERMS ? LESSER(GROUP, K - group * GROUP) : GROUP};
}

INLINE Range groups_of(Range depth) {
    return GROUP ? (Range){depth.begin / GROUP_TERMS, CEIL_DIV(depth.end, GROUP_TERMS)}
                 : (Range){0, 1};
}

/* Later strips are fetched in the order that they lie in, each tile taking its rows' share. */
INLINE Ahead strips_ahead(const hone_call *call, const Work *work, int64_t row, const int rows,
                          const int step_terms) {
    const int64_t panel_bytes = PANEL_BYTES;
    const float term_bytes = (float)panel_bytes / (float)DEPTH, each = 1 / (float)ROWS;
    float terms =
        (float)work->depth.begin + (float)(work->depth.end - work->depth.begin) * (float)row * each;
    int64_t distance = PREFETCH == PREFETCH_NEAR ? 2 * NEAR_BYTES
                       : PACK_W                  ? CEIL_DIV(PANELS, COLUMN_BLOCKS) * panel_bytes
                                                 : panel_bytes;
    uintptr_t panel = (uintptr_t)OPERAND(W) + work->column * STRIP_BYTES / STRIP_WIDTH;
    return (Ahead){panel + distance + (int64_t)(terms * term_bytes),
                   (int64_t)(term_bytes * (float)(step_terms * rows) * each + 0.999F)};
}

INLINE void fetch_ahead(const hone_call *call, Ahead *ahead) {
    const int lines = CEIL_DIV(PANEL_BYTES * STEP_TERMS / DEPTH, LINE_BYTES * FEWEST_TILES);
    UNROLLED
    for (int line = 0; line < LESSER(lines, MOST_UNROLLED); line++)
        __builtin_prefetch((const void *)(ahead->at + line * LINE_BYTES), 0, 2);
    ahead->at += ahead->step;
}

INLINE void widen_vector(const hone_call *call, float *to, int64_t column, Range depth) {
    Range groups = groups_of(depth);
    for (int64_t group = groups.begin; group < groups.end; group++) {
        Channels channels = channels_at(call, column / STRIP_WIDTH * STRIP_WIDTH, 0, group);
        channels.lane = LANES < STRIP_WIDTH ? column % STRIP_WIDTH : 0;
        vec zero = channels_zero(channels), scale = channels_scale(channels);
        Range part = group_part(depth, group);
        for (int64_t k = part.begin; k < part.end; k += WORD_TERMS) {
            vec weights[WORD_TERMS];
            UNROLLED
            for (int term = 0; term < WORD_TERMS; term++)
                weights[term] = channels_weight(channels, k / WORD_TERMS, term, zero, scale);
            UNROLLED
            for (int term = 0; term < WORD_TERMS; term++, to += PANEL_WIDTH)
                vec_store(to, weights[term]);
        }
    }
}

INLINE Sources block_sources(const hone_call *call, const Block *block) {
    if (!PACK_W)
        return (Sources){OPERAND(X), 0, OPERAND(W), 0};
    float *copy = (float *)call->scratch + block->thread * COPY_FLOATS;
    int64_t first = block->panels.begin * PANEL_WIDTH, stride = DEPTH_STEP * PANEL_WIDTH;
    int64_t count = LESSER(block->panels.end * PANEL_WIDTH, COLUMNS) - first;
    for (int64_t j = 0; j < count; j += LANES)
        widen_vector(call, copy + j / PANEL_WIDTH * stride + j % PANEL_WIDTH, first + j,
                     block->depth);
    return (Sources){OPERAND(X) + block->depth.begin, 0, copy, stride};
}

/* A group of a tile's weights, and its sums before they are scaled. */
typedef struct {
    Channels channels[TILE_VECTORS];
    vec zeros[TILE_VECTORS];
    vec sums[MOST_CHAINS][TILE_ROWS][TILE_VECTORS];
} Part;

INLINE void part_start(const hone_call *call, Part *part, int64_t column, int64_t group,
                       const int rows, const int vectors) {
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        part->channels[j] = channels_at(call, column, j, group);
        part->zeros[j] = channels_zero(part->channels[j]);
        UNROLLED
        for (int each = 0; each < CHAINS(rows, vectors) * rows; each++)
            part->sums[each / rows][each % rows][j] = vec_splat(0);
    }
}

/* Multiplies `terms` terms from k, which starts a word. */
INLINE void part_step(Part *part, const float *x, uint64_t k, const int terms, const int rows,
                      const int vectors) {
    UNROLLED
    for (int t = 0; t < terms; t++) {
        const int64_t line = (int64_t)(k / WORD_TERMS) + t / WORD_TERMS;
        vec weights[TILE_VECTORS];
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            Channels c = part->channels[j];
            weights[j] =
                ZEROS == ZEROS_OFFSETS
                    ? channels_weight(c, line, t % WORD_TERMS, part->zeros[j], channels_scale(c))
                    : channels_term(c, line, t % WORD_TERMS, part->zeros[j]);
        }
        UNROLLED
        for (int i = 0; i < rows; i++) {
            vec element = vec_splat(x[i * K + k + t]);
            vec *sums = part->sums[t % CHAINS(rows, vectors)][i];
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[j] = vec_add_product(sums[j], element, weights[j]);
        }
    }
}

INLINE void multiply_floats(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                            int64_t group, Ahead *ahead, const int rows, const int vectors) {
    const float *x = OPERAND(X) + row * K + group * GROUP_TERMS;
    Part part;
    part_start(call, &part, work->column, group, rows, vectors);
    Range terms = group_part(work->depth, group);
    int64_t k = terms.begin;
    ROLLED
    for (; k + STEP_TERMS <= terms.end; k += STEP_TERMS) {
        fetch_ahead(call, ahead);
        part_step(&part, x, k, STEP_TERMS, rows, vectors);
    }
    if (K % STEP_TERMS && k < terms.end)
        part_step(&part, x, k, K % STEP_TERMS, rows, vectors);
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            vec sum = part.sums[0][i][j];
            UNROLLED
            for (int chain = 1; chain < CHAINS(rows, vectors); chain++)
                sum += part.sums[chain][i][j];
            tile->sums[i][j] +=
                ZEROS == ZEROS_OFFSETS ? sum : sum * channels_scale(part.channels[j]);
        }
    }
}

typedef ivec IntegerSums[TILE_ROWS][TILE_VECTORS];

INLINE void integer_step(IntegerSums sums, const Channels *channels, const Rounded *x, uint64_t k,
                         const int rows, const int vectors) {
    UNROLLED
    for (int t = 0; t < STEP_TERMS; t += 4) {
        ivec codes[TILE_VECTORS];
        UNROLLED
        for (int j = 0; j < vectors; j++)
            codes[j] = channels_quad(channels[j], (int64_t)(k / WORD_TERMS) + t / WORD_TERMS,
                                     t % WORD_TERMS / 4);
        UNROLLED
        for (int i = 0; i < rows; i++) {
            ivec four = rounded_quad(x + i * ROUNDED_GROUPS, (int64_t)k + t);
            UNROLLED
            for (int j = 0; j < vectors; j++)
                sums[i][j] = add_code_products(sums[i][j], codes[j], four);
        }
    }
}

INLINE void multiply_integers(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                              int64_t group, Ahead *ahead, const int rows, const int vectors) {
    const Rounded *x = (const Rounded *)call->scratch + row * ROUNDED_GROUPS + group;
    Channels channels[TILE_VECTORS];
    IntegerSums sums;
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        channels[j] = channels_at(call, work->column, j, group);
        UNROLLED
        for (int i = 0; i < rows; i++)
            sums[i][j] = rounded_start(x + i * ROUNDED_GROUPS);
    }
    ROLLED
    for (int64_t k = 0; k < GROUP_TERMS; k += STEP_TERMS) {
        fetch_ahead(call, ahead);
        integer_step(sums, channels, x, k, rows, vectors);
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            tile->sums[i][j] += rounded_value(x + i * ROUNDED_GROUPS, channels[j], sums[i][j]);
    }
}

INLINE void accumulate(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                       const int rows, const int vectors) {
    Ahead ahead = strips_ahead(call, work, row, rows, PACK_W ? UNROLL : STEP_TERMS);
    if (PACK_W) {
        tile_multiply_rows(tile, rows, vectors, work->sources.x + row * K, K, work->sources.w,
                           PANEL_WIDTH, work->depth.end - work->depth.begin, DEPTH % UNROLL == 0,
                           &ahead);
        return;
    }
    Range groups = groups_of(work->depth);
    for (int64_t group = groups.begin; group < groups.end; group++) {
        if (ROUND_X)
            multiply_integers(call, work, tile, row, group, &ahead, rows, vectors);
        else
            multiply_floats(call, work, tile, row, group, &ahead, rows, vectors);
    }
}

static void round_chunk(const void *context, int64_t tile, int thread) {
    const hone_call *call = context;
    for (int64_t row = tile_first_row(call, tile); row < tile_first_row(call, tile + 1); row++)
        round_row(OPERAND(X) + row * K, (Rounded *)call->scratch + row * ROUNDED_GROUPS);
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return ROUND_X ? ROWS * ROUNDED_GROUPS * sizeof(Rounded)
                   : THREADS * COPY_FLOATS * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    if (ROUND_X)
        hone_parallel_for(call->team, TILES, round_chunk, call);
    product_run(call);
}
