/* A formula: arrays that are defined element by element, as Maps and Reduces. docs/formulas.md has
 * the syntax. */
#pragma once

#include "ir/nest.h"

enum { MAX_FORMULA_SIZES = 24, MAX_FORMULA_OPERANDS = 16, MAX_FORMULA_STAGES = 256 };

/* A size that the text gives as a number, or that a setting overrides. One that follows from others
 * is not listed. */
typedef struct {
    const char *name;
    int64_t value;
    Dim dim; /* the value, or if the size is free a symbol that is at least 1 */
} FormulaSize;

/* An input, a `let`, an output, or a reduction that was taken out of another expression. */
typedef struct {
    const char *name; /* a C identifier, unique in the formula */
    Value *value;     /* its id is its position among the formula's arrays */
    bool is_input, is_output;
    int line; /* where the text defines it */

    /* Unless it is an input: a Map or a Reduce of the value's shape and type, whose loads have an
     * index for each axis of an earlier array. A Reduce has a `finish`, if only the total. An index
     * that is not proved to be in range lies under an EXPR_CHECK. */
    Nest nest;
    const char *axis_names[MAX_AXES];
} FormulaArray;

typedef struct {
    Interner *interner; /* owns all else */
    int size_count;
    FormulaSize sizes[MAX_FORMULA_SIZES];
    int array_count;
    FormulaArray *arrays; /* in order of definition; a `let` that no output needs is left out */

    /* The statements on one line, with ; between them, spaced in one way, and without comments or
     * the listed sizes. It parses to the same formula after a `size NAME = VALUE;` for each. */
    const char *canonical;
} Formula;

/* Overrides the size of that name, if there is one. Lists end with a NULL name. */
typedef struct {
    const char *name;
    int64_t value;
    bool keeps_value; /* the text's own stands, and `value` means nothing */
    bool free;
} SizeSetting;

/* Errors start with "LINE:COLUMN: ". Every extent is at least 1 at the sizes' values. Symbols are
 * numbered in the order of the free sizes. `settings` may be NULL. */
Formula *formula_parse(const char *text, const SizeSetting *settings, GError **error);
void formula_free(Formula *formula);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Formula, formula_free)

/* The value of each symbol, for dim_evaluate. */
void formula_symbols(const Formula *formula, int64_t symbols[MAX_FORMULA_SIZES]);

/* Whether rounding may change a result by a jump: it compares, rounds or truncates a computed
 * float, or takes the position of an extreme. */
bool formula_has_jumps(const Formula *formula);
