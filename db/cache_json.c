#include "db/cache_json.h"

#include <errno.h>
#include <string.h>

typedef struct {
    Stream *stream;
    const CacheVisitor *visitor;
    long line, member_line; /* of the next byte, and of the member being read */
    GString *key, *value;   /* that member, as JSON */
    json_t *header;
    bool has_cache;
    FILE *waiting; /* entries that came before the header was whole */
} Reader;

static void reader_clear(Reader *reader) {
    g_string_free(reader->key, TRUE);
    g_string_free(reader->value, TRUE);
    json_decref(reader->header);
    if (reader->waiting)
        fclose(reader->waiting);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static int take(Reader *reader) {
    int c = stream_take(reader->stream);
    reader->line += c == '\n' || (c == '\r' && stream_peek(reader->stream) != '\n');
    return c;
}

/* Returns the byte after them, without taking it. */
static int skip(Reader *reader, bool commas) {
    int c;
    while ((c = stream_peek(reader->stream)) != EOF && (g_ascii_isspace(c) || (commas && c == ',')))
        take(reader);
    return c;
}

static bool copy_string(Reader *reader, GString *text) {
    g_string_append_c(text, take(reader));
    bool escaped = false;
    for (int c; text->len <= LONGEST_RECORD && (c = take(reader)) != EOF;) {
        g_string_append_c(text, c);
        if ((c == '"' && !escaped) || c == '\n')
            return true;
        escaped = c == '\\' && !escaped;
    }
    return false;
}

static bool is_in_word(int c) {
    return c != EOF && (g_ascii_isalnum(c) || c == '.' || c == '-' || c == '+');
}

/* Respells what Python writes and Jansson refuses: NaN, infinities and very long integers. */
static void copy_word(Reader *reader, GString *text) {
    enum { MOST_DIGITS = 18 };
    gssize start = (gssize)text->len;
    while (text->len <= LONGEST_RECORD && is_in_word(stream_peek(reader->stream)))
        g_string_append_c(text, take(reader));
    const char *word = text->str + start + (text->str[start] == '-');
    size_t digits = strspn(word, G_CSET_DIGITS);
    if (strcmp(word, "NaN") == 0 || strcmp(word, "Infinity") == 0)
        g_string_append_c(g_string_insert_c(text, start, '"'), '"');
    else if (digits > MOST_DIGITS && !word[digits])
        g_string_append(text, ".0");
}

/* Finds only where the value ends, and leaves its faults to Jansson. */
static bool copy_value(Reader *reader, GString *text, GError **error) {
    g_string_truncate(text, 0);
    int depth = 0;
    bool whole = true;
    do {
        int c = skip(reader, false);
        if (c == EOF) {
            whole = false;
        } else if (c == '"') {
            whole = copy_string(reader, text);
        } else if (is_in_word(c)) {
            copy_word(reader, g_string_append_c(text, ' ')); /* "1 2" must not become 12 */
        } else {
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
            g_string_append_c(text, take(reader));
        }
    } while (whole && depth > 0 && text->len <= LONGEST_RECORD);
    if (text->len > LONGEST_RECORD)
        return fail(error, HONE_INPUT, "this is never closed, or is over the limit of %d MiB",
                    LONGEST_RECORD >> 20);
    return whole || fail(error, HONE_INPUT,
                         "the file ends before this does; copy the file again, or remove its "
                         "unfinished last entry");
}

static json_t *parse(const GString *text, GError **error) {
    json_error_t problem;
    json_t *value =
        json_loadb(text->str, text->len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    return value ?: fail_null(error, HONE_INPUT, "not JSON: %s", problem.text);
}

static bool fail_at_member(const Reader *reader, GError **error) {
    g_autofree char *key = g_utf8_make_valid(reader->key->str, MIN((gssize)reader->key->len, 200));
    return fail_within(error, "%s, line %ld%s%s: ", reader->stream->name, reader->member_line,
                       *key ? ", at " : "", g_strstrip(key));
}

static bool read_key(Reader *reader, GError **error) {
    reader->member_line = reader->line;
    g_string_truncate(reader->key, 0);
    if (stream_peek(reader->stream) != '"')
        return fail(error, HONE_INPUT, "not JSON: expected a name in double quotes");
    if (!copy_value(reader, reader->key, error))
        return false;
    return skip(reader, false) == EOF || take(reader) == ':' ||
           fail(error, HONE_INPUT, "not JSON: expected a colon");
}

typedef bool ValueReader(Reader *reader, GError **error);

/* Reads an object from its opening brace to its closing one or to the end of the file. Kernel Tuner
 * leaves stray commas when it appends. */
static bool read_members(Reader *reader, ValueReader *read_value, GError **error) {
    if (skip(reader, false) != '{')
        return fail(error, HONE_INPUT, "expected an object") || fail_at_member(reader, error);
    take(reader);
    for (int c; (c = skip(reader, true)) != '}' && c != EOF;)
        if (!(read_key(reader, error) || fail_at_member(reader, error)) ||
            !read_value(reader, error))
            return false;
    take(reader);
    return true;
}

static bool visit_header(Reader *reader, GError **error) {
    return reader->visitor->header(reader->visitor->context, reader->header, error) ||
           fail_within(error, "%s: ", reader->stream->name);
}

static bool visit_entry(Reader *reader, GError **error) {
    g_autoptr(json_t) entry = parse(reader->value, error);
    return entry && reader->visitor->entry(reader->visitor->context, entry, error);
}

static bool fail_to_wait(GError **error) {
    return fail(error, HONE_IO, "cannot keep entries in a temporary file: %s", g_strerror(errno));
}

typedef struct {
    long line;
    size_t key, value; /* lengths */
} WaitingEntry;

static bool keep_entry(Reader *reader, GError **error) {
    WaitingEntry entry = {reader->member_line, reader->key->len, reader->value->len};
    return (fwrite(&entry, sizeof entry, 1, reader->waiting) &&
            fwrite(reader->key->str, entry.key, 1, reader->waiting) &&
            fwrite(reader->value->str, entry.value, 1, reader->waiting)) ||
           fail_to_wait(error);
}

static bool visit_waiting(Reader *reader, GError **error) {
    FILE *file = reader->waiting;
    if (fseek(file, 0, SEEK_SET) != 0)
        return fail_to_wait(error);
    for (WaitingEntry entry; fread(&entry, sizeof entry, 1, file);) {
        reader->member_line = entry.line;
        if (!fread(g_string_set_size(reader->key, entry.key)->str, entry.key, 1, file) ||
            !fread(g_string_set_size(reader->value, entry.value)->str, entry.value, 1, file))
            return fail_to_wait(error);
        if (!visit_entry(reader, error))
            return fail_at_member(reader, error);
    }
    return !ferror(file) || fail_to_wait(error);
}

static bool read_entry(Reader *reader, GError **error) {
    return (copy_value(reader, reader->value, error) &&
            (reader->waiting ? keep_entry : visit_entry)(reader, error)) ||
           fail_at_member(reader, error);
}

/* Kernel Tuner writes the entries last, but a tool that sorts members puts them first. */
static bool read_cache(Reader *reader, GError **error) {
    static const char *const NEEDED[] = {"device_name", "kernel_name", "problem_size",
                                         "tune_params_keys", "objective"};
    if (reader->has_cache)
        return fail(error, HONE_INPUT, "it comes twice") || fail_at_member(reader, error);
    reader->has_cache = true;
    bool whole = true;
    for (size_t i = 0; i < G_N_ELEMENTS(NEEDED); i++)
        whole &= json_object_get(reader->header, NEEDED[i]) != NULL;
    if (!whole && !(reader->waiting = tmpfile()))
        return fail_to_wait(error);
    return (!whole || visit_header(reader, error)) && read_members(reader, read_entry, error);
}

static bool read_header_member(Reader *reader, GError **error) {
    g_autoptr(json_t) key = parse(reader->key, error);
    if (g_strcmp0(json_string_value(key), "cache") == 0)
        return read_cache(reader, error);
    json_t *value =
        key && copy_value(reader, reader->value, error) ? parse(reader->value, error) : NULL;
    if (!value)
        return fail_at_member(reader, error);
    json_object_set_new(reader->header, json_string_value(key), value);
    return true;
}

static bool read_file(Reader *reader, GError **error) {
    if (!read_members(reader, read_header_member, error))
        return false;
    if (skip(reader, true) != EOF)
        return fail(error, HONE_INPUT,
                    "%s, line %ld: text follows the end of the cache; give each cache its own file",
                    reader->stream->name, reader->line);
    if (!reader->has_cache)
        return fail(error, HONE_INPUT, "%s has no \"cache\", which holds Kernel Tuner's results",
                    reader->stream->name);
    return !reader->waiting || (visit_header(reader, error) && visit_waiting(reader, error));
}

bool cache_json_read(Stream *stream, const CacheVisitor *visitor, GError **error) {
    g_auto(Reader) reader = {
        stream, visitor, 1, 1, g_string_new(NULL), g_string_new(NULL), .header = json_object()};
    return stream_finish(stream, read_file(&reader, error), error);
}
