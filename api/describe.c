/* The table of commands as JSON. */
#include "api/commands.h"
#include "api/handle.h"
#include "api/options.h"

/* One line, with the option's words and its default. */
static json_t *describe_help(const Option *option, const char *fallback) {
    g_autofree char *words = option->words ? option_spell_words(option) : NULL;
    g_autoptr(GString) help = g_string_new(option->help);
    if (words)
        g_string_append_printf(help, ": %s", words);
    if (fallback)
        g_string_append_printf(help, " (default: %s)", fallback);
    return json_string(help->str);
}

static json_t *describe_option(const Option *option) {
    static const char *const KINDS[] = {
        [OPTION_TEXT] = "text",         [OPTION_FLAG] = "flag",
        [OPTION_WORD] = "word",         [OPTION_INTEGER] = "integer",
        [OPTION_INTEGERS] = "integers", [OPTION_DURATION] = "duration",
        [OPTION_SETTING] = "setting",   [OPTION_MACRO] = "macro"};
    json_t *words = option->words ? json_array() : NULL;
    for (const char *const *word = option->words; word && *word; word++)
        json_array_append_new(words, json_string(*word));
    const char *fallback = option->preset ?: option->otherwise, letter[] = {option->letter, 0};
    return json_pack(
        "{ss ss ss* ss* so ss* so* so* sb sb sb sb}", "name", option->name, "kind",
        KINDS[option->kind], "letter", *letter ? letter : NULL, "placeholder", option->placeholder,
        "help", describe_help(option, fallback), "default", fallback, "words", words, "range",
        option->most ? json_pack("[II]", (json_int_t)option->least, (json_int_t)option->most)
                     : NULL,
        "repeats", option->repeats, "required", option->missing != NULL, "positional",
        option->positional, "command_only", option->command_only);
}

static json_t *describe_command(const Command *command) {
    json_t *options = json_array();
    for (const Option *const *option = command->options; *option; option++)
        json_array_append_new(options, describe_option(*option));
    if (!command->usage)
        return json_pack("{ss so}", "name", command->name, "options", options);
    return json_pack("{ss ss ss ss si si so}", "name", command->name, "usage", command->usage,
                     "summary", command->summary, "example", command->example, "least_arguments",
                     command->least_arguments, "most_arguments", command->most_arguments, "options",
                     options);
}

static json_t *describe(G_GNUC_UNUSED hone *h, const hone_option *options,
                        G_GNUC_UNUSED GError **error) {
    const char *name = option_text(options, "name");
    json_t *commands = json_array();
    for (const Command *command = COMMANDS; command->name; command++)
        if (!name || g_str_equal(name, command->name))
            json_array_append_new(commands, describe_command(command));
    return commands;
}

hone_status hone_commands(hone *h, const hone_option *options, char **json) {
    return handle_call(h, describe, "commands", options, json);
}
