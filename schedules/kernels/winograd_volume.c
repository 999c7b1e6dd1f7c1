/* A 3-D convolution by Winograd's method within each plane, and directly along the depth.
 *
 * A chunk is one block of patches of one output plane, and chunks go through the depth. A thread
 * keeps that block of the last KERNEL_D input planes transformed, so each is transformed once. */
#define ROWS (PATCHES_H * PATCHES_W)
#define USUAL_ROWS (CEIL_DIV(USUAL_H, SIDE) * CEIL_DIV(USUAL_W, SIDE))
#define FREE_ROWS (FREE_H || FREE_W)
#define GAINS ((float *)call->scratch) /* each channel's, over all its taps */
#include "hone_winograd.h"

#define GAIN_FLOATS ROUND_UP(C, LINE_FLOATS)
/* A slot has a line that says which block of which plane it holds, the transformed patches, and
 * whether each has an outlier. */
#define SLOT_FLOATS (LINE_FLOATS + PLANES * INPUT_PLANE + ROUND_UP(BLOCK_ROWS, LINE_FLOATS))
#define THREAD_FLOATS (KERNEL_D * SLOT_FLOATS + SUMS_FLOATS)

/* The taps that are not in the padding. */
typedef struct {
    Range real;
    const float *inputs[KERNEL_D];
} Taps;

struct Work {
    const Taps *taps;
    int64_t point;
    const float *w;
    float *sums;
    int64_t first_row;
    Ahead ahead;
};

INLINE void compute_tile(const hone_call *call, const Work *work, int64_t row, const int rows,
                         const int vectors, int64_t columns) {
    Tile tile;
    Ahead ahead = work->ahead;
    row -= work->first_row;
    tile_zero(&tile, rows, vectors);
    ROLLED
    for (int64_t tap = work->taps->real.begin; tap < work->taps->real.end; tap++)
        tile_multiply_rows(&tile, rows, vectors,
                           work->taps->inputs[tap] + work->point * INPUT_PLANE + row * INPUT_STRIDE,
                           INPUT_STRIDE, work->w + tap * C * PANEL_WIDTH, PANEL_WIDTH, C,
                           C % UNROLL == 0, &ahead);
    tile_store(&tile, rows, vectors, work->sums + row * SUMS_STRIDE, SUMS_STRIDE, columns);
}

INLINE void fetch_pixels(const float *tensor, int64_t first, const int64_t channels) {
    for (int64_t at = 0; at < SIDE * channels; at += LINE_FLOATS)
        __builtin_prefetch(
            (const void *)((uintptr_t)tensor + (first * channels + at) * sizeof(float)), 0, 2);
}

/* The transforms would wait on memory while the products leave it idle. So these fetch what the
 * chunk will write and the next will read, a few lines at a time: each patch has SIDE. */
INLINE void fetch_lines(const hone_call *call, Range *lines, int64_t count) {
    ROLLED
    for (; count > 0 && lines->begin < lines->end; count--, lines->begin++) {
        Patch patch = patch_at(call, (uint64_t)lines->begin / SIDE);
        int64_t down = patch.top + (uint64_t)lines->begin % SIDE;
        int64_t next = plane_under(call, patch.image + 1, KERNEL_D - 1);
        fetch_pixels(OPERAND(X), (next * H + down) * W + patch.left, C);
        fetch_pixels(OPERAND(Y), (patch.image * OUT_H + down) * OUT_W + patch.left, F);
    }
}

