#include "base/files.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool make_folder(const char *path, GError **error) {
    if (g_mkdir_with_parents(path, 0777) != 0)
        return fail(error, HONE_IO, "cannot make the folder %s: %s", path, g_strerror(errno));
    return true;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk) {
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool write_text(const char *path, const char *text, GError **error) {
    g_autoptr(GError) cause = NULL;
    GFileSetContentsFlags flags =
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING;
    if (!g_file_set_contents_full(path, text, -1, flags, 0666, &cause))
        return fail(error, HONE_IO, "cannot write %s: %s", path, cause->message);
    return true;
}

static bool same_inode(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool same_entry(const char *a, const char *b) {
    g_autofree char *a_name = g_path_get_basename(a), *a_folder = g_path_get_dirname(a);
    g_autofree char *b_name = g_path_get_basename(b), *b_folder = g_path_get_dirname(b);
    return strcmp(a_name, b_name) == 0 && same_inode(a_folder, b_folder);
}

/* A terminal or a pipe may well be both read and written. */
const char *find_same_file(const char *path, const GPtrArray *paths) {
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    for (guint i = 0; paths && i < paths->len; i++)
        if (same_inode(path, paths->pdata[i]) || same_entry(path, paths->pdata[i]))
            return paths->pdata[i];
    return NULL;
}

bool check_not_input(const char *output, const GPtrArray *inputs, GError **error) {
    const char *input = find_same_file(output, inputs);
    return !input || fail(error, HONE_USAGE,
                          "writing %s would replace the input %s; name another output with -o",
                          output, input);
}

/* Stops once past the limit, so that an endless stream is refused too. */
static GString *read_bytes(const char *path, size_t limit, GError **error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_null(error, HONE_IO, "cannot read %s: %s", path, g_strerror(errno));
    g_autoptr(GString) bytes = g_string_new(NULL);
    char block[1 << 14];
    for (size_t got; bytes->len <= limit && (got = fread(block, 1, sizeof block, file)) > 0;)
        g_string_append_len(bytes, block, (gssize)got);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return fail_null(error, HONE_IO, "cannot read %s: %s", path, g_strerror(cause));
    if (bytes->len > limit)
        return fail_null(error, HONE_INPUT,
                         "%s is larger than the limit of %zu MiB for such a file", path,
                         limit >> 20);
    return g_steal_pointer(&bytes);
}

static char *without_mark(const GString *bytes) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    bool marked = g_str_has_prefix(bytes->str, BYTE_ORDER_MARK);
    return g_strdup(bytes->str + (marked ? strlen(BYTE_ORDER_MARK) : 0));
}

char *read_text(const char *path, size_t limit, GError **error) {
    g_autoptr(GString) bytes = read_bytes(path, limit, error);
    if (bytes && !g_utf8_validate_len(bytes->str, bytes->len, NULL))
        return fail_null(error, HONE_INPUT, "%s is not UTF-8 text; save it as UTF-8", path);
    return bytes ? without_mark(bytes) : NULL;
}

char *read_source(const char *path, size_t limit, GError **error) {
    g_autoptr(GString) bytes = read_bytes(path, limit, error);
    if (bytes && strlen(bytes->str) < bytes->len)
        return fail_null(
            error, HONE_INPUT,
            "%s has zero bytes, as UTF-16 text or a binary file has, and is not C source; "
            "save it as UTF-8",
            path);
    return bytes ? without_mark(bytes) : NULL;
}

char **split_lines(const char *text) {
    return g_regex_split_simple("\r\n|\r|\n", text, G_REGEX_RAW, 0);
}
