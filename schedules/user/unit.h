/* A source file with the user's own headers pasted in. One text that stands alone can be cached by
 * content, sent to another machine and shipped in a compiled folder. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/language.h"

typedef struct {
    char *file;
    int line;
    char *text; /* without comments or line continuations */
} Directive;

/* An empty list of Directive pointers, which owns what is added to it. */
GPtrArray *directives_new(void);
void directives_add(GPtrArray *list, const char *file, int line, const char *text);

typedef struct {
    Language language;
    GString *text;      /* with #line markers, and without hone's pragmas */
    GString *code;      /* the lines that are not directives, without comments */
    GChecksum *digest;  /* of every file's content, whatever its path and line endings */
    GPtrArray *pragmas; /* of Directive: what follows `#pragma hone` */
    GPtrArray *macros;  /* of Directive: the names that are defined unconditionally */
    GPtrArray *files;   /* of char: the paths that it was read from, and is built with */
} Unit;

/* `folders` are searched for headers, and end with NULL. A header that is not found there or
 * beside the file that includes it is left to the compiler. */
Unit *unit_read(const char *path, const char *const *folders, GError **error);
void unit_free(Unit *unit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unit, unit_free)

/* Source and paths need not be UTF-8, so JSON carries them with C's escapes, which g_strcompress
 * undoes. */
json_t *bytes_to_json(const char *bytes);

/* The copy has the same text and directives, and an empty digest. NULL if the JSON is no unit. */
json_t *unit_to_json(const Unit *unit);
Unit *unit_from_json(json_t *json);

/* What follows the word, in any case, at the start of the text; or NULL. */
const char *after_word(const char *text, const char *word);

/* The path of a file that is named relative to a folder, unless it is absolute. */
char *path_within(const char *folder, const char *name);

/* Makes the compiler attribute the next line of the text to this place. */
void append_line_marker(GString *text, const char *file, int line);

/* Puts "file:line: " before the error's message, and is false. */
bool blame(const Directive *directive, GError **error);

/* Like fail, for a mistake in the input at that place. */
#define fail_at(directive, error, ...)                                                             \
    (g_set_error(error, HONE_ERROR, HONE_INPUT, __VA_ARGS__), blame(directive, error))
