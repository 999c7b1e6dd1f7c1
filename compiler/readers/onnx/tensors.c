#include "compiler/readers/onnx/tensors.h"

#include "compiler/readers/onnx/sub_byte.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static GBytes *map_file(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_null(error, HONE_INPUT, "cannot open the file: %s", g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail_null(error, HONE_INPUT, "it is not a regular file");
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file)
        return fail_null(error, HONE_INPUT, "%s", cause->message);
    return g_mapped_file_get_bytes(file);
}

static char *real_folder_of(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    return realpath(folder, NULL);
}

/* A model may come with links that lead to any of the user's files, so its data must really lie
 * beside it, or beside what it links to. huggingface_hub links each file to CACHE/REPOSITORY/blobs,
 * and some of those on to CACHE/blobs. That last path is not resolved: as a link, it could lead
 * anywhere. */
static GPtrArray *find_data_folders(const char *model) {
    enum { MAX_LINKS = 40 };
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_strdup(model);
    for (int links = 0; path && links <= MAX_LINKS; links++) {
        g_autofree char *folder = real_folder_of(path), *target = g_file_read_link(path, NULL);
        if (!folder)
            break;
        bool cached = links && g_regex_match_simple("--[^/]+/blobs$", folder, G_REGEX_RAW, 0);
        if (!links || !target || cached)
            g_ptr_array_add(folders, g_strdup(folder));
        if (cached)
            g_ptr_array_add(folders, g_canonicalize_filename("../../blobs", folder));
        g_free(path);
        path = !target || g_path_is_absolute(target) ? g_strdup(target)
                                                     : g_build_filename(folder, target, NULL);
    }
    return folders;
}

bool model_files_open(ModelFiles *files, const char *path, GError **error) {
    files->folder = g_path_get_dirname(path);
    files->external =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    files->sub_byte = g_hash_table_new(NULL, NULL);
    files->model = map_file(path, error);
    files->data_folders = find_data_folders(path);
    return files->model;
}

void model_files_clear(ModelFiles *files) {
    g_clear_pointer(&files->model, g_bytes_unref);
    g_clear_pointer(&files->folder, g_free);
    g_clear_pointer(&files->data_folders, g_ptr_array_unref);
    g_clear_pointer(&files->external, g_hash_table_unref);
    g_clear_pointer(&files->sub_byte, g_hash_table_unref);
}

bool check_element_type(int64_t number, GError **error) {
    static const char *const NAMES[] = {
        [0] = "undefined",   [8] = "string",          [14] = "complex64",
        [15] = "complex128", [17] = "float8e4m3fn",   [18] = "float8e4m3fnuz",
        [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",
        [22] = "int4",       [23] = "float4e2m1",     [24] = "float8e8m0",
        [25] = "uint2",      [26] = "int2",           [27] = "float6e2m3",
        [28] = "float6e3m2"};
    bool named = number >= 0 && number < (int64_t)G_N_ELEMENTS(NAMES);
    if (named && dtype_info(number))
        return true;
    if (named && NAMES[number])
        return fail(error, HONE_UNSUPPORTED, "the element type %s is not supported", NAMES[number]);
    return fail(error, HONE_UNSUPPORTED, "the element type %" G_GINT64_FORMAT " is not supported",
                number);
}

static bool describe(int32_t dtype, const int64_t *dims, size_t rank, Tensor *shape,
                     GError **error) {
    if (!check_element_type(dtype, error))
        return false;
    if (rank > MAX_RANK)
        return fail(error, HONE_UNSUPPORTED, "it has %zu dimensions, and the limit is %d", rank,
                    MAX_RANK);
    *shape = (Tensor){.dtype = dtype, .rank = rank};
    int64_t bytes = dtype_info(dtype)->size;
    for (size_t i = 0; i < rank; i++) {
        shape->shape[i] = dims[i];
        if (dims[i] < 0 || __builtin_mul_overflow(bytes, MAX(dims[i], 1), &bytes))
            return fail(error, HONE_INPUT, "its shape is negative or too large");
    }
    return true;
}

static bool is_inside(const char *path, const GPtrArray *folders) {
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *start = g_build_filename(folders->pdata[i], "/", NULL);
        if (g_str_has_prefix(path, start))
            return true;
    }
    return false;
}

