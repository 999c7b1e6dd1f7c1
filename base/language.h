/* The languages of users' source files. hone's own generated code is C. */
#pragma once

#include <stdbool.h>

typedef enum { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_LIMIT } Language;

typedef struct {
    const char *name;
    const char *ending;   /* of the files that hone writes */
    const char *pattern;  /* that the paths of users' files match */
    const char *variable; /* of the environment, which names the compiler */
    const char *program;  /* ... unless it is not set */
    const char *packages; /* that have one */
    const char *standard; /* a flag */
} LanguageInfo;

extern const LanguageInfo LANGUAGES[LANGUAGE_LIMIT];

/* By the path's ending; LANGUAGE_LIMIT if that is no source file's. */
Language language_of(const char *path);

/* Those of a user's flags that compiling a file of the language needs, or that linking does. The
 * lists end with NULL. */
char **flags_to_compile(const char *const *flags, Language language);
char **flags_to_link(const char *const *flags);

/* For a command that does both. */
char **flags_to_build(const char *const *flags, Language language);
