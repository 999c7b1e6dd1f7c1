/* What bench, run and check print. */
#include "base/spelling.h"
#include "cli/command.h"

#include <string.h>

enum { WIDEST_KERNEL = 64 };

static const Column PROFILE[] = {{"seconds", "time", CELL_SECONDS},  {"share", "share", CELL_SHARE},
                                 {"gflops", "GFLOP/s", CELL_NUMBER}, {"steps", "steps", CELL_COUNT},
                                 {"kernel", "kernel", CELL_TEXT},    {0}};

static const Column KERNELS[] = {
    {"seconds", "time", CELL_SECONDS},  {"share", "share", CELL_SHARE},
    {"gflops", "GFLOP/s", CELL_NUMBER}, {"source", "schedule", CELL_TEXT},
    {"kernel", "kernel", CELL_TEXT},    {0}};

static const Column TOTAL[] = {{"seconds", "median", CELL_SECONDS},
                               {"p10_seconds", "p10", CELL_SECONDS},
                               {"p90_seconds", "p90", CELL_SECONDS},
                               {"gflops", "GFLOP/s", CELL_NUMBER},
                               {"runs", "runs", CELL_COUNT},
                               {"threads", "threads", CELL_COUNT},
                               {"open_seconds", "open", CELL_SECONDS},
                               {"target", "target", CELL_TEXT},
                               {0}};

/* A nest keeps its digest and its sizes. Anything else, such as a shape that is a long expression
 * of free sizes, keeps its start. */
static json_t *shorten_kernel(const json_t *kernel) {
    g_autofree char *whole = table_cell(kernel, CELL_TEXT), *text = spelling_brief(whole);
    char *statement = strstr(text, " ... "), *sizes = strrchr(text, '}');
    if (strcmp(text, whole) != 0 && statement && sizes > statement)
        memmove(statement, sizes, strlen(sizes) + 1);
    if (text_width(text) <= WIDEST_KERNEL)
        return json_string(text);
    const char *end = text_line_end(text, WIDEST_KERNEL - (int)strlen(" ..."));
    return json_sprintf("%.*s ...", (int)(end - text), text);
}

void print_bench(const json_t *answer) {
    g_autoptr(json_t) profile = json_deep_copy(json_object_get(answer, "profile"));
    for (size_t i = 0; i < json_array_size(profile); i++) {
        json_t *row = json_array_get(profile, i);
        json_object_set_new(row, "kernel", shorten_kernel(json_object_get(row, "kernel")));
    }
    if (json_array_size(profile) > 0) {
        table_print(profile,
                    json_object_get(json_array_get(profile, 0), "steps") ? PROFILE : KERNELS);
        putchar('\n');
    }
    g_autoptr(json_t) total = json_pack("[O]", answer);
    table_print(total, TOTAL);
    const json_t *sizes = json_object_get(answer, "dims");
    if (json_object_size(sizes) > 0) {
        g_autofree char *text = table_cell(sizes, CELL_TEXT);
        putchar('\n');
        text_print("Free dimensions: %s", text);
    }
}

/* Activations span too many magnitudes for a fixed number of decimals. */
static void show_significant_digits(json_t *row, const char *field, int digits) {
    const json_t *value = json_object_get(row, field);
    if (json_is_number(value))
        json_object_set_new(row, field, json_sprintf("%.*g", digits, json_number_value(value)));
}

void print_run(const json_t *answer) {
    g_autoptr(json_t) rows = json_deep_copy(json_object_get(answer, "outputs"));
    size_t index;
    json_t *row;
    json_array_foreach(rows, index, row) {
        g_autofree char *shape = json_dumps(json_object_get(row, "shape"), JSON_COMPACT);
        json_object_set_new(row, "shape", json_string(shape));
        show_significant_digits(row, "min", 6);
        show_significant_digits(row, "mean", 6);
        show_significant_digits(row, "max", 6);
    }
    table_print(rows, (const Column[]){{"name", "output", CELL_TEXT},
                                       {"dtype", "type", CELL_TEXT},
                                       {"shape", "shape", CELL_TEXT},
                                       {"min", "min", CELL_TEXT},
                                       {"mean", "mean", CELL_TEXT},
                                       {"max", "max", CELL_TEXT},
                                       {"not_finite", "not finite", CELL_COUNT},
                                       {0}});
}

void print_check(const json_t *answer) {
    static const Column COLUMNS[] = {{"expected", "expected", CELL_TEXT},
                                     {"name", "output", CELL_TEXT},
                                     {"error", "error", CELL_TEXT},
                                     {"max_error", "limit", CELL_TEXT},
                                     {"greatest_difference", "greatest difference", CELL_TEXT},
                                     {"problem", "result", CELL_TEXT},
                                     {0}};
    g_autoptr(json_t) rows = json_deep_copy(json_object_get(answer, "outputs"));
    bool one_file = true;
    size_t index;
    json_t *row;
    json_array_foreach(rows, index, row) {
        one_file &= row_same(row, json_array_get(rows, 0), "expected");
        show_significant_digits(row, "error", 3);
        show_significant_digits(row, "max_error", 3);
        show_significant_digits(row, "greatest_difference", 3);
        if (row_flag(row, "passed"))
            json_object_set_new(row, "problem", json_string("ok"));
    }
    table_print(rows, COLUMNS + one_file);
}
