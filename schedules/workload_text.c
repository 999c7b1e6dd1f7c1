/* Workloads as users type them, and their one canonical spelling. */
#include "base/files.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_FILE_BYTES = 16 << 20 };

/* Operators that are made from the text after their first word, which keeps its case. */
static const struct {
    const char *name;
    bool (*parse)(const char *text, Workload *workload, GError **error);
} SYNTAXES[] = {{"einsum", einsum_parse}, {"nest", nest_parse}};

char **workload_split_pairs(const char *text) {
    g_autoptr(GRegex) equals = g_regex_new("\\s*=\\s*", 0, 0, NULL);
    g_autofree char *tight = g_regex_replace_literal(equals, text, -1, 0, "=", 0, NULL);
    return g_regex_split_simple("\\s+", g_strstrip(tight), 0, 0);
}

static char **split_words(const char *text) {
    g_autoptr(GString) lower = g_string_ascii_down(g_string_new(text));
    g_string_replace(lower, "\u00D7", "x", 0);
    return workload_split_pairs(lower->str);
}

static const Operator *find_operator(const char *name, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Operator *const *op = OPERATORS; *op; op++) {
        if (strcmp((*op)->name, name) == 0)
            return *op;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*op)->name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SYNTAXES); i++)
        g_string_append_printf(known, ", %s", SYNTAXES[i].name);
    return fail_null(error, HONE_INPUT, "unknown operator '%s'; the operators are %s", name,
                     known->str);
}

static const Parameter *find_parameter(const Operator *op, const char *name, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Parameter *const *each = op->parameters; *each; each++) {
        if (strcmp((*each)->name, name) == 0)
            return *each;
        if (strcmp((*each)->name, "dtype") != 0)
            g_string_append_printf(known, "%s, ", (*each)->name);
    }
    return fail_null(error, HONE_INPUT, "unknown key '%s'; %s takes %sdtype", name, op->name,
                     known->str);
}

static bool parse_word(const Parameter *parameter, const char *text, int64_t *value,
                       GError **error) {
    for (*value = 0; parameter->words[*value]; ++*value)
        if (strcmp(parameter->words[*value], text) == 0)
            return true;
    g_autofree char *known = g_strjoinv(", ", (char **)parameter->words);
    return fail(error, HONE_INPUT, "%s cannot be '%s'; it is one of %s", parameter->name, text,
                known);
}

/* One number stands for every axis, and HxW of a pad for both sides of each. */
static bool parse_numbers(const Parameter *parameter, const char *text, int64_t *values,
                          GError **error) {
    static const char *const FORMS[] = {
        [1] = "a whole number", [2] = "a number or HxW", [4] = "a number, HxW or TxLxBxR"};
    g_auto(GStrv) parts = g_strsplit(text, "x", -1);
    int count = (int)g_strv_length(parts);
    bool formed = count > 0 && parameter->width % count == 0;
    for (int i = 0; formed && i < parameter->width; i++) {
        g_autoptr(GError) cause = NULL;
        formed = g_ascii_string_to_signed(parts[i % count], 10, parameter->least, parameter->most,
                                          &values[i], &cause);
        if (g_error_matches(cause, G_NUMBER_PARSER_ERROR, G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS))
            return fail(error, HONE_INPUT, "%s must be from %" PRId64 " to %" PRId64 ", not %s",
                        parameter->name, parameter->least, parameter->most, parts[i % count]);
    }
    return formed || fail(error, HONE_INPUT, "%s takes %s, not '%s'", parameter->name,
                          FORMS[parameter->width], text);
}

static bool parse_pair(char *pair, Workload *workload, KeySet *given, GError **error) {
    char *value = strchr(pair, '=');
    if (!value)
        return fail(error, HONE_INPUT, "'%s' is not of the form key=value", pair);
    *value++ = '\0';
    const Parameter *parameter = find_parameter(workload->op, pair, error);
    if (!parameter)
        return false;
    if (*given & KEY_BIT(parameter->key))
        return fail(error, HONE_INPUT, "%s is given twice", pair);
    *given |= KEY_BIT(parameter->key);
    return (parameter->words ? parse_word : parse_numbers)(parameter, value,
                                                           &workload->size[parameter->key], error);
}

bool workload_parse_pairs(const Operator *op, char **pairs, Workload *workload, GError **error) {
    *workload = workload_new(op);
    KeySet given = 0;
    for (; *pairs; pairs++)
        if (**pairs && !parse_pair(*pairs, workload, &given, error))
            return false;
    for (const Parameter *const *each = op->parameters; *each; each++)
        if ((*each)->required && !(given & KEY_BIT((*each)->key)))
            return fail(error, HONE_INPUT, "%s needs %s=", op->name, (*each)->name);
    return workload_check(workload, error);
}

