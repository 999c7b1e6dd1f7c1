/* Loops and the shapes that come out of them, and what branches share with them. */
#include "compiler/graph/control.h"

/* A body whose sizes change is built again, with all the loops inside it. */
enum { MOST_REGIONS = 20000 };

bool dim_is_inner(Dim dim, int first) {
    g_autoptr(GPtrArray) symbols = expr_collect(dim, EXPR_SYMBOL);
    for (guint i = 0; i < symbols->len; i++)
        if (((Dim)symbols->pdata[i])->number >= first)
            return true;
    return false;
}

Dim build_bound_size(Builder *b, GPtrArray *binds) {
    Dim symbol = expr_symbol(b->interner, NULL, 0, MAX_DIM);
    g_ptr_array_add(binds, (void *)symbol);
    return symbol;
}

Value *build_condition(Builder *b, Value *x) {
    if (!x)
        return build_scalar(b, DTYPE_BOOL, true);
    build_require(b, expr_with(EXPR_EQ, value_count(x), 1), "a condition must have one element");
    return build_cast(b, build_alias(b, x, &(Shape){0}), DTYPE_BOOL);
}

bool condition_is_always(const Value *condition, bool truth) {
    return condition->data && (*(const uint8_t *)condition->data != 0) == truth;
}

bool build_expect_alike(Builder *b, const Value *x, const Value *y, const char *what) {
    if (!builder_ready(b, x, y))
        return false;
    if (x->shape.rank != y->shape.rank)
        build_fail(b, HONE_UNSUPPORTED,
                   "%s have ranks %d and %d, but a rank must be known when compiling; fixing the "
                   "inputs with --shape may settle it",
                   what, x->shape.rank, y->shape.rank);
    return build_expect(b, x->dtype == y->dtype, "%s have types %s and %s", what,
                        dtype_info(x->dtype)->name, dtype_info(y->dtype)->name);
}

Region *build_region(Builder *b) {
    if (b->graph->regions->len > MOST_REGIONS)
        build_fail(b, HONE_UNSUPPORTED, "loops and branches need more than %d bodies",
                   MOST_REGIONS);
    return region_new(b->graph);
}

static Value **results_of(const Region *region) {
    return (Value **)region->results->pdata;
}

/* Appends the node, whose outputs are already made. After a failure they become `nothing`. */
static void append_with_outputs(Builder *b, Node fields, const GPtrArray *binds, Value **outputs,
                                int count) {
    fields.binds = (Dim *)binds->pdata;
    fields.bind_count = (int)binds->len;
    fields.outputs = outputs;
    fields.output_count = count;
    if (!builder_append(b, fields))
        for (int i = 0; i < count; i++)
            outputs[i] = b->nothing;
}

typedef struct {
    const LoopSpec *spec;
    Node node;
    Shape *shapes;    /* of the carried values */
    GPtrArray *binds; /* of Dim */
    int first_inner;
} Loop;

static void trace_body(Builder *b, Loop *loop) {
    const LoopSpec *spec = loop->spec;
    const char *name = b->name;
    Region *outer = b->region, *body = build_region(b);
    g_ptr_array_set_size(body->results, 1 + spec->carried + spec->scans);
    for (int i = 0; i < spec->carried; i++)
        g_ptr_array_add(body->parameters,
                        value_new(b->graph, spec->initial[i]->dtype, &loop->shapes[i]));
    b->region = loop->node.regions[0] = body;
    if (!b->error)
        spec->body(b, loop->node.counter, (Value *const *)body->parameters->pdata, results_of(body),
                   spec->context);
    b->name = name;
    results_of(body)[0] = build_condition(b, results_of(body)[0]);
    b->region = outer;
    builder_accepts(b, (const void *const *)body->results->pdata, (int)body->results->len);
}

/* Frees each size that the body changes, and returns whether there was a new one. */
static bool generalise_shapes(Builder *b, Loop *loop) {
    bool changed = false;
    for (int i = 0; i < loop->spec->carried; i++) {
        const Value *first = loop->spec->initial[i];
        const Value *next = results_of(loop->node.regions[0])[1 + i];
        if (!build_expect_alike(b, first, next, "the first and next values of a loop"))
            return false;
        Dim *dims = loop->shapes[i].dims;
        for (int axis = 0; axis < first->shape.rank; axis++)
            if (dims[axis] == first->shape.dims[axis] && dims[axis] != next->shape.dims[axis]) {
                dims[axis] = build_bound_size(b, loop->binds);
                changed = true;
            }
    }
    return changed;
}

static Value *stacked_scan(Builder *b, Loop *loop, const Value *scan, Dim trips) {
    Shape shape = {scan->shape.rank + 1, {trips}};
    if (shape.rank > MAX_RANK)
        return build_fail(b, HONE_UNSUPPORTED, "a scan has more than %d dimensions", MAX_RANK);
    for (int axis = 0; axis < scan->shape.rank; axis++) {
        Dim dim = scan->shape.dims[axis];
        shape.dims[axis + 1] =
            dim_is_inner(dim, loop->first_inner) ? build_bound_size(b, loop->binds) : dim;
    }
    return value_new(b->graph, scan->dtype, &shape);
}

static void make_loop_outputs(Builder *b, Loop *loop, Value **outputs) {
    const LoopSpec *spec = loop->spec;
    Value **results = results_of(loop->node.regions[0]);
    for (int i = 0; i < spec->carried; i++)
        outputs[i] = value_new(b->graph, spec->initial[i]->dtype, &loop->shapes[i]);
    bool counted =
        condition_is_always(loop->node.inputs[0], true) && condition_is_always(results[0], true);
    build_expect(b, spec->trips || !counted, "the loop never ends");
    Dim trips = expr_with(EXPR_MAX, loop->node.trips, 0);
    if (spec->scans && !counted)
        trips = build_bound_size(b, loop->binds);
    for (int i = spec->carried; i < spec->carried + spec->scans; i++)
        outputs[i] = stacked_scan(b, loop, results[1 + i], trips);
}

void build_loop(Builder *b, const LoopSpec *spec, Value **outputs) {
    g_autoptr(GPtrArray) binds = g_ptr_array_new();
    g_autofree Shape *shapes = g_new0(Shape, spec->carried + 1);
    g_autofree Value **operands = g_new0(Value *, spec->carried + 1);
    operands[0] = build_condition(b, spec->condition);
    for (int i = 0; i < spec->carried && builder_ready(b, spec->initial[i]); i++) {
        operands[i + 1] = spec->initial[i];
        shapes[i] = spec->initial[i]->shape;
    }
    Loop loop = {spec, {.kind = NODE_LOOP}, shapes, binds, interner_symbol_count(b->interner)};
    loop.node.inputs = operands;
    loop.node.operands = spec->carried + 1;
    loop.node.carried = spec->carried;
    loop.node.trips = spec->trips ? spec->trips : build_dim(b, INT64_MAX);
    loop.node.counter = expr_symbol(b->interner, NULL, 0, MAX(loop.node.trips->high, 1) - 1);
    for (bool again = !b->error; again; again = !b->error && generalise_shapes(b, &loop))
        trace_body(b, &loop);
    if (!b->error)
        make_loop_outputs(b, &loop, outputs);
    append_with_outputs(b, loop.node, binds, outputs, spec->carried + spec->scans);
}
