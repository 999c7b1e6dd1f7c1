/* Walks an ONNX model: names to values, nodes to their operators' readers, functions inlined. */
#include "compiler/readers/reader.h"

#include "compiler/readers/onnx/catalogue.h"
#include "compiler/readers/onnx/order.h"

typedef struct {
    Builder *b;
    ModelFiles *files;
    const Catalogue *catalogue;
    int nodes_read, depth;
} Reader;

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

static Value *look_up(const Scope *scope, const char *name) {
    void *value = NULL;
    for (const Scope *at = scope; *name; at = at->outer) {
        if (!at)
            return build_fail(scope->reader->b, HONE_INPUT, "nothing defines the value '%s'", name);
        if (g_hash_table_lookup_extended(at->values, name, NULL, &value))
            break;
    }
    return value;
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
}

static bool declare_input(const ValueInfoProto *info, DeclaredInput *input, GError **error);

static void declare_from(ValueInfoProto *const *infos, size_t count, const char *name,
                         DeclaredInput *declared) {
    for (size_t i = 0; i < count && declared->rank < 0; i++)
        if (g_strcmp0(infos[i]->name, name) == 0)
            declare_input(infos[i], declared, NULL);
}

/* What the file says of a value, here or where a function's caller receives it. */
static DeclaredInput declaration_in(const Scope *scope, const char *name) {
    DeclaredInput declared = {.rank = -1};
    if (scope->graph) {
        declare_from(scope->graph->output, scope->graph->n_output, name, &declared);
        declare_from(scope->graph->value_info, scope->graph->n_value_info, name, &declared);
        return declared;
    }
    for (int i = 0; i < scope->caller->outputs; i++)
        if (g_str_equal(scope->function->output[i], name))
            return declaration_in(scope->caller->scope, scope->caller->node->output[i]);
    return declared;
}

