/* The register tile of every matrix product: up to TILE_ROWS rows by TILE_VECTORS vectors of sums.
 * Each step broadcasts one element of every row, and multiplies it by one line of a panel.
 *
 * The including template defines ROWS, the rows of the whole product, with FREE_ROWS and
 * USUAL_ROWS, and then `struct Work` and compute_tile. */
#ifndef HONE_TILE_H
#define HONE_TILE_H

#include "hone_kernel.h"

#define PANEL_WIDTH (TILE_VECTORS * LANES)

/* How far apart the weights' lines are, and where each vector of a line is. */
#ifndef PACKED_WIDTH
#define PACKED_WIDTH PANEL_WIDTH
#define VECTOR_AT(j) ((j)*LANES)
#endif

/* Rows are dealt evenly, so tiles differ by at most one row and none is a slow sliver. */
#define TILES CEIL_DIV(ROWS, TILE_ROWS)
#define SHORT_TILE (ROWS / TILES)
#define TALL_TILES (ROWS % TILES)

INLINE int64_t tile_first_row(const hone_call *call, int64_t tile) {
    return tile * SHORT_TILE + LESSER(tile, TALL_TILES);
}

/* What a lane multiplies in one step: a float, or TERMS small integers. */
#ifdef TERMS
typedef int32_t Word __attribute__((aligned(1), may_alias));
typedef ivec Words;
#define words_splat(word) ((ivec){0} + (word))
#define words_load(from) ((ivec)vec_load((const float *)(from)))
#define words_add_product(sum, x, w) (TERMS == QUADS ? add_quads(sum, x, w) : add_pairs(sum, x, w))
#else
typedef float Word;
typedef vec Words;
#define words_splat vec_splat
#define words_load vec_load
#define words_add_product vec_add_product
#endif

typedef struct {
    Words sums[TILE_ROWS][TILE_VECTORS];
} Tile;

/* Weights that will be needed soon, fetched a little with every few steps. The tiles that share a
 * panel each fetch a share of the next, which keeps memory busy evenly. */
typedef struct {
    uintptr_t at, step;
} Ahead;

#define STEP_BYTES (UNROLL * PANEL_WIDTH * sizeof(float))
/* A free kernel also serves fewer rows than usual, whose tiles each have more to fetch. */
#define FEWEST_TILES CEIL_DIV(USUAL_ROWS, (FREE_ROWS ? 2 : 1) * TILE_ROWS)
#define AHEAD_LINES CEIL_DIV(UNROLL *PANEL_WIDTH, LINE_FLOATS *FEWEST_TILES)

enum { NEAR_BYTES = 2048 };

/* For tile `index` of the `count` that multiply `depth` lines at `w`, before those at w + next. */
INLINE Ahead ahead_of(int64_t mode, const Word *w, int64_t next, int64_t depth, int64_t index,
                      uint64_t share) {
    uintptr_t here = (uintptr_t)w;
    if (mode == PREFETCH_NEXT)
        return (Ahead){here + next * sizeof(float) + index * share * (depth / UNROLL), share};
    return mode == PREFETCH_NEAR ? (Ahead){here + NEAR_BYTES, STEP_BYTES} : (Ahead){here, 0};
}

INLINE uint64_t ahead_share(int64_t tiles) {
    return CEIL_DIV(STEP_BYTES, (uint64_t)tiles);
}

INLINE void tile_zero(Tile *tile, const int rows, const int vectors) {
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            tile->sums[i][j] = (Words){0};
    }
}

INLINE void tile_step(Tile *tile, const int rows, const int vectors, const Word *const *x,
                      int64_t k, const Word *line) {
    if (rows < vectors) { /* hold whichever operand takes fewer registers */
        UNROLLED
        for (int j = 0; j < vectors; j++) {
            Words weights = words_load(line + VECTOR_AT(j));
            UNROLLED
            for (int i = 0; i < rows; i++)
                tile->sums[i][j] =
                    words_add_product(tile->sums[i][j], words_splat(x[i][k]), weights);
        }
        return;
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        Words element = words_splat(x[i][k]);
        UNROLLED
        for (int j = 0; j < vectors; j++)
            tile->sums[i][j] =
                words_add_product(tile->sums[i][j], element, words_load(line + VECTOR_AT(j)));
    }
}

