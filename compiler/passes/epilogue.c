/* Residual additions and activations move into the product or convolution before them. */
#include "compiler/passes/rewrite.h"

typedef struct {
    Tuned tuned;
    Value *operands[4];
    int count;
    Expr result; /* the part of the Map's body that the kernel computes */
} Epilogue;

static void take_residual(Epilogue *e, const Body *body, const Shape *shape) {
    int64_t *size = e->tuned.workload.size;
    Expr sum = sole_parent(body, e->result);
    if (size[KEY_RESIDUAL] || !sum || sum->op != EXPR_ADD ||
        !is_elementwise(other_argument(body, sum, e->result), shape))
        return;
    size[KEY_RESIDUAL] = size[KEY_ACT] ? RESIDUAL_AFTER : RESIDUAL_BEFORE;
    e->operands[e->count++] = other_argument(body, sum, e->result)->value;
    e->result = sum;
}

static void take_activation(Epilogue *e, const Body *body) {
    int64_t *size = e->tuned.workload.size;
    Expr applied = NULL;
    Activation act = size[KEY_ACT] ? ACT_NONE : activation_around(body, e->result, &applied);
    if (act == ACT_NONE)
        return;
    size[KEY_ACT] = act;
    e->result = applied;
}

/* With a free k of 0 the kernel is not called, so its epilogue would be lost. */
static bool takes_epilogue(const Tuned *tuned) {
    const Operator *op = tuned->workload.op;
    return op == &OP_DENSE || op == &OP_CONV2D || op == &OP_CONV3D ||
           (op == &OP_BATCH_MATMUL && !tuned->free[KEY_K]);
}

void absorb_epilogues(Builder *b, const Node *producer, const Shape *shape, Body *body, Expr load) {
    if (!takes_epilogue(producer->tuned))
        return;
    Epilogue e = {.tuned = *producer->tuned, .count = producer->operands, .result = load};
    for (int i = 0; i < e.count; i++)
        e.operands[i] = producer->inputs[i];
    take_residual(&e, body, shape);
    take_activation(&e, body);
    take_residual(&e, body, shape);
    if (e.result == load)
        return;
    Value *fused = build_tuned_as(b, producer, &e.tuned, e.operands, e.count, shape);
    body_replace(body, e.result, value_load(fused));
}
