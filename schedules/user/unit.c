#include "schedules/user/unit.h"

#include "base/embedded.h"
#include "base/files.h"
#include "ir/parse.h"
#include "schedules/user/lines.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_UNIT = 32 << 20, DEEPEST_INCLUDE = 200 };

typedef struct {
    int number;
    char **lines;
    bool guarded; /* including it again has no effect */
    bool open;    /* being pasted */
    bool pasted;
    bool certain; /* was pasted outside every condition */
} File;

typedef struct {
    Unit *unit;
    const char *const *folders;
    GHashTable *files; /* a real path to its File */
    int depth;
} Reader;

/* One pasting of a file. */
typedef struct {
    File *file;
    const char *path;
    Scanner scanner;
    int conditions;  /* open #ifs, those of the including files too but not include guards */
    int disabled_at; /* the count of conditions inside an `#if 0`, or 0 */
} Pass;

static void directive_free(gpointer pointer) {
    Directive *directive = pointer;
    g_free(directive->file);
    g_free(directive->text);
    g_free(directive);
}

GPtrArray *directives_new(void) {
    return g_ptr_array_new_with_free_func(directive_free);
}

void directives_add(GPtrArray *list, const char *file, int line, const char *text) {
    Directive directive = {g_strdup(file), line, g_strstrip(g_strdup(text))};
    g_ptr_array_add(list, g_memdup2(&directive, sizeof directive));
}

bool blame(const Directive *directive, GError **error) {
    return fail_within(error, "%s:%d: ", directive->file, directive->line);
}

void append_line_marker(GString *text, const char *file, int line) {
    g_autofree char *escaped = g_strescape(file, NULL);
    g_string_append_printf(text, "#line %d \"%s\"\n", line, escaped);
}

const char *after_word(const char *text, const char *word) {
    if (!text)
        return NULL;
    text += strspn(text, " ");
    size_t length = strlen(word);
    if (identifier_length(text) != length || g_ascii_strncasecmp(text, word, length) != 0)
        return NULL;
    return text + length + strspn(text + length, " ");
}

static const char *after_directive(const char *line, const char *name) {
    return line[0] == '#' ? after_word(line + 1, name) : NULL;
}

static int condition_change(const char *line) {
    if (after_directive(line, "if") || after_directive(line, "ifdef") ||
        after_directive(line, "ifndef"))
        return 1;
    return after_directive(line, "endif") ? -1 : 0;
}

/* Whether the file is wholly inside #ifndef NAME, #define NAME and #endif. */
static bool has_include_guard(Scanner scanner) {
    g_autofree char *name = NULL;
    int seen = 0, conditions = 0;
    while (scanner_has_more(&scanner)) {
        g_autofree char *line = scanner_next_line(&scanner);
        if (!*line)
            continue;
        if (seen == 0 && !(name = g_strdup(after_directive(line, "ifndef"))))
            return false;
        if (seen == 1 && !after_word(after_directive(line, "define"), name))
            return false;
        if (seen++ > 0 && (conditions == 0 || (conditions == 1 && after_directive(line, "else"))))
            return false;
        conditions += condition_change(line);
    }
    return seen > 2;
}

static bool has_pragma_once(Scanner scanner) {
    while (scanner_has_more(&scanner)) {
        g_autofree char *line = scanner_next_line(&scanner);
        if (after_word(after_directive(line, "pragma"), "once"))
            return true;
    }
    return false;
}

static void file_free(gpointer file) {
    g_strfreev(((File *)file)->lines);
    g_free(file);
}

static File *load(Reader *reader, const char *path, GError **error) {
    g_autofree char *real = realpath(path, NULL);
    File *file = real ? g_hash_table_lookup(reader->files, real) : NULL;
    if (file)
        return file;
    g_autofree char *text = read_source(path, LARGEST_UNIT, error);
    if (!text)
        return NULL;
    file = g_new(File, 1);
    *file = (File){.number = (int)g_hash_table_size(reader->files), .lines = split_lines(text)};
    for (char **line = file->lines; *line; line++)
        g_checksum_update(reader->unit->digest, (const guchar *)*line, (gssize)strlen(*line) + 1);
    g_ptr_array_add(reader->unit->files, g_strdup(path));
    g_hash_table_insert(reader->files, g_strdup(real ? real : path), file);
    return file;
}

