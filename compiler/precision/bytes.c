/* Loops that make, read and move the bytes of an edge. */
#include "compiler/passes/rewrite.h"
#include "compiler/precision/rounding.h"

/* A shape for the edge whose last axes hold its channels, and the channel at each point. */
static Shape channels_last(Builder *b, const Edge *edge, Expr *channel) {
    Shape shape = edge->value->shape, per_channel;
    Dim channels = build_dim(b, edge->channels);
    if (!find_channel_shape(&shape, edge->channels, &per_channel)) {
        shape = *SHAPE(expr_floor_div(value_count(edge->value), channels), channels);
        per_channel = *SHAPE(build_dim(b, 1), channels);
    }
    *channel = shape_offset(b->interner, &per_channel, shape_axes(&per_channel).at);
    return shape;
}

static bool has_offsets(const Edge *edge) {
    for (int64_t c = 0; c < edge->channels; c++)
        if (edge->grid.offset[c] != 0)
            return true;
    return false;
}

/* All readers get the same constants, so that their Maps are merged as duplicates. */
static Expr quantized(Rounding *r, Edge *edge, Expr x, Expr channel) {
    if (!edge->factors) {
        g_autofree float *factors = g_new(float, edge->channels);
        g_autofree float *shifts = g_new(float, edge->channels);
        for (int64_t c = 0; c < edge->channels; c++) {
            factors[c] = 1 / edge->grid.step[c];
            shifts[c] = (float)edge->grid.zero - edge->grid.offset[c] * factors[c];
        }
        edge->factors = build_floats(r->b, factors, edge->channels);
        edge->shifts = has_offsets(edge) ? build_floats(r->b, shifts, edge->channels) : NULL;
    }
    x = expr_mul(x, expr_load(edge->factors, &channel));
    x = edge->shifts      ? expr_add(x, expr_load(edge->shifts, &channel))
        : edge->grid.zero ? expr_with(EXPR_ADD, x, edge->grid.zero)
                          : x;
    return expr_cast(expr_unary(EXPR_ROUND, x), DTYPE_U8);
}

Value *build_bytes(Rounding *r, Edge *edge) {
    if (edge->bytes)
        return edge->bytes;
    Expr channel = NULL;
    Shape shape = channels_last(r->b, edge, &channel);
    Expr x = value_load(build_alias(r->b, edge->value, &shape));
    return build_map(r->b, &shape, quantized(r, edge, x, channel));
}

Value *build_from_bytes(Rounding *r, const Edge *edge, Value *bytes) {
    Builder *b = r->b;
    Expr channel = NULL;
    Shape shape = channels_last(b, edge, &channel);
    Expr x = expr_cast(value_load(build_alias(b, bytes, &shape)), DTYPE_F32);
    x = edge->grid.zero ? expr_with(EXPR_SUB, x, edge->grid.zero) : x;
    x = expr_mul(x, expr_load(build_floats(b, edge->grid.step, edge->channels), &channel));
    if (has_offsets(edge))
        x = expr_add(x, expr_load(build_floats(b, edge->grid.offset, edge->channels), &channel));
    return build_alias(b, build_map(b, &shape, x), &edge->value->shape);
}

/* The bytes of a value that is on its way into `result`, or NULL. */
static Value *bytes_for(const Rounding *r, const Edge *result, Value *value) {
    Value *storage = value_storage(value);
    const Edge *edge = storage->node ? edge_of_result(r, result->region, storage->node) : NULL;
    return edge && edge->next == result ? edge->bytes : NULL;
}

/* The result is [n,oh,ow,c], or [n,ow,c] for a line. */
static Value *pool_bytes(Builder *b, const Node *node, Value *bytes) {
    const Tuned *tuned = node->tuned;
    const int64_t *size = tuned->workload.size;
    const Shape *shape = &node->outputs[0]->shape;
    Shape image = *SHAPE(shape->dims[0], tuned_size(b->interner, tuned, KEY_H),
                         tuned_size(b->interner, tuned, KEY_W), shape->dims[shape->rank - 1]);
    Shape window = shape_static(b->interner, 2, &size[KEY_KERNEL_H]);
    Index out = shape_axes(shape), cell = domain_axes(shape, &window);
    Expr index[] = {out.at[0], shape->rank == 4 ? out.at[1] : build_dim(b, 0),
                    out.at[shape->rank - 2], out.at[shape->rank - 1]};
    for (int axis = 0; axis < 2; axis++)
        index[1 + axis] = expr_add(
            dim_affine(index[1 + axis], size[KEY_STRIDE_H + axis], -size[KEY_PAD_TOP + axis]),
            dim_affine(cell.at[axis], size[KEY_DILATION_H + axis], 0));
    Expr body =
        expr_load_or(build_alias(b, bytes, &image), index, expr_lowest(b->interner, DTYPE_U8));
    return build_reduction(b, shape, &window, REDUCE_MAX, body, NULL);
}

static Expr choose_among_bytes(Rounding *r, Edge *result, Expr x) {
    if (x->op != EXPR_LOAD)
        return expr_with_arguments(x,
                                   (Expr[]){x->args[0], choose_among_bytes(r, result, x->args[1]),
                                            choose_among_bytes(r, result, x->args[2])});
    const Shape *shape = &result->value->shape;
    Value *bytes = bytes_for(r, result, x->value);
    return bytes ? expr_load(build_alias(r->b, bytes, &x->value->shape), x->args)
                 : quantized(r, result, x, shape_axes(shape).at[shape->rank - 1]);
}

Value *build_moved_bytes(Rounding *r, const Node *node, Edge *result) {
    Value *bytes = NULL;
    for (int i = 0; i < node->input_count && !bytes; i++)
        bytes = bytes_for(r, result, node->inputs[i]);
    if (!bytes)
        return NULL;
    return node->tuned
               ? pool_bytes(r->b, node, bytes)
               : build_map(r->b, &result->value->shape, choose_among_bytes(r, result, node->body));
}
