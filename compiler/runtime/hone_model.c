/* The public functions of a compiled model. Before including this, define HONE_NAME and, unless any
 * processor will do, HONE_CPU_NEEDS. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "hone_caches.h"
#include "hone_cpu.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static _Thread_local const char *open_error;
static _Thread_local char open_error_text[sizeof((hone_model *)0)->error];

static int map_weights(hone_model *m, const char *path, int file) {
    const hone_weights_header *wanted = &hone_this_program.weights;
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
    return 0;
}

static int load_weights(hone_model *m, const char *path) {
    if (!path)
        return hone_refuse(m, "the path of the weights file is NULL");
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return hone_refuse(m, "cannot open %s: %s", path, strerror(errno));
    int status = map_weights(m, path, file);
    close(file);
    return status;
}

/* Of all threads, each of which starts on a line of its own. Fewer rows may want more. */
static size_t band_scratch_bytes(const hone_band_kernel *band) {
    int64_t sizes[HONE_MOST_KEYS] = {0};
    size_t most = 0;
    for (int64_t rows = 1; rows <= band->most_rows; rows++) {
        sizes[band->key] = rows * band->step + band->extra;
        size_t bytes =
            hone_this_program.kernels[band->kernel].scratch_bytes(&(hone_call){.sizes = sizes});
        most = bytes > most ? bytes : most;
    }
    return (band->other_bytes + most + HONE_ALIGNMENT) * (size_t)hone_this_program.threads;
}

static int allocate_workspace(hone_model *m) {
    const hone_program *program = &hone_this_program;
    size_t scratch_bytes = 0;
    for (int i = 0; i < program->kernel_count; i++) {
        const hone_kernel *kernel = &program->kernels[i];
        size_t bytes = kernel->fixed ? kernel->scratch_bytes(&(hone_call){0}) : 0;
        scratch_bytes = bytes > scratch_bytes ? bytes : scratch_bytes;
    }
    for (int i = 0; i < program->band_kernel_count; i++) {
        size_t bytes = band_scratch_bytes(&program->band_kernels[i]);
        scratch_bytes = bytes > scratch_bytes ? bytes : scratch_bytes;
    }
    m->scratch = (hone_buffer){allocate(scratch_bytes), scratch_bytes};
    m->arena = allocate(program->arena_bytes);
    m->buffers = calloc(program->buffer_count + program->input_count + 1, sizeof *m->buffers);
    m->caches = calloc(program->cache_port_count + 1, sizeof *m->caches);
    m->inputs = calloc(program->input_count + 1, sizeof *m->inputs);
    m->symbols = calloc(program->symbol_count + 1, sizeof *m->symbols);
    m->draws = calloc(program->step_count + 1, sizeof *m->draws);
    m->seed = scramble((uint64_t)(seconds_now() * 1e9)) ^ (uintptr_t)m;
    if (!m->scratch.data || !m->arena || !m->buffers || !m->caches || !m->inputs || !m->symbols ||
        !m->draws)
        return hone_refuse(m, "there is not enough memory for the model's %zu bytes of tensors",
                           program->arena_bytes + scratch_bytes);
    return 0;
}

