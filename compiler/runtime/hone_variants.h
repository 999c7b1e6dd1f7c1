/* Choosing among a library's variants. */
#ifndef HONE_VARIANTS_H
#define HONE_VARIANTS_H

#include "hone_cpu.h"
#include "hone_program.h"

#include <stdlib.h>
#include <string.h>

/* The variants for one target. */
typedef struct {
    const hone_program *const *first, *const *end;
} variant_range;

static inline variant_range variants_from(const hone_library *library,
                                          const hone_program *const *first) {
    variant_range range = {first, first};
    while (range.end < library->variants + library->variant_count &&
           strcmp((*range.end)->target, (*first)->target) == 0)
        range.end++;
    return range;
}

/* Of the targets with the best instructions that the processor has, or with those that `wanted`
 * names, the one of its own design; else the first. Empty if it can run none. */
static inline variant_range choose_target(const hone_library *library,
                                          bool (*has)(const char *needs), const char *design,
                                          const char *wanted) {
    variant_range best = {NULL, NULL};
    for (int i = 0; i < library->variant_count; i++) {
        const hone_program *variant = library->variants[i];
        if (!has(variant->needs) || (best.first && library->variants + i < best.end))
            continue;
        bool same_isa = best.first && strcmp(variant->isa, (*best.first)->isa) == 0;
        bool own = *design && strncmp(variant->target, design, strlen(design)) == 0;
        if (!best.first || (same_isa ? own : wanted && strcmp(variant->isa, wanted) == 0))
            best = variants_from(library, library->variants + i);
    }
    return best;
}

static inline variant_range variants_for_this_cpu(const hone_library *library) {
    return choose_target(library, hone_cpu_has, hone_cpu_design().text, getenv("HONE_ISA"));
}

/* The nearest by ratio. A tie goes to more threads, whose smaller chunks suit fewer as well. */
static inline const hone_program *choose_threads(variant_range range, int threads) {
    const hone_program *const *variant = range.first;
    while (variant + 1 < range.end && variant[0]->threads * variant[1]->threads > threads * threads)
        variant++;
    return *variant;
}

#endif
