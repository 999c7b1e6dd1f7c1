/* The man page, written from the command table so that the two cannot disagree. */
#include "cli/command.h"

static const char OPENING[] =
    ".TH HONE 1 \"\" \"hone " HONE_VERSION "\"\n"
    ".SH NAME\nhone \\- tune tensor programs on this machine and compile them to C\n"
    ".SH SYNOPSIS\n.B hone\n.I COMMAND\n.RI [ OPTION ...]\n"
    ".SH DESCRIPTION\n"
    "hone searches for the fastest schedules of a model's or a workload's kernels, records every "
    "trial in an SQLite database, and compiles the best to a library that needs no runtime.\n"
    ".PP\nAn INPUT is a workload in quotes, a text file of workloads, or a model. Results go to "
    "standard output, and progress and notices to standard error.\n"
    ".SH COMMANDS\n";

static const char CLOSING[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B HONE_DB\nThe records, unless \\-\\-db names them. The default is hone.db.\n"
    ".TP\n.B HONE_CACHE\nThe build cache. The default is hone in the user's cache folder.\n"
    ".TP\n.B HONE_OPENCL_LIBRARY\nThe OpenCL library to load. The default is libOpenCL.so.1.\n"
    ".TP\n.B HONE_DEVICE\nThe device that a compiled folder runs on, as opencl:N.\n"
    ".TP\n.B HONE_ISA\nHolds this machine to a lesser instruction set, such as avx2.\n"
    ".TP\n.B CC\nThe C compiler that builds kernels. The default is cc.\n"
    ".TP\n.B CXX\nThe compiler for kernels in C++. The default is c++.\n"
    ".SH EXIT STATUS\n0 done, 1 failed, 2 wrong usage, 130 interrupted.\n"
    ".SH SEE ALSO\nThe full manual is installed in share/doc/hone.";

/* The zero-width character in front keeps a leading dot or quote from starting a request. */
static void append_line(GString *page, const char *text) {
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\\", "\\e", 0);
    g_string_replace(line, "-", "\\-", 0);
    g_string_replace(line, "'", "\\(aq", 0);
    g_string_replace(line, "\n", "\n\\&", 0);
    g_string_append_printf(page, "\\&%s\n", line->str);
}

static void append_command(GString *page, const json_t *command) {
    g_autofree char *usage =
        g_strdup_printf("hone %s %s", row_text(command, "name"), row_text(command, "usage"));
    g_autofree char *summary = g_strconcat(row_text(command, "summary"), ".", NULL);
    g_string_append(page, ".SS\n");
    append_line(page, g_strchomp(usage));
    append_line(page, summary);
    size_t index;
    const json_t *option;
    json_array_foreach(json_object_get(command, "options"), index, option) {
        g_autofree char *form = spell_option(option);
        g_string_append(page, ".TP\n.B\n");
        append_line(page, form);
        append_line(page, row_text(option, "help"));
    }
    g_string_append(page, ".PP\n.RS\n.EX\n");
    append_line(page, row_text(command, "example"));
    g_string_append(page, ".EE\n.RE\n");
}

hone_status run_manual(const Invocation *invocation) {
    g_autoptr(GString) page = g_string_new(OPENING);
    g_autoptr(json_t) commands = commands_list(NULL);
    for (size_t i = 0; i < json_array_size(commands); i++)
        append_command(page, json_array_get(commands, i));
    print_document(invocation, g_string_append(page, CLOSING)->str);
    return HONE_OK;
}
