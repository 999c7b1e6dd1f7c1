/* For a nest that takes factors out of a sum. That changes only the rounding while all is finite,
 * but inf * (2 - 1) is not inf * 2 - inf * 1. So such sums are watched, and a call in which one is
 * not finite is done again as it was written. */
#ifndef HONE_WATCH_H
#define HONE_WATCH_H

#include "hone_nest.h"

/* Stages are given its first member. */
typedef struct {
    hone_call call;
    bool *tripped;
} hone_watched_call;

INLINE void hone_trip(const hone_call *call) {
    __atomic_store_n(((const hone_watched_call *)call)->tripped, true, __ATOMIC_RELAXED);
}

#define HONE_WATCH(x) (__builtin_expect(__builtin_isfinite(x), 1) ? (x) : (hone_trip(call), (x)))

/* Vectors gather the bits of each sum times 0, which for a finite one are at most a sign. */
#define HONE_WATCH_LANES(bits, magnitude)                                                          \
    do {                                                                                           \
        __typeof__((bits)[0]) all = 0;                                                             \
        for (size_t lane = 0; lane < sizeof(bits) / sizeof all; lane++)                            \
            all |= (bits)[lane];                                                                   \
        if (all & (magnitude))                                                                     \
            hone_trip(call);                                                                       \
    } while (0)

#endif
