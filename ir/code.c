#include "ir/code.h"

#include <string.h>

enum { INDENT = 4, LONGEST_TEXT = 600 };

Code code_new(void) {
    return (Code){.text = g_string_new(NULL), .fragments = g_string_chunk_new(1024)};
}

void code_clear(Code *code) {
    g_string_free(code->text, TRUE);
    g_string_chunk_free(code->fragments);
}

void code_line(Code *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    code->depth -= line[0] == '}';
    g_string_append_printf(code->text, "%*s%s\n", line[0] == '#' ? 0 : code->depth * INDENT, "",
                           line);
    code->depth += g_str_has_suffix(line, "{");
}

void code_blank(Code *code) {
    g_string_append_c(code->text, '\n');
}

const char *code_format(Code *code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(code->fragments, text);
}

const char *code_list(Code *code, const char *list, const char *item) {
    return list ? code_format(code, "%s, %s", list, item) : item;
}

static char *shortened(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    size_t length = strlen(valid);
    if (length <= LONGEST_TEXT)
        return g_steal_pointer(&valid);
    const char *cut = g_utf8_find_prev_char(valid, valid + LONGEST_TEXT / 2);
    const char *rest = g_utf8_find_next_char(valid + length - LONGEST_TEXT / 2, NULL);
    return g_strdup_printf("%.*s...%s", (int)(cut - valid), valid, rest);
}

const char *c_string(Code *code, const char *text) {
    g_autofree char *brief = shortened(text);
    g_autoptr(GString) escaped = g_string_new(NULL);
    for (const char *at = brief; *at; at++) {
        /* A ? could start a trigraph. */
        if (g_ascii_isprint(*at) && !strchr("\"\\?", *at))
            g_string_append_c(escaped, *at);
        else
            g_string_append_printf(escaped, "\\%03o", (unsigned char)*at);
    }
    return code_format(code, "\"%s\"", escaped->str);
}

const char *c_comment(Code *code, const char *text) {
    g_autofree char *brief = shortened(text);
    return code_format(
        code, "%s", g_strcanon(brief, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " _.,:=+-()[]", '_'));
}
