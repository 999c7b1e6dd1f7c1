#include "api/options.h"

#include "api/commands.h"
#include "base/runtime/hone_team.h"
#include "db/exchange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

char *option_spell_words(const Option *option) {
    GString *text = g_string_new(option->words[0]);
    for (const char *const *word = option->words + 1; *word; word++)
        g_string_append_printf(text, "%s%s", word[1] ? ", " : " or ", *word);
    return g_string_free(text, FALSE);
}

static bool check_word(const Option *option, const char *text, GError **error) {
    g_autofree char *lower = g_ascii_strdown(text, -1), *words = option_spell_words(option);
    return g_strv_contains(option->words, lower) ||
           fail(error, HONE_USAGE, "--%s takes %s, not '%s'", option->name, words, text);
}

static bool check_integer(const Option *option, const char *text, GError **error) {
    return g_ascii_string_to_signed(text, 10, option->least, option->most, NULL, NULL) ||
           fail(error, HONE_USAGE,
                "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option->name,
                option->least, option->most, text);
}

static bool check_integers(const Option *option, const char *text, GError **error) {
    g_auto(GStrv) parts = g_strsplit(*text ? text : " ", ",", -1);
    for (char **part = parts; *part; part++)
        if (!check_integer(option, g_strstrip(*part), error))
            return false;
    return true;
}

static bool check_duration(const Option *option, const char *text, GError **error) {
    return duration_parse(text) > 0 ||
           fail(error, HONE_USAGE, "--%s takes a time such as 90s, 10m or 8h, not '%s'",
                option->name, text);
}

/* Values of the other kinds are checked where they are used. */
static bool (*const CHECKS[OPTION_KINDS])(const Option *, const char *, GError **) = {
    [OPTION_WORD] = check_word,
    [OPTION_INTEGER] = check_integer,
    [OPTION_INTEGERS] = check_integers,
    [OPTION_DURATION] = check_duration,
};

/* What the text decides, and in `value` how. NULL if it only adds to a list. */
static char *decision(const Option *option, const char *text, char **value) {
    bool macro = option->kind == OPTION_MACRO;
    if (!macro && option->kind != OPTION_SETTING) {
        *value = g_strdup(text);
        return option->repeats ? NULL : g_strdup(option->name);
    }
    g_autofree char *name = g_strdup(text);
    char *sign = macro ? strchr(name, '=') : strrchr(name, '=');
    *value = g_strstrip(g_strdup(sign ? sign + 1 : "1"));
    if (sign)
        *sign = '\0';
    return g_strconcat(macro ? "macro" : option->name, " ", g_strstrip(name), NULL);
}

static bool check_agrees(const Option *option, const hone_option *given, GHashTable *decided,
                         GError **error) {
    g_autofree char *value = NULL, *earlier_value = NULL;
    g_autofree char *subject = decision(option, given->value, &value);
    if (!subject)
        return true;
    const hone_option *earlier = g_hash_table_lookup(decided, subject) ?: given;
    g_hash_table_insert(decided, decision(option, earlier->value, &earlier_value), (void *)earlier);
    if (g_strcmp0(value, earlier_value) == 0)
        return true;
    return fail(error, HONE_USAGE, "--%s '%s' contradicts --%s '%s'; give it once", given->name,
                given->value, earlier->name, earlier->value);
}

static const Option *find_option(const Command *command, const char *name, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Option *const *option = command->options; *option; option++) {
        if ((*option)->command_only)
            continue;
        if (strcmp((*option)->name, name) == 0)
            return *option;
        g_string_append_printf(names, " %s", (*option)->name);
    }
    return fail_null(error, HONE_USAGE, "unknown option '%s'; this call takes:%s", name,
                     names->str);
}

static bool check_given(const Command *command, const hone_option *given, GHashTable *decided,
                        GError **error) {
    const Option *option = find_option(command, given->name, error);
    if (!option)
        return false;
    if (!given->value)
        return fail(error, HONE_USAGE, "option '%s' has no value", given->name);
    return check_agrees(option, given, decided, error) &&
           (!CHECKS[option->kind] || CHECKS[option->kind](option, given->value, error));
}

