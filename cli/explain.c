/* What explain prints. */
#include "cli/command.h"

/* A schedule of the winner's template shows only the knobs in which it differs. */
static void add_schedule(json_t *rows, const char *role, const json_t *schedule,
                         const json_t *winner) {
    if (!json_is_object(schedule))
        return;
    json_t *row = json_deep_copy(schedule);
    json_t *knobs = json_object_get(row, "knobs");
    json_object_set_new(row, "role", json_string(role));
    json_array_append_new(rows, row);
    if (schedule == winner || !json_is_object(knobs) || !row_same(row, winner, "template"))
        return;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(winner, "knobs"), name, value) {
        if (json_equal(value, json_object_get(knobs, name)))
            json_object_del(knobs, name);
    }
    if (!json_object_size(knobs))
        json_object_set_new(row, "knobs", json_string("the same"));
}

static void print_schedules(const json_t *answer) {
    const json_t *winner = json_object_get(answer, "winner");
    const json_t *runners_up = json_object_get(answer, "runners_up");
    g_autoptr(json_t) rows = json_array();
    add_schedule(rows, "winner", winner, winner);
    add_schedule(rows, "default", json_object_get(answer, "default"), winner);
    for (size_t i = 0; i < json_array_size(runners_up); i++)
        add_schedule(rows, "runner-up", json_array_get(runners_up, i), winner);
    table_print_filled(rows, (const Column[]){{"role", "", CELL_TEXT},
                                              {"seconds", "time", CELL_SECONDS},
                                              {"gflops", "GFLOP/s", CELL_NUMBER},
                                              {"speedup", "speed-up", CELL_RATIO},
                                              {"busy", "note", CELL_MARKS},
                                              {"template", "template", CELL_TEXT},
                                              {"metrics", "metrics", CELL_METRICS},
                                              {"knobs", "knobs, where they differ", CELL_TEXT},
                                              {0}});
    if (json_array_size(runners_up) && json_is_object(json_object_get(answer, "default")))
        text_print(
            "The runners-up have their times from the search, which are noisier than the race's.");
}

static void print_peak(const json_t *peak, const json_t *winner) {
    double share = row_number(peak, "share"), gflops = row_number(peak, "gflops");
    double memory = row_number(peak, "memory_gflops");
    if (isnan(share))
        return;
    putchar('\n');
    text_print("The winner reaches %.1f%% of the machine's peak of %.1f GFLOP/s.", 100 * share,
               gflops);
    if (row_flag(peak, "busy"))
        text_print("The peak was timed on a busy machine, and may be too low.");
    if (gflops > row_number(peak, "probe_gflops"))
        text_print(
            "That peak is the fastest winner's speed, which passed the probe's %.1f GFLOP/s.",
            row_number(peak, "probe_gflops"));
    if (share > 1 && !row_flag(winner, "busy"))
        text_print("It does less arithmetic than is counted, or on narrower numbers.");
    if (memory < gflops)
        text_print("At %.1f FLOP a byte, operands that come from memory allow %.1f GFLOP/s%s.",
                   row_number(peak, "flops_per_byte"), memory,
                   row_number(winner, "gflops") > memory ? "; the winner's were in a cache" : "");
}

static json_t *spell_values(const json_t *values) {
    enum { MOST_VALUES = 12 };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(values), MOST_VALUES); i++) {
        const json_t *value = json_array_get(values, i);
        g_autofree char *cell = table_cell(json_object_get(value, "value"), CELL_TEXT);
        g_string_append_printf(text, "%s%s: %.0f%%", i ? "  " : "", cell,
                               100 * row_number(value, "best"));
    }
    if (json_array_size(values) > MOST_VALUES)
        g_string_append_printf(text, "  and %zu more", json_array_size(values) - MOST_VALUES);
    return json_string(text->str);
}

static void print_knobs(const json_t *knobs) {
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < json_array_size(knobs); i++) {
        const json_t *values = json_object_get(json_array_get(knobs, i), "values");
        if (json_array_size(values) < 2)
            continue; /* nothing is known of a knob that never varied */
        json_t *row = json_copy(json_array_get(knobs, i));
        json_object_set_new(row, "values", spell_values(values));
        json_array_append_new(rows, row);
    }
    if (!json_array_size(rows))
        return;
    putchar('\n');
    table_print(rows, (const Column[]){{"knob", "knob", CELL_TEXT},
                                       {"importance", "explains", CELL_SHARE},
                                       {"winner", "winner", CELL_TEXT},
                                       {"values", "best speed with each value", CELL_TEXT},
                                       {0}});
}

static void print_loops(const char *loops) {
    if (loops)
        printf("\nThe winner's loops:\n\n%s%s", loops, g_str_has_suffix(loops, "\n") ? "" : "\n");
}

static void print_heading(const json_t *answer) {
    g_autofree char *by =
        row_integer(answer, "threads")
            ? g_strdup_printf("threads %lld", row_integer(answer, "threads"))
            : g_strconcat("measured by ",
                          g_strcmp0(row_text(answer, "source"), "tvm") ? "Kernel Tuner" : "TVM",
                          NULL);
    text_print("%s", row_text(answer, "workload"));
    text_print("target %s, %s, trials %lld", row_text(answer, "target"), by,
               row_integer(answer, "trials"));
    if (row_flag(answer, "stale"))
        text_print("stale: its %s has changed; `hone tune` measures it again first",
                   row_text(answer, "changed"));
    if (row_flag(answer, "busy"))
        text_print("busy: other programs took the cores during its race; `hone tune` measures it "
                   "again first");
    putchar('\n');
}

void print_explain(const json_t *answers) {
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        fputs(i ? "\n\n" : "", stdout);
        print_heading(answer);
        print_schedules(answer);
        print_peak(json_object_get(answer, "peak"), json_object_get(answer, "winner"));
        print_loops(row_text(answer, "loops"));
        print_knobs(json_object_get(answer, "knobs"));
    }
}
