#include "base/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t tensor_count(const Tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)tensor_count(tensor) * dtype_info(tensor->dtype)->size;
}

static bool fits_memory(const Tensor *tensor) {
    int64_t bytes = dtype_info(tensor->dtype)->size;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0 || __builtin_mul_overflow(bytes, tensor->shape[axis], &bytes))
            return false;
    return (uint64_t)bytes <= memory_limit();
}

bool tensor_allocate(Tensor *tensor, GError **error) {
    if (!fits_memory(tensor) || posix_memalign(&tensor->data, 64, tensor_bytes(tensor) + 1) != 0) {
        g_autofree char *shape = tensor_describe(tensor);
        return fail(error, HONE_INPUT, "a tensor %s does not fit in memory", shape);
    }
    memset(tensor->data, 0, tensor_bytes(tensor));
    return true;
}

void tensor_clear(Tensor *tensor) {
    g_clear_pointer(&tensor->data, free);
}

char *tensor_describe(const Tensor *tensor) {
    GString *text = g_string_new(dtype_info(tensor->dtype)->name);
    g_string_append_c(text, '[');
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(text, "%s%" PRId64, axis ? "," : "", tensor->shape[axis]);
    g_string_append_c(text, ']');
    return g_string_free(text, FALSE);
}
