#include "tests/support/interpreter.h"

#include "compiler/passes/passes.h"
#include "ir/evaluate.h"
#include "schedules/kernels/hone_arguments.h"
#include "schedules/nest/workload.h"
#include "schedules/operators/operator.h"

#include <math.h>

Sketch sketch_new(guint32 seed) {
    Sketch s = {graph_new(), g_new(Builder, 1), g_rand_new_with_seed(seed), 0};
    *s.b = builder_new(s.graph);
    return s;
}

void sketch_clear(Sketch *s) {
    g_clear_error(&s->b->error);
    g_free(s->b);
    graph_free(s->graph);
    g_rand_free(s->random);
}

Shape sketch_shape(Sketch *s, const char *sizes) {
    g_auto(GStrv) parts = g_strsplit(sizes, ",", -1);
    Shape shape = {0};
    for (char **part = parts; *part; part++)
        shape.dims[shape.rank++] = g_ascii_isalpha(**part)
                                       ? build_symbol(s->b, *part)
                                       : build_dim(s->b, g_ascii_strtoll(*part, NULL, 10));
    return shape;
}

Value *sketch_input(Sketch *s, const char *sizes) {
    Shape shape = sketch_shape(s, sizes);
    return build_input(s->b, "x", DTYPE_F32, &shape);
}

/* Random if there is a source of random numbers, and otherwise a ramp. */
static Value *filled(Graph *graph, DType dtype, const Shape *shape, GRand *random) {
    int64_t count = shape_count(graph->interner, shape)->low;
    void *data = g_malloc_n(count, dtype_info(dtype)->size);
    for (int64_t i = 0; i < count; i++)
        dtype_store(dtype, data, i, random ? g_rand_double_range(random, -1, 1) : (double)i);
    return value_from_memory(graph, dtype, shape, data);
}

Value *sketch_weights(Sketch *s, const char *sizes) {
    Shape shape = sketch_shape(s, sizes);
    return filled(s->graph, DTYPE_F32, &shape, s->random);
}

Value *sketch_ramp(Sketch *s, DType dtype, const char *sizes) {
    Shape shape = sketch_shape(s, sizes);
    return filled(s->graph, dtype, &shape, NULL);
}

typedef struct {
    Graph *graph;
    int64_t *symbols;
    Value **known; /* by id: the constant that each value came to */
    bool failed;
} Run;

static Value *known(const Run *run, Value *value) {
    return value->data ? value : run->known[value->id];
}

static Shape sized(const Run *run, const Shape *shape) {
    Shape result = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        result.dims[axis] =
            expr_int(run->graph->interner, dim_evaluate(shape->dims[axis], run->symbols));
    return result;
}

static Expr settle_leaf(Expr x, void *context) {
    const Run *run = context;
    if (x->op == EXPR_SYMBOL)
        return expr_int(x->interner, run->symbols[x->number]);
    if (x->op == EXPR_AXIS)
        return expr_axis(x->number, expr_int(x->interner, dim_evaluate(x->extent, run->symbols)));
    return x->op == EXPR_LOAD ? expr_load(known(run, x->value), x->args) : x;
}

static float *floats(const Value *value) {
    return (float *)value->data;
}

typedef struct {
    int64_t batch, head, row;
} Position;

/* Operand 4 is the output. */
static int64_t row_offset(const Run *run, const Tuned *tuned, int operand, Position at) {
    const Dim *strides = &tuned->arguments[ATTENTION_STRIDES + 3 * operand];
    return (operand < 4 ? dim_evaluate(tuned->offsets[operand], run->symbols) : 0) +
           at.batch * dim_evaluate(strides[0], run->symbols) +
           at.head * dim_evaluate(strides[1], run->symbols) +
           at.row * dim_evaluate(strides[2], run->symbols);
}

static const float *row_of(const Run *run, const Node *node, int operand, Position at) {
    return floats(known(run, node->inputs[operand])) + row_offset(run, node->tuned, operand, at);
}

