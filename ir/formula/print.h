/* Maps and Reduces as the text of a formula. */
#pragma once

#include "ir/nest.h"

typedef struct {
    Nest nest;    /* as it was built, with an index for each axis of what it loads */
    Value *value; /* what later stages load it as */
} PrintedStage;

typedef struct {
    char *statements;  /* without the sizes; the last stage is the output y, and the others t0... */
    GPtrArray *inputs; /* of Value: x0, x1... */
    GPtrArray *sizes;  /* of Dim: what N0, N1... stand for */
} PrintedFormula;

/* Which of the two the sizes stand for: each dimension that is not fixed, or each symbol in one.
 * The first loses what the dimensions have in common, which proves some indices to be in range. */
typedef enum { SIZES_ARE_DIMENSIONS, SIZES_ARE_SYMBOLS } SizeNaming;

/* NULL if a stage has a check or anything else that no formula says, or is too large as a tree. */
PrintedFormula *formula_print(const PrintedStage *stages, int count, SizeNaming naming);
void printed_formula_free(PrintedFormula *printed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrintedFormula, printed_formula_free)
