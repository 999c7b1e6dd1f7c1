/* All that one library holds: an emitted program for each target and thread count. */
#pragma once

#include "compiler/emit/emitter.h"

typedef struct {
    const CompileOptions *options;
    GPtrArray *emitters; /* in the order of hone_library's variants */
    hone_weights_header weights;
} Variants;

/* Also writes their weights, in which equal packings are stored once. Borrows its arguments. */
Variants *variants_emit(const PlannedProgram *planned, int count, const CompileOptions *options,
                        const char *weights_path, GError **error);
void variants_free(Variants *variants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Variants, variants_free)

/* Speaks for all of them about inputs, outputs and caches. */
static inline const Emitter *variants_first(const Variants *variants) {
    return variants->emitters->pdata[0];
}

/* The one that asks least of a processor. */
static inline const Emitter *variants_last(const Variants *variants) {
    return variants->emitters->pdata[variants->emitters->len - 1];
}

/* Whether it has a user's kernel with several threads for its regions. */
bool emitter_needs_openmp(const Emitter *emitter);
