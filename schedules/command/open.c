#include "schedules/command/open.h"

#include "base/files.h"
#include "schedules/command/command.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_SCRIPT = 32 << 20, VERSION_DIGITS = 16 };

static GMappedFile *map_script(const char *path) {
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
}

static bool file_matches(GMappedFile *file, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    const char *text = file ? g_mapped_file_get_contents(file) : NULL;
    /* A zero byte ends the text, so a model's weights are not searched. */
    size_t length = text ? strnlen(text, MIN(g_mapped_file_get_length(file), LARGEST_SCRIPT)) : 0;
    return length > 0 && g_regex_match_full(regex, text, (gssize)length, 0, 0, NULL, NULL);
}

bool user_command_detect(const char *path) {
    g_autoptr(GMappedFile) file = map_script(path);
    return file_matches(file, "\\A(\\xEF\\xBB\\xBF)?#! */") ||
           file_matches(file, "(?m)^[ \\t]*#[ \\t]*pragma[ \\t]+hone[ \\t]+command\\b");
}

/* What would keep the system from starting it, which says little about the cause. */
static bool check_startable(const char *path, GError **error) {
    static const struct {
        const char *pattern, *problem;
    } FAULTS[] = {
        {"\\A\\xEF\\xBB\\xBF", "a byte-order mark hides the #! line; save the script without one"},
        {"\\A(?!#!)", "a command must start with a line that names its interpreter, as #!/bin/sh"},
        {"\\A[^\\n\\r]*\\r",
         "the #! line ends with a carriage return, which the system takes for "
         "part of the interpreter's name; save the script with Unix line endings"},
    };
    g_autoptr(GMappedFile) file = map_script(path);
    for (size_t i = 0; i < G_N_ELEMENTS(FAULTS); i++)
        if (file_matches(file, FAULTS[i].pattern))
            return fail(error, HONE_INPUT, "%s:1: %s", path, FAULTS[i].problem);
    return access(path, X_OK) == 0 ||
           fail(error, HONE_INPUT, "%s:1: the script is not executable; run chmod +x on it", path);
}

static bool add_file(UserCommand *command, GChecksum *version, const char *path, GError **error) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fail(error, HONE_INPUT, "%s is a folder; name its files, as in src/*.c", path);
    g_autoptr(GMappedFile) file = map_script(path);
    if (!file)
        return fail(error, HONE_INPUT, "%s is not a file that can be read", path);
    if (command->files->len > MAX_DEPENDS)
        return fail(error, HONE_INPUT, "a command may depend on at most %d files", MAX_DEPENDS);
    g_autofree char *length = g_strdup_printf("%zu:", g_mapped_file_get_length(file));
    g_checksum_update(version, (const guchar *)length, -1);
    g_checksum_update(version, (const guchar *)g_mapped_file_get_contents(file),
                      (gssize)g_mapped_file_get_length(file));
    g_ptr_array_add(command->files, g_canonicalize_filename(path, NULL));
    return true;
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The word is a file's name, or else a pattern. */
static bool add_files(UserCommand *command, GChecksum *version, const char *word, GError **error) {
    g_autofree char *folder = g_path_get_dirname(command->script);
    g_autofree char *path = g_canonicalize_filename(word, folder);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return add_file(command, version, path, error);
    g_autoptr(GRegex) special = g_regex_new("[*?[\\\\]", G_REGEX_RAW, 0, NULL);
    g_autofree char *literal = g_regex_replace(special, folder, -1, 0, "\\\\\\0", 0, NULL);
    g_autofree char *pattern = g_canonicalize_filename(word, literal);
    glob_t found = {0};
    bool added = glob(pattern, GLOB_NOSORT, NULL, &found) == 0 ||
                 fail(error, HONE_INPUT, "there is no file %s in the script's folder", word);
    if (added)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_bytes);
    for (size_t i = 0; added && i < found.gl_pathc; i++)
        added = add_file(command, version, found.gl_pathv[i], error);
    globfree(&found);
    return added;
}

/* Lists the files, and gives a checksum of their contents. */
static char *read_files(UserCommand *command, GError **error) {
    g_autoptr(GChecksum) version = g_checksum_new(G_CHECKSUM_MD5);
    g_autoptr(GPtrArray) words = command_depends(command, error);
    if (!words || !add_file(command, version, command->script, error))
        return NULL;
    for (guint i = 0; i < words->len; i++) {
        const Directive *word = words->pdata[i];
        if (!add_files(command, version, word->text, error)) {
            blame(word, error);
            return NULL;
        }
    }
    return g_strndup(g_checksum_get_string(version), VERSION_DIGITS);
}

static bool check_sizes(const UserCommand *command, const char *const *sizes, GError **error) {
    for (; *sizes; sizes++) {
        g_autofree char *name = g_strndup(*sizes, strcspn(*sizes, "="));
        if (!strchr(*sizes, '='))
            return fail(error, HONE_USAGE, "--size takes NAME=VALUE, not '%s'", *sizes);
        if (declaration_find_size(&command->base.declaration, name) < 0)
            return fail(error, HONE_USAGE, "%s declares no size named %s", command->origin->file,
                        name);
    }
    return true;
}

bool user_command_open(const char *path, const char *const *sizes, Workload *workload,
                       GError **error) {
    g_autofree char *text = read_source(path, LARGEST_SCRIPT, error);
    if (!text || !check_startable(path, error))
        return false;
    g_autoptr(UserCommand) command = command_new(script_directives(path, text));
    command->script = g_canonicalize_filename(path, NULL);
    if (!command_declare(command, (Sizing){.overrides = sizes}, error) ||
        !check_sizes(command, sizes, error))
        return false;
    g_autofree char *version = read_files(command, error);
    if (!version)
        return false;
    *workload = command_describe(command, version);
    return g_steal_pointer(&command);
}
