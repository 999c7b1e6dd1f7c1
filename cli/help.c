/* The library's table of commands, and the help that it gives. */
#include "cli/command.h"

static void adapt_options(json_t *command) {
    json_t *options = json_object_get(command, "options");
    for (size_t i = json_array_size(options); i--;)
        if (json_is_true(json_object_get(json_array_get(options, i), "positional"))) {
            json_object_set(command, "argument",
                            json_object_get(json_array_get(options, i), "name"));
            json_array_remove(options, i);
        }
    json_array_append_new(options,
                          json_pack("{ss ss}", "name", "json", "help", "Print one JSON document"));
    json_array_append_new(
        options, json_pack("{ss ss ss}", "name", "help", "letter", "h", "help", "Show this help"));
}

json_t *commands_list(const char *name) {
    g_autofree char *text = NULL;
    hone *h = hone_new();
    hone_commands(h, (hone_option[]){{name ? "name" : NULL, name}, {0}}, &text);
    hone_free(h);
    json_t *commands = json_loads(text, 0, NULL);
    for (size_t i = json_array_size(commands); i--;)
        if (row_text(json_array_get(commands, i), "usage"))
            adapt_options(json_array_get(commands, i));
        else
            json_array_remove(commands, i);
    return commands;
}

void print_overview(FILE *stream) {
    fputs("Usage: hone COMMAND [OPTION...]\n\n"
          "Tunes tensor programs on this machine and compiles them to C.\n\nCommands:\n",
          stream);
    g_autoptr(json_t) commands = commands_list(NULL);
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const json_t *command = json_array_get(commands, i);
        fprintf(stream, "  %-12s%s\n", row_text(command, "name"), row_text(command, "summary"));
    }
    fputs("\n`hone COMMAND --help` gives a command's options and an example.\n", stream);
}

char *spell_option(const json_t *option) {
    const char *letter = row_text(option, "letter");
    char short_form[] = {'-', letter ? *letter : 0, ',', ' ', 0};
    return g_strchomp(g_strdup_printf("%s--%s %s", letter ? short_form : "",
                                      row_text(option, "name"),
                                      row_text(option, "placeholder") ?: ""));
}

void print_help(const json_t *command) {
    printf("Usage: hone %s [OPTION...] %s\n\n%s.\n\nOptions:\n", row_text(command, "name"),
           row_text(command, "usage"), row_text(command, "summary"));
    size_t index;
    const json_t *option;
    json_array_foreach(json_object_get(command, "options"), index, option) {
        g_autofree char *form = spell_option(option);
        printf(row_text(option, "letter") ? "  %-30s %s\n" : "      %-26s %s\n", form,
               row_text(option, "help"));
    }
    puts("\nExample:");
    g_auto(GStrv) lines = g_strsplit(row_text(command, "example"), "\n", -1);
    for (char **line = lines; *line; line++)
        printf("  %s\n", *line);
}