static __attribute__((noinline)) void multiply_panel(const hone_call *call, Range tiles,
                                                     int64_t panel, const Taps *taps, float *sums,
                                                     Range *lines) {
    const int tail_vectors = CEIL_DIV(F % PANEL_WIDTH, LANES);
    uint64_t share = ahead_share(tiles.end - tiles.begin);
    for (int64_t point = 0; point < PLANES; point++) {
        Work work = {.taps = taps,
                     .point = point,
                     .w = OPERAND(W) + (panel * PLANES + point) * DEPTH * PANEL_WIDTH,
                     .sums = sums + point * PANEL_WIDTH,
                     .first_row = tile_first_row(call, tiles.begin)};
        for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
            fetch_lines(call, lines, CEIL_DIV(TILE_ROWS * SIDE, PLANES));
            work.ahead =
                ahead_of(PREFETCH, work.w, DEPTH * PANEL_WIDTH, DEPTH, tile - tiles.begin, share);
            if (tail_vectors > 0 && tail_vectors < TILE_VECTORS && panel == PANELS - 1)
                dispatch_tile(call, &work, tile, tail_vectors, tail_vectors * LANES);
            else
                dispatch_tile(call, &work, tile, TILE_VECTORS, PANEL_WIDTH);
        }
    }
}

/* The sums follow a thread's last slot. */
INLINE float *slot_at(const hone_call *call, int thread, int64_t slot) {
    return (float *)call->scratch + GAIN_FLOATS + thread * THREAD_FLOATS + slot * SLOT_FLOATS;
}

INLINE bool *outliers_of(const hone_call *call, const float *inputs) {
    return (bool *)(inputs + PLANES * INPUT_PLANE);
}

/* Transforms these patches of an input plane, unless the thread has them already. */
static const float *transformed(const hone_call *call, int thread, int64_t plane, Range rows) {
    float *slot = slot_at(call, thread, plane % KERNEL_D), *inputs = slot + LINE_FLOATS;
    int64_t *held = (int64_t *)slot, first = plane * ROWS + rows.begin;
    for (int64_t i = 0; *held != first && i < rows.end - rows.begin; i++)
        outliers_of(call, inputs)[i] = transform_patch(call, first + i, inputs + i * INPUT_STRIDE);
    *held = first;
    return inputs;
}

static void volume_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t plane = index / COLUMN_BLOCKS % (N * OUT_D), front = front_of(call, plane);
    Range tiles = range_part(TILES, ROW_BLOCKS, index / COLUMN_BLOCKS / (N * OUT_D));
    Range panels = range_part(PANELS, COLUMN_BLOCKS, index % COLUMN_BLOCKS);
    Range rows = {tile_first_row(call, tiles.begin), tile_first_row(call, tiles.end)};
    Taps taps = {.real = {GREATER(-front, 0), LESSER(D - front, KERNEL_D)}};
    for (int64_t tap = taps.real.begin; tap < taps.real.end; tap++)
        taps.inputs[tap] = transformed(call, thread, plane_under(call, plane, tap), rows);
    float *sums = slot_at(call, thread, KERNEL_D);
    Range lines = {(plane * ROWS + rows.begin) * SIDE,
                   STREAM ? (plane * ROWS + rows.end) * SIDE : 0};
    for (int64_t panel = panels.begin; panel < panels.end; panel++) {
        multiply_panel(call, tiles, panel, &taps, sums, &lines);
        Range columns = {panel * PANEL_WIDTH, LESSER((panel + 1) * PANEL_WIDTH, F)};
        for (int64_t i = 0; i < rows.end - rows.begin; i++) {
            bool direct = false;
            for (int64_t tap = taps.real.begin; tap < taps.real.end; tap++)
                direct |= outliers_of(call, taps.inputs[tap])[i];
            if (direct)
                convolve_patch(call, plane * ROWS + rows.begin + i, columns);
            else
                finish_patch(call, plane * ROWS + rows.begin + i, sums + i * SUMS_STRIDE, columns);
        }
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return (GAIN_FLOATS + THREADS * THREAD_FLOATS) * sizeof(float);
}

void KERNEL(run)(const hone_call *call) {
    zero_floats(GAINS, C);
    for (int64_t term = 0; term < DEPTH; term++)
        GAINS[term % C] += PACKED_GAINS[term] / KERNEL_D;
    for (int slot = 0; slot < THREADS * KERNEL_D; slot++)
        *(int64_t *)slot_at(call, slot / KERNEL_D, slot % KERNEL_D) = -1;
    hone_parallel_for(call->team, ROW_BLOCKS * N * OUT_D * COLUMN_BLOCKS, volume_chunk, call);
}
