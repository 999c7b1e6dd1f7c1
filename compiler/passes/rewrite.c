/* The loop that every pass runs in. */
#include "compiler/passes/rewrite.h"

static Value *current(Value *value) {
    while (value->replacement)
        value = value->replacement;
    return value;
}

static Expr load_current(Expr x, void *context) {
    (void)context;
    return x->op == EXPR_LOAD && x->value->replacement ? expr_load(current(x->value), x->args) : x;
}

static bool update_inputs(Graph *graph, Node *node) {
    bool stale = node->regions[0];
    for (int i = 0; i < node->input_count; i++) {
        stale |= node->inputs[i]->replacement != NULL;
        node->inputs[i] = current(node->inputs[i]);
    }
    if (!stale)
        return false;
    node->body = expr_rewrite(node->body, load_current, NULL);
    node->finish = expr_rewrite(node->finish, load_current, NULL);
    node->target = expr_rewrite(node->target, load_current, NULL);
    node_find_inputs(graph, node);
    return true;
}

static void replace(Value *old, Value *with) {
    old->replacement = with;
    value_storage(with)->readers += old->readers;
}

static Value *absorb_loads(Builder *b, Node *node, Absorber *absorb) {
    if (node->kind != NODE_MAP)
        return NULL;
    const Shape *shape = &node->outputs[0]->shape;
    g_autoptr(Body) body = body_new(node->body);
    g_autoptr(GPtrArray) loads = expr_collect(node->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        Value *storage = value_storage(load->value);
        const Node *producer = producer_of(storage, NODE_TUNED);
        if (producer && tuned_is_builtin(producer->tuned) && storage->readers == 1 &&
            body_load_count(body, storage) == 1 && is_elementwise(load, shape))
            absorb(b, producer, shape, body, load);
    }
    Expr rest = body_rebuild(body, node->body);
    return rest == node->body ? NULL : build_map(b, shape, rest);
}

static Value *apply_pass(Builder *b, const Pass *pass, Node *node, GHashTable *seen) {
    if (pass->merges_duplicates)
        return find_duplicate(b, node, seen);
    if (node->tuned && !tuned_is_builtin(node->tuned))
        return NULL;
    return pass->absorb ? absorb_loads(b, node, pass->absorb) : pass->rewrite(b, node);
}

static void rewrite_region(Builder *b, Region *region, const Pass *pass) {
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GPtrArray) nodes = region->nodes;
    region->nodes = g_ptr_array_sized_new(nodes->len);
    for (guint i = 0; i < nodes->len && builder_may_go_on(b); i++) {
        Node *node = nodes->pdata[i];
        for (int r = 0; r < 2 && node->regions[r]; r++)
            rewrite_region(b, node->regions[r], pass);
        b->region = region;
        b->name = node->name;
        bool changed = update_inputs(b->graph, node);
        Value *result = apply_pass(b, pass, node, seen);
        if (!result && changed && node->kind == NODE_RESHAPE)
            result = build_alias(b, node->inputs[0], &node->outputs[0]->shape);
        if (!result)
            g_ptr_array_add(region->nodes, node);
        else if (node->output_count)
            replace(node->outputs[0], result);
    }
    for (guint i = 0; i < region->results->len; i++)
        region->results->pdata[i] = current(region->results->pdata[i]);
}

void graph_rewrite(Builder *b, const Pass *pass) {
    rewrite_region(b, b->graph->main, pass);
}

Value *rebuild_node(Builder *b, const Node *node, const Shape *shape, Expr body, Expr finish) {
    return node->kind == NODE_MAP
               ? build_map(b, shape, body)
               : build_reduction(b, shape, &node->domain, node->reducer, body, finish);
}

Value *build_tuned_as(Builder *b, const Node *original, const Tuned *tuned, Value *const *operands,
                      int count, const Shape *shape) {
    const char *name = b->name;
    b->name = original->name;
    Value *result = build_tuned(b, tuned, operands, count, shape);
    b->name = name;
    return result;
}
