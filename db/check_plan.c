#include "db/check_plan.h"

#include <string.h>

static bool check_word(const json_t *line, const char *member, const char *const words[4],
                       GError **error) {
    return g_strv_contains(words, row_text(line, member)) ||
           fail(error, HONE_INPUT, "a plan's \"%s\" must be %s, %s or %s", member, words[0],
                words[1], words[2]);
}

static bool check_kernel(Checker *checker, const json_t *kernel, json_int_t threads,
                         GError **error) {
    /* Only these mean in a kernel what they do in a line; its `source`, for one, does not. */
    g_autoptr(json_t) members =
        json_pack("{sO? sO?}", "workload", json_object_get(kernel, "workload"), "threads",
                  json_object_get(kernel, "threads"));
    if (!check_members(members, (const char *[]){"workload", NULL}, error))
        return false;
    if (row_integer(kernel, "threads") > threads)
        return fail(error, HONE_INPUT, "it has more \"threads\" than the plan");
    const char *workload = row_text(kernel, "workload");
    const json_t *loser = json_object_get(kernel, "instead_of");
    return check_plain_schedule(checker, workload, kernel, error) &&
           (!loser || json_is_null(loser) || check_plain_schedule(checker, workload, loser, error));
}

static bool check_kernels(Checker *checker, const json_t *line, GError **error) {
    const json_t *kernels = json_object_get(json_object_get(line, "plan"), "kernels");
    if (!json_is_array(kernels))
        return fail(error, HONE_INPUT, "a plan's \"kernels\" must be a list");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (!check_kernel(checker, json_array_get(kernels, i), row_integer(line, "threads"), error))
            return fail_within(error, "kernel %zu of the plan: ", i + 1);
    return true;
}

static bool is_rows(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool is_format(const json_t *value) {
    return json_is_string(value) &&
           g_regex_match_simple("\\A\\w{1,32}\\z", json_string_value(value), G_REGEX_RAW, 0);
}

static bool is_exact(const json_t *value) {
    return g_strcmp0(json_string_value(value), "exact") == 0;
}

/* A section may be absent, and with no `valid` may hold anything. */
static bool section_holds(const json_t *section, bool (*valid)(const json_t *value)) {
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)section, name, value) {
        if (valid && !valid(value))
            return false;
    }
    return !section || json_is_object(section);
}

static bool check_decisions(const json_t *decisions, GError **error) {
    static const struct {
        const char *name;
        bool (*valid)(const json_t *value);
        const char *expected;
    } SECTIONS[] = {
        {"chains", is_rows, "an object of whole numbers from 0"},
        {"precision", is_format, "an object of words"},
    };
    if (!section_holds(decisions, NULL))
        return fail(error, HONE_INPUT, "a plan's \"decisions\" must be an object");
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++)
        if (!section_holds(json_object_get(decisions, SECTIONS[i].name), SECTIONS[i].valid))
            return fail(error, HONE_INPUT, "a plan's \"%s\" must be %s", SECTIONS[i].name,
                        SECTIONS[i].expected);
    return true;
}

/* A plan that passed for exact would ship without --max-error. */
static bool check_rounding(const json_t *line, const json_t *decisions, GError **error) {
    if (strcmp(row_text(line, "kind"), "rounded") == 0)
        return row_text(line, "weights") ||
               fail(error, HONE_INPUT, "a rounded plan's \"weights\" is missing");
    return (section_holds(json_object_get(decisions, "precision"), is_exact) &&
            !row_text(line, "weights")) ||
           fail(error, HONE_INPUT,
                "only a plan whose \"kind\" is rounded has a \"precision\" or \"weights\"");
}

bool check_plan(Checker *checker, const json_t *line, GError **error) {
    const json_t *decisions = json_object_get(json_object_get(line, "plan"), "decisions");
    return check_word(line, "kind", (const char *[]){"untuned", "tuned", "rounded", NULL}, error) &&
           check_word(line, "status", (const char *[]){"won", "lost", "over_limit", NULL}, error) &&
           check_target(checker, line, error) && check_kernels(checker, line, error) &&
           check_decisions(decisions, error) && check_rounding(line, decisions, error);
}