/* `whole` promises that UNROLL divides the depth. `ahead` may be NULL. */
INLINE void tile_multiply(Tile *tile, const int rows, const int vectors, const Word *const *x,
                          const Word *w, int64_t w_stride, int64_t depth, const bool whole,
                          Ahead *ahead) {
    int64_t k = 0;
    ROLLED
    for (; k + UNROLL <= depth; k += UNROLL, w += UNROLL * w_stride) {
        if (ahead) {
            UNROLLED
            for (int line = 0; line < AHEAD_LINES; line++)
                __builtin_prefetch((const void *)(ahead->at + line * LINE_BYTES), 0, 2);
            ahead->at += ahead->step;
        }
        UNROLLED
        for (int u = 0; u < UNROLL; u++)
            tile_step(tile, rows, vectors, x, k + u, w + u * w_stride);
    }
    for (; !whole && k < depth; k++, w += w_stride)
        tile_step(tile, rows, vectors, x, k, w);
}

/* The same for rows that lie `x_stride` apart. */
INLINE void tile_multiply_rows(Tile *tile, const int rows, const int vectors, const Word *x,
                               int64_t x_stride, const Word *w, int64_t w_stride, int64_t depth,
                               const bool whole, Ahead *ahead) {
    const Word *starts[TILE_ROWS];
    UNROLLED
    for (int i = 0; i < rows; i++)
        starts[i] = x + i * x_stride;
    tile_multiply(tile, rows, vectors, starts, w, w_stride, depth, whole, ahead);
}

/* Stores the first `columns` of each row. */
INLINE void tile_store(const Tile *tile, const int rows, const int vectors, float *to,
                       int64_t stride, int64_t columns) {
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int j = 0; j < vectors; j++)
            vec_store_part(to + i * stride + j * LANES, (vec)tile->sums[i][j], columns - j * LANES);
    }
}

typedef struct Work Work;
INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, int rows,
                         int vectors, int64_t columns);

/* Calls compute_tile with a constant height, so that each height gets code of its own. */
#if FREE_ROWS
INLINE bool try_height(const hone_call *call, const Work *work, Range *rows, const int height,
                       const int vectors, int64_t columns) {
    if (height < 1 || height > TILE_ROWS || rows->end - rows->begin < height)
        return false;
    compute_tile(call, work, rows->begin, height, vectors, columns);
    rows->begin += height;
    return true;
}

INLINE void dispatch_tile(const hone_call *call, const Work *work, int64_t tile, const int vectors,
                          int64_t columns) {
    Range rows = {tile_first_row(call, tile), tile_first_row(call, tile + 1)};
#define TRY(height) try_height(call, work, &rows, height, vectors, columns)
#define TRY_SMALL(height) ((height) < TILE_ROWS - 1 && TRY(height))
/* Each height takes time to build. Among many rows, a tile done in two parts costs little. */
#define TRY_ODD(height) (USUAL_ROWS <= 3 * TILE_ROWS && TRY_SMALL(height))
    while (TRY(TILE_ROWS) || TRY(TILE_ROWS - 1) || TRY_SMALL(8) || TRY_ODD(7) || TRY_ODD(6) ||
           TRY_ODD(5) || TRY_SMALL(4) || TRY_ODD(3) || TRY_SMALL(2) || TRY_SMALL(1))
        continue;
}
#else
INLINE void dispatch_tile(const hone_call *call, const Work *work, int64_t tile, const int vectors,
                          int64_t columns) {
    int64_t row = tile_first_row(call, tile);
    if (TALL_TILES > 0 && tile < TALL_TILES)
        compute_tile(call, work, row, SHORT_TILE + 1, vectors, columns);
    else
        compute_tile(call, work, row, SHORT_TILE, vectors, columns);
}
#endif

#endif
