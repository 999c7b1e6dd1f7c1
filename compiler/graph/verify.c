/* Checks that everything is defined before it is used, in a scope that can see it. */
#include "compiler/graph/graph.h"

typedef struct {
    GHashTable *visible; /* values and symbols */
    GPtrArray *defined;  /* the same in order, so that a region's can be forgotten */
    const Node *node;
    char *fault;
} Verifier;

static void expect(Verifier *v, bool holds, const char *fault) {
    if (!holds && !v->fault)
        v->fault =
            g_strdup_printf("%s \"%s\": %s", v->node ? node_kind_name(v->node->kind) : "graph",
                            v->node ? v->node->name : "", fault);
}

static void define(Verifier *v, const void *item) {
    if (g_hash_table_add(v->visible, (void *)item))
        g_ptr_array_add(v->defined, (void *)item);
}

static void verify_use(Verifier *v, const Value *value) {
    expect(v, value->data || g_hash_table_contains(v->visible, value),
           "a value is used where it is not defined");
}

static void verify_leaf(Expr x, void *context) {
    Verifier *v = context;
    if (x->op == EXPR_SYMBOL)
        expect(v, g_hash_table_contains(v->visible, x), "a symbol is used where it is not bound");
    if (x->op == EXPR_LOAD)
        verify_use(v, x->value);
}

static void verify_dims(Verifier *v, const Dim *dims, int count) {
    for (int i = 0; i < count; i++)
        if (dims[i] && dims[i]->uses) {
            expect(v, dims[i]->uses == USES_SYMBOL, "a size depends on more than symbols");
            expr_walk(dims[i], verify_leaf, v);
        }
}

static void define_value(Verifier *v, const Value *value) {
    verify_dims(v, value->shape.dims, value->shape.rank);
    expect(v, !g_hash_table_contains(v->visible, value), "a value is defined twice");
    define(v, value);
}

static void verify_expressions(Verifier *v, const Node *node) {
    bool indexed = node->kind == NODE_MAP || node->kind == NODE_REDUCE;
    int rank = indexed ? node->outputs[0]->shape.rank : 0;
    Expr roots[] = {node->body, node->target, node->finish};
    for (int i = 0; i < 3; i++) {
        int axes = rank + (i < 2 ? node->domain.rank : 0);
        expect(v, !roots[i] || roots[i]->axes >> axes == 0, "an axis is out of range");
        expr_walk(roots[i], verify_leaf, v);
    }
    Expr result = node->finish ? node->finish : node->body;
    if (indexed)
        expect(v, result && result->dtype == node->outputs[0]->dtype, "the type is not the body's");
}

static bool may_be_equal(Dim count, int64_t expected) {
    return count->op != EXPR_CONST || count->constant.integer == expected;
}

static void verify_tuned(Verifier *v, const Node *node) {
    const Tuned *tuned = node->tuned;
    expect(v, workload_check(&tuned->workload, NULL), "the workload is invalid");
    if (v->fault)
        return;
    Operand operands[MAX_OPERANDS];
    int count = workload_operands(&tuned->workload, operands);
    int updated = 0;
    for (int i = 0; i < count; i++)
        updated += operands[i].role == ROLE_IN_OUT;
    expect(v, count + updated == node->operands + node->output_count,
           "the operands are not the workload's");
    verify_dims(v, tuned->free, KEY_LIMIT);
    if (v->fault || tuned_free_keys(tuned) || tuned->offsets[0])
        return;
    for (int i = 0; i < count; i++) {
        const Value *value =
            i < node->operands ? node->inputs[i] : node->outputs[i - node->operands + updated];
        expect(v,
               value->dtype == operands[i].tensor.dtype &&
                   may_be_equal(value_count(value), tensor_count(&operands[i].tensor)),
               "an operand's size or type is not the workload's");
    }
}

static void verify_region(Verifier *v, const Region *region);

static void verify_node(Verifier *v, const Node *node) {
    v->node = node;
    for (int i = 0; i < node->input_count; i++)
        verify_use(v, node->inputs[i]);
    verify_expressions(v, node);
    verify_dims(v, node->domain.dims, node->domain.rank);
    verify_dims(v, &node->trips, 1);
    if (node->tuned)
        verify_tuned(v, node);
    for (int i = 0; i < node->bind_count; i++)
        define(v, node->binds[i]);
    if (node->counter)
        define(v, node->counter);
    for (int r = 0; r < 2 && node->regions[r]; r++)
        verify_region(v, node->regions[r]);
    v->node = node;
    for (int i = 0; i < node->output_count; i++) {
        expect(v, node->outputs[i]->node == node, "an output belongs to another node");
        define_value(v, node->outputs[i]);
    }
}

static void verify_region(Verifier *v, const Region *region) {
    guint outer = v->defined->len;
    for (guint i = 0; i < region->parameters->len; i++)
        define_value(v, region->parameters->pdata[i]);
    for (guint i = 0; i < region->nodes->len; i++)
        verify_node(v, region->nodes->pdata[i]);
    for (guint i = 0; i < region->results->len; i++)
        verify_use(v, region->results->pdata[i]);
    while (v->defined->len > outer)
        g_hash_table_remove(v->visible, g_ptr_array_steal_index(v->defined, v->defined->len - 1));
}

bool graph_verify(const Graph *graph, GError **error) {
    g_autoptr(GHashTable) visible = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) defined = g_ptr_array_new();
    Verifier v = {.visible = visible, .defined = defined};
    for (guint i = 0; i < graph->main->parameters->len; i++) {
        const Value *input = graph->main->parameters->pdata[i];
        for (int axis = 0; axis < input->shape.rank; axis++)
            define(&v, input->shape.dims[axis]);
    }
    verify_region(&v, graph->main);
    g_autofree char *fault = v.fault;
    return !fault || fail(error, HONE_FAILED, "the graph is inconsistent at %s", fault);
}
