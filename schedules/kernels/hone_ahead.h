/* Fetching what the next tile needs, a few cache lines with each register tile of this one, so that
 * waiting for memory overlaps with arithmetic. */
#ifndef HONE_AHEAD_H
#define HONE_AHEAD_H

#include "hone_copy.h"

enum { HONE_REGIONS = 4, HONE_REGION_AXES = 16 };

/* Runs of bytes at even strides. */
typedef struct {
    uintptr_t start;
    int64_t run;
    int rank;
    int64_t counts[HONE_REGION_AXES], strides[HONE_REGION_AXES], index[HONE_REGION_AXES];
} hone_region;

typedef struct {
    uintptr_t line, end; /* what is left of the present run */
    int64_t rate;        /* lines for each call */
    int64_t calls, lines;
    int regions; /* those still to go, from the last */
    hone_region region[HONE_REGIONS];
} hone_ahead;

INLINE void hone_ahead_clear(hone_ahead *ahead) {
    ahead->line = ahead->end = 0;
    ahead->regions = 0;
    ahead->lines = 0;
}

/* The axes come by rising stride, which is `from`. */
static __attribute__((noinline, unused)) void hone_ahead_add(hone_ahead *ahead, const void *start,
                                                             int element, int rank,
                                                             const hone_stride *axes) {
    hone_region *region = &ahead->region[ahead->regions++];
    int64_t runs = 1;
    region->start = (uintptr_t)start;
    region->run = element;
    region->rank = 0;
    for (const hone_stride *axis = axes; axis < axes + rank; axis++) {
        int64_t stride = axis->from * element;
        if (region->rank == 0 && stride <= region->run + 64) {
            region->run += stride * (axis->count - 1);
        } else if (axis->count > 1) {
            runs *= region->counts[region->rank] = axis->count;
            region->strides[region->rank] = stride;
            region->index[region->rank++] = 0;
        }
    }
    ahead->lines += runs * (region->run / 64 + 1);
}

/* The pace is set by how many calls the last tile made. */
INLINE void hone_ahead_start(hone_ahead *ahead) {
    ahead->rate = ahead->calls ? ahead->lines / ahead->calls + 1 : 0;
    ahead->calls = 0;
}

INLINE void hone_ahead_next_run(hone_ahead *ahead) {
    hone_region *region = &ahead->region[ahead->regions - 1];
    ahead->line = region->start & ~(uintptr_t)63;
    ahead->end = region->start + region->run;
    for (int axis = 0; axis < region->rank; axis++) {
        region->start += region->strides[axis];
        if (++region->index[axis] < region->counts[axis])
            return;
        region->start -= region->strides[axis] * region->counts[axis];
        region->index[axis] = 0;
    }
    ahead->regions--;
}

static __attribute__((noinline, unused)) void hone_ahead_fetch(hone_ahead *ahead) {
    ahead->calls++;
    for (int64_t left = ahead->rate; left > 0;) {
        if (ahead->line >= ahead->end && !ahead->regions)
            return;
        if (ahead->line >= ahead->end)
            hone_ahead_next_run(ahead);
        uintptr_t line = ahead->line;
        for (uintptr_t end = ahead->end; left > 0 && line < end; left--, line += 64)
            __builtin_prefetch((const void *)line, 0, 2);
        ahead->line = line;
    }
}

#endif
