/* Winograd's arithmetic for f32 workloads. */
#ifndef HONE_WINOGRAD_FLOATS_H
#define HONE_WINOGRAD_FLOATS_H

#include "hone_epilogue.h"

#define NEAR ((float)hone_winograd_point(PACKING, 1))
#define FAR ((float)hone_winograd_point(PACKING, 3))
#define NEAR_FAR_SQUARED 1
#define LAST_FACTOR 1
#define DEPTH (KERNEL_D * C)
#define INPUT_LANES LANES

typedef float Element, Factor;
typedef vec Inputs, Sums;

#define inputs_load vec_load_part
#define DECLARE_PADDING(name) static const float name[C] = {0}

/* What each output of these channels lacks: here, the bias. */
INLINE Sums sums_start(const hone_call *call, Output output, int64_t channel, int64_t count) {
    return output_bias(output, channel, count);
}

INLINE void sums_store(Output output, int64_t at, Sums sum, Sums start, int64_t count) {
    output_store(output, at, BIAS ? sum + start : sum, count);
}

#endif
