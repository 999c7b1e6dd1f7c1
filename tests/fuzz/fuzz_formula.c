#include "tests/support/formula_points.h"

#include <inttypes.h>
#include <string.h>

static const SizeSetting FREE[] = {
    {"N", .keeps_value = true, .free = true}, {"H", .keeps_value = true, .free = true}, {0}};

static void check_canonical(const Formula *formula, const SizeSetting *settings) {
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < formula->size_count; i++)
        g_string_append_printf(text, "size %s = %" PRId64 ";", formula->sizes[i].name,
                               formula->sizes[i].value);
    g_string_append(text, formula->canonical);
    g_autoptr(Formula) again = formula_parse(text->str, settings, NULL);
    if (!again || strcmp(again->canonical, formula->canonical) != 0 ||
        again->array_count != formula->array_count)
        abort();
}

static void check_loads(const Formula *formula) {
    Points points = {.formula = formula};
    formula_symbols(formula, points.symbols);
    double work = 0;
    for (int i = 0; i < formula->array_count; i++) {
        const FormulaArray *array = &formula->arrays[i];
        const Nest *nest = &array->nest;
        double terms = (double)points_count(&points, &nest->domain);
        work +=
            (double)points_count(&points, &array->value->shape) *
            (terms * (nest->body ? nest->body->size : 1) + (nest->finish ? nest->finish->size : 0));
    }
    if (work < 1e5)
        points_compute(&points);
}

static void check(const char *text, const SizeSetting *settings) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Formula) formula = formula_parse(text, settings, &error);
    if (formula ? error != NULL : !error || !g_ascii_isdigit(error->message[0]))
        abort();
    if (!formula)
        return;
    formula_has_jumps(formula);
    check_canonical(formula, settings);
    check_loads(formula);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    check(text, NULL);
    check(text, FREE);
    return 0;
}
