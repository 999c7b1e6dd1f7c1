#include "compiler/readers/onnx/order.h"

#include "compiler/readers/onnx/catalogue.h"

static void add_used_names(const NodeProto *node, GPtrArray *used);

/* The names that the graph takes from the graphs around it. */
static void add_captured_names(const GraphProto *graph, GPtrArray *captured) {
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    for (size_t i = 0; i < graph->n_input; i++)
        g_hash_table_add(own, (void *)or_empty(graph->input[i]->name));
    for (size_t i = 0; i < graph->n_initializer; i++)
        g_hash_table_add(own, (void *)or_empty(graph->initializer[i]->name));
    for (size_t i = 0; i < graph->n_node; i++) {
        add_used_names(graph->node[i], used);
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            g_hash_table_add(own, graph->node[i]->output[j]);
    }
    for (size_t i = 0; i < graph->n_output; i++)
        g_ptr_array_add(used, (void *)or_empty(graph->output[i]->name));
    for (guint i = 0; i < used->len; i++)
        if (g_hash_table_add(own, used->pdata[i]))
            g_ptr_array_add(captured, used->pdata[i]);
}

static void add_used_names(const NodeProto *node, GPtrArray *used) {
    for (size_t i = 0; i < node->n_input; i++)
        g_ptr_array_add(used, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->g)
            add_captured_names(node->attribute[i]->g, used);
}

typedef struct {
    NodeProto *node;
    enum { UNSEEN, WAITING, PLACED } state;
} Entry;

/* Depth first, on a stack of its own: a chain may be as long as the model. */
static void place(Builder *b, Entry *root, GHashTable *writers, GPtrArray *order) {
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, root);
    while (stack->len && !b->error) {
        Entry *entry = stack->pdata[stack->len - 1];
        if (entry->state != UNSEEN) {
            if (entry->state == WAITING)
                g_ptr_array_add(order, entry->node);
            entry->state = PLACED;
            g_ptr_array_remove_index(stack, stack->len - 1);
            continue;
        }
        entry->state = WAITING;
        g_autoptr(GPtrArray) used = g_ptr_array_new();
        add_used_names(entry->node, used);
        for (guint i = 0; i < used->len; i++) {
            Entry *writer = g_hash_table_lookup(writers, used->pdata[i]);
            if (writer && writer->state == WAITING)
                build_fail(b, HONE_INPUT, "the graph is cyclic: '%s' depends on its own output",
                           node_label(entry->node));
            if (writer && writer->state == UNSEEN)
                g_ptr_array_add(stack, writer);
        }
    }
}

GPtrArray *order_nodes(Builder *b, NodeProto *const *nodes, size_t count) {
    g_autofree Entry *entries = g_new0(Entry, count);
    g_autoptr(GHashTable) writers = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        entries[i].node = nodes[i];
        for (size_t j = 0; j < nodes[i]->n_output; j++) {
            char *name = nodes[i]->output[j];
            if (*name && !g_hash_table_insert(writers, name, &entries[i]))
                build_fail(b, HONE_INPUT, "more than one node writes '%s'", name);
        }
    }
    GPtrArray *order = g_ptr_array_sized_new(count);
    for (size_t i = 0; i < count && !b->error; i++)
        place(b, &entries[i], writers, order);
    return order;
}