hone_option *options_read(const char *name, const hone_option *given, GError **error) {
    const Command *command = COMMANDS;
    while (strcmp(command->name, name) != 0)
        command++;
    g_autoptr(GHashTable) decided = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) options = g_array_sized_new(TRUE, TRUE, sizeof(hone_option), 1);
    for (const hone_option *next = given; next && next->name; next++) {
        if (!check_given(command, next, decided, error))
            return NULL;
        g_array_append_vals(options, next, 1);
    }
    for (const Option *const *option = command->options; *option; option++) {
        const char *value = option_text(given, (*option)->name);
        if ((*option)->missing && (!value || !*value))
            return fail_null(error, HONE_USAGE, "%s", (*option)->missing);
        if ((*option)->preset && !value)
            g_array_append_vals(options, &(hone_option){(*option)->name, (*option)->preset}, 1);
    }
    return (hone_option *)g_array_free(g_steal_pointer(&options), FALSE);
}

const char *option_text(const hone_option *options, const char *name) {
    const char *value = NULL;
    for (const hone_option *option = options; option && option->name; option++)
        if (strcmp(option->name, name) == 0)
            value = option->value;
    return value;
}

const char **option_list(const hone_option *options, const char *name) {
    GPtrArray *values = g_ptr_array_new();
    for (const hone_option *option = options; option && option->name; option++)
        if (strcmp(option->name, name) == 0)
            g_ptr_array_add(values, (char *)option->value);
    g_ptr_array_add(values, NULL);
    return (const char **)g_ptr_array_free(values, FALSE);
}

bool option_flag(const hone_option *options, const char *name) {
    const char *text = option_text(options, name);
    return text && strcmp(text, "0") != 0;
}

int64_t option_integer(const hone_option *options, const char *name, int64_t absent) {
    const char *text = option_text(options, name);
    return text ? g_ascii_strtoll(text, NULL, 10) : absent;
}

double duration_parse(const char *text) {
    static const char UNITS[] = "smhd";
    static const double SECONDS[] = {1, 60, 3600, 86400};
    double total = 0;
    for (const char *at = text; *at;) {
        char *end;
        double number = g_ascii_strtod(at, &end);
        if (end == at || number < 0)
            return NAN;
        if (!*end)
            return at == text && isfinite(number) ? number : NAN;
        const char *unit = strchr(UNITS, g_ascii_tolower(*end));
        if (!unit)
            return NAN;
        total += number * SECONDS[unit - UNITS];
        at = end + 1;
    }
    return isfinite(total) ? total : NAN;
}

double option_seconds(const hone_option *options, const char *name) {
    return duration_parse(option_text(options, name) ?: "0");
}

bool option_max_error(const hone_option *options, double *limit, GError **error) {
    const char *text = option_text(options, "max-error");
    char *end = NULL;
    *limit = text ? g_ascii_strtod(text, &end) : NAN;
    return !text || (end != text && !*end && isfinite(*limit) && *limit >= 0) ||
           fail(error, HONE_USAGE, "--max-error takes a number from 0, such as 0.01, not '%s'",
                text);
}

bool option_ranking(const hone_option *options, Ranking *ranking, GError **error) {
    const char *least = option_text(options, "minimize"), *most = option_text(options, "maximize");
    *ranking = (Ranking){least ?: most, most != NULL};
    return !least || !most || fail(error, HONE_USAGE, "give --minimize or --maximize, not both");
}

Db *option_schedules(const hone_option *options, GError **error) {
    g_autofree const char **paths = option_list(options, "schedules");
    if (option_text(options, "db"))
        return fail_null(error, HONE_USAGE, "--schedules replaces the database; leave out --db");
    return db_open_exports(paths, error);
}

const char *option_db_path(const hone_option *options) {
    const char *path = option_text(options, "db");
    const char *from_environment = g_getenv("HONE_DB");
    return path ? path : from_environment && *from_environment ? from_environment : "hone.db";
}

int option_threads(const hone_option *options, const Target *target) {
    return (int)option_integer(options, "threads", MIN(target->cores, HONE_MAX_THREADS));
}

GArray *option_thread_counts(const hone_option *options) {
    g_auto(GStrv) parts = g_strsplit(option_text(options, "threads") ?: "", ",", -1);
    GArray *counts = g_array_new(FALSE, FALSE, sizeof(int));
    bool seen[HONE_MAX_THREADS + 1] = {0};
    for (char **part = parts; *part; part++) {
        int count = (int)g_ascii_strtoll(*part, NULL, 10);
        if (!seen[count])
            g_array_append_val(counts, count);
        seen[count] = true;
    }
    return counts;
}
