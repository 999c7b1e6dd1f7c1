/* Dead code. Checks, the Ifs that hold them, and nodes that bind symbols, always stay. */
#include "compiler/passes/rewrite.h"

typedef struct {
    Graph *graph;
    bool *live;
    const void **last_reader; /* so that a node counts once, under however many shapes it reads */
} Liveness;

static void use(Liveness *liveness, Value *value, const void *reader) {
    liveness->live[value->id] = true;
    Value *storage = value_storage(value);
    if (reader && liveness->last_reader[storage->id] != reader) {
        liveness->last_reader[storage->id] = reader;
        storage->readers++;
    }
}

static void note_check(Node *node, void *found) {
    *(bool *)found |= node->kind == NODE_CHECK;
}

static bool is_needed(const Liveness *liveness, const Node *node) {
    bool needed = node->kind == NODE_CHECK || node->bind_count;
    for (int i = 0; i < node->output_count; i++)
        needed |= liveness->live[node->outputs[i]->id];
    for (int side = 0; side < 2 && !needed && node->kind == NODE_IF; side++)
        region_walk(node->regions[side], note_check, &needed);
    return needed;
}

static void sweep(Liveness *liveness, Region *region) {
    for (guint i = 0; i < region->results->len; i++)
        use(liveness, region->results->pdata[i], region);
    guint first_kept = region->nodes->len;
    for (guint i = region->nodes->len; i-- > 0;) {
        Node *node = region->nodes->pdata[i];
        if (!is_needed(liveness, node))
            continue;
        region->nodes->pdata[--first_kept] = node;
        for (int r = 0; r < 2 && node->regions[r]; r++)
            sweep(liveness, node->regions[r]);
        if (node->regions[0])
            node_find_inputs(liveness->graph, node);
        for (int input = 0; input < node->input_count; input++)
            use(liveness, node->inputs[input], node->kind == NODE_RESHAPE ? NULL : node);
    }
    if (first_kept)
        g_ptr_array_remove_range(region->nodes, 0, first_kept);
}

void remove_dead_code(Graph *graph) {
    guint count = graph->values->len;
    g_autofree bool *live = g_new0(bool, count);
    g_autofree const void **last_reader = g_new0(const void *, count);
    for (guint id = 0; id < count; id++)
        ((Value *)graph->values->pdata[id])->readers = 0;
    sweep(&(Liveness){graph, live, last_reader}, graph->main);
    for (guint id = 0; id < count; id++)
        if (!live[id])
            value_release(graph->values->pdata[id]);
}
