#include "compiler/readers/torch/script/tokens.h"

#include <stdint.h>
#include <string.h>

enum { MAX_TOKEN = 1 << 12 };

void tokens_fail(Tokens *t, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!t->error) {
        t->error = g_error_new_valist(HONE_ERROR, HONE_INPUT, format, arguments);
        g_prefix_error(&t->error, "line %d: ", t->line);
    }
    va_end(arguments);
    t->kind = TOKEN_END;
}

static char peek(const Tokens *t) {
    return t->at < t->end ? *t->at : '\0';
}

static bool next_is(const Tokens *t, const char *choices) {
    return peek(t) && strchr(choices, peek(t));
}

static void keep(Tokens *t) {
    g_string_append_c(t->text, *t->at++);
}

static bool is_letter(char c) {
    return g_ascii_isalnum(c) || c == '_' || (unsigned char)c >= 0x80;
}

/* Lines that are blank or inside brackets count as space. */
static void skip_space(Tokens *t) {
    bool starts_line = t->kind == TOKEN_NEWLINE;
    for (const char *line = t->at;; t->at++) {
        if (peek(t) == '#')
            while (t->at < t->end && *t->at != '\n')
                t->at++;
        if (starts_line)
            t->indent = (int)(t->at - line);
        if (peek(t) == '\n' && (starts_line || t->brackets > 0)) {
            t->line++;
            line = t->at + 1;
        } else if (!next_is(t, " \t\r"))
            return;
    }
}

static void read_escape(Tokens *t) {
    static const char LETTERS[] = "abfnrtv", MEANINGS[] = "\a\b\f\n\r\t\v";
    int code = 0;
    if (next_is(t, LETTERS))
        code = (unsigned char)MEANINGS[strchr(LETTERS, *t->at++) - LETTERS];
    else if (next_is(t, "\\'\""))
        code = (unsigned char)*t->at++;
    else
        for (int digits = 0; digits < 3 && next_is(t, "01234567"); digits++)
            code = code * 8 + *t->at++ - '0';
    if (code == 0 || code > UINT8_MAX)
        tokens_fail(t, "a string has an unknown escape");
    g_string_append_c(t->text, (char)code);
}

static void read_string(Tokens *t) {
    char quote = *t->at++;
    while (peek(t) && peek(t) != quote && peek(t) != '\n')
        if (peek(t) == '\\') {
            t->at++;
            read_escape(t);
        } else
            keep(t);
    if (peek(t) == quote)
        t->at++;
    else
        tokens_fail(t, "a string does not end");
}

static void read_number(Tokens *t) {
    while (is_letter(peek(t)) || peek(t) == '.' || (next_is(t, "+-") && t->at[-1] == 'e'))
        keep(t);
}

static void read_sign(Tokens *t) {
    if (!next_is(t, "()[]{},:.=-*")) {
        tokens_fail(t, "the character 0x%02x is not expected", (unsigned char)peek(t));
        return;
    }
    t->brackets += next_is(t, "([{") - next_is(t, ")]}");
    keep(t);
    if (t->at[-1] == '-' && peek(t) == '>')
        keep(t);
}

void tokens_advance(Tokens *t) {
    if (t->error)
        return;
    t->line += t->kind == TOKEN_NEWLINE;
    skip_space(t);
    g_string_truncate(t->text, 0);
    if (t->at == t->end) {
        t->kind = t->kind == TOKEN_NEWLINE || t->kind == TOKEN_END ? TOKEN_END : TOKEN_NEWLINE;
    } else if (peek(t) == '\n') {
        t->kind = TOKEN_NEWLINE;
        t->at++;
    } else if (g_ascii_isdigit(peek(t))) {
        t->kind = TOKEN_NUMBER;
        read_number(t);
    } else if (is_letter(peek(t))) {
        t->kind = TOKEN_NAME;
        while (is_letter(peek(t)))
            keep(t);
    } else if (next_is(t, "\"'")) {
        t->kind = TOKEN_TEXT;
        read_string(t);
    } else {
        t->kind = TOKEN_SIGN;
        read_sign(t);
    }
    if (t->text->len > MAX_TOKEN)
        tokens_fail(t, "a name or a string is longer than %d bytes", MAX_TOKEN);
    if (!g_utf8_validate(t->text->str, -1, NULL))
        tokens_fail(t, "the text is not UTF-8");
}
