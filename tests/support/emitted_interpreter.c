/* Maps and Reduces evaluated point by point, sharing nothing with the code that emits them. */
#include "ir/scalar.h"
#include "tests/support/emitted.h"

#include <math.h>

typedef struct {
    int64_t *symbols;
    const void **data; /* by the id of a value */
    int64_t axes[MAX_AXES];
    Scalar total;
} Machine;

static Scalar evaluate(const Machine *machine, Expr x);

static Scalar load(const Machine *machine, Expr x) {
    int64_t offset = 0;
    for (int axis = 0; axis < x->count; axis++)
        offset = offset * dim_evaluate(x->value->shape.dims[axis], machine->symbols) +
                 evaluate(machine, x->args[axis]).integer;
    const Value *storage = value_storage(x->value);
    return scalar_load(x->dtype, storage->data ?: machine->data[storage->id], offset);
}

static Scalar evaluate(const Machine *machine, Expr x) {
    switch (x->op) {
    case EXPR_CONST:
        return x->constant;
    case EXPR_SYMBOL:
        return (Scalar){machine->symbols[x->number]};
    case EXPR_AXIS:
        return (Scalar){machine->axes[x->number]};
    case EXPR_TOTAL:
        return machine->total;
    case EXPR_LOAD:
        return load(machine, x);
    case EXPR_CHECK:
        assert_true(evaluate(machine, x->args[0]).integer);
        return evaluate(machine, x->args[1]);
    case EXPR_SELECT:
    case EXPR_GUARD:
        return evaluate(machine, x->args[evaluate(machine, x->args[0]).integer ? 1 : 2]);
    default:
        break;
    }
    DType from = x->args[0]->dtype;
    Scalar first = evaluate(machine, x->args[0]);
    if (x->op == EXPR_CAST)
        return scalar_cast(from, x->dtype, first);
    return x->count == 1 ? scalar_unary(x->op, from, first)
                         : scalar_binary(x->op, from, first, evaluate(machine, x->args[1]));
}

static int64_t count_of(const Machine *machine, const Shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= dim_evaluate(shape->dims[axis], machine->symbols);
    return count;
}

static void move_to(Machine *machine, const Shape *shape, int first_axis, int64_t position) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = dim_evaluate(shape->dims[axis], machine->symbols);
        machine->axes[first_axis + axis] = position % size;
        position /= size;
    }
}

static bool beats(Reducer reducer, DType dtype, Scalar term, Scalar best) {
    bool least = reducer == REDUCE_ARGMIN || reducer == REDUCE_ARGMIN_LAST;
    bool last = reducer >= REDUCE_ARGMIN_LAST;
    if (dtype_is_float(dtype) && (isnan(term.real) || isnan(best.real)))
        return isnan(term.real) && (last || !isnan(best.real));
    return scalar_binary(last ? EXPR_LE : EXPR_LT, dtype, least ? term : best, least ? best : term)
        .integer;
}

static Scalar reduce(Machine *machine, const Node *node) {
    static const ExprOp OPS[] = {[REDUCE_SUM] = EXPR_ADD,
                                 [REDUCE_PRODUCT] = EXPR_MUL,
                                 [REDUCE_MIN] = EXPR_MIN,
                                 [REDUCE_MAX] = EXPR_MAX};
    DType dtype = dtype_is_float(node->body->dtype) ? DTYPE_F64 : node->body->dtype;
    Scalar total = {0}, position = {0};
    for (int64_t i = 0, count = count_of(machine, &node->domain); i < count; i++) {
        move_to(machine, &node->domain, node->outputs[0]->shape.rank, i);
        Scalar term = evaluate(machine, node->body);
        if (i > 0 && node->reducer < REDUCE_ARGMIN) {
            total = scalar_binary(OPS[node->reducer], dtype, total, term);
        } else if (i == 0 || beats(node->reducer, dtype, term, total)) {
            total = term;
            position.integer = i;
        }
    }
    machine->total = node->reducer < REDUCE_ARGMIN ? total : position;
    return node->finish ? evaluate(machine, node->finish) : machine->total;
}

static void *interpret(Machine *machine, const Node *node) {
    const Value *output = node->outputs[0];
    int64_t count = count_of(machine, &output->shape);
    void *data = g_malloc0_n(count + 1, sizeof(Scalar));
    for (int64_t i = 0; i < count; i++) {
        move_to(machine, &output->shape, 0, i);
        scalar_store(output->dtype, data, i,
                     node->kind == NODE_MAP ? evaluate(machine, node->body)
                                            : reduce(machine, node));
    }
    machine->data[output->id] = data;
    return data;
}

static bool agree(DType dtype, Scalar found, Scalar wanted) {
    if (!dtype_is_float(dtype))
        return found.integer == wanted.integer;
    if (!isfinite(wanted.real))
        return found.real == wanted.real || (isnan(found.real) && isnan(wanted.real));
    double tolerance = dtype == DTYPE_F64 ? 1e-12 : dtype == DTYPE_F32 ? 1e-5 : 1e-2;
    return fabs(found.real - wanted.real) <= tolerance * (1 + fabs(wanted.real));
}

static void compare(const Machine *machine, Value *value, Tensor found) {
    const Value *storage = value_storage(value);
    assert_int_equal(found.dtype, value->dtype);
    assert_int_equal(tensor_count(&found), count_of(machine, &value->shape));
    const void *wanted = storage->data ?: machine->data[storage->id];
    for (int64_t i = 0; i < tensor_count(&found); i++) {
        if (agree(found.dtype, scalar_load(found.dtype, found.data, i),
                  scalar_load(found.dtype, wanted, i)))
            continue;
        fail_msg("%s = %s has %g at %d, not %g", tensor_describe(&found),
                 storage->node ? expr_format(storage->node->body) : "a copy",
                 dtype_load(found.dtype, found.data, i), (int)i,
                 dtype_load(found.dtype, wanted, i));
    }
}

void emitted_matches_interpreter(Emitted *t) {
    emitted_run(t);
    const Graph *graph = t->b->graph;
    g_autofree int64_t *symbols = g_new0(int64_t, interner_symbol_count(graph->interner) + 1);
    g_autofree const void **data = g_new0(const void *, graph->values->len);
    g_autoptr(GPtrArray) computed = g_ptr_array_new_with_free_func(g_free);
    Machine machine = {.symbols = symbols, .data = data};
    for (guint i = 0; i < graph->main->parameters->len; i++) {
        const Value *input = graph->main->parameters->pdata[i];
        const Tensor *given = emitted_data(t, input);
        data[input->id] = given->data;
        for (int axis = 0; axis < given->rank; axis++)
            if (input->shape.dims[axis]->op == EXPR_SYMBOL)
                symbols[input->shape.dims[axis]->number] = given->shape[axis];
    }
    for (guint i = 0; i < graph->main->nodes->len; i++) {
        const Node *node = graph->main->nodes->pdata[i];
        if (node->kind == NODE_MAP || node->kind == NODE_REDUCE)
            g_ptr_array_add(computed, interpret(&machine, node));
    }
    for (guint i = 0; i < graph->main->results->len; i++)
        compare(&machine, graph->main->results->pdata[i], folder_output(t->folder, (int)i));
}
