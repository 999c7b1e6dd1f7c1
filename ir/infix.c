#include "ir/infix.h"

/* Longer spellings come first. */
static const Infix INFIXES[] = {
    {"||", LEVEL_OR, .op = EXPR_GUARD},
    {"&&", LEVEL_AND, .op = EXPR_GUARD},
    {"==", LEVEL_EQUALITY, .op = EXPR_EQ},
    {"!=", LEVEL_EQUALITY, EXPR_EQ, .negated = true},
    {"<=", LEVEL_COMPARISON, .op = EXPR_LE},
    {">=", LEVEL_COMPARISON, EXPR_LE, .swapped = true},
    {"<<", LEVEL_SHIFT, .op = EXPR_SHL},
    {">>", LEVEL_SHIFT, .op = EXPR_SHR},
    {"|", LEVEL_BIT_OR, .op = EXPR_OR},
    {"^", LEVEL_BIT_XOR, .op = EXPR_XOR},
    {"&", LEVEL_BIT_AND, .op = EXPR_AND},
    {"<", LEVEL_COMPARISON, .op = EXPR_LT},
    {">", LEVEL_COMPARISON, EXPR_LT, .swapped = true},
    {"+", LEVEL_SUM, .op = EXPR_ADD},
    {"-", LEVEL_SUM, .op = EXPR_SUB},
    {"*", LEVEL_PRODUCT, .op = EXPR_MUL},
    {"/", LEVEL_PRODUCT, .op = EXPR_DIV},
    {"%", LEVEL_PRODUCT, .op = EXPR_REM},
};

const Infix *infix_at(const char *text) {
    for (const Infix *infix = INFIXES; infix < INFIXES + G_N_ELEMENTS(INFIXES); infix++)
        if (g_str_has_prefix(text, infix->spelling))
            return infix;
    return NULL;
}
