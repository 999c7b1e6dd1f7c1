/* Where only some rows of a dense layer or a layer norm are used, as a classifier uses only the
 * first token, the selection moves before it and the other rows are never computed. */
#include "compiler/passes/rewrite.h"

enum { MOST_LAYERS = 32 };

typedef struct {
    Shape shape; /* of the selection; the last axis runs along a row */
    Expr row;
} Selection;

static const Node *rowwise_producer(Value *value) {
    const Node *node = tuned_producer(value, &OP_DENSE);
    node = node ? node : tuned_producer(value, &OP_LAYER_NORM);
    return node && node->outputs[0]->readers == 1 && !node->tuned->free[KEY_N] ? node : NULL;
}

static Value *select_from(Builder *b, Value *x, Dim rows, Dim width, Selection selection,
                          int layers);

/* NULL if the smaller workload is not valid. */
static Value *compute_selected(Builder *b, const Node *node, const Selection *selection,
                               int layers) {
    Tuned tuned = *node->tuned;
    Dim rows = tuned_size(b->interner, &tuned, KEY_M), n = tuned_size(b->interner, &tuned, KEY_N);
    tuned_set(&tuned, KEY_M,
              shape_product(b->interner, &selection->shape, 0, selection->shape.rank - 1));
    if (!tuned_is_valid(&tuned))
        return NULL;
    Value *operands[MAX_OPERANDS];
    for (int i = 0; i < node->operands; i++) {
        bool residual = tuned.workload.size[KEY_RESIDUAL] && i == node->operands - 1;
        Dim width =
            i == 0 && tuned.workload.op == &OP_DENSE ? tuned_size(b->interner, &tuned, KEY_K) : n;
        operands[i] = i == 0 || residual
                          ? select_from(b, node->inputs[i], rows, width, *selection, layers - 1)
                          : node->inputs[i];
    }
    return build_tuned_as(b, node, &tuned, operands, node->operands, &selection->shape);
}

static Value *select_from(Builder *b, Value *x, Dim rows, Dim width, Selection selection,
                          int layers) {
    int last = selection.shape.rank - 1;
    selection.shape.dims[last] = width;
    const Node *node = layers > 0 ? rowwise_producer(x) : NULL;
    Value *computed = node && tuned_size(b->interner, node->tuned, KEY_N) == width
                          ? compute_selected(b, node, &selection, layers)
                          : NULL;
    if (computed)
        return computed;
    Value *matrix = build_alias(b, x, SHAPE(rows, width));
    return build_map(b, &selection.shape,
                     expr_load(matrix, (Expr[]){selection.row, expr_axis(last, width)}));
}

Value *skip_unused_rows(Builder *b, Node *node) {
    const Node *producer = node->kind == NODE_MAP && node->body->op == EXPR_LOAD
                               ? rowwise_producer(node->body->value)
                               : NULL;
    if (!producer || value_count(node->outputs[0]) == value_count(producer->outputs[0]))
        return NULL;
    Selection selection = {node->outputs[0]->shape, NULL};
    int last = selection.shape.rank - 1;
    Dim width = tuned_size(b->interner, producer->tuned, KEY_N), strides[MAX_RANK], base = NULL;
    if (last < 0 || selection.shape.dims[last] != width)
        return NULL;
    Expr start = expr_sub(load_offset(node->body), expr_axis(last, width));
    selection.row = expr_floor_div(start, width);
    if (expr_mul(selection.row, width) != start ||
        !expr_strides(selection.row, last, strides, &base))
        return NULL;
    for (int axis = 0; axis < last; axis++)
        if (expr_is(strides[axis], 0) && !expr_is(selection.shape.dims[axis], 1))
            return NULL; /* it repeats rows */
    return compute_selected(b, producer, &selection, MOST_LAYERS);
}
