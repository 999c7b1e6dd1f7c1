#include "measure/pool/parcel.h"

#include "measure/pool/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct Parcel {
    GBytes *manifest;
    GPtrArray *paths;
    json_t *files; /* the manifest's, one for each path */
};

void parcel_free(Parcel *parcel) {
    if (!parcel)
        return;
    g_bytes_unref(parcel->manifest);
    g_ptr_array_unref(parcel->paths);
    json_decref(parcel->files);
    g_free(parcel);
}

typedef json_t *Rewrite(const char *text, const void *context, GError **error);

static json_t *rewrite_texts(json_t *json, Rewrite *rewrite, const void *context, GError **error) {
    if (json_is_string(json))
        return rewrite(json_string_value(json), context, error);
    g_autoptr(json_t) copy = json_copy(json);
    for (size_t i = 0; i < json_array_size(copy); i++)
        if (json_array_set_new(copy, i,
                               rewrite_texts(json_array_get(copy, i), rewrite, context, error)))
            return NULL;
    for (void *at = json_object_iter(copy); at; at = json_object_iter_next(copy, at))
        if (json_object_iter_set_new(
                copy, at, rewrite_texts(json_object_iter_value(at), rewrite, context, error)))
            return NULL;
    return g_steal_pointer(&copy);
}

/* Plans are large, and hold neither paths nor the user's own spellings. */
static json_t *rewrite_request(const json_t *request, Rewrite *rewrite, const void *context,
                               GError **error) {
    g_autoptr(json_t) rest = json_copy((json_t *)request);
    json_object_del(rest, "plans");
    json_t *result = rewrite_texts(rest, rewrite, context, error);
    if (json_object_get(request, "plans"))
        json_object_set(result, "plans", json_object_get(request, "plans"));
    return result;
}

/* A file's path becomes a slash and its name. In other texts a slash is encoded. */
static json_t *encode(const char *text, const void *names, G_GNUC_UNUSED GError **error) {
    const char *name = g_hash_table_lookup((GHashTable *)names, text);
    g_autofree char *encoded =
        name ? g_strconcat("/", name, NULL) : g_uri_escape_string(text, NULL, FALSE);
    return json_string(encoded);
}

static json_t *decode(const char *text, const void *folder, GError **error) {
    if (*text == '/') {
        g_autofree char *path = parcel_path(folder, text + 1, error);
        return json_string_nocheck(path);
    }
    g_autofree char *plain = g_uri_unescape_string(text, NULL);
    return plain ? json_string_nocheck(plain)
                 : fail_null(error, HONE_INPUT, "the contest is malformed");
}

static GBytes *read_piece(const char *path, int64_t offset, int64_t size, GError **error) {
    size_t count = (size_t)MIN(PIECE_BYTES, size - offset);
    g_autofree char *bytes = g_malloc(count);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = file < 0 ? -1 : pread(file, bytes, count, offset);
    int cause = errno;
    if (file >= 0)
        close(file);
    if (got != (ssize_t)count)
        return fail_null(error, HONE_IO, "cannot read %s: %s", path,
                         got < 0 ? g_strerror(cause) : "it has changed; tune it again");
    return g_bytes_new_take(g_steal_pointer(&bytes), count);
}

static char *digest_file(const char *path, int64_t size, const Observer *observer, GError **error) {
    g_autoptr(Digest) digest = digest_new();
    for (int64_t offset = 0; offset < size; offset += PIECE_BYTES) {
        if (observer_interrupted(observer))
            return fail_null(error, HONE_INTERRUPTED, "interrupted");
        g_autoptr(GBytes) piece = read_piece(path, offset, size, error);
        if (!piece)
            return NULL;
        digest_add(digest, g_bytes_get_data(piece, NULL), g_bytes_get_size(piece));
    }
    return digest_finish(digest);
}

typedef struct {
    Parcel *parcel;
    const char *folder; /* the model's, absolute and with a slash at its end */
    GHashTable *names;  /* by each spelling of a path, and by the absolute one */
    int64_t bytes;
    json_t *digests;
    const Observer *observer;
} Packing;

