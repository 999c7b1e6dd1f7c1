#include "db/lines.h"

#include <string.h>

typedef struct {
    Stream *stream;
    GString *line;
    long number;
    bool ended; /* the file ended before the line did */
} Reader;

/* Reads up to LF, CRLF or CR, or to just past the limit. False at the end of the file. */
static bool read_line(Reader *reader) {
    g_string_truncate(reader->line, 0);
    reader->number++;
    int c = 0;
    while (reader->line->len <= LONGEST_RECORD && (c = stream_take(reader->stream)) != EOF &&
           c != '\n' && c != '\r')
        g_string_append_c(reader->line, c);
    if (c == '\r' && stream_peek(reader->stream) == '\n')
        stream_take(reader->stream);
    reader->ended = c == EOF;
    return !reader->ended || reader->line->len;
}

/* NULL without an error for a line that holds nothing. */
static json_t *parse_line(const Reader *reader, GError **error) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    const char *text = reader->line->str;
    if (reader->line->len > LONGEST_RECORD)
        return fail_null(error, HONE_INPUT, "the line is longer than the limit of %d MiB",
                         LONGEST_RECORD >> 20);
    if (strlen(text) != reader->line->len)
        return fail_null(error, HONE_INPUT,
                         "this is not UTF-8 text; unpack the file, or save it as UTF-8");
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, " \t");
    if (!*text || *text == '#')
        return NULL;
    if (*text != '{')
        return fail_null(error, HONE_INPUT, "expected one JSON object on each line");
    json_error_t problem;
    json_t *object = json_loads(text, JSON_REJECT_DUPLICATES, &problem);
    if (object)
        return object;
    if (json_error_code(&problem) == json_error_premature_end_of_input)
        return fail_null(error, HONE_INPUT, "the line is cut off; %s",
                         reader->ended ? "copy the file again, or remove this last line"
                                       : "each record must be whole, on one line");
    return fail_null(error, HONE_INPUT, "not JSON: %s", problem.text);
}

static bool visit_lines(Reader *reader, RowVisitor *visit, void *context, GError **error) {
    GError *cause = NULL;
    for (bool more = true; more && !cause && read_line(reader);) {
        g_autoptr(json_t) object = parse_line(reader, &cause);
        more = !object || visit(context, object, &cause);
    }
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

bool lines_each(Stream *stream, RowVisitor *visit, void *context, GError **error) {
    g_autoptr(GString) line = g_string_new(NULL);
    Reader reader = {.stream = stream, .line = line};
    bool ok = visit_lines(&reader, visit, context, error) ||
              fail_within(error, "%s, line %ld: ", stream->name, reader.number);
    return stream_finish(stream, ok, error);
}