static double cached(const Run *run, const Node *node, int operand, Position at, int64_t i) {
    const Value *value = known(run, node->inputs[operand]);
    return dtype_load(value->dtype, value->data, row_offset(run, node->tuned, operand, at) + i);
}

static double score_of(const Run *run, const Node *node, const int64_t *size, Position at,
                       int64_t j) {
    const float *query = row_of(run, node, 0, at);
    const Position key = {at.batch, at.head / size[KEY_SHARE], j};
    const float *mask = size[KEY_MASK] ? row_of(run, node, 3, at) : NULL;
    const Expr *arguments = node->tuned->arguments;
    int64_t rules = arguments[ATTENTION_RULES]->low;
    double least = expr_real(arguments[ATTENTION_LEAST]);
    double score = 0;
    for (int64_t i = 0; i < size[KEY_K]; i++)
        score += query[i] * cached(run, node, 1, key, i) * expr_real(arguments[ATTENTION_SCALE]);
    if (rules & HONE_CAP_SCORES)
        score = expr_real(arguments[ATTENTION_CAP]) * tanh(score);
    if (mask) {
        bool hidden = (rules & HONE_HIDE_MASKED && mask[j] != 0) ||
                      (rules & HONE_HIDE_FLAGGED && mask[size[KEY_N] + j] != 0);
        score = hidden ? mask[j] : score + mask[j];
    }
    return rules & HONE_LIMIT_SCORES && score < least ? least : score;
}

static void attend(const Run *run, const Node *node, const int64_t *size, Position at, float *y) {
    int64_t flags = node->tuned->arguments[ATTENTION_RULES]->low;
    g_autofree double *weights = g_new(double, size[KEY_N]);
    double largest = -INFINITY, sum = 0;
    bool masked = true;
    for (int64_t j = 0; j < size[KEY_N]; j++) {
        weights[j] = score_of(run, node, size, at, j);
        largest = fmax(largest, weights[j]);
        masked &= weights[j] == -INFINITY;
    }
    for (int64_t j = 0; j < size[KEY_N]; j++)
        sum += weights[j] = exp(weights[j] - largest);
    bool zeroed =
        (masked && flags & HONE_ZERO_MASKED_ROWS) || (isnan(sum) && flags & HONE_ZERO_NAN_ROWS);
    for (int64_t j = 0; j < size[KEY_N]; j++) {
        const Position value = {at.batch, at.head / size[KEY_SHARE], j};
        for (int64_t i = 0; i < size[KEY_K]; i++)
            y[i] += (float)((zeroed ? 0 : weights[j] / sum) * cached(run, node, 2, value, i));
    }
}

/* The operator's reference knows neither strides nor rules. */
static void run_attention(const Run *run, const Node *node, const int64_t *size, float *y) {
    for (Position at = {0}; at.batch < size[KEY_B]; at.batch++)
        for (at.head = 0; at.head < size[KEY_HEADS]; at.head++)
            for (at.row = 0; at.row < size[KEY_M]; at.row++)
                attend(run, node, size, at, y + row_offset(run, node->tuned, 4, at));
}

/* The operator's reference knows only the default epsilon. */
static void run_layer_norm(const Run *run, const Node *node, const int64_t *size, float *y) {
    const float *x = floats(known(run, node->inputs[0]));
    const float *scale = floats(known(run, node->inputs[1]));
    const float *bias = floats(known(run, node->inputs[2]));
    int64_t n = size[KEY_N];
    for (int64_t row = 0; row < size[KEY_M]; row++, x += n, y += n) {
        double mean = 0, variance = expr_real(node->tuned->arguments[0]);
        for (int64_t j = 0; j < n && !size[KEY_RMS]; j++)
            mean += x[j] / (double)n;
        for (int64_t j = 0; j < n; j++)
            variance += (x[j] - mean) * (x[j] - mean) / (double)n;
        for (int64_t j = 0; j < n; j++)
            y[j] = (float)((x[j] - mean) / sqrt(variance) * scale[j] + bias[j]);
    }
}

