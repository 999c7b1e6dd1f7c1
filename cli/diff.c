/* What diff prints. */
#include "base/metrics.h"
#include "cli/command.h"

#include <string.h>

static const double NOTABLE_DRIFT = 1.02;

/* One value if the sides agree or one is missing, else both. */
static char *spell_change(const json_t *side_a, const json_t *side_b, const char *member) {
    const json_t *a = json_object_get(side_a, member), *b = json_object_get(side_b, member);
    g_autofree char *before = table_cell(a ? a : b, CELL_TEXT);
    g_autofree char *after = table_cell(b, CELL_TEXT);
    return a && b && !json_equal(a, b) ? g_strdup_printf("%s>%s", before, after) : g_strdup(before);
}

static char *spell_schedules(const json_t *a, const json_t *b) {
    if (!json_is_object(a) || !json_is_object(b))
        return g_strdup(json_is_object(a) ? "only in A" : "only in B");
    if (!row_same(a, b, "template"))
        return spell_change(a, b, "template");
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *value, *before = json_object_get(a, "knobs"), *after = json_object_get(b, "knobs");
    json_object_foreach(after, name, value) {
        g_autofree char *change = spell_change(before, after, name);
        if (!row_same(before, after, name))
            g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name, change);
    }
    return g_string_free(text->len ? text : g_string_append(text, "the same"), FALSE);
}

static json_t *spell_metrics(const json_t *a, const json_t *b) {
    g_autofree char *before = row_spell_metrics(a), *after = row_spell_metrics(b);
    return before && after ? json_sprintf("%s > %s", before, after) : text_or_null(before ?: after);
}

/* Two standard errors, in per cent. */
static double margin(const json_t *row) {
    return 100 * expm1(2 * row_number(row, "noise"));
}

static json_t *spell_verdict(const json_t *row) {
    bool by_times = g_strcmp0(row_text(row, "basis"), "times") == 0;
    if (!row_text(row, "verdict"))
        return json_null();
    return json_sprintf("%s%s", row_text(row, "verdict"), by_times ? "*" : "");
}

static json_t *flatten(const json_t *row) {
    const json_t *a = json_object_get(row, "a"), *b = json_object_get(row, "b");
    g_autofree char *target = spell_change(a, b, "target");
    g_autofree char *threads = spell_change(a, b, "threads");
    g_autofree char *schedule = spell_schedules(a, b);
    return json_pack("{sO ss ss sO? sO? sO so so sb so ss}", "workload",
                     json_object_get(row, "workload"), "target", target, "threads", threads, "a",
                     json_object_get(a, "seconds"), "b", json_object_get(b, "seconds"), "ratio",
                     json_object_get(row, "ratio"), "margin",
                     number_or_null(margin(row) > 0 ? margin(row) / 100 : NAN), "verdict",
                     spell_verdict(row), "busy", row_flag(a, "busy") || row_flag(b, "busy"),
                     "metrics", spell_metrics(a, b), "schedule", schedule);
}

static void print_total(const json_t *answer) {
    long long compared = row_integer(answer, "compared"), faster = row_integer(answer, "faster");
    long long slower = row_integer(answer, "slower");
    double drift = row_number(answer, "drift");
    text_print(
        "B has %.2fx the speed of A (geometric mean of %lld): %lld faster, %lld slower, %lld "
        "the same or within noise.",
        row_number(answer, "ratio"), compared, faster, slower, compared - faster - slower);
    if (margin(answer) > 0)
        text_print("In all, that is %s the noise of %.1f%%.",
                   strcmp(row_text(answer, "verdict"), "within noise") == 0 ? "within" : "beyond",
                   margin(answer));
    if (fabs(log(drift)) > log(NOTABLE_DRIFT))
        text_print(
            "The machine itself ran at %.2fx for B. That shows in the times, and is left out "
            "of B's speed, which compares speed-ups over the default.",
            drift);
    if (row_integer(answer, "unpaired"))
        text_print("* These share no default, so their times are compared, with any drift of the "
                   "machine.");
}

void print_diff(const json_t *answer) {
    const json_t *pairs = json_object_get(answer, "rows");
    g_autoptr(json_t) rows = json_array();
    bool incomparable = false;
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        json_array_append_new(rows, flatten(pair));
        incomparable |= json_is_object(json_object_get(pair, "a")) &&
                        json_is_object(json_object_get(pair, "b")) && !row_text(pair, "basis");
    }
    table_print_filled(rows, (const Column[]){{"workload", "workload", CELL_TEXT},
                                              {"target", "target", CELL_TEXT},
                                              {"threads", "threads", CELL_TEXT},
                                              {"a", "A", CELL_SECONDS},
                                              {"b", "B", CELL_SECONDS},
                                              {"ratio", "B's speed", CELL_RATIO},
                                              {"margin", "noise", CELL_SHARE},
                                              {"verdict", "verdict", CELL_TEXT},
                                              {"busy", "note", CELL_MARKS},
                                              {"metrics", "metrics", CELL_TEXT},
                                              {"schedule", "schedule", CELL_TEXT},
                                              {0}});
    putchar('\n');
    if (row_integer(answer, "compared"))
        print_total(answer);
    else if (!incomparable)
        text_print("The two have no workload in common.");
    if (incomparable)
        text_print(
            "Rows with no verdict share no default, and time may not be what they were tuned "
            "for: compare their metrics.");
}
