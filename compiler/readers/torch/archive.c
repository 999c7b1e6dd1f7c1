#include "compiler/readers/torch/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

typedef struct {
    zip_uint64_t index;
    GBytes *bytes; /* NULL until read */
} Entry;

struct Archive {
    zip_t *zip;
    GPtrArray *names;
    GHashTable *entries; /* name to Entry */
    uint64_t limit, spent;
    Archive *outer; /* whose limit and spending count, if not NULL */
};

static void entry_free(void *entry) {
    g_bytes_unref(((Entry *)entry)->bytes);
    g_free(entry);
}

static void fail_to_open(Builder *b, const char *path, int code) {
    char start[2] = "";
    FILE *file = fopen(path, "rb");
    if (!file) {
        build_fail(b, HONE_INPUT, "%s", g_strerror(errno));
        return;
    }
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    if (length == sizeof start && memcmp(start, "PK", sizeof start) == 0)
        build_fail(b, HONE_INPUT, "the archive is truncated or damaged (%s); copy or save it again",
                   zip_error_strerror(&error));
    else
        build_fail(b, HONE_INPUT,
                   "this is not a zip archive, as PyTorch's models are; save the model with "
                   "torch.export.save");
    zip_error_fini(&error);
}

/* The folder is that of the first entry, as it is for PyTorch. */
static void list_entries(Builder *b, Archive *archive) {
    zip_int64_t count = zip_get_num_entries(archive->zip, 0);
    if (count > MAX_ARCHIVE_ENTRIES)
        build_fail(b, HONE_UNSUPPORTED, "the archive has more than %d entries",
                   MAX_ARCHIVE_ENTRIES);
    const char *first = zip_get_name(archive->zip, 0, ZIP_FL_ENC_RAW);
    const char *slash = first ? strchr(first, '/') : NULL;
    size_t folder = slash ? slash - first + 1 : 0;
    for (zip_int64_t i = 0; first && !b->error && i < count; i++) {
        const char *name = zip_get_name(archive->zip, i, ZIP_FL_ENC_RAW);
        if (!name || strncmp(name, first, folder) != 0 || !name[folder])
            continue;
        Entry *entry = g_memdup2(&(Entry){.index = i}, sizeof *entry);
        g_ptr_array_add(archive->names, (void *)(name + folder));
        build_expect(b, g_hash_table_insert(archive->entries, (void *)(name + folder), entry),
                     "the archive has two entries named %s", name + folder);
    }
}

static Archive *archive_new(Builder *b, zip_t *zip, uint64_t limit, Archive *outer) {
    g_autoptr(Archive) archive = g_new(Archive, 1);
    *archive =
        (Archive){.zip = zip,
                  .names = g_ptr_array_new_null_terminated(1, NULL, TRUE),
                  .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free),
                  .limit = limit,
                  .outer = outer};
    list_entries(b, archive);
    return b->error ? NULL : g_steal_pointer(&archive);
}

Archive *archive_open(Builder *b, const char *path) {
    struct stat status;
    int code = 0;
    if (!build_expect(b, stat(path, &status) != 0 || S_ISREG(status.st_mode), "it is not a file"))
        return NULL;
    zip_t *zip = zip_open(path, ZIP_RDONLY, &code);
    if (!zip) {
        fail_to_open(b, path, code);
        return NULL;
    }
    return archive_new(b, zip, MAX((uint64_t)status.st_size * MAX_EXPANSION, LEAST_EXPANSION_LIMIT),
                       NULL);
}

Archive *archive_open_entry(Builder *b, Archive *outer, const char *name) {
    GBytes *bytes = archive_read(b, outer, name);
    if (!bytes)
        return NULL;
    zip_source_t *source =
        zip_source_buffer_create(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, NULL) : NULL;
    if (zip)
        return archive_new(b, zip, 0, outer);
    zip_source_free(source);
    build_fail(b, HONE_INPUT, "%s is damaged; copy or save the model again", name);
    return NULL;
}

void archive_free(Archive *archive) {
    g_hash_table_unref(archive->entries);
    g_ptr_array_unref(archive->names);
    zip_discard(archive->zip);
    g_free(archive);
}

bool archive_has(const Archive *archive, const char *name) {
    return g_hash_table_contains(archive->entries, name);
}

const char *const *archive_names(const Archive *archive) {
    return (const char *const *)archive->names->pdata;
}

/* Memory that counts against the archive's limit; NULL after a failure. */
static char *allocate(Builder *b, Archive *archive, uint64_t size, const char *name) {
    archive = archive->outer ?: archive;
    if (size > archive->limit - archive->spent) {
        build_fail(b, HONE_UNSUPPORTED,
                   "%s expands the archive past its limit of %" PRIu64
                   " MiB: %d times the file's size, or else %d MiB",
                   name, archive->limit >> 20, MAX_EXPANSION, LEAST_EXPANSION_LIMIT >> 20);
        return NULL;
    }
    archive->spent += size;
    char *memory = g_try_malloc(size + 1);
    if (!memory)
        build_fail(b, HONE_UNSUPPORTED, "there is not enough memory for %s", name);
    return memory;
}

