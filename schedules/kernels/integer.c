/* An 8-bit dense layer or convolution as a matrix product of words. A chunk first writes out the
 * terms of its rows, window after window, in the form that the multiplier takes; beside the
 * products this costs little. Rows that already lie so are read in place, unless PACK_X. */
#ifdef KERNEL_H
#define ROWS (N * OUT_H * OUT_W)
#define USUAL_ROWS CEIL_DIV(USUAL_N *USUAL_H *USUAL_W, STRIDE_H *STRIDE_W)
#define FREE_ROWS FREE_IMAGE
#define BATCHES GROUPS
#define COLUMNS (F / GROUPS)
#define CHANNELS (C / GROUPS)
#define ROW_TERMS (KERNEL_H * KERNEL_W * CHANNELS)
#define PLAIN                                                                                      \
    (KERNEL_H * KERNEL_W * STRIDE_H * STRIDE_W * GROUPS == 1 &&                                    \
     PAD_TOP + PAD_LEFT + PAD_BOTTOM + PAD_RIGHT == 0)
#else
#define ROWS M
#define USUAL_ROWS USUAL_M
#define FREE_ROWS FREE_M
#define BATCHES 1
#define COLUMNS N
#define ROW_TERMS K
#define PLAIN 1
#endif
#define FREE_COLUMNS 0
#define DEPTH CEIL_DIV(ROW_TERMS, TERMS)
#define DEPTH_GRAIN 1
#include "hone_requantize.h"

#include "hone_blocks.h"

#define IN_PLACE                                                                                   \
    (!PACK_X && PLAIN && TERMS == QUADS && ROW_TERMS % QUADS == 0 && ELEMENT_LEAST == QUAD_LEAST)
#define X_STRIDE (IN_PLACE || DEPTH < 128 ? DEPTH : ODD_LINES(DEPTH))
/* A thread's scratch starts with a line that says which block of rows it holds. */
#define THREAD_WORDS                                                                               \
    (LINE_FLOATS + ROUND_UP(CEIL_DIV(TILES, ROW_BLOCKS) * TILE_ROWS * X_STRIDE, LINE_FLOATS))

/* A pair has room to subtract the zero point. A quad keeps it, and the sums start from its products
 * with the weights, negated. */
#if TERMS == PAIRS
typedef int16_t Term;
#define SHIFT(zero) (zero)
#else
typedef uint8_t Term;
#define SHIFT(zero) (ELEMENT_LEAST - QUAD_LEAST)
#endif

/* The last piece overlaps the one before, in place of a tail. */
#define STAGE_IN_PIECES(size)                                                                      \
    if (count >= (size)) {                                                                         \
        typedef Element From __attribute__((vector_size(size), aligned(1), may_alias));            \
        typedef Term To                                                                            \
            __attribute__((vector_size((size) * sizeof(Term)), aligned(1), may_alias));            \
        for (int64_t i = 0; i < count; i += (size)) {                                              \
            int64_t at = count % (size) ? LESSER(i, count - (size)) : i;                           \
            *(To *)(to + at) = __builtin_convertvector(*(const From *)(from + at), To) - shift;    \
        }                                                                                          \
        return;                                                                                    \
    }

INLINE void stage_run(Term *to, const Element *from, const int64_t count, Element zero) {
    const Term shift = (Term)SHIFT(zero);
    STAGE_IN_PIECES(LANES * TERMS)
    STAGE_IN_PIECES(16)
    STAGE_IN_PIECES(8)
    for (int64_t i = 0; i < count; i++)
        to[i] = (Term)(from[i] - shift);
}

