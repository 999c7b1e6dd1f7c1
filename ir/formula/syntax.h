/* A formula's statements as trees, before names and types mean anything. */
#pragma once

#include "ir/formula/tokens.h"
#include "ir/nest.h"

typedef enum {
    SYNTAX_NUMBER,
    SYNTAX_NAME,      /* its parts are indices, if it has any */
    SYNTAX_CALL,      /* its parts are arguments */
    SYNTAX_UNARY,     /* one part */
    SYNTAX_BINARY,    /* two */
    SYNTAX_CHOICE,    /* three */
    SYNTAX_RANGE,     /* the token names an index, and the part is its extent */
    SYNTAX_REDUCTION, /* its parts are ranges, and it has a body */

    /* Statements, whose token is the name that they define. The keyword comes just before it. */
    SYNTAX_SIZE,   /* a body */
    SYNTAX_INPUT,  /* its parts are extents */
    SYNTAX_LET,    /* its parts are ranges, and it has a body */
    SYNTAX_OUTPUT, /* likewise */
} SyntaxKind;

typedef struct Syntax Syntax;
struct Syntax {
    SyntaxKind kind;
    const Token *token;
    int count;
    Syntax *parts, *body;
    Syntax *next;    /* the part or statement that follows */
    DType dtype;     /* of an input */
    Reducer reducer; /* of a reduction */
};

/* The first statement; there must be a token. The trees belong to `arena`. */
const Syntax *syntax_parse(Interner *arena, const GArray *tokens, GError **error);

/* REDUCE_REPLACE for a name that is no reduction's. */
Reducer reducer_from_name(const char *name);
