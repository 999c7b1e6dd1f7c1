#include "ir/formula/tokens.h"

#include "ir/parse.h"

#include <string.h>

/* Room for the longest canonical text and for the sizes that it leaves out. */
enum { MOST_TOKENS = MAX_CANONICAL_BYTES + 4096 };

/* What documents and web pages have in place of ASCII. */
static const struct {
    gunichar pasted;
    const char *text;
} LOOKALIKES[] = {{0x2212, "-"},  {0x2010, "-"},  {0x2011, "-"}, {0x2013, "-"}, {0x00D7, "*"},
                  {0x00B7, "*"},  {0x22C5, "*"},  {0x2217, "*"}, {0x00F7, "/"}, {0x2215, "/"},
                  {0x2264, "<="}, {0x2265, ">="}, {0x2260, "!="}};

static const struct {
    const char *text, *advice;
} FOREIGN[] = {
    {"**", "there is no **; write pow(x, y)"},
    {"//", "there is no //; a comment starts with #, and floor_div(x, y) rounds a quotient down"},
    {"/*", "a comment starts with # and runs to the end of its line"},
    {"+=", "there is no +=; write a sum as sum[k < N](...)"},
    {"\\", "a statement needs no \\ to continue; break it in brackets or beside an operator"},
};

typedef struct {
    Interner *arena;
    const char *at;
    int line, column;
    GArray *tokens;
    GArray *open; /* the positions of the brackets that are not closed yet */
    Token after;  /* a TOKEN_END just after the last token */
    GError **error;
} Reader;

void token_report(GError **error, const Token *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, HONE_ERROR, HONE_INPUT, "%d:%d: %s", at->line, at->column, message);
}

bool token_is(const Token *token, const char *text) {
    return strcmp(token->text, text) == 0;
}

const Infix *token_infix(const Token *token) {
    return token->kind == TOKEN_MARK ? infix_at(token->text) : NULL;
}

static bool is_word(const Token *token) {
    return token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER;
}

static bool is_closing(const Token *token) {
    return token_is(token, ")") || token_is(token, "]");
}

static bool ends_operand(const Token *token) {
    return is_word(token) || is_closing(token);
}

static Token *token_at(const Reader *reader, guint position) {
    return &g_array_index(reader->tokens, Token, position);
}

static Token here(const Reader *reader) {
    return (Token){TOKEN_END, "", reader->line, reader->column, 0};
}

static void advance(Reader *reader, size_t bytes) {
    for (; bytes; bytes--)
        reader->column += (*reader->at++ & 0xC0) != 0x80;
}

static bool is_blank(gunichar c) {
    return c == '\v' || c == 0xFEFF || c == 0x200B || (c <= 0x10FFFF && g_unichar_isspace(c));
}

static void skip_blanks(Reader *reader) {
    while (*reader->at) {
        const char *at = reader->at;
        gunichar c = g_utf8_get_char_validated(at, -1);
        if (c == '\r' || c == '\n') {
            reader->at += g_str_has_prefix(at, "\r\n") ? 2 : 1;
            reader->line++;
            reader->column = 1;
        } else if (c == '#') {
            advance(reader, strcspn(at, "\r\n"));
        } else if (c == 0xFEFF) { /* editors show no column for a byte order mark */
            reader->at = g_utf8_next_char(at);
        } else if (is_blank(c)) {
            advance(reader, g_utf8_next_char(at) - at);
        } else {
            return;
        }
    }
}

/* The ASCII for the character that the text starts with, if that is a lookalike; or NULL. */
static const char *lookalike(const char *text) {
    gunichar c = g_utf8_get_char_validated(text, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(LOOKALIKES); i++)
        if (LOOKALIKES[i].pasted == c)
            return LOOKALIKES[i].text;
    return NULL;
}

/* As C's preprocessor takes it, so that 2x or 1.5.2 is one bad number. */
static void read_number(Reader *reader, Token *token) {
    char exponent = g_ascii_strncasecmp(reader->at, "0x", 2) == 0 ? 'p' : 'e';
    g_autoptr(GString) text = g_string_new("");
    for (char before = 0;; before = text->str[text->len - 1]) {
        const char *plain = lookalike(reader->at);
        char c = *(plain ? plain : reader->at);
        bool is_sign = (c == '+' || c == '-') && g_ascii_tolower(before) == exponent;
        if (!is_sign && !g_ascii_isalnum(c) && c != '.' && c != '_')
            break;
        g_string_append_c(text, c);
        advance(reader, g_utf8_next_char(reader->at) - reader->at);
    }
    token->kind = TOKEN_NUMBER;
    token->text = interner_text(reader->arena, text->str);
}

static bool take(Reader *reader, Token *token, TokenKind kind, size_t length) {
    g_autofree char *text = g_strndup(reader->at, length);
    if (kind == TOKEN_NAME && length > MAX_NAME_BYTES)
        return refuse(reader->error, token, "a name has at most %d characters; shorten '%.20s...'",
                      MAX_NAME_BYTES, text);
    token->kind = kind;
    token->text = interner_text(reader->arena, text);
    advance(reader, length);
    return true;
}

