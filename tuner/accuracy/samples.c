#include "tuner/accuracy/samples.h"

#include "base/npy.h"
#include "compiler/emit/emitter.h"
#include "measure/model_fixture.h"

#include <inttypes.h>
#include <string.h>

static void sample_free(void *pointer) {
    Sample *sample = pointer;
    g_free(sample->name);
    g_array_unref(sample->inputs);
    g_free(sample);
}

/* An array as the samples that it holds. */
typedef struct {
    Tensor first; /* its data is the array's */
    int64_t count;
} Stack;

static bool has_shape(const Tensor *tensor, const Shape *shape) {
    int64_t size;
    for (int axis = 0; axis < MIN(tensor->rank, shape->rank); axis++)
        if (dim_is_static(shape->dims[axis], &size) && size != tensor->shape[axis])
            return false;
    return tensor->rank == shape->rank;
}

/* Samples lie along a further axis, or in a batch that is larger than the model's fixed one. */
static Stack unstack(const Tensor *array, const Shape *shape) {
    Stack stack = {*array, 1};
    int64_t batch;
    if (array->rank == shape->rank + 1) {
        stack.count = array->shape[0];
        memmove(stack.first.shape, array->shape + 1, --stack.first.rank * sizeof *array->shape);
    } else if (array->rank > 1 && array->rank == shape->rank &&
               dim_is_static(shape->dims[0], &batch) && batch > 0 && array->shape[0] % batch == 0) {
        stack.count = array->shape[0] / batch;
        stack.first.shape[0] = batch;
    }
    return stack;
}

static bool lacks_nan(const Tensor *tensor) {
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (isnan(dtype_load(tensor->dtype, tensor->data, i)))
            return false;
    return true;
}

static bool find_stack(const Graph *graph, guint index, const GPtrArray *arrays, Stack *stack,
                       GError **error) {
    const char *name = graph->input_names->pdata[index];
    const Value *input = graph->main->parameters->pdata[index];
    g_autofree char *wanted = value_describe(input), *unnamed = g_strdup_printf("arr_%u", index);
    Tensor *array = arrays_find(arrays, name) ?: arrays_find(arrays, unnamed);
    if (!array)
        return fail(error, HONE_INPUT, "the input '%s', %s, is missing; save it under that name",
                    name, wanted);
    if (input->dtype == DTYPE_BF16 && array->dtype == DTYPE_U16)
        array->dtype = DTYPE_BF16;
    *stack = unstack(array, &input->shape);
    g_autofree char *given = tensor_describe(array);
    if (array->dtype != input->dtype || !has_shape(&stack->first, &input->shape))
        return fail(error, HONE_INPUT, "the input '%s' is %s, but the model takes %s%s", name,
                    given, wanted,
                    array->dtype != input->dtype ? "; convert it with NumPy's astype" : "");
    return lacks_nan(array) ||
           fail(error, HONE_INPUT, "the input '%s' holds NaN, which says nothing of an error",
                name);
}

static GPtrArray *read_arrays(const char *path, GError **error) {
    if (!g_str_has_suffix(path, ".npy"))
        return npz_read(path, error);
    g_auto(Tensor) tensor = {0};
    if (!npy_read(path, &tensor, error))
        return NULL;
    GPtrArray *arrays = arrays_new();
    arrays_put(arrays, "arr_0", &tensor);
    return arrays;
}

typedef struct {
    const Graph *graph;
    GPtrArray *samples;
    GHashTable *digests;
    int64_t repeated, unused;
} Reader;

static bool add_sample(Reader *reader, const char *path, const Stack *stacks, int64_t index,
                       GError **error) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA512);
    g_autoptr(GArray) inputs = tensors_new();
    for (const Stack *stack = stacks; stack->count; stack++) {
        Tensor input = stack->first;
        size_t bytes = tensor_bytes(&input);
        if (!tensor_allocate(&input, error))
            return false;
        memcpy(input.data, (const char *)stack->first.data + index * bytes, bytes);
        g_checksum_update(checksum, input.data, (gssize)bytes);
        g_array_append_val(inputs, input);
    }
    if (!g_hash_table_add(reader->digests, g_strdup(g_checksum_get_string(checksum)))) {
        reader->repeated++;
        return true;
    }
    Sample sample = {stacks->count > 1 ? g_strdup_printf("%s, sample %" PRId64, path, index)
                                       : g_strdup(path),
                     g_steal_pointer(&inputs)};
    g_ptr_array_add(reader->samples, g_memdup2(&sample, sizeof sample));
    return true;
}

static bool add_file(Reader *reader, const char *path, GError **error) {
    const Graph *graph = reader->graph;
    g_autoptr(GPtrArray) arrays = read_arrays(path, error);
    g_autofree Stack *stacks = g_new0(Stack, graph->input_names->len + 1);
    for (guint i = 0; arrays && i < graph->input_names->len; i++) {
        if (!find_stack(graph, i, arrays, &stacks[i], error))
            return fail_within(error, "%s: ", path);
        if (stacks[i].count != stacks->count)
            return fail(error, HONE_INPUT,
                        "%s: it holds %" PRId64 " samples of '%s', but %" PRId64 " of '%s'", path,
                        stacks->count, (char *)graph->input_names->pdata[0], stacks[i].count,
                        (char *)graph->input_names->pdata[i]);
    }
    int64_t taken = 0;
    for (; taken < stacks->count && reader->samples->len < MOST_SAMPLES; taken++)
        if (!add_sample(reader, path, stacks, taken, error))
            return false;
    reader->unused += stacks->count - taken;
    return arrays != NULL;
}

GPtrArray *samples_read(const Program *program, const char *const *paths, const Observer *observer,
                        GError **error) {
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func(sample_free);
    g_autoptr(GHashTable) digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Reader reader = {program->graph, samples, digests, 0, 0};
    for (; *paths; paths++)
        if (!add_file(&reader, *paths, error))
            return NULL;
    if (samples->len < FEWEST_SAMPLES)
        return fail_null(
            error, HONE_USAGE,
            "--max-error needs at least %d different samples, since some are kept from "
            "the search to confirm its result, and has %u%s; give each as --inputs "
            "FILE.npz, and a dozen or more if you can",
            FEWEST_SAMPLES, samples->len, reader.repeated ? " beside copies" : "");
    if (reader.repeated)
        observer_say(observer, HONE_EVENT_NOTICE,
                     "%" PRId64 " of the samples are copies of others, and are left out",
                     reader.repeated);
    if (reader.unused)
        observer_say(observer, HONE_EVENT_NOTICE, "only the first %d samples are used",
                     MOST_SAMPLES);
    return g_steal_pointer(&samples);
}
