#include "compiler/folder/samples.h"

#include "compiler/size_sums.h"

#include <inttypes.h>

bool tensor_make_sample(Tensor *tensor, GRand *random, GError **error) {
    if (!tensor_allocate(tensor, error))
        return false;
    bool floats = dtype_info(tensor->dtype)->kind == KIND_FLOAT;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        dtype_store(tensor->dtype, tensor->data, i,
                    floats ? g_rand_int(random) / 2147483648.0 - 1 : 1);
    return true;
}

Tensor port_tensor(const json_t *port) {
    return (Tensor){.dtype = dtype_from_name(row_text(port, "dtype")),
                    .rank = (int)json_array_size(json_object_get(port, "shape"))};
}

/* Axes of one name may differ, and the model says whether these may. */
static bool learn_sizes(const json_t *port, const Tensor *tensor, const json_t *asked,
                        json_t *sizes, GError **error) {
    for (int axis = 0; tensor && axis < tensor->rank; axis++) {
        const char *name = json_string_value(json_array_get(json_object_get(port, "shape"), axis));
        if (!name)
            continue;
        const json_t *known = json_object_get(asked, name);
        if (known && json_integer_value(known) != tensor->shape[axis])
            return fail(error, HONE_USAGE,
                        "%s=%" PRId64 " in the input '%s' contradicts %s=%" JSON_INTEGER_FORMAT
                        " from --dim",
                        name, tensor->shape[axis], port_name(port), name,
                        json_integer_value(known));
        if (!json_object_get(sizes, name))
            json_object_set_new(sizes, name, json_integer(tensor->shape[axis]));
    }
    return true;
}

static bool sample_agrees(const json_t *dims, size_t sample, json_t *sizes) {
    const char *name;
    json_t *size;
    json_object_foreach(sizes, name, size) {
        if (!json_equal(size, json_array_get(json_object_get(dims, name), sample)))
            return false;
    }
    return true;
}

/* Sizes may depend on each other, as a formula's H and H + 8 do. So they come from the first shape
 * compiled for that has the sizes known so far, or else from the very first. */
static const json_t *compiled_size(const json_t *dims, const char *name, json_t *sizes) {
    const json_t *samples = json_object_get(dims, name);
    for (size_t i = 0; i < json_array_size(samples); i++)
        if (sample_agrees(dims, i, sizes))
            return json_array_get(samples, i);
    return json_array_get(samples, 0);
}

static int64_t choose_size(const Folder *folder, const json_t *dimension, json_t *sizes) {
    const char *name = json_string_value(dimension);
    if (!name)
        return json_integer_value(dimension);
    if (!json_object_get(sizes, name)) {
        const json_t *first = compiled_size(folder_list(folder, "dims"), name, sizes);
        json_object_set_new(sizes, name, json_integer(first ? json_integer_value(first) : 1));
    }
    return row_integer(sizes, name);
}

static bool read_sum(const json_t *entry, GPtrArray *names, SizeSum *sum) {
    guint total = 0, term = 0;
    bool sound =
        g_ptr_array_find_with_equal_func(names, row_text(entry, "dim") ?: "", g_str_equal, &total);
    *sum = (SizeSum){.total = (int)total, .constant = row_integer(entry, "constant")};
    const char *name;
    json_t *factor;
    json_object_foreach(json_object_get(entry, "terms"), name, factor) {
        if (sum->count == MOST_SUM_TERMS || json_integer_value(factor) < 1 ||
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, &term))
            return false;
        sum->terms[sum->count] = (int)term;
        sum->factors[sum->count++] = json_integer_value(factor);
    }
    return sound;
}

/* Gives the sizes that are not yet known values that meet the manifest's sums. */
static void complete_sums(const Folder *folder, json_t *sizes) {
    json_t *dims = (json_t *)folder_list(folder, "dims"), *entry;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree int64_t *values = g_new(int64_t, json_object_size(dims) + 1);
    g_autofree bool *given = g_new(bool, json_object_size(dims) + 1);
    const char *name;
    json_object_foreach(dims, name, entry) {
        const json_t *known = json_object_get(sizes, name);
        given[names->len] = known;
        values[names->len] = json_integer_value(known ?: compiled_size(dims, name, sizes));
        g_ptr_array_add(names, (void *)name);
    }
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(SizeSum));
    size_t index;
    json_array_foreach(folder_list(folder, "dim_sums"), index, entry) {
        SizeSum sum;
        if (read_sum(entry, names, &sum))
            g_array_append_val(sums, sum);
    }
    sums_complete(sums, values, given, (int)names->len);
    for (guint i = 0; sums->len && i < names->len; i++)
        json_object_set_new(sizes, names->pdata[i], json_integer(values[i]));
}

/* Whether the input says at which of its sizes a kernel is to run. */
static bool is_listed_size(const Folder *folder, const json_t *port) {
    Tensor tensor = port_tensor(port);
    return tensor.dtype == DTYPE_I64 && tensor.rank == 0 &&
           json_object_get(folder_list(folder, "dims"), port_name(port));
}

bool folder_make_samples(const Folder *folder, GPtrArray *arrays, json_t *sizes, GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t index;
    const json_t *port, *ports = folder_list(folder, "inputs");
    g_autoptr(json_t) asked = json_copy(sizes);
    json_array_foreach(ports, index, port) {
        if (!learn_sizes(port, arrays_find(arrays, port_name(port)), asked, sizes, error))
            return false;
    }
    complete_sums(folder, sizes);
    json_array_foreach(ports, index, port) {
        const Tensor *given = arrays_find(arrays, port_name(port));
        if (given && given->data)
            continue;
        Tensor sample = given ? *given : port_tensor(port);
        for (int axis = 0; !given && axis < sample.rank; axis++)
            sample.shape[axis] =
                choose_size(folder, json_array_get(json_object_get(port, "shape"), axis), sizes);
        if (!tensor_make_sample(&sample, random, error))
            return false;
        if (is_listed_size(folder, port))
            dtype_store(sample.dtype, sample.data, 0,
                        (double)choose_size(folder, json_object_get(port, "name"), sizes));
        arrays_put(arrays, port_name(port), &sample);
    }
    return true;
}
