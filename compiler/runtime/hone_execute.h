/* What the steps of a generated program call. Part of hone_model.c. */
#ifndef HONE_EXECUTE_H
#define HONE_EXECUTE_H

#include "hone_gather.h"
#include "hone_program.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    LARGE_BLOCK = 16 << 20, /* beside filling it, asking for the memory's limit costs nothing */
    CHUNK_COST = 16384, /* about two microseconds: less is not worth handing to another thread */
    CHUNKS_PER_THREAD = 4,
};

#define MAX_AXIS_SIZE (INT64_C(1) << 40)

int hone_refuse(hone_model *m, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(m->error, sizeof m->error, format, arguments);
    va_end(arguments);
    return 1;
}

int hone_fail(hone_model *m, const char *problem) {
    return hone_refuse(m, "%s: %s", m->node, problem);
}

/* Large blocks ask for huge pages, since kernels stride across more memory than the TLB covers. */
static char *allocate(size_t bytes) {
    if (bytes >= LARGE_BLOCK && (double)bytes > hone_memory_limit(""))
        return NULL;
    size_t alignment = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : HONE_ALIGNMENT;
    size_t rounded = (bytes / alignment + 1) * alignment;
    char *block = aligned_alloc(alignment, rounded);
    if (block && alignment == HUGE_PAGE)
        madvise(block, rounded, MADV_HUGEPAGE);
    return block;
}

/* Leaves headroom, so that a size that creeps upwards, as a decoder's does, seldom allocates. */
static int grow(hone_model *m, hone_buffer *buffer, size_t bytes, size_t kept) {
    if (buffer->data && bytes <= buffer->capacity)
        return 0;
    size_t capacity = buffer->capacity + buffer->capacity / 2;
    char *data = capacity > bytes ? allocate(capacity) : NULL;
    if (!data)
        data = allocate(capacity = bytes);
    if (!data)
        return hone_refuse(m, "%s: there is not enough memory for %zu bytes", m->node, bytes);
    if (buffer->data)
        memcpy(data, buffer->data, kept);
    free(buffer->data);
    *buffer = (hone_buffer){data, capacity};
    return 0;
}

/* Negative if there can be no such tensor. */
static int64_t tensor_bytes(int element_bytes, int rank, const int64_t *shape) {
    int64_t bytes = element_bytes;
    int overflows = 0, empty = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || shape[axis] > MAX_AXIS_SIZE)
            return -1;
        empty |= shape[axis] == 0;
        overflows |= __builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    return overflows && !empty ? -1 : bytes;
}

typedef struct {
    char text[HONE_MAX_RANK * 22 + 2];
} shape_text;

static shape_text format_shape(int rank, const int64_t *shape) {
    shape_text result = {"["};
    size_t length = 1;
    for (int axis = 0; axis < rank; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   axis ? "," : "", shape[axis]);
    result.text[length] = ']';
    return result;
}

int hone_reserve(hone_model *m, hone_buffer *buffer, int element_bytes, int rank,
                 const int64_t *shape) {
    int64_t bytes = tensor_bytes(element_bytes, rank, shape);
    if (bytes < 0)
        return hone_refuse(m, "%s: the shape %s is negative or too large", m->node,
                           format_shape(rank, shape).text);
    return grow(m, buffer, (size_t)bytes, 0);
}

