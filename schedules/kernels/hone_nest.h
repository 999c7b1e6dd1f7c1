/* What generated nests share: the loops over a root's tiles, and the buffers of its members. The
 * file that includes this defines KERNEL(name). */
#ifndef HONE_NEST_H
#define HONE_NEST_H

#include "hone_ahead.h"
#include "hone_call.h"
#include "hone_names.h"
#include "hone_scalar.h"

#include <stdbool.h>

/* What a stage needs depends on its knobs, and declaring all of it is simpler. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"

/* A stage has the registers to itself. */
#define HONE_STAGE static __attribute__((noinline))

void KERNEL(run)(const hone_call *call);
size_t KERNEL(scratch_bytes)(const hone_call *call);

enum { HONE_AXES = 16, HONE_CHUNKS_PER_THREAD = 16 };

/* The indices from `low` to below `high` along each axis. */
typedef struct {
    int64_t low[HONE_AXES], high[HONE_AXES];
} hone_box;

/* A thread's own memory starts with this, and goes on with its buffers. */
typedef struct {
    hone_ahead ahead;
    hone_box fetched[HONE_REGIONS];
    hone_box held[]; /* by each member's buffer */
} hone_own;

_Static_assert(sizeof(hone_own) <= HONE_OWN_BYTES, "buffers would overlap it");

/* `next` is the tile that the thread will most likely do next, or NULL. */
typedef void hone_group(const hone_call *call, const int64_t *symbols, hone_own *own,
                        const hone_box *tile, const hone_box *next);

/* The first `rank` axes are the result's, and the others are summed. */
typedef struct {
    hone_group *compute;
    const hone_call *call;
    const int64_t *symbols;
    int64_t own_at, own_bytes;
    int members, rank, axes, inner;
    bool sums_first; /* a tile is finished before the next is begun */
    bool streams;
    int64_t parts;
    const int64_t *extents, *blocks;
    int64_t outer_tiles, chunks;
} hone_walk;

INLINE int64_t hone_tiles_along(const hone_walk *walk, int axis) {
    return (walk->extents[axis] + walk->blocks[axis] - 1) / walk->blocks[axis];
}

/* Moves the tile on within the range; false, with it back at the start, if it was at the end. */
INLINE bool hone_advance(hone_box *tile, const hone_box *range, const hone_walk *walk, int axis) {
    bool moves = tile->high[axis] < range->high[axis];
    tile->low[axis] = moves ? tile->high[axis] : range->low[axis];
    tile->high[axis] = hone_min(tile->low[axis] + walk->blocks[axis], range->high[axis]);
    return moves;
}

INLINE bool hone_next_tile(hone_box *tile, const hone_box *range, const hone_walk *walk) {
    if (!walk->sums_first && hone_advance(tile, range, walk, walk->inner))
        return true;
    for (int axis = walk->axes - 1; axis >= walk->rank; axis--)
        if (hone_advance(tile, range, walk, axis))
            return true;
    return walk->sums_first && hone_advance(tile, range, walk, walk->inner);
}

/* A unit is one part of the inner axis and one tile along the result's others, with all its sums.
 * Gives its range and its first tile. */
static void hone_enter_unit(const hone_walk *walk, int64_t unit, hone_box *range, hone_box *tile) {
    int64_t part = unit / walk->outer_tiles;
    for (int axis = walk->axes - 1; axis >= 0; axis--) {
        int64_t first = 0, end = hone_tiles_along(walk, axis);
        if (axis == walk->inner) {
            first = end * part / walk->parts;
            end = end * (part + 1) / walk->parts;
        } else if (axis < walk->rank) {
            first = unit % end;
            unit /= end;
            end = first + 1;
        }
        tile->low[axis] = range->low[axis] = first * walk->blocks[axis];
        range->high[axis] = hone_min(end * walk->blocks[axis], walk->extents[axis]);
        tile->high[axis] = hone_min(tile->low[axis] + walk->blocks[axis], range->high[axis]);
    }
}

INLINE hone_own *hone_own_of(const hone_walk *walk, int thread) {
    return (hone_own *)((char *)walk->call->scratch + walk->own_at + thread * walk->own_bytes);
}

static void hone_walk_chunk(const void *context, int64_t index, int thread) {
    const hone_walk *walk = context;
    int64_t units = walk->parts * walk->outer_tiles, unit = units * index / walk->chunks;
    hone_box range = {{0}, {0}}, next = range;
    hone_enter_unit(walk, unit, &range, &next);
    for (int64_t end = units * (index + 1) / walk->chunks; unit < end;) {
        hone_box tile = next;
        if (!hone_next_tile(&next, &range, walk) && ++unit < units)
            hone_enter_unit(walk, unit, &range, &next);
        walk->compute(walk->call, walk->symbols, hone_own_of(walk, thread), &tile,
                      unit < units ? &next : NULL);
    }
    if (walk->streams)
        hone_stream_fence();
}

static void hone_own_clear(hone_own *own, int members) {
    own->ahead.calls = 0;
    for (int region = 0; region < HONE_REGIONS; region++)
        own->fetched[region].high[0] = 0;
    for (int member = 0; member < members; member++)
        own->held[member].high[0] = 0;
}

HONE_STAGE void hone_walk_tiles(hone_walk *walk) {
    int threads = hone_team_size(walk->call->team);
    walk->parts = hone_min(walk->parts, hone_tiles_along(walk, walk->inner));
    walk->outer_tiles = 1;
    for (int axis = 0; axis < walk->rank; axis++)
        walk->outer_tiles *= axis == walk->inner ? 1 : hone_tiles_along(walk, axis);
    walk->chunks = hone_min(walk->parts * walk->outer_tiles,
                            threads > 1 ? threads * HONE_CHUNKS_PER_THREAD : 1);
    for (int thread = 0; thread < threads; thread++)
        hone_own_clear(hone_own_of(walk, thread), walk->members);
    hone_parallel_for(walk->call->team, walk->chunks, hone_walk_chunk, walk);
}

/* Whether a buffer lacks any of the box, which becomes what it lacks. A buffer that is a ring along
 * one axis keeps the rows that the new box shares with the old. */
INLINE bool hone_lacks(hone_box *held, hone_box *box, const int rank, const int ring) {
    bool same = held->high[0] > 0;
    UNROLLED
    for (int axis = 0; axis < rank; axis++)
        same = same && (axis == ring ||
                        (box->low[axis] == held->low[axis] && box->high[axis] == held->high[axis]));
    int64_t kept = 0;
    if (same && ring >= 0 && box->low[ring] >= held->low[ring])
        kept = held->high[ring];
    if (ring < 0 ? same : kept >= box->high[ring])
        return false;
    UNROLLED
    for (int axis = 0; axis < rank; axis++) {
        held->low[axis] = box->low[axis];
        held->high[axis] = box->high[axis];
    }
    if (ring >= 0 && kept > box->low[ring])
        box->low[ring] = kept;
    return true;
}

/* Sets an axis of a box to the indices from first to last, as far as the array has them. */
INLINE void hone_span(hone_box *box, int axis, int64_t first, int64_t last, int64_t extent) {
    box->low[axis] = hone_clamp(first, 0, extent - 1);
    box->high[axis] = hone_clamp(last, 0, extent - 1) + 1;
}

/* The result need not lie in any buffer, so it is never formed as a pointer into one. */
INLINE void *hone_shifted(const void *base, int64_t bytes) {
    return (void *)((uintptr_t)base + bytes);
}

INLINE void hone_report(const hone_call *call, const char *message) {
    if (call->fault)
        __atomic_store_n(call->fault, message, __ATOMIC_RELAXED);
}

#endif
