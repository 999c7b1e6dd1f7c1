#include "cli/table.h"

#include "base/metrics.h"
#include "base/spelling.h"
#include "cli/text.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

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
        const char *quote = strchr(plain, ' ') ? "'" : "";
        g_string_append_printf(text, "%s%s=%s%s%s", text->len ? " " : "", name, quote, plain,
                               quote);
    }
    return g_string_free(text, FALSE);
}

static char *format_text(const json_t *value) {
    g_autofree char *text = json_is_object(value) ? format_pairs(value) : format_plain(value);
    return text_clean(text, "");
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
        return g_strdup_printf(number < 1e5 ? "%.2fx" : "%.1ex", number);
    case CELL_SHARE:
        return g_strdup_printf("%.1f%%", 100 * number);
    case CELL_ERROR:
        return spelling_error(number);
    case CELL_DURATION:
        return g_strdup_printf("%.0f:%02.0f:%02.0f", floor(number / 3600),
                               floor(fmod(number / 60, 60)), floor(fmod(number, 60)));
    default:
        return format_text(value);
    }
}

static char *format_marks(const json_t *row) {
    bool busy = row_flag(row, "busy"), stale = row_flag(row, "stale");
    return g_strconcat(busy ? "busy" : "", busy && stale ? "," : "", stale ? "stale" : "", NULL);
}

char *table_row_cell(const json_t *row, const Column *column) {
    if (column->format == CELL_MARKS)
        return format_marks(row);
    if (column->format == CELL_METRICS) {
        g_autofree char *metrics = row_spell_metrics(row);
        return text_clean(metrics ?: "-", "");
    }
    g_autofree char *cell = table_cell(json_object_get(row, column->field), column->format);
    return spelling_brief(cell);
}
