/* Visiting and rebuilding expressions, each shared part once. */
#include "ir/intern.h"

typedef struct {
    GHashTable *seen;
    GHashTable *replacements; /* may be NULL */
    void (*visit)(Expr, void *);
    Expr (*change)(Expr, void *); /* may be NULL */
    void *context;
} Walk;

static void walk_from(Walk *walk, Expr x) {
    if (!g_hash_table_add(walk->seen, (void *)x))
        return;
    for (int i = 0; i < x->count; i++)
        walk_from(walk, x->args[i]);
    walk->visit(x, walk->context);
}

void expr_walk(Expr root, void (*visit)(Expr x, void *context), void *context) {
    if (!root)
        return;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    walk_from(&(Walk){.seen = seen, .visit = visit, .context = context}, root);
}

typedef struct {
    ExprOp op;
    GPtrArray *found;
} Collection;

static void collect(Expr x, void *context) {
    Collection *collection = context;
    if (x->op == collection->op)
        g_ptr_array_add(collection->found, (void *)x);
}

GPtrArray *expr_collect(Expr root, ExprOp op) {
    Collection collection = {op, g_ptr_array_new()};
    expr_walk(root, collect, &collection);
    return collection.found;
}

Expr expr_with_arguments(Expr x, const Expr *args) {
    switch (x->op) {
    case EXPR_LOAD:
        return expr_load(x->value, args);
    case EXPR_CAST:
        return expr_cast(args[0], x->dtype);
    case EXPR_SELECT:
        return expr_select(args[0], args[1], args[2]);
    case EXPR_GUARD:
        return expr_guard(args[0], args[1], args[2]);
    case EXPR_CHECK:
        return expr_check(args[0], args[1], x->text);
    default:
        return x->count == 1 ? expr_unary(x->op, args[0]) : expr_binary(x->op, args[0], args[1]);
    }
}

static Expr rewrite_from(Walk *walk, Expr x) {
    void *known = walk->replacements ? g_hash_table_lookup(walk->replacements, x) : NULL;
    if (known || g_hash_table_lookup_extended(walk->seen, x, NULL, &known))
        return known;
    Expr args[MAX_RANK] = {0};
    bool changed = false;
    for (int i = 0; i < x->count; i++) {
        args[i] = rewrite_from(walk, x->args[i]);
        changed |= args[i] != x->args[i];
    }
    Expr result = changed ? expr_with_arguments(x, args) : x;
    /* If simplifying left another kind of expression, that has been through `change` or is new. */
    bool is_argument = false;
    for (int i = 0; changed && i < x->count; i++)
        is_argument |= result == args[i];
    bool same_kind = result && result->op == x->op && result->value == x->value;
    if (walk->change && same_kind && !is_argument)
        result = walk->change(result, walk->context);
    g_hash_table_insert(walk->seen, (void *)x, (void *)result);
    return result;
}

Expr expr_rewrite(Expr root, Expr (*change)(Expr x, void *context), void *context) {
    if (!root)
        return NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return rewrite_from(&(Walk){.seen = seen, .change = change, .context = context}, root);
}

typedef struct {
    const Expr *index;
    int count;
} Substitution;

static Expr substitute_axis(Expr x, void *context) {
    const Substitution *substitution = context;
    return x->op == EXPR_AXIS && x->number < substitution->count ? substitution->index[x->number]
                                                                 : x;
}

Expr expr_substitute(Expr root, const Expr *index, int count) {
    if (!root || !root->axes)
        return root;
    return expr_rewrite(root, substitute_axis, &(Substitution){index, count});
}

Expr expr_replace(Expr root, Expr from, Expr to) {
    if (!root)
        return NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(seen, (void *)from, (void *)to);
    return rewrite_from(&(Walk){.seen = seen}, root);
}

Expr expr_replace_all(Expr root, GHashTable *replacements) {
    if (!root)
        return NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    return rewrite_from(&(Walk){.seen = seen, .replacements = replacements}, root);
}
