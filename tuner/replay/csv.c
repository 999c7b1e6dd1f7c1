#include "tuner/replay/csv.h"

#include <string.h>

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

CsvReader csv_open(const char *path, char *text) {
    return (CsvReader){.path = path,
                       .at = text,
                       .separator = find_separator(text),
                       .next_line = 1,
                       .cells = g_ptr_array_new()};
}

/* Copies a cell over itself without its quotes, and gives the character that ended it. */
static bool read_cell(CsvReader *reader, char *ending, GError **error) {
    char *cell = reader->at;
    char *out = cell;
    char *at = cell + strspn(cell, " ");
    bool quoted = *at == '"';
    for (at += quoted; *at && (quoted || (*at != reader->separator && !strchr("\r\n", *at)));
         at++) {
        reader->next_line += *at == '\n';
        if (quoted && *at == '"' && at[1] != '"')
            quoted = false;
        else
            *out++ = quoted && *at == '"' ? *at++ : *at;
    }
    if (quoted)
        return fail(error, HONE_INPUT, "%s:%d: a quote is never closed", reader->path,
                    reader->line);
    *ending = *at;
    reader->at = at + (at[0] != '\0') + (at[0] == '\r' && at[1] == '\n');
    *out = '\0';
    g_ptr_array_add(reader->cells, g_strstrip(cell));
    return true;
}

static bool is_blank(const GPtrArray *cells) {
    for (guint i = 0; i < cells->len; i++)
        if (*(const char *)cells->pdata[i])
            return false;
    return true;
}

bool csv_next(CsvReader *reader, GError **error) {
    g_ptr_array_set_size(reader->cells, 0);
    while (*reader->at && reader->cells->len == 0) {
        reader->line = reader->next_line;
        for (char ending = reader->separator; ending == reader->separator;)
            if (!read_cell(reader, &ending, error))
                return false;
        reader->next_line++;
        if (is_blank(reader->cells))
            g_ptr_array_set_size(reader->cells, 0);
    }
    return true;
}

void csv_close(CsvReader *reader) {
    g_clear_pointer(&reader->cells, g_ptr_array_unref);
}
