/* What tune, tasks and target print. */
#include "cli/command.h"

/* Both start with the target, which is shown only when there are several. */
static const Column TASKS[] = {
    {"target", "target", CELL_TEXT},     {"workload", "workload", CELL_TEXT},
    {"threads", "threads", CELL_COUNT},  {"template", "template", CELL_TEXT},
    {"seconds", "time", CELL_SECONDS},   {"gflops", "GFLOP/s", CELL_NUMBER},
    {"speedup", "speed-up", CELL_RATIO}, {"trials", "trials", CELL_COUNT},
    {"busy", "note", CELL_MARKS},        {0},
};

static const Column INPUTS[] = {
    {"target", "target", CELL_TEXT},          {"input", "input", CELL_TEXT},
    {"threads", "threads", CELL_COUNT},       {"default_seconds", "before", CELL_SECONDS},
    {"tuned_seconds", "after", CELL_SECONDS}, {"speedup", "speed-up", CELL_RATIO},
    {"measured", "measured", CELL_TEXT},      {0},
};

static void print_plan(const json_t *input) {
    if (g_strcmp0(row_text(input, "plan"), "rounded") != 0)
        return;
    g_autofree char *name = table_cell(json_object_get(input, "input"), CELL_TEXT);
    g_autofree char *error = table_cell(json_object_get(input, "error"), CELL_ERROR);
    printf("%s, --threads %lld: the greatest error is %s", name, row_integer(input, "threads"),
           error);
    if (!isnan(row_number(input, "top1")))
        printf(", and %.1f%% of the top scores stay", 100 * row_number(input, "top1"));
    puts("; `hone compile --max-error` ships it\n");
}

static const Column FAILURES[] = {{"count", "failed", CELL_COUNT},
                                  {"status", "status", CELL_TEXT},
                                  {"message", "for example", CELL_TEXT},
                                  {0}};

static const Column TRIED[] = {
    {"knobs", "tried", CELL_TEXT},       {"status", "status", CELL_TEXT},
    {"seconds", "time", CELL_SECONDS},   {"speedup", "speed-up", CELL_RATIO},
    {"workload", "workload", CELL_TEXT}, {0}};

/* A command's result is its setting, since there is nothing to compile. */
static void print_command(const json_t *task) {
    static const char *const LINES[][2] = {
        {"default_metrics", "default"}, {"metrics", "best"}, {"knobs", "setting"}};
    if (!json_is_object(json_object_get(task, "metrics")))
        return;
    printf("%s, by %s\n", row_text(task, "workload"), row_text(task, "objective"));
    for (size_t i = 0; i < G_N_ELEMENTS(LINES); i++) {
        g_autofree char *cell = table_cell(json_object_get(task, LINES[i][0]), CELL_TEXT);
        printf("  %-9s%s\n", LINES[i][1], cell);
    }
    putchar('\n');
}

static void print_section(const json_t *rows, const Column *columns) {
    if (!json_array_size(rows))
        return;
    table_print(rows, columns);
    putchar('\n');
}

void print_tune(const json_t *summary) {
    const json_t *tasks = json_object_get(summary, "tasks");
    const json_t *last = json_array_get(tasks, json_array_size(tasks) - 1);
    bool one_target = row_same(summary, last, "target");
    print_section(tasks, TASKS + one_target);
    print_section(json_object_get(summary, "inputs"), INPUTS + one_target);
    for (size_t i = 0; i < json_array_size(json_object_get(summary, "inputs")); i++)
        print_plan(json_array_get(json_object_get(summary, "inputs"), i));
    for (size_t i = 0; i < json_array_size(tasks); i++)
        print_command(json_array_get(tasks, i));
    print_section(json_object_get(summary, "tried"), TRIED);
    print_section(json_object_get(summary, "failures"), FAILURES);
    printf("Job %lld %s: %lld trials in %.1f s\n", row_integer(summary, "job"),
           row_text(summary, "status"), row_integer(summary, "trials"),
           row_number(summary, "seconds"));
}

void print_tasks(const json_t *tasks) {
    table_print(tasks, (const Column[]){{"workload", "workload", CELL_TEXT},
                                        {"count", "count", CELL_COUNT},
                                        {"flops", "FLOP each", CELL_COUNT},
                                        {"share", "share", CELL_SHARE},
                                        {0}});
}

static void print_targets(const json_t *targets) {
    g_autoptr(json_t) rows = json_deep_copy(targets);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        json_object_set(row, "device", json_object_get(row, "cpu"));
    }
    table_print(rows, (const Column[]){{"select", "--target", CELL_TEXT},
                                       {"name", "in the records", CELL_TEXT},
                                       {"device", "hardware", CELL_TEXT},
                                       {"driver", "driver", CELL_TEXT},
                                       {0}});
}

void print_target(const json_t *target) {
    if (json_is_array(target)) {
        print_targets(target);
        return;
    }
    int width = json_object_get(target, "driver") ? 15 : 10;
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)target, name, value) {
        g_autofree char *cell = table_cell(value, CELL_COUNT);
        printf("%-*s%s\n", width, name, cell);
    }
}
