/* Softmax along rows, in three passes that find each row in the cache. */
#include "hone_softmax.h"

#define ROW_BLOCKS CEIL_DIV(M, BLOCK_ROWS)

static void softmax_chunk(const void *context, int64_t index, int thread) {
    const hone_call *call = context;
    Range rows = range_part(M, ROW_BLOCKS, index);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        const float *x = OPERAND(X) + row * N;
        float *y = OPERAND(Y) + row * N;
        float factor = 1 / row_exponentials(x, y, N, row_largest(x, N));
        int64_t j = 0;
        for (; j + LANES <= N; j += LANES)
            vec_store(y + j, vec_load(y + j) * factor);
        vec_store_part(y + j, vec_load_part(y + j, N % LANES) * factor, N % LANES);
    }
}

size_t KERNEL(scratch_bytes)(const hone_call *call) {
    return 0;
}

void KERNEL(run)(const hone_call *call) {
    hone_parallel_for(call->team, ROW_BLOCKS, softmax_chunk, call);
}