static GBytes *read_entry(Builder *b, Archive *archive, zip_uint64_t index, const char *name) {
    zip_stat_t status;
    zip_file_t *file = zip_stat_index(archive->zip, index, 0, &status) == 0
                           ? zip_fopen_index(archive->zip, index, 0)
                           : NULL;
    if (!file) {
        build_fail(b, HONE_INPUT, "%s cannot be read: %s", name, zip_strerror(archive->zip));
        return NULL;
    }
    g_autofree char *data = allocate(b, archive, status.size, name);
    /* libzip verifies the checksum only on a read that meets the end. */
    if (data && (zip_fread(file, data, status.size) != (zip_int64_t)status.size ||
                 zip_fread(file, data + status.size, 1) != 0))
        build_fail(b, HONE_INPUT, "%s is damaged (%s); copy or save the model again", name,
                   zip_error_code_zip(zip_file_get_error(file)) ? zip_file_strerror(file)
                                                                : "its length is not as stated");
    zip_fclose(file);
    return b->error ? NULL : g_bytes_new_take(g_steal_pointer(&data), status.size);
}

GBytes *archive_read(Builder *b, Archive *archive, const char *name) {
    Entry *entry = g_hash_table_lookup(archive->entries, name);
    if (!build_expect(b, entry, "the archive lacks %s", name))
        return NULL;
    if (!entry->bytes)
        entry->bytes = read_entry(b, archive, entry->index, name);
    return entry->bytes;
}

/* How many elements the tensor has, and how many of its storage it needs. False on overflow. */
static bool measure_tensor(const StoredTensor *tensor, int64_t *count, int64_t *reach) {
    bool valid = tensor->offset >= 0 && !__builtin_add_overflow(tensor->offset, 1, reach);
    *count = 1;
    for (int axis = 0; valid && axis < tensor->rank; axis++) {
        int64_t size = tensor->sizes[axis], stride = tensor->strides[axis], span;
        valid = size >= 0 && stride >= 0 && !__builtin_mul_overflow(*count, size, count) &&
                !__builtin_mul_overflow(MAX(size - 1, 0), stride, &span) &&
                !__builtin_add_overflow(*reach, span, reach);
    }
    return valid && *count <= INT64_MAX / (int64_t)sizeof(double);
}

bool stored_row_major(const StoredTensor *tensor) {
    uint64_t expected = 1;
    for (int axis = tensor->rank; axis-- > 0; expected *= tensor->sizes[axis])
        if (tensor->sizes[axis] != 1 && (uint64_t)tensor->strides[axis] != expected)
            return false;
    return true;
}

static char *copy_strided(char *to, const char *from, const StoredTensor *tensor, int axis,
                          size_t size) {
    if (axis == tensor->rank)
        return mempcpy(to, from, size);
    for (int64_t i = 0; i < tensor->sizes[axis]; i++)
        to = copy_strided(to, from + i * tensor->strides[axis] * size, tensor, axis + 1, size);
    return to;
}

static GBytes *row_major_bytes(Builder *b, Archive *archive, GBytes *storage,
                               const StoredTensor *tensor, int64_t count, const char *name) {
    size_t size = dtype_info(tensor->dtype)->size;
    if (count == 0)
        return g_bytes_new(NULL, 0);
    if (stored_row_major(tensor))
        return g_bytes_new_from_bytes(storage, tensor->offset * size, count * size);
    char *copy = allocate(b, archive, count * size, name);
    if (!copy)
        return NULL;
    const char *first = (const char *)g_bytes_get_data(storage, NULL) + tensor->offset * size;
    copy_strided(copy, first, tensor, 0, size);
    return g_bytes_new_take(copy, count * size);
}

Value *archive_tensor(Builder *b, Archive *archive, const char *storage, const StoredTensor *tensor,
                      const char *name) {
    int64_t count = 0, reach = 0;
    GBytes *stored = archive_read(b, archive, storage);
    if (!build_expect(b,
                      dtype_info(tensor->dtype) && tensor->rank >= 0 && tensor->rank <= MAX_RANK &&
                          measure_tensor(tensor, &count, &reach),
                      "the tensor %s has an impossible type, size, stride or offset", name))
        return b->nothing;
    int64_t held = (int64_t)g_bytes_get_size(stored) / dtype_info(tensor->dtype)->size;
    if (!build_expect(b, count == 0 || reach <= held,
                      "the tensor %s overruns its storage: it needs %" PRId64
                      " elements, and %s holds %" PRId64,
                      name, reach, storage, held))
        return b->nothing;
    g_autoptr(GBytes) bytes = row_major_bytes(b, archive, stored, tensor, count, name);
    return build_constant(b, tensor->dtype, tensor->rank, tensor->sizes, bytes);
}
