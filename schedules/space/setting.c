#include "schedules/space/setting.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_VALUES = 20 };

static const char SEPARATORS[] = ", ";

static char *value_text(const Knob *knob, int at) {
    return knob->labels ? g_strdup(knob->labels[at])
                        : g_strdup_printf("%" PRId64, knob->values[at]);
}

/* Of the value at the start of the text, perhaps in quotes; -1 if it is not there. */
static int match_length(const char *text, const char *value) {
    size_t quoted = text[0] == '"' || text[0] == '\'', length = strlen(value);
    if (strncmp(text + quoted, value, length) != 0 || (quoted && text[1 + length] != text[0]))
        return -1;
    length += 2 * quoted;
    return strchr(SEPARATORS, text[length]) ? (int)length : -1;
}

static bool refuse_value(const Knob *knob, const char *text, GError **error) {
    g_autoptr(GString) values = g_string_new(NULL);
    for (int at = 0; at < knob->count; at++) {
        g_autofree char *value = value_text(knob, at);
        if (at < LISTED_VALUES || at == knob->count - 1)
            g_string_append_printf(values, knob->labels ? "%s'%s'" : "%s%s",
                                   at > LISTED_VALUES ? " ... " : (at ? ", " : ""), value);
    }
    return fail(error, HONE_USAGE, "%s cannot be '%.*s'; its values are %s", knob->name,
                (int)strcspn(text, ","), text, values->str);
}

/* A value may itself have commas and spaces, so the longest that is there is the one meant. */
static bool take_value(const Knob *knob, const char **text, uint16_t *choice, GError **error) {
    int longest = -1;
    for (int at = 0; at < knob->count; at++) {
        g_autofree char *value = value_text(knob, at);
        int length = match_length(*text, value);
        *choice = length > longest ? at : *choice;
        longest = MAX(longest, length);
    }
    if (longest < 0)
        return refuse_value(knob, *text, error);
    *text += longest;
    return true;
}

static bool refuse_name(const Space *space, const char *name, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (int i = 0; i < space->knob_count; i++)
        g_string_append_printf(names, " %s", space->knobs[i].name);
    return fail(error, HONE_INPUT, "there is no knob '%s'; the knobs are:%s", name, names->str);
}

bool config_from_text(const Space *space, const char *text, Config *config, GError **error) {
    bool given[MAX_KNOBS] = {0};
    *config = space->start;
    while (*(text += strspn(text, SEPARATORS))) {
        const char *equals = strchr(text, '=');
        if (!equals)
            return fail(error, HONE_USAGE, "write KNOB=VALUE, not '%s'", text);
        g_autofree char *name = g_strchomp(g_strndup(text, equals - text));
        int knob = space_find_knob(space, name);
        if (knob < 0)
            return refuse_name(space, name, error);
        if (given[knob])
            return fail(error, HONE_USAGE, "%s is set twice; give each setting its own --try",
                        name);
        given[knob] = true;
        text = equals + 1 + (equals[-1] == ' ' ? strspn(equals + 1, " ") : 0);
        if (!take_value(&space->knobs[knob], &text, &config->choice[knob], error))
            return false;
    }
    return space_valid(space, config) ||
           fail(error, HONE_USAGE,
                "that breaks a constraint, with the other knobs at their defaults; set those too");
}
