/* Decoders' caches, which grow where they are when they can. Part of hone_model.c.
 *
 * A cache is a run of blocks, one for each entry of the axes before its own. A block has room for
 * some positions along the axis, of which the first are in use. */
#ifndef HONE_CACHES_H
#define HONE_CACHES_H

#include "hone_execute.h"

enum { SPARE_POSITIONS = 64, SHARED_COPY_BYTES = 32 << 10 };

typedef struct {
    const hone_addition *addition;
    int64_t blocks, blocks_per_entry, position_bytes;
    const char *past;
    int64_t past_length, past_room;
    char *data;
    int64_t length, room;
} extension;

static int64_t product(const int64_t *sizes, int first, int end) {
    int64_t result = 1;
    for (int axis = first; axis < end; axis++)
        result *= sizes[axis];
    return result;
}

static int64_t clamped(int64_t x, int64_t most) {
    return x < 0 ? 0 : lesser(x, most);
}

static int64_t start_of(const extension *e, int64_t block) {
    return e->addition->starts ? e->addition->starts[block / e->blocks_per_entry] : e->past_length;
}

static void extend_block(const void *context, int64_t block, int thread) {
    (void)thread;
    const extension *e = context;
    int64_t size = e->position_bytes, count = e->addition->count, start = start_of(e, block);
    char *to = e->data + block * e->room * size;
    const char *past = e->past + block * e->past_room * size;
    int64_t first = clamped(start, e->length), end = clamped(start + count, e->length);
    if (to != past)
        memmove(to, past, (size_t)(lesser(first, e->past_length) * size));
    if (first < end)
        memcpy(to + first * size, e->addition->data + (block * count + first - start) * size,
               (size_t)((end - first) * size));
    memset(to + end * size, 0, (size_t)((e->length - end) * size));
}

/* Blocks that move apart within one buffer go last first. */
static void extend_blocks(hone_model *m, const extension *e) {
    int64_t copied = e->data == e->past ? e->addition->count : e->length;
    if (e->data == e->past && e->room != e->past_room) {
        for (int64_t block = e->blocks; block-- > 0;)
            extend_block(e, block, 0);
        return;
    }
    int shared = copied * e->position_bytes >= SHARED_COPY_BYTES;
    hone_parallel_for(shared ? m->team : NULL, e->blocks, extend_block, e);
}

static int keeps_the_past(const extension *e) {
    for (int64_t block = 0; block < e->blocks; block += e->blocks_per_entry)
        if (start_of(e, block) != e->past_length)
            return 0;
    return 1;
}

/* The caller may still be showing the past to others, so it is never changed or moved there. */
static int take_callers_memory(extension *e, const hone_cache *given) {
    int64_t room = (int64_t)(given->bytes / (size_t)(e->blocks * e->position_bytes));
    int holds_past = given->memory == e->past;
    if (holds_past && (e->past_room > room || !keeps_the_past(e)))
        return 0;
    e->data = given->memory;
    e->room = holds_past ? e->past_room : lesser(room, MAX_AXIS_SIZE);
    return e->room >= e->length;
}

/* `outgrown` gets memory to free once the past has been copied from it. */
static int take_own_memory(hone_model *m, extension *e, hone_buffer *own, int spaced,
                           char **outgrown) {
    int holds_past = own->data == e->past;
    e->room = e->length;
    if (spaced && holds_past && e->past_room >= e->length)
        e->room = e->past_room;
    else if (spaced && e->addition->data)
        e->room += e->length / 2 + SPARE_POSITIONS;
    int64_t bytes;
    if (__builtin_mul_overflow(e->blocks * e->position_bytes, e->room, &bytes))
        return hone_fail(m, "the cache is too large");
    if (holds_past && ((size_t)bytes > own->capacity || e->room < e->past_room)) {
        *outgrown = own->data;
        *own = (hone_buffer){NULL, spaced ? 0 : lesser(bytes, (int64_t)own->capacity)};
    }
    int status = grow(m, own, (size_t)bytes, 0);
    e->data = own->data;
    return status;
}

int hone_extend(hone_model *m, int index, const int64_t *shape, const hone_addition *addition) {
    const hone_cache_port *port = &m->program->cache_ports[index];
    const hone_input *input = &m->program->inputs[port->input];
    hone_cache_state *cache = &m->caches[index];
    hone_cache *given = m->given_caches ? &m->given_caches[index] : NULL;
    if (tensor_bytes(input->element_bytes, input->rank, shape) <= 0) {
        int status = hone_reserve(m, &cache->own, input->element_bytes, input->rank, shape);
        cache->data = cache->own.data;
        cache->room = shape[port->axis];
        return status;
    }
    extension e = {.addition = addition,
                   .blocks = product(shape, 0, port->axis),
                   .blocks_per_entry = product(shape, 1, port->axis),
                   .position_bytes =
                       input->element_bytes * product(shape, port->axis + 1, input->rank),
                   .past = m->inputs[port->input],
                   .past_length = cache->past_length,
                   .past_room = cache->room,
                   .length = shape[port->axis]};
    char *outgrown = NULL;
    int status = 0;
    if (!given || !given->memory || !take_callers_memory(&e, given))
        status = take_own_memory(m, &e, &cache->own, given && !given->memory, &outgrown);
    if (!status)
        extend_blocks(m, &e);
    free(outgrown);
    cache->data = e.data;
    cache->room = e.room;
    return status;
}

/* Notes how the input of a cache is laid out, and widens `bytes` to all that it spans. */
static int take_past(hone_model *m, int index, const hone_tensor *past, int64_t *bytes) {
    const hone_cache_port *port = &m->program->cache_ports[index];
    const hone_input *input = &m->program->inputs[port->input];
    int64_t length = past->shape[port->axis];
    int64_t room = m->given_caches && *bytes ? m->given_caches[index].room : 0;
    m->caches[index].past_length = length;
    m->caches[index].room = room ? room : length;
    if (!room)
        return 0;
    hone_tensor spaced = *past;
    spaced.shape[port->axis] = room;
    int64_t whole = tensor_bytes(input->element_bytes, spaced.rank, spaced.shape);
    if (room < length || whole < 0)
        return hone_refuse(m,
                           "input '%s' has %" PRId64 " positions, so the room of its cache cannot "
                           "be %" PRId64 "; give 0 for a dense tensor",
                           input->name, length, room);
    *bytes = whole - (room - length) * input->element_bytes *
                         product(past->shape, port->axis + 1, past->rank);
    return 0;
}

#endif
