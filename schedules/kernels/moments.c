/* The mean and variance of each channel, in one pass. A few rows at a time are centred on their own
 * mean and then merged into the totals (Chan, Golub and LeVeque), so no large squares cancel. */
#include "hone_kernel.h"

#define ROW_BLOCKS CEIL_DIV(M, BLOCK_ROWS)
#define WIDTH ROUND_UP(C, LINE_FLOATS)

enum { STEP = 8 };

/* Of one block of rows. The mean is counted from an origin near it, which keeps its small changes.
 */
typedef struct {
    float origin[WIDTH], mean[WIDTH], squares[WIDTH];
} Part;

INLINE vec mean_of(const vec *x, const int rows) {
    return rows == 1 ? x[0]
                     : (((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))) *
                           (1.0F / STEP);
}

INLINE void merge_channels(Part *part, const float *from, int64_t seen, const int rows,
                           int64_t channel, int64_t count) {
    vec x[STEP], squares = {0};
    UNROLLED
    for (int i = 0; i < rows; i++)
        x[i] = vec_load_part(from + i * C + channel, count);
    if (seen == 0)
        vec_store(part->origin + channel, mean_of(x, rows));
    UNROLLED
    for (int i = 0; i < rows; i++)
        x[i] -= vec_load(part->origin + channel);
    vec mean = mean_of(x, rows), before = vec_load(part->mean + channel);
    UNROLLED
    for (int i = 0; i < rows; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    vec shift = (mean - before) * ((float)rows / (float)(seen + rows));
    squares += shift * (float)seen * (mean - before);
    vec_store(part->mean + channel, before + shift);
    vec_store(part->squares + channel, vec_load(part->squares + channel) + squares);
}

INLINE void merge_rows(Part *part, const float *x, int64_t seen, const int rows) {
    ROLLED
    for (int64_t channel = 0; channel + LANES <= C; channel += LANES)
        merge_channels(part, x + seen * C, seen, rows, channel, LANES);
    if (C % LANES)
        merge_channels(part, x + seen * C, seen, rows, C - C % LANES, C % LANES);
}

static void moments_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    Range rows = range_part(M, ROW_BLOCKS, index % ROW_BLOCKS);
    const float *x = OPERAND(X) + (index / ROW_BLOCKS * M + rows.begin) * C;
    Part *part = (Part *)call->scratch + index;
    __builtin_memset(part, 0, sizeof *part);
    int64_t seen = 0;
    for (; seen + STEP <= rows.end - rows.begin; seen += STEP)
        merge_rows(part, x, seen, STEP);
    for (; seen < rows.end - rows.begin; seen++)
        merge_rows(part, x, seen, 1);
}

/* One line of channels of one image, in double precision. */
static void total_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    const int64_t image = index * LINE_FLOATS / WIDTH, first = index * LINE_FLOATS % WIDTH;
    const Part *part = (const Part *)call->scratch + image * ROW_BLOCKS;
    double mean[LINE_FLOATS] = {0}, squares[LINE_FLOATS] = {0};
    for (int64_t block = 0; block < ROW_BLOCKS; block++, part++) {
        Range rows = range_part(M, ROW_BLOCKS, block);
        double share = (double)(rows.end - rows.begin) / (double)rows.end;
        for (int j = 0; j < LINE_FLOATS; j++) {
            double apart = (double)part->origin[first + j] + part->mean[first + j] - mean[j];
            mean[j] += apart * share;
            squares[j] += part->squares[first + j] + apart * apart * share * (double)rows.begin;
        }
    }
    float *y = OPERAND(Y) + image * 2 * C + first;
    for (int64_t j = 0; j < LESSER(LINE_FLOATS, C - first); j++) {
        y[j] = (float)(squares[j] == squares[j] ? mean[j] : squares[j]);
        y[C + j] = (float)(squares[j] / (double)M);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return N * ROW_BLOCKS * sizeof(Part);
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, N * ROW_BLOCKS, moments_chunk, call);
    hone_parallel_for(call->team, N * WIDTH / LINE_FLOATS, total_chunk, call);
}
