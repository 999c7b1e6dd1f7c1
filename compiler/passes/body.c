#include "compiler/passes/body.h"

struct Body {
    GHashTable *users, *load_counts, *replacements;
};

static void note_operation(Expr x, void *context) {
    Body *body = context;
    for (int i = 0; i < x->count; i++) {
        if (!(x->args[i]->uses & USES_LOAD))
            continue;
        GPtrArray *users = g_hash_table_lookup(body->users, x->args[i]);
        if (!users)
            g_hash_table_insert(body->users, (void *)x->args[i], users = g_ptr_array_new());
        g_ptr_array_add(users, (void *)x);
    }
    if (x->op == EXPR_LOAD) {
        Value *storage = value_storage(x->value);
        g_hash_table_insert(body->load_counts, storage,
                            GINT_TO_POINTER(body_load_count(body, storage) + 1));
    }
}

Body *body_new(Expr root) {
    Body *body = g_new(Body, 1);
    *body = (Body){g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                   g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    expr_walk(root, note_operation, body);
    return body;
}

void body_free(Body *body) {
    g_hash_table_unref(body->users);
    g_hash_table_unref(body->load_counts);
    g_hash_table_unref(body->replacements);
    g_free(body);
}

const GPtrArray *body_users(const Body *body, Expr x) {
    return g_hash_table_lookup(body->users, x);
}

Expr sole_parent(const Body *body, Expr x) {
    const GPtrArray *users = body_users(body, x);
    return users && users->len == 1 ? users->pdata[0] : NULL;
}

Expr other_argument(const Body *body, Expr parent, Expr argument) {
    Expr other = parent->args[parent->args[0] == argument];
    return g_hash_table_lookup(body->replacements, other) ?: other;
}

int body_load_count(const Body *body, const Value *storage) {
    return GPOINTER_TO_INT(g_hash_table_lookup(body->load_counts, storage));
}

/* Takes x from the users of its arguments, and so on down for those that it alone used. */
static void forget(Body *body, Expr x) {
    for (int i = 0; i < x->count && !g_hash_table_contains(body->replacements, x); i++) {
        GPtrArray *users = g_hash_table_lookup(body->users, x->args[i]);
        if (users && g_ptr_array_remove_fast(users, (void *)x) && users->len == 0) {
            g_hash_table_remove(body->users, x->args[i]);
            forget(body, x->args[i]);
        }
    }
}

void body_replace(Body *body, Expr part, Expr with) {
    forget(body, part);
    g_hash_table_insert(body->replacements, (void *)part, (void *)with);
}

Expr body_rebuild(const Body *body, Expr part) {
    return g_hash_table_size(body->replacements) ? expr_replace_all(part, body->replacements)
                                                 : part;
}
