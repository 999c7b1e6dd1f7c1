/* Maximum and average pooling, TILE_VECTORS vectors of channels at a time. Only average pooling
 * has the size COUNT_PAD. */
#include "hone_kernel.h"

#define WIDTH (TILE_VECTORS * LANES)
#define ROW_BLOCKS CEIL_DIV(N *OUT_H, BLOCK_ROWS)

#ifdef COUNT_PAD
#define START 0.0F
#define COMBINE(total, value) ((total) + (value))
#define FINISH(total, cells) ((total) * (1.0F / (COUNT_PAD ? KERNEL_H * KERNEL_W : (cells))))
#else
#define START (-__builtin_inff())
#define COMBINE(total, value) vec_max_or_nan(total, value)
#define FINISH(total, cells) (total)
#endif

/* The cells of a window along one axis that lie inside the image. */
INLINE Range cells_inside(int64_t start, int64_t cells, int64_t dilation, int64_t size) {
    int64_t begin = start < 0 ? CEIL_DIV(-start, dilation) : 0;
    int64_t end = start < size ? LESSER(CEIL_DIV(size - start, dilation), cells) : 0;
    return (Range){begin, GREATER(begin, end)};
}

INLINE void pooling_channels(const hone_call *call, int64_t corner, Range down, Range across,
                             float *y, const int count) {
    vec totals[TILE_VECTORS];
    UNROLLED
    for (int j = 0; j * LANES < count; j++)
        totals[j] = vec_splat(START);
    for (int64_t row = down.begin; row < down.end; row++) {
        for (int64_t cell = across.begin; cell < across.end; cell++) {
            const float *x = OPERAND(X) + (corner + (row * DILATION_H * W + cell * DILATION_W) * C);
            UNROLLED
            for (int j = 0; j * LANES < count; j++)
                totals[j] = COMBINE(totals[j], vec_load_part(x + j * LANES, count - j * LANES));
        }
    }
    UNROLLED
    for (int j = 0; j * LANES < count; j++)
        vec_store_part(y + j * LANES,
                       FINISH(totals[j], (down.end - down.begin) * (across.end - across.begin)),
                       count - j * LANES);
}

static void pooling_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    Range rows = range_part(N * OUT_H, ROW_BLOCKS, index);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t top = row % OUT_H * STRIDE_H - PAD_TOP;
        Range down = cells_inside(top, KERNEL_H, DILATION_H, H);
        for (int64_t column = 0; column < OUT_W; column++) {
            int64_t left = column * STRIDE_W - PAD_LEFT;
            Range across = cells_inside(left, KERNEL_W, DILATION_W, W);
            int64_t corner = ((row / OUT_H * H + top) * W + left) * C;
            float *y = OPERAND(Y) + (row * OUT_W + column) * C;
            int64_t channel = 0;
            for (; channel + WIDTH <= C; channel += WIDTH)
                pooling_channels(call, corner + channel, down, across, y + channel, WIDTH);
            if (C % WIDTH)
                pooling_channels(call, corner + channel, down, across, y + channel, C % WIDTH);
        }
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, ROW_BLOCKS, pooling_chunk, call);
}
