/* Every command and call, with its options. Calls are checked against this table, and hone_commands
 * gives it to the command line for parsing, help, the man page and completion. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef enum {
    OPTION_TEXT,
    OPTION_FLAG,
    OPTION_WORD,     /* one of `words`, in any case */
    OPTION_INTEGER,  /* from `least` to `most` */
    OPTION_INTEGERS, /* such integers, between commas */
    OPTION_DURATION, /* 90s, 1h30m */
    OPTION_SETTING,  /* NAME=VALUE, where the name may hold an equals sign too */
    OPTION_MACRO,    /* NAME[=VALUE]; all options of this kind set the same names */
    OPTION_KINDS,
} OptionKind;

typedef struct {
    const char *name, *placeholder, *help;
    OptionKind kind;
    char letter; /* the short form */
    bool repeats;
    bool positional;       /* a command's arguments are passed as this option */
    bool command_only;     /* the command line acts on it, and the call does not take it */
    const char *preset;    /* the value that a call is given in its absence ... */
    const char *otherwise; /* ... or a description of what the call then chooses ... */
    const char *missing;   /* ... or the message with which the call fails */
    const char *const *words;
    int64_t least, most;
} Option;

typedef struct {
    const char *name;
    const char *usage, *summary, *example; /* NULL for a call that is no command */
    int least_arguments, most_arguments;
    const Option *const *options; /* ends with NULL */
} Command;

/* In the order of `hone --help`, ending with a NULL name. */
extern const Command COMMANDS[];

/* The words of an option, as in "a, b or c". */
char *option_spell_words(const Option *option);
