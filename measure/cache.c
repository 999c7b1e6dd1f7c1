#include "measure/cache.h"

#include "base/embedded.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <sys/file.h>
#include <unistd.h>
#include <utime.h>

enum {
    LIMIT_BYTES = 256 << 20,
    MODELS_MIB = 4096,
    LEAST_MODEL_BYTES = 256 << 10, /* what any entry counts for, which bounds their number */
    IN_USE_SECONDS = 600,          /* another process may be about to load anything newer */
    OLD_SOURCES_SECONDS = 30 * 86400,
};

static char *embedded_checksum(void) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        g_checksum_update(checksum, (const guchar *)file->text, -1);
    return g_strndup(g_checksum_get_string(checksum), 16);
}

/* The marker is written last, so a folder that has one is whole. */
static bool write_sources(const char *sources, GError **error) {
    static const char *const FOLDERS[] = {"base/runtime", "schedules/kernels", "measure/runner",
                                          "compiler/runtime"};
    g_autofree char *marker = g_build_filename(sources, "complete", NULL);
    g_autofree char *include = g_build_filename(sources, "include", NULL);
    if (g_utime(sources, NULL) == 0 && g_file_test(marker, G_FILE_TEST_EXISTS))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(FOLDERS); i++)
        if (!embedded_write_folder(FOLDERS[i], include, error))
            return false;
    return write_text(marker, "", error);
}

static bool check_writable(const char *folder, GError **error) {
    return access(folder, W_OK) == 0 ||
           fail(error, HONE_IO, "cannot write to %s: %s", folder, g_strerror(errno));
}

bool cache_open(Cache *cache, GError **error) {
    const char *chosen = g_getenv("HONE_CACHE");
    g_autofree char *version = embedded_checksum();
    cache->root = chosen && *chosen ? g_canonicalize_filename(chosen, NULL)
                                    : g_build_filename(g_get_user_cache_dir(), "hone", NULL);
    cache->sources = g_build_filename(cache->root, "sources", version, NULL);
    cache->products = g_build_filename(cache->root, "products", NULL);
    cache->compiled = g_build_filename(cache->root, "compiled", NULL);
    if (make_folder(cache->products, error) && check_writable(cache->products, error) &&
        write_sources(cache->sources, error))
        return true;
    return fail_within(error, "the build cache is unusable (set HONE_CACHE to move it): ");
}

void cache_close(Cache *cache) {
    g_free(cache->root);
    g_free(cache->sources);
    g_free(cache->products);
    g_free(cache->compiled);
}

static CacheHold lock(const char *path, int kind) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || flock(file, kind) == 0 || errno != EWOULDBLOCK)
        return file;
    close(file);
    return -1;
}

CacheHold cache_hold(const char *path) {
    return lock(path, LOCK_SH);
}

/* Closing alone would leave the lock with any child that was forked meanwhile. */
void cache_release(CacheHold hold) {
    flock(hold, LOCK_UN);
    close(hold);
}

typedef struct {
    char *path;
    int64_t age, bytes;
    bool is_folder;
} Entry;

static void entry_clear(gpointer entry) {
    g_free(((Entry *)entry)->path);
}

static int newest_first(gconstpointer a, gconstpointer b) {
    int64_t first = ((const Entry *)a)->age, second = ((const Entry *)b)->age;
    return (first > second) - (first < second);
}

static GArray *list_entries(const char *folder) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(entries, entry_clear);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        Entry entry = {.path = g_build_filename(folder, name, NULL)};
        GStatBuf status;
        if (g_lstat(entry.path, &status) == 0) {
            entry.age = time(NULL) - status.st_mtime;
            entry.bytes = status.st_blocks * 512;
            entry.is_folder = S_ISDIR(status.st_mode);
        }
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, newest_first);
    return entries;
}

static int64_t bytes_within(const char *folder) {
    g_autoptr(GArray) entries = list_entries(folder);
    int64_t bytes = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        bytes += entry->bytes + (entry->is_folder ? bytes_within(entry->path) : 0);
    }
    return bytes;
}

/* Another process may have taken it up since it was listed. */
static void remove_unless_used(const char *path) {
    g_auto(CacheHold) alone = lock(path, LOCK_EX | LOCK_NB);
    GStatBuf status;
    if (alone >= 0 && g_lstat(path, &status) == 0 && time(NULL) - status.st_mtime > IN_USE_SECONDS)
        remove_tree(path);
}

static void trim(const char *folder, int64_t limit, int64_t least_bytes) {
    g_autoptr(GArray) entries = list_entries(folder);
    int64_t total = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        int64_t bytes = entry->is_folder ? bytes_within(entry->path) : entry->bytes;
        total += MAX(bytes, least_bytes);
        bool abandoned = g_str_has_suffix(entry->path, ".part");
        if (entry->age > IN_USE_SECONDS && (total > limit || abandoned))
            remove_unless_used(entry->path);
    }
}

void cache_trim_compiled(const Cache *cache) {
    int64_t mib = MODELS_MIB;
    g_ascii_string_to_signed(g_getenv("HONE_MODEL_CACHE_MIB") ?: "", 10, 0, INT32_MAX, &mib, NULL);
    trim(cache->compiled, mib << 20, LEAST_MODEL_BYTES);
}

void cache_trim(const Cache *cache) {
    trim(cache->products, LIMIT_BYTES, 0);
    g_autofree char *all_sources = g_path_get_dirname(cache->sources);
    g_autoptr(GArray) sources = list_entries(all_sources);
    for (guint i = 0; i < sources->len; i++)
        if (g_array_index(sources, Entry, i).age > OLD_SOURCES_SECONDS)
            remove_tree(g_array_index(sources, Entry, i).path);
}
