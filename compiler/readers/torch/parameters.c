/* The text in which a row of the table lists its parameters. */
#include "compiler/readers/torch/operator.h"

#include <string.h>

static const char KIND_LETTERS[] = {
    [ATEN_NONE] = 'n',  [ATEN_TENSOR] = 't', [ATEN_INT] = 'i',
    [ATEN_FLOAT] = 'f', [ATEN_BOOL] = 'b',   [ATEN_STRING] = 's',
    [ATEN_DTYPE] = 'd', [ATEN_LIST] = 'l',   [ATEN_OBJECT] = 'o',
};

typedef struct {
    const char *name;
    const char *kinds;    /* NULL for any */
    const char *fallback; /* NULL if it must be given */
} Parameter;

static const char *cut_at(char *text, char mark) {
    char *found = strchr(text, mark);
    if (found)
        *found++ = '\0';
    return found;
}

/* The parameters point into the text, which is cut up. */
static int parse_parameters(char *text, Parameter *parameters) {
    int count = 0;
    for (char *word; count < MAX_PARAMETERS && (word = strsep(&text, " ")) && *word; count++) {
        parameters[count].fallback = cut_at(word, '=');
        parameters[count].kinds = cut_at(word, ':');
        parameters[count].name = word;
    }
    return count;
}

static Aten parse_default(Builder *b, const char *text) {
    int64_t integer = 0;
    if (g_str_equal(text, "None"))
        return (Aten){0};
    if (g_str_equal(text, "True") || g_str_equal(text, "False"))
        return aten_bool(b, *text == 'T');
    if (g_str_equal(text, "[]"))
        return aten_list(b, NULL, 0);
    if (g_ascii_isalpha(*text))
        return aten_string(b, text);
    return g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &integer, NULL)
               ? aten_int(b, integer)
               : aten_float(b, g_ascii_strtod(text, NULL));
}

static bool accepts(const Parameter *parameter, AtenKind kind) {
    return !parameter->kinds || strchr(parameter->kinds, KIND_LETTERS[kind]) ||
           (kind == ATEN_INT && strpbrk(parameter->kinds, "fd")) ||
           (kind == ATEN_NONE && g_strcmp0(parameter->fallback, "None") == 0);
}

static int find_parameter(const Parameter *parameters, int count, const char *name) {
    int at = 0;
    while (at < count && !g_str_equal(parameters[at].name, name))
        at++;
    return at;
}

bool parameters_bind(AtenCall *c, const Aten *arguments, const char *const *names, int count) {
    g_autofree char *text = g_strdup(c->op->parameters);
    Parameter parameters[MAX_PARAMETERS];
    int total = parse_parameters(text, parameters);
    bool given[MAX_PARAMETERS] = {0};
    for (int i = 0; i < count; i++) {
        int at = names && names[i] ? find_parameter(parameters, total, names[i]) : i;
        if (at >= total || given[at] || !accepts(&parameters[at], arguments[i].kind))
            return false;
        c->at[at] = arguments[i];
        given[at] = true;
    }
    for (int at = 0; at < total; at++) {
        if (!given[at] && !parameters[at].fallback)
            return false;
        if (!given[at])
            c->at[at] = parse_default(c->b, parameters[at].fallback);
    }
    return true;
}

const char *parameter_name(const AtenCall *c, int i) {
    g_autofree char *text = g_strdup(c->op->parameters);
    Parameter parameters[MAX_PARAMETERS];
    return i < parse_parameters(text, parameters)
               ? interner_text(c->b->interner, parameters[i].name)
               : "";
}

int word_position(const char *words, const char *word) {
    size_t wanted = strlen(word);
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, " ");
        if (length == wanted && memcmp(words, word, length) == 0)
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}