int hone_append(hone_model *m, hone_buffer *buffer, int64_t count, const void *block,
                size_t bytes) {
    size_t kept = (size_t)count * bytes;
    if (grow(m, buffer, kept + bytes, kept))
        return 1;
    memcpy(buffer->data + kept, block, bytes);
    return 0;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A model whose weights pass through every cache finds the code of each step in memory. */
static void fetch_step(const hone_program *program, int index) {
    enum { LINE = 64, MOST_BYTES = 2048 };
    const hone_step *step = &program->steps[index];
    if (index + 1 >= program->step_count)
        return;
    uintptr_t code = (uintptr_t)step->run, bytes = (uintptr_t)step[1].run - code;
    for (uintptr_t at = 0; at < bytes && at < MOST_BYTES; at += LINE)
        __builtin_prefetch((const void *)(code + at), 0, 2);
    __builtin_prefetch((const void *)((uintptr_t)step + 2 * LINE));
}

/* A step that runs others is not timed itself, so that the times add up. */
static int run_each_step(hone_model *m, int first, int end) {
    const char *caller = m->node;
    for (int index = first; index < end; index++) {
        const hone_step *step = &m->program->steps[index];
        double *seconds = m->seconds && !step->nested ? &m->seconds[index] : NULL;
        double start = seconds ? seconds_now() : 0;
        m->node = step->node;
        fetch_step(m->program, index + 1);
        if (step->run(m))
            return 1;
        if (seconds)
            *seconds += m->on_device ? m->device_seconds : seconds_now() - start;
        m->device_seconds = 0;
        index += step->nested;
    }
    m->node = caller;
    return 0;
}

typedef struct {
    hone_model *m;
    int first, end, status;
} step_range;

static void run_range(hone_team *team, void *context) {
    step_range *range = context;
    hone_team *callers = range->m->team;
    range->m->team = team;
    range->status = run_each_step(range->m, range->first, range->end);
    range->m->team = callers;
}

/* A team lasts until a step opens regions of its own, which inside it would get one thread each. */
int hone_run_steps(hone_model *m, int first, int end) {
    step_range range = {m, first, end, 0};
    if (m->threads == 1 || (m->team && m->team->sharing)) {
        run_range(m->team ? m->team : &(hone_team){.threads = 1}, &range);
        return range.status;
    }
    const hone_step *steps = m->program->steps;
    for (range.end = first; range.first < end && !range.status; range.first = range.end) {
        int own_threads = steps[range.first].own_threads;
        while (range.end < end && steps[range.end].own_threads == own_threads)
            range.end += 1 + steps[range.end].nested;
        if (own_threads)
            hone_run_unaided(m->threads, run_range, &range);
        else
            hone_gather(&m->helpers, m->threads, run_range, &range);
    }
    return range.status;
}

typedef struct {
    const hone_loop *loop;
    const int64_t *symbols;
    int64_t row_parts, column_parts, grains;
    atomic_int *fault;
} shared_loop;

static int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void run_tile(const void *context, int64_t index, int thread) {
    (void)thread;
    const shared_loop *shared = context;
    const hone_loop *loop = shared->loop;
    int64_t row = index / shared->column_parts, column = index % shared->column_parts;
    hone_tile tile = {loop->rows * row / shared->row_parts,
                      loop->rows * (row + 1) / shared->row_parts, 0, loop->columns};
    if (shared->column_parts > 1) {
        tile.first_column = shared->grains * column / shared->column_parts * loop->grain;
        tile.end_column = lesser(shared->grains * (column + 1) / shared->column_parts * loop->grain,
                                 loop->columns);
    }
    int fault = loop->body(loop->tensors, shared->symbols, tile);
    if (fault)
        atomic_store(shared->fault, fault);
}

/* Rows are shared out first. Columns are cut only to give every thread the same amount, as narrow
 * strips defeat the prefetcher. */
int hone_run_loop(hone_model *m, const hone_loop *loop) {
    if (loop->rows == 0 || loop->columns == 0)
        return 0;
    atomic_int fault = 0;
    shared_loop shared = {loop, m->symbols, 1, 1, 0, &fault};
    int64_t threads = m->threads;
    double worth = (double)loop->rows * (double)loop->columns * loop->cost / CHUNK_COST;
    if (threads > 1 && worth >= 2) {
        int64_t most = threads * CHUNKS_PER_THREAD;
        int64_t chunks = worth >= (double)most ? most : lesser((int64_t)worth, threads);
        shared.row_parts = lesser(loop->rows, chunks);
        if (loop->grain && loop->rows < chunks && loop->rows % threads != 0) {
            shared.grains = (loop->columns + loop->grain - 1) / loop->grain;
            shared.column_parts = lesser(shared.grains, lesser(chunks, threads));
        }
    }
    hone_parallel_for(m->team, shared.row_parts * shared.column_parts, run_tile, &shared);
    return fault ? hone_refuse(m, "%s", loop->messages[fault - 1]) : 0;
}

int hone_run_kernel(hone_model *m, int kernel, hone_call *call) {
    const hone_kernel *functions = &m->program->kernels[kernel];
    call->team = m->team;
    if (!functions->fixed && grow(m, &m->scratch, functions->scratch_bytes(call), 0))
        return 1;
    call->scratch = m->scratch.data;
    const char *fault = NULL;
    call->fault = &fault;
    functions->run(call);
    return fault ? hone_fail(m, fault) : 0;
}

static uint64_t scramble(uint64_t x) {
    x += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

uint64_t hone_draw(hone_model *m, int draw, int64_t stream) {
    uint64_t origin = scramble((stream < 0 ? scramble(m->seed) : 0) + (uint64_t)stream);
    return scramble(origin + m->draws[draw]++);
}

int hone_closest(const int64_t *sizes, int count, const int64_t *candidates, int rows) {
    enum { ONE_TILE = 9, OUTGROWN = 64 };
    for (int row = 0; count == 1 && row < rows; row++)
        if (candidates[row] == sizes[0])
            return row;
    int best = 0;
    double least = 0;
    for (int row = 0; row < rows; row++) {
        double distance = 1;
        for (int i = 0; i < count; i++) {
            double ratio = (double)sizes[i] / (double)candidates[row * count + i];
            distance *= ratio < 1 ? 1 / ratio : ratio;
            if (ratio > 1 && candidates[row * count + i] <= ONE_TILE)
                distance *= OUTGROWN;
        }
        if (row == 0 || distance < least) {
            best = row;
            least = distance;
        }
    }
    return best;
}

#endif
