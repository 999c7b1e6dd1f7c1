#include "base/npy.h"

#include "base/npy_format.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_t, zip_discard)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)

static const char SUFFIX[] = ".npy";

static void array_free(void *entry) {
    Array *array = entry;
    g_free(array->name);
    tensor_clear(&array->tensor);
    g_free(array);
}

GPtrArray *arrays_new(void) {
    return g_ptr_array_new_with_free_func(array_free);
}

Tensor *arrays_find(const GPtrArray *arrays, const char *name) {
    for (guint i = 0; i < arrays->len; i++) {
        Array *array = arrays->pdata[i];
        if (strcmp(array->name, name) == 0)
            return &array->tensor;
    }
    return NULL;
}

void arrays_put(GPtrArray *arrays, const char *name, Tensor *tensor) {
    Tensor *place = arrays_find(arrays, name);
    if (!place) {
        Array *array = g_new0(Array, 1);
        array->name = g_strdup(name);
        g_ptr_array_add(arrays, array);
        place = &array->tensor;
    }
    tensor_clear(place);
    *place = *tensor;
    tensor->data = NULL;
}

static size_t read_file(void *file, void *bytes, size_t count) {
    return fread(bytes, 1, count, file);
}

bool npy_read(const char *path, Tensor *tensor, GError **error) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rbe") : NULL;
    if (!file)
        return fail(error, HONE_IO, "cannot read %s: %s", path, g_strerror(errno));
    NpyStream stream = {read_file, file,
                        S_ISREG(status.st_mode) ? (uint64_t)status.st_size : UINT64_MAX};
    bool decoded = npy_decode(&stream, tensor, error);
    fclose(file);
    return decoded || fail_within(error, "%s: ", path);
}

static zip_t *open_archive(const char *path, int flags, GError **error) {
    int code = 0;
    zip_t *archive = zip_open(path, flags, &code);
    if (archive)
        return archive;
    if (code == ZIP_ER_NOZIP || code == ZIP_ER_INCONS)
        return fail_null(error, HONE_INPUT,
                         "%s is not a whole .npz archive, as numpy.savez writes one", path);
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    g_set_error(error, HONE_ERROR, HONE_IO, "cannot open %s: %s", path, zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return NULL;
}

static size_t read_member(void *member, void *bytes, size_t count) {
    zip_int64_t got = zip_fread(member, bytes, count);
    return got < 0 ? 0 : (size_t)got;
}

static bool decode_member(zip_t *archive, const zip_stat_t *entry, Tensor *tensor, GError **error) {
    g_autoptr(zip_file_t) member = zip_fopen_index(archive, entry->index, 0);
    if (!member)
        return fail(error, HONE_INPUT, "%s", zip_strerror(archive));
    if (!npy_decode(&(NpyStream){read_member, member, entry->size}, tensor, error))
        return false;
    /* libzip compares the checksum only on a read that meets the end. */
    char beyond;
    if (zip_fread(member, &beyond, 1) != 0)
        return fail(error, HONE_INPUT, "the array is damaged; save it again");
    return true;
}

GPtrArray *npz_read(const char *path, GError **error) {
    enum { MEMBER_LIMIT = 1 << 14 };
    g_autoptr(zip_t) archive = open_archive(path, ZIP_RDONLY, error);
    if (!archive)
        return NULL;
    zip_int64_t count = zip_get_num_entries(archive, 0);
    if (count > MEMBER_LIMIT)
        return fail_null(error, HONE_INPUT, "%s holds more than the limit of %d arrays", path,
                         MEMBER_LIMIT);
    g_autoptr(GPtrArray) arrays = arrays_new();
    for (zip_int64_t index = 0; index < count; index++) {
        zip_stat_t entry;
        if (zip_stat_index(archive, index, 0, &entry) != 0)
            return fail_null(error, HONE_INPUT, "%s: %s", path, zip_strerror(archive));
        if (!g_str_has_suffix(entry.name, SUFFIX))
            continue;
        g_autofree char *name = g_strndup(entry.name, strlen(entry.name) - strlen(SUFFIX));
        g_auto(Tensor) tensor = {0};
        if (!decode_member(archive, &entry, &tensor, error))
            return fail_null_within(error, "%s, array '%s': ", path, name);
        arrays_put(arrays, name, &tensor);
    }
    return g_steal_pointer(&arrays);
}

/* Files are replaced by renaming, which must not happen to a device or a pipe. */
static bool check_replaceable(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, HONE_IO, "cannot write %s: it is not an ordinary file", path);
    return true;
}

bool npy_write(const char *path, const Tensor *tensor, GError **error) {
    if (!check_replaceable(path, error))
        return false;
    g_autoptr(GString) bytes = npy_header(tensor);
    if (tensor_bytes(tensor))
        g_string_append_len(bytes, tensor->data, (gssize)tensor_bytes(tensor));
    g_autoptr(GError) cause = NULL;
    if (!g_file_set_contents(path, bytes->str, (gssize)bytes->len, &cause))
        return fail(error, HONE_IO, "cannot write %s: %s", path, cause->message);
    return true;
}

/* The archive reads the header and the data when it is closed, so both must last until then. */
static bool add_member(zip_t *archive, const char *name, const Tensor *tensor,
                       GStringChunk *headers) {
    g_autoptr(GString) header = npy_header(tensor);
    zip_buffer_fragment_t parts[] = {
        {(uint8_t *)g_string_chunk_insert_len(headers, header->str, (gssize)header->len),
         header->len},
        {tensor->data, tensor_bytes(tensor)}};
    zip_source_t *source = zip_source_buffer_fragment(archive, parts, parts[1].length ? 2 : 1, 0);
    g_autofree char *member = g_strconcat(name, SUFFIX, NULL);
    zip_int64_t index =
        source ? zip_file_add(archive, member, source, ZIP_FL_OVERWRITE | ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0;
}

bool npz_write(const char *path, const char *const *names, const Tensor *tensors, int count,
               GError **error) {
    if (!check_replaceable(path, error))
        return false;
    g_autoptr(GStringChunk) headers = g_string_chunk_new(1024);
    zip_t *archive = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE, error);
    if (!archive)
        return false;
    bool added = true;
    for (int i = 0; added && i < count; i++)
        added = add_member(archive, names[i], &tensors[i], headers);
    if (added && zip_close(archive) == 0)
        return true;
    g_set_error(error, HONE_ERROR, HONE_IO, "cannot write %s: %s", path, zip_strerror(archive));
    zip_discard(archive);
    return false;
}
