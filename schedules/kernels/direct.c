/* Any convolution as a matrix product that is never materialised: a row is an output pixel, and its
 * terms are runs of floats in the image. Cells in the padding read a run of zeros, and are skipped
 * where the whole tile's do. With PACK_X the image is padded first, which joins the cells of each
 * kernel row into one run: the better way when channels are few. Where whole windows are small,
 * as in a network's first layer, only those that touch the padding are copied, as they are met.
 * A volume is always read in place. */
#include "hone_depth.h"

#define CHANNELS (C / GROUPS)
#define PADDED (PAD_TOP || PAD_LEFT || PAD_BOTTOM || PAD_RIGHT || PAD_FRONT || PAD_BACK)
#define CELLS_TOUCH (!VOLUME && GROUPS == 1 && DILATION_W == 1)
#define SMALL_WINDOWS (CELLS_TOUCH && KERNEL_H * KERNEL_W * C <= 256)
#define COPIES (PACK_X && PADDED && !SMALL_WINDOWS)
#define PATCHES (PACK_X && PADDED && SMALL_WINDOWS)
#define CHECKS (!PACK_X && PADDED)
#define RUN_CELLS (!CHECKS && CELLS_TOUCH ? KERNEL_W : 1)
#define RUN (RUN_CELLS * CHANNELS)
#define IMAGE_H (COPIES ? H + PAD_TOP + PAD_BOTTOM : H)
#define IMAGE_W (COPIES ? W + PAD_LEFT + PAD_RIGHT : W)

#define ROWS (N * OUT_D * OUT_H * OUT_W)
#define USUAL_ROWS CEIL_DIV(USUAL_N *USUAL_D *USUAL_H *USUAL_W, STRIDE_D *STRIDE_H *STRIDE_W)
#define FREE_ROWS (FREE_IMAGE || FREE_D)
#define BATCHES GROUPS
#define COLUMNS (F / GROUPS)
#define FREE_COLUMNS 0
#define DEPTH (KERNEL_H * KERNEL_W * KERNEL_D * CHANNELS)
#define WHOLE_RUNS (RUN <= 128)
#define DEPTH_GRAIN (WHOLE_RUNS ? RUN : 8)
#define Y_STRIDE F
#define Y_BATCH_STRIDE COLUMNS
#define BIAS_BATCH_STRIDE COLUMNS
#include "hone_product.h"

static const float ZEROS[CHECKS ? RUN : 1] __attribute__((aligned(LINE_BYTES))) = {0};

INLINE Sources block_sources(const hone_call *call, const Block *block) {
    const float *image = COPIES ? call->scratch : OPERAND(X);
    return packed_sources(call, block, image + block->batch * CHANNELS);
}

/* The top left cells of a tile's windows, which may lie in the padding. */
typedef struct {
    int64_t offset[TILE_ROWS], front[TILE_ROWS], down[TILE_ROWS], across[TILE_ROWS];
    bool inside; /* no window touches the padding */
} Corners;

INLINE void find_corners(const hone_call *call, Corners *corners, uint64_t pixel, const int rows) {
    int64_t x = pixel % OUT_W, y = pixel / OUT_W % OUT_H, image = pixel / OUT_W / OUT_H;
    corners->inside = true;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        int64_t down = y * STRIDE_H - (COPIES ? 0 : PAD_TOP);
        int64_t across = x * STRIDE_W - (COPIES ? 0 : PAD_LEFT);
        int64_t front = front_of(call, image);
        corners->front[i] = front;
        corners->inside &= tap_is_real(call, front, 0) && tap_is_real(call, front, KERNEL_D - 1);
        corners->offset[i] =
            ((plane_under(call, image, 0) * IMAGE_H + down) * IMAGE_W + across) * C;
        corners->down[i] = down;
        corners->across[i] = across;
        corners->inside &= down >= 0 && down + (KERNEL_H - 1) * DILATION_H < H && across >= 0 &&
                           across + (KERNEL_W - 1) * DILATION_W < W;
        if (++x == OUT_W) {
            x = 0;
            image += ++y == OUT_H;
            y = y == OUT_H ? 0 : y;
        }
    }
}

/* Writes out the windows of a tile, each as one row of terms. */
static __attribute__((noinline, unused)) void
copy_windows(const hone_call *call, const Corners *corners, int rows, float *to) {
    for (int i = 0; i < rows; i++) {
        int64_t left = corners->across[i];
        for (int64_t down = 0; down < KERNEL_H; down++, to += KERNEL_W * C) {
            int64_t at = corners->offset[i] + down * DILATION_H * W * C;
            bool real = within(corners->down[i] + down * DILATION_H, H);
            if (real && left >= 0 && left + KERNEL_W <= W) {
                copy_floats(to, OPERAND(X) + at, KERNEL_W * C);
                continue;
            }
            zero_floats(to, KERNEL_W * C);
            for (int64_t across = 0; real && across < KERNEL_W; across++)
                if (within(left + across, W))
                    copy_floats(to + across * C, OPERAND(X) + (at + across * C), C);
        }
    }
}

