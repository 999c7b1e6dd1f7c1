/* A thread that goes from one band to the next keeps the rows that both need. Anywhere else it
 * computes them afresh, so bands may be taken in any order. */
#include "hone_chain.h"

#include <string.h>

enum { LINE = 64 };

/* What starts each thread's memory. The buffers follow, and then room for one call. */
typedef struct {
    _Alignas(LINE) int64_t next; /* the band after the last that it computed */
    int continued;               /* that one followed another */
} progress;

typedef struct {
    const hone_program *program;
    const hone_chain *chain;
    const int64_t *symbols;
    char *memory;
    size_t thread_bytes;
    int64_t bands; /* in an image */
} chain_run;

typedef struct {
    const chain_run *run;
    char *buffers;
    int64_t image, first, end;
    int continues;
} band;

typedef struct {
    int64_t first, end;
} range;

static int64_t clamp(int64_t x, int64_t least, int64_t most) {
    return x < least ? least : x > most ? most : x;
}

static range inside(range rows, int64_t height) {
    return (range){clamp(rows.first, 0, height), clamp(rows.end, 0, height)};
}

static size_t whole_lines(size_t bytes) {
    return (bytes + LINE - 1) / LINE * LINE;
}

/* The rows that a buffer holds before the band's first. */
static int64_t lead(const hone_member *member, int continues) {
    return continues ? member->kept - member->after : member->before;
}

static char *buffer_row(const band *b, const hone_member *member, int64_t row) {
    int64_t origin = b->first * member->scale - lead(member, b->continues);
    return b->buffers + member->buffer + (row - origin) * member->row_bytes;
}

static range rows_read(const hone_feed *feed, range rows) {
    return (range){rows.first * feed->stride - feed->pad,
                   (rows.end - 1) * feed->stride - feed->pad + feed->span};
}

static void fill_rows(const hone_feed *feed, char *to, int64_t rows) {
    size_t bytes = (size_t)(rows * feed->row_bytes);
    if (feed->fill != HONE_FILL_LOWEST)
        memset(to, feed->fill, bytes);
    for (size_t i = 0; feed->fill == HONE_FILL_LOWEST && i < bytes / sizeof(float); i++)
        ((float *)to)[i] = -__builtin_inff();
}

/* The rows that a member reads, with their padding. A buffer has room for that; a whole tensor has
 * none, so there they are copied to `*spare`, which moves on. */
static char *gather(const band *b, const hone_member *member, const hone_feed *feed, range rows,
                    char **spare) {
    range read = rows_read(feed, rows), real = inside(read, feed->height);
    int64_t count = read.end - read.first, present = real.end - real.first;
    int64_t above = clamp(-read.first, 0, count);
    char *start;
    if (feed->member >= 0) {
        start = buffer_row(b, &b->run->chain->members[feed->member], read.first);
    } else {
        char *whole = (char *)member->tensors[feed->tensor] +
                      (b->image * feed->height + real.first) * feed->row_bytes;
        if (present == count)
            return whole;
        start = *spare;
        *spare += whole_lines((size_t)(count * feed->row_bytes));
        memcpy(start + above * feed->row_bytes, whole, (size_t)(present * feed->row_bytes));
    }
    if (present < count) {
        fill_rows(feed, start, above);
        fill_rows(feed, start + (above + present) * feed->row_bytes, count - above - present);
    }
    return start;
}

/* Where the tensor would start if all its rows lay around this one. */
static void *rewind_rows(void *row, int64_t rows, int64_t row_bytes) {
    return (void *)((uintptr_t)row - (uintptr_t)(rows * row_bytes));
}

