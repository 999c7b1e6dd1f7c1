/* Shell completion, written from the command table. Arguments and values complete as files. */
#include "cli/command.h"

#include <string.h>

/* A function that leaves in $choices the words for a command, or with no command the commands. */
static void append_choices(GString *script) {
    g_autoptr(json_t) commands = commands_list(NULL);
    size_t i, k;
    const json_t *command, *option;
    g_string_append(script, "_hone_choices() {\n    case $1 in\n    '') choices='");
    json_array_foreach(commands, i, command) {
        g_string_append_printf(script, "%s ", row_text(command, "name"));
    }
    g_string_append(script, "--help --version' ;;\n");
    json_array_foreach(commands, i, command) {
        g_string_append_printf(script, "    %s) choices='", row_text(command, "name"));
        json_array_foreach(json_object_get(command, "options"), k, option) {
            g_string_append_printf(script, "%s--%s", k ? " " : "", row_text(option, "name"));
        }
        g_string_append(script, "' ;;\n");
    }
    g_string_append(script, "    esac\n}\n\n");
}

static const struct {
    const char *name, *opening, *closing;
} SHELLS[] = {
    {"bash", "",
     "_hone() {\n"
     "    local word=${COMP_WORDS[COMP_CWORD]} choices=\n"
     "    if ((COMP_CWORD == 1)); then\n"
     "        _hone_choices ''\n"
     "    elif [[ $word == -* ]]; then\n"
     "        _hone_choices \"${COMP_WORDS[1]}\"\n"
     "    fi\n"
     "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
     "}\n\n"
     "complete -o default -F _hone hone"},
    {"zsh", "#compdef hone\n\n",
     "local choices=\n"
     "if ((CURRENT == 2)); then\n"
     "    _hone_choices ''\n"
     "elif [[ $PREFIX == -* ]]; then\n"
     "    _hone_choices \"$words[2]\"\n"
     "fi\n"
     "compadd -- ${=choices} || _files"},
};

hone_status run_completion(const Invocation *invocation) {
    const char *shell = invocation->options[0].value;
    for (size_t i = 0; i < G_N_ELEMENTS(SHELLS); i++) {
        if (strcmp(shell, SHELLS[i].name) != 0)
            continue;
        g_autoptr(GString) script = g_string_new(SHELLS[i].opening);
        append_choices(script);
        print_document(invocation, g_string_append(script, SHELLS[i].closing)->str);
        return HONE_OK;
    }
    fprintf(stderr, "hone: there is completion for bash and zsh, not '%s'\n", shell);
    return HONE_USAGE;
}
