/* Zeros padded around an image become the padding of the convolution or average that reads it. */
#include "compiler/passes/rewrite.h"

/* The part of a Map where its guard holds: from `low` to before `high` along each axis. */
typedef struct {
    int rank;
    Dim low[MAX_RANK], high[MAX_RANK];
} Box;

static bool narrow(Box *box, Expr condition) {
    if (condition->op == EXPR_AND)
        return narrow(box, condition->args[0]) && narrow(box, condition->args[1]);
    if ((condition->op != EXPR_LT && condition->op != EXPR_LE) ||
        condition->args[0]->dtype != DTYPE_I64 || __builtin_popcount(condition->axes) != 1)
        return false;
    Expr slack = dim_affine(expr_sub(condition->args[1], condition->args[0]), 1,
                            condition->op == EXPR_LT ? -1 : 0);
    Dim strides[MAX_RANK], base = NULL;
    int axis = __builtin_ctz(condition->axes);
    if (!expr_strides(slack, box->rank, strides, &base))
        return false;
    if (expr_is(strides[axis], 1))
        box->low[axis] = expr_max(box->low[axis], dim_affine(base, -1, 0));
    else
        box->high[axis] = expr_min(box->high[axis], dim_affine(base, 1, 1));
    return expr_is(strides[axis], 1) || expr_is(strides[axis], -1);
}

static bool counts_zeros(const Workload *workload) {
    bool padded = false;
    for (Key key = KEY_PAD_TOP; key <= KEY_PAD_RIGHT; key++)
        padded |= workload->size[key] != 0;
    return workload->op == &OP_CONV2D ||
           (workload->op == &OP_AVG_POOL && (!padded || workload->size[KEY_COUNT_PAD]));
}

/* Moves what lies outside the box into the workload. The image is [n,h,w,c] or [n,w,c]. */
static bool take_padding(Interner *interner, Tuned *tuned, const Shape *image, const Box *box) {
    static const Key PLANE[] = {KEY_N, KEY_H, KEY_W, KEY_C}, LINE[] = {KEY_N, KEY_W, KEY_C};
    for (int axis = 0; axis < image->rank; axis++) {
        Key key = image->rank == 4 ? PLANE[axis] : LINE[axis];
        int64_t before = 0, after = 0;
        if (image->dims[axis] != tuned_size(interner, tuned, key) ||
            !dim_is_static(box->low[axis], &before) ||
            !dim_is_static(expr_sub(image->dims[axis], box->high[axis]), &after) ||
            ((key == KEY_N || key == KEY_C) && (before || after)))
            return false;
        if (!before && !after)
            continue;
        tuned->workload.size[key == KEY_H ? KEY_PAD_TOP : KEY_PAD_LEFT] += before;
        tuned->workload.size[key == KEY_H ? KEY_PAD_BOTTOM : KEY_PAD_RIGHT] += after;
        tuned_set(tuned, key, expr_sub(box->high[axis], box->low[axis]));
    }
    tuned->workload.size[KEY_COUNT_PAD] = tuned->workload.op == &OP_AVG_POOL;
    return tuned_is_valid(tuned);
}

Value *fold_padding(Builder *b, Node *node) {
    const Node *pad = node->tuned && counts_zeros(&node->tuned->workload)
                          ? producer_of(node->inputs[0], NODE_MAP)
                          : NULL;
    if (!pad || pad->body->op != EXPR_GUARD || !expr_is(pad->body->args[2], 0))
        return NULL;
    Shape shape = pad->outputs[0]->shape;
    Box box = {.rank = shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        box.low[axis] = build_dim(b, 0);
        box.high[axis] = shape.dims[axis];
    }
    Tuned tuned = *node->tuned;
    if ((shape.rank != 3 && shape.rank != 4) || !narrow(&box, pad->body->args[0]) ||
        !take_padding(b->interner, &tuned, &shape, &box))
        return NULL;
    Index index = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = expr_sub(box.high[axis], box.low[axis]);
        index.at[axis] = expr_add(expr_axis(axis, shape.dims[axis]), box.low[axis]);
    }
    Value *operands[MAX_OPERANDS];
    for (int i = 1; i < node->operands; i++)
        operands[i] = node->inputs[i];
    operands[0] = build_map(b, &shape, expr_substitute(pad->body->args[1], index.at, shape.rank));
    return build_tuned(b, &tuned, operands, node->operands, &node->outputs[0]->shape);
}
