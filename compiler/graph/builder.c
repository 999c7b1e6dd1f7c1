/* The builder's errors, inputs, constants and primitives. */
#include "compiler/graph/edit.h"
#include "ir/scalar.h"

#include <inttypes.h>
#include <string.h>

/* A symbolic element larger than this is left to run time, which keeps every Dim small. */
enum { MAX_ELEMENT_SIZE = 400 };

Builder builder_new(Graph *graph) {
    Builder b = {.graph = graph, .interner = graph->interner, .region = graph->main, .name = ""};
    b.nothing = value_new(graph, DTYPE_F32, &(Shape){0});
    return b;
}

bool builder_finish(Builder *b, GError **error) {
    if (!b->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&b->error));
    return false;
}

bool builder_may_go_on(Builder *b) {
    if (!b->error && interner_interrupted(b->interner))
        b->error = g_error_new_literal(HONE_ERROR, HONE_INTERRUPTED, "interrupted");
    return !b->error;
}

void builder_name(Builder *b, const char *name) {
    builder_may_go_on(b);
    b->name = interner_text(b->interner, name ? name : "");
}

static char *with_name(const Builder *b, const char *message) {
    return g_strconcat(b->name, *b->name ? ": " : "", message, NULL);
}

G_GNUC_PRINTF(3, 0)
static void fail_with(Builder *b, hone_status status, const char *format, va_list arguments) {
    if (b->error)
        return;
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    g_autofree char *message = with_name(b, cause);
    b->error = g_error_new_literal(HONE_ERROR, status, message);
}

Value *build_fail(Builder *b, hone_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with(b, status, format, arguments);
    va_end(arguments);
    return b->nothing;
}

bool build_expect(Builder *b, bool condition, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!condition)
        fail_with(b, HONE_INPUT, format, arguments);
    va_end(arguments);
    return !b->error;
}

bool builder_accepts(Builder *b, const void *const *arguments, int count) {
    for (int i = 0; i < count; i++)
        build_expect(b, arguments[i], "an input is missing, or has the wrong rank or element type");
    return !b->error;
}

int build_axis(Builder *b, int64_t axis, int rank) {
    if (!build_expect(b, axis >= -rank && axis < rank,
                      "axis %" PRId64 " is out of range for rank %d", axis, rank))
        return 0;
    return (int)(axis < 0 ? axis + rank : axis);
}

int builder_axis_of(Builder *b, const Value *x, int64_t axis) {
    return builder_ready(b, x) ? build_axis(b, axis, x->shape.rank) : 0;
}

bool builder_check_shape(Builder *b, const Shape *shape) {
    if (shape->rank < 0 || shape->rank > MAX_RANK)
        build_fail(b, HONE_UNSUPPORTED, "a tensor has %d dimensions; the limit is %d", shape->rank,
                   MAX_RANK);
    int64_t count = sizeof(double);
    for (int axis = 0; !b->error && axis < shape->rank; axis++) {
        Dim dim = shape->dims[axis];
        if (!builder_ready(b, dim) ||
            !build_expect(b, dim->dtype == DTYPE_I64 && !(dim->uses & ~USES_SYMBOL),
                          "a size is not a dimension"))
            break;
        if (dim->low < 0)
            build_require(b, expr_le(expr_like(dim, 0), dim), "a size is negative");
        if (dim->op == EXPR_CONST)
            build_expect(b,
                         dim->high <= MAX_DIM &&
                             !__builtin_mul_overflow(count, MAX(dim->high, 1), &count),
                         "a tensor is too large: its size overflows");
        else if (dim->low < 0 && dim->high > MAX_DIM)
            build_require(b, expr_le(dim, build_dim(b, MAX_DIM)), "a size is too large");
    }
    return !b->error;
}

