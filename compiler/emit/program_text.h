/* The C of one variant, and of the table that leads the runtime to all of them. */
#pragma once

#include "compiler/emit/variants.h"

/* How each of a library's own files starts. `variant` is NULL for one that serves them all. */
Code start_file(const CompileOptions *options, const Emitter *variant);

/* A file of the loops from `first` to below `end`. */
Code loops_text(const Emitter *emitter, guint first, guint end);

/* The steps, with the loops below `own_loops`, and their hone_program. With `exports`, that leads
 * to the user's own function. */
Code program_text(const Emitter *emitter, guint own_loops, bool exports);

/* The hone_library, and any direct functions. */
Code library_text(const Variants *variants);

/* The functions that a compiled workload exports for one of its kernels. */
typedef struct {
    const char *suffix, *result, *parameters, *arguments;
} DirectFunction;

enum { DIRECT_RUN = 3, DIRECT_FUNCTION_COUNT };
extern const DirectFunction DIRECT_FUNCTIONS[DIRECT_FUNCTION_COUNT];

/* `usage` is a position in the manifest's kernels. */
char *direct_function_name(const Emitter *emitter, guint usage, const DirectFunction *function);
