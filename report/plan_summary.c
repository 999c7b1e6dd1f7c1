#include "report/plan_summary.h"

#include <string.h>

static void add_count(GString *text, size_t count, const char *one, const char *many) {
    if (count)
        g_string_append_printf(text, "%s%zu %s", text->len ? ", " : "", count,
                               count == 1 ? one : many);
}

static void add_chains(GString *text, json_t *chains) {
    size_t joined = 0;
    const char *name;
    json_t *rows;
    json_object_foreach(chains, name, rows) {
        joined += json_integer_value(rows) > 0;
    }
    add_count(text, joined, "chain", "chains");
    add_count(text, json_object_size(chains) - joined, "chain apart", "chains apart");
}

static int by_use(const void *a, const void *b, void *counts) {
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    json_int_t lead = row_integer(counts, second) - row_integer(counts, first);
    return lead ? (lead > 0) - (lead < 0) : strcmp(first, second);
}

/* The commonest format first. */
static void add_formats(GString *text, json_t *precision) {
    g_autoptr(json_t) counts = json_object();
    g_autoptr(GPtrArray) formats = g_ptr_array_new();
    const char *name;
    json_t *value;
    json_object_foreach(precision, name, value) {
        const char *format = json_string_value(value);
        if (!format || strcmp(format, "exact") == 0)
            continue;
        if (!json_object_get(counts, format))
            g_ptr_array_add(formats, (void *)format);
        json_object_set_new(counts, format, json_integer(row_integer(counts, format) + 1));
    }
    g_ptr_array_sort_with_data(formats, by_use, counts);
    for (guint i = 0; i < formats->len; i++)
        add_count(text, row_integer(counts, formats->pdata[i]), formats->pdata[i],
                  formats->pdata[i]);
}

static void add_kernels(GString *text, const json_t *kernels) {
    size_t narrowed = 0, replaced = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        narrowed += row_integer(kernel, "threads") > 0;
        replaced += json_is_object(json_object_get(kernel, "instead_of"));
    }
    add_count(text, narrowed, "kernel on fewer threads", "kernels on fewer threads");
    add_count(text, replaced, "best replaced", "bests replaced");
}

void plan_summarize(json_t *row) {
    const json_t *plan = json_object_get(row, "plan");
    const json_t *decisions = json_object_get(plan, "decisions");
    g_autoptr(GString) text = g_string_new(NULL);
    add_chains(text, json_object_get(decisions, "chains"));
    add_formats(text, json_object_get(decisions, "precision"));
    add_kernels(text, json_object_get(plan, "kernels"));
    json_object_set_new(row, "summary", text_or_null(text->len ? text->str : NULL));
}
