/* The pragmas of a command. Sizes, knobs and constraints are read as a kernel's are. */
#include "schedules/command/command.h"

#include "base/files.h"
#include "schedules/user/knobs.h"

#include <math.h>
#include <string.h>

/* A pragma ends at a # that starts a word outside quotes. */
GPtrArray *script_directives(const char *path, const char *text) {
    g_autoptr(GRegex) pragma =
        g_regex_new("^\\s*#\\s*pragma\\s+hone\\b\\s*(.*)",
                    G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOTALL, 0, NULL);
    GPtrArray *directives = directives_new();
    g_auto(GStrv) lines = split_lines(text);
    for (int i = 0; lines[i]; i++) {
        g_autoptr(GString) line = g_string_new(lines[i]);
        g_autoptr(GMatchInfo) match = NULL;
        g_string_replace(line, "\xC2\xA0", " ", 0); /* as pasted from a web page */
        if (!g_regex_match(pragma, line->str, 0, &match))
            continue;
        g_autofree char *rest = g_match_info_fetch(match, 1);
        for (char *at = rest; *at; at += quoted_length(at) ?: 1) {
            *at = *at == '\t' ? ' ' : *at;
            if (at[0] == '#' && at > rest && at[-1] == ' ')
                at[0] = ' ', at[1] = '\0';
        }
        directives_add(directives, path, i + 1, rest);
    }
    return directives;
}

/* Each is given the parts that its pattern captures, from 1. */
typedef bool Reader(UserCommand *command, char **parts, GError **error);

static bool read_name(UserCommand *command, char **parts, GError **error) {
    if (command->name)
        return fail(error, HONE_INPUT, "the command is named %s already", command->name);
    command->name = declared_keep(&command->base, g_strdup(parts[1]));
    return true;
}

static bool read_build(UserCommand *command, char **parts, GError **error) {
    g_auto(GStrv) names = g_strsplit_set(parts[1] ?: "", " ,", -1);
    command->builds = true;
    for (char **name = names; *name; name++) {
        const Declaration *declaration = &command->base.declaration;
        int knob = space_find_knob(declaration->space, *name);
        if (knob >= 0)
            command->is_built_in[knob] = true;
        else if (**name && declaration_find_size(declaration, *name) < 0)
            return fail(error, HONE_INPUT, "%s is not a knob; declare it with #pragma hone knob",
                        *name);
    }
    return true;
}

static bool read_objective(UserCommand *command, char **parts, GError **error) {
    if (command->goal.metric)
        return fail(error, HONE_INPUT,
                    "a command has one objective, and %s is that already; give the other a limit",
                    command->goal.metric);
    command->goal.maximize = g_ascii_strcasecmp(parts[1], "max") == 0;
    command->goal.metric = declared_keep(&command->base, g_strdup(parts[2]));
    return true;
}

static bool read_limit(UserCommand *command, char **parts, GError **error) {
    Limit limit = {declared_keep(&command->base, g_strdup(parts[1])),
                   g_ascii_strtod(parts[3], NULL), *parts[2] == '>'};
    g_array_append_val(command->goal.limits, limit);
    return isfinite(limit.bound) || fail(error, HONE_INPUT, "%s is too large", parts[3]);
}

static bool read_check(UserCommand *command, G_GNUC_UNUSED char **parts,
                       G_GNUC_UNUSED GError **error) {
    command->checks_output = false;
    return true;
}

static bool read_timeout(UserCommand *command, char **parts, GError **error) {
    command->timeout = g_ascii_strtod(parts[1], NULL);
    return command->timeout > 0 || fail(error, HONE_INPUT, "a timeout must be above 0 seconds");
}

#define NUMBER "([-+]?(?:\\d+\\.?\\d*|\\.\\d+)(?:e[-+]?\\d+)?)"
#define METRIC "([\\w./-]{1,47})"