static void run_nest(const Run *run, const Node *node, const Workload *workload, Value *output) {
    g_autoptr(Formula) formula = workload_formula(workload, 0);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (int i = 0, input = 0; i < formula->array_count; i++) {
        const FormulaArray *array = &formula->arrays[i];
        Value *value = array->value;
        if (array->is_input) {
            value->bytes = known(run, node->inputs[input++])->bytes;
            value->data = g_bytes_get_data(value->bytes, NULL);
            continue;
        }
        size_t bytes = value_count(value)->low * dtype_info(value->dtype)->size;
        void *data = array->is_output ? floats(output) : interner_alloc(formula->interner, bytes);
        assert_true(array->nest.kind == NEST_MAP
                        ? evaluate_map(&value->shape, array->nest.body, data)
                        : evaluate_reduce(&array->nest, data));
        value->data = data;
        g_ptr_array_add(kept, value->bytes = g_bytes_new_static(data, bytes));
    }
}

static void run_tuned(const Run *run, const Node *node, Value *output) {
    Workload workload;
    if (!tuned_workload_at(node->tuned, run->symbols, &workload))
        return;
    if (workload_is_nest(&workload)) {
        run_nest(run, node, &workload, output);
        return;
    }
    Operand operands[MAX_OPERANDS];
    const Tensor *result = &operands[workload_operands(&workload, operands) - 1].tensor;
    assert_int_equal(tensor_count(result), value_count(output)->low);
    if (node->tuned->arguments[0]) {
        (workload.op == &OP_ATTENTION ? run_attention : run_layer_norm)(run, node, workload.size,
                                                                        floats(output));
        return;
    }
    Tensor inputs[MAX_OPERANDS];
    for (int i = 0; i < node->operands; i++) {
        inputs[i] = operands[i].tensor;
        inputs[i].data = floats(known(run, node->inputs[i]));
        assert_int_equal(tensor_count(&inputs[i]), value_count(known(run, node->inputs[i]))->low);
    }
    int64_t width = result->shape[result->rank - 1];
    g_autofree double *line = g_new(double, width);
    for (int64_t row = 0; row < tensor_count(result) / width; row++) {
        workload.op->reference(&workload, inputs, row, line);
        for (int64_t i = 0; i < width; i++)
            dtype_store(output->dtype, floats(output), row * width + i, line[i]);
    }
}

static Value *compute(Run *run, const Node *node) {
    Shape shape = sized(run, &node->outputs[0]->shape);
    DType dtype = node->outputs[0]->dtype;
    size_t bytes = shape_count(run->graph->interner, &shape)->low * dtype_info(dtype)->size;
    void *data = node->kind == NODE_RESHAPE ? g_memdup2(known(run, node->inputs[0])->data, bytes)
                                            : g_malloc0(bytes);
    Value *output = value_from_memory(run->graph, dtype, &shape, data);
    Node settled = *node;
    settled.outputs = &output;
    settled.domain = sized(run, &node->domain);
    settled.body = expr_rewrite(node->body, settle_leaf, run);
    settled.finish = expr_rewrite(node->finish, settle_leaf, run);
    assert_true(node->kind <= NODE_TUNED);
    if (node->kind == NODE_MAP)
        run->failed |= !evaluate_map(&shape, settled.body, data);
    else if (node->kind == NODE_REDUCE)
        run->failed |= !evaluate_reduce((Nest[]){node_nest(&settled)}, data);
    else if (node->kind == NODE_TUNED)
        run_tuned(run, node, output);
    return output;
}

static void assign(Run *run, const Value *target, Value *value) {
    run->known[target->id] = value;
    for (int axis = 0; axis < target->shape.rank; axis++)
        if (target->shape.dims[axis]->op == EXPR_SYMBOL)
            run->symbols[target->shape.dims[axis]->number] = value->shape.dims[axis]->low;
}

static bool holds(const Run *run, Value *condition) {
    return *(const uint8_t *)known(run, condition)->data;
}

static void run_region(Run *run, const Region *region);

