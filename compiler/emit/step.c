#include "compiler/emit/step.h"

#include <inttypes.h>

const char *place_address(Step *step, Place place) {
    static const char *const AROUND[][2] = {[PLACE_ARENA] = {"m->arena + ", ""},
                                            [PLACE_BUFFER] = {"m->buffers[", "].data"},
                                            [PLACE_INPUT] = {"m->inputs[", "]"},
                                            [PLACE_WEIGHTS] = {"m->weights + ", ""},
                                            [PLACE_CACHE] = {"m->caches[", "].data"}};
    return code_format(step->code, "%s%" PRIu64 "%s", AROUND[place.kind][0], place.at,
                       AROUND[place.kind][1]);
}

Place *value_place(const Emitter *emitter, Value *value) {
    return &emitter->storage[value_storage(value)->id].place;
}

/* A constant enters the weights file when it is first needed as it is, which a packed one never is.
 */
const char *step_address(Step *step, Value *value) {
    const Value *storage = value_storage(value);
    Place *place = value_place(step->emitter, value);
    int64_t bytes;
    if (place->kind == PLACE_NONE && storage->data && dim_is_static(value_bytes(storage), &bytes))
        *place = (Place){PLACE_WEIGHTS, weights_add(step->emitter->weights, storage->data, bytes)};
    return place_address(step, *place);
}

const char *step_dim(Step *step, Dim dim) {
    return scope_value(step->scope, dim);
}

Dim value_bytes(const Value *value) {
    return dim_affine(value_count(value), dtype_info(value->dtype)->size, 0);
}

void step_try(Step *step, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *call = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    code_line(step->code, "if (%s)", call);
    code_line(step->code, "    return 1;");
}

void step_reserve(Step *step, Place place, DType dtype, const Shape *shape) {
    if (place.kind == PLACE_BUFFER)
        step_try(step, "hone_reserve(m, &m->buffers[%" PRIu64 "], %d, %d, (const int64_t[]){%s})",
                 place.at, dtype_info(dtype)->size, shape->rank, scope_dims(step->scope, shape));
}

static Place take(Step *step, DType dtype, const Shape *shape) {
    return memory_take(&step->emitter->memory, step->emitter->interner, dtype_info(dtype)->size,
                       shape);
}

Place step_place(Step *step, Value *output, const Shape *capacity) {
    return *value_place(step->emitter, output) = take(step, output->dtype, capacity);
}

const char *step_output(Step *step, Value *output, const Shape *capacity) {
    Place place = step_place(step, output, capacity);
    step_reserve(step, place, output->dtype, capacity);
    return place_address(step, place);
}

const char *step_temporary(Step *step, DType dtype, const Shape *shape) {
    Place place = take(step, dtype, shape);
    g_array_append_val(step->temporaries, place);
    step_reserve(step, place, dtype, shape);
    return place_address(step, place);
}

bool step_inherit(Step *step, Value *output, Value *value) {
    Storage *storage = &step->emitter->storage[value_storage(value)->id];
    if (!storage->region || storage->last_reader != step->node ||
        value_bytes(value) != value_bytes(output))
        return false;
    *value_place(step->emitter, output) = storage->place;
    storage->region = NULL;
    return true;
}

void step_copy(Step *step, const char *to, const char *from, Dim bytes) {
    if (!expr_is(bytes, 0))
        code_line(step->code, "__builtin_memcpy(%s, %s, %s);", to, from, step_dim(step, bytes));
}

void write_bits(Step *step) {
    Value *x = step->node->inputs[0], *output = step->node->outputs[0];
    const char *to = step_output(step, output, &output->shape);
    step_copy(step, to, step_address(step, x), value_bytes(x));
}
