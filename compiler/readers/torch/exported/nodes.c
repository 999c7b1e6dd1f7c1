/* A graph's nodes: calls of the ATen table, and operators that hold graphs. */
#include "compiler/readers/torch/exported/exported.h"

#include <string.h>

static const json_t *argument_at(const json_t *node, size_t position) {
    return member(json_array_get(member(node, "inputs"), position), "arg");
}

static const json_t *graph_at(const json_t *node, size_t position) {
    return member(argument_at(node, position), "as_graph", "graph");
}

/* The arguments from `first` on, with lists among them spread out. */
static Aten operands_from(const Frame *frame, const json_t *node, size_t first) {
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Aten));
    for (size_t i = first; argument_at(node, i); i++) {
        Aten x = frame_read(frame, argument_at(node, i));
        bool listed = x.kind == ATEN_LIST;
        g_array_append_vals(all, listed ? x.items : &x, listed ? x.count : 1);
    }
    return aten_list(frame->b, (const Aten *)all->data, (int)all->len);
}

/* Builds a nested graph in line, and returns the list of its results. */
static Aten call_graph(const Frame *outer, const json_t *graph, Aten operands) {
    Builder *b = outer->b;
    const json_t *inputs = member(graph, "inputs"), *outputs = member(graph, "outputs");
    g_auto(Frame) frame = frame_new(b, graph, outer->depth + 1, outer->nodes_read);
    const char *name = b->name;
    if (build_expect(b, graph && operands.count == (int)json_array_size(inputs),
                     "it needs a graph with %d inputs", operands.count))
        for (int i = 0; i < operands.count; i++)
            frame_define(&frame, json_array_get(inputs, i), operands.items[i]);
    frame_run(&frame);
    b->name = name;
    Aten results = aten_list(b, NULL, (int)json_array_size(outputs));
    for (int i = 0; i < results.count; i++)
        results.items[i] = frame_read(&frame, json_array_get(outputs, i));
    return results;
}

static Aten without_gradients(const Frame *frame, const json_t *node) {
    return call_graph(frame, graph_at(node, 1), operands_from(frame, node, 2));
}

static Aten with_autocast(const Frame *frame, const json_t *node) {
    if (json_is_true(member(argument_at(node, 2), "as_bool")))
        build_fail(frame->b, HONE_UNSUPPORTED,
                   "torch.autocast is not supported; run_decompositions() turns it into casts");
    return call_graph(frame, graph_at(node, 4), operands_from(frame, node, 5));
}

/* A branch or a loop. Its operands are read before it, so that nothing made inside outlives it. */
typedef struct {
    const Frame *frame;
    const json_t *node;
    Aten operands;
    int count; /* of results */
} Control;

static Aten sealed(Builder *b, Value *value) {
    Aten x = aten_tensor(b, value);
    x.tensor->read_only = true;
    x.tensor->contiguous = false;
    return x;
}

static Control control_new(const Frame *frame, const json_t *node, size_t first_operand) {
    Control c = {frame, node, operands_from(frame, node, first_operand),
                 (int)json_array_size(member(graph_at(node, 1), "outputs"))};
    for (int i = 0; i < c.operands.count; i++)
        if (c.operands.items[i].kind == ATEN_TENSOR)
            c.operands.items[i] = sealed(frame->b, aten_read(frame->b, c.operands.items[i]));
    return c;
}

static void run_region(const Control *c, int graph, Aten operands, Value **values, int count) {
    Builder *b = c->frame->b;
    Aten results = call_graph(c->frame, graph_at(c->node, graph), operands);
    build_expect(b, results.count == count, "a graph must have %d results", count);
    for (int i = 0; i < count; i++)
        values[i] = b->error ? b->nothing : aten_value(b, results.items[i]);
}

static Aten as_list(Builder *b, Value *const *values, int count) {
    Aten list = aten_list(b, NULL, count);
    for (int i = 0; i < count; i++) {
        list.items[i] = aten_tensor(b, values[i]);
        list.items[i].tensor->contiguous = false;
    }
    return list;
}

static void build_branch(G_GNUC_UNUSED Builder *b, bool branch, Value **results, void *context) {
    const Control *c = context;
    run_region(c, branch ? 1 : 2, c->operands, results, c->count);
}

static Aten cond(const Frame *frame, const json_t *node) {
    Builder *b = frame->b;
    Control c = control_new(frame, node, 3);
    g_autofree Value **outputs = g_new0(Value *, c.count + 1);
    build_if(b, aten_value(b, frame_read(frame, argument_at(node, 0))), build_branch, &c, c.count,
             outputs);
    return as_list(b, outputs, c.count);
}

static Aten with_carried(Builder *b, const Control *c, Value *const *carried) {
    Aten operands = aten_list(b, c->operands.items, c->operands.count);
    for (int i = 0; i < c->count; i++)
        operands.items[i] = sealed(b, carried[i]);
    return operands;
}

static void build_trip(Builder *b, G_GNUC_UNUSED Dim counter, Value *const *carried,
                       Value **results, void *context) {
    const Control *c = context;
    run_region(c, 1, with_carried(b, c, carried), results + 1, c->count);
    run_region(c, 0, with_carried(b, c, results + 1), results, 1);
}

