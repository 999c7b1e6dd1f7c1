/* The source files of a compiled folder. */
#pragma once

#include "compiler/emit/variants.h"

typedef struct {
    char *name, *text;
    char **flags; /* beyond those for any processor of the architecture */
    Language language;
    const char *sealed_in; /* the name of a user's kernel, for toolchain_seal; or NULL */
    bool embeds; /* it takes in the weights file, and so is built beside that and never cached */
} SourceFile;

/* A GArray of SourceFile, in which those that are sealed together follow each other, and one that
 * embeds is last. `symbol` comes from export_symbol. */
GArray *sources_list(const Variants *variants, const char *symbol);

/* False for a file that is sealed with the one before it. */
bool source_starts_object(const GArray *sources, guint index);

/* Its flag that leaves making machine code to the linker; or NULL. */
const char *source_lto_flag(const SourceFile *file);

/* The language to link them as. */
Language sources_language(const GArray *sources);
