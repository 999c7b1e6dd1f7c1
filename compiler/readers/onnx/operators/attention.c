/* Attention and its relatives, spelt out in products and softmax for the passes to recognise. */
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/lowering/rotary.h"
#include "compiler/readers/onnx/operator.h"

#include <math.h>

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};

/* An input as [batch,heads,length,size]; the attribute counts its heads if they are packed. */
static Value *heads_first(Op *op, Value *x, const char *attribute) {
    attr_ignore(op, attribute);
    if (x->shape.rank == 4)
        return x;
    x = build_split_heads(op->b, x, build_dim(op->b, attr_positive(op, attribute, 0)));
    return build_transpose(op->b, x, SWAP_HEADS);
}

enum { IN_Q, IN_K, IN_V, IN_MASK, IN_PAST_K, IN_PAST_V, IN_LENGTHS };

/* The given mask as numbers to add, with any keys that it leaves out masked. */
static Value *additive_mask(Builder *b, Value *mask, Dim keys, DType dtype) {
    if (mask->dtype == DTYPE_BOOL)
        mask = build_where(b, mask, build_scalar(b, dtype, 0), build_scalar(b, dtype, -INFINITY));
    Dim before[MAX_RANK], after[MAX_RANK], missing = expr_sub(keys, size_along(b, mask, -1));
    for (int d = 0; d < mask->shape.rank; d++) {
        before[d] = build_dim(b, 0);
        after[d] = d == mask->shape.rank - 1 ? missing : before[d];
    }
    require_between(b, missing, 0, MAX_DIM, "the mask is longer than the keys");
    return build_pad(b, build_cast(b, mask, dtype), before, after,
                     expr_number(b->interner, dtype, -INFINITY));
}

/* The causal, windowed and padding masks as numbers to add, or NULL if none applies. */
static Value *position_mask(Builder *b, Op *op, const Shape *scores, DType dtype) {
    int64_t left = attr_int(op, "left_window_size", -1),
            right = attr_int(op, "right_window_size", -1);
    right = attr_int(op, "is_causal", 0) ? 0 : right;
    Value *lengths = op->in[IN_LENGTHS];
    if (left < 0 && right < 0 && !lengths)
        return NULL;
    Dim one = build_dim(b, 1);
    Shape shape = *SHAPE(lengths ? scores->dims[0] : one, one, scores->dims[2], scores->dims[3]);
    Index i = shape_axes(&shape);
    Expr allowed = expr_number(b->interner, DTYPE_BOOL, 1);
    Expr offset = op->in[IN_PAST_K] ? size_along(b, op->in[IN_PAST_K], 2) : build_dim(b, 0);
    if (lengths) {
        Expr length = expr_load(build_reshape(b, lengths, SHAPE(shape.dims[0])), i.at);
        allowed = expr_lt(i.at[3], length);
        offset = expr_sub(length, shape.dims[2]);
    }
    Expr behind = expr_sub(expr_add(i.at[2], offset), i.at[3]);
    allowed = left < 0 ? allowed : expr_and(allowed, expr_le(behind, build_dim(b, left)));
    allowed = right < 0 ? allowed : expr_and(allowed, expr_le(build_dim(b, -right), behind));
    return build_map(b, &shape,
                     expr_select(allowed, expr_number(b->interner, dtype, 0),
                                 expr_number(b->interner, dtype, -INFINITY)));
}

static Value *attention_mask(Builder *b, Op *op, const Value *scores) {
    Value *mask = position_mask(b, op, &scores->shape, scores->dtype);
    if (!op->in[IN_MASK])
        return mask;
    Value *given = additive_mask(b, op->in[IN_MASK], scores->shape.dims[3], scores->dtype);
    return mask ? build_binary(b, EXPR_ADD, given, mask) : given;
}

static Value *with_past(Op *op, int input, int past) {
    Value *x = heads_first(op, op->in[input], "kv_num_heads");
    return op->in[past] ? build_concat(op->b, (Value *[]){op->in[past], x}, 2, 2) : x;
}

static Value *scaled_scores(Builder *b, Op *op, Value *q, Value *k) {
    Expr scale = expr_with(EXPR_POW, expr_cast(size_along(b, q, 3), DTYPE_F64), -0.5);
    if (attr_find(op, "scale", ATTRIBUTE(FLOAT), NULL))
        scale = expr_like(scale, attr_float(op, "scale", 0));
    Value *factor = build_map(b, &(Shape){0}, expr_cast(scale, q->dtype));
    k = build_move_axis(b, build_share_heads(b, k, 1, size_along(b, q, 1)), 3, 2);
    return build_binary(b, EXPR_MUL, build_matmul(b, q, k), factor);
}

