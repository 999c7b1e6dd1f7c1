/* A command parses, calls the library and prints. Its options come from hone_commands. */
#pragma once

#include "cli/console.h"
#include "cli/table.h"
#include "cli/text.h"

#include <stdio.h>

typedef struct {
    hone *h;
    const json_t *command;      /* its entry of commands_list */
    const hone_option *options; /* those given, and then the arguments */
    bool json;                  /* every command takes --json */
    Console *console;
} Invocation;

typedef hone_status Call(hone *h, const hone_option *options, char **json);

/* Most commands are a call, and a way to print its answer for people. */
typedef void Print(const json_t *answer);
Print print_tune, print_compile, print_run, print_check, print_bench, print_tasks, print_explain,
    print_diff, print_report, print_import, print_prune, print_replay, print_target, print_worker;

/* These stream, or have formats of their own. A failure is reported with hone_error, unless that is
 * empty because the command has said why itself. */
typedef hone_status Run(const Invocation *invocation);
Run run_best, run_trials, run_plans, run_jobs, run_export, run_pool, run_manual, run_completion;

/* `print` is NULL for a call whose answer matters only under --json. */
hone_status call_and_print(const Invocation *invocation, Call *call, Print *print);

/* Prints text, or under --json an object that holds it as "text". */
void print_document(const Invocation *invocation, const char *text);

/* The commands of hone_commands, or only the one with this name. Each has the `options` that take
 * dashes, ending with --json and --help, and the name of its positional option as `argument`. */
json_t *commands_list(const char *name);

void print_overview(FILE *stream);
void print_help(const json_t *command);

/* As in "-o, --output DIR". */
char *spell_option(const json_t *option);
