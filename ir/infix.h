/* C's binary operators, for the parsers of sizes and of formulas. */
#pragma once

#include "ir/expr.h"

/* From the loosest to the tightest. */
enum {
    LEVEL_OR = 1,
    LEVEL_AND,
    LEVEL_BIT_OR,
    LEVEL_BIT_XOR,
    LEVEL_BIT_AND,
    LEVEL_EQUALITY,
    LEVEL_COMPARISON,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
};

typedef struct {
    const char *spelling;
    int level;
    ExprOp op; /* EXPR_GUARD for && and || */
    bool swapped, negated;
} Infix;

/* The operator that the text starts with, or NULL. */
const Infix *infix_at(const char *text);