static Value *read_attention(Builder *b, Op *op) {
    enum { PRODUCT, CAPPED, MASKED, WEIGHTS, STAGES };
    Value *q = heads_first(op, op->in[IN_Q], "q_num_heads"), *stages[STAGES];
    Value *k = op->out[1] = with_past(op, IN_K, IN_PAST_K),
          *v = op->out[2] = with_past(op, IN_V, IN_PAST_V);
    Value *x = stages[PRODUCT] = scaled_scores(b, op, build_widened(b, q), build_widened(b, k));
    int64_t shown = attr_int(op, "qk_matmul_output_mode", PRODUCT);
    if (!build_expect(b, shown >= 0 && shown < STAGES, "qk_matmul_output_mode is out of range"))
        return b->nothing;
    x = stages[CAPPED] = build_capped(b, x, attr_float(op, "softcap", 0));
    Value *mask = attention_mask(b, op, stages[PRODUCT]);
    x = stages[MASKED] = mask ? build_binary(b, EXPR_ADD, x, mask) : x;
    DType real = x->dtype, precise = dtype_promote(real, attr_dtype(op, "softmax_precision", real));
    x = build_cast(b, build_softmax(b, build_cast(b, x, precise), -1), real);
    stages[WEIGHTS] = build_zero_masked_rows(b, x, mask);
    op->out[3] = build_cast(b, stages[shown], q->dtype);
    v = build_share_heads(b, build_widened(b, v), 1, size_along(b, q, 1));
    Value *y = build_zero_masked_rows(b, build_matmul(b, x, v), mask);
    y = build_cast(b, y, q->dtype);
    return op->in[IN_Q]->shape.rank == 4 ? y
                                         : build_join_heads(b, build_transpose(b, y, SWAP_HEADS));
}

/* Passes x through the graph in an attribute, if the node has it. */
static Value *modified(Op *op, const char *attribute, Value *x) {
    if (!attr_find(op, attribute, ATTRIBUTE(GRAPH), NULL))
        return x;
    Subgraph modifier = attr_subgraph(op, attribute, 1, 1);
    Value *y = x;
    if (!op->b->error)
        read_subgraph(&modifier, &x, &y);
    return y;
}

static Value *read_flex_attention(Builder *b, Op *op) {
    Value *q = op->in[IN_Q];
    expect_rank(b, q, 4, 4, "Q");
    DType real = attr_dtype(op, "softmax_precision", working_type(q->dtype));
    Value *x = scaled_scores(b, op, build_cast(b, q, real), build_cast(b, op->in[IN_K], real));
    x = modified(op, "prob_mod", build_softmax(b, modified(op, "score_mod", x), -1));
    Value *v = build_share_heads(b, build_cast(b, op->in[IN_V], real), 1, size_along(b, q, 1));
    return build_cast(b, build_matmul(b, x, v), q->dtype);
}

static Value *read_rotary_embedding(Builder *b, Op *op) {
    bool packed = op->in[0]->shape.rank != 4, interleaved = attr_int(op, "interleaved", 0);
    attr_ignore(op, "num_heads");
    Value *x =
        packed ? build_split_heads(b, op->in[0], build_dim(b, attr_positive(op, "num_heads", 0)))
               : op->in[0];
    int64_t given = attr_int(op, "rotary_embedding_dim", 0);
    int time = packed ? 1 : 2;
    Dim width = given > 0 ? build_dim(b, given) : size_along(b, x, 3);
    Rotation rotation = {op->in[1], op->in[2], expr_with(EXPR_FLOOR_DIV, width, 2), interleaved};
    if (op->in[3]) {
        rotation.cos = build_gather(b, rotation.cos, op->in[3], 0);
        rotation.sin = build_gather(b, rotation.sin, op->in[3], 0);
    }
    Value *y = build_rotated(b, x, time, &rotation);
    return build_reshape(b, y, &op->in[0]->shape);
}

/* Each is [batch,length,heads,size], or NULL where the update rule has no use for it. */
typedef struct {
    Value *q, *k, *v, *decay, *rate;
    bool trajectory;
} LinearAttention;

/* One token's entries as a row [batch,heads,1,size], or as a column [batch,heads,size,1]. */
static Value *token_of(Builder *b, Value *x, Dim step, bool row) {
    return build_unsqueeze(b, build_at(b, x, 1, step), row ? 2 : 3);
}

