/* Layer normalisation. The variance is summed round the mean, in a pass of its own, because the
 * one-pass formula loses it where the mean is large. RMS norm takes the mean as 0. */
#include "hone_arguments.h"
#include "hone_kernel.h"

#define ROW_BLOCKS CEIL_DIV(M, BLOCK_ROWS)

enum { CHAINS = 4 }; /* of additions, which overlap */

INLINE vec deviation(vec x, float centre, const bool squared) {
    return squared ? (x - centre) * (x - centre) : x;
}

INLINE float row_mean(const float *x, int64_t count, float centre, const bool squared) {
    vec sums[CHAINS] = {{0}};
    int64_t j = 0;
    for (; j + CHAINS * LANES <= count; j += CHAINS * LANES) {
        UNROLLED
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] += deviation(vec_load(x + j + chain * LANES), centre, squared);
    }
    for (; j < count; j += LANES)
        sums[0] +=
            vec_select(vec_first_lanes((int)(count - j)),
                       deviation(vec_load_part(x + j, count - j), centre, squared), (vec){0});
    return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3])) / (float)count;
}

INLINE void normalise(const hone_call *call, int64_t at, int64_t column, float mean, float factor,
                      int64_t count) {
    vec centred = (vec_load_part(OPERAND(X) + at + column, count) - mean) * factor;
    vec_store_part(OPERAND(Y) + at + column,
                   centred * vec_load_part(OPERAND(SCALE) + column, count) +
                       vec_load_part(OPERAND(BIAS) + column, count),
                   count);
}

static void layer_norm_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    float epsilon = call->arguments ? call->arguments->real : DEFAULT_EPSILON;
    Range rows = range_part(M, ROW_BLOCKS, index);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = OPERAND(X) + row * N;
        float mean = RMS ? 0 : row_mean(x, N, 0, false);
        float factor = 1 / __builtin_sqrtf(row_mean(x, N, mean, true) + epsilon);
        int64_t column = 0;
        for (; column + LANES <= N; column += LANES)
            normalise(call, row * N, column, mean, factor, LANES);
        normalise(call, row * N, column, mean, factor, N % LANES);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, ROW_BLOCKS, layer_norm_chunk, call);
}