#if PLAIN
INLINE void stage_row(const hone_call *call, Term *to, int64_t group, uint64_t row, Element zero) {
    stage_run(to, (const Element *)OPERAND(X) + row * ROW_TERMS, ROW_TERMS, zero);
}
#else
INLINE void stage_row(const hone_call *call, Term *to, int64_t group, uint64_t row, Element zero) {
    const Element *x = (const Element *)OPERAND(X) + row / OUT_W / OUT_H * H * W * C;
    int64_t top = (int64_t)(row / OUT_W % OUT_H) * STRIDE_H - PAD_TOP;
    int64_t left = (int64_t)(row % OUT_W) * STRIDE_W - PAD_LEFT;
    bool joined = GROUPS == 1 && DILATION_W == 1 && left >= 0 && left + KERNEL_W <= W;
    for (int64_t i = 0; i < KERNEL_H; i++, to += KERNEL_W * CHANNELS) {
        int64_t down = top + i * DILATION_H, at = (down * W + left) * C + group * CHANNELS;
        if (joined && within(down, H)) {
            stage_run(to, x + at, KERNEL_W * CHANNELS, zero);
            continue;
        }
        for (int64_t j = 0; j < KERNEL_W; j++) {
            if (within(down, H) && within(left + j * DILATION_W, W))
                stage_run(to + j * CHANNELS, x + (at + j * DILATION_W * C), CHANNELS, zero);
            else
                __builtin_memset(to + j * CHANNELS, zero - SHIFT(zero), CHANNELS * sizeof(Term));
        }
    }
}
#endif

INLINE int64_t *held_block(const hone_call *call, int thread) {
    return (int64_t *)((Word *)call->scratch + thread * THREAD_WORDS);
}

/* What follows a row's terms in its last word meets weights of 0, so it is left as it is. */
static __attribute__((noinline)) void stage_rows(const hone_call *call, Word *to, int64_t group,
                                                 Range rows) {
    const hone_call own = *call; /* a copy that the stores cannot alias */
    Element zero = (Element)zero_point(OPERAND(QUANT)[QUANT_X_ZERO]);
    for (int64_t row = rows.begin; row < rows.end; row++, to += X_STRIDE)
        stage_row(&own, (Term *)to, group, row, zero);
}

INLINE Sources block_sources(const hone_call *call, const Block *block) {
    if (IN_PLACE)
        return packed_sources(call, block, (const Word *)OPERAND(X));
    Range rows = {tile_first_row(call, block->tiles.begin), tile_first_row(call, block->tiles.end)};
    int64_t *held = held_block(call, block->thread);
    Word *staged = (Word *)held + LINE_FLOATS;
    if (*held != block->batch * ROWS + rows.begin)
        stage_rows(call, staged, block->batch, rows);
    *held = block->batch * ROWS + rows.begin;
    Sources sources = packed_sources(call, block, staged);
    sources.x_origin = -rows.begin * X_STRIDE;
    return sources;
}

INLINE void start_sums(const hone_call *call, const Work *work, Tile *tile, const int rows,
                       const int vectors) {
    const Word *totals = (const Word *)OPERAND(W) + BATCHES * PANELS * DEPTH * PANEL_WIDTH +
                         work->batch * PANELS * PANEL_WIDTH + work->column;
    int32_t offset = ELEMENT_LEAST - QUAD_LEAST - work->output.x_zero;
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        ivec start = TERMS == QUADS ? words_load(totals + j * LANES) * offset : (ivec){0};
        UNROLLED
        for (int i = 0; i < rows; i++)
            tile->sums[i][j] = start;
    }
}

INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, const int rows,
                         const int vectors, int64_t columns) {
    Tile tile;
    Ahead ahead = work->ahead;
    start_sums(call, work, &tile, rows, vectors);
    tile_multiply_rows(&tile, rows, vectors,
                       work->sources.x + (work->sources.x_origin + row * X_STRIDE), X_STRIDE,
                       work->sources.w, PANEL_WIDTH, DEPTH, DEPTH % UNROLL == 0, &ahead);
    int64_t channel = work->batch * COLUMNS + work->column;
    UNROLLED
    for (int j = 0; j < vectors; j++) {
        Output output = output_for(work->output, channel + j * LANES, columns - j * LANES);
        UNROLLED
        for (int i = 0; i < rows; i++)
            output_store_sums(output, (row + i) * BATCHES * COLUMNS + channel + j * LANES,
                              tile.sums[i][j], columns - j * LANES);
    }
    output_settle(work->output, row * BATCHES * COLUMNS + channel, rows, BATCHES * COLUMNS,
                  columns);
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return IN_PLACE ? 0 : THREADS * THREAD_WORDS * sizeof(Word);
}

void KERNEL(run)(const hone_call *call) {
    for (int thread = 0; thread < THREADS && !IN_PLACE; thread++)
        *held_block(call, thread) = -1;
    product_run(call);
}