bool builder_append(Builder *b, Node fields) {
    if (!builder_accepts(b, (const void *const *)fields.inputs, fields.operands))
        return false;
    Node *node = interner_copy(b->interner, &fields, sizeof fields);
    node->name = b->name;
    node->input_count = fields.operands;
    node->inputs = interner_copy(b->interner, fields.inputs, fields.operands * sizeof(Value *));
    node->outputs =
        interner_copy(b->interner, fields.outputs, fields.output_count * sizeof(Value *));
    node->binds = interner_copy(b->interner, fields.binds, fields.bind_count * sizeof(Dim));
    node->tuned = interner_copy(b->interner, fields.tuned, fields.tuned ? sizeof(Tuned) : 0);
    for (int i = 0; i < node->output_count; i++)
        node->outputs[i]->node = node;
    node_find_inputs(b->graph, node);
    g_ptr_array_add(b->region->nodes, node);
    return true;
}

Value *builder_emit(Builder *b, Node fields, DType dtype, const Shape *shape) {
    if (!builder_check_shape(b, shape))
        return b->nothing;
    Value *output = value_new(b->graph, dtype, shape);
    fields.outputs = &output;
    fields.output_count = 1;
    return builder_append(b, fields) ? output : b->nothing;
}

Dim build_symbol(Builder *b, const char *name) {
    name = interner_text(b->interner, name);
    for (int i = 0; name && i < interner_symbol_count(b->interner); i++)
        if (interner_symbol(b->interner, i)->text == name)
            return interner_symbol(b->interner, i);
    return expr_symbol(b->interner, name, 0, MAX_DIM);
}

static bool check_type(Builder *b, DType dtype) {
    if (!dtype_info(dtype))
        build_fail(b, HONE_UNSUPPORTED, "element type %d is not supported", dtype);
    return !b->error;
}

Value *build_input(Builder *b, const char *name, DType dtype, const Shape *shape) {
    if (!check_type(b, dtype) || !builder_check_shape(b, shape))
        return b->nothing;
    Value *value = value_new(b->graph, dtype, shape);
    g_ptr_array_add(b->graph->main->parameters, value);
    g_ptr_array_add(b->graph->input_names, g_strdup(name));
    return value;
}

void build_output(Builder *b, const char *name, Value *value) {
    if (!builder_ready(b, value))
        return;
    g_ptr_array_add(b->graph->main->results, value);
    g_ptr_array_add(b->graph->output_names, g_strdup(name));
}

Value *build_constant(Builder *b, DType dtype, int rank, const int64_t *sizes, GBytes *bytes) {
    Shape shape = shape_static(b->interner, rank, sizes);
    if (!builder_ready(b, bytes) || !check_type(b, dtype) || !builder_check_shape(b, &shape))
        return b->nothing;
    size_t length = 0, size = dtype_info(dtype)->size;
    size_t wanted = size * shape_product(b->interner, &shape, 0, rank)->constant.integer;
    const void *data = g_bytes_get_data(bytes, &length);
    if (!build_expect(b, length == wanted, "a constant holds %zu bytes, but its shape needs %zu",
                      length, wanted))
        return b->nothing;
    if (length == 0 || (uintptr_t)data % size)
        return value_from_memory(b->graph, dtype, &shape, g_memdup2(data, length));
    Value *value = value_new(b->graph, dtype, &shape);
    value->data = data;
    value->bytes = g_bytes_ref(bytes);
    return value;
}

Value *build_scalar(Builder *b, DType dtype, double number) {
    if (!check_type(b, dtype))
        return b->nothing;
    return build_from_elements(b, dtype, &(Shape){0},
                               (Expr[]){expr_number(b->interner, dtype, number)});
}

/* elements[offset], as a balanced tree of selections. */
static Expr pick(const Expr *elements, int64_t first, int64_t end, Expr offset) {
    if (end - first == 1)
        return elements[first];
    int64_t middle = (first + end) / 2;
    return expr_select(expr_lt(offset, expr_int(offset->interner, middle)),
                       pick(elements, first, middle, offset), pick(elements, middle, end, offset));
}

