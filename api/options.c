#include "api/options.h"

#include "base/runtime/hone_team.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The options whose values are NAME=VALUE. Those of one family set the same names. */
static const struct {
    const char *option, *family;
    char *(*find_sign)(const char *text, int sign); /* an input's name may hold one too */
} SETTINGS[] = {{"shape", "shape", strrchr},
                {"dtype", "dtype", strrchr},
                {"dim", "dim", strrchr},
                {"size", "macro", strchr},
                {"define", "macro", strchr}};

/* What the option decides, and in `value` how. NULL for one that only adds to a list. */
static char *decision(const hone_option *option, bool repeats, char **value) {
    if (!repeats) {
        *value = g_strdup(option->value);
        return g_strdup(option->name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        if (strcmp(SETTINGS[i].option, option->name) != 0)
            continue;
        g_autofree char *name = g_strdup(option->value);
        char *sign = SETTINGS[i].find_sign(name, '=');
        *value = g_strstrip(g_strdup(sign ? sign + 1 : "1"));
        if (sign)
            *sign = '\0';
        return g_strconcat(SETTINGS[i].family, " ", g_strstrip(name), NULL);
    }
    return NULL;
}

static bool check_agrees(const hone_option *option, bool repeats, GHashTable *decided,
                         GError **error) {
    g_autofree char *value = NULL, *earlier_value = NULL;
    g_autofree char *subject = decision(option, repeats, &value);
    if (!subject)
        return true;
    const hone_option *earlier = g_hash_table_lookup(decided, subject) ?: option;
    g_hash_table_insert(decided, decision(earlier, repeats, &earlier_value), (void *)earlier);
    if (g_strcmp0(value, earlier_value) == 0)
        return true;
    return fail(error, HONE_USAGE, "--%s '%s' contradicts --%s '%s'; give it once", option->name,
                option->value, earlier->name, earlier->value);
}

bool options_check(const hone_option *options, const char *names, GError **error) {
    g_auto(GStrv) known = g_strsplit(names, " ", -1);
    g_autoptr(GHashTable) decided = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const hone_option *option = options; option && option->name; option++) {
        g_autofree char *starred = g_strconcat(option->name, "*", NULL);
        bool repeats = g_strv_contains((const char *const *)known, starred);
        if (!repeats && (strchr(option->name, '*') ||
                         !g_strv_contains((const char *const *)known, option->name))) {
            g_autoptr(GString) plain = g_string_new(names);
            g_string_replace(plain, "*", "", 0);
            return fail(error, HONE_USAGE, "unknown option '%s'; this call takes: %s", option->name,
                        plain->str);
        }
        if (!option->value)
            return fail(error, HONE_USAGE, "option '%s' has no value", option->name);
        if (!check_agrees(option, repeats, decided, error))
            return false;
    }
    return true;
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

bool option_integer(const hone_option *options, const char *name, int64_t least, int64_t most,
                    int64_t *value, GError **error) {
    const char *text = option_text(options, name);
    if (text && !g_ascii_string_to_signed(text, 10, least, most, value, NULL))
        return fail(error, HONE_USAGE,
                    "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
                    least, most, text);
    return true;
}

/* Numbers with units, as in 90s or 1h30m; a bare number is seconds. NAN if malformed. */
static double parse_duration(const char *text) {
    static const char UNITS[] = "smhd";
    static const double SECONDS[] = {1, 60, 3600, 86400};
    double total = 0;
    for (const char *at = text; *at;) {
        char *end;
        double number = g_ascii_strtod(at, &end);
        if (end == at || number < 0)
            return NAN;
        if (!*end)
            return at == text ? number : NAN;
        const char *unit = strchr(UNITS, g_ascii_tolower(*end));
        if (!unit)
            return NAN;
        total += number * SECONDS[unit - UNITS];
        at = end + 1;
    }
    return total;
}

bool option_duration(const hone_option *options, const char *name, double *seconds,
                     GError **error) {
    const char *text = option_text(options, name);
    if (!text)
        return true;
    *seconds = parse_duration(text);
    if (!isfinite(*seconds) || *seconds <= 0)
        return fail(error, HONE_USAGE, "--%s takes a time such as 90s, 10m or 8h, not '%s'", name,
                    text);
    return true;
}

const char *option_db_path(const hone_option *options) {
    const char *path = option_text(options, "db");
    const char *from_environment = g_getenv("HONE_DB");
    return path ? path : from_environment && *from_environment ? from_environment : "hone.db";
}

bool option_threads(const hone_option *options, const Target *target, int *threads,
                    GError **error) {
    int64_t value = MIN(target->cores, HONE_MAX_THREADS);
    if (!option_integer(options, "threads", 1, HONE_MAX_THREADS, &value, error))
        return false;
    *threads = (int)value;
    return true;
}
