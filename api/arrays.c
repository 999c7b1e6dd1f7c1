#include "api/arrays.h"

#include "api/options.h"

#include <string.h>

Folder *option_folder(const hone_option *options, GError **error) {
    g_autoptr(Folder) folder = folder_open(option_text(options, "folder"), error);
    int threads = (int)option_integer(options, "threads", 0);
    return folder && (!threads || folder_set_threads(folder, threads, error))
               ? g_steal_pointer(&folder)
               : NULL;
}

/* Names and paths may both hold an equals sign, so each one is tried as the divider. */
const json_t *split_input_option(const Folder *folder, const char *option, const char *text,
                                 const char **value, GError **error) {
    for (const char *sign = strchr(text, '='); sign; sign = strchr(sign + 1, '=')) {
        g_autofree char *name = g_strndup(text, sign - text);
        const json_t *port = folder_find_input(folder, name);
        *value = sign + 1;
        if (port)
            return port;
    }
    const json_t *inputs = folder_list(folder, "inputs");
    *value = text;
    if (json_array_size(inputs) == 1 && !strchr(text, '='))
        return json_array_get(inputs, 0);
    g_autofree char *names = folder_input_names(folder);
    return fail_null(error, HONE_USAGE, "--%s %s does not start with NAME=; the inputs are %s",
                     option, text, names);
}

/* numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on. */
static const json_t *input_for_array(const Folder *folder, const char *name) {
    const json_t *port = folder_find_input(folder, name);
    if (port && strcmp(port_name(port), name) == 0)
        return port;
    return g_str_has_prefix(name, "arr_") ? folder_find_input(folder, name + strlen("arr_")) : NULL;
}

static bool same_array(const Tensor *a, const Tensor *b) {
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
           (tensor_bytes(a) == 0 || memcmp(a->data, b->data, tensor_bytes(a)) == 0);
}

/* Takes the tensor's data. */
static bool put_once(GPtrArray *arrays, const json_t *port, Tensor *tensor, const char *path,
                     GError **error) {
    const Tensor *earlier = arrays_find(arrays, port_name(port));
    if (earlier && !same_array(earlier, tensor))
        return fail(error, HONE_USAGE,
                    "%s contradicts an earlier array for the input '%s'; give it once", path,
                    port_name(port));
    arrays_put(arrays, port_name(port), tensor);
    return true;
}

static bool add_archive(GPtrArray *arrays, const char *path, const Folder *folder,
                        const Observer *observer, GError **error) {
    g_autoptr(GPtrArray) archive = npz_read(path, error);
    for (guint i = 0; archive && i < archive->len; i++) {
        Array *array = archive->pdata[i];
        const json_t *port = input_for_array(folder, array->name);
        if (port && !put_once(arrays, port, &array->tensor, path, error))
            return false;
        if (!port)
            observer_say(observer, HONE_EVENT_NOTICE, "Ignoring '%s' in %s: no input has that name",
                         array->name, path);
    }
    return archive != NULL;
}

static bool add_array(GPtrArray *arrays, const char *text, const Folder *folder, GError **error) {
    const char *path;
    const json_t *port = split_input_option(folder, "input", text, &path, error);
    g_auto(Tensor) tensor = {0};
    return port && npy_read(path, &tensor, error) && put_once(arrays, port, &tensor, path, error);
}

GPtrArray *option_arrays(const hone_option *options, const Folder *folder, const Observer *observer,
                         GError **error) {
    g_autoptr(GPtrArray) arrays = arrays_new();
    g_autofree const char **archives = option_list(options, "inputs");
    for (const char **path = archives; *path; path++) {
        bool added = g_str_has_suffix(*path, ".npy")
                         ? add_array(arrays, *path, folder, error)
                         : add_archive(arrays, *path, folder, observer, error);
        if (!added)
            return NULL;
    }
    g_autofree const char **singles = option_list(options, "input");
    g_autoptr(GPtrArray) chosen = arrays_new();
    for (const char **text = singles; *text; text++)
        if (!add_array(chosen, *text, folder, error))
            return NULL;
    for (guint i = 0; i < chosen->len; i++) {
        Array *array = chosen->pdata[i];
        if (arrays_find(arrays, array->name))
            observer_say(observer, HONE_EVENT_NOTICE, "Taking '%s' from --input, not from --inputs",
                         array->name);
        arrays_put(arrays, array->name, &array->tensor);
    }
    return g_steal_pointer(&arrays);
}

GPtrArray *option_files(const hone_option *options, const Folder *folder) {
    GPtrArray *files = folder_files(folder, option_text(options, "folder"));
    for (const hone_option *option = options; option->name; option++) {
        if (strcmp(option->name, "input") != 0 && strcmp(option->name, "inputs") != 0)
            continue;
        const char *path = option->value;
        if (strcmp(option->name, "input") == 0 || g_str_has_suffix(path, ".npy"))
            split_input_option(folder, option->name, option->value, &path, NULL);
        g_ptr_array_add(files, g_strdup(path));
    }
    return files;
}