static void run_loop(Run *run, const Node *node) {
    const Region *body = node->regions[0];
    assert_int_equal(node->output_count, node->carried); /* scans are not interpreted */
    g_autofree Value **state = g_new0(Value *, node->carried + 1);
    state[0] = known(run, node->inputs[0]);
    for (int i = 1; i <= node->carried; i++)
        state[i] = known(run, node->inputs[i]);
    int64_t trips = dim_evaluate(node->trips, run->symbols);
    for (int64_t trip = 0; trip < trips && holds(run, state[0]) && !run->failed; trip++) {
        run->symbols[node->counter->number] = trip;
        for (int i = 0; i < node->carried; i++)
            assign(run, body->parameters->pdata[i], state[i + 1]);
        run_region(run, body);
        for (int i = 0; i <= node->carried && !run->failed; i++)
            state[i] = known(run, body->results->pdata[i]);
    }
    for (int i = 0; i < node->carried; i++)
        assign(run, node->outputs[i], state[i + 1]);
}

/* Leaves no room to spare. */
static Value *run_append(Run *run, const Node *node) {
    Value *past = known(run, node->inputs[0]);
    Shape shape = sized(run, &node->outputs[0]->shape);
    int64_t length = run->symbols[node->binds[0]->number] = shape.dims[node->axis]->low;
    if (node->operands == 1)
        return past;
    assert_int_equal(node->operands, 2); /* ragged caches are not interpreted */
    Interner *interner = run->graph->interner;
    int64_t blocks = shape_product(interner, &shape, 0, node->axis)->low;
    int64_t size = shape_product(interner, &shape, node->axis + 1, shape.rank)->low;
    float *data = g_new(float, blocks *length *size), *to = data;
    for (int64_t part = 0; part < 2 * blocks; part++) {
        const Value *from = known(run, node->inputs[part % 2]);
        int64_t count = from->shape.dims[node->axis]->low * size;
        for (int64_t i = 0; i < count; i++)
            *to++ = floats(from)[part / 2 * count + i];
    }
    return value_from_memory(run->graph, DTYPE_F32, &shape, data);
}

static void run_node(Run *run, const Node *node) {
    if (node->kind == NODE_CHECK || node->kind == NODE_BIND) {
        Expr x = expr_rewrite(node->body, settle_leaf, run);
        run->failed |= x->op != EXPR_CONST || (node->kind == NODE_CHECK && expr_is(x, 0));
        if (node->kind == NODE_BIND)
            run->symbols[node->binds[0]->number] = x->constant.integer;
    } else if (node->kind == NODE_IF) {
        const Region *branch = node->regions[!holds(run, node->inputs[0])];
        run_region(run, branch);
        for (int i = 0; i < node->output_count && !run->failed; i++)
            assign(run, node->outputs[i], known(run, branch->results->pdata[i]));
    } else if (node->kind == NODE_APPEND) {
        run->known[node->outputs[0]->id] = run_append(run, node);
    } else if (node->kind == NODE_LOOP) {
        run_loop(run, node);
    } else {
        run->known[node->outputs[0]->id] = compute(run, node);
    }
}

static void run_region(Run *run, const Region *region) {
    for (guint i = 0; i < region->nodes->len && !run->failed; i++)
        run_node(run, region->nodes->pdata[i]);
}

GPtrArray *sketch_run(Sketch *s, int64_t size) {
    assert_no_error(s->b->error);
    g_autoptr(GError) error = NULL;
    graph_verify(s->graph, &error);
    assert_no_error(error);
    const Region *main = s->graph->main;
    int symbol_count = interner_symbol_count(s->graph->interner);
    g_autofree int64_t *symbols = g_new(int64_t, symbol_count + 1);
    g_autofree Value **values = g_new0(Value *, s->graph->values->len);
    for (int i = 0; i < symbol_count; i++)
        symbols[i] = size;
    Run run = {s->graph, symbols, values, false};
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)size);
    for (guint i = 0; i < main->parameters->len; i++) {
        const Value *input = main->parameters->pdata[i];
        Shape shape = sized(&run, &input->shape);
        Value *data = values[input->id] = filled(s->graph, input->dtype, &shape, random);
        if (s->outlier != 0 && input->dtype == DTYPE_F32 && value_count(data)->low > 0)
            floats(data)[g_rand_int_range(random, 0, (int)value_count(data)->low)] = s->outlier;
    }
    run_region(&run, main);
    GPtrArray *outputs = run.failed ? NULL : g_ptr_array_new();
    for (guint i = 0; outputs && i < main->results->len; i++)
        g_ptr_array_add(outputs, known(&run, main->results->pdata[i]));
    return outputs;
}

