/* Squeeze-and-excite multiplies each channel of an image by a gate, just before a pointwise
 * convolution. For one image that is much larger than the weights, scaling those costs less. */
#include "compiler/passes/rewrite.h"

/* The scaled weights must be packed on every run, so the image has to be this much larger. */
enum { LEAST_GAIN = 8 };

static bool is_candidate(const Node *node) {
    if (!node->tuned || node->tuned->workload.op != &OP_CONV2D || tuned_free_keys(node->tuned))
        return false;
    const int64_t *size = node->tuned->workload.size;
    /* Padding is not gated, so it must not meet a gate that is NaN. */
    for (Key key = KEY_PAD_TOP; key <= KEY_PAD_RIGHT; key++)
        if (size[key])
            return false;
    return size[KEY_KERNEL_H] * size[KEY_KERNEL_W] * size[KEY_GROUPS] == 1 &&
           size[KEY_N] * size[KEY_H] * size[KEY_W] >= LEAST_GAIN * size[KEY_F];
}

static Value *with_gated_weights(Builder *b, const Node *conv, Value *image, Expr gate,
                                 int channel_axis) {
    const int64_t *size = conv->tuned->workload.size;
    Shape shape = *SHAPE(build_dim(b, size[KEY_F]), build_dim(b, size[KEY_C]));
    Index index = {0};
    index.at[channel_axis] = expr_axis(1, shape.dims[1]);
    Expr weight = value_load(build_alias(b, conv->inputs[1], &shape));
    Value *operands[MAX_OPERANDS] = {image};
    operands[1] = build_map(b, &shape, expr_mul(weight, expr_substitute(gate, index.at, MAX_RANK)));
    for (int i = 2; i < conv->operands; i++)
        operands[i] = conv->inputs[i];
    return build_tuned(b, conv->tuned, operands, conv->operands, &conv->outputs[0]->shape);
}

Value *gate_weights(Builder *b, Node *node) {
    const Node *map = is_candidate(node) ? producer_of(node->inputs[0], NODE_MAP) : NULL;
    if (!map || map->body->op != EXPR_MUL || map->outputs[0]->readers != 1)
        return NULL;
    const Shape *shape = &map->outputs[0]->shape;
    int last = shape->rank - 1;
    if (last < 0 || shape->dims[last] != tuned_size(b->interner, node->tuned, KEY_C))
        return NULL;
    for (int side = 0; side < 2; side++) {
        Expr image = map->body->args[side], gate = map->body->args[!side];
        if (gate->axes == 1U << last && is_elementwise(image, shape))
            return with_gated_weights(b, node, image->value, gate, last);
    }
    return NULL;
}
