/* Broadcasting, and the operations that work element by element or reduce along axes. */
#include "compiler/graph/edit.h"

#include <math.h>

/* Whether `size` is already what broadcasting something against `other` gave. */
static bool absorbs(Dim size, Dim other) {
    if (size == other)
        return true;
    if (size->op != EXPR_SELECT || size->args[0] != expr_with(EXPR_EQ, size->args[2], 1))
        return false;
    return absorbs(size->args[1], other) || absorbs(size->args[2], other);
}

/* Whether `other` must be 1 whenever `size` is, as min(size, 512) must. */
static bool follows_to_one(Dim size, Dim other) {
    return size->op == EXPR_CONST || size->low > 1 ||
           expr_is(expr_replace(other, size, expr_like(size, 1)), 1);
}

static Dim broadcast_dim(Builder *b, Dim x, Dim y) {
    if (expr_is(y, 1) || absorbs(x, y))
        return x;
    if (expr_is(x, 1) || absorbs(y, x))
        return y;
    Expr x_is_one = expr_with(EXPR_EQ, x, 1), y_is_one = expr_with(EXPR_EQ, y, 1);
    g_autofree char *first = expr_format(x);
    g_autofree char *second = expr_format(y);
    g_autofree char *message = g_strdup_printf("sizes %s and %s do not broadcast", first, second);
    build_require(b, expr_or(expr_eq(x, y), expr_or(x_is_one, y_is_one)), message);
    if (y->op == EXPR_CONST)
        return y;
    return follows_to_one(x, y) ? x : follows_to_one(y, x) ? y : expr_select(x_is_one, y, x);
}

static Shape broadcast_shapes(Builder *b, const Shape *x, const Shape *y) {
    if (x->rank < y->rank)
        return broadcast_shapes(b, y, x);
    Shape shape = *x;
    for (int axis = 0, skip = x->rank - y->rank; axis < y->rank; axis++)
        shape.dims[skip + axis] = broadcast_dim(b, x->dims[skip + axis], y->dims[axis]);
    return shape;
}

/* Each size of x is the shape's, or else 1. The index stays a multiple of the axis either way. */
static Expr broadcast_load(Value *x, const Shape *shape) {
    Index axes = shape_axes(shape), index = {0};
    for (int axis = 0, skip = shape->rank - x->shape.rank; axis < x->shape.rank; axis++) {
        Dim size = x->shape.dims[axis];
        Expr step = size == shape->dims[skip + axis]
                        ? expr_like(size, 1)
                        : expr_cast(expr_lt(expr_like(size, 1), size), DTYPE_I64);
        index.at[axis] = expr_mul(axes.at[skip + axis], step);
    }
    return expr_load(x, index.at);
}

Shape build_broadcast(Builder *b, Value *const *values, int count, Expr *loads) {
    Shape shape = {0};
    builder_accepts(b, (const void *const *)values, count);
    for (int i = 0; !b->error && i < count; i++)
        shape = broadcast_shapes(b, &shape, &values[i]->shape);
    for (int i = 0; i < count; i++)
        loads[i] = b->error ? value_load(b->nothing) : broadcast_load(values[i], &shape);
    return shape;
}

Expr build_load_as(Builder *b, Value *x, const Shape *shape) {
    if (builder_ready(b, x) && builder_check_shape(b, shape))
        build_expect(b, x->shape.rank <= shape->rank, "rank %d does not broadcast to rank %d",
                     x->shape.rank, shape->rank);
    for (int axis = 0; !b->error && axis < x->shape.rank; axis++) {
        Dim size = x->shape.dims[axis], wanted = shape->dims[shape->rank - x->shape.rank + axis];
        Expr fits = expr_or(expr_eq(size, wanted), expr_with(EXPR_EQ, size, 1));
        if (expr_is(fits, 1))
            continue;
        g_autofree char *from = shape_format(&x->shape);
        g_autofree char *to = shape_format(shape);
        g_autofree char *message = g_strdup_printf("%s does not broadcast to %s", from, to);
        build_require(b, fits, message);
    }
    return b->error ? value_load(b->nothing) : broadcast_load(x, shape);
}

Value *build_expand(Builder *b, Value *x, const Shape *shape) {
    if (!builder_ready(b, x) || !builder_check_shape(b, shape))
        return b->nothing;
    Shape result = broadcast_shapes(b, &x->shape, shape);
    return build_map(b, &result, broadcast_load(x, &result));
}

Expr value_load(Value *x) {
    return x ? expr_load(x, shape_axes(&x->shape).at) : NULL;
}

static Value *map_over(Builder *b, Value *x, Expr body) {
    return builder_ready(b, x) ? build_map(b, &x->shape, body) : b->nothing;
}

Value *build_unary(Builder *b, ExprOp op, Value *x) {
    return map_over(b, x, expr_unary(op, value_load(x)));
}

Value *build_binary(Builder *b, ExprOp op, Value *x, Value *y) {
    Expr in[2];
    Shape shape = build_broadcast(b, (Value *[]){x, y}, 2, in);
    Expr body = expr_binary(op, in[0], in[1]);
    if (body && op >= EXPR_DIV && op <= EXPR_MOD && !dtype_is_float(body->dtype)) {
        Expr defined = expr_not(expr_with(EXPR_EQ, in[1], 0));
        /* Checking sizes apart from the division leaves the quotient a Dim. */
        if (defined->uses == USES_SYMBOL)
            build_require(b, defined, "integer division by zero");
        else
            body = build_checked(b, defined, body, "integer division by zero");
    }
    return build_map(b, &shape, body);
}

