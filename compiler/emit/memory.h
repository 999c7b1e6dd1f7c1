/* The memory plan. Tensors of fixed sizes share one arena, and the others share buffers that grow.
 * Both hand out what was used last, which is what the caches still hold. */
#pragma once

#include "ir/dim.h"

typedef enum {
    PLACE_NONE,
    PLACE_ARENA,
    PLACE_BUFFER,
    PLACE_INPUT,
    PLACE_WEIGHTS,
    PLACE_CACHE
} PlaceKind;

typedef struct {
    PlaceKind kind;
    uint64_t at; /* an offset, or the number of a buffer, input or cache */
} Place;

typedef struct {
    GArray *gaps;            /* the arena's free ranges, in order; the last has no end */
    GHashTable *block_sizes; /* of the taken ones, by their start */
    uint64_t arena_bytes;
    GArray *spares;          /* the free buffers, the latest last */
    GPtrArray *buffer_sizes; /* of Dim: the bytes that each buffer held last */
} MemoryPlan;

MemoryPlan memory_plan_new(void);
void memory_plan_clear(MemoryPlan *plan);

/* A buffer is still to be reserved at run time. */
Place memory_take(MemoryPlan *plan, Interner *interner, int element_bytes, const Shape *shape);
void memory_release(MemoryPlan *plan, Place place);
