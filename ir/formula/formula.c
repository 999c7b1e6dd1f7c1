/* What can be asked of a formula once it is parsed. */
#include "ir/formula/formula.h"

void formula_free(Formula *formula) {
    if (formula)
        interner_free(formula->interner);
}

void formula_symbols(const Formula *formula, int64_t symbols[MAX_FORMULA_SIZES]) {
    for (int i = 0; i < formula->size_count; i++) {
        const FormulaSize *size = &formula->sizes[i];
        if (size->dim->op == EXPR_SYMBOL)
            symbols[size->dim->number] = size->value;
    }
}

typedef struct {
    const Formula *formula;
    GHashTable *rounded; /* the floats that may differ with the way that they are computed */
    bool found;
} JumpSearch;

static bool jumps(Expr x) {
    return (x->op >= EXPR_FLOOR && x->op <= EXPR_ROUND) || x->op == EXPR_REM ||
           (x->op >= EXPR_EQ && x->op <= EXPR_LE) ||
           (x->op == EXPR_CAST && !dtype_is_float(x->dtype));
}

static bool may_round(const Formula *formula, Expr x) {
    static const bool IS_EXACT[EXPR_LIMIT] = {
        [EXPR_CONST] = true, [EXPR_CAST] = true,  [EXPR_NEG] = true,    [EXPR_ABS] = true,
        [EXPR_FLOOR] = true, [EXPR_CEIL] = true,  [EXPR_ROUND] = true,  [EXPR_MIN] = true,
        [EXPR_MAX] = true,   [EXPR_GUARD] = true, [EXPR_SELECT] = true, [EXPR_CHECK] = true};
    return x->op == EXPR_LOAD ? !formula->arrays[x->value->id].is_input : !IS_EXACT[x->op];
}

static void look_for_jump(Expr x, void *context) {
    JumpSearch *search = context;
    bool takes_rounded = false;
    for (int i = 0; i < x->count; i++)
        takes_rounded |= g_hash_table_contains(search->rounded, x->args[i]);
    search->found |= takes_rounded && jumps(x);
    if (dtype_is_float(x->dtype) && (takes_rounded || may_round(search->formula, x)))
        g_hash_table_add(search->rounded, (void *)x);
}

bool formula_has_jumps(const Formula *formula) {
    g_autoptr(GHashTable) rounded = g_hash_table_new(NULL, NULL);
    JumpSearch search = {formula, rounded, false};
    for (int i = 0; i < formula->array_count; i++) {
        const Nest *nest = &formula->arrays[i].nest;
        search.found |= nest->reducer >= REDUCE_ARGMIN;
        expr_walk(nest->body, look_for_jump, &search);
        expr_walk(nest->finish, look_for_jump, &search);
    }
    return search.found;
}
