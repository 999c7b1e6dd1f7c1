/* The lines of C or C++ as the preprocessor sees them. */
#pragma once

#include "base/language.h"

typedef struct {
    char **lines; /* ending with NULL; borrowed */
    Language language;
    int next; /* from 0 */
} Scanner;

static inline bool scanner_has_more(const Scanner *scanner) {
    return scanner->lines[scanner->next];
}

/* With continuations joined, comments removed and raw strings emptied. */
char *scanner_next_line(Scanner *scanner);