static bool climbs_out(const char *location) {
    g_auto(GStrv) parts = g_strsplit(location, "/", -1);
    return g_path_is_absolute(location) || g_strv_contains((const char *const *)parts, "..");
}

static GBytes *map_external(const ModelFiles *files, const char *location, GError **error) {
    g_autofree char *joined = g_build_filename(files->folder, location, NULL);
    g_autofree char *path = climbs_out(location) ? NULL : realpath(joined, NULL);
    if (!path && !climbs_out(location))
        return fail_null(error, HONE_INPUT, "%s; keep the data file beside the model",
                         errno == ENOENT ? "it is missing" : g_strerror(errno));
    if (!path || !is_inside(path, files->data_folders))
        return fail_null(error, HONE_INPUT, "the path leaves the model's folder");
    g_autoptr(GBytes) data = map_file(path, error);
    return data && check_not_lfs_pointer(data, error) ? g_steal_pointer(&data) : NULL;
}

static const char *external_entry(const TensorProto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (g_strcmp0(proto->external_data[i]->key, key) == 0)
            return proto->external_data[i]->value;
    return NULL;
}

static bool external_number(const TensorProto *proto, const char *key, guint64 *number,
                            GError **error) {
    const char *text = external_entry(proto, key);
    return !text || g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, number, NULL) ||
           fail(error, HONE_INPUT, "the %s of its external data, '%s', is not a size", key, text);
}

static GBytes *read_external(ModelFiles *files, const TensorProto *proto, size_t bytes,
                             GError **error) {
    const char *location = or_empty(external_entry(proto, "location"));
    guint64 offset = 0, length = bytes;
    if (!external_number(proto, "offset", &offset, error) ||
        !external_number(proto, "length", &length, error))
        return NULL;
    GBytes *file = g_hash_table_lookup(files->external, location);
    if (!file) {
        if (!(file = map_external(files, location, error))) {
            g_prefix_error(error, "external data '%s': ", location);
            return NULL;
        }
        g_hash_table_insert(files->external, g_strdup(location), file);
    }
    length = length ? length : bytes;
    if (offset + length > g_bytes_get_size(file))
        return fail_null(error, HONE_INPUT,
                         "external data '%s' is truncated; download or export it again", location);
    return g_bytes_new_from_bytes(file, offset, length);
}

/* Integers lie in a field at least as wide as their type; on a little-endian machine, the low bytes
 * come first. */
static GBytes *narrow(const void *values, size_t count, size_t from_size, size_t to_size) {
    char *data = g_malloc_n(count, to_size);
    for (size_t i = 0; i < count; i++)
        memcpy(data + i * to_size, (const char *)values + i * from_size, to_size);
    return g_bytes_new_take(data, count * to_size);
}

static GBytes *read_typed_field(const TensorProto *proto) {
    size_t size = dtype_info(held_type(proto->data_type).dtype)->size;
    switch (proto->data_type) {
    case DTYPE_F32:
        return g_bytes_new(proto->float_data, proto->n_float_data * size);
    case DTYPE_F64:
        return g_bytes_new(proto->double_data, proto->n_double_data * size);
    case DTYPE_I64:
        return g_bytes_new(proto->int64_data, proto->n_int64_data * size);
    case DTYPE_U32:
    case DTYPE_U64:
        return narrow(proto->uint64_data, proto->n_uint64_data, sizeof(uint64_t), size);
    default:
        return narrow(proto->int32_data, proto->n_int32_data, sizeof(int32_t), size);
    }
}

