/* A convolution whose groups are no wider than a vector. A tile is TILE_WIDTH pixels of an output
 * row by one vector, which holds the filters of as many whole groups as fit. Lanes meet only their
 * own group's channels, so nothing is multiplied by zero.
 *
 * With one turn, each channel in turn is spread over its group's lanes. With more, a group's lanes
 * form TURNS runs, and each run spreads only the channels that lie in it. A pixel then has a sum
 * for each turn, with the filters rotated by so many runs, and they are rotated back at the end.
 * Each shuffled input so feeds TURNS times the products; on x86, a load spreads runs of two. */
#define CHANNELS (C / GROUPS)
#define FILTERS (F / GROUPS)
#define RUN (CHANNELS / TURNS)
#define VECTOR_GROUPS (LANES / GREATER(CHANNELS, FILTERS))
#define VECTORS CEIL_DIV(GROUPS, VECTOR_GROUPS)
#define BROADCASTS (VECTOR_GROUPS == 1 && TURNS == 1)

#define POINTS TILE_WIDTH
#define SUMS TURNS
#define LINE_CELLS KERNEL_W
#define LINE_STRIDE STRIDE_W
#define LINE_DILATION DILATION_W
#define TILE_H 1
#define TILE_W TILE_WIDTH
#define PARTS CEIL_DIV(VECTORS, BLOCK_VECTORS)
#include "hone_image.h"
#include "hone_shuffle.h"
#include "hone_slide.h"

struct Line {
    const float *x, *w;
    int64_t at, left;
    int channel; /* in each run */
    int groups;
    bool checks;
};

INLINE bool line_has(const hone_call *call, const Line *line, int64_t step) {
    return !line->checks || within(line->left + step, W);
}

INLINE vec line_input(const hone_call *call, const Line *line, int64_t step) {
    const float *x = line->x + (line->at + step * C);
    if (BROADCASTS)
        return vec_splat(x[line->channel]);
    if (CHANNELS == FILTERS && RUN == 2 && line->groups * CHANNELS == LANES)
        return vec_load_doubled(x, line->channel);
    ivec run = TURNS > 1 ? LANE_NUMBERS / (int)RUN : LANE_NUMBERS / (int)FILTERS;
    return vec_load_permuted(x, line->groups * CHANNELS, run * (int)RUN + line->channel);
}

INLINE vec line_weight(const Line *line, int cell, int sum) {
    return vec_opaque(vec_load(line->w + (cell * CHANNELS + line->channel * TURNS + sum) * LANES));
}

INLINE void line_drop_cell(const hone_call *call, Line *line) {
    line->left += DILATION_W;
    line->at += DILATION_W * C;
    line->w += CHANNELS * LANES;
    FORGET(line->x);
}

INLINE void add_kernel_row(const hone_call *call, Sums *sums, Line row) {
#if BROADCASTS
    ROLLED
#else
    UNROLLED
#endif
    for (int channel = 0; channel < RUN; channel++) {
        FORGET(row.x);
        Line line = row;
        line.channel = channel;
        add_line(call, sums, &line, KERNEL_W);
    }
}

INLINE vec add_turns(const vec *sums) {
    const ivec filter = LANE_NUMBERS % (int)FILTERS;
    vec total = sums[0];
    UNROLLED
    for (int turn = 1; turn < TURNS; turn++) {
        ivec from = (filter + (int)(FILTERS - turn * RUN)) % (int)FILTERS;
        total += vec_permute(sums[turn], LANE_NUMBERS - filter + from);
    }
    return total;
}

INLINE void vector_tile(const hone_call *call, const Place *place, int64_t vector, const int groups,
                        const bool checks) {
    const int64_t group = vector * VECTOR_GROUPS, count = groups * FILTERS;
    const float *w = place->w + vector * KERNEL_H * KERNEL_W * CHANNELS * LANES;
    Sums sums;
    sums_start(&sums, (vec[TURNS]){output_bias(place->output, group * FILTERS, count)});
    ROLLED
    for (int64_t cell = 0; cell < KERNEL_H; cell++) {
        int64_t down = place->top + cell * DILATION_H;
        if (within(down, H))
            add_kernel_row(call, &sums,
                           (Line){.x = place->image + down * W * C + group * CHANNELS,
                                  .w = w + cell * KERNEL_W * CHANNELS * LANES,
                                  .at = place->left * C,
                                  .left = place->left,
                                  .groups = groups,
                                  .checks = checks});
    }
    UNROLLED
    for (int i = 0; i < TILE_WIDTH; i++)
        if (!checks || place->column + i < OUT_W)
            output_store(place->output, place->at + i * F + group * FILTERS, add_turns(sums.at[i]),
                         count);
}

INLINE void compute_tile(const hone_call *call, const Place *place, const bool checks) {
    const int64_t first = place->part * BLOCK_VECTORS, whole = GROUPS / VECTOR_GROUPS;
    const int64_t end = LESSER(first + BLOCK_VECTORS, VECTORS), width = VECTOR_GROUPS * FILTERS;
    ROLLED
    for (int64_t vector = first; vector < LESSER(end, whole); vector++)
        vector_tile(call, place, vector, VECTOR_GROUPS, checks);
    if (whole < VECTORS && end == VECTORS)
        vector_tile(call, place, whole, GROUPS % VECTOR_GROUPS, checks);
    output_settle(place->output, place->at + first * width,
                  LESSER(TILE_WIDTH, OUT_W - place->column), F,
                  LESSER(end * width, F) - first * width);
}