static bool read_unusual(Reader *reader, Token *token) {
    gunichar c = g_utf8_get_char_validated(reader->at, -1);
    if (c > 0x10FFFF)
        return refuse(reader->error, token, "the text is not UTF-8; save it as UTF-8 or ASCII");
    if (lookalike(reader->at)) {
        token->kind = TOKEN_MARK;
        token->text = lookalike(reader->at);
        advance(reader, g_unichar_to_utf8(c, NULL));
        return true;
    }
    int shown = g_unichar_isprint(c) ? g_unichar_to_utf8(c, NULL) : 0;
    return refuse(reader->error, token,
                  "unexpected character '%.*s' (U+%04X); use ASCII names and C's operators", shown,
                  reader->at, c);
}

static bool read_token(Reader *reader, Token *token) {
    const char *at = reader->at;
    if (g_ascii_isdigit(at[*at == '.'])) {
        read_number(reader, token);
        return true;
    }
    if (identifier_length(at))
        return take(reader, token, TOKEN_NAME, identifier_length(at));
    for (size_t i = 0; i < G_N_ELEMENTS(FOREIGN); i++)
        if (strncmp(at, FOREIGN[i].text, strlen(FOREIGN[i].text)) == 0)
            return refuse(reader->error, token, "%s", FOREIGN[i].advice);
    const Infix *infix = infix_at((char[]){at[0], at[1], 0});
    if (infix || strchr("()[],?:=!~", *at))
        return take(reader, token, TOKEN_MARK, infix ? strlen(infix->spelling) : 1);
    return read_unusual(reader, token);
}

static Token *innermost(const Reader *reader) {
    GArray *open = reader->open;
    return open->len ? token_at(reader, g_array_index(open, guint, open->len - 1)) : NULL;
}

static bool end_statement(Reader *reader) {
    const Token *open = innermost(reader);
    if (open)
        return refuse(reader->error, open, "this '%s' is never closed", open->text);
    guint count = reader->tokens->len;
    if (count && token_at(reader, count - 1)->kind != TOKEN_END)
        g_array_append_val(reader->tokens, reader->after);
    return true;
}

static bool close_bracket(Reader *reader, const Token *token) {
    Token *open = innermost(reader);
    if (!open)
        return refuse(reader->error, token, "this '%s' closes nothing", token->text);
    if (token_is(open, "(") != token_is(token, ")"))
        return refuse(reader->error, token, "this '%s' does not match the '%s' at %d:%d",
                      token->text, open->text, open->line, open->column);
    open->span = (int)(reader->tokens->len - (open - token_at(reader, 0)));
    g_array_set_size(reader->open, reader->open->len - 1);
    return true;
}

static bool starts_statement(const Reader *reader, const Token *token) {
    guint count = reader->tokens->len;
    return count && token->line > reader->after.line && !innermost(reader) && is_word(token) &&
           ends_operand(token_at(reader, count - 1));
}

static bool add_token(Reader *reader) {
    Token token = here(reader);
    if (reader->tokens->len > MOST_TOKENS)
        return refuse(reader->error, &token, "the formula has over %d KB without its comments",
                      MAX_CANONICAL_BYTES >> 10);
    if (!read_token(reader, &token) ||
        (starts_statement(reader, &token) && !end_statement(reader)) ||
        (is_closing(&token) && !close_bracket(reader, &token)))
        return false;
    if (token_is(&token, "(") || token_is(&token, "["))
        g_array_append_val(reader->open, reader->tokens->len);
    g_array_append_val(reader->tokens, token);
    reader->after = here(reader);
    return true;
}

GArray *tokens_read(Interner *arena, const char *text, GError **error) {
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    Reader reader = {arena, text, 1, 1, tokens, open, {TOKEN_END, "", 1, 1, 0}, error};
    if (strnlen(text, MAX_TEXT_BYTES + 1) > MAX_TEXT_BYTES)
        return refuse_null(error, &reader.after, "the text has over %d MB", MAX_TEXT_BYTES >> 20);
    for (skip_blanks(&reader); *reader.at; skip_blanks(&reader)) {
        bool ends = *reader.at == ';';
        advance(&reader, ends);
        if (!(ends ? end_statement(&reader) : add_token(&reader)))
            return NULL;
    }
    return end_statement(&reader) ? g_steal_pointer(&tokens) : NULL;
}

static bool stands_apart(const Token *token) {
    return token_is(token, "=") || token_is(token, "?") || token_is(token, ":") ||
           (token_infix(token) && ends_operand(token - 1));
}

void tokens_append_statement(GString *text, const Token *first) {
    g_string_append(text, first->text);
    for (const Token *token = first + 1; token->kind != TOKEN_END; token++) {
        const Token *before = token - 1;
        if (stands_apart(token) || stands_apart(before) || token_is(before, ",") ||
            (is_word(before) && is_word(token)))
            g_string_append_c(text, ' ');
        g_string_append(text, token->text);
    }
}