void assert_computes(Sketch *s, Value *value, const char *shape, const char *elements) {
    assert_no_error(s->b->error);
    g_ptr_array_set_size(s->graph->main->results, 0);
    build_output(s->b, "y", value);
    g_autoptr(GPtrArray) outputs = sketch_run(s, 3);
    assert_non_null(outputs);
    const Value *y = outputs->pdata[0];
    g_autofree char *actual_shape = shape_format(&y->shape);
    g_autoptr(GString) actual = g_string_new("");
    for (int64_t i = 0; i < value_count(y)->low; i++)
        g_string_append_printf(actual, "%s%.4g", i ? " " : "", dtype_load(y->dtype, y->data, i));
    assert_string_equal(actual_shape, shape);
    assert_string_equal(actual->str, elements);
}

void assert_same_outputs(const GPtrArray *actual, const GPtrArray *expected, double tolerance) {
    assert_true(actual && expected && actual->len == expected->len);
    for (guint output = 0; actual && expected && output < actual->len; output++) {
        const Value *x = actual->pdata[output], *y = expected->pdata[output];
        int64_t count = value_count(y)->low;
        assert_int_equal(x->shape.rank, y->shape.rank);
        for (int axis = 0; axis < y->shape.rank; axis++)
            assert_int_equal(x->shape.dims[axis]->low, y->shape.dims[axis]->low);
        double largest = 1;
        for (int64_t i = 0; i < count; i++)
            if (isfinite(dtype_load(y->dtype, y->data, i)))
                largest = fmax(largest, fabs(dtype_load(y->dtype, y->data, i)));
        for (int64_t i = 0; i < count; i++) {
            double got = dtype_load(x->dtype, x->data, i),
                   wanted = dtype_load(y->dtype, y->data, i);
            if (got != wanted && !(fabs(got - wanted) <= tolerance * largest) &&
                !(isnan(got) && isnan(wanted)))
                fail_msg("element %d of output %u is %g, not %g", (int)i, output, got, wanted);
        }
    }
}

void optimise_and_compare(Sketch *s) {
    enum { SIZES = 3 };
    static const int64_t FREE_SIZES[SIZES] = {1, 2, 5};
    int runs = interner_symbol_count(s->graph->interner) ? SIZES : 1;
    /* The passes free constants that the graph does not use, so the answers live in another. */
    g_autoptr(Graph) keeper = graph_new();
    GPtrArray *expected[SIZES];
    for (int i = 0; i < runs; i++) {
        expected[i] = sketch_run(s, FREE_SIZES[i]);
        assert_non_null(expected[i]);
        for (guint output = 0; output < expected[i]->len; output++) {
            const Value *y = expected[i]->pdata[output];
            int64_t sizes[MAX_RANK];
            shape_is_static(&y->shape, sizes);
            Shape shape = shape_static(keeper->interner, y->shape.rank, sizes);
            expected[i]->pdata[output] = value_from_memory(
                keeper, y->dtype, &shape, g_memdup2(y->data, g_bytes_get_size(y->bytes)));
        }
    }
    g_autoptr(GError) error = NULL;
    graph_optimise(s->graph, NULL, &error);
    assert_no_error(error);
    for (int i = 0; i < runs; i++) {
        g_autoptr(GPtrArray) actual = sketch_run(s, FREE_SIZES[i]);
        assert_same_outputs(actual, expected[i], 1e-4);
        g_ptr_array_unref(expected[i]);
    }
}
