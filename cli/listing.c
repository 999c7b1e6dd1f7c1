#include "cli/listing.h"

#include <string.h>

/* A table is aligned, and headed, this many rows at a time. */
enum { PAGE_ROWS = 2000 };

static const json_t *format_words(const json_t *command) {
    const json_t *options = json_object_get(command, "options");
    for (size_t i = 0; i < json_array_size(options); i++)
        if (strcmp(row_text(json_array_get(options, i), "name"), "format") == 0)
            return json_object_get(json_array_get(options, i), "words");
    return NULL;
}

hone_option *listing_options(const Invocation *invocation, Format *format) {
    g_autoptr(GArray) others = g_array_new(TRUE, TRUE, sizeof(hone_option));
    const char *name = NULL;
    for (const hone_option *option = invocation->options; option->name; option++) {
        const char *asked = strcmp(option->name, "format") == 0 ? option->value
                            : strcmp(option->name, "csv") == 0  ? "csv"
                                                                : NULL;
        if (asked && name && g_ascii_strcasecmp(asked, name) != 0) {
            fprintf(stderr, "hone: the format '%s' contradicts '%s'; give it once\n", asked, name);
            return NULL;
        }
        if (asked)
            name = asked;
        else
            g_array_append_vals(others, option, 1);
    }
    name = name ?: "table";
    const json_t *words = format_words(invocation->command);
    for (*format = 0; *format < json_array_size(words); (*format)++)
        if (g_ascii_strcasecmp(name, json_string_value(json_array_get(words, *format))) == 0) {
            if (invocation->json && *format < FORMAT_JSON)
                *format = FORMAT_JSON;
            return (hone_option *)g_array_free(g_steal_pointer(&others), FALSE);
        }
    g_autofree char *known = table_cell(words, CELL_TEXT);
    fprintf(stderr, "hone: --format takes one of %s; not '%s'\n", known, name);
    return NULL;
}

/* Quoted as in RFC 4180. A spreadsheet would run text that starts like a formula, so that gets the
 * apostrophe which marks text. */
static void print_csv_cell(const json_t *value) {
    if (!value || json_is_null(value))
        return;
    g_autofree char *text =
        json_is_string(value)
            ? g_strdup(json_string_value(value))
            : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
    char first = text[strspn(text, " ")];
    bool formula = json_is_string(value) && first && strchr("=+-@\t\r\n", first);
    g_autoptr(GString) cell = g_string_new(formula ? "'" : "");
    g_string_append(cell, text);
    g_string_replace(cell, "\"", "\"\"", 0);
    printf(strpbrk(text, "\",;\t\r\n") ? "\"%s\"" : "%s", cell->str);
}

static void print_csv_row(const json_t *row, const char *heading) {
    g_auto(GStrv) fields = g_strsplit(heading, ",", -1);
    for (char **field = fields; *field; field++) {
        print_csv_cell(json_object_get(row, *field));
        putchar(field[1] ? ',' : '\n');
    }
}

static void print_page(Printer *printer) {
    table_print_filled(printer->waiting, printer->columns);
    g_clear_pointer(&printer->waiting, json_decref);
}

int printer_add(void *context, const char *text) {
    Printer *printer = context;
    bool first = printer->count++ == 0;
    if (printer->format == FORMAT_JSON) {
        printf("%s\n  %s", first ? "[" : ",", text);
    } else if (printer->format == FORMAT_CSV) {
        g_autoptr(json_t) row = json_loads(text, 0, NULL);
        if (first)
            puts(printer->fields);
        print_csv_row(row, printer->fields);
    } else {
        printer->waiting = printer->waiting ? printer->waiting : json_array();
        json_array_append_new(printer->waiting, json_loads(text, 0, NULL));
        if (json_array_size(printer->waiting) == PAGE_ROWS)
            print_page(printer);
    }
    return ferror(stdout);
}

hone_status printer_finish(Printer *printer, hone_status status) {
    if (printer->waiting)
        print_page(printer);
    if (status != HONE_OK)
        return status;
    if (printer->format == FORMAT_JSON)
        puts(printer->count ? "\n]" : "[]");
    else if (!printer->count && printer->format == FORMAT_CSV)
        puts(printer->fields);
    else if (!printer->count)
        fputs("no records match\n", stderr);
    return status;
}

hone_status printer_list(Printer *printer, Call *call, hone *h, const hone_option *options) {
    g_autofree char *text = NULL;
    hone_status status = call(h, options, &text);
    g_autoptr(json_t) rows = text ? json_loads(text, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *row = json_dumps(json_array_get(rows, i), JSON_REAL_PRECISION(9));
        printer_add(printer, row);
    }
    return printer_finish(printer, status);
}
