/* Questions about loads, and about what lies behind them. */
#include "compiler/passes/rewrite.h"

Node *tuned_producer(Value *value, const Operator *op) {
    Node *node = producer_of(value, NODE_TUNED);
    return node && node->tuned->workload.op == op ? node : NULL;
}

bool is_elementwise(Expr load, const Shape *shape) {
    return load->op == EXPR_LOAD &&
           value_count(load->value) == shape_count(load->interner, shape) &&
           load_offset(load) == shape_offset(load->interner, shape, shape_axes(shape).at);
}

static Expr remainder_by_quotient(Expr x, void *context) {
    (void)context;
    if (x->op != EXPR_MOD || x->dtype != DTYPE_I64 || !x->axes || (x->uses & USES_LOAD))
        return x;
    return expr_sub(x->args[0], expr_mul(expr_floor_div(x->args[0], x->args[1]), x->args[1]));
}

Expr flat_offset(Expr load) {
    Expr offset = load_offset(load), flat = expr_rewrite(offset, remainder_by_quotient, NULL);
    return divides_axes(flat) ? offset : flat;
}

static void note_division(Expr x, void *found) {
    if (x->op >= EXPR_DIV && x->op <= EXPR_MOD && x->dtype == DTYPE_I64 && x->axes)
        *(bool *)found = true;
}

bool divides_axes(Expr x) {
    bool found = false;
    expr_walk(x, note_division, &found);
    return found;
}

bool find_channel_shape(const Shape *shape, int64_t channels, Shape *per_channel) {
    *per_channel = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        Interner *interner = shape->dims[axis]->interner;
        if (expr_is(shape_product(interner, shape, axis, shape->rank), (double)channels))
            return true;
        per_channel->dims[axis] = expr_int(interner, 1);
    }
    return channels == 1;
}

bool varies_only_by_channel(Expr x, const Shape *per_channel) {
    Index axes = shape_axes(per_channel);
    uint32_t allowed = 0;
    for (int axis = 0; axis < per_channel->rank; axis++)
        allowed |= axes.at[axis]->axes;
    return !(x->axes & ~allowed);
}
