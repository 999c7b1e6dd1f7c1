/* Laying a table out. To fit a terminal, what all rows share moves above them, then long text
 * wraps, and then the last columns move to a line of their own under each row. */
#include "cli/table.h"
#include "cli/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { GAP = 2, INDENT = 4, NARROWEST_TEXT = 22, LONGEST_WHOLE_WORD = 40 };

/* Fields that say where a row belongs, in the order in which they give up their columns. */
static const char *const CONTEXT[] = {"target", "source",   "threads", "job",
                                      "status", "template", "workload"};

typedef struct {
    const Column *column;
    char **cells;     /* the heading, and then one for each row */
    int width, least; /* as it is printed, and as it could wrap to */
} Strip;

static void strip_free(gpointer strip) {
    g_strfreev(((Strip *)strip)->cells);
    g_free(strip);
}

static bool is_text(const Strip *strip) {
    return strip->column->format >= CELL_DATE;
}

static Strip *strip_new(const json_t *rows, const Column *column) {
    Strip *strip = g_new0(Strip, 1);
    *strip = (Strip){column, g_new0(char *, json_array_size(rows) + 2), 0, NARROWEST_TEXT};
    for (size_t i = 0; i <= json_array_size(rows); i++) {
        char *cell = strip->cells[i] =
            i ? table_row_cell(json_array_get(rows, i - 1), column) : g_strdup(column->heading);
        int word = text_longest_word(cell);
        strip->width = MAX(strip->width, text_width(cell));
        strip->least = MAX(strip->least, MIN(word, LONGEST_WHOLE_WORD));
    }
    strip->least = MIN(strip->least, strip->width);
    return strip;
}

static Strip *strip_at(const GPtrArray *strips, guint index) {
    return strips->pdata[index];
}

/* Of the first so many. */
static int total_width(const GPtrArray *strips, guint count, bool wrapped) {
    int total = -GAP;
    for (guint i = 0; i < count; i++)
        total += GAP + (wrapped ? strip_at(strips, i)->least : strip_at(strips, i)->width);
    return total;
}

static bool is_uniform(const Strip *strip) {
    for (char **cell = strip->cells + 1; *cell; cell++)
        if (strcmp(*cell, strip->cells[1]) != 0)
            return false;
    return strip->cells[1] != NULL;
}

/* As "threads: 2". Pairs and empty cells need no heading. */
static void append_labelled(GString *line, const Strip *strip, size_t row) {
    const char *cell = strip->cells[row];
    if (!*cell || strcmp(cell, "-") == 0)
        return;
    g_string_append(line, line->len ? "; " : "");
    if (!strchr(cell, '='))
        g_string_append_printf(line, "%s: ", strip->cells[0]);
    g_string_append(line, cell);
}

static void print_context(GPtrArray *strips, int room) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t k = 0; k < G_N_ELEMENTS(CONTEXT); k++)
        for (guint i = 0; i < strips->len && total_width(strips, strips->len, false) > room; i++)
            if (strcmp(strip_at(strips, i)->column->field, CONTEXT[k]) == 0 &&
                is_uniform(strip_at(strips, i))) {
                append_labelled(line, strip_at(strips, i), 1);
                g_ptr_array_remove_index(strips, i);
            }
    text_print("%s", line->str);
}

static Strip *widest_that_wraps(const GPtrArray *strips, guint count) {
    Strip *widest = NULL;
    for (guint i = 0; i < count; i++) {
        Strip *strip = strip_at(strips, i);
        if (strip->width > strip->least && (!widest || strip->width > widest->width))
            widest = strip;
    }
    return widest;
}

/* Returns how many keep their columns. A last one that would be squeezed to under half its width
 * takes fewer lines below. */
static guint fit(const GPtrArray *strips, int room) {
    guint count = strips->len;
    while (count > 1 && (total_width(strips, count, true) > room ||
                         (strip_at(strips, count - 1)->width > 2 * NARROWEST_TEXT &&
                          total_width(strips, count - 1, false) + GAP +
                                  MIN(strip_at(strips, count - 1)->width, room) / 2 >
                              room)))
        count--;
    strip_at(strips, 0)->least = MIN(strip_at(strips, 0)->least, room);
    for (Strip *widest;
         total_width(strips, count, false) > room && (widest = widest_that_wraps(strips, count));)
        widest->width--;
    return count;
}

/* Adds the next line of a cell, and returns the rest. */
static const char *append_piece(GString *line, const Strip *strip, const char *rest) {
    const char *end = is_text(strip) ? text_line_end(rest, strip->width) : strchr(rest, '\0');
    g_autofree char *piece = g_strndup(rest, end - rest);
    int padding = MAX(strip->width - text_width(piece), 0);
    g_string_append_printf(line, "%*s%s%*s", is_text(strip) ? 0 : padding, "", piece,
                           GAP + (is_text(strip) ? padding : 0), "");
    return end + strspn(end, " ");
}

static void print_columns(const GPtrArray *strips, guint count, size_t row) {
    g_autofree const char **rests = g_new(const char *, count);
    for (guint i = 0; i < count; i++)
        rests[i] = strip_at(strips, i)->cells[row];
    for (bool more = true; more;) {
        g_autoptr(GString) line = g_string_new(NULL);
        more = false;
        for (guint i = 0; i < count; i++) {
            rests[i] = append_piece(line, strip_at(strips, i), rests[i]);
            more |= *rests[i] != '\0';
        }
        puts(g_strchomp(line->str));
    }
}

static void print_others(const GPtrArray *strips, guint first, size_t row, int room) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = first; i < strips->len; i++)
        append_labelled(line, strip_at(strips, i), row);
    text_print_within(line->str, INDENT, room);
}

void table_print(const json_t *rows, const Column *columns) {
    int room = terminal_width(STDOUT_FILENO) ?: G_MAXINT;
    g_autoptr(GPtrArray) strips = g_ptr_array_new_with_free_func(strip_free);
    for (const Column *column = columns; column->field; column++)
        g_ptr_array_add(strips, strip_new(rows, column));
    print_context(strips, room);
    if (!strips->len)
        return;
    guint count = fit(strips, room);
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        print_columns(strips, count, row);
        if (row > 0)
            print_others(strips, count, row, room);
    }
}

static bool says_something(const json_t *rows, const Column *column) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *cell = table_row_cell(json_array_get(rows, i), column);
        const char *usual = strcmp(column->field, "source") == 0 ? "hone" : "-";
        if (*cell && strcmp(cell, usual) != 0)
            return true;
    }
    return false;
}

void table_print_filled(const json_t *rows, const Column *columns) {
    g_autoptr(GArray) shown = g_array_new(TRUE, TRUE, sizeof(Column));
    for (const Column *column = columns; column->field; column++)
        if (says_something(rows, column))
            g_array_append_vals(shown, column, 1);
    table_print(rows, (const Column *)shown->data);
}
