#include "compiler/readers/onnx/walk.h"

#include "compiler/readers/onnx/declared.h"
#include "compiler/readers/onnx/order.h"

struct Scope {
    Reader *reader;
    const Scope *outer;
    GHashTable *values; /* name to Value, or to NULL for a function's omitted input */
    Op *caller;
    const FunctionProto *function;
    const GraphProto *graph; /* NULL in a function's own scope */
};

static Scope scope_new(Reader *reader, const Scope *outer) {
    return (Scope){reader,
                   outer,
                   g_hash_table_new(g_str_hash, g_str_equal),
                   outer ? outer->caller : NULL,
                   outer ? outer->function : NULL,
                   NULL};
}

static void scope_clear(Scope *scope) {
    g_hash_table_unref(scope->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Scope, scope_clear)

static void define(Scope *scope, const char *name, Value *value) {
    if (name && *name)
        g_hash_table_insert(scope->values, (void *)name, value);
}

/* Makes the builder's error, if any, one that no branch defers. */
static void blame_file(Reader *reader) {
    reader->choices.malformed |= reader->b->error != NULL;
}

static Value *look_up(const Scope *scope, const char *name) {
    void *value = NULL;
    for (const Scope *at = scope; *name; at = at->outer) {
        if (!at) {
            scope->reader->choices.malformed |= !scope->reader->b->error;
            return build_fail(scope->reader->b, HONE_INPUT, "nothing defines the value '%s'", name);
        }
        if (g_hash_table_lookup_extended(at->values, name, NULL, &value))
            break;
    }
    return choices_resolve(&scope->reader->choices, value);
}

static Value *look_up_result(const Scope *scope, const char *name) {
    Value *value = look_up(scope, or_empty(name));
    return value ? value : build_fail(scope->reader->b, HONE_INPUT, "an output has no value");
}

static void name_node(Builder *b, const NodeProto *node) {
    g_autofree char *name = g_strdup_printf("%s (%s)", node_label(node), or_empty(node->op_type));
    builder_name(b, name);
}

static void read_nodes(Scope *scope, NodeProto *const *nodes, size_t count);

static void call_function(Op *op, const FunctionProto *function) {
    if (!build_expect(
            op->b, op->inputs <= (int)function->n_input && op->outputs <= (int)function->n_output,
            "the call has more inputs or outputs than its function"))
        return;
    g_auto(Scope) scope = scope_new(op->scope->reader, NULL);
    scope.caller = op;
    scope.function = function;
    for (int i = 0; i < (int)function->n_input; i++)
        define(&scope, function->input[i], i < op->inputs ? op->in[i] : NULL);
    read_nodes(&scope, function->node, function->n_node);
    name_node(op->b, op->node);
    for (int i = 0; i < op->outputs; i++)
        op->out[i] = look_up(&scope, function->output[i]);
}

static void apply_row(Op *op, const OpRow *row) {
    int needed = row->most_inputs == VARIADIC && row->least_inputs > 0 ? MAX(op->inputs, 1)
                                                                       : row->least_inputs;
    for (int i = 0; i < needed; i++)
        build_expect(op->b, op->in[i], "input %d is missing", i);
    for (int i = row->most_inputs; i < op->inputs; i++)
        build_expect(op->b, !op->in[i], "it takes at most %d inputs", row->most_inputs);
    if (op->b->error)
        return;
    op->variant = row->variant;
    op->out[0] = row->read(op->b, op);
    attr_refuse_unknown(op);
    sub_byte_follow(op);
}

/* What the file says of a value, here or where a function's caller receives it. */
static DeclaredInput declaration_in(const Scope *scope, const char *name) {
    if (scope->graph)
        return declared_value(scope->graph, name);
    for (int i = 0; i < scope->caller->outputs; i++)
        if (g_str_equal(scope->function->output[i], name))
            return declaration_in(scope->caller->scope, scope->caller->node->output[i]);
    return (DeclaredInput){.rank = -1};
}

static void call_custom(Op *op, const CustomOp *custom) {
    g_autofree DeclaredInput *declared = g_new(DeclaredInput, op->outputs + 1);
    for (int i = 0; i < op->outputs; i++)
        declared[i] = declaration_in(op->scope, op->node->output[i]);
    apply_custom(op, custom, declared);
}

typedef struct {
    const Op *op;
    Definition definition;
} Call;

static void apply_definition(Op *op, const Definition *definition);

static void apply_to_option(G_GNUC_UNUSED Builder *b, G_GNUC_UNUSED bool branch, Value **results,
                            void *context) {
    const Call *call = context;
    Op op = *call->op;
    g_autofree Value **in = op.in =
        g_memdup2(op.in, (op.inputs + FIXED_OPERANDS) * sizeof(Value *));
    g_autofree Value **out = op.out = g_new0(Value *, op.outputs + FIXED_OPERANDS);
    for (int i = 0; i < op.inputs; i++)
        in[i] = choices_resolve(op.choices, in[i]);
    apply_definition(&op, &call->definition);
    for (int i = 0; i < op.outputs; i++)
        results[i] = out[i];
}

/* Returns whether the inputs are ready for the operator. If one depends on a branch, the operator
 * has been applied to each of its options instead. */
static bool prepare_inputs(Op *op, const Definition *definition) {
    Trial *trial = op->scope->reader->trial;
    for (int i = 0; i < op->inputs; i++) {
        const Item *item = item_of(op->in[i]);
        if (item && item->kind == ITEM_EITHER) {
            build_choice(op->b, op->choices, item->test, apply_to_option, &(Call){op, *definition},
                         op->outputs, op->out);
            return false;
        }
        build_expect(op->b, !item || takes_item(definition->row, i), "input %d must be a tensor",
                     i);
        if (trial && op->in[i] && !item)
            trial_simplify(trial, op->in[i]);
    }
    return !op->b->error;
}

static void apply_definition(Op *op, const Definition *definition) {
    if (definition->function)
        call_function(op, definition->function);
    else if (!prepare_inputs(op, definition))
        return;
    else if (definition->custom)
        call_custom(op, definition->custom);
    else if (definition->row)
        apply_row(op, definition->row);
    else
        build_fail(op->b, HONE_UNSUPPORTED, "the operator is not supported");
}

static void read_node(Scope *scope, const NodeProto *node) {
    Reader *reader = scope->reader;
    Definition definition = catalogue_find(reader->catalogue, node, scope->function);
    g_autofree Value **in = g_new0(Value *, node->n_input + FIXED_OPERANDS);
    g_autofree Value **out = g_new0(Value *, node->n_output + FIXED_OPERANDS);
    g_autofree bool *consulted = g_new0(bool, node->n_attribute);
    Op op = {.b = reader->b,
             .files = reader->files,
             .node = node,
             .scope = scope,
             .choices = &reader->choices,
             .version = definition.version,
             .in = in,
             .out = out,
             .inputs = node->n_input,
             .outputs = node->n_output,
             .consulted = consulted,
             .caller = scope->caller,
             .function = scope->function};
    name_node(op.b, node);
    for (int i = 0; i < op.inputs; i++)
        in[i] = look_up(scope, node->input[i]);
    guint first = op.b->region->nodes->len;
    apply_definition(&op, &definition);
    if (reader->trial && !op.b->error)
        trial_learn(reader->trial, op.b->region, first);
    if (g_strcmp0(node->op_type, "Constant") == 0)
        blame_file(reader);
    for (int i = 0; i < op.outputs; i++) {
        build_expect(op.b, out[i] || !wants_output(&op, i), "it has no output %d", i);
        define(scope, node->output[i], out[i]);
    }
}

/* The catalogue's check cannot see graphs that are passed to functions, or how often the builder
 * reads a loop's body, so the limits hold here too. */
static void read_nodes(Scope *scope, NodeProto *const *nodes, size_t count) {
    Reader *reader = scope->reader;
    if (reader->depth > ONNX_MAX_NESTING)
        build_fail(reader->b, HONE_UNSUPPORTED, "graphs and functions are nested more than %d deep",
                   ONNX_MAX_NESTING);
    if (count > (size_t)(ONNX_MAX_NODES - reader->nodes_read))
        build_fail(reader->b, HONE_UNSUPPORTED, "the model expands to more than %d nodes",
                   ONNX_MAX_NODES);
    if (reader->b->error)
        return;
    g_autoptr(GPtrArray) order = order_nodes(reader->b, nodes, count);
    blame_file(reader);
    reader->nodes_read += count;
    reader->depth++;
    for (guint i = 0; i < order->len && !reader->b->error; i++)
        read_node(scope, order->pdata[i]);
    reader->depth--;
}

static void read_initializers(Scope *scope, const GraphProto *graph) {
    Builder *b = scope->reader->b;
    ModelFiles *files = scope->reader->files;
    for (size_t i = 0; i < graph->n_initializer && !b->error; i++)
        define(scope, graph->initializer[i]->name,
               build_tensor_proto(b, files, graph->initializer[i]));
    for (size_t i = 0; i < graph->n_sparse_initializer && !b->error; i++) {
        const Onnx__SparseTensorProto *sparse = graph->sparse_initializer[i];
        define(scope, sparse->values ? sparse->values->name : NULL,
               build_sparse_proto(b, files, sparse));
    }
}

Subgraph attr_subgraph(Op *op, const char *name, int inputs, int outputs) {
    Op *holder = NULL;
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(GRAPH), &holder);
    const GraphProto *graph = found ? found->g : NULL;
    build_expect(op->b, graph && (int)graph->n_input == inputs && (int)graph->n_output == outputs,
                 "%s must be a graph with %d inputs and %d outputs", name, inputs, outputs);
    return (Subgraph){graph, holder};
}

