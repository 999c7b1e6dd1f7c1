#include "hone/run.h"

#include "api/arrays.h"
#include "api/handle.h"
#include "api/options.h"
#include "base/files.h"

#include <math.h>

static json_t *summarise(const char *name, const Tensor *tensor) {
    double least = INFINITY, most = -INFINITY, sum = 0;
    json_int_t count = tensor_count(tensor), finite = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = dtype_load(tensor->dtype, tensor->data, i);
        if (isfinite(value)) {
            least = MIN(least, value);
            most = MAX(most, value);
            sum += value;
            finite++;
        }
    }
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:I}", "name", name, "dtype",
                     dtype_info(tensor->dtype)->name, "shape", shape, "min", number_or_null(least),
                     "max", number_or_null(most), "mean",
                     number_or_null(finite ? sum / (double)finite : NAN), "not_finite",
                     count - finite);
}

static bool write_outputs(const char *path, const char *const *names, const Tensor *tensors,
                          int count, GError **error) {
    if (!g_str_has_suffix(path, ".npy"))
        return npz_write(path, names, tensors, count, error);
    if (count != 1)
        return fail(error, HONE_USAGE, "the model has %d outputs, so -o must name an .npz file",
                    count);
    return npy_write(path, tensors, error);
}

static json_t *deliver_outputs(const Folder *folder, const char *path, GError **error) {
    const json_t *ports = folder_list(folder, "outputs");
    int count = (int)json_array_size(ports);
    g_autofree const char **names = g_new(const char *, count);
    g_autofree Tensor *tensors = g_new(Tensor, count);
    g_autoptr(json_t) summaries = json_array();
    for (int i = 0; i < count; i++) {
        names[i] = port_name(json_array_get(ports, i));
        tensors[i] = folder_output(folder, i);
        json_array_append_new(summaries, summarise(names[i], &tensors[i]));
    }
    if (path && !write_outputs(path, names, tensors, count, error))
        return NULL;
    return json_pack("{s:O}", "outputs", summaries);
}

static json_t *run(hone *h, const hone_option *options, GError **error) {
    g_autoptr(Folder) folder = option_folder(options, error);
    if (!folder)
        return NULL;
    const char *output = option_text(options, "output");
    g_autoptr(GPtrArray) files = option_files(options, folder);
    if (output && !check_not_input(output, files, error))
        return NULL;
    if (option_text(options, "seed"))
        folder_seed(folder, (uint64_t)option_integer(options, "seed", 0));
    g_autoptr(GPtrArray) inputs = option_arrays(options, folder, &h->observer, error);
    if (!inputs || !folder_bind(folder, inputs, error) || !folder_run(folder, NULL, error))
        return NULL;
    if (observer_interrupted(&h->observer))
        return fail_null(error, HONE_INTERRUPTED, "interrupted");
    return deliver_outputs(folder, output, error);
}

hone_status hone_run(hone *h, const hone_option *options, char **json) {
    return handle_call(h, run, "run", options, json);
}
