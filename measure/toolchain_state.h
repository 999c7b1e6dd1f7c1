/* What the files of the toolchain share. */
#pragma once

#include "measure/cache.h"
#include "measure/toolchain.h"

#define GCC_CXX_RUNTIME "-lstdc++"

/* A program that the environment may name. */
typedef struct {
    char what[16];
    const char *variable, *packages;
    char **command; /* which may have arguments; NULL until it is needed */

    /* Of a compiler. */
    Language language;
    char *version;
    bool is_gcc;
} Tool;

struct Toolchain {
    Tool compilers[LANGUAGE_LIMIT];
    Target target;
    int threads;
    char *flags;
    Cache cache;
    GHashTable *problems; /* by the path that the product would have had */
    const Observer *observer;
    int64_t builds, builds_at_trim;
    bool shows_progress;
};

/* Takes the command from the tool's variable, else from `otherwise`. */
bool tool_find(Tool *tool, const char *otherwise, GError **error);
void tool_clear(Tool *tool);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tool, tool_clear)

/* The start of a command line: the tool alone, or a compiler with the flags of every build. */
GStrvBuilder *tool_command(const Tool *tool);
GStrvBuilder *tool_with_flags(const Toolchain *toolchain, const Tool *compiler);

/* Runs a command to its end, and returns what it printed. */
char *tool_run(const Toolchain *toolchain, const Tool *tool, GStrvBuilder *command,
               const char *purpose, GError **error);

/* The compiler that links. If it is not of that language, it needs GCC_CXX_RUNTIME. */
const Tool *toolchain_linker(const Toolchain *toolchain, Language language);
