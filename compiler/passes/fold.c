/* Constant folding. What would grow much by it stays a Map, to be fused into its readers. */
#include "compiler/passes/rewrite.h"
#include "ir/evaluate.h"

enum { ALWAYS_FOLDED = 8192, MOST_GROWTH = 2, MOST_TERMS = 1 << 26, MOST_ELEMENTS = 1 << 30 };

static bool is_known(const Node *node) {
    bool computable = node->kind <= NODE_REDUCE || node->kind == NODE_SCATTER;
    if (!computable || !shape_is_static(&node->outputs[0]->shape, NULL) ||
        !shape_is_static(&node->domain, NULL))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->data)
            return false;
    Expr second = node->finish ? node->finish : node->target;
    return !((node->body->uses | (second ? second->uses : 0)) & USES_SYMBOL);
}

static bool is_worth_folding(const Node *node) {
    double read = 0, written = (double)value_count(node->outputs[0])->low;
    for (int i = 0; i < node->input_count; i++)
        read += (double)value_count(node->inputs[i])->low;
    return written <= MAX(ALWAYS_FOLDED, MOST_GROWTH * read);
}

/* NULL if it is too much work or a check fails: the node then runs with the model. */
static Value *evaluate(Builder *b, const Node *node) {
    const Value *output = node->outputs[0];
    double count = (double)value_count(output)->low;
    double points = (double)shape_count(b->interner, &node->domain)->low;
    if (count > MOST_ELEMENTS || (node->kind == NODE_REDUCE ? count : 1) * points > MOST_TERMS)
        return NULL;
    g_autofree void *data = g_try_malloc_n((size_t)count + 1, dtype_info(output->dtype)->size);
    Nest nest = node_nest(node);
    if (!data || !(node->kind == NODE_MAP      ? evaluate_map(&output->shape, node->body, data)
                   : node->kind == NODE_REDUCE ? evaluate_reduce(&nest, data)
                                               : evaluate_scatter(&nest, node->inputs[0], data)))
        return NULL;
    return value_from_memory(b->graph, output->dtype, &output->shape, g_steal_pointer(&data));
}

/* Weights are worth folding whatever their growth, since only constants are packed ahead. */
static void fold_weights(Builder *b, Node *node) {
    const Operator *op = node->tuned->workload.op;
    if (op != &OP_DENSE && op != &OP_CONV2D && op != &OP_CONV3D && op != &OP_LAYER_NORM &&
        !node->tuned->workload.size[KEY_DTYPE])
        return;
    for (int i = 1; i < MIN(node->operands, 3); i++) {
        const Node *map = producer_of(node->inputs[i], NODE_MAP);
        Value *constant = map && is_known(map) ? evaluate(b, map) : NULL;
        if (constant)
            node->inputs[i] = constant;
    }
}

Value *fold_constants(Builder *b, Node *node) {
    if (node->tuned)
        fold_weights(b, node);
    if (node->kind == NODE_CHECK && expr_is(node->body, 1))
        return b->nothing;
    return is_known(node) && is_worth_folding(node) ? evaluate(b, node) : NULL;
}
