/* The public functions of a compiled model. Define HONE_NAME before including this. It is built for
 * any processor of the architecture, and enters a variant only once it has chosen one. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "hone_caches.h"
#include "hone_direct.h"
#include "hone_handle.h"

static _Thread_local const char *open_error;
static _Thread_local char open_error_text[sizeof((hone_model *)0)->error];

HONE_EXPORT hone_model *HONE_SYMBOL(open)(const char *weights_path) {
    hone_model *m = calloc(1, sizeof *m);
    open_error = m ? NULL : "there is not enough memory for a handle";
    if (!m || !open_handle(m, weights_path))
        return m;
    open_error = memcpy(open_error_text, m->error, sizeof open_error_text);
    free_handle(m);
    return NULL;
}

HONE_EXPORT void HONE_SYMBOL(close)(hone_model *m) {
    if (m)
        free_handle(m);
}

HONE_EXPORT const char *HONE_SYMBOL(error)(const hone_model *m) {
    return m ? m->error : open_error ? open_error : "";
}

HONE_EXPORT void HONE_SYMBOL(seed)(hone_model *m, uint64_t seed) {
    if (!m)
        return;
    m->seed = seed;
    memset(m->draws, 0, m->program->draw_count * sizeof *m->draws);
}

HONE_EXPORT int HONE_SYMBOL(set_threads)(hone_model *m, int threads) {
    if (!m)
        return 1;
    if (threads < 1)
        return hone_refuse(m, "the number of threads must be 1 or more, not %d", threads);
    return take_threads(m, threads < HONE_MAX_THREADS ? threads : HONE_MAX_THREADS);
}

HONE_EXPORT int HONE_SYMBOL(threads)(const hone_model *m) {
    return m ? m->threads : 0;
}

HONE_EXPORT int HONE_SYMBOL(variant)(const hone_model *m) {
    return m ? m->program->position : -1;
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

static int cache_of(const hone_model *m, int input) {
    for (int i = 0; i < m->program->cache_port_count; i++)
        if (m->program->cache_ports[i].input == input)
            return i;
    return -1;
}

static int is_handle_memory(const hone_model *m, const void *pointer) {
    for (int i = 0; i < m->program->cache_port_count; i++)
        if (points_into(pointer, m->caches[i].own.data, m->caches[i].own.capacity))
            return 1;
    for (int i = 0; i < m->buffer_count; i++)
        if (points_into(pointer, m->buffers[i].data, m->buffers[i].capacity))
            return 1;
    return points_into(pointer, m->arena, m->arena_bytes);
}

static int take_input(hone_model *m, int index, const hone_tensor *given) {
    const hone_input *input = &m->program->inputs[index];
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
    int cache = cache_of(m, index);
    if (cache >= 0 && take_past(m, cache, given, &bytes))
        return 1;

    /* This run would overwrite an output of the last, except a cache that it only extends. */
    int stays = cache >= 0 && given->data == m->caches[cache].own.data;
    if (bytes > 0 && !stays && is_handle_memory(m, given->data)) {
        hone_buffer *spare = &m->buffers[m->buffer_count + index];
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
    m->status = hone_run_steps(m, 0, m->program->step_count) || m->program->fill_outputs(m);
}

static int run_model(hone_model *m, const hone_tensor *inputs, hone_tensor *outputs,
                     hone_cache *caches, double *seconds) {
    if (!m)
        return 1;
    const hone_program *program = m->program;
    if ((!inputs && program->input_count > 0) || (!outputs && program->output_count > 0))
        return hone_refuse(m, "the array of inputs or of outputs is NULL");
    m->error[0] = '\0';
    m->given_caches = caches;
    memset(m->symbols, -1, program->symbol_count * sizeof *m->symbols);
    for (int i = 0; i < program->input_count; i++)
        if (take_input(m, i, &inputs[i]))
            return 1;
    m->outputs = outputs;
    m->seconds = seconds ? seconds + program->first_step : NULL;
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
    if (m && !caches && m->program->cache_port_count > 0)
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

HONE_EXPORT int HONE_SYMBOL(step_count)(void) {
    return hone_this_library.step_count;
}

HONE_EXPORT const char *HONE_SYMBOL(step_name)(int step) {
    for (int i = 0; i < hone_this_library.variant_count; i++) {
        const hone_program *variant = hone_this_library.variants[i];
        if (step >= variant->first_step && step - variant->first_step < variant->step_count)
            return variant->steps[step - variant->first_step].what;
    }
    return NULL;
}
