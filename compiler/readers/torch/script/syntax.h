/* The code in a TorchScript file: the part of Python that PyTorch's printer writes. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The comments give the parts. One in brackets may be missing. */
typedef enum {
    SYNTAX_NAME,      /* `text` */
    SYNTAX_INT,       /* `integer` */
    SYNTAX_FLOAT,     /* `real` */
    SYNTAX_TEXT,      /* `text` */
    SYNTAX_ATTRIBUTE, /* object; `text` */
    SYNTAX_CALL,      /* callee, arguments... */
    SYNTAX_KEYWORD,   /* [value]; `text`. An argument by name, or a parameter and its default. */
    SYNTAX_SUBSCRIPT, /* object, index */
    SYNTAX_SLICE,     /* object, start, end */
    SYNTAX_TUPLE,     /* items... */
    SYNTAX_LIST,      /* items... */
    SYNTAX_DICT,      /* key, value, key, value... */

    SYNTAX_BLOCK,    /* statements...; any expression is one too */
    SYNTAX_ASSIGN,   /* target, value */
    SYNTAX_DECLARE,  /* target, with no value */
    SYNTAX_RETURN,   /* value */
    SYNTAX_IF,       /* condition, block, [block] */
    SYNTAX_WHILE,    /* condition, block */
    SYNTAX_FOR,      /* target, range, block */
    SYNTAX_WITH,     /* context, block */
    SYNTAX_FUNCTION, /* tuple of parameters, block; `text` */
    SYNTAX_CLASS,    /* tuple of bases, block; `text` */
} SyntaxKind;

typedef struct Syntax {
    SyntaxKind kind;
    int line, depth;
    const char *text;
    int64_t integer;
    double real;
    const struct Syntax *type; /* a parameter's annotation */
    int count;
    const struct Syntax **parts;
} Syntax;

/* No tree is deeper, so that a walk may recurse. */
enum { MAX_SYNTAX_DEPTH = 200 };

typedef struct {
    const Syntax *root; /* a block */
    GPtrArray *all;
    GStringChunk *texts;
} Source;

/* Errors start with "line N: ". */
Source *source_parse(const char *text, size_t size, GError **error);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)
