#include "base/metrics.h"

#include <string.h>

bool row_has_metrics(const json_t *row) {
    const json_t *metrics = json_object_get(row, "metrics");
    return json_object_size(metrics) > (json_object_get(metrics, "seconds") != NULL);
}

/* A count, such as of bytes, keeps all its digits. */
static void append_number(GString *text, double number) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    bool whole = fabs(number) < 1e15 && (number == floor(number) || fabs(number) >= 1e5);
    g_string_append(text, g_ascii_formatd(digits, sizeof digits, whole ? "%.0f" : "%.5g", number));
}

char *row_spell_metrics(const json_t *row) {
    if (!row_has_metrics(row))
        return NULL;
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(row, "metrics"), name, value) {
        if (strcmp(name, "seconds") == 0)
            continue;
        g_string_append_printf(text, "%s%s=", text->len ? " " : "", name);
        append_number(text, json_number_value(value));
    }
    return g_string_free(text, FALSE);
}