static void linear_attention_step(Builder *b, Dim step, Value *const *carried, Value **results,
                                  void *context) {
    const LinearAttention *a = context;
    Value *state = carried[0], *update = token_of(b, a->v, step, true);
    if (a->decay)
        state = build_binary(b, EXPR_MUL, state,
                             build_unary(b, EXPR_EXP, token_of(b, a->decay, step, false)));
    if (a->rate) {
        update = build_binary(b, EXPR_SUB, update,
                              build_matmul(b, token_of(b, a->k, step, true), state));
        update = build_binary(b, EXPR_MUL, update, token_of(b, a->rate, step, true));
    }
    state = build_binary(b, EXPR_ADD, state,
                         build_binary(b, EXPR_MUL, token_of(b, a->k, step, false), update));
    results[0] = NULL;
    results[1] = state;
    results[2] = build_matmul(b, token_of(b, a->q, step, true),
                              build_share_heads(b, state, 1, size_along(b, a->q, 2)));
    if (a->trajectory)
        results[3] = state;
}

static Value *linear_operand(Builder *b, Op *op, int input, Dim heads) {
    if (!build_expect(b, op->in[input], "the update rule needs input %d", input))
        return b->nothing;
    build_same_dim(b, size_along(b, op->in[input], 1), size_along(b, op->in[0], 1), "the lengths");
    return build_split_heads(b, build_cast(b, op->in[input], DTYPE_F32),
                             heads ? heads : size_along(b, op->in[input], 2));
}

static Value *read_linear_attention(Builder *b, Op *op) {
    enum { IN_PAST = 3, IN_DECAY, IN_RATE };
    enum { GATED_DELTA, GATED, DELTA };
    attr_ignore(op, "chunk_size");
    int rule = attr_choice(op, "update_rule", "gated_delta", "gated", "delta", "linear");
    int64_t q_heads = attr_positive(op, "q_num_heads", 0),
            k_heads = attr_positive(op, "kv_num_heads", 0);
    int64_t v_heads =
        attr_int(op, "v_num_heads", 0) ? attr_positive(op, "v_num_heads", 0) : k_heads;
    Dim heads = build_dim(b, v_heads), read_heads = build_dim(b, MAX(q_heads, v_heads));
    LinearAttention a = {
        .q =
            build_share_heads(b, linear_operand(b, op, IN_Q, build_dim(b, q_heads)), 2, read_heads),
        .k = build_share_heads(b, linear_operand(b, op, IN_K, build_dim(b, k_heads)), 2, heads),
        .v = linear_operand(b, op, IN_V, heads),
        .decay =
            rule == GATED_DELTA || rule == GATED ? linear_operand(b, op, IN_DECAY, heads) : NULL,
        .rate = rule == GATED_DELTA || rule == DELTA ? linear_operand(b, op, IN_RATE, NULL) : NULL,
        .trajectory = wants_output(op, 2),
    };
    Dim batch = size_along(b, a.q, 0), length = size_along(b, a.q, 1),
        width = size_along(b, a.v, 3);
    Shape shape = *SHAPE(batch, heads, size_along(b, a.k, 3), width);
    Value *past =
        op->in[IN_PAST] ? op->in[IN_PAST] : build_filled(b, &shape, op->in[IN_Q]->dtype, 0);
    Value *first = build_reshape(b, build_cast(b, past, DTYPE_F32), &shape), *outputs[3];
    build_loop(b, &(LoopSpec){length, NULL, &first, 1, 1 + a.trajectory, linear_attention_step, &a},
               outputs);
    op->out[1] = build_cast(b, outputs[0], past->dtype);
    if (a.trajectory)
        op->out[2] = build_cast(b, build_move_axis(b, outputs[2], 0, 1), past->dtype);
    Value *y = build_reshape(b, outputs[1], SHAPE(length, batch, expr_mul(read_heads, width)));
    Expr scale = expr_number(b->interner, DTYPE_F32, attr_float(op, "scale", 0));
    scale =
        expr_is(scale, 0) ? expr_with(EXPR_POW, expr_cast(shape.dims[2], DTYPE_F32), -0.5) : scale;
    y = build_map(b, &y->shape, expr_cast(expr_mul(value_load(y), scale), op->in[IN_Q]->dtype));
    return build_move_axis(b, y, 0, 1);
}

const OpRow ATTENTION_OPS[] = {
    {"Attention", 23, read_attention, 3, 7, 0},
    {"ai.onnx.preview.FlexAttention", 1, read_flex_attention, 3, 3, 0},
    {"RotaryEmbedding", 23, read_rotary_embedding, 3, 4, 0},
    {"LinearAttention", 27, read_linear_attention, 3, 6, 0},
    {0},
};
