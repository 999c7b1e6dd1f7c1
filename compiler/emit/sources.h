/* The source files of a compiled folder. */
#pragma once

#include "compiler/emit/emitter.h"

typedef struct {
    char *name, *text;
    const char *const *flags; /* beyond the toolchain's, ending with NULL; borrowed */
    Language language;
    const char *sealed_in; /* the name of a user's kernel, for toolchain_seal; or NULL */
} SourceFile;

/* A GArray of SourceFile, in which those that are sealed together follow each other. `symbol` comes
 * from export_symbol. */
GArray *sources_list(const Emitter *emitter, const hone_weights_header *weights,
                     const char *symbol);

/* False for a file that is sealed with the one before it. */
bool source_starts_object(const GArray *sources, guint index);

/* Its flag that leaves making machine code to the linker; or NULL. */
const char *source_lto_flag(const SourceFile *file);

/* The language to link them as. */
Language sources_language(const GArray *sources);

/* The functions that a compiled workload exports for one of its kernels. */
typedef struct {
    const char *suffix, *result, *parameters;
} DirectFunction;

enum { DIRECT_RUN = 3, DIRECT_FUNCTION_COUNT };
extern const DirectFunction DIRECT_FUNCTIONS[DIRECT_FUNCTION_COUNT];

/* `usage` is a position in the manifest's kernels. */
char *direct_function_name(const Emitter *emitter, guint usage, const DirectFunction *function);