char *path_within(const char *folder, const char *name) {
    bool as_it_is = g_path_is_absolute(name) || strcmp(folder, ".") == 0;
    return as_it_is ? g_strdup(name) : g_build_filename(folder, name, NULL);
}

static char *find_in(const char *folder, const char *name) {
    g_autofree char *path = path_within(folder, name);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&path) : NULL;
}

/* Whether the header is one of those that hone carries, such as its vector header. */
static bool is_ours(const char *name) {
    g_autofree char *ending = g_strconcat("/", name, NULL);
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (g_str_has_prefix(name, "hone_") && g_str_has_suffix(file->path, ending))
            return true;
    return false;
}

static bool paste(Reader *reader, const char *path, int conditions, GError **error);

/* Sets `replaced` unless the line is left to the compiler. */
static bool include(Reader *reader, const Pass *pass, const char *operand, bool *replaced,
                    GError **error) {
    if (*operand != '"' && *operand != '<')
        return true;
    g_autofree char *name = g_strndup(operand + 1, strcspn(operand + 1, "\">"));
    g_autofree char *beside = g_path_get_dirname(pass->path);
    g_autofree char *path = *operand == '"' ? find_in(beside, name) : NULL;
    for (const char *const *folder = reader->folders; *folder && !path; folder++)
        path = find_in(*folder, name);
    if (path) {
        *replaced = true;
        return paste(reader, path, pass->conditions, error);
    }
    if (is_ours(name)) {
        *replaced = true;
        g_string_append_printf(reader->unit->text, "#include \"include/%s\"\n", name);
    }
    return true;
}

static void follow_conditions(Pass *pass, const char *line) {
    int change = condition_change(line);
    bool turns = after_directive(line, "else") || after_directive(line, "elif");
    if (pass->conditions == pass->disabled_at && (change < 0 || turns))
        pass->disabled_at = 0;
    pass->conditions += change;
    if (!pass->disabled_at && g_strcmp0(after_directive(line, "if"), "0") == 0)
        pass->disabled_at = pass->conditions;
}

static bool read_directive(Reader *reader, Pass *pass, const Directive *line, bool *replaced,
                           GError **error) {
    follow_conditions(pass, line->text);
    if (pass->disabled_at)
        return true;
    const char *pragma = after_directive(line->text, "pragma");
    const char *ours = after_word(pragma, "hone");
    const char *macro = after_directive(line->text, "define");
    const char *header = after_directive(line->text, "include");
    *replaced = ours || after_word(pragma, "once");
    if (ours && !pass->file->pasted)
        directives_add(reader->unit->pragmas, line->file, line->line, ours);
    if (macro && pass->conditions == 0 && identifier_length(macro) > 0) {
        g_autofree char *name = g_strndup(macro, identifier_length(macro));
        directives_add(reader->unit->macros, line->file, line->line, name);
    }
    return !header || include(reader, pass, header, replaced, error);
}

static bool paste_lines(Reader *reader, Pass *pass, GError **error) {
    Unit *unit = reader->unit;
    append_line_marker(unit->text, pass->path, 1);
    bool displaced = false;
    while (scanner_has_more(&pass->scanner)) {
        int first = pass->scanner.next;
        g_autofree char *text = scanner_next_line(&pass->scanner);
        bool replaced = false;
        bool is_directive = text[0] == '#';
        if (is_directive &&
            !read_directive(reader, pass, &(Directive){(char *)pass->path, first + 1, text},
                            &replaced, error))
            return false;
        if (!is_directive && !pass->disabled_at)
            g_string_append_printf(unit->code, "%s\n", text);
        for (int i = first; i < pass->scanner.next && !replaced; i++)
            g_string_append_printf(unit->text, "%s\n", pass->file->lines[i]);
        /* A marker inside a skipped branch is skipped too, so each branch's end needs its own. */
        displaced |= replaced;
        if (replaced || (displaced && is_directive && after_word(text + 1, "define") == NULL))
            append_line_marker(unit->text, pass->path, pass->scanner.next + 1);
    }
    return true;
}

