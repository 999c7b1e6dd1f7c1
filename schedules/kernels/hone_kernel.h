/* What every template starts from. The file that includes a template defines:
 *
 *     KERNEL(name)       name with the kernel's prefix
 *     M, KERNEL_H, ...   the workload's sizes; FREE_M is 1 where M reads `call`, and then USUAL_M
 *                        is the size that was tuned for
 *     OPERAND_X, ...     positions in call->tensors
 *     TILE_ROWS, ...     the knobs; while tuning, the run-time ones read `call`
 *     ACTIVATE(v)        the activation, and PACKING if the weights come packed */
#ifndef HONE_KERNEL_H
#define HONE_KERNEL_H

#include "hone_call.h"
#include "hone_math.h"
#include "hone_names.h"

#include <stdbool.h>

/* Sizes are macros that may or may not read the call. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"

#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* Rows that lie an odd number of cache lines apart fall in different sets. */
#define ODD_LINES(floats) ((CEIL_DIV(floats, LINE_FLOATS) | 1) * LINE_FLOATS)
#define THREADS hone_team_size(call->team)
#define OPERAND(name) ((float *)call->tensors[OPERAND_##name])

/* For convolutions and pooling. */
#define OUT_H ((H + PAD_TOP + PAD_BOTTOM - (KERNEL_H - 1) * DILATION_H - 1) / STRIDE_H + 1)
#define OUT_W ((W + PAD_LEFT + PAD_RIGHT - (KERNEL_W - 1) * DILATION_W - 1) / STRIDE_W + 1)
#define FREE_IMAGE (FREE_N || FREE_H || FREE_W)

typedef struct {
    int64_t begin, end;
} Range;

/* One of `parts` nearly equal parts of 0..total. */
INLINE Range range_part(int64_t total, int64_t parts, int64_t part) {
    return (Range){total * part / parts, total * (part + 1) / parts};
}

INLINE bool within(int64_t index, int64_t size) {
    return (uint64_t)index < (uint64_t)size;
}

/* The address need not lie in any buffer, so it is never formed as a pointer into one. */
INLINE void prefetch_bytes(const void *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + offset));
}

INLINE void prefetch(const float *base, int64_t offset) {
    prefetch_bytes(base, offset * (int64_t)sizeof(float));
}

INLINE void copy_floats(float *to, const float *from, int64_t count) {
    __builtin_memcpy(to, from, count * sizeof(float));
}

INLINE void zero_floats(float *to, int64_t count) {
    __builtin_memset(to, 0, count * sizeof(float));
}

void KERNEL(run)(const hone_call *call);
size_t KERNEL(scratch_bytes)(const hone_call *call);

#ifdef PACKING
#include "hone_pack.h"

size_t KERNEL(packed_bytes)(void);
size_t KERNEL(packed_bytes)(void) {
    return hone_packed_bytes(PACKING);
}

#ifndef PREPACKED
void KERNEL(pack)(const void *weights, void *packed);
void KERNEL(pack)(const void *weights, void *packed) {
    hone_pack(PACKING, weights, packed);
}
#endif
#endif

#endif