/* Points at term `skip` of a run, for each row. False if they are all zeros. */
INLINE bool find_run(const hone_call *call, const float *image, const Corners *corners,
                     uint64_t run, int64_t skip, const float **x, const int rows) {
    int64_t tap = run % KERNEL_D;
    int64_t down = run / KERNEL_D * RUN_CELLS / KERNEL_W * DILATION_H;
    int64_t across = run / KERNEL_D * RUN_CELLS % KERNEL_W * DILATION_W;
    int64_t offset = ((tap * DILATION_D * IMAGE_H + down) * IMAGE_W + across) * C + skip;
    if (PATCHES && !corners->inside) {
        UNROLLED
        for (int i = 0; i < rows; i++)
            x[i] = image + i * DEPTH + run * RUN + skip;
        return true;
    }
    if (!CHECKS || corners->inside) {
        UNROLLED
        for (int i = 0; i < rows; i++)
            x[i] = image + (corners->offset[i] + offset);
        return true;
    }
    bool any = false;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        bool real = within(corners->down[i] + down, H) && within(corners->across[i] + across, W) &&
                    tap_is_real(call, corners->front[i], tap);
        x[i] = real ? image + (corners->offset[i] + offset) : ZEROS;
        any |= real;
    }
    return any;
}

/* Short runs leave little time to find each row's. A tile that lies along one row of the output and
 * clear of the padding, as most do, needs one address; false for any other. */
INLINE bool accumulate_in_line(const hone_call *call, const Work *work, Tile *tile, uint64_t pixel,
                               const int rows, const int vectors) {
    int64_t left = (int64_t)(pixel % OUT_W) * STRIDE_W - PAD_LEFT;
    int64_t top = (int64_t)(pixel / OUT_W % OUT_H) * STRIDE_H - PAD_TOP;
    if (left < 0 || left + (rows - 1) * STRIDE_W + KERNEL_W > W || top < 0 ||
        top + (KERNEL_H - 1) * DILATION_H >= H)
        return false;
    const float *image = OPERAND(X) + ((pixel / OUT_W / OUT_H * H + top) * W + left) * C;
    const float *w = work->sources.w;
    ROLLED
    for (int64_t down = 0; down < KERNEL_H; down++, w += RUN * PANEL_WIDTH) {
        const float *x[TILE_ROWS];
        const float *start = image + down * DILATION_H * W * C;
        UNROLLED
        for (int k = 0; k < LESSER(RUN, MOST_UNROLLED); k++) {
            __asm__ volatile(
                ""
                : "+r"(start)); /* or the elements that windows share would be kept in registers */
            UNROLLED
            for (int i = 0; i < rows; i++)
                x[i] = start + i * STRIDE_W * C;
            tile_step(tile, rows, vectors, x, k, w + k * PANEL_WIDTH);
        }
    }
    return true;
}

INLINE void accumulate(const hone_call *call, const Work *work, Tile *tile, int64_t row,
                       const int rows, const int vectors) {
    if (SMALL_WINDOWS && !CHECKS && RUN <= MOST_UNROLLED && DEPTH_STEP >= DEPTH &&
        accumulate_in_line(call, work, tile, row, rows, vectors))
        return;
    Corners corners;
    find_corners(call, &corners, row, rows);
    float windows[PATCHES ? TILE_ROWS * DEPTH : 1];
    const float *image = work->sources.x;
    if (PATCHES && !corners.inside) {
        copy_windows(call, &corners, rows, windows);
        image = windows;
    }
    Ahead ahead = work->ahead;
    const float *w = work->sources.w;
    uint64_t k = work->depth.begin, end = work->depth.end;
    ROLLED
    for (uint64_t run = k / RUN; k < end; run++) {
        int64_t skip = WHOLE_RUNS ? 0 : k - run * RUN;
        int64_t depth = WHOLE_RUNS ? RUN : LESSER(RUN - skip, (int64_t)(end - k));
        const float *x[TILE_ROWS];
        if (find_run(call, image, &corners, run, skip, x, rows))
            tile_multiply(tile, rows, vectors, x, w, PANEL_WIDTH, depth, RUN % UNROLL == 0, &ahead);
        k += depth;
        w += depth * PANEL_WIDTH;
    }
}

enum { PAD_CHUNK_ROWS = 8 };

static void pad_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    int64_t end = LESSER((index + 1) * PAD_CHUNK_ROWS, N * IMAGE_H);
    for (int64_t row = index * PAD_CHUNK_ROWS; row < end; row++) {
        float *to = (float *)call->scratch + row * IMAGE_W * C;
        int64_t down = row % IMAGE_H - PAD_TOP;
        if (!within(down, H)) {
            zero_floats(to, IMAGE_W * C);
            continue;
        }
        zero_floats(to, PAD_LEFT * C);
        copy_floats(to + PAD_LEFT * C, OPERAND(X) + (row / IMAGE_H * H + down) * W * C, W * C);
        zero_floats(to + (PAD_LEFT + W) * C, PAD_RIGHT * C);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return COPIES ? N * IMAGE_H * IMAGE_W * C * sizeof(float) : 0;
}

void KERNEL(run)(const hone_call *call) {
    if (COPIES)
        hone_parallel_for(call->team, CEIL_DIV(N * IMAGE_H, PAD_CHUNK_ROWS), pad_chunk, call);
    product_run(call);
}
