/* Weights and embeddings of floats go into the narrowest type that holds them exactly, and an
 * embedding that equals a dense layer's weights reads those. */
#include "compiler/graph/strips.h"
#include "compiler/passes/rewrite.h"

#include <string.h>

typedef struct {
    Builder *b;
    GPtrArray *layers, *lookups; /* of Node */
    GPtrArray *tables;           /* of Value: the constants that lookups index with data */
    GHashTable *strips;          /* from weights and tied tables to their Strips */
    GHashTable *halves;          /* from other tables to their narrower copies */
} Narrowing;

static bool holds_bytes(const Value *table) {
    return table->dtype == DTYPE_U8 || table->dtype == DTYPE_I8;
}

static bool is_table_load(Expr load) {
    const Value *table = load->value;
    return table->data && table->shape.rank == 2 && (load->args[0]->uses & USES_LOAD) &&
           (table->dtype == DTYPE_F32 || dtype_is_half(table->dtype) || holds_bytes(table)) &&
           value_count(table)->low >= LEAST_NARROW_WEIGHTS;
}

static void collect(Node *node, void *context) {
    Narrowing *n = context;
    if (node->tuned && node->tuned->workload.op == &OP_DENSE) {
        hone_strips form = workload_strips(&node->tuned->workload);
        if (node->inputs[1]->data && suits_strips(form.columns, form.depth))
            g_ptr_array_add(n->layers, node);
    }
    if (node->kind > NODE_REDUCE)
        return;
    g_autoptr(GPtrArray) loads = expr_collect(node->body, EXPR_LOAD);
    guint before = n->tables->len;
    for (guint i = 0; i < loads->len; i++)
        if (is_table_load(loads->pdata[i]))
            g_ptr_array_add(n->tables, ((Expr)loads->pdata[i])->value);
    for (guint i = before; i < n->tables->len; i++)
        g_ptr_array_add(n->lookups, node);
}

static bool has_shape(const Value *table, hone_strips form) {
    return table->shape.dims[0]->low == form.columns && table->shape.dims[1]->low == form.depth;
}

/* A table that is dequantised after the lookup may hold the codes of a layer that is before. */
static void share_codes(Narrowing *n, Value *table, Strips strips) {
    if (!holds_bytes(table) || !has_shape(table, strips.form) ||
        g_hash_table_contains(n->strips, table))
        return;
    int64_t depth = strips.form.depth;
    g_autofree uint32_t *codes = g_new(uint32_t, depth);
    for (int64_t column = 0; column < strips.form.columns; column++) {
        strips_get_codes(strips.form, strips.bytes->data, column, codes);
        for (int64_t k = 0; k < depth; k++) {
            int base =
                (int)dtype_load(table->dtype, table->data, column * depth + k) - (int)codes[k];
            if ((column || k) && base != strips.base)
                return;
            strips.base = base;
        }
    }
    g_hash_table_insert(n->strips, table, interner_copy(n->b->interner, &strips, sizeof strips));
}

static bool holds_the_same(const Value *table, const Value *weights, hone_strips form) {
    int64_t count = form.columns * form.depth;
    if (holds_bytes(table) || !has_shape(table, form))
        return false;
    if (table->dtype == DTYPE_F32)
        return memcmp(table->data, weights->data, count * sizeof(float)) == 0;
    for (int64_t i = 0; i < count; i++)
        if (dtype_load(table->dtype, table->data, i) != ((const float *)weights->data)[i])
            return false;
    return true;
}

/* NULL if they are best left as they are. */
static const Strips *narrowed(Narrowing *n, Value *weights, hone_strips form) {
    g_autoptr(GPtrArray) tied = g_ptr_array_new();
    for (guint i = 0; i < n->tables->len; i++)
        if (!g_ptr_array_find(tied, n->tables->pdata[i], NULL) &&
            holds_the_same(n->tables->pdata[i], weights, form))
            g_ptr_array_add(tied, n->tables->pdata[i]);
    DType dtype = exact_float_type(weights);
    if (dtype == DTYPE_F32 && !tied->len)
        return NULL;
    Strips made = strips_from_floats(n->b, weights, dtype, form.columns, form.depth);
    Strips *strips = interner_copy(n->b->interner, &made, sizeof made);
    g_hash_table_insert(n->strips, weights, strips);
    for (guint i = 0; i < tied->len; i++)
        g_hash_table_insert(n->strips, tied->pdata[i], strips);
    return strips;
}

static const Strips *known_strips(const Narrowing *n, const Value *matrix, int64_t depth) {
    const Strips *strips = g_hash_table_lookup(n->strips, matrix);
    return strips && strips->form.depth == depth ? strips : NULL;
}

static void narrow_layer(Narrowing *n, Node *node) {
    hone_strips form = workload_strips(&node->tuned->workload);
    for (guint i = 0; WEIGHTS_ARE_INTEGERS(form.type) && i < n->tables->len; i++)
        share_codes(n, n->tables->pdata[i], (Strips){.form = form, .bytes = node->inputs[1]});
    if (form.type)
        return;
    const Strips *strips =
        known_strips(n, node->inputs[1], form.depth) ?: narrowed(n, node->inputs[1], form);
    if (!strips)
        return;
    workload_set_strips(&node->tuned->workload, strips->form);
    node->inputs[1] = strips->bytes;
}

static Value *narrowest_copy(Builder *b, Value *table) {
    DType dtype = table->dtype == DTYPE_F32 ? exact_float_type(table) : table->dtype;
    if (dtype == table->dtype)
        return table;
    int64_t count = value_count(table)->low;
    uint16_t *halves = g_new(uint16_t, count);
    for (int64_t i = 0; i < count; i++)
        dtype_store(dtype, halves, i, ((const float *)table->data)[i]);
    return value_from_memory(b->graph, dtype, &table->shape, halves);
}

static Expr load_half(Expr x, void *halves) {
    Value *half = x->op == EXPR_LOAD ? g_hash_table_lookup(halves, x->value) : NULL;
    return half ? expr_cast(expr_load(half, x->args), x->dtype) : x;
}

static void narrow_lookup(Narrowing *n, Node *node, Value *table) {
    const Strips *strips = known_strips(n, table, table->shape.dims[1]->low);
    /* Its other readers would keep the wide table beside the copy. */
    if (!strips && table->readers == 1)
        g_hash_table_insert(n->halves, table, narrowest_copy(n->b, table));
    node->body = strips ? strips_replace_loads(n->b, node->body, table, strips)
                        : expr_rewrite(node->body, load_half, n->halves);
    node_find_inputs(n->b->graph, node);
}

void narrow_weights(Builder *b) {
    g_autoptr(GPtrArray) layers = g_ptr_array_new(), lookups = g_ptr_array_new(),
                         tables = g_ptr_array_new();
    g_autoptr(GHashTable) strips = g_hash_table_new(NULL, NULL),
                          halves = g_hash_table_new(NULL, NULL);
    Narrowing n = {b, layers, lookups, tables, strips, halves};
    region_walk(b->graph->main, collect, &n);
    for (guint i = 0; i < layers->len && builder_may_go_on(b); i++)
        narrow_layer(&n, layers->pdata[i]);
    for (guint i = 0; i < lookups->len && builder_may_go_on(b); i++)
        narrow_lookup(&n, lookups->pdata[i], tables->pdata[i]);
}
