/* Writing C text. Whatever a user named enters it through c_string or c_comment alone. */
#pragma once

#include <glib.h>

typedef struct {
    GString *text;
    int depth;
    GStringChunk *fragments;
} Code;

Code code_new(void);
void code_clear(Code *code);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Code, code_clear)

/* Adds an indented line. One that ends with { opens a level, and one that starts with } ends it. */
void code_line(Code *code, const char *format, ...) G_GNUC_PRINTF(2, 3);
void code_blank(Code *code);

/* A piece of text that lasts as long as the code. */
const char *code_format(Code *code, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The list with one more item after a comma. An empty list is NULL. */
const char *code_list(Code *code, const char *list, const char *item);

/* A string literal. Text too long for a message loses its middle. */
const char *c_string(Code *code, const char *text);

/* The text with everything but plain characters replaced, for the inside of a comment. */
const char *c_comment(Code *code, const char *text);
