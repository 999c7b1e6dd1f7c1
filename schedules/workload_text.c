/* Workloads as users type them, and their one canonical spelling. */
#include "base/files.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_LINE_BYTES = 4096 };

/* Lower-case words without spaces round "=". Compatibility normalisation turns no-break spaces
 * and full-width letters into plain ones. */
static char **split_words(const char *text) {
    g_autofree char *plain = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    g_autofree char *lower = g_ascii_strdown(plain, -1);
    g_autoptr(GRegex) equals = g_regex_new("\\s*=\\s*", 0, 0, NULL);
    g_autofree char *tight = g_regex_replace_literal(equals, lower, -1, 0, "=", 0, NULL);
    return g_regex_split_simple("\\s+", g_strstrip(tight), 0, 0);
}

static const Operator *find_operator(const char *name, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Operator *const *op = OPERATORS; *op; op++) {
        if (strcmp((*op)->name, name) == 0)
            return *op;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*op)->name);
    }
    return fail_null(error, HONE_INPUT, "unknown operator '%s'; the operators are %s", name,
                     known->str);
}

static const Field *find_field(const Operator *op, const char *name, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Field *const *field = op->fields; *field; field++) {
        if (strcmp((*field)->name, name) == 0)
            return *field;
        if ((*field)->key != KEY_DTYPE)
            g_string_append_printf(known, "%s, ", (*field)->name);
    }
    return fail_null(error, HONE_INPUT, "unknown key '%s'; %s takes %sdtype", name, op->name,
                     known->str);
}

static bool parse_word(const Field *field, const char *text, int64_t *value, GError **error) {
    for (*value = 0; field->words[*value]; ++*value)
        if (strcmp(field->words[*value], text) == 0)
            return true;
    g_autofree char *known = g_strjoinv(", ", (char **)field->words);
    return fail(error, HONE_INPUT, "%s cannot be '%s'; it is one of %s", field->name, text, known);
}

/* One number stands for every axis, and HxW of a pad for both sides of each. */
static bool parse_numbers(const Field *field, const char *text, int64_t *values, GError **error) {
    static const char *const FORMS[] = {
        [1] = "a whole number", [2] = "a number or HxW", [4] = "a number, HxW or TxLxBxR"};
    g_auto(GStrv) parts = g_regex_split_simple("[x\u00D7]", text, 0, 0);
    int count = (int)g_strv_length(parts);
    bool formed = count > 0 && field->width % count == 0;
    for (int i = 0; formed && i < field->width; i++) {
        g_autoptr(GError) cause = NULL;
        formed = g_ascii_string_to_signed(parts[i % count], 10, field->least, field->most,
                                          &values[i], &cause);
        if (g_error_matches(cause, G_NUMBER_PARSER_ERROR, G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS))
            return fail(error, HONE_INPUT, "%s must be from %" PRId64 " to %" PRId64 ", not %s",
                        field->name, field->least, field->most, parts[i % count]);
    }
    return formed ||
           fail(error, HONE_INPUT, "%s takes %s, not '%s'", field->name, FORMS[field->width], text);
}

static bool is_integer_form(const Operator *op) {
    return op == &OP_DENSE_INT8 || op == &OP_CONV2D_INT8;
}

static bool parse_pair(char *pair, Workload *workload, KeySet *given, GError **error) {
    char *value = strchr(pair, '=');
    if (!value)
        return fail(error, HONE_INPUT, "'%s' is not of the form key=value", pair);
    *value++ = '\0';
    if (strcmp(pair, "dtype") == 0 && !is_integer_form(workload->op))
        return dtype_from_name(value) == DTYPE_F32 ||
               fail(error, HONE_UNSUPPORTED,
                    "dtype cannot be '%s'; workloads are f32, and dense and conv2d also u8 or i8",
                    value);
    const Field *field = find_field(workload->op, pair, error);
    if (!field)
        return false;
    if (*given & KEY_BIT(field->key))
        return fail(error, HONE_INPUT, "%s is given twice", pair);
    *given |= KEY_BIT(field->key);
    return (field->words ? parse_word : parse_numbers)(field, value, &workload->size[field->key],
                                                       error);
}

bool workload_parse(const char *text, Workload *workload, GError **error) {
    if (strlen(text) > MAX_LINE_BYTES || !g_utf8_validate(text, -1, NULL))
        return fail(error, HONE_INPUT, "a workload is UTF-8 text of at most %d bytes",
                    MAX_LINE_BYTES);
    g_auto(GStrv) words = split_words(text);
    const Operator *op = find_operator(words[0] ? words[0] : "", error);
    if (!op)
        return false;
    const char *const *pairs = (const char *const *)words;
    if (op->integer_form &&
        (g_strv_contains(pairs, "dtype=u8") || g_strv_contains(pairs, "dtype=i8")))
        op = op->integer_form;
    *workload = workload_new(op);
    KeySet given = 0;
    for (char **word = words + 1; *word; word++)
        if (!parse_pair(*word, workload, &given, error))
            return false;
    for (const Field *const *field = op->fields; *field; field++)
        if ((*field)->required && !(given & KEY_BIT((*field)->key)))
            return fail(error, HONE_INPUT, "%s needs %s=", op->name, (*field)->name);
    return workload_check(workload, error);
}

/* The fewest numbers that say the same; a kernel is always HxW. */
static int numbers_needed(const Field *field, const int64_t *values) {
    int count = field->width;
    while (count > 1 && !field->required &&
           memcmp(values, values + count / 2, count / 2 * sizeof *values) == 0)
        count /= 2;
    return count;
}

static void format_field(GString *text, const Field *field, const int64_t *values) {
    int count = numbers_needed(field, values);
    if (!field->required && count == 1 && values[0] == field->least)
        return;
    g_string_append_printf(text, " %s=", field->name);
    if (field->words)
        g_string_append(text, field->words[values[0]]);
    for (int i = 0; i < count && !field->words; i++)
        g_string_append_printf(text, "%s%" PRId64, i ? "x" : "", values[i]);
}

char *workload_format(const Workload *workload) {
    if (!workload->op->fields)
        return g_strdup(workload->op->spelling);
    GString *text = g_string_new(workload->op->name);
    for (const Field *const *field = workload->op->fields; *field; field++)
        format_field(text, *field, &workload->size[(*field)->key]);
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
        if (!workload_parse(lines[i], &workload, error)) {
            g_prefix_error(error, "%s:%d: ", path, i + 1);
            return NULL;
        }
        g_array_append_val(workloads, workload);
    }
    if (!workloads->len)
        return fail_null(error, HONE_INPUT,
                         "%s lists no workloads; write one a line, such as: dense m=1 n=8 k=8",
                         path);
    return g_steal_pointer(&workloads);
}
