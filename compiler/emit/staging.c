#include "compiler/emit/staging.h"

#include "base/files.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

struct Staging {
    char *destination;
    bool existed;
    char *root;     /* hidden; holds the two below */
    char *incoming; /* the new folder */
    char *outgoing; /* the files that it replaces, until the end */
};

typedef struct {
    char *from, *to;
} Move;

/* The folder itself or its closest ancestor that exists, so that a failure leaves no parents. */
static char *existing_ancestor(const char *path) {
    char *folder = g_canonicalize_filename(path, NULL);
    while (!g_file_test(folder, G_FILE_TEST_EXISTS)) {
        g_autofree char *child = folder;
        folder = g_path_get_dirname(child);
    }
    return folder;
}

Staging *staging_open(const char *destination, GError **error) {
    g_autofree char *home = existing_ancestor(destination);
    if (!g_file_test(home, G_FILE_TEST_IS_DIR))
        return fail_null(error, HONE_IO, "cannot write to %s: %s is a file, not a folder",
                         destination, home);
    g_autofree char *root = g_build_filename(home, ".hone-XXXXXX", NULL);
    if (!g_mkdtemp(root))
        return fail_null(error, HONE_IO, "cannot write to %s: %s", destination, g_strerror(errno));
    g_autoptr(Staging) staging = g_new0(Staging, 1);
    staging->destination = g_strdup(destination);
    staging->existed = g_file_test(destination, G_FILE_TEST_IS_DIR);
    staging->incoming = g_build_filename(root, "new", NULL);
    staging->outgoing = g_build_filename(root, "old", NULL);
    staging->root = g_steal_pointer(&root);
    return make_folder(staging->incoming, error) ? g_steal_pointer(&staging) : NULL;
}

void staging_free(Staging *staging) {
    remove_tree(staging->root);
    g_free(staging->destination);
    g_free(staging->root);
    g_free(staging->incoming);
    g_free(staging->outgoing);
    g_free(staging);
}

const char *staging_folder(const Staging *staging) {
    return staging->incoming;
}

char *staging_path(const Staging *staging, const char *name) {
    return g_build_filename(staging->incoming, name, NULL);
}

bool staging_write(const Staging *staging, const char *name, const char *text, GError **error) {
    g_autofree char *path = staging_path(staging, name);
    return write_text(path, text, error);
}

static void list_files(const char *root, const char *prefix, GPtrArray *names) {
    g_autofree char *folder = g_build_filename(root, prefix, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *entry; dir && (entry = g_dir_read_name(dir));) {
        g_autofree char *name = g_build_filename(prefix, entry, NULL);
        g_autofree char *path = g_build_filename(root, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_DIR))
            list_files(root, name, names);
        else
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *incoming_files(const Staging *staging) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    list_files(staging->incoming, "", names);
    g_ptr_array_sort(names, compare_names);
    return names;
}

json_t *staging_files(const Staging *staging) {
    g_autoptr(GPtrArray) names = incoming_files(staging);
    json_t *files = json_array();
    for (guint i = 0; i < names->len; i++)
        json_array_append_new(files, json_string(names->pdata[i]));
    return files;
}

static bool has_generated_makefile(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "Makefile", NULL);
    g_autofree char *text = read_text(path, 1 << 24, NULL);
    return text && g_str_has_prefix(text, "# " GENERATED_MARK);
}

/* The files of the destination that an earlier compile wrote, the manifest first. A folder that
 * has lost its manifest is still known by its Makefile. */
static GPtrArray *earlier_files(const Staging *staging, const GPtrArray *incoming) {
    g_autofree char *path = g_build_filename(staging->destination, MANIFEST_FILE, NULL);
    g_autoptr(json_t) manifest = json_load_file(path, 0, NULL);
    const json_t *listed = json_object_get(manifest, "files");
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    if (json_object_get(manifest, "hone") && json_is_array(listed)) {
        g_ptr_array_add(names, g_strdup(MANIFEST_FILE));
        g_autoptr(GRegex) inside = g_regex_new("^(include/)?\\w[\\w.]*\\z", 0, 0, NULL);
        for (size_t i = 0; i < json_array_size(listed); i++) {
            const char *name = json_string_value(json_array_get(listed, i));
            if (name && g_regex_match(inside, name, 0, NULL))
                g_ptr_array_add(names, g_strdup(name));
        }
    } else if (has_generated_makefile(staging->destination)) {
        g_ptr_array_extend(names, (GPtrArray *)incoming, (GCopyFunc)(void (*)(void))g_strdup, NULL);
    }
    return names;
}

