#include "compiler/folder/folder.h"

#include "base/files.h"

#include <dlfcn.h>
#include <string.h>

enum { MANIFEST_FORMAT = 1, MANIFEST_LIMIT = 256 << 20 };

/* hone_tensor, as the generated header declares it. */
typedef struct {
    void *data;
    int32_t dtype, rank;
    int64_t shape[MAX_RANK];
} AbiTensor;

/* hone_cache, likewise. */
typedef struct {
    int64_t room;
    void *memory;
    size_t bytes;
} AbiCache;

struct Folder {
    json_t *manifest;
    void *library, *model;
    void *(*open)(const char *weights);
    int (*run)(void *model, const AbiTensor *inputs, AbiTensor *outputs);
    int (*profile)(void *model, const AbiTensor *inputs, AbiTensor *outputs, double *seconds);
    int (*step_count)(void);
    const char *(*error)(const void *model);
    void (*close)(void *model);
    AbiTensor *inputs, *outputs;

    /* Once the caches are held. A run changes `caches`, so each starts from `held`. */
    int (*decode)(void *model, const AbiTensor *inputs, AbiTensor *outputs, AbiCache *caches,
                  double *seconds);
    size_t cache_count;
    AbiCache *held, *caches;
};

const json_t *folder_manifest(const Folder *folder) {
    return folder->manifest;
}

const json_t *folder_list(const Folder *folder, const char *key) {
    return json_object_get(folder->manifest, key);
}

const char *port_name(const json_t *port) {
    return row_text(port, "name");
}

char *port_describe(const json_t *port) {
    GString *text = g_string_new(row_text(port, "dtype"));
    g_string_append_c(text, '[');
    size_t axis;
    const json_t *size;
    json_array_foreach(json_object_get(port, "shape"), axis, size) {
        g_string_append(text, axis ? "," : "");
        if (json_is_string(size))
            g_string_append(text, json_string_value(size));
        else
            g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(size));
    }
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}

char *folder_input_names(const Folder *folder) {
    GString *text = g_string_new(NULL);
    size_t index;
    const json_t *port;
    json_array_foreach(folder_list(folder, "inputs"), index, port) {
        g_string_append_printf(text, "%s'%s'", index ? ", " : "", port_name(port));
    }
    return g_string_free(text->len ? text : g_string_assign(text, "none"), FALSE);
}

const json_t *folder_find_input(const Folder *folder, const char *name) {
    size_t index;
    const json_t *port, *inputs = folder_list(folder, "inputs");
    json_array_foreach(inputs, index, port) {
        if (strcmp(port_name(port), name) == 0)
            return port;
    }
    guint64 position;
    return g_ascii_string_to_unsigned(name, 10, 0, INT_MAX, &position, NULL)
               ? json_array_get(inputs, position)
               : NULL;
}

static bool ports_are_sound(const json_t *ports) {
    size_t index;
    const json_t *port;
    json_array_foreach(ports, index, port) {
        const char *dtype = row_text(port, "dtype");
        const json_t *shape = json_object_get(port, "shape");
        if (!port_name(port) || !dtype || !dtype_from_name(dtype) || !json_is_array(shape) ||
            json_array_size(shape) > MAX_RANK)
            return false;
    }
    return json_is_array(ports);
}

static bool check_manifest(const json_t *manifest, const char *path, GError **error) {
    if (row_integer(manifest, "format") > MANIFEST_FORMAT)
        return fail(error, HONE_UNSUPPORTED,
                    "%s comes from a newer hone; use that one, or compile again", path);
    if (!row_text(manifest, "name") || !row_text(manifest, "library") ||
        !row_text(manifest, "weights") || !ports_are_sound(json_object_get(manifest, "inputs")) ||
        !ports_are_sound(json_object_get(manifest, "outputs")))
        return fail(error, HONE_INPUT, "%s is not a manifest that `hone compile` wrote", path);
    return true;
}

static json_t *read_manifest(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "manifest.json", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return fail_null(error, HONE_INPUT,
                         "%s is not a compiled folder: there is no %s; make one with `hone "
                         "compile INPUT -o DIR`",
                         folder, path);
    g_autofree char *text = read_text(path, MANIFEST_LIMIT, error);
    if (!text)
        return NULL;
    json_error_t cause;
    g_autoptr(json_t) manifest = json_loads(text, 0, &cause);
    if (!manifest)
        return fail_null(error, HONE_INPUT, "%s:%d: %s; compile again", path, cause.line,
                         cause.text);
    return check_manifest(manifest, path, error) ? g_steal_pointer(&manifest) : NULL;
}

/* OpenMP's idle threads outlive a model, so its runtime must stay. The model's own library must
 * not, or a folder compiled again at the same path would be answered by the old code. */