static bool paste(Reader *reader, const char *path, int conditions, GError **error) {
    GString *text = reader->unit->text;
    if (reader->depth > DEEPEST_INCLUDE || text->len > LARGEST_UNIT)
        return fail(error, HONE_INPUT,
                    "%s: headers nest over %d deep or come to over %d MiB; do they include each "
                    "other without guards?",
                    path, DEEPEST_INCLUDE, LARGEST_UNIT >> 20);
    File *file = load(reader, path, error);
    if (!file)
        return false;
    if (file->guarded && (file->open || file->certain))
        return true;
    Scanner scanner = {file->lines, reader->unit->language, 0};
    bool guard = has_include_guard(scanner);
    bool once = has_pragma_once(scanner);
    file->guarded = guard || once;
    if (once)
        g_string_append_printf(text, "#ifndef HONE_ONCE_%d\n#define HONE_ONCE_%d\n", file->number,
                               file->number);
    file->open = true;
    reader->depth++;
    bool pasted =
        paste_lines(reader, &(Pass){file, path, scanner, .conditions = conditions - guard}, error);
    reader->depth--;
    file->open = false;
    file->pasted = true;
    file->certain |= conditions == 0;
    g_string_append(text, once ? "#endif\n" : "");
    return pasted;
}

static Unit *unit_new(Language language, const char *text, const char *code) {
    Unit unit = {language,
                 g_string_new(text),
                 g_string_new(code),
                 g_checksum_new(G_CHECKSUM_SHA256),
                 directives_new(),
                 directives_new(),
                 g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&unit, sizeof unit);
}

json_t *bytes_to_json(const char *bytes) {
    g_autofree char *escaped = g_strescape(bytes, "\t\n\"");
    return json_string(escaped);
}

static json_t *directives_to_json(const GPtrArray *list) {
    json_t *json = json_array();
    for (guint i = 0; i < list->len; i++) {
        const Directive *directive = list->pdata[i];
        json_array_append_new(json, json_pack("[oio]", bytes_to_json(directive->file),
                                              directive->line, bytes_to_json(directive->text)));
    }
    return json;
}

static bool directives_from_json(json_t *json, GPtrArray *list) {
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *escaped_file, *escaped_text;
        int line;
        if (json_unpack(json_array_get(json, i), "[sis]", &escaped_file, &line, &escaped_text) != 0)
            return false;
        g_autofree char *file = g_strcompress(escaped_file);
        g_autofree char *text = g_strcompress(escaped_text);
        directives_add(list, file, line, text);
    }
    return true;
}

json_t *unit_to_json(const Unit *unit) {
    return json_pack("[boooo]", unit->language == LANGUAGE_CXX, bytes_to_json(unit->text->str),
                     bytes_to_json(unit->code->str), directives_to_json(unit->pragmas),
                     directives_to_json(unit->macros));
}

Unit *unit_from_json(json_t *json) {
    const char *escaped_text, *escaped_code;
    json_t *pragmas, *macros;
    int is_cxx;
    if (json_unpack(json, "[bssoo]", &is_cxx, &escaped_text, &escaped_code, &pragmas, &macros) != 0)
        return NULL;
    g_autofree char *text = g_strcompress(escaped_text);
    g_autofree char *code = g_strcompress(escaped_code);
    g_autoptr(Unit) unit = unit_new(is_cxx ? LANGUAGE_CXX : LANGUAGE_C, text, code);
    if (!directives_from_json(pragmas, unit->pragmas) ||
        !directives_from_json(macros, unit->macros))
        return NULL;
    return g_steal_pointer(&unit);
}

Unit *unit_read(const char *path, const char *const *folders, GError **error) {
    bool is_cxx = language_of(path) == LANGUAGE_CXX;
    g_autoptr(Unit) unit = unit_new(is_cxx ? LANGUAGE_CXX : LANGUAGE_C, NULL, NULL);
    if (is_cxx)
        g_checksum_update(unit->digest, (const guchar *)LANGUAGES[LANGUAGE_CXX].name, -1);
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_free);
    Reader reader = {unit, folders, files, 0};
    return paste(&reader, path, 0, error) ? g_steal_pointer(&unit) : NULL;
}

void unit_free(Unit *unit) {
    if (!unit)
        return;
    g_string_free(unit->text, TRUE);
    g_string_free(unit->code, TRUE);
    g_checksum_free(unit->digest);
    g_ptr_array_unref(unit->pragmas);
    g_ptr_array_unref(unit->macros);
    g_ptr_array_unref(unit->files);
    g_free(unit);
}
