/* A handle's weights, memory and variant. Part of hone_model.c. */
#ifndef HONE_HANDLE_H
#define HONE_HANDLE_H

#include "hone_execute.h"
#include "hone_variants.h"

#ifdef HONE_ON_DEVICE
#include "hone_on_device.h"
#else
#define open_device(m) 0
#define close_device(m)
#endif

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static int map_weights(hone_model *m, const char *path, int file) {
    const hone_weights_header *wanted = &hone_this_library.weights;
    hone_weights_header found;
    struct stat status;
    ssize_t got = fstat(file, &status) == 0 ? pread(file, &found, sizeof found, 0) : -1;
    if (got < 0)
        return hone_refuse(m, "cannot read %s: %s", path, strerror(errno));
    if (got != sizeof found || memcmp(found.magic, wanted->magic, sizeof found.magic) != 0)
        return hone_refuse(m, "%s is not a weights file written by hone", path);
    if (memcmp(&found, wanted, sizeof found) != 0)
        return hone_refuse(m,
                           "%s holds the weights of another build; use the file that was compiled "
                           "together with this library",
                           path);
    if ((uint64_t)status.st_size != wanted->bytes)
        return hone_refuse(m, "%s is truncated or damaged: it has %lld bytes, not %" PRIu64, path,
                           (long long)status.st_size, wanted->bytes);
    void *weights = mmap(NULL, wanted->bytes, PROT_READ, MAP_PRIVATE, file, 0);
    if (weights == MAP_FAILED)
        return hone_refuse(m, "cannot map %s: %s", path, strerror(errno));
    m->weights = weights;
    m->maps_weights = 1;
    return 0;
}

static int load_weights(hone_model *m, const char *path) {
    if (!path) {
        m->weights = (char *)hone_this_library.embedded;
        return !m->weights && hone_refuse(m, "the path of the weights file is NULL, which only a "
                                             "library compiled with --embed-weights takes");
    }
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return hone_refuse(m, "cannot open %s: %s", path, strerror(errno));
    int status = map_weights(m, path, file);
    close(file);
    return status;
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

/* Of one thread, which starts on a line of its own. Fewer rows may want more. */
static size_t band_scratch_bytes(const hone_program *program, const hone_band_kernel *band) {
    int64_t sizes[HONE_MOST_KEYS] = {0};
    size_t most = 0;
    for (int64_t rows = 1; rows <= band->most_rows; rows++) {
        sizes[band->key] = rows * band->step + band->extra;
        most = larger(most,
                      program->kernels[band->kernel].scratch_bytes(&(hone_call){.sizes = sizes}));
    }
    return band->other_bytes + most + HONE_ALIGNMENT;
}

/* For the kernels of fixed sizes. The others ask as they run. */
static size_t scratch_bytes(const hone_program *program, int threads) {
    const hone_call call = {.team = &(hone_team){.threads = threads}};
    size_t most = 0;
    for (int i = 0; i < program->kernel_count; i++)
        most =
            larger(most, program->kernels[i].fixed ? program->kernels[i].scratch_bytes(&call) : 0);
    for (int i = 0; i < program->band_kernel_count; i++)
        most = larger(most, band_scratch_bytes(program, &program->band_kernels[i]) * threads);
    return most;
}

/* Leaves the outputs of the last run where they are. */
static int take_threads(hone_model *m, int threads) {
    const hone_program *program =
        choose_threads(variants_from(&hone_this_library, m->variants), threads);
    m->node = "the threads' scratch";
    if (grow(m, &m->scratch, scratch_bytes(program, threads), 0))
        return 1;
    if (threads != m->threads)
        hone_helpers_dismiss(&m->helpers);
    m->program = program;
    m->threads = threads;
    return 0;
}

static int allocate_workspace(hone_model *m, variant_range range) {
    size_t symbol_count = 0;
    for (const hone_program *const *variant = range.first; variant < range.end; variant++) {
        m->arena_bytes = larger(m->arena_bytes, (*variant)->arena_bytes);
        m->buffer_count = (int)larger(m->buffer_count, (*variant)->buffer_count);
        symbol_count = larger(symbol_count, (*variant)->symbol_count);
    }
    const hone_program *program = m->program;
    m->arena = allocate(m->arena_bytes);
    m->buffers = calloc(m->buffer_count + program->input_count + 1, sizeof *m->buffers);
    m->caches = calloc(program->cache_port_count + 1, sizeof *m->caches);
    m->inputs = calloc(program->input_count + 1, sizeof *m->inputs);
    m->symbols = calloc(symbol_count + 1, sizeof *m->symbols);
    m->draws = calloc(program->draw_count + 1, sizeof *m->draws);
    if (!m->arena || !m->buffers || !m->caches || !m->inputs || !m->symbols || !m->draws)
        return hone_refuse(m, "there is not enough memory for the model's %zu bytes of tensors",
                           m->arena_bytes);
    return 0;
}

/* Takes a handle of zeros, which is to be freed even if this fails. */
static int open_handle(hone_model *m, const char *weights_path) {
    variant_range range = variants_for_this_cpu(&hone_this_library);
    m->program = hone_this_library.variants[0];
    if (!range.first)
        return hone_refuse(m, "%s", hone_this_library.cpu_refusal);
    m->variants = range.first;
    m->seed = scramble((uint64_t)(seconds_now() * 1e9)) ^ (uintptr_t)m;
    return load_weights(m, weights_path) || allocate_workspace(m, range) || open_device(m) ||
           take_threads(m, hone_threads_allowed((*range.first)->threads));
}

static void free_handle(hone_model *m) {
    close_device(m);
    hone_helpers_dismiss(&m->helpers);
    if (m->maps_weights)
        munmap(m->weights, hone_this_library.weights.bytes);
    for (int i = 0; m->buffers && i < m->buffer_count + m->program->input_count; i++)
        free(m->buffers[i].data);
    for (int i = 0; m->caches && i < m->program->cache_port_count; i++)
        free(m->caches[i].own.data);
    free(m->caches);
    free(m->scratch.data);
    free(m->arena);
    free(m->buffers);
    free(m->inputs);
    free(m->symbols);
    free(m->draws);
    free(m);
}

#endif