static void keep_openmp_loaded(void *library) {
    Dl_info runtime;
    void *function = dlsym(library, "omp_get_thread_num");
    if (function && dladdr(function, &runtime))
        dlopen(runtime.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static char *named_file(const Folder *folder, const char *path, const char *key) {
    g_autofree char *file = g_build_filename(path, row_text(folder->manifest, key), NULL);
    return g_canonicalize_filename(file, NULL);
}

GPtrArray *folder_files(const Folder *folder, const char *path) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(files, g_build_filename(path, "manifest.json", NULL));
    g_ptr_array_add(files, named_file(folder, path, "library"));
    g_ptr_array_add(files, named_file(folder, path, "weights"));
    size_t index;
    const json_t *name;
    json_array_foreach(folder_list(folder, "files"), index, name) {
        g_ptr_array_add(files, g_build_filename(path, json_string_value(name), NULL));
    }
    return files;
}

static bool load_library(Folder *folder, const char *path, GError **error) {
    g_autofree char *file = named_file(folder, path, "library");
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        return fail(error, HONE_INPUT, "%s is missing; build it with `make -C %s`", file, path);
    folder->library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!folder->library) {
        const char *target = row_text(json_object_get(folder->manifest, "target"), "name");
        return fail(error, HONE_INPUT, "this machine cannot load the library, built for %s: %s",
                    target ? target : "an unknown target", dlerror());
    }
    keep_openmp_loaded(folder->library);
    return true;
}

void *folder_symbol(const Folder *folder, const char *name, GError **error) {
    void *symbol = name ? dlsym(folder->library, name) : NULL;
    if (!symbol)
        return fail_null(error, HONE_INPUT,
                         "the library lacks %s, so it does not match its manifest; compile again",
                         name ? name : "a function");
    return symbol;
}

static bool find_functions(Folder *folder, GError **error) {
    const struct {
        const char *suffix;
        void *slot;
    } functions[] = {{"open", &folder->open},       {"run", &folder->run},
                     {"profile", &folder->profile}, {"step_count", &folder->step_count},
                     {"error", &folder->error},     {"close", &folder->close}};
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        g_autofree char *name =
            g_strconcat(row_text(folder->manifest, "name"), "_", functions[i].suffix, NULL);
        void *symbol = folder_symbol(folder, name, error);
        if (!symbol)
            return false;
        memcpy(functions[i].slot, &symbol, sizeof symbol);
    }
    if ((size_t)folder->step_count() != json_array_size(folder_list(folder, "steps")))
        return fail(error, HONE_INPUT, "the library does not match its manifest; compile again");
    return true;
}

Folder *folder_read(const char *path, GError **error) {
    json_t *manifest = read_manifest(path, error);
    return manifest ? g_memdup2(&(Folder){.manifest = manifest}, sizeof(Folder)) : NULL;
}

Folder *folder_open(const char *path, GError **error) {
    g_autoptr(Folder) folder = folder_read(path, error);
    if (!folder || !load_library(folder, path, error) || !find_functions(folder, error))
        return NULL;
    g_autofree char *weights = named_file(folder, path, "weights");
    folder->model = folder->open(row_flag(folder->manifest, "embedded_weights") ? NULL : weights);
    if (!folder->model)
        return fail_null(error, HONE_INPUT, "%s", folder->error(NULL));
    folder->inputs = g_new0(AbiTensor, json_array_size(folder_list(folder, "inputs")) + 1);
    folder->outputs = g_new0(AbiTensor, json_array_size(folder_list(folder, "outputs")) + 1);
    return g_steal_pointer(&folder);
}

void folder_close(Folder *folder) {
    if (!folder)
        return;
    if (folder->model)
        folder->close(folder->model);
    if (folder->library)
        dlclose(folder->library);
    json_decref(folder->manifest);
    for (size_t i = 0; i < folder->cache_count; i++)
        free(folder->held[i].memory);
    g_free(folder->held);
    g_free(folder->caches);
    g_free(folder->inputs);
    g_free(folder->outputs);
    g_free(folder);
}

/* Sizes are left to the library, which knows how the free ones must agree. */
static bool bind_input(const json_t *port, const Tensor *tensor, AbiTensor *input, GError **error) {
    g_autofree char *wanted = port_describe(port);
    if (!tensor)
        return fail(error, HONE_INPUT, "the input '%s', %s, is missing", port_name(port), wanted);
    DType dtype = dtype_from_name(row_text(port, "dtype"));
    bool bits_of_bf16 = dtype == DTYPE_BF16 && tensor->dtype == DTYPE_U16;
    if (tensor->dtype != dtype && !bits_of_bf16) {
        g_autofree char *given = tensor_describe(tensor);
        return fail(error, HONE_INPUT,
                    "the input '%s' is %s, but the model takes %s; convert it with NumPy's astype",
                    port_name(port), given, wanted);
    }
    *input = (AbiTensor){.data = tensor->data, .dtype = dtype, .rank = tensor->rank};
    memcpy(input->shape, tensor->shape, sizeof input->shape);
    return true;
}