static void run_loop(const band *b, const hone_member *member, void **tensors, range rows) {
    int64_t first = b->image * member->height + rows.first, columns = member->columns;
    tensors[member->result] = rewind_rows(tensors[member->result], first, member->row_bytes);
    for (const hone_feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
        tensors[feed->tensor] = rewind_rows(tensors[feed->tensor], first, feed->row_bytes);
    int64_t at = first * member->points, end = at + (rows.end - rows.first) * member->points;
    while (at < end) {
        int64_t row = at / columns, column = at % columns;
        hone_tile tile = {row, row + 1, column, clamp(column + end - at, 0, columns)};
        if (column == 0 && end - at >= columns)
            tile.end_row = end / columns;
        member->loop(tensors, b->run->symbols, tile);
        at = (tile.end_row - 1) * columns + tile.end_column;
    }
}

static void run_kernel(const hone_program *program, const hone_member *member, void **tensors,
                       range rows, void *scratch) {
    int64_t sizes[HONE_MOST_KEYS] = {0};
    const hone_band_kernel *kernel = &program->band_kernels[member->band_kernel];
    sizes[kernel->key] = (rows.end - rows.first) * kernel->step + kernel->extra;
    program->kernels[kernel->kernel].run(&(hone_call){
        .tensors = tensors, .scratch = scratch, .sizes = sizes, .arguments = member->arguments});
}

static char *whole_row(const band *b, const hone_member *member, int64_t row) {
    return (char *)member->tensors[member->result] +
           (b->image * member->height + row) * member->row_bytes;
}

static void compute_rows(const band *b, const hone_member *member, range rows) {
    void *tensors[HONE_MOST_TENSORS];
    char *spare = b->buffers + b->run->chain->buffer_bytes;
    memcpy(tensors, member->tensors, (size_t)member->tensor_count * sizeof *tensors);
    for (const hone_feed *feed = member->feeds; feed < member->feeds + member->feed_count; feed++)
        tensors[feed->tensor] = gather(b, member, feed, rows, &spare);
    tensors[member->result] = (member->buffer < 0 ? whole_row : buffer_row)(b, member, rows.first);
    if (member->loop)
        run_loop(b, member, tensors, rows);
    else
        run_kernel(b->run->program, member, tensors, rows, spare);
}

static void run_member(const band *b, const hone_member *member, int last_continued) {
    range own = {b->first * member->scale, b->end * member->scale};
    if (b->continues && member->kept) {
        char *buffer = b->buffers + member->buffer;
        int64_t held =
            lead(member, last_continued) + b->run->chain->rows * member->scale + member->after;
        memmove(buffer, buffer + (held - member->kept) * member->row_bytes,
                (size_t)(member->kept * member->row_bytes));
    }
    range fresh = {own.first + (b->continues ? member->after : -member->before),
                   own.end + member->after};
    fresh = inside(fresh, member->height);
    if (fresh.first < fresh.end)
        compute_rows(b, member, fresh);
    own = inside(own, member->height);
    if (member->buffer >= 0 && member->tensors[member->result] && own.first < own.end)
        memcpy(whole_row(b, member, own.first), buffer_row(b, member, own.first),
               (size_t)((own.end - own.first) * member->row_bytes));
}

static progress *progress_of(const chain_run *run, int thread) {
    return (progress *)(run->memory + (size_t)thread * run->thread_bytes);
}

static void run_band(const void *context, int64_t index, int thread) {
    const chain_run *run = context;
    const hone_chain *chain = run->chain;
    progress *last = progress_of(run, thread);
    int64_t first = index % run->bands * chain->rows;
    band b = {run,
              (char *)(last + 1),
              index / run->bands,
              first,
              clamp(first + chain->rows, 0, chain->height),
              first > 0 && index == last->next};
    for (int i = 0; i < chain->count; i++)
        run_member(&b, &chain->members[i], last->continued);
    *last = (progress){index + 1, b.continues};
}

/* Threads divide all of the scratch, so that each works at the same addresses in every chain. */
void hone_run_chain(hone_model *m, const hone_chain *chain) {
    int threads = m->threads;
    chain_run run = {m->program,
                     chain,
                     m->symbols,
                     m->scratch.data,
                     m->scratch.capacity / (size_t)threads / LINE * LINE,
                     (chain->height - 1) / chain->rows + 1};
    for (int thread = 0; thread < threads; thread++)
        *progress_of(&run, thread) = (progress){0};
    hone_parallel_for(m->team, chain->images * run.bands, run_band, &run);
}