Value *build_from_elements(Builder *b, DType dtype, const Shape *shape, const Expr *elements) {
    if (!check_type(b, dtype) || !builder_check_shape(b, shape) ||
        !build_expect(b, shape_is_static(shape, NULL), "a list's length must be known"))
        return b->nothing;
    int64_t count = shape_count(b->interner, shape)->constant.integer;
    Expr *typed = (Expr *)interner_alloc(b->interner, count * sizeof(Expr));
    int uses = 0;
    for (int64_t i = 0; i < count; i++) {
        typed[i] = build_widened_sizes(b, expr_cast(elements[i], dtype));
        if (!builder_ready(b, typed[i]))
            return b->nothing;
        uses |= typed[i]->uses;
    }
    if (!uses) {
        void *data = g_malloc_n(count, dtype_info(dtype)->size);
        for (int64_t i = 0; i < count; i++)
            scalar_store(dtype, data, i, typed[i]->constant);
        return value_from_memory(b->graph, dtype, shape, data);
    }
    Expr body = pick(typed, 0, count, shape_offset(b->interner, shape, shape_axes(shape).at));
    Value *value = builder_emit(b, (Node){.kind = NODE_MAP, .body = body}, dtype, shape);
    if (!b->error && uses == USES_SYMBOL)
        value->elements = typed;
    return value;
}

Dim build_dim(Builder *b, int64_t size) {
    return expr_int(b->interner, size);
}

Value *build_from_dims(Builder *b, const Dim *dims, int count) {
    return build_from_elements(b, DTYPE_I64, SHAPE(build_dim(b, count)), dims);
}

Expr build_element(Builder *b, Value *x, int64_t position) {
    if (!builder_ready(b, x))
        return build_dim(b, 0);
    Dim at = build_dim(b, position);
    build_require(b, expr_inside(at, value_count(x)), "an input has too few elements");
    return b->error ? build_dim(b, 0) : expr_load(x, shape_unravel(&x->shape, at).at);
}

Dim build_new_symbol(Builder *b, Expr x) {
    Dim symbol = expr_symbol(b->interner, NULL, x->low, x->high);
    builder_append(b, (Node){.kind = NODE_BIND, .body = x, .binds = &symbol, .bind_count = 1});
    return symbol;
}

Dim build_bind(Builder *b, Expr x) {
    x = build_widened_sizes(b, expr_cast(x, DTYPE_I64));
    if (!builder_ready(b, x))
        return build_dim(b, 0);
    return x->uses & ~USES_SYMBOL ? build_new_symbol(b, x) : x;
}

int build_to_dims(Builder *b, Value *x, Dim *dims, int limit) {
    int64_t count = 0;
    if (!builder_ready(b, x))
        return 0;
    if (!dim_is_static(value_count(x), &count))
        build_fail(b, HONE_UNSUPPORTED,
                   "the length of a list of sizes is known only at run time; fix it with --shape");
    else if (count > limit)
        build_fail(b, HONE_UNSUPPORTED, "a list of %" PRId64 " sizes is past the limit of %d",
                   count, limit);
    for (int i = 0; !b->error && i < count; i++)
        dims[i] = build_bind(b, build_element(b, x, i));
    return b->error ? 0 : (int)count;
}

Shape build_to_shape(Builder *b, Value *x) {
    Shape shape = {0};
    shape.rank = build_to_dims(b, x, shape.dims, MAX_RANK);
    return shape;
}

void build_require(Builder *b, Expr condition, const char *message) {
    condition = expr_cast(condition, DTYPE_BOOL);
    if (!builder_ready(b, condition) || expr_is(condition, 1) ||
        !build_expect(b, !expr_is(condition, 0), "%s", message))
        return;
    g_autofree char *named = with_name(b, message);
    message = interner_text(b->interner, named);
    builder_append(b, (Node){.kind = NODE_CHECK, .body = condition, .message = message});
}

Dim build_same_dim(Builder *b, Dim x, Dim y, const char *what) {
    if (!builder_ready(b, x, y))
        return build_dim(b, 0);
    if (x == y)
        return x;
    g_autofree char *first = expr_format(x);
    g_autofree char *second = expr_format(y);
    g_autofree char *message = g_strdup_printf("%s do not match: %s and %s", what, first, second);
    build_require(b, expr_eq(x, y), message);
    return y->op == EXPR_CONST || y->size < x->size ? y : x;
}

static void note_unknown_load(Expr x, void *known) {
    if (x->op == EXPR_LOAD && !x->value->data && !x->value->elements)
        *(bool *)known = false;
}

