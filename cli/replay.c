/* What replay prints. */
#include "cli/command.h"

static void print_progress(const json_t *shares) {
    g_autoptr(json_t) rows = json_array();
    size_t count = json_array_size(shares);
    for (size_t mark = 25;; mark *= 2) {
        size_t trials = MIN(mark, count);
        json_array_append_new(rows, json_pack("{s:i, s:O}", "trials", (int)trials, "share",
                                              json_array_get(shares, trials - 1)));
        if (trials == count)
            break;
    }
    table_print(rows, (const Column[]){{"trials", "trials", CELL_COUNT},
                                       {"share", "share of the optimum's speed", CELL_SHARE},
                                       {0}});
}

void print_replay(const json_t *answer) {
    printf("%s search: %lld trials of %lld points, %lld failed\n", row_text(answer, "search"),
           row_integer(answer, "trials"), row_integer(answer, "points"),
           row_integer(answer, "failures"));
    const json_t *best = json_object_get(answer, "best");
    if (!json_is_object(best))
        return;
    g_autofree char *knobs = table_cell(json_object_get(best, "knobs"), CELL_TEXT);
    g_autofree char *column = table_cell(json_object_get(answer, "column"), CELL_TEXT);
    printf("best: row %lld, %s %g (optimum %g), %s\n\n", row_integer(best, "row"), column,
           row_number(best, "time"), row_number(answer, "optimum"), knobs);
    print_progress(json_object_get(answer, "shares"));
}
