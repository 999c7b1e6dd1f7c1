/* The graph's memory, and questions about its values and nodes. */
#include "compiler/graph/edit.h"

static void region_free(void *pointer) {
    Region *region = pointer;
    g_ptr_array_unref(region->parameters);
    g_ptr_array_unref(region->nodes);
    g_ptr_array_unref(region->results);
    g_free(region);
}

Region *region_new(Graph *graph) {
    Region *region = g_new(Region, 1);
    *region = (Region){g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()};
    g_ptr_array_add(graph->regions, region);
    return region;
}

void value_release(Value *value) {
    g_clear_pointer(&value->bytes, g_bytes_unref);
    value->data = NULL;
}

static void value_free(void *value) {
    value_release(value);
    g_free(value);
}

Graph *graph_new(void) {
    Graph *graph = g_new(Graph, 1);
    *graph = (Graph){.interner = interner_new(),
                     .input_names = g_ptr_array_new_with_free_func(g_free),
                     .output_names = g_ptr_array_new_with_free_func(g_free),
                     .values = g_ptr_array_new_with_free_func(value_free),
                     .regions = g_ptr_array_new_with_free_func(region_free),
                     .data_files = g_ptr_array_new_with_free_func(g_free),
                     .ties = g_hash_table_new(NULL, NULL),
                     .output_ranks = g_hash_table_new(NULL, NULL)};
    graph->main = region_new(graph);
    return graph;
}

void graph_free(Graph *graph) {
    if (!graph)
        return;
    json_decref(graph->decisions);
    g_clear_pointer(&graph->roundable, g_array_unref);
    g_ptr_array_unref(graph->input_names);
    g_ptr_array_unref(graph->output_names);
    g_ptr_array_unref(graph->values);
    g_ptr_array_unref(graph->regions);
    g_ptr_array_unref(graph->data_files);
    g_hash_table_unref(graph->ties);
    g_hash_table_unref(graph->output_ranks);
    interner_free(graph->interner);
    g_free(graph);
}

Value *value_new(Graph *graph, DType dtype, const Shape *shape) {
    Value *value = g_new(Value, 1);
    *value = (Value){.interner = graph->interner, .id = (int)graph->values->len, .dtype = dtype};
    value->shape.rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++)
        value->shape.dims[axis] = shape->dims[axis];
    g_ptr_array_add(graph->values, value);
    return value;
}

Value *value_from_memory(Graph *graph, DType dtype, const Shape *shape, void *data) {
    Value *value = value_new(graph, dtype, shape);
    size_t bytes = (size_t)value_count(value)->constant.integer * dtype_info(dtype)->size;
    data = data ? data : g_malloc0(1);
    value->data = data;
    value->bytes = g_bytes_new_take(data, bytes);
    return value;
}

const char *node_kind_name(NodeKind kind) {
    static const char *const NAMES[NODE_LIMIT] = {
        "map",    "reduce",    "reshape", "bits", "tuned",   "scatter", "cumulate",
        "top_k",  "sort_rows", "nonzero", "nms",  "fourier", "draw",    "append",
        "forest", "bind",      "check",   "if",   "loop"};
    return NAMES[kind];
}

Value *value_storage(Value *value) {
    while (value->node && value->node->kind == NODE_RESHAPE)
        value = value->node->inputs[0];
    return value;
}

Nest node_nest(const Node *node) {
    static const NestKind KINDS[] = {
        [NODE_MAP] = NEST_MAP, [NODE_REDUCE] = NEST_REDUCE, [NODE_SCATTER] = NEST_SCATTER};
    const Value *output = node->outputs[0];
    return (Nest){.kind = KINDS[node->kind],
                  .interner = output->interner,
                  .dtype = output->dtype,
                  .reducer = node->reducer,
                  .shape = node->kind == NODE_SCATTER ? (Shape){0} : output->shape,
                  .domain = node->domain,
                  .body = node->body,
                  .finish = node->finish,
                  .target = node->target};
}

void region_walk(const Region *region, void (*visit)(Node *node, void *context), void *context) {
    for (guint i = 0; i < region->nodes->len; i++) {
        Node *node = region->nodes->pdata[i];
        visit(node, context);
        for (int r = 0; r < 2 && node->regions[r]; r++)
            region_walk(node->regions[r], visit, context);
    }
}

typedef struct {
    GPtrArray *found;
    GHashTable *seen;
} Inputs;

static void add_input(Inputs *inputs, Value *value) {
    if (g_hash_table_add(inputs->seen, value))
        g_ptr_array_add(inputs->found, value);
}

static void add_loaded(Expr x, void *inputs) {
    if (x->op == EXPR_LOAD)
        add_input(inputs, x->value);
}

static void add_captures(Inputs *inputs, const Region *region) {
    for (guint i = 0; i < region->parameters->len; i++)
        g_hash_table_add(inputs->seen, region->parameters->pdata[i]);
    for (guint i = 0; i < region->nodes->len; i++) {
        const Node *node = region->nodes->pdata[i];
        for (int input = 0; input < node->input_count; input++)
            add_input(inputs, node->inputs[input]);
        for (int output = 0; output < node->output_count; output++)
            g_hash_table_add(inputs->seen, node->outputs[output]);
    }
    for (guint i = 0; i < region->results->len; i++)
        add_input(inputs, region->results->pdata[i]);
}

void node_find_inputs(Graph *graph, Node *node) {
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Inputs inputs = {found, seen};
    for (int i = 0; i < node->operands; i++) {
        g_ptr_array_add(found, node->inputs[i]);
        g_hash_table_add(seen, node->inputs[i]);
    }
    expr_walk(node->body, add_loaded, &inputs);
    expr_walk(node->finish, add_loaded, &inputs);
    expr_walk(node->target, add_loaded, &inputs);
    for (int r = 0; r < 2 && node->regions[r]; r++)
        add_captures(&inputs, node->regions[r]);
    if (!node->inputs || (int)found->len > node->input_count)
        node->inputs = (Value **)interner_alloc(graph->interner, found->len * sizeof(Value *));
    node->input_count = (int)found->len;
    for (guint i = 0; i < found->len; i++)
        node->inputs[i] = found->pdata[i];
}
