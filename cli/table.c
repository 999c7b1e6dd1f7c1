#include "cli/table.h"

#include "base/spelling.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static char *format_seconds(double seconds) {
    static const struct {
        double scale;
        const char *unit;
    } UNITS[] = {{1, "s"}, {1e-3, "ms"}, {1e-6, "us"}, {1e-9, "ns"}};
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(UNITS) && seconds < UNITS[i].scale)
        i++;
    double scaled = seconds / UNITS[i].scale;
    return g_strdup_printf("%.*f %s", scaled < 10 ? 2 : scaled < 100, scaled, UNITS[i].unit);
}

/* The items of an array are joined by commas. */
static char *format_plain(const json_t *value) {
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (!json_is_array(value))
        return json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item = format_plain(json_array_get(value, i));
        g_string_append_printf(text, "%s%s", i ? "," : "", item);
    }
    return g_string_free(text, FALSE);
}

static char *format_pairs(const json_t *object) {
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        g_autofree char *plain = format_plain(value);
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name, plain);
    }
    return g_string_free(text, FALSE);
}

static char *format_text(const json_t *value) {
    char *text = json_is_object(value) ? format_pairs(value) : format_plain(value);
    for (char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at))
            *at = ' ';
    return text;
}

static char *format_date(const json_t *value) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string_value(value), NULL);
    g_autoptr(GDateTime) local = time ? g_date_time_to_local(time) : NULL;
    return local ? g_date_time_format(local, "%F %R") : format_text(value);
}

char *table_cell(const json_t *value, CellFormat format) {
    if (!value || json_is_null(value))
        return g_strdup("-");
    if (format == CELL_DATE && json_is_string(value))
        return format_date(value);
    double number = json_number_value(value);
    switch (json_is_number(value) ? format : CELL_TEXT) {
    case CELL_COUNT:
        return g_strdup_printf("%.0f", number);
    case CELL_NUMBER:
        return g_strdup_printf("%.1f", number);
    case CELL_SECONDS:
        return format_seconds(number);
    case CELL_RATIO:
        return g_strdup_printf("%.2fx", number);
    case CELL_SHARE:
        return g_strdup_printf("%.1f%%", 100 * number);
    case CELL_DURATION:
        return g_strdup_printf("%.0f:%02.0f:%02.0f", floor(number / 3600),
                               floor(fmod(number / 60, 60)), floor(fmod(number, 60)));
    default:
        return format_text(value);
    }
}

/* Row -1 is the heading. */
static char *cell_at(const json_t *rows, long row, const Column *column) {
    if (row < 0)
        return g_strdup(column->heading);
    g_autofree char *cell =
        table_cell(json_object_get(json_array_get(rows, row), column->field), column->format);
    return spelling_brief(cell);
}

void table_print(const json_t *rows, const Column *columns) {
    long row_count = (long)json_array_size(rows);
    int count = 0;
    while (columns[count].field)
        count++;
    g_autofree long *widths = g_new0(long, count);
    for (long row = -1; row < row_count; row++)
        for (int i = 0; i < count; i++) {
            g_autofree char *cell = cell_at(rows, row, &columns[i]);
            widths[i] = MAX(widths[i], g_utf8_strlen(cell, -1));
        }
    for (long row = -1; row < row_count; row++)
        for (int i = 0; i < count; i++) {
            g_autofree char *cell = cell_at(rows, row, &columns[i]);
            int padding = (int)(widths[i] - g_utf8_strlen(cell, -1));
            bool text = columns[i].format == CELL_TEXT || columns[i].format == CELL_DATE,
                 last = i + 1 == count;
            printf("%*s%s%*s%s", text ? 0 : padding, "", cell, text && !last ? padding : 0, "",
                   last ? "\n" : "  ");
        }
}