static const char *find_digest(const Packing *packing, const char *path, const struct stat *status,
                               GError **error) {
    g_autofree char *key = g_strdup_printf(
        "%ju %ju %jd %jd.%ld", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
        (intmax_t)status->st_size, (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
    if (!row_text(packing->digests, key)) {
        g_autofree char *digest = digest_file(path, status->st_size, packing->observer, error);
        json_object_set_new(packing->digests, key, json_string(digest));
    }
    return row_text(packing->digests, key);
}

/* What is in the model's folder keeps its place there. Each other file has a folder of its own. */
static char *choose_name(const Packing *packing, const char *absolute) {
    g_autofree char *name =
        g_str_has_prefix(absolute, packing->folder)
            ? g_strconcat("model/", absolute + strlen(packing->folder), NULL)
            : g_strdup_printf("%u%s", packing->parcel->paths->len, strrchr(absolute, '/'));
    return g_uri_escape_string(name, "/", FALSE);
}

static bool add_file(Packing *packing, const char *path, const char *absolute, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, HONE_IO, "cannot read %s: %s", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, HONE_UNSUPPORTED, "%s cannot go to a worker, as it is no plain file",
                    path);
    if ((packing->bytes += status.st_size) > PARCEL_BYTES)
        return fail(error, HONE_UNSUPPORTED,
                    "the model's files are larger than a pool's limit of %" PRId64
                    " GiB; tune it on a machine of the target, without --pool",
                    PARCEL_BYTES >> 30);
    const char *digest = find_digest(packing, path, &status, error);
    if (!digest)
        return false;
    char *name = choose_name(packing, absolute);
    g_hash_table_insert(packing->names, g_strdup(absolute), name);
    g_ptr_array_add(packing->parcel->paths, g_strdup(path));
    json_array_append_new(packing->parcel->files,
                          json_pack("{ss sI ss}", "name", name, "bytes", (json_int_t)status.st_size,
                                    "digest", digest));
    return true;
}

static bool add_path(Packing *packing, const char *path, GError **error) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (!g_hash_table_contains(packing->names, absolute) &&
        !add_file(packing, path, absolute, error))
        return false;
    g_hash_table_insert(packing->names, g_strdup(path),
                        g_strdup(g_hash_table_lookup(packing->names, absolute)));
    return true;
}

static GBytes *write_manifest(const Packing *packing, const json_t *request, GError **error) {
    g_autoptr(json_t) manifest =
        json_pack("{so sO}", "request", rewrite_request(request, encode, packing->names, NULL),
                  "files", packing->parcel->files);
    g_autofree char *text = json_dumps(manifest, JSON_COMPACT);
    size_t length = text ? strlen(text) : 0;
    if (!text || length > MANIFEST_BYTES)
        return fail_null(error, HONE_UNSUPPORTED,
                         "a pool takes plans that are UTF-8 and at most %d MiB in all; tune the "
                         "model on a machine of the target, without --pool",
                         MANIFEST_BYTES >> 20);
    return g_bytes_new_take(g_steal_pointer(&text), length);
}

Parcel *parcel_pack(const json_t *request, const GPtrArray *files, json_t *digests,
                    const Observer *observer, GError **error) {
    const json_t *source = json_object_get(request, "source");
    const char *model = row_text(source, "path") ?: "";
    if (row_flag(source, "needs_ops"))
        return fail_null(error, HONE_UNSUPPORTED,
                         "a pool cannot time the whole of %s, since --op defines some of its "
                         "operators; tune it on a machine of the target, without --pool",
                         model);
    g_autoptr(Parcel) parcel = g_new(Parcel, 1);
    *parcel = (Parcel){.paths = g_ptr_array_new_with_free_func(g_free), .files = json_array()};
    g_autofree char *folder = g_canonicalize_filename(model, NULL);
    strrchr(folder, '/')[1] = '\0';
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Packing packing = {parcel, folder, names, 0, digests, observer};
    if (!add_path(&packing, model, error))
        return NULL;
    for (guint i = 0; i < files->len; i++)
        if (!add_path(&packing, files->pdata[i], error))
            return NULL;
    parcel->manifest = write_manifest(&packing, request, error);
    return parcel->manifest ? g_steal_pointer(&parcel) : NULL;
}

json_t *parcel_label(const Parcel *parcel) {
    size_t size = g_bytes_get_size(parcel->manifest);
    g_autoptr(Digest) digest = digest_new();
    digest_add(digest, g_bytes_get_data(parcel->manifest, NULL), size);
    g_autofree char *text = digest_finish(digest);
    return json_pack("{sI ss}", "bytes", (json_int_t)size, "digest", text);
}

GBytes *parcel_piece(const Parcel *parcel, int64_t part, int64_t offset, GError **error) {
    int64_t size = part == 0
                       ? (int64_t)g_bytes_get_size(parcel->manifest)
                       : row_integer(json_array_get(parcel->files, (size_t)part - 1), "bytes");
    if (offset < 0 || offset >= size)
        return g_bytes_new(NULL, 0);
    if (part == 0)
        return g_bytes_new_from_bytes(parcel->manifest, offset, MIN(PIECE_BYTES, size - offset));
    return read_piece(parcel->paths->pdata[part - 1], offset, size, error);
}

char *parcel_path(const char *folder, const char *name, GError **error) {
    g_autofree char *plain = g_uri_unescape_string(name, NULL);
    g_auto(GStrv) steps = g_strsplit(plain ?: "", "/", -1);
    bool inside = *steps;
    for (char **step = steps; *step; step++)
        inside &= **step && strcmp(*step, ".") != 0 && strcmp(*step, "..") != 0;
    if (!inside)
        return fail_null(error, HONE_INPUT, "the name '%.200s' leaves the contest's folder", name);
    return g_build_filename(folder, plain, NULL);
}

json_t *parcel_unpack(const json_t *manifest, const char *folder, GError **error) {
    const json_t *request = json_object_get(manifest, "request");
    const char *model = row_text(json_object_get(request, "source"), "path");
    if (!model || *model != '/')
        return fail_null(error, HONE_INPUT, "the contest's model is none of its files");
    return rewrite_request(request, decode, folder, error);
}