bool folder_bind(Folder *folder, const GPtrArray *arrays, GError **error) {
    size_t index;
    const json_t *port;
    json_array_foreach(folder_list(folder, "inputs"), index, port) {
        if (!bind_input(port, arrays_find(arrays, port_name(port)), &folder->inputs[index], error))
            return false;
    }
    return true;
}

/* NULL in a library of an earlier hone. */
static void *newer_function(const Folder *folder, const char *suffix) {
    g_autofree char *name = g_strconcat(row_text(folder->manifest, "name"), "_", suffix, NULL);
    return dlsym(folder->library, name);
}

/* A library without the function is from a hone that refused random operators. */
void folder_seed(Folder *folder, uint64_t seed) {
    void (*set)(void *, uint64_t) = (void (*)(void *, uint64_t))newer_function(folder, "seed");
    if (set)
        set(folder->model, seed);
}

const json_t *folder_variant(const Folder *folder) {
    int (*variant)(const void *) = (int (*)(const void *))newer_function(folder, "variant");
    const json_t *variants = folder_list(folder, "variants");
    return (variant ? json_array_get(variants, variant(folder->model)) : NULL) ?: folder->manifest;
}

int folder_threads(const Folder *folder) {
    int (*threads)(const void *) = (int (*)(const void *))newer_function(folder, "threads");
    return threads ? threads(folder->model) : (int)row_integer(folder->manifest, "threads");
}

bool folder_set_threads(Folder *folder, int threads, GError **error) {
    int (*set)(void *, int) = (int (*)(void *, int))newer_function(folder, "set_threads");
    if (!set)
        return threads == folder_threads(folder) ||
               fail(error, HONE_UNSUPPORTED,
                    "an earlier hone fixed this folder's threads at %d; compile it again",
                    folder_threads(folder));
    return set(folder->model, threads) == 0 ||
           fail(error, HONE_FAILED, "%s", folder->error(folder->model));
}

bool folder_run(Folder *folder, double *step_seconds, GError **error) {
    for (size_t i = 0; i < folder->cache_count; i++)
        folder->caches[i] = folder->held[i];
    int status = folder->decode ? folder->decode(folder->model, folder->inputs, folder->outputs,
                                                 folder->caches, step_seconds)
                 : step_seconds
                     ? folder->profile(folder->model, folder->inputs, folder->outputs, step_seconds)
                     : folder->run(folder->model, folder->inputs, folder->outputs);
    return status == 0 || fail(error, HONE_INPUT, "%s", folder->error(folder->model));
}

Tensor folder_output(const Folder *folder, int index) {
    const AbiTensor *output = &folder->outputs[index];
    Tensor tensor = {.dtype = output->dtype, .rank = output->rank, .data = output->data};
    memcpy(tensor.shape, output->shape, sizeof tensor.shape);
    return tensor;
}

static bool reserve_cache(Folder *folder, const json_t *cache, AbiCache *held, GError **error) {
    const json_t *inputs = folder_list(folder, "inputs"), *outputs = folder_list(folder, "outputs");
    if ((size_t)row_integer(cache, "input") >= json_array_size(inputs) ||
        (size_t)row_integer(cache, "output") >= json_array_size(outputs) ||
        (size_t)row_integer(cache, "axis") >= MAX_RANK)
        return fail(error, HONE_INPUT, "the manifest's caches are damaged; compile again");
    Tensor room = folder_output(folder, (int)row_integer(cache, "output"));
    if (!tensor_allocate(&room, error))
        return false;
    *held = (AbiCache){.memory = room.data, .bytes = tensor_bytes(&room)};
    return true;
}

/* The input becomes the start of the output that extends it. */
static bool pass_back(Folder *folder, const json_t *cache, AbiCache *held, int64_t room) {
    AbiTensor *past = &folder->inputs[row_integer(cache, "input")];
    if (folder->outputs[row_integer(cache, "output")].data != held->memory ||
        room < past->shape[row_integer(cache, "axis")])
        return false;
    past->data = held->memory;
    held->room = room;
    return true;
}

bool folder_hold_caches(Folder *folder, int *held, GError **error) {
    const json_t *caches = folder_list(folder, "caches");
    size_t count = json_array_size(caches);
    *held = 0;
    if (!count)
        return true;
    g_autofree char *name =
        g_strconcat(row_text(folder->manifest, "name"), "_profile_decode", NULL);
    void *symbol = folder_symbol(folder, name, error);
    if (!symbol)
        return false;
    folder->held = g_new0(AbiCache, count);
    folder->caches = g_new0(AbiCache, count);
    folder->cache_count = count;
    for (size_t i = 0; i < count; i++)
        if (!reserve_cache(folder, json_array_get(caches, i), &folder->held[i], error))
            return false;
    memcpy(&folder->decode, &symbol, sizeof symbol);
    if (!folder_run(folder, NULL, error))
        return false;
    for (size_t i = 0; i < count; i++)
        *held +=
            pass_back(folder, json_array_get(caches, i), &folder->held[i], folder->caches[i].room);
    return true;
}
