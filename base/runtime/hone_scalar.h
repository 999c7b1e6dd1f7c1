/* The scalar operations of generated loops that C lacks. Those on floats have no branches and no
 * calls, so that a compiler vectorises the loops around them. */
#ifndef HONE_SCALAR_H
#define HONE_SCALAR_H

#include "hone_half.h"

#define HONE_INLINE static inline __attribute__((always_inline))

#include "hone_division.h"

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

HONE_INLINE int64_t hone_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

HONE_INLINE int64_t hone_clamp(int64_t x, int64_t low, int64_t high) {
    return x < low ? low : hone_min(x, high);
}

/* a * b + c. Loops are built without contraction, which would move the ties of an index. */
HONE_INLINE float hone_fma(float a, float b, float c) {
#if defined(__FMA__) || defined(__aarch64__)
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

HONE_INLINE float hone_power_of_two(int32_t exponent) {
    return (hone_float_bits){.bits = (uint32_t)(exponent + 127) << 23}.value;
}

/* (e^r - 1) / r by its series, for |r| up to ln(2) / 2. */
HONE_INLINE float hone_exp_series(float r) {
    float sum = hone_fma(r, 1.0F / 5040, 1.0F / 720);
    sum = hone_fma(sum, r, 1.0F / 120);
    sum = hone_fma(sum, r, 1.0F / 24);
    sum = hone_fma(sum, r, 1.0F / 6);
    sum = hone_fma(sum, r, 0.5F);
    return hone_fma(sum, r, 1);
}

/* e^x = 2^n e^r. The power is applied in two halves, so that it overflows and underflows as the
 * result should. */
HONE_INLINE float hone_expf(float x) {
    const float ROUNDER = 0x1.8p23F; /* a sum with this has its integer part in its low bits */
    const float LN2_HIGH = 0x1.62e4p-1F, LN2_LOW = 0x1.7f7d1cp-20F;
    /* Far below, the work is done on 0: underflow is slow, and masked scores go there in bulk. */
    float inside = x > 89 ? 89 : x < -104 ? 0 : x;
    hone_float_bits shifted = {.value = hone_fma(inside, 1.44269504F, ROUNDER)};
    float whole = shifted.value - ROUNDER;
    int32_t n = (int32_t)(shifted.bits - (hone_float_bits){.value = ROUNDER}.bits);
    float r = hone_fma(whole, -LN2_LOW, hone_fma(whole, -LN2_HIGH, inside));
    float result = hone_fma(hone_exp_series(r), r, 1) * hone_power_of_two(n >> 1) *
                   hone_power_of_two(n - (n >> 1));
    return x < -104 ? 0 : result;
}

HONE_INLINE float hone_sigmoidf(float x) {
    return 1 / (1 + hone_expf(-x));
}

/* tanh(x) = m / (m + 2) with m = e^2x - 1, which the series gives without cancellation near 0. */
HONE_INLINE float hone_tanhf(float x) {
    float size = __builtin_fabsf(x);
    float twice = size > 10 ? 20 : 2 * size;
    float near = twice * hone_exp_series(twice), far = hone_expf(twice) - 1;
    float m = twice < 0.35F ? near : far;
    return __builtin_copysignf(m / (m + 2), x);
}

/* The fits of hone_lanes_real.h: erf(x) / x - 1 up to 1, and then the fourth root of 1 - erf(x). */
HONE_INLINE float hone_erff(float x) {
    float size = __builtin_fabsf(x) > 4 ? 4 : __builtin_fabsf(x);
    float square = size * size, past = size - 1;
    float near = hone_fma(square, 7.806903e-05F, -0.0007997853F);
    near = hone_fma(near, square, 0.005187162F);
    near = hone_fma(near, square, -0.026853347F);
    near = hone_fma(near, square, 0.11283579F);
    near = hone_fma(near, square, -0.37612626F);
    near = hone_fma(hone_fma(near, square, 0.12837917F), size, size);
    float root = hone_fma(past, -0.00019188135F, 0.0020178768F);
    root = hone_fma(root, past, -0.006576306F);
    root = hone_fma(root, past, -0.0028432824F);
    root = hone_fma(root, past, 0.050440997F);
    root = hone_fma(root, past, 0.004395346F);
    root = hone_fma(root, past, -0.4154904F);
    root = hone_fma(root, past, 0.62976956F);
    float far = hone_fma(-root * root, root * root, 1);
    return __builtin_copysignf(size < 1 ? near : far, x);
}

#endif