static void call_custom(Op *op, const CustomOp *custom) {
    g_autofree DeclaredInput *declared = g_new(DeclaredInput, op->outputs + 1);
    for (int i = 0; i < op->outputs; i++)
        declared[i] = declaration_in(op->scope, op->node->output[i]);
    apply_custom(op, custom, declared);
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
    if (definition.custom)
        call_custom(&op, definition.custom);
    else if (definition.function)
        call_function(&op, definition.function);
    else if (definition.row)
        apply_row(&op, definition.row);
    else
        build_fail(op.b, HONE_UNSUPPORTED, "the operator is not supported");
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

void read_subgraph(const Subgraph *subgraph, Value *const *arguments, Value **results) {
    const GraphProto *graph = subgraph->graph;
    Reader *reader = subgraph->holder->scope->reader;
    g_auto(Scope) scope = scope_new(reader, subgraph->holder->scope);
    scope.graph = graph;
    read_initializers(&scope, graph);
    for (size_t i = 0; i < graph->n_input; i++)
        define(&scope, graph->input[i]->name, arguments[i]);
    read_nodes(&scope, graph->node, graph->n_node);
    name_node(reader->b, subgraph->holder->node);
    for (size_t i = 0; i < graph->n_output; i++)
        results[i] = look_up_result(&scope, graph->output[i]->name);
}

static bool declare_input(const ValueInfoProto *info, DeclaredInput *input, GError **error) {
    *input = (DeclaredInput){.name = or_empty(info->name), .rank = -1};
    if (!info->type || info->type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET)
        return true;
    if (info->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return fail(error, HONE_UNSUPPORTED,
                    "sequences, maps, optionals and sparse tensors are not supported");
    const Onnx__TypeProto__Tensor *type = info->type->tensor_type;
    if (type->elem_type != DTYPE_NONE && !check_element_type(type->elem_type, error))
        return false;
    input->dtype = type->elem_type;
    if (!type->shape)
        return true;
    if (type->shape->n_dim > MAX_RANK)
        return fail(error, HONE_UNSUPPORTED, "it has more than %d dimensions", MAX_RANK);
    input->rank = type->shape->n_dim;
    for (int i = 0; i < input->rank; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = type->shape->dim[i];
        bool sized = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        input->sizes[i] = sized ? dim->dim_value : -1;
        /* Some converters call every unknown size "?", without meaning that they are equal. */
        if (named && *dim->dim_param && !g_str_equal(dim->dim_param, "?"))
            input->symbols[i] = dim->dim_param;
    }
    return true;
}

/* Older files list their weights among the inputs too; those stay constants. */
static void read_inputs(Scope *scope, const GraphProto *graph, const InputOverrides *overrides) {
    Builder *b = scope->reader->b;
    g_autofree DeclaredInput *inputs = g_new0(DeclaredInput, graph->n_input + 1);
    g_autofree Value **values = g_new0(Value *, graph->n_input + 1);
    int count = 0;
    for (size_t i = 0; i < graph->n_input && !b->error; i++) {
        const char *name = or_empty(graph->input[i]->name);
        g_autoptr(GError) error = NULL;
        if (!g_hash_table_contains(scope->values, name) &&
            !declare_input(graph->input[i], &inputs[count++], &error))
            build_fail(b, error->code, "input '%s': %s", name, error->message);
    }
    if (b->error)
        return;
    reader_add_inputs(b, overrides, inputs, count, values);
    for (int i = 0; i < count; i++) {
        build_expect(b, !g_hash_table_contains(scope->values, inputs[i].name),
                     "two inputs are named '%s'", inputs[i].name);
        define(scope, inputs[i].name, values[i]);
    }
}

static void read_main_graph(Reader *reader, const GraphProto *graph,
                            const InputOverrides *overrides) {
    g_auto(Scope) scope = scope_new(reader, NULL);
    scope.graph = graph;
    build_expect(reader->b, graph->n_output > 0, "the model has no outputs");
    read_initializers(&scope, graph);
    read_inputs(&scope, graph, overrides);
    read_nodes(&scope, graph->node, graph->n_node);
    builder_name(reader->b, "the model's outputs");
    for (size_t i = 0; i < graph->n_output && !reader->b->error; i++) {
        const char *name = or_empty(graph->output[i]->name);
        build_output(reader->b, name, look_up_result(&scope, name));
    }
}

static void warn_of_newer_opset(const ModelProto *model, const Observer *observer) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Onnx__OperatorSetIdProto *opset = model->opset_import[i];
        if (!*or_empty(opset->domain) && opset->version > ONNX_NEWEST_OPSET)
            observer_say(observer, HONE_EVENT_NOTICE,
                         "opset %" G_GINT64_FORMAT " is newer than hone; reading it as %d",
                         opset->version, ONNX_NEWEST_OPSET);
    }
}

static void list_data_files(const ModelFiles *files, Graph *graph) {
    g_autofree const char **locations =
        (const char **)g_hash_table_get_keys_as_array(files->external, NULL);
    for (const char **location = locations; *location; location++)
        g_ptr_array_add(graph->data_files, g_build_filename(files->folder, *location, NULL));
}

void onnx_read(Builder *b, const char *path, const InputOverrides *overrides,
               const Observer *observer) {
    g_autoptr(GError) error = NULL;
    g_auto(ModelFiles) files = {0};
    g_autoptr(ModelProto) model =
        model_files_open(&files, path, &error) ? wire_parse(files.model, &error) : NULL;
    if (!model) {
        build_fail(b, error->code, "%s", error->message);
        return;
    }
    g_auto(Catalogue) catalogue = catalogue_new(b, model);
    if (!catalogue_check(b, &catalogue))
        return;
    warn_of_newer_opset(model, observer);
    read_main_graph(&(Reader){.b = b, .files = &files, .catalogue = &catalogue}, model->graph,
                    overrides);
    list_data_files(&files, b->graph);
}