/* One without a pattern is common to kernels. */
static const struct Pragma {
    const char *keyword, *pattern, *form;
    Reader *read;
} PRAGMAS[] = {
    {"command", "\\w+ +([\\w.-]{1,200})", "command NAME", read_name},
    {.keyword = "size"},
    {.keyword = "knob"},
    {.keyword = "require"},
    {"build", "\\w+( [\\w ,]*)?", "build KNOB...", read_build},
    {"depends", "\\w+ .+", "depends FILE...", NULL},
    {"minimize", "(min)\\w+ +" METRIC, "minimize NAME", read_objective},
    {"maximize", "(max)\\w+ +" METRIC, "maximize NAME", read_objective},
    {"limit", "\\w+ +" METRIC " *([<>])= *" NUMBER, "limit NAME <= NUMBER, or with >=", read_limit},
    {"check", "\\w+ +none", "check none", read_check},
    {"timeout", "\\w+ +" NUMBER " *s?", "timeout SECONDS", read_timeout},
};

static const struct Pragma *find_pragma(const Directive *directive, GError **error) {
    g_autofree char *keyword = g_strndup(directive->text, identifier_length(directive->text));
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(PRAGMAS); i++) {
        if (g_ascii_strcasecmp(keyword, PRAGMAS[i].keyword) == 0)
            return &PRAGMAS[i];
        g_string_append_printf(known, " %s", PRAGMAS[i].keyword);
    }
    fail_at(directive, error, "unknown pragma '%s'; those of a command are:%s", keyword,
            known->str);
    return NULL;
}

static bool read_pragma(UserCommand *command, const Directive *directive, GError **error) {
    const struct Pragma *pragma = find_pragma(directive, NULL);
    if (!pragma->pattern)
        return true;
    g_autofree char *pattern = g_strconcat("^", pragma->pattern, "$", NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, directive->text, 0, &match))
        return fail_at(directive, error, "malformed pragma '%.200s'; write it like: %s",
                       directive->text, pragma->form);
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    command->origin = pragma->read == read_name ? directive : command->origin;
    return !pragma->read || pragma->read(command, parts, error) || blame(directive, error);
}

static bool check_names(const UserCommand *command, GError **error) {
    const Declaration *declaration = &command->base.declaration;
    for (int i = 0; i < declaration->space->knob_count; i++)
        if (g_str_has_prefix(declaration->space->knobs[i].name, "HONE_"))
            return fail_at(declaration->notes[i].origin, error,
                           "variables that start with HONE_ are hone's own; rename the knob");
    return true;
}

bool command_declare(UserCommand *command, Sizing sizing, GError **error) {
    const GPtrArray *all = command->directives;
    for (guint i = 0; i < all->len; i++) {
        const struct Pragma *pragma = find_pragma(all->pdata[i], error);
        if (!pragma)
            return false;
        if (!pragma->pattern)
            g_ptr_array_add(command->common, all->pdata[i]);
    }
    sizing.any_text = true;
    if (!declaration_read(&command->base.declaration, command->common, &sizing, error))
        return false;
    for (guint i = 0; i < all->len; i++)
        if (!read_pragma(command, all->pdata[i], error))
            return false;
    command->goal.metric = command->goal.metric ?: TIME_METRIC;
    return (command->name || fail(error, HONE_INPUT,
                                  "%s:1: to tune a script, name it with a line #pragma hone "
                                  "command NAME",
                                  command->script)) &&
           check_names(command, error);
}

GPtrArray *command_depends(const UserCommand *command, GError **error) {
    g_autoptr(GPtrArray) words = directives_new();
    for (guint i = 0; i < command->directives->len; i++) {
        const Directive *line = command->directives->pdata[i];
        g_auto(GStrv) split = NULL;
        if (strcmp(find_pragma(line, NULL)->keyword, "depends") != 0)
            continue;
        if (!g_shell_parse_argv(line->text, NULL, &split, NULL)) {
            fail_at(line, error, "a quote is left open in '%.200s'", line->text);
            return NULL;
        }
        for (char **word = split + 1; *word; word++)
            directives_add(words, line->file, line->line, *word);
    }
    return g_steal_pointer(&words);
}
