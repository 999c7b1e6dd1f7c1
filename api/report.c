/* The calls that report/ answers. */
#include "report/report.h"
#include "api/output.h"
#include "api/records.h"
#include "report/marks.h"

static json_t *explain(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    if (!selection_open(h, options, SELECT_EXISTING, &selection, error))
        return NULL;
    g_autoptr(json_t) bests = selection_bests(&selection, error);
    if (bests && !json_array_size(bests))
        return fail_null(error, HONE_INPUT,
                         "%s has no winner for that; `hone best` lists those it has, and "
                         "`hone tune` finds more",
                         option_db_path(options));
    mark_stale(&selection, bests);
    g_autoptr(json_t) answers = bests ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(bests); i++) {
        json_t *answer = explain_best(&selection, json_array_get(bests, i), error);
        if (!answer)
            return NULL;
        json_array_append_new(answers, answer);
    }
    return g_steal_pointer(&answers);
}

hone_status hone_explain(hone *h, const hone_option *options, char **json) {
    return handle_call(h, explain, "explain", options, json);
}

static json_t *diff(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    g_autofree const char **sides = option_list(options, "side");
    if (g_strv_length((char **)sides) != 2)
        return fail_null(error, HONE_USAGE, "name two jobs, targets or files to compare");
    bool files = diff_side_is_file(sides[0]) && diff_side_is_file(sides[1]);
    return selection_open(h, options, files ? SELECT_QUIETLY : SELECT_ANY, &selection, error)
               ? diff_sides(&selection, sides, error)
               : NULL;
}

hone_status hone_diff(hone *h, const hone_option *options, char **json) {
    return handle_call(h, diff, "diff", options, json);
}

static json_t *report(hone *h, const hone_option *options, GError **error) {
    g_auto(Selection) selection = {0};
    const char *path = option_text(options, "output");
    if (!selection_open(h, options, SELECT_EXISTING, &selection, error))
        return NULL;
    g_autoptr(GString) html = g_string_new(NULL);
    g_autoptr(json_t) counts = page_write(&selection, option_db_path(options), html, error);
    Output output;
    if (!counts || !output_open(&output, path, options, selection.inputs, error))
        return NULL;
    fputs(html->str, output.file);
    if (!output_close(&output, true, error))
        return NULL;
    json_t *answer = json_pack("{so}", "output", text_or_null(path));
    json_object_update(answer, counts);
    return answer;
}

hone_status hone_report(hone *h, const hone_option *options, char **json) {
    return handle_call(h, report, "report", options, json);
}
