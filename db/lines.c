#include "db/lines.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_LINE = 16 << 20 };

typedef struct {
    FILE *file;
    GString *line;
    long number;
    bool ended; /* the file ended before the line did */
} Reader;

/* Reads up to LF, CRLF or CR, or to just past the limit. False at the end of the file. */
static bool read_line(Reader *reader) {
    g_string_truncate(reader->line, 0);
    reader->number++;
    int c = 0;
    while (reader->line->len <= LONGEST_LINE && (c = getc_unlocked(reader->file)) != EOF &&
           c != '\n' && c != '\r')
        g_string_append_c(reader->line, c);
    if (c == '\r' && (c = getc_unlocked(reader->file)) != '\n')
        ungetc(c, reader->file);
    reader->ended = c == EOF;
    return !reader->ended || reader->line->len;
}

/* NULL without an error for a line that holds nothing. */
static json_t *parse_line(const Reader *reader, GError **error) {
    static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
    const char *text = reader->line->str;
    if (reader->line->len > LONGEST_LINE)
        return fail_null(error, HONE_INPUT, "the line is longer than the limit of %d MiB",
                         LONGEST_LINE >> 20);
    if (strlen(text) != reader->line->len)
        return fail_null(error, HONE_INPUT,
                         "this is not UTF-8 text; decompress the file, or save it as UTF-8");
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
    for (bool more = true; more && !cause && read_line(reader) && !ferror(reader->file);) {
        g_autoptr(json_t) object = parse_line(reader, &cause);
        more = !object || visit(context, object, &cause);
    }
    if (cause)
        g_propagate_error(error, cause);
    return !cause;
}

bool lines_each(const char *path, RowVisitor *visit, void *context, GError **error) {
    bool standard = strcmp(path, "-") == 0;
    g_autoptr(GString) line = g_string_new(NULL);
    Reader reader = {.file = standard ? stdin : fopen(path, "rbe"), .line = line};
    if (!reader.file)
        return fail(error, HONE_IO, "cannot read %s: %s", path, g_strerror(errno));
    bool ok = visit_lines(&reader, visit, context, error);
    if (!ok)
        g_prefix_error(error, "%s, line %ld: ", standard ? "standard input" : path, reader.number);
    else if (ferror(reader.file))
        ok = fail(error, HONE_IO, "cannot read %s: %s", path, g_strerror(errno));
    if (!standard)
        fclose(reader.file);
    return ok;
}
