/* Attention, spelt out in products and softmax for the passes to recognise. */
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/torch/operator.h"

#include <math.h>

static Expr map_body(const Value *x) {
    return x && x->node && x->node->kind == NODE_MAP ? x->node->body : NULL;
}

/* What x is the elementwise `op` of, as its first argument; or NULL. */
static Value *operand_of(const Value *x, ExprOp op) {
    Expr body = map_body(x);
    Value *operand =
        body && body->op == op && body->args[0]->op == EXPR_LOAD ? body->args[0]->value : NULL;
    return operand && shape_equal(&operand->shape, &x->shape) &&
                   body->args[0] == value_load(operand)
               ? operand
               : NULL;
}

/* What x is any(-1, keepdim=True) of; or NULL. */
static Value *operand_of_any(const Value *x) {
    const Node *node = x ? x->node : NULL;
    if (!node || node->kind != NODE_REDUCE || node->reducer != REDUCE_MAX ||
        node->domain.rank != 1 || node->body->op != EXPR_LOAD || node->finish->op != EXPR_TOTAL)
        return NULL;
    Value *operand = node->body->value;
    int rank = x->shape.rank;
    if (!rank || operand->shape.rank != rank ||
        operand->shape.dims[rank - 1] != node->domain.dims[0])
        return NULL;
    Index index = shape_axes(&x->shape);
    index.at[rank - 1] = domain_axes(&x->shape, &node->domain).at[0];
    return node->body == expr_load(operand, index.at) ? operand : NULL;
}

Value *aten_masked_softmax(Builder *b, Value *condition, Value *yes, Value *no) {
    const Value *masked = operand_of(operand_of_any(operand_of(condition, EXPR_NOT)), EXPR_NOT);
    Value *scores = operand_of(masked, EXPR_EQ);
    const Tuned *tuned = no->node ? no->node->tuned : NULL;
    bool found = scores && expr_is(map_body(masked)->args[1], -INFINITY) && tuned &&
                 tuned->workload.op == &OP_SOFTMAX && no->node->inputs[0] == scores &&
                 expr_is(map_body(yes), 0) && shape_equal(&yes->shape, &no->shape);
    return found ? build_zero_masked_rows(b, no, scores) : NULL;
}

/* As in PyTorch's kernel, is_causal replaces scores, and a mask of any type adds to them. */
static Value *masked_scores(Builder *b, Value *scores, Value *mask, bool causal) {
    Value *never = build_scalar(b, scores->dtype, -INFINITY);
    if (causal) {
        build_expect(b, !mask, "attention takes a mask or is_causal, not both");
        Shape shape = *SHAPE(size_along(b, scores, -2), size_along(b, scores, -1));
        Index i = shape_axes(&shape);
        return build_where(b, build_map(b, &shape, expr_le(i.at[1], i.at[0])), scores, never);
    }
    if (mask && mask->dtype == DTYPE_BOOL)
        mask = build_where(b, mask, build_scalar(b, scores->dtype, 0), never);
    return mask ? build_binary(b, EXPR_ADD, scores, build_cast(b, mask, scores->dtype)) : scores;
}

static Aten attention(const AtenCall *c) {
    enum { QUERY, KEY, VALUE, MASK, DROPOUT, CAUSAL, SCALE, GROUPED };
    Builder *b = c->b;
    Value *in[3];
    for (int i = QUERY; i <= VALUE; i++) {
        in[i] = build_widened(b, arg_tensor(c, i));
        if (arg_flag(c, GROUPED))
            in[i] = build_share_heads(b, in[i], build_axis(b, -3, in[i]->shape.rank),
                                      size_along(b, in[QUERY], -3));
    }
    if (arg_real(c, DROPOUT) != 0)
        return refuse(c, "dropout in attention, as before a call of eval(),");
    Expr depth = expr_cast(size_along(b, in[QUERY], -1), DTYPE_F64);
    Expr scale = arg_given(c, SCALE) ? arg_number(c, SCALE) : expr_with(EXPR_POW, depth, -0.5);
    Value *x = build_matmul(b, in[QUERY], build_move_axis(b, in[KEY], -1, -2));
    x = build_binary(b, EXPR_MUL, x, build_map(b, &(Shape){0}, expr_cast(scale, x->dtype)));
    x = masked_scores(b, x, arg_optional(c, MASK), arg_flag(c, CAUSAL));
    x = build_matmul(b, build_zero_masked_rows(b, build_softmax(b, x, -1), x), in[VALUE]);
    return strided_result(c, build_cast(b, x, arg_tensor(c, QUERY)->dtype));
}

/* Its second result serves only the backward pass. */
static Aten flash_attention(const AtenCall *c) {
    const Aten *at = c->at;
    Aten y = ATEN(c->b, "aten::scaled_dot_product_attention", at[0], at[1], at[2], at[5], at[3],
                  at[4], at[6], aten_bool(c->b, true));
    return aten_list(c->b, (Aten[]){y, {0}}, 2);
}

const AtenOperator ATEN_ATTENTION[] = {
    {"scaled_dot_product_attention",
     "query key value attn_mask=None dropout_p=0 is_causal=False scale=None enable_gqa=False",
     attention, 0, 0},
    {"_scaled_dot_product_flash_attention_for_cpu",
     "query key value dropout_p=0 is_causal=False attn_mask=None scale=None", flash_attention, 0,
     0},
    {0},
};
