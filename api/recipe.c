#include "api/recipe.h"

#include "api/inputs.h"
#include "api/options.h"
#include "base/language.h"
#include "db/exchange.h"
#include "measure/backends/backend.h"
#include "measure/backends/opencl/devices.h"
#include "schedules/user/further.h"
#include "schedules/user/open.h"

#include <link.h>
#include <string.h>

/* In a list of further files, the first letter of each. */
enum { BESIDE_MODEL = 'b', AS_NAMED = 'n' };

static bool holds_this_code(const struct dl_phdr_info *object) {
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD &&
            (uintptr_t)holds_this_code - object->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

/* The notes hold the linker's build ID. It is read from memory, since an upgrade may have replaced
 * the file. */
static int add_own_notes(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *digest) {
    if (!holds_this_code(object))
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            digest_bytes(digest, (const void *)(object->dlpi_addr + part->p_vaddr), part->p_memsz);
    return 1;
}

/* Every program of that name, since the first may be a wrapper that starts the next. */
static void add_programs(Digest *digest, const FileDigests *files, const char *name) {
    g_auto(GStrv) folders = g_strsplit(strchr(name, '/') ? "." : g_getenv("PATH") ?: "", ":", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = path_within(**folder ? *folder : ".", name);
        char *real = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? realpath(path, NULL) : NULL;
        if (real && g_hash_table_add(seen, real))
            digest_file(digest, files, path);
    }
}

/* The compilers are known by their files, so that none has to be started. */
static void add_toolchain(Digest *digest, const FileDigests *files) {
    static const char *const VARIABLES[] = {"CPATH",        "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                            "LIBRARY_PATH", "LD_RUN_PATH",    "OBJCOPY",
                                            "HONE_DUMP"};
    for (size_t i = 0; i < G_N_ELEMENTS(VARIABLES); i++)
        digest_text(digest, g_getenv(VARIABLES[i]));
    for (const LanguageInfo *language = LANGUAGES; language < LANGUAGES + LANGUAGE_LIMIT;
         language++) {
        const char *chosen = g_getenv(language->variable);
        const char *command = chosen && *chosen ? chosen : language->program;
        g_auto(GStrv) words = NULL;
        digest_text(digest, command);
        g_shell_parse_argv(command, NULL, &words, NULL);
        for (char **word = words; word && *word; word++)
            add_programs(digest, files, *word);
    }
}

static bool add_json(void *digest, json_t *json, G_GNUC_UNUSED GError **error) {
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    digest_text(digest, text);
    return true;
}

/* A device's number may come to mean another one. */
static bool add_machine(Digest *digest, const hone_option *options, GError **error) {
    const char *name = option_text(options, "target");
    Target here;
    if (name && !opencl_is_selector(name) ? !backend_for(NULL)->describe(&here, error)
                                          : !option_local_target(options, name, &here, error))
        return false;
    g_autoptr(json_t) description = target_to_json(&here);
    return add_json(digest, description, error);
}

/* Which headers and sources it finds now: a new one may hide another. */
static void add_kernel(Digest *digest, const hone_option *options, const char *path) {
    g_autofree const char **folders = option_list(options, "include");
    g_autofree const char **sources = option_list(options, "source-file");
    g_autofree char *here = g_get_current_dir();
    g_autoptr(Unit) unit =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? unit_read(path, folders, NULL) : NULL;
    G_GNUC_UNUSED g_autoptr(GPtrArray) further =
        unit ? further_read(unit, sources, folders, NULL) : NULL;
    digest_text(digest, here);
    for (guint i = 0; unit && i < unit->files->len; i++)
        digest_text(digest, unit->files->pdata[i]);
}

static void add_option(Digest *digest, const FileDigests *files, const hone_option *options,
                       const hone_option *option) {
    bool is_input = g_str_equal(option->name, "input"), is_op = g_str_equal(option->name, "op");
    g_autofree char *last_part = g_path_get_basename(option->value);
    digest_text(digest, option->name);
    digest_text(digest, is_input && program_is_model(option->value) ? last_part : option->value);
    const char *equals = is_op ? strchr(option->value, '=') : NULL;
    const char *path = is_input ? option->value : equals ? equals + 1 : NULL;
    if (path)
        digest_file(digest, files, path);
    if (path && user_kernel_detect(path))
        add_kernel(digest, options, path);
}

/* Only the winners and plans count, so further trials alone change nothing. */
static bool add_records(Digest *digest, const hone_option *options, GError **error) {
    g_autoptr(Db) records = option_text(options, "schedules")
                                ? option_schedules(options, error)
                                : db_open(option_db_path(options), DB_READ, error);
    const char *named = option_text(options, "db");
    digest_text(digest, named && !g_file_test(named, G_FILE_TEST_EXISTS) ? "absent" : NULL);
    return records && db_export(records, NULL, true, add_json, digest, error);
}

char *recipe_digest(const hone_option *options, const FileDigests *files, GError **error) {
    g_autoptr(Digest) digest = digest_new();
    digest_text(digest, HONE_VERSION);
    dl_iterate_phdr(add_own_notes, digest);
    add_toolchain(digest, files);
    for (const hone_option *option = options; option->name; option++)
        add_option(digest, files, options, option);
    return add_machine(digest, options, error) && add_records(digest, options, error)
               ? digest_spell(digest)
               : NULL;
}

/* With a slash at its end. */
static char *input_folder(const hone_option *options) {
    g_autofree char *folder = g_path_get_dirname(option_text(options, "input"));
    return g_build_filename(folder, "/", NULL);
}

/* Without an --op, all that a model reads is its data, which moves with it. */
GBytes *recipe_list_further(const hone_option *options, const GPtrArray *read) {
    g_autoptr(GPtrArray) known = inputs_files(options, NULL);
    g_autofree char *folder = input_folder(options);
    bool moves = program_is_model(option_text(options, "input")) && !option_text(options, "op");
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < read->len; i++) {
        const char *path = read->pdata[i];
        if (g_ptr_array_find_with_equal_func(known, path, g_str_equal, NULL))
            continue;
        g_ptr_array_add(known, g_strdup(path));
        bool beside = moves && g_str_has_prefix(path, folder);
        g_string_append_printf(list, "%c%s%c", beside ? BESIDE_MODEL : AS_NAMED,
                               path + (beside ? strlen(folder) : 0), '\0');
    }
    return g_string_free_to_bytes(list);
}

/* A file that is listed as named may still be the model's data, if it is in the model's folder. */
char *recipe_complete(const char *recipe, const hone_option *options, GBytes *further,
                      const FileDigests *files, int64_t *changed) {
    g_autoptr(Digest) digest = digest_new();
    g_autofree char *folder = input_folder(options);
    digest_text(digest, recipe);
    size_t size;
    const char *list = g_bytes_get_data(further, &size);
    for (size_t at = 0; at < size; at += strnlen(list + at, size - at) + 1) {
        g_autofree char *item = g_strndup(list + at, size - at);
        const char *name = item + (*item != '\0');
        g_autofree char *path = g_strconcat(*item == BESIDE_MODEL ? folder : "", name, NULL);
        digest_text(digest, item);
        digest_text(digest, *item == AS_NAMED && g_str_has_prefix(path, folder) ? folder : NULL);
        digest_file(digest, files, path);
        if (changed)
            *changed = MAX(*changed, file_change_time(path));
    }
    return digest_spell(digest);
}