/* An operator of floats has no dtype among its parameters, but users may say that it is f32. */
static bool blank_dtype(char **pairs, GError **error) {
    for (; *pairs; pairs++) {
        if (!g_str_has_prefix(*pairs, "dtype="))
            continue;
        const char *value = *pairs + strlen("dtype=");
        if (dtype_from_name(value) != DTYPE_F32)
            return fail(
                error, HONE_UNSUPPORTED,
                "dtype cannot be '%s'; workloads are f32, and dense and conv2d also u8 or i8",
                value);
        **pairs = '\0';
    }
    return true;
}

static bool parse_built_in(const char *text, Workload *workload, GError **error) {
    g_auto(GStrv) words = split_words(text);
    const Operator *op = find_operator(words[0] ? words[0] : "", error);
    if (!op)
        return false;
    const char *const *pairs = (const char *const *)words;
    if (op->integer_form &&
        (g_strv_contains(pairs, "dtype=u8") || g_strv_contains(pairs, "dtype=i8")))
        return workload_parse_pairs(op->integer_form, words + 1, workload, error);
    return blank_dtype(words + 1, error) && workload_parse_pairs(op, words + 1, workload, error);
}

bool workload_parse(const char *text, Workload *workload, GError **error) {
    if (strlen(text) > MAX_WORKLOAD_BYTES || !g_utf8_validate(text, -1, NULL))
        return fail(error, HONE_INPUT, "a workload is UTF-8 text of at most %d bytes",
                    MAX_WORKLOAD_BYTES);
    /* This turns no-break spaces and full-width letters into plain ones. */
    g_autofree char *plain = g_strstrip(g_utf8_normalize(text, -1, G_NORMALIZE_NFKC));
    for (size_t i = 0; i < G_N_ELEMENTS(SYNTAXES); i++) {
        size_t length = strlen(SYNTAXES[i].name);
        if (g_ascii_strncasecmp(plain, SYNTAXES[i].name, length) == 0 &&
            !g_ascii_isalnum(plain[length]))
            return SYNTAXES[i].parse(plain + length, workload, error);
    }
    return parse_built_in(plain, workload, error);
}

bool workload_parse_sibling(const Workload *like, const char *spelling, Workload *sibling) {
    size_t length = strlen(like->op->name);
    if (strncmp(spelling, like->op->name, length) != 0 || !strchr(" ", spelling[length]))
        return false;
    g_auto(GStrv) pairs = g_strsplit(spelling + length, " ", -1);
    return workload_parse_pairs(like->op, pairs, sibling, NULL);
}

/* The fewest numbers that say the same; a kernel is always HxW. */
static int numbers_needed(const Parameter *parameter, const int64_t *values) {
    int count = parameter->width;
    while (count > 1 && !parameter->required &&
           memcmp(values, values + count / 2, count / 2 * sizeof *values) == 0)
        count /= 2;
    return count;
}

static void format_parameter(GString *text, const Parameter *parameter, const int64_t *values) {
    int count = numbers_needed(parameter, values);
    if (!parameter->required && count == 1 && values[0] == parameter->least)
        return;
    g_string_append_printf(text, " %s=", parameter->name);
    if (parameter->words)
        g_string_append(text, parameter->words[values[0]]);
    for (int i = 0; i < count && !parameter->words; i++)
        g_string_append_printf(text, "%s%" PRId64, i ? "x" : "", values[i]);
}

char *workload_format(const Workload *workload) {
    GString *text = g_string_new(workload->op->name);
    for (const Parameter *const *each = workload->op->parameters; *each; each++)
        format_parameter(text, *each, &workload->size[(*each)->key]);
    return g_string_free(text, FALSE);
}

static bool is_blank(const char *line) {
    while (*line && g_unichar_isspace(g_utf8_get_char(line)))
        line = g_utf8_next_char(line);
    return !*line;
}

GArray *workload_read_file(const char *path, GError **error) {
    g_autofree char *text = read_text(path, MAX_FILE_BYTES, error);
    if (!text)
        return NULL;
    g_auto(GStrv) lines = split_lines(text);
    g_autoptr(GArray) workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
    for (int i = 0; lines[i]; i++) {
        *strchrnul(lines[i], '#') = '\0';
        if (is_blank(lines[i]))
            continue;
        Workload workload;
        if (!workload_parse(lines[i], &workload, error))
            return fail_null_within(error, "%s:%d: ", path, i + 1);
        g_array_append_val(workloads, workload);
    }
    if (!workloads->len)
        return fail_null(error, HONE_INPUT,
                         "%s lists no workloads; write one a line, such as: dense m=1 n=8 k=8",
                         path);
    return g_steal_pointer(&workloads);
}