static __attribute__((noinline)) void free_model(hone_model *m) {
    const hone_program *program = &hone_this_program;
    if (m->weights)
        munmap(m->weights, program->weights.bytes);
    for (int i = 0; m->buffers && i < program->buffer_count + program->input_count; i++)
        free(m->buffers[i].data);
    for (int i = 0; m->caches && i < program->cache_port_count; i++)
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

static __attribute__((noinline)) hone_model *new_model(const char *weights_path) {
    hone_model *m = calloc(1, sizeof *m);
    open_error = m ? NULL : "there is not enough memory for a handle";
    if (!m || (!load_weights(m, weights_path) && !allocate_workspace(m)))
        return m;
    open_error = memcpy(open_error_text, m->error, sizeof open_error_text);
    free_model(m);
    return NULL;
}

HONE_EXPORT HONE_ANY_CPU hone_model *HONE_SYMBOL(open)(const char *weights_path) {
#ifdef HONE_CPU_NEEDS
    if (!hone_cpu_has(HONE_CPU_NEEDS)) {
        open_error = HONE_CPU_REFUSAL(HONE_CPU_NEEDS);
        return NULL;
    }
#endif
    return new_model(weights_path);
}

HONE_EXPORT HONE_ANY_CPU void HONE_SYMBOL(close)(hone_model *m) {
    if (m)
        free_model(m);
}

HONE_EXPORT HONE_ANY_CPU const char *HONE_SYMBOL(error)(const hone_model *m) {
    return m ? m->error : open_error ? open_error : "";
}

HONE_EXPORT HONE_ANY_CPU void HONE_SYMBOL(seed)(hone_model *m, uint64_t seed) {
    if (!m)
        return;
    m->seed = seed;
    memset(m->draws, 0, hone_this_program.step_count * sizeof *m->draws);
}

static const char *dtype_name(int32_t dtype) {
    static const char *const NAMES[] = {
        [1] = "f32",  [2] = "u8",   [3] = "i8",   [4] = "u16",  [5] = "i16",
        [6] = "i32",  [7] = "i64",  [9] = "bool", [10] = "f16", [11] = "f64",
        [12] = "u32", [13] = "u64", [16] = "bf16"};
    int known = (uint32_t)dtype < sizeof NAMES / sizeof *NAMES && NAMES[dtype];
    return known ? NAMES[dtype] : "an unknown type";
}

static int fits(const hone_input *input, const hone_tensor *given) {
    if (given->dtype != input->dtype || given->rank != input->rank)
        return 0;
    for (int axis = 0; axis < input->rank; axis++)
        if (given->shape[axis] < input->axes[axis].least ||
            given->shape[axis] > input->axes[axis].most)
            return 0;
    return 1;
}

/* A symbol is negative until an input has given it a size. */
static int bind_sizes(hone_model *m, const hone_input *input, const hone_tensor *given) {
    for (int axis = 0; axis < input->rank; axis++) {
        if (input->axes[axis].symbol < 0)
            continue;
        int64_t *symbol = &m->symbols[input->axes[axis].symbol];
        if (*symbol >= 0 && *symbol != given->shape[axis])
            return hone_refuse(m, "input '%s' is %s, and has shape %s, but %s is already %" PRId64,
                               input->name, input->description,
                               format_shape(given->rank, given->shape).text, input->axes[axis].name,
                               *symbol);
        *symbol = given->shape[axis];
    }
    return 0;
}

static int points_into(const void *pointer, const char *block, size_t bytes) {
    return (uintptr_t)pointer - (uintptr_t)block < bytes;
}

static int cache_of(int input) {
    for (int i = 0; i < hone_this_program.cache_port_count; i++)
        if (hone_this_program.cache_ports[i].input == input)
            return i;
    return -1;
}

static int is_handle_memory(const hone_model *m, const void *pointer) {
    for (int i = 0; i < hone_this_program.cache_port_count; i++)
        if (points_into(pointer, m->caches[i].own.data, m->caches[i].own.capacity))
            return 1;
    for (int i = 0; i < hone_this_program.buffer_count; i++)
        if (points_into(pointer, m->buffers[i].data, m->buffers[i].capacity))
            return 1;
    return points_into(pointer, m->arena, hone_this_program.arena_bytes);
}

static int take_input(hone_model *m, int index, const hone_tensor *given) {
    const hone_input *input = &hone_this_program.inputs[index];
    if (given->rank < 0 || given->rank > HONE_MAX_RANK)
        return hone_refuse(m, "input '%s' must be %s, but has rank %d", input->name,
                           input->description, (int)given->rank);
    if (!fits(input, given))
        return hone_refuse(m, "input '%s' must be %s, not %s%s", input->name, input->description,
                           dtype_name(given->dtype), format_shape(given->rank, given->shape).text);
    int64_t bytes = tensor_bytes(input->element_bytes, given->rank, given->shape);
    if (bytes < 0)
        return hone_refuse(m, "input '%s' has the shape %s, which is too large", input->name,
                           format_shape(given->rank, given->shape).text);
    if (bytes > 0 && !given->data)
        return hone_refuse(m, "input '%s' has no data", input->name);
    m->inputs[index] = bytes > 0 ? given->data : m->arena;
    int cache = cache_of(index);
    if (cache >= 0 && take_past(m, cache, given, &bytes))
        return 1;

    /* This run would overwrite an output of the last, except a cache that it only extends. */
    int stays = cache >= 0 && given->data == m->caches[cache].own.data;
    if (bytes > 0 && !stays && is_handle_memory(m, given->data)) {
        hone_buffer *spare = &m->buffers[hone_this_program.buffer_count + index];
        m->node = input->name;
        if (hone_append(m, spare, 0, given->data, (size_t)bytes))
            return 1;
        m->inputs[index] = spare->data;
    }
    return bind_sizes(m, input, given);
}

static void run_program(void *context) {
    hone_model *m = context;
    m->node = "the outputs";
    m->status =
        hone_run_steps(m, 0, hone_this_program.step_count) || hone_this_program.fill_outputs(m);
}

static int run_model(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                     hone_cache *caches, double *seconds) {
    const hone_program *program = &hone_this_program;
    if (!m)
        return 1;
    if ((!inputs && program->input_count > 0) || (!outputs && program->output_count > 0))
        return hone_refuse(m, "the array of inputs or of outputs is NULL");
    m->error[0] = '\0';
    m->given_caches = caches;
    memset(m->symbols, -1, program->symbol_count * sizeof *m->symbols);
    for (int i = 0; i < program->input_count; i++)
        if (take_input(m, i, &inputs[i]))
            return 1;
    m->outputs = outputs;
    m->seconds = seconds;
    hone_with_threads(run_program, m);
    for (int i = 0; caches && !m->status && i < program->cache_port_count; i++)
        caches[i].room = m->caches[i].room;
    return m->status;
}

HONE_EXPORT int HONE_SYMBOL(run)(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs) {
    return run_model(m, inputs, outputs, NULL, NULL);
}

HONE_EXPORT int HONE_SYMBOL(decode)(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                                    hone_cache *caches) {
    if (m && !caches && hone_this_program.cache_port_count > 0)
        return hone_refuse(m, "the array of caches is NULL");
    return run_model(m, inputs, outputs, caches, NULL);
}

HONE_EXPORT int HONE_SYMBOL(profile)(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                                     double *seconds) {
    return run_model(m, inputs, outputs, NULL, seconds);
}

HONE_EXPORT int HONE_SYMBOL(profile_decode)(hone_model *m, const hone_tensor *inputs,
                                            hone_tensor *outputs, hone_cache *caches,
                                            double *seconds) {
    return run_model(m, inputs, outputs, caches, seconds);
}

HONE_EXPORT HONE_ANY_CPU int HONE_SYMBOL(step_count)(void) {
    return hone_this_program.step_count;
}

HONE_EXPORT HONE_ANY_CPU const char *HONE_SYMBOL(step_name)(int step) {
    return step >= 0 && step < hone_this_program.step_count ? hone_this_program.steps[step].what
                                                            : NULL;
}
