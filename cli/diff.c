/* What diff prints. */
#include "cli/command.h"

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

static json_t *flatten(const json_t *row) {
    const json_t *a = json_object_get(row, "a"), *b = json_object_get(row, "b");
    g_autofree char *target = spell_change(a, b, "target");
    g_autofree char *threads = spell_change(a, b, "threads");
    g_autofree char *schedule = spell_schedules(a, b);
    return json_pack("{sO ss ss sO? sO? sO ss}", "workload", json_object_get(row, "workload"),
                     "target", target, "threads", threads, "a", json_object_get(a, "seconds"), "b",
                     json_object_get(b, "seconds"), "ratio", json_object_get(row, "ratio"),
                     "schedule", schedule);
}

void print_diff(const json_t *answer) {
    const json_t *pairs = json_object_get(answer, "rows");
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < json_array_size(pairs); i++)
        json_array_append_new(rows, flatten(json_array_get(pairs, i)));
    table_print(rows, (const Column[]){{"workload", "workload", CELL_TEXT},
                                       {"target", "target", CELL_TEXT},
                                       {"threads", "threads", CELL_TEXT},
                                       {"a", "A", CELL_SECONDS},
                                       {"b", "B", CELL_SECONDS},
                                       {"ratio", "B's speed", CELL_RATIO},
                                       {"schedule", "schedule", CELL_TEXT},
                                       {0}});
    int compared, faster, slower;
    double ratio;
    if (json_unpack((json_t *)answer, "{si si si sF}", "compared", &compared, "faster", &faster,
                    "slower", &slower, "ratio", &ratio) != 0)
        puts("\nThe two have no workload in common.");
    else
        printf("\nB has %.2fx the speed of A (geometric mean of %d): %d faster, %d slower, %d "
               "within 2%%.\n",
               ratio, compared, faster, slower, compared - faster - slower);
}