/* Describes the tensor in `shape` and returns its elements, which may be unaligned. */
static GBytes *read_tensor(ModelFiles *files, const TensorProto *proto, Tensor *shape,
                           GError **error) {
    HeldType type = held_type(proto->data_type);
    if (!describe(type.dtype, proto->dims, proto->n_dims, shape, error))
        return NULL;
    size_t bytes = tensor_bytes(shape), each = type.bits ? 8 / type.bits : 1;
    bytes = (bytes + each - 1) / each;
    g_autoptr(GBytes) data = NULL;
    if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        data = read_external(files, proto, bytes, error);
    else
        data = proto->has_raw_data ? wire_raw_data(files->model, proto) : read_typed_field(proto);
    if (data && g_bytes_get_size(data) != bytes)
        return fail_null(error, HONE_INPUT, "it holds %zu bytes where its shape needs %zu",
                         g_bytes_get_size(data), bytes);
    return data && type.bits ? sub_byte_unpack(type, data, tensor_count(shape))
                             : g_steal_pointer(&data);
}

/* An entry's place is one flat index, or one index for each axis. Returns -1 if it is outside. */
static int64_t sparse_offset(const Tensor *dense, const char *indices, int count) {
    int64_t offset = 0;
    for (int i = 0; i < count; i++) {
        int64_t index, size = count == 1 ? tensor_count(dense) : dense->shape[i];
        memcpy(&index, indices + i * sizeof index, sizeof index);
        if (index < 0 || index >= size)
            return -1;
        offset = offset * size + index;
    }
    return offset;
}

static GBytes *read_sparse_tensor(ModelFiles *files, const Onnx__SparseTensorProto *proto,
                                  Tensor *shape, GError **error) {
    if (!proto->values || !proto->indices)
        return fail_null(error, HONE_INPUT, "a sparse tensor lacks its values or indices");
    Tensor listed, places;
    g_autoptr(GBytes) values = read_tensor(files, proto->values, &listed, error);
    g_autoptr(GBytes) indices = values ? read_tensor(files, proto->indices, &places, error) : NULL;
    if (!indices || !describe(proto->values->data_type, proto->dims, proto->n_dims, shape, error))
        return NULL;
    int width = places.rank == 2 ? shape->rank : 1;
    if (places.dtype != DTYPE_I64 || tensor_count(&places) != tensor_count(&listed) * width)
        return fail_null(error, HONE_INPUT, "a sparse tensor's indices do not match its values");
    size_t bytes = tensor_bytes(shape), size = dtype_info(shape->dtype)->size;
    g_autofree char *dense = bytes < memory_limit() ? g_try_malloc0(bytes + 1) : NULL;
    if (!dense)
        return fail_null(error, HONE_INPUT, "a sparse tensor is too large for this machine");
    const char *from = g_bytes_get_data(values, NULL), *at = g_bytes_get_data(indices, NULL);
    for (int64_t i = 0; i < tensor_count(&listed); i++) {
        int64_t offset = sparse_offset(shape, at + i * width * sizeof(int64_t), width);
        if (offset < 0)
            return fail_null(error, HONE_INPUT, "a sparse tensor has an index out of range");
        memcpy(dense + offset * size, from + i * size, size);
    }
    return g_bytes_new_take(g_steal_pointer(&dense), bytes);
}

static Value *constant_or_failure(Builder *b, const char *name, const Tensor *shape, GBytes *bytes,
                                  const GError *error) {
    if (error)
        return build_fail(b, error->code, "tensor '%s': %s", or_empty(name), error->message);
    return build_constant(b, shape->dtype, shape->rank, shape->shape, bytes);
}

Value *build_tensor_proto(Builder *b, ModelFiles *files, const TensorProto *proto) {
    Tensor shape = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = read_tensor(files, proto, &shape, &error);
    return sub_byte_mark(files, constant_or_failure(b, proto->name, &shape, bytes, error),
                         held_type(proto->data_type).bits);
}

Value *build_sparse_proto(Builder *b, ModelFiles *files, const Onnx__SparseTensorProto *proto) {
    Tensor shape = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = read_sparse_tensor(files, proto, &shape, &error);
    return constant_or_failure(b, proto->values ? proto->values->name : NULL, &shape, bytes, error);
}