static void move_clear(void *pointer) {
    Move *move = pointer;
    g_free(move->from);
    g_free(move->to);
}

static bool rename_into(const char *from, const char *to, GError **error) {
    g_autofree char *parent = g_path_get_dirname(to);
    if (!make_folder(parent, error))
        return false;
    if (g_rename(from, to) != 0)
        return fail(error, HONE_IO, "cannot move %s to %s: %s", from, to, g_strerror(errno));
    return true;
}

/* Notes the move in `done`, so that it can be undone. */
static bool move_file(GArray *done, const char *name, const char *from, const char *to,
                      GError **error) {
    Move move = {g_build_filename(from, name, NULL), g_build_filename(to, name, NULL)};
    if (!rename_into(move.from, move.to, error)) {
        move_clear(&move);
        return false;
    }
    g_array_append_val(done, move);
    return true;
}

/* The kind of a directory entry, as S_IFMT's bits; 0 if there is none. */
static mode_t entry_kind(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    GStatBuf status;
    return g_lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

static bool check_nothing_in_the_way(const Staging *staging, const GPtrArray *incoming,
                                     GPtrArray *earlier, GError **error) {
    for (guint i = 0; i < incoming->len; i++) {
        const char *name = incoming->pdata[i];
        mode_t kind = entry_kind(staging->destination, name);
        if (kind == S_IFDIR ||
            (kind && !g_ptr_array_find_with_equal_func(earlier, name, g_str_equal, NULL)))
            return fail(error, HONE_IO,
                        "%s/%s was not written by hone, and compiling would replace it; move it "
                        "away or choose another folder",
                        staging->destination, name);
    }
    return true;
}

static bool same_bytes(const char *a, const char *b) {
    g_autoptr(GMappedFile) first = g_mapped_file_new(a, FALSE, NULL);
    g_autoptr(GMappedFile) second = g_mapped_file_new(b, FALSE, NULL);
    g_autoptr(GBytes) x = first ? g_mapped_file_get_bytes(first) : NULL;
    g_autoptr(GBytes) y = second ? g_mapped_file_get_bytes(second) : NULL;
    return x && y && g_bytes_equal(x, y);
}

/* A kernel may include a header of the folder itself, which loses nothing by being written again.
 */
static bool check_inputs_kept(const Staging *staging, const GPtrArray *earlier,
                              const GPtrArray *inputs, GError **error) {
    for (guint i = 0; i < earlier->len; i++) {
        g_autofree char *old = g_build_filename(staging->destination, earlier->pdata[i], NULL);
        g_autofree char *new = staging_path(staging, earlier->pdata[i]);
        if (find_same_file(old, inputs) && !same_bytes(old, new))
            return check_not_input(old, inputs, error);
    }
    return true;
}

/* The manifest leaves first and arrives last, so a folder that has one is whole. */
static bool swap_files(const Staging *staging, const GPtrArray *incoming, const GPtrArray *earlier,
                       GArray *done, GError **error) {
    for (guint i = 0; i < earlier->len; i++) {
        mode_t kind = entry_kind(staging->destination, earlier->pdata[i]);
        if (kind && kind != S_IFDIR &&
            !move_file(done, earlier->pdata[i], staging->destination, staging->outgoing, error))
            return false;
    }
    for (guint i = 0; i < incoming->len; i++)
        if (strcmp(incoming->pdata[i], MANIFEST_FILE) != 0 &&
            !move_file(done, incoming->pdata[i], staging->incoming, staging->destination, error))
            return false;
    return move_file(done, MANIFEST_FILE, staging->incoming, staging->destination, error);
}

bool staging_commit(Staging *staging, const GPtrArray *inputs, GError **error) {
    if (!staging->existed) {
        g_autofree char *destination = g_canonicalize_filename(staging->destination, NULL);
        return rename_into(staging->incoming, destination, error);
    }
    g_autoptr(GPtrArray) incoming = incoming_files(staging);
    g_autoptr(GPtrArray) earlier = earlier_files(staging, incoming);
    if (!check_nothing_in_the_way(staging, incoming, earlier, error) ||
        !check_inputs_kept(staging, earlier, inputs, error))
        return false;
    g_autoptr(GArray) done = g_array_new(FALSE, FALSE, sizeof(Move));
    g_array_set_clear_func(done, move_clear);
    if (swap_files(staging, incoming, earlier, done, error))
        return true;
    for (guint i = done->len; i-- > 0;)
        g_rename(g_array_index(done, Move, i).to, g_array_index(done, Move, i).from);
    return false;
}
