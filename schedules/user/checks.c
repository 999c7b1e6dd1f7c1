#include "schedules/user/checks.h"

#include <string.h>

/* The first that a parameter mentions decides. Signedness is the user's business. */
static const struct {
    const char *pattern;
    int size;
    bool is_float;
} C_TYPES[] = {
    {"\\b(_Complex|complex|struct|long double|__attribute__)\\b|[<&]", 0, false},
    {"\\bfloat\\b", 4, true},
    {"\\bdouble\\b", 8, true},
    {"\\b(u?short|u?int16_t)\\b", 2, false},
    {"\\b(u?long|u?int64_t|size_t)\\b", 8, false},
    {"\\b(u?int|u?int32_t)\\b", 4, false},
};

/* The parameters of the function's only definition, or NULL. */
static char **find_parameters(const Unit *unit, const char *name) {
    const char *colon = strrchr(name, ':');
    g_autofree char *pattern = g_strdup_printf("\\b%s\\s*\\(([^(){};]*)\\)\\s*(noexcept\\s*)?\\{",
                                               colon ? colon + 1 : name);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!regex || !g_regex_match(regex, unit->code->str, 0, &match))
        return NULL;
    g_autofree char *list = g_match_info_fetch(match, 1);
    return g_match_info_next(match, NULL) ? NULL : g_strsplit(list, ",", -1);
}

static bool agrees(const char *parameter, const Argument *argument) {
    const DTypeInfo *type = dtype_info(argument->operand.tensor.dtype);
    bool is_float = type->kind == KIND_FLOAT && type->size > 2;
    for (size_t i = 0; i < G_N_ELEMENTS(C_TYPES); i++) {
        if (!g_regex_match_simple(C_TYPES[i].pattern, parameter, G_REGEX_RAW, 0))
            continue;
        if (C_TYPES[i].size == 0)
            return true;
        bool is_array = strpbrk(parameter, "*[") != NULL;
        return is_array != argument->by_value && C_TYPES[i].is_float == is_float &&
               (C_TYPES[i].size == type->size || argument->by_value);
    }
    return true;
}

/* The declared argument that has the parameter's name, or -1. */
static int namesake(const Declaration *declaration, const char *parameter) {
    for (int i = 0; i < declaration->argument_count; i++) {
        g_autofree char *pattern =
            g_strdup_printf("\\b%s\\s*(\\[|$)", declaration->arguments[i].operand.name);
        if (g_regex_match_simple(pattern, parameter, G_REGEX_RAW, 0))
            return i;
    }
    return -1;
}

/* The compiler cannot do this: arrays pass as void pointers, and a kernel that read doubles as
 * floats would agree with itself. What cannot be made out, such as a type behind a macro, passes.
 */
static bool check_signature(const Declaration *declaration, const Unit *unit, const Callee *callee,
                            GError **error) {
    g_auto(GStrv) parameters = callee->name ? find_parameters(unit, callee->name) : NULL;
    if (!parameters || (int)g_strv_length(parameters) != declaration->argument_count)
        return true;
    for (int i = 0; i < declaration->argument_count; i++) {
        const Argument *argument = &declaration->arguments[i];
        const char *parameter = g_strstrip(g_strdelimit(parameters[i], "\n", ' '));
        int named = namesake(declaration, parameter);
        bool misplaced =
            named >= 0 && named != i && namesake(declaration, parameters[named]) != named;
        if (misplaced || !agrees(parameter, argument))
            return fail_at(
                argument->origin, error,
                "'%s' does not match parameter %d of %s, '%s'; arguments are passed in the "
                "order declared",
                argument->origin->text, i + 1, callee->name, parameter);
    }
    return true;
}

/* A plain #define would override every setting that hone tries, and all would time alike. */
static bool check_macros(const Declaration *declaration, const Unit *unit, GError **error) {
    for (guint i = 0; i < unit->macros->len; i++) {
        const Directive *macro = unit->macros->pdata[i];
        if (declaration_find_size(declaration, macro->text) >= 0 ||
            space_find_knob(declaration->space, macro->text) >= 0)
            return fail_at(macro, error,
                           "hone defines %s; put this #define between #ifndef %s and #endif",
                           macro->text, macro->text);
    }
    return true;
}

static bool check_outputs(const Declaration *declaration, GError **error) {
    for (int i = 0; i < declaration->argument_count; i++)
        if (declaration->arguments[i].operand.role != ROLE_INPUT)
            return true;
    return fail_at(declaration->kernel.origin, error,
                   "%s has no output to check; declare one like: #pragma hone output y f32[N]",
                   declaration->kernel.name);
}

bool check_against_code(const Declaration *declaration, const Unit *unit, const GPtrArray *further,
                        const char *path, GError **error) {
    if (!declaration->kernel.name)
        return fail(error, HONE_INPUT,
                    "%s:1: name the function to tune with a line #pragma hone kernel FUNCTION",
                    path);
    for (guint i = 0; i < further->len; i++)
        if (!check_macros(declaration, further->pdata[i], error))
            return false;
    return check_outputs(declaration, error) && check_macros(declaration, unit, error) &&
           check_signature(declaration, unit, &declaration->kernel, error) &&
           check_signature(declaration, unit, &declaration->reference, error) &&
           check_signature(declaration, unit, &declaration->setup, error);
}