/* The Map's result if it is small and depends on nothing but constants and symbols. */
static Value *evaluate_small(Builder *b, const Shape *shape, Expr body) {
    int64_t sizes[MAX_RANK], count = 0;
    if (!shape_is_static(shape, sizes) || !dim_is_static(shape_count(b->interner, shape), &count) ||
        count > MAX_ELEMENTS)
        return NULL;
    bool known = true;
    expr_walk(count ? body : NULL, note_unknown_load, &known);
    Expr elements[MAX_ELEMENTS] = {0};
    for (int64_t i = 0; known && i < count; i++) {
        Index index = {0};
        for (int64_t axis = shape->rank - 1, rest = i; axis >= 0; rest /= sizes[axis--])
            index.at[axis] = build_dim(b, rest % sizes[axis]);
        elements[i] = expr_substitute(body, index.at, shape->rank);
        known = !(elements[i]->uses & ~USES_SYMBOL) && elements[i]->size <= MAX_ELEMENT_SIZE;
    }
    return known ? build_from_elements(b, body->dtype, shape, elements) : NULL;
}

Value *build_map(Builder *b, const Shape *shape, Expr body) {
    if (!builder_ready(b, body) || !builder_check_shape(b, shape))
        return b->nothing;
    Index axes = shape_axes(shape);
    body = expr_substitute(body, axes.at, shape->rank);
    if (body->op == EXPR_LOAD && value_count(body->value) == shape_count(b->interner, shape) &&
        load_offset(body) == shape_offset(b->interner, shape, axes.at))
        return build_alias(b, body->value, shape);
    Value *known = evaluate_small(b, shape, body);
    return known ? known
                 : builder_emit(b, (Node){.kind = NODE_MAP, .body = body}, body->dtype, shape);
}

Index domain_axes(const Shape *shape, const Shape *domain) {
    Index index = {0};
    for (int axis = 0; axis < MIN(domain->rank, MAX_RANK); axis++)
        index.at[axis] = expr_axis(shape->rank + axis, domain->dims[axis]);
    return index;
}

/* The total written out term by term, for one term or a few of a tensor of sizes; else NULL. */
static Expr unrolled_total(const Shape *shape, const Shape *domain, Reducer reducer, Expr body) {
    int64_t count = 0;
    bool known = !dtype_is_float(body->dtype);
    expr_walk(body, note_unknown_load, &known);
    if (reducer > REDUCE_MAX || !dim_is_static(shape_count(body->interner, domain), &count) ||
        count > (known ? 2 * MAX_RANK : 1))
        return NULL;
    Expr total = NULL, index[MAX_AXES];
    memcpy((void *)index, (const void *)shape_axes(shape).at, sizeof(Index));
    for (int64_t i = 0; i < count; i++) {
        Index point = shape_unravel(domain, expr_int(body->interner, i));
        memcpy((void *)(index + shape->rank), (const void *)point.at, sizeof point);
        Expr term = expr_substitute(body, index, shape->rank + domain->rank);
        total = total ? expr_binary(reducer_op(reducer), total, term) : term;
    }
    return total;
}

Value *build_reduction(Builder *b, const Shape *shape, const Shape *domain, Reducer reducer,
                       Expr body, Expr finish) {
    if (!builder_ready(b, body) || !builder_check_shape(b, shape) ||
        !builder_check_shape(b, domain))
        return b->nothing;
    Expr total = expr_total(b->interner, reducer > REDUCE_MAX ? DTYPE_I64 : body->dtype);
    finish = finish ? finish : total;
    Expr unrolled = unrolled_total(shape, domain, reducer, body);
    if (unrolled)
        return build_map(b, shape, expr_replace(finish, total, unrolled));
    Node node = {
        .kind = NODE_REDUCE, .domain = *domain, .reducer = reducer, .body = body, .finish = finish};
    return builder_emit(b, node, finish->dtype, shape);
}

Expr build_checked(Builder *b, Expr condition, Expr x, const char *message) {
    g_autofree char *named = with_name(b, message);
    return expr_check(condition, x, named);
}
