/* Splits TorchScript code into tokens, one at a time. */
#pragma once

#include "base/error.h"

typedef enum {
    TOKEN_END, /* of the file, or after an error */
    TOKEN_NEWLINE,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_TEXT,
    TOKEN_SIGN,
} TokenKind;

typedef struct {
    const char *at, *end;
    int line, brackets;
    GError *error; /* the first */

    /* The current token. */
    TokenKind kind;
    GString *text; /* a string's is unquoted */
    int indent;    /* of the line that its statement starts on */
} Tokens;

/* Start with the kind TOKEN_NEWLINE. */
void tokens_advance(Tokens *t);

/* Keeps the first error, and ends the tokens. */
void tokens_fail(Tokens *t, const char *format, ...) G_GNUC_PRINTF(2, 3);