void read_subgraph_items(const Subgraph *subgraph, Value *const *arguments, Value **results) {
    const GraphProto *graph = subgraph->graph;
    Reader *reader = subgraph->holder->scope->reader;
    g_auto(Scope) scope = scope_new(reader, subgraph->holder->scope);
    scope.graph = graph;
    if (!reader->b->error) {
        read_initializers(&scope, graph);
        blame_file(reader);
    }
    for (size_t i = 0; i < graph->n_input; i++)
        define(&scope, graph->input[i]->name, arguments[i]);
    if (reader->trial)
        trial_enter(reader->trial);
    read_nodes(&scope, graph->node, graph->n_node);
    if (reader->trial)
        trial_leave(reader->trial);
    name_node(reader->b, subgraph->holder->node);
    for (size_t i = 0; i < graph->n_output; i++)
        results[i] = look_up_result(&scope, graph->output[i]->name);
}

void read_subgraph(const Subgraph *subgraph, Value *const *arguments, Value **results) {
    read_subgraph_items(subgraph, arguments, results);
    for (size_t i = 0; i < subgraph->graph->n_output; i++)
        results[i] = item_tensor(subgraph->holder->b, results[i]);
}

static void add_output(const Scope *scope, const char *name) {
    Builder *b = scope->reader->b;
    g_autofree char *label = g_strdup_printf("the model's output '%s'", name);
    builder_name(b, label);
    Dim rank = NULL;
    Value *value = item_output(b, look_up_result(scope, name), &rank);
    if (rank)
        g_hash_table_insert(b->graph->output_ranks, GUINT_TO_POINTER(b->graph->main->results->len),
                            (void *)rank);
    build_output(b, name, value);
}

void read_main_graph(Reader reader, const GArray *inputs, Value *const *values) {
    const GraphProto *graph = reader.catalogue->model->graph;
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    reader.choices.taken = taken;
    g_hash_table_remove_all(reader.files->sub_byte); /* a trial's values are gone */
    g_auto(Scope) scope = scope_new(&reader, NULL);
    scope.graph = graph;
    build_expect(reader.b, graph->n_output > 0, "the model has no outputs");
    read_initializers(&scope, graph);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < inputs->len; i++) {
        const char *name = g_array_index(inputs, DeclaredInput, i).name;
        build_expect(reader.b, !*name || g_hash_table_add(names, (void *)name),
                     "two inputs are named '%s'", name);
        define(&scope, name, values[i]);
    }
    read_nodes(&scope, graph->node, graph->n_node);
    for (size_t i = 0; i < graph->n_output && !reader.b->error; i++)
        add_output(&scope, or_empty(graph->output[i]->name));
}
