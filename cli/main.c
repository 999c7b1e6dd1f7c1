/* Finds the command, turns its arguments into library options and maps the outcome to an exit
 * status. */
#include "cli/command.h"

#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* getopt_long's code for the first option, if it has no letter. */
enum { FIRST_CODE = 256 };

static const struct {
    const char *name;
    Call *call;
    Print *print;
    Run *run;
} ACTIONS[] = {
    {"tune", hone_tune, print_tune, NULL},
    {"compile", hone_compile, print_compile, NULL},
    {"run", hone_run, print_run, NULL},
    {"check", hone_check, print_check, NULL},
    {"bench", hone_bench, print_bench, NULL},
    {"tasks", hone_tasks, print_tasks, NULL},
    {"explain", hone_explain, print_explain, NULL},
    {"diff", hone_diff, print_diff, NULL},
    {"report", hone_report, print_report, NULL},
    {"import", hone_import, print_import, NULL},
    {"prune", hone_prune, print_prune, NULL},
    {"replay", hone_replay, print_replay, NULL},
    {"target", hone_target, print_target, NULL},
    {"worker", hone_worker, print_worker, NULL},
    {"best", .run = run_best},
    {"trials", .run = run_trials},
    {"plans", .run = run_plans},
    {"jobs", .run = run_jobs},
    {"export", .run = run_export},
    {"pool", .run = run_pool},
    {"manual", .run = run_manual},
    {"completion", .run = run_completion},
};

void print_document(const Invocation *invocation, const char *text) {
    g_autoptr(json_t) document = json_pack("{s:s}", "text", text);
    g_autofree char *quoted = json_dumps(document, 0);
    puts(invocation->json ? quoted : text);
}

hone_status call_and_print(const Invocation *invocation, Call *call, Print *print) {
    g_autofree char *text = NULL;
    hone_status status = call(invocation->h, invocation->options, &text);
    console_clear(invocation->console);
    if (text && invocation->json) {
        puts(text);
    } else if (text && print) {
        g_autoptr(json_t) answer = json_loads(text, JSON_ALLOW_NUL, NULL);
        print(answer);
    }
    return status;
}

static struct option *getopt_table(const json_t *options, GString *letters) {
    struct option *table = g_new0(struct option, json_array_size(options) + 1);
    size_t index;
    const json_t *option;
    json_array_foreach(options, index, option) {
        const char *letter = row_text(option, "letter");
        int argument = row_text(option, "placeholder") ? required_argument : no_argument;
        table[index] = (struct option){row_text(option, "name"), argument, NULL,
                                       letter ? *letter : FIRST_CODE + (int)index};
        if (letter)
            g_string_append_printf(letters, argument == no_argument ? "%s" : "%s:", letter);
    }
    return table;
}

static int usage_error(const json_t *command) {
    const char *name = row_text(command, "name");
    fprintf(stderr, "Usage: hone %s [OPTION...] %s\nSee `hone %s --help`.\n", name,
            row_text(command, "usage"), name);
    return EXIT_USAGE;
}

/* Returns an exit status, or -1 if the command should run. */
static int parse(const json_t *command, int argc, char **argv, GArray *options, bool *json) {
    g_autoptr(GString) letters = g_string_new(NULL);
    g_autofree struct option *table = getopt_table(json_object_get(command, "options"), letters);
    for (int code; (code = getopt_long(argc, argv, letters->str, table, NULL)) != -1;) {
        const struct option *row = table;
        while (row->name && row->val != code)
            row++;
        if (!row->name)
            return usage_error(command);
        if (code == 'h') {
            print_help(command);
            return EXIT_SUCCESS;
        }
        if (strcmp(row->name, "json") == 0)
            *json = true;
        else
            g_array_append_vals(options, &(hone_option){row->name, optarg ? optarg : "1"}, 1);
    }
    bool too_few = argc - optind < row_integer(command, "least_arguments");
    if (too_few || argc - optind > row_integer(command, "most_arguments")) {
        fprintf(stderr, "hone: %s\n",
                too_few ? "an argument is missing"
                : strchr(argv[argc - 1], '=')
                    ? "too many arguments; a workload goes in quotes, as one argument"
                    : "too many arguments");
        return usage_error(command);
    }
    for (int i = optind; i < argc; i++)
        g_array_append_vals(options, &(hone_option){row_text(command, "argument"), argv[i]}, 1);
    return -1;
}

static hone_status act(const Invocation *invocation) {
    size_t i = 0;
    while (strcmp(ACTIONS[i].name, row_text(invocation->command, "name")) != 0)
        i++;
    return ACTIONS[i].run ? ACTIONS[i].run(invocation)
                          : call_and_print(invocation, ACTIONS[i].call, ACTIONS[i].print);
}

static hone *volatile interruptible;

static void interrupt(G_GNUC_UNUSED int number) {
    if (interruptible)
        hone_interrupt(interruptible);
}

/* The first signal asks the library to stop; a second one ends the process. */
static void catch_signals(hone *h) {
    interruptible = h;
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], NULL, &inherited);
        if (numbers[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* nohup asks to carry on */
            sigaction(numbers[i], &action, NULL);
    }
    /* Passing a file size limit should be a failed write with a message, as a full disk is. */
    signal(SIGXFSZ, SIG_IGN);
}

static int run(const json_t *command, const hone_option *options, bool json) {
    Console console;
    console_open(&console);
    Invocation invocation = {hone_new(), command, options, json, &console};
    hone_listen(invocation.h, console_listen, &console);
    hone_watch(invocation.h, console_watch, &console);
    catch_signals(invocation.h);
    hone_status status = act(&invocation);
    console_close(&console);
    g_autofree char *cause = text_clean(hone_error(invocation.h), "\n\t");
    if (status != HONE_OK && *cause)
        fprintf(stderr, "hone: %s\n", cause);
    interruptible = NULL;
    hone_free(invocation.h);
    if (status == HONE_INTERRUPTED)
        return EXIT_INTERRUPTED;
    return status == HONE_OK ? EXIT_SUCCESS : status == HONE_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (argc == 3 && strcmp(argv[1], "help") == 0)
        return dispatch(3, (char *[]){argv[0], argv[2], "--help", NULL});
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("hone %s\n", hone_version());
        return EXIT_SUCCESS;
    }
    g_autoptr(json_t) commands = commands_list(argv[1]);
    const json_t *command = json_array_get(commands, 0);
    if (!command) {
        fprintf(stderr, "hone: unknown command '%s'; see `hone --help`\n", argv[1]);
        return EXIT_USAGE;
    }
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(hone_option));
    bool json = false;
    argv[1] = "hone"; /* getopt_long starts its messages with this */
    int status = parse(command, argc - 1, argv + 1, options, &json);
    return status >= 0 ? status : run(command, (const hone_option *)options->data, json);
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        fputs("hone: cannot write to standard output\n", stderr);
        return EXIT_FAILURE;
    }
    return status;
}
