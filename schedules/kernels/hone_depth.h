/* The depth of a 3-D convolution, whose volumes are stacks of planes. An image is a volume of one
 * plane, so one kernel can serve both. */
#ifndef HONE_DEPTH_H
#define HONE_DEPTH_H

#include "hone_kernel.h"

#ifdef KERNEL_D
#define VOLUME 1
#else
#define VOLUME 0
#define D 1L
#define FREE_D 0
#define USUAL_D 1L
#define KERNEL_D 1L
#define STRIDE_D 1L
#define DILATION_D 1L
#define PAD_FRONT 0L
#define PAD_BACK 0L
#endif

#define OUT_D ((D + PAD_FRONT + PAD_BACK - (KERNEL_D - 1) * DILATION_D - 1) / STRIDE_D + 1)

/* The depth of the first tap of an output plane, which may lie in the padding. Planes are counted
 * through the whole batch. */
INLINE int64_t front_of(const hone_call *call, uint64_t plane) {
    return (int64_t)(plane % OUT_D) * STRIDE_D - PAD_FRONT;
}

INLINE bool tap_is_real(const hone_call *call, int64_t front, int64_t tap) {
    return !VOLUME || within(front + tap * DILATION_D, D);
}

/* The input plane under a tap. */
INLINE int64_t plane_under(const hone_call *call, uint64_t plane, int64_t tap) {
    return (int64_t)(plane / OUT_D) * D + front_of(call, plane) + tap * DILATION_D;
}

#endif
