/* Formulas as workloads, and their spelling. */
#include "schedules/nest/operator.h"

#include <string.h>

#define OPENING "nest {"

static char *statements(const Workload *workload) {
    const char *inside = workload->op->name + strlen(OPENING);
    return g_strndup(inside, strlen(inside) - 1);
}

bool nest_workload(const Formula *formula, Workload *workload, GError **error) {
    g_autofree char *name = g_strconcat(OPENING, formula->canonical, "}", NULL);
    NestDefinition definition = {.name = name,
                                 .size_count = formula->size_count,
                                 .least_size = -MAX_DIM,
                                 .statements = statements};
    for (int i = 0; i < formula->size_count; i++)
        definition.keys[i] = definition.size_names[i] = formula->sizes[i].name;
    *workload = workload_new(nest_operator(&definition));
    for (int i = 0; i < formula->size_count; i++)
        workload->size[i] = formula->sizes[i].value;
    return workload_check(workload, error);
}

/* The names stay in the pairs. */
static bool read_settings(char **pairs, SizeSetting *settings, GError **error) {
    for (int count = 0; *pairs; pairs++, count++) {
        if (count == MAX_FORMULA_SIZES)
            return fail(error, HONE_INPUT, "a nest has at most %d sizes", MAX_FORMULA_SIZES);
        char *equals = strchr(*pairs, '=');
        if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*=", *pairs, 0, 0) ||
            !g_ascii_string_to_signed(equals + 1, 10, -MAX_DIM, MAX_DIM, &settings[count].value,
                                      NULL))
            return fail(error, HONE_INPUT, "'%s' is not a size; write it as NAME=NUMBER", *pairs);
        *equals = '\0';
        settings[count].name = *pairs;
    }
    return true;
}

bool nest_parse(const char *text, Workload *workload, GError **error) {
    const char *open = text + strspn(text, " \t"), *close = strrchr(text, '}');
    if (*open != '{' || !close)
        return fail(error, HONE_INPUT,
                    "a nest has its statements in braces, as in: nest {input x f32[N]; output y = "
                    "sum[i < N](x[i])} N=4096");
    g_autofree char *inside = g_strndup(open + 1, close - open - 1);
    g_auto(GStrv) pairs = workload_split_pairs(close + 1);
    SizeSetting settings[MAX_FORMULA_SIZES + 1] = {0};
    if (!read_settings(pairs, settings, error))
        return false;
    g_autoptr(Formula) formula = nest_parse_statements(inside, settings, error);
    return formula && nest_workload(formula, workload, error);
}
