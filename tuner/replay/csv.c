#include "tuner/replay/csv.h"

#include "base/files.h"

#include <csv.h>
#include <string.h>

enum { LARGEST_FILE = 256 << 20 };

typedef struct {
    struct csv_parser parser;
    const char *unread;
    int lines_read;
    GPtrArray *cells; /* of the latest record */
    bool filled;      /* whether any of them has text */
    bool ended;
} Reader;

/* The first comma or semicolon of the heading that is outside quotes, or else a tab. */
static char find_separator(const char *text) {
    bool quoted = false;
    bool tabbed = false;
    for (text += strspn(text, " \t\r\n"); *text && (quoted || !strchr("\r\n", *text)); text++) {
        quoted ^= *text == '"';
        if (!quoted && (*text == ',' || *text == ';'))
            return *text;
        tabbed |= !quoted && *text == '\t';
    }
    return tabbed ? '\t' : ',';
}

static void add_cell(void *text, size_t length, void *data) {
    Reader *reader = data;
    char *cell = g_strstrip(g_strndup(text, length));
    reader->filled |= *cell != '\0';
    g_ptr_array_add(reader->cells, cell);
}

static void end_record(G_GNUC_UNUSED int ending, void *reader) {
    ((Reader *)reader)->ended = true;
}

/* libcsv does not count lines, so it is given one at a time. */
static bool read_record(Reader *reader, GError **error) {
    g_ptr_array_set_size(reader->cells, 0);
    for (reader->filled = reader->ended = false; !reader->ended && *reader->unread;) {
        size_t length = strcspn(reader->unread, "\r\n");
        csv_parse(&reader->parser, reader->unread, length, add_cell, end_record, reader);
        csv_parse(&reader->parser, "\n", 1, add_cell, end_record, reader);
        const char *end = reader->unread + length;
        reader->unread = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
        reader->lines_read++;
    }
    return reader->ended || fail(error, HONE_INPUT, "a quote is never closed at the end of a cell");
}

bool csv_read(const char *path, CsvVisitor *visit, void *data, GError **error) {
    g_autofree char *text = read_text(path, LARGEST_FILE, error);
    if (!text)
        return false;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    Reader reader = {.unread = text, .cells = cells};
    csv_init(&reader.parser, CSV_REPALL_NL);
    csv_set_delim(&reader.parser, find_separator(text));
    csv_set_realloc_func(&reader.parser, g_realloc); /* so that parsing cannot fail */
    bool read = true;
    while (read && *reader.unread) {
        int line = reader.lines_read + 1;
        read = read_record(&reader, error) && (!reader.filled || visit(cells, data, error));
        if (!read)
            g_prefix_error(error, "%s:%d: ", path, line);
    }
    csv_free(&reader.parser);
    return read;
}
