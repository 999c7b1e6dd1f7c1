/* A formula's text as tokens, and tokens as canonical text. */
#pragma once

#include "ir/infix.h"

enum { MAX_TEXT_BYTES = 1 << 20, MAX_CANONICAL_BYTES = 1 << 16, MAX_NAME_BYTES = 63 };

typedef enum { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_MARK } TokenKind;

typedef struct {
    TokenKind kind;
    const char *text; /* ASCII; empty for the end of a statement */
    int line, column;
    int span; /* of an opening bracket: how many tokens later it closes */
} Token;

/* Of Token. Each statement has at least one before its TOKEN_END, and its brackets match. The
 * texts belong to `arena`. */
GArray *tokens_read(Interner *arena, const char *text, GError **error);

bool token_is(const Token *token, const char *text);

/* The binary operator that it spells, or NULL. */
const Infix *token_infix(const Token *token);

/* Appends the statement that starts at `first`. Stored records are keyed by this spacing. */
void tokens_append_statement(GString *text, const Token *first);

/* Sets an error that starts with the token's line and column. */
void token_report(GError **error, const Token *at, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define refuse(error, at, ...) (token_report(error, at, __VA_ARGS__), false)
#define refuse_null(error, at, ...) (token_report(error, at, __VA_ARGS__), NULL)
