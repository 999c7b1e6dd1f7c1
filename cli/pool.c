/* The pool and worker commands. */
#include "cli/command.h"

#include <string.h>

static const Column WORKERS[] = {
    {"name", "worker", CELL_TEXT},       {"target", "target", CELL_TEXT},
    {"cores", "cores", CELL_COUNT},      {"version", "version", CELL_TEXT},
    {"state", "state", CELL_TEXT},       {"batches", "batches", CELL_COUNT},
    {"workload", "workload", CELL_TEXT}, {0},
};

static const Column TARGETS[] = {{"name", "target", CELL_TEXT},
                                 {"workers", "workers", CELL_COUNT},
                                 {"cores", "cores", CELL_COUNT},
                                 {"cpu", "processor", CELL_TEXT},
                                 {0}};

static const Column QUEUES[] = {{"target", "queue", CELL_TEXT},
                                {"version", "version", CELL_TEXT},
                                {"waiting", "waiting", CELL_COUNT},
                                {"running", "running", CELL_COUNT},
                                {0}};

static void print_files(const json_t *answer) {
    g_autofree char *folder = g_shell_quote(row_text(answer, "folder"));
    printf("Wrote a pool that listens on %s. Next:\n"
           "  nats-server -c %s/server.conf\n"
           "  hone worker --pool %s/worker.json    # on each machine that measures\n"
           "  hone tune INPUT --pool %s/tuner.json\n",
           row_text(answer, "listen"), folder, folder, folder);
}

static void print_status(const json_t *answer) {
    static const struct {
        const char *field;
        const Column *columns;
    } SECTIONS[] = {{"workers", WORKERS}, {"targets", TARGETS}, {"queues", QUEUES}};
    size_t workers = json_array_size(json_object_get(answer, "workers"));
    printf("The pool at %s has %zu worker%s; this is hone %s\n", row_text(answer, "server"),
           workers, workers == 1 ? "" : "s", row_text(answer, "version"));
    for (size_t i = 0; i < G_N_ELEMENTS(SECTIONS); i++) {
        const json_t *rows = json_object_get(answer, SECTIONS[i].field);
        if (!json_array_size(rows))
            continue;
        putchar('\n');
        table_print(rows, SECTIONS[i].columns);
    }
}

static const struct {
    const char *name, *argument;
    Call *call;
    Print *print;
} ACTIONS[] = {{"init", "folder", hone_pool_init, print_files},
               {"status", "pool", hone_pool_status, print_status}};

/* The first argument is the action, which gives the second its name. */
hone_status run_pool(const Invocation *invocation) {
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(hone_option));
    const hone_option *word = invocation->options;
    for (; strcmp(word->name, "action") != 0; word++)
        g_array_append_vals(options, word, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(ACTIONS); i++) {
        if (strcmp(word->value, ACTIONS[i].name) != 0)
            continue;
        if (word[1].name)
            g_array_append_vals(options, &(hone_option){ACTIONS[i].argument, word[1].value}, 1);
        Invocation action = *invocation;
        action.options = (const hone_option *)options->data;
        return call_and_print(&action, ACTIONS[i].call, ACTIONS[i].print);
    }
    fprintf(stderr, "hone: a pool has the actions init and status, not '%s'\n", word->value);
    return HONE_USAGE;
}

void print_worker(const json_t *summary) {
    printf("Left the pool after %lld batches in %.1f s\n", row_integer(summary, "batches"),
           row_number(summary, "seconds"));
}
