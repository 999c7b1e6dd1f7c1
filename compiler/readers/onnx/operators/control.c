/* If, Loop and Scan. The types and shapes of their results come from their bodies' nodes, never
 * from what the file declares. */
#include "compiler/readers/onnx/operator.h"

static bool expect_inputs_from(Op *op, int first) {
    for (int i = first; i < op->inputs; i++)
        build_expect(op->b, op->in[i], "input %d is missing", i);
    return !op->b->error;
}

static void build_branch(G_GNUC_UNUSED Builder *b, bool branch, Value **results, void *context) {
    const Subgraph *branches = context;
    read_subgraph_items(&branches[branch], NULL, results);
}

static Value *read_if(Builder *b, Op *op) {
    Subgraph branches[] = {attr_subgraph(op, "else_branch", 0, op->outputs),
                           attr_subgraph(op, "then_branch", 0, op->outputs)};
    if (!b->error)
        build_choice(b, op->choices, op->in[0], build_branch, branches, op->outputs, op->out);
    return op->out[0];
}

/* The trip number and the condition are scalars, unless the body declares them as vectors. */
static Value *loop_argument(Builder *b, const ValueInfoProto *declared, Expr x) {
    const Onnx__TypeProto *type = declared->type;
    bool vector = type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE &&
                  type->tensor_type->shape && type->tensor_type->shape->n_dim == 1;
    return build_map(b, vector ? SHAPE(build_dim(b, 1)) : &(Shape){0}, x);
}

static void build_trip(Builder *b, Dim counter, Value *const *carried, Value **results,
                       void *context) {
    const Subgraph *body = context;
    const GraphProto *graph = body->graph;
    g_autofree Value **arguments = g_new(Value *, graph->n_input);
    arguments[0] = loop_argument(b, graph->input[0], counter);
    arguments[1] = loop_argument(b, graph->input[1], expr_number(b->interner, DTYPE_BOOL, 1));
    for (size_t i = 2; i < graph->n_input; i++)
        arguments[i] = carried[i - 2];
    read_subgraph_items(body, arguments, results);
}

static Value *read_loop(Builder *b, Op *op) {
    int carried = MAX(op->inputs - 2, 0);
    Subgraph body = attr_subgraph(op, "body", 2 + carried, 1 + op->outputs);
    build_expect(b, op->outputs >= carried, "it has fewer outputs than carried values");
    if (!expect_inputs_from(op, 2))
        return b->nothing;
    LoopSpec loop = {.trips = op->in[0] ? scalar_dim(op, op->in[0]) : NULL,
                     .condition = op->in[1],
                     .initial = op->in + 2,
                     .carried = carried,
                     .scans = op->outputs - carried,
                     .body = build_trip,
                     .context = &body};
    build_item_loop(b, &loop, op->out);
    return op->out[0];
}

typedef struct {
    Subgraph body;
    int states, sources, outputs;
    Ints source_axes, source_directions, output_axes, output_directions;
    Value *const *in; /* the first states, then the sources */
    Dim length;
} Scan;

static int64_t entry_or_zero(Ints list, int position) {
    return position < list.count ? list.at[position] : 0;
}

static void build_scan_step(Builder *b, Dim counter, Value *const *states, Value **results,
                            void *context) {
    const Scan *scan = context;
    g_autofree Value **arguments = g_new(Value *, scan->states + scan->sources);
    for (int i = 0; i < scan->states; i++)
        arguments[i] = states[i];
    for (int i = 0; i < scan->sources; i++) {
        Value *source = scan->in[scan->states + i];
        Dim step = entry_or_zero(scan->source_directions, i)
                       ? expr_sub(dim_affine(scan->length, 1, -1), counter)
                       : counter;
        int axis = build_axis(b, entry_or_zero(scan->source_axes, i), source->shape.rank);
        arguments[scan->states + i] = build_at(b, source, axis, step);
    }
    results[0] = NULL;
    read_subgraph(&scan->body, arguments, results + 1);
}

static void build_scan(Builder *b, Scan scan, Value *const *in, Value **out) {
    scan.in = in;
    for (int i = 0; i < scan.sources; i++) {
        Dim length = size_along(b, in[scan.states + i], entry_or_zero(scan.source_axes, i));
        scan.length = i ? build_same_dim(b, scan.length, length, "the scanned lengths") : length;
    }
    int scans = scan.outputs - scan.states;
    build_loop(b, &(LoopSpec){scan.length, NULL, in, scan.states, scans, build_scan_step, &scan},
               out);
    for (int i = 0; i < scans; i++) {
        Value *stack = out[scan.states + i];
        stack = entry_or_zero(scan.output_directions, i) ? build_reversed(b, stack, 0) : stack;
        out[scan.states + i] = build_move_axis(b, stack, 0, entry_or_zero(scan.output_axes, i));
    }
}

/* `first` is the position of the first state among the inputs. */
static bool describe_scan(Op *op, int first, Scan *scan) {
    scan->sources = attr_positive(op, "num_scan_inputs", 0);
    scan->states = MAX(op->inputs - first, 0) - scan->sources;
    scan->outputs = op->outputs;
    scan->body = attr_subgraph(op, "body", op->inputs - first, op->outputs);
    build_expect(op->b, scan->states >= 0 && scan->states <= op->outputs,
                 "num_scan_inputs does not fit the inputs and outputs");
    return expect_inputs_from(op, first);
}

static Value *read_scan(Builder *b, Op *op) {
    Scan scan = {.source_axes = attr_ints(op, "scan_input_axes"),
                 .source_directions = attr_ints(op, "scan_input_directions"),
                 .output_axes = attr_ints(op, "scan_output_axes"),
                 .output_directions = attr_ints(op, "scan_output_directions")};
    if (describe_scan(op, 0, &scan))
        build_scan(b, scan, op->in, op->out);
    return op->out[0];
}

static void build_batch_entry(Builder *b, Dim counter, G_GNUC_UNUSED Value *const *carried,
                              Value **results, void *context) {
    const Scan *scan = context;
    g_autofree Value **in = g_new(Value *, scan->states + scan->sources);
    for (int i = 0; i < scan->states + scan->sources; i++)
        in[i] = build_at(b, scan->in[i], 0, counter);
    results[0] = NULL;
    build_scan(b, *scan, in, results + 1);
}

/* In opset 8 every input and output has a batch axis in front. */
static Value *read_batched_scan(Builder *b, Op *op) {
    Scan scan = {.source_directions = attr_ints(op, "directions"), .in = op->in + 1};
    if (op->in[0])
        return build_fail(b, HONE_UNSUPPORTED, "sequence_lens is not supported");
    if (!describe_scan(op, 1, &scan))
        return b->nothing;
    Dim batch = size_along(b, op->in[1], 0);
    for (int i = 2; i < op->inputs; i++)
        batch = build_same_dim(b, batch, size_along(b, op->in[i], 0), "the batch sizes");
    LoopSpec loop = {
        .trips = batch, .scans = op->outputs, .body = build_batch_entry, .context = &scan};
    build_loop(b, &loop, op->out);
    return op->out[0];
}

const OpRow CONTROL_OPS[] = {
    {"If", 1, read_if, 1, 1, 0},
    {"Loop", 1, read_loop, 0, VARIADIC, 0},
    {"Scan", 8, read_batched_scan, 0, VARIADIC, 0},
    {"Scan", 9, read_scan, 1, VARIADIC, 0},
    {0},
};
