/* Commands where their scripts are not: on another machine, and in the records. */
#include "schedules/operators/family.h"

#include "base/files.h"
#include "schedules/command/command.h"

#include <string.h>
#include <unistd.h>

/* In base64 they must fit in one message of a pool. */
enum { TRAVELLING_BYTES = 16 << 20 };

/* How long the path is of the deepest folder that holds them all, with its slash. */
static size_t shared_folder_length(const GPtrArray *files) {
    const char *first = files->pdata[0];
    size_t length = strrchr(first, '/') - first + 1;
    for (guint i = 1; i < files->len; i++)
        while (strncmp(first, files->pdata[i], length) != 0)
            length = (const char *)memrchr(first, '/', length - 1) - first + 1;
    return length;
}

/* Each is [path, whether it is executable, contents]. The script comes first. */
static json_t *pack_files(const GPtrArray *files, GError **error) {
    g_autoptr(json_t) packed = json_array();
    size_t total = 0, root = shared_folder_length(files);
    for (guint i = 0; i < files->len; i++) {
        const char *path = files->pdata[i];
        g_autoptr(GError) cause = NULL;
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
        if (!file)
            return fail_null(error, HONE_IO, "cannot read a file of the command: %s",
                             cause->message);
        if ((total += g_mapped_file_get_length(file)) > TRAVELLING_BYTES)
            return fail_null(error, HONE_INPUT,
                             "with %s, the command's files pass the %d MiB that can be sent to a "
                             "pool; keep large ones on the workers, and out of `depends`",
                             path, TRAVELLING_BYTES >> 20);
        g_autofree char *encoded = g_base64_encode((const guchar *)g_mapped_file_get_contents(file),
                                                   g_mapped_file_get_length(file));
        json_array_append_new(
            packed, json_pack("[obs]", bytes_to_json(path + root), !access(path, X_OK), encoded));
    }
    return g_steal_pointer(&packed);
}

json_t *command_define(const Workload *workload, GError **error) {
    const UserCommand *command = command_of(workload);
    json_t *files = pack_files(command->files, error);
    return files
               ? json_pack("{so so ss}", "files", files, "sizes", declared_sizes_to_json(workload),
                           "version", command->base.template.version)
               : NULL;
}

typedef struct {
    char *path, *contents;
    gsize size;
    int is_executable;
} File;

static void file_clear(File *file) {
    g_free(file->path);
    g_free(file->contents);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, file_clear)

/* Its path stays inside the folder that it is written to. */
static bool read_file(json_t *json, File *file, GError **error) {
    const char *path, *encoded;
    if (json_unpack(json, "[sbs]", &path, &file->is_executable, &encoded) != 0)
        return fail(error, HONE_INPUT, "not a description of a command");
    g_autofree char *named = g_strcompress(path);
    g_autofree char *rooted = g_canonicalize_filename(named, "/");
    file->path = g_strdup(g_path_skip_root(rooted));
    file->contents = (char *)g_base64_decode(encoded, &file->size);
    return true;
}

static bool receive(json_t *json, Workload *workload, GError **error) {
    json_t *files = json_object_get(json, "files");
    g_auto(File) script = {0};
    if (!read_file(json_array_get(files, 0), &script, error))
        return false;
    g_autofree char *text = g_strndup(script.contents, script.size);
    g_autoptr(UserCommand) command = command_new(script_directives(script.path, text ?: ""));
    command->script = g_strdup(script.path);
    command->received = json_incref(files);
    int64_t sizes[MAX_KEYS];
    declared_sizes_from_json(json_object_get(json, "sizes"), sizes);
    if (!command_declare(command, (Sizing){.values = sizes}, error))
        return false;
    *workload = command_describe(command, row_text(json, "version") ?: "");
    return g_steal_pointer(&command);
}

bool command_unpack(const UserCommand *command, const char *folder, GError **error) {
    for (size_t i = 0; i < json_array_size(command->received); i++) {
        g_auto(File) file = {0};
        g_autoptr(GError) cause = NULL;
        if (!read_file(json_array_get(command->received, i), &file, error))
            return false;
        g_autofree char *path = g_build_filename(folder, file.path, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        if (!make_folder(parent, error))
            return false;
        if (!g_file_set_contents_full(path, file.contents, (gssize)file.size, 0,
                                      file.is_executable ? 0700 : 0600, &cause))
            return fail(error, HONE_IO, "cannot store a command's file: %s", cause->message);
    }
    return true;
}

const Family USER_COMMANDS = {
    .prefix = "command ",
    .characters = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_ =.-",
    .receive = receive,
    .macros = declared_sizes_in,
    .any_text = true,
    .caution = "these knobs suit the command as it was tuned; name its script as the input to have "
               "them checked after an edit",
};