Value *build_with(Builder *b, ExprOp op, Value *x, double number) {
    return map_over(b, x, expr_with(op, value_load(x), number));
}

Value *build_cast(Builder *b, Value *x, DType dtype) {
    if (!dtype_info(dtype))
        return build_fail(b, HONE_UNSUPPORTED, "element type %d is not supported", dtype);
    return map_over(b, x, expr_cast(value_load(x), dtype));
}

Value *build_conversion(Builder *b, Value *x, DType dtype) {
    Value *y = build_cast(b, x, dtype);
    if (!b->error && y->dtype != x->dtype && y->node && y->node->input_count == 1)
        y->node->converts = true;
    return y;
}

/* No Map can do this for floats, since a load may change the bits of a NaN. */
Value *build_bit_cast(Builder *b, Value *x, DType dtype) {
    if (!builder_ready(b, x, dtype_info(dtype)) ||
        !build_expect(b, dtype_info(x->dtype)->size == dtype_info(dtype)->size,
                      "the types differ in size"))
        return b->nothing;
    if (x->dtype == dtype || (!dtype_is_float(x->dtype) && !dtype_is_float(dtype)))
        return build_cast(b, x, dtype);
    int64_t sizes[MAX_RANK];
    if (x->data && shape_is_static(&x->shape, sizes))
        return build_constant(b, dtype, x->shape.rank, sizes, x->bytes);
    return builder_emit(b, (Node){.kind = NODE_BITS, .inputs = &x, .operands = 1}, dtype,
                        &x->shape);
}

Value *build_where(Builder *b, Value *condition, Value *yes, Value *no) {
    Expr in[3];
    Shape shape = build_broadcast(b, (Value *[]){condition, yes, no}, 3, in);
    return build_map(b, &shape, expr_select(in[0], in[1], in[2]));
}

static Expr half_gate(Expr x, Expr odd) {
    return expr_mul(expr_with(EXPR_MUL, x, 0.5), expr_with(EXPR_ADD, odd, 1));
}

Expr expr_activation(Activation activation, Expr x) {
    switch (activation) {
    case ACT_RELU:
        return expr_with(EXPR_MAX, x, 0);
    case ACT_RELU6:
        return expr_clamp(x, expr_like(x, 0), expr_like(x, 6));
    case ACT_SIGMOID:
        return expr_unary(EXPR_SIGMOID, x);
    case ACT_TANH:
        return expr_unary(EXPR_TANH, x);
    case ACT_SILU:
        return expr_mul(x, expr_unary(EXPR_SIGMOID, x));
    case ACT_GELU:
        return half_gate(x, expr_unary(EXPR_ERF, expr_with(EXPR_MUL, x, M_SQRT1_2)));
    case ACT_GELU_TANH: {
        Expr cubic = expr_add(x, expr_with(EXPR_MUL, expr_mul(expr_mul(x, x), x), 0.044715));
        return half_gate(x, expr_unary(EXPR_TANH, expr_with(EXPR_MUL, cubic, sqrt(M_2_PI))));
    }
    case ACT_HARDSIGMOID:
        return expr_clamp(expr_with(EXPR_ADD, expr_with(EXPR_MUL, x, 1.0 / 6), 0.5),
                          expr_like(x, 0), expr_like(x, 1));
    case ACT_HARDSWISH:
        return expr_mul(x, expr_activation(ACT_HARDSIGMOID, x));
    default:
        return x;
    }
}

Value *build_activation(Builder *b, Activation activation, Value *x) {
    return map_over(b, x, expr_activation(activation, value_load(x)));
}

static Value *reduce_axes(Builder *b, Reducer reducer, Value *x, unsigned axes, bool keep_dims,
                          bool average) {
    if (!builder_ready(b, x))
        return b->nothing;
    Shape shape = {0}, domain = {0};
    Index index = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        bool reduced = axes >> axis & 1;
        index.at[axis] = expr_axis(shape.rank, x->shape.dims[axis]);
        if (!reduced || keep_dims)
            shape.dims[shape.rank++] = reduced ? build_dim(b, 1) : x->shape.dims[axis];
    }
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1) {
            index.at[axis] = expr_axis(shape.rank + domain.rank, x->shape.dims[axis]);
            domain.dims[domain.rank++] = x->shape.dims[axis];
        }
    Expr body = expr_load(x, index.at), finish = NULL;
    if (average) {
        body = expr_cast(body,
                         dtype_promote(x->dtype, dtype_is_float(x->dtype) ? DTYPE_F32 : DTYPE_I64));
        Expr count = expr_cast(shape_count(b->interner, &domain), body->dtype);
        finish = expr_cast(expr_div(expr_total(b->interner, body->dtype), count), x->dtype);
    }
    return build_reduction(b, &shape, &domain, reducer, body, finish);
}

Value *build_reduce(Builder *b, Reducer reducer, Value *x, unsigned axes, bool keep_dims) {
    return reduce_axes(b, reducer, x, axes, keep_dims, false);
}

Value *build_mean(Builder *b, Value *x, unsigned axes, bool keep_dims) {
    return reduce_axes(b, REDUCE_SUM, x, axes, keep_dims, true);
}