static Aten while_loop(const Frame *frame, const json_t *node) {
    Builder *b = frame->b;
    Control c = control_new(frame, node, 2);
    if (!build_expect(b, c.count <= c.operands.count, "the body has more results than inputs"))
        return (Aten){0};
    g_autofree Value **initial = g_new0(Value *, c.count + 1);
    g_autofree Value **outputs = g_new0(Value *, c.count + 1);
    for (int i = 0; i < c.count; i++)
        initial[i] = aten_value(b, c.operands.items[i]);
    LoopSpec loop = {.initial = initial, .carried = c.count, .body = build_trip, .context = &c};
    run_region(&c, 0, c.operands, &loop.condition, 1);
    build_loop(b, &loop, outputs);
    return as_list(b, outputs, c.count);
}

typedef Aten HigherOrder(const Frame *frame, const json_t *node);

static HigherOrder *higher_order(const char *name) {
    static const struct {
        const char *name;
        HigherOrder *read;
    } OPERATORS[] = {{"higher_order::cond", cond},
                     {"higher_order::while_loop", while_loop},
                     {"higher_order::wrap_with_set_grad_enabled", without_gradients},
                     {"higher_order::wrap_with_autocast", with_autocast}};
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATORS); i++)
        if (g_str_equal(name, OPERATORS[i].name))
            return OPERATORS[i].read;
    return NULL;
}

/* Python's own operators, on sizes, are the table's under these prefixes. */
static const char *const SPELLINGS[][2] = {
    {"_operator.truediv", "aten::div"},
    {"_operator.mod", "aten::remainder"},
    {"_operator.and_", "aten::__and__"},
    {"_operator.or_", "aten::__or__"},
    {"_operator.lshift", "aten::__lshift__"},
    {"_operator.rshift", "aten::__rshift__"},
    {"_operator.pos", "aten::positive"},
    {"_operator.", "aten::"},
    {"math.", "aten::"},
    {"torch.sym_", "aten::sym_"},
    {"torch._sym_", "aten::sym_"},
};

/* "torch.ops.aten.add.Tensor" is "aten::add.Tensor". */
static const char *operator_name(Builder *b, const json_t *node) {
    g_autoptr(GString) name = g_string_new(wrapped_target(node) ?: text_of(member(node, "target")));
    if (g_string_replace(name, "torch.ops.", "", 1))
        g_string_replace(name, ".", "::", 1);
    for (size_t i = 0; i < G_N_ELEMENTS(SPELLINGS); i++)
        if (g_str_has_prefix(name->str, SPELLINGS[i][0]))
            g_string_replace(name, SPELLINGS[i][0], SPELLINGS[i][1], 1);
    return interner_text(b->interner, name->str);
}

static Aten call_table(const Frame *frame, const json_t *node, const char *name) {
    const json_t *inputs = member(node, "inputs");
    int count = (int)json_array_size(inputs);
    g_autofree Aten *arguments = g_new0(Aten, count + 1);
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (int i = 0; i < count; i++) {
        const json_t *input = json_array_get(inputs, i);
        arguments[i] = frame_read(frame, member(input, "arg"));
        if (json_integer_value(member(input, "kind")) != POSITIONAL)
            names[i] = text_of(member(input, "name"));
    }
    return aten_call(frame->b, name, arguments, names, count);
}

static void read_node(Frame *frame, const json_t *node) {
    Builder *b = frame->b;
    const json_t *outputs = member(node, "outputs"), *first = json_array_get(outputs, 0);
    const char *name = operator_name(b, node), *own = json_string_value(member(node, "name"));
    own = own ? own : argument_name(first);
    g_autofree char *label = g_strdup_printf("%s (%s)", own ? own : "a node", name);
    builder_name(b, label);
    if (read_custom(frame, node, name))
        return;
    HigherOrder *nested = higher_order(name);
    Aten made = nested ? nested(frame, node) : call_table(frame, node, name);
    bool spread = made.kind == ATEN_LIST && !member(first, "as_tensors");
    int count = (int)json_array_size(outputs);
    if (build_expect(b, count <= (spread ? made.count : 1),
                     "it does not give the %d results that the file expects", count))
        for (int i = 0; i < count; i++)
            frame_define(frame, json_array_get(outputs, i), spread ? made.items[i] : made);
}

void frame_run(Frame *frame) {
    Builder *b = frame->b;
    const json_t *nodes = member(frame->graph, "nodes");
    if (frame->depth > EXPORTED_MAX_NESTING)
        build_fail(b, HONE_UNSUPPORTED, "graphs are nested more than %d deep",
                   EXPORTED_MAX_NESTING);
    for (size_t i = 0; !b->error && i < json_array_size(nodes); i++) {
        if (++*frame->nodes_read > EXPORTED_MAX_NODES)
            build_fail(b, HONE_UNSUPPORTED, "the model expands to more than %d nodes",
                       EXPORTED_MAX_NODES);
        read_node(frame, json_array_get(nodes, i));
    }
}

static void list_targets(Builder *b, const json_t *graph, GPtrArray *names) {
    const json_t *nodes = member(graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *name = operator_name(b, node);
        if (!higher_order(name))
            g_ptr_array_add(names, (void *)name);
        for (size_t k = 0; argument_at(node, k); k++)
            list_targets(b, graph_at(node, k), names);
    }
}

void require_known_targets(Builder *b, const json_t *graph) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    list_targets(b, graph, names);
    aten_require_known(b, (const char *const *)names->pdata, (int)names->len);
}
