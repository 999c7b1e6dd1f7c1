/* Bias, residual and activation, applied to finished sums on their way to the output. */
#ifndef HONE_EPILOGUE_H
#define HONE_EPILOGUE_H

#include "hone_kernel.h"

/* An activation of dozens of instructions would be repeated for every register of a tile, and push
 * the sums out of them. It runs instead as a short loop over the stored tile, which is in L1. */
#define LONG_ACTIVATION (ACT != ACT_NONE && ACT != ACT_RELU && ACT != ACT_RELU6)

typedef struct {
    float *y;
    const float *bias, *residual;
} Output;

INLINE Output output_of(const hone_call *call) {
    Output output = {.y = OPERAND(Y)};
#if BIAS
    output.bias = OPERAND(BIAS);
#endif
#if RESIDUAL
    output.residual = OPERAND(RESIDUAL);
#endif
    return output;
}

/* In all of these, `count` is the floats left in the row. This one readies the output for a vector
 * of channels, which takes nothing where they are not requantised. */
INLINE Output output_for(Output output, int64_t channel, int64_t count) {
    return output;
}

INLINE vec output_bias(Output output, int64_t channel, int64_t count) {
    return BIAS && count > 0 ? vec_load_part(output.bias + channel, count) : vec_splat(0);
}

INLINE void output_finish(Output output, int64_t at, vec sum, int64_t count) {
    if (RESIDUAL == RESIDUAL_BEFORE)
        sum += vec_load_part(output.residual + at, count);
    sum = ACTIVATE(sum);
    if (RESIDUAL == RESIDUAL_AFTER)
        sum += vec_load_part(output.residual + at, count);
    vec_store_part(output.y + at, sum, count);
}

/* A tile calls output_store for each of its vectors, and then output_settle. */
INLINE void output_store(Output output, int64_t at, vec sum, int64_t count) {
    if (LONG_ACTIVATION)
        vec_store_part(output.y + at, sum, count);
    else
        output_finish(output, at, sum, count);
}

static __attribute__((noinline, unused)) void output_activate(float *y, const float *residual,
                                                              int64_t at, int64_t rows,
                                                              int64_t stride, int64_t count) {
    Output output = {.y = y, .residual = residual};
    for (; rows > 0; rows--, at += stride) {
        int64_t j = 0;
        for (; j + 2 * LANES <= count; j += 2 * LANES) {
            vec first = vec_load(y + at + j), second = vec_load(y + at + j + LANES);
            output_finish(output, at + j, first, LANES);
            output_finish(output, at + j + LANES, second, LANES);
        }
        for (; j < count; j += LANES)
            output_finish(output, at + j, vec_load_part(y + at + j, count - j), count - j);
    }
}

INLINE void output_settle(Output output, int64_t at, int64_t rows, int64_t stride, int64_t count) {
    if (LONG_ACTIVATION)
        output_activate(output.y, output.residual, at, rows, stride, count);
}

#endif
