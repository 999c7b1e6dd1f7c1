/* A layout holds hard links, so another worker may drop a kept file while it is in use. */
#include "measure/pool/depot.h"

#include "base/files.h"
#include "measure/pool/digest.h"
#include "measure/pool/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <utime.h>

enum { KEPT_SECONDS = 7 * 86400 };

struct Layout {
    char *depot, *folder;
    int lock; /* on the folder, which tells it from one that a killed worker left */
};

const char *layout_folder(const Layout *layout) {
    return layout->folder;
}

void layout_close(Layout *layout) {
    if (!layout)
        return;
    if (layout->lock >= 0) {
        remove_tree(layout->folder);
        close(layout->lock);
    }
    g_free(layout->depot);
    g_free(layout->folder);
    g_free(layout);
}

static bool cannot(const char *doing, const char *path, GError **error) {
    return fail(error, HONE_IO, "cannot %s %s: %s; HONE_CACHE moves a worker's files", doing, path,
                g_strerror(errno));
}

/* -1 if it cannot. */
static int lock_folder(const char *path, int how) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, how) == 0)
        return folder;
    close(folder);
    return -1;
}

typedef struct {
    char *path;
    int64_t used, bytes;
} Kept;

static void kept_clear(gpointer kept) {
    g_free(((Kept *)kept)->path);
}

static int latest_first(gconstpointer a, gconstpointer b) {
    int64_t first = ((const Kept *)a)->used, second = ((const Kept *)b)->used;
    return (first < second) - (first > second);
}

static void remove_if_abandoned(const char *layout) {
    int lock = lock_folder(layout, LOCK_EX | LOCK_NB);
    if (lock < 0)
        return;
    remove_tree(layout);
    close(lock);
}

/* Leaves the `wanted` digests, and `room` bytes of others. */
static void trim(const char *depot, GHashTable *wanted, int64_t room) {
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(Kept));
    g_array_set_clear_func(others, kept_clear);
    g_autoptr(GDir) listing = g_dir_open(depot, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(depot, name, NULL);
        GStatBuf status;
        if (g_hash_table_contains(wanted, name) || g_lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            remove_if_abandoned(path);
        else
            g_array_append_vals(others, &(Kept){g_strdup(path), status.st_mtime, status.st_size},
                                1);
    }
    g_array_sort(others, latest_first);
    for (guint i = 0; i < others->len; i++) {
        const Kept *kept = &g_array_index(others, Kept, i);
        if ((room -= kept->bytes) < 0 || time(NULL) - kept->used > KEPT_SECONDS)
            g_unlink(kept->path);
    }
}

static bool make_room(const char *depot, int64_t limit, const json_t *files, GError **error) {
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t room = limit;
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name, *digest;
        json_int_t bytes;
        if (json_unpack(json_array_get(files, i), "{ss sI ss}", "name", &name, "bytes", &bytes,
                        "digest", &digest) != 0 ||
            bytes < 0 || strspn(digest, "0123456789abcdef") != DIGEST_DIGITS ||
            digest[DIGEST_DIGITS])
            return fail(error, HONE_INPUT, "the contest is malformed");
        if ((room -= bytes) < 0)
            return fail(error, HONE_UNSUPPORTED,
                        "the contest's files are larger than the limit of %" PRId64 " bytes",
                        limit);
        g_hash_table_add(wanted, (char *)digest);
    }
    trim(depot, wanted, room);
    return true;
}

/* The depot's own lock keeps a new folder from being taken for an abandoned one. */
static bool open_layout(Layout *layout, int64_t limit, const json_t *files, GError **error) {
    int lock =
        g_mkdir_with_parents(layout->depot, 0700) == 0 ? lock_folder(layout->depot, LOCK_EX) : -1;
    if (lock < 0)
        return cannot("use the folder", layout->depot, error);
    if (make_room(layout->depot, limit, files, error) &&
        !(g_mkdtemp(layout->folder) && (layout->lock = lock_folder(layout->folder, LOCK_EX)) >= 0))
        cannot("write in", layout->depot, error);
    close(lock);
    return layout->lock >= 0;
}

static bool reuse(const char *kept, int64_t bytes, const char *path) {
    GStatBuf status;
    if (g_lstat(kept, &status) == 0 && status.st_size != bytes)
        g_unlink(kept);
    g_utime(kept, NULL);
    return link(kept, path) == 0;
}

static bool receive(const char *path, int64_t part, const json_t *label, Fetch *fetch,
                    void *context, GError **error) {
    FILE *file = fopen(path, "wbxe");
    if (!file)
        return cannot("write", path, error);
    bool whole = fetch(context, part, label, file, error) &&
                 ((fflush(file) == 0 && fsync(fileno(file)) == 0) || cannot("write", path, error));
    fclose(file);
    return whole;
}

static bool place(const Layout *layout, int64_t part, const json_t *label, Fetch *fetch,
                  void *context, GError **error) {
    g_autofree char *path = parcel_path(layout->folder, row_text(label, "name"), error);
    g_autofree char *parent = path ? g_path_get_dirname(path) : NULL;
    if (!path || !make_folder(parent, error))
        return false;
    g_autofree char *kept = g_build_filename(layout->depot, row_text(label, "digest"), NULL);
    if (reuse(kept, row_integer(label, "bytes"), path))
        return true;
    if (!receive(path, part, label, fetch, context, error))
        return false;
    /* Without links, as on FAT, the file is only fetched again. */
    G_GNUC_UNUSED int failed = link(path, kept);
    return true;
}

Layout *depot_lay_out(const char *cache, int64_t limit, const json_t *files, Fetch *fetch,
                      void *context, GError **error) {
    g_autoptr(Layout) layout = g_new(Layout, 1);
    *layout = (Layout){g_build_filename(cache, "models", NULL),
                       g_build_filename(cache, "models", "contest-XXXXXX", NULL), -1};
    if (!open_layout(layout, limit, files, error))
        return NULL;
    for (size_t i = 0; i < json_array_size(files); i++)
        if (!place(layout, (int64_t)i + 1, json_array_get(files, i), fetch, context, error))
            return NULL;
    return g_steal_pointer(&layout);
}
