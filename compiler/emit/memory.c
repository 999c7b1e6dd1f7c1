#include "compiler/emit/memory.h"

#include "compiler/runtime/hone_weights.h"

typedef struct {
    uint64_t start, end;
} Gap;

MemoryPlan memory_plan_new(void) {
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    return (MemoryPlan){.gaps = g_array_append_vals(gaps, &(Gap){0, UINT64_MAX}, 1),
                        .block_sizes = g_hash_table_new(NULL, NULL),
                        .spares = g_array_new(FALSE, FALSE, sizeof(guint)),
                        .buffer_sizes = g_ptr_array_new()};
}

void memory_plan_clear(MemoryPlan *plan) {
    g_array_unref(plan->gaps);
    g_hash_table_unref(plan->block_sizes);
    g_array_unref(plan->spares);
    g_ptr_array_unref(plan->buffer_sizes);
}

/* The lowest gap that fits: layer after layer then works in the same few addresses. */
static Place take_block(MemoryPlan *plan, uint64_t bytes) {
    uint64_t size = MAX(bytes + -bytes % HONE_ALIGNMENT, HONE_ALIGNMENT);
    Gap *gaps = (Gap *)plan->gaps->data, *gap = gaps;
    while (gap->end - gap->start < size)
        gap++;
    uint64_t start = gap->start;
    gap->start += size;
    if (gap->start == gap->end)
        g_array_remove_index(plan->gaps, gap - gaps);
    g_hash_table_insert(plan->block_sizes, GSIZE_TO_POINTER(start), GSIZE_TO_POINTER(size));
    plan->arena_bytes = MAX(plan->arena_bytes, start + size);
    return (Place){PLACE_ARENA, start};
}

static guint first_gap_after(const GArray *gaps, uint64_t position) {
    guint low = 0, high = gaps->len - 1;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (g_array_index(gaps, Gap, middle).start > position)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void release_block(MemoryPlan *plan, uint64_t start) {
    void *size;
    if (!g_hash_table_steal_extended(plan->block_sizes, GSIZE_TO_POINTER(start), NULL, &size))
        return;
    guint index = first_gap_after(plan->gaps, start);
    Gap freed = {start, start + GPOINTER_TO_SIZE(size)};
    if (g_array_index(plan->gaps, Gap, index).start == freed.end) {
        freed.end = g_array_index(plan->gaps, Gap, index).end;
        g_array_remove_index(plan->gaps, index);
    }
    if (index > 0 && g_array_index(plan->gaps, Gap, index - 1).end == start)
        g_array_index(plan->gaps, Gap, index - 1).end = freed.end;
    else
        g_array_insert_val(plan->gaps, index, freed);
}

/* The latest spare of the same size, so that small tensors do not pin large buffers; failing that,
 * the latest of any. */
static Place take_buffer(MemoryPlan *plan, Dim bytes) {
    if (plan->spares->len == 0) {
        g_ptr_array_add(plan->buffer_sizes, (void *)bytes);
        return (Place){PLACE_BUFFER, plan->buffer_sizes->len - 1};
    }
    guint chosen = plan->spares->len - 1;
    for (guint i = plan->spares->len; i-- > 0;)
        if (plan->buffer_sizes->pdata[g_array_index(plan->spares, guint, i)] == bytes) {
            chosen = i;
            break;
        }
    guint buffer = g_array_index(plan->spares, guint, chosen);
    g_array_remove_index(plan->spares, chosen);
    plan->buffer_sizes->pdata[buffer] = (void *)bytes;
    return (Place){PLACE_BUFFER, buffer};
}

/* A fixed size beyond any machine takes a buffer, so that the run that needs it says so. */
Place memory_take(MemoryPlan *plan, Interner *interner, int element_bytes, const Shape *shape) {
    int64_t sizes[MAX_RANK];
    if (shape_is_static(shape, sizes)) {
        double bytes = element_bytes;
        for (int axis = 0; axis < shape->rank; axis++)
            bytes *= (double)sizes[axis];
        if (bytes >= 0 && bytes <= (double)MAX_DIM)
            return take_block(plan, (uint64_t)bytes);
    }
    return take_buffer(plan, dim_affine(shape_count(interner, shape), element_bytes, 0));
}

void memory_release(MemoryPlan *plan, Place place) {
    if (place.kind == PLACE_BUFFER)
        g_array_append_vals(plan->spares, &(guint){(guint)place.at}, 1);
    if (place.kind == PLACE_ARENA)
        release_block(plan, place.at);
}
