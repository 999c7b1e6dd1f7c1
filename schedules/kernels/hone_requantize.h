/* From exact sums to the output of an 8-bit workload, as operators/builtin.h defines it. It offers
 * what hone_epilogue.h does for floats. */
#ifndef HONE_REQUANTIZE_H
#define HONE_REQUANTIZE_H

#include "hone_integer.h"
#include "hone_quant.h"

#define OUT_BYTES (OUT == OUT_SAME)
#define OUT_SUMS (OUT == OUT_I32)

typedef struct {
    void *y;
    const float *scales, *biases;
    const void *residual;
    float quant[QUANT_COUNT];
    int32_t x_zero, y_zero;
    vec scale, bias; /* of the channels in hand */
} Output;

/* NaN gives `least`. */
INLINE float held_within(float value, float least, float most) {
    return value > least ? LESSER(value, most) : least;
}

INLINE int32_t zero_point(float value) {
    return (int32_t)held_within(value, ELEMENT_LEAST, ELEMENT_LEAST + UINT8_MAX);
}

INLINE Output output_of(const hone_call *call) {
    Output output = {.y = call->tensors[OPERAND_Y]};
    float *quant = output.quant;
    copy_floats(quant, OPERAND(QUANT), QUANT_COUNT);
    output.x_zero = zero_point(quant[QUANT_X_ZERO]);
    output.y_zero = zero_point(quant[QUANT_Y_ZERO]);
    float least = (float)(ELEMENT_LEAST - output.y_zero);
    for (int bound = QUANT_LOW; OUT_BYTES && bound <= QUANT_HIGH; bound++)
        quant[bound] = held_within(quant[bound], least, least + UINT8_MAX);
#if !OUT_SUMS
    output.scales = OPERAND(SCALE);
#endif
#if BIAS
    output.biases = OPERAND(BIAS);
#endif
#if RESIDUAL
    output.residual = call->tensors[OPERAND_RESIDUAL];
#endif
    return output;
}

INLINE Output output_for(Output output, int64_t channel, int64_t count) {
    if (!OUT_SUMS && count > 0)
        output.scale = vec_load_part(output.scales + channel, count);
    if (BIAS && count > 0)
        output.bias = vec_load_part(output.biases + channel, count);
    return output;
}

/* The bias comes after the scale, so sums start from nothing. */
INLINE vec output_bias(Output output, int64_t channel, int64_t count) {
    return vec_splat(0);
}

/* A sum with this is rounded to a whole number, ties to even, which is in its low bits. */
#define ROUNDER 0x1.8p23F

/* `sum` holds whole numbers. */
INLINE void output_store(Output output, int64_t at, vec sum, int64_t count) {
    const float *quant = output.quant;
    if (OUT_SUMS) {
        vec_store_part((float *)output.y + at, (vec) __builtin_convertvector(sum, ivec), count);
        return;
    }
    vec u = BIAS ? sum * output.scale + output.bias : sum * output.scale;
    if (RESIDUAL == RESIDUAL_AFTER)
        u = (vec_clamp(u, quant[QUANT_SUM_LOW], quant[QUANT_SUM_HIGH]) + ROUNDER - ROUNDER) *
            quant[QUANT_SUM_SCALE];
    if (RESIDUAL == RESIDUAL_REAL)
        u += vec_load_part((const float *)output.residual + at, count);
    else if (RESIDUAL)
        u += (vec_from_integers(elements_load((const Element *)output.residual + at, count)) -
              quant[QUANT_RESIDUAL_ZERO]) *
             quant[QUANT_RESIDUAL_SCALE];
    u = vec_clamp(u, quant[QUANT_LOW], quant[QUANT_HIGH]);
    if (OUT_BYTES)
        elements_store((Element *)output.y + at, (ivec)((uvec)(u + ROUNDER) + output.y_zero),
                       count);
    else
        vec_store_part((float *)output.y + at, u, count);
}

INLINE void output_store_sums(Output output, int64_t at, ivec sum, int64_t count) {
    if (OUT_SUMS)
        vec_store_part((float *)output.y + at, (vec)sum, count);
    else
        output_store(output, at, vec_from_integers(sum), count);
}

/* An activation runs over the stored tile, for the reason that hone_epilogue.h gives. */
static __attribute__((noinline, unused)) void output_activate(float *y, int64_t rows,
                                                              int64_t stride, int64_t count) {
    for (; rows > 0; rows--, y += stride) {
        int64_t j = 0;
        for (; j + LANES <= count; j += LANES)
            vec_store(y + j, ACTIVATE(vec_load(y + j)));
        if (j < count)
            vec_store_part(y + j, ACTIVATE(vec_load_part(y + j, count - j)), count - j);
    }
}

INLINE void output_settle(Output output, int64_t at, int64_t rows, int64_t stride, int64_t count) {
    if (ACT != ACT_NONE)
        output_activate((float *)output.y + at, rows, stride, count);
}

#endif
