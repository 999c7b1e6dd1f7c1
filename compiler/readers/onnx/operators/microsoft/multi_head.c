/* Attention of queries, keys and values that are already projected, and their rotary embedding. */
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/lowering/rotary.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

enum {
    IN_QUERY,
    IN_KEY,
    IN_VALUE,
    IN_BIAS,
    IN_MASK,
    IN_SCORE_BIAS,
    IN_PAST_KEY,
    IN_PAST_VALUE,
    IN_PAST_LENGTH,
    IN_BEAMS,
    MOST_INPUTS,
};

/* A part as [batch,length,heads,size], from its own input or from one that stacks several. */
static Value *read_part(Builder *b, Op *op, int part, Dim heads) {
    for (int first = IN_QUERY; first <= MIN(part, IN_KEY); first++) {
        Value *stack = required_input(op, first);
        if (stack->shape.rank != 5)
            continue;
        build_expect(b, !op->in[first + 1] && !op->in[IN_VALUE],
                     "an input is given beside the one that it is packed in");
        build_same_dim(b, stack->shape.dims[2], heads, "the packed heads and num_heads");
        build_same_dim(b, stack->shape.dims[3], build_dim(b, 3 - first), "the packed inputs");
        return build_at(b, stack, 3, build_dim(b, part - first));
    }
    return build_split_heads(b, required_input(op, part), heads);
}

/* Each as [batch,heads,length,size]. Keys and values that come like that already have their bias.
 */
static void read_parts(Builder *b, Op *op, Value **parts) {
    Dim heads = build_dim(b, attr_positive(op, "num_heads", 0)), start = build_dim(b, 0);
    Value *bias = op->in[IN_BIAS];
    if (bias)
        expect_rank(b, bias, 1, 1, "the bias");
    for (int i = IN_QUERY; i <= IN_VALUE; i++) {
        if (i != IN_QUERY && op->in[i] && op->in[i]->shape.rank == 4) {
            build_same_dim(b, op->in[i]->shape.dims[1], heads, "the keys' heads and num_heads");
            parts[i] = op->in[i];
            continue;
        }
        Value *x = read_part(b, op, i, heads);
        if (bias && !b->error) {
            Dim size = x->shape.dims[3], width = expr_mul(heads, size);
            Value *own =
                build_reshape(b, build_narrow(b, bias, 0, start, width), SHAPE(heads, size));
            x = build_cast(b, build_plus(b, x, own), x->dtype);
            start = expr_add(start, width);
        }
        parts[i] = build_move_axis(b, x, 1, 2);
    }
}

static Value *read_multi_head_attention(Builder *b, Op *op) {
    Value *parts[3], **in = op->in;
    if (optional_input(op, IN_PAST_LENGTH) || optional_input(op, IN_BEAMS))
        return build_fail(b, HONE_UNSUPPORTED,
                          "past_sequence_length and cache_indirection are not supported; export "
                          "the model without a buffer that past and present share");
    build_expect(b, !in[IN_PAST_KEY] == !in[IN_PAST_VALUE],
                 "the past key and value must be given together");
    read_parts(b, op, parts);
    for (int i = IN_KEY; i <= IN_VALUE; i++) {
        Value *past = in[IN_PAST_KEY + i - IN_KEY];
        op->out[i] = past ? build_concat(b, (Value *[]){past, parts[i]}, 2, 2) : parts[i];
        parts[i] = build_widened(b, op->out[i]);
    }
    Value *x = build_scores(b, build_widened(b, parts[IN_QUERY]), parts[IN_KEY],
                            attr_float(op, "scale", 0));
    Dim past = in[IN_PAST_KEY] ? size_along(b, in[IN_PAST_KEY], 2) : build_dim(b, 0);
    x = build_plus(b, build_plus(b, x, in[IN_SCORE_BIAS]),
                   build_score_mask(b, op, in[IN_MASK], x, past));
    op->out[3] = build_cast(b, x, in[IN_QUERY]->dtype);
    Value *y = build_matmul(b, build_softmax(b, x, -1), parts[IN_VALUE]);
    return build_cast(b, build_join_heads(b, build_move_axis(b, y, 1, 2)), in[IN_QUERY]->dtype);
}

/* One number is the position of every sequence's first token. */
static Value *read_positions(Builder *b, Value *given, Dim batch, Dim length) {
    Shape shape = *SHAPE(batch, length);
    if (given->shape.rank == 2) {
        expect_shape(b, given, &shape, "position_ids");
        return given;
    }
    given = build_reshape(b, build_cast(b, given, DTYPE_I64), &(Shape){0});
    shape.dims[0] = build_dim(b, 1);
    return build_map(b, &shape, expr_add(value_load(given), shape_axes(&shape).at[1]));
}

static Value *read_rotary_embedding(Builder *b, Op *op) {
    enum { IN_X, IN_POSITIONS, IN_COS, IN_SIN };
    Value *x = op->in[IN_X];
    int64_t heads = attr_int(op, "num_heads", 0), width = attr_int(op, "rotary_embedding_dim", 0);
    if (attr_int(op, "is_packed_batching", 0) || attr_float(op, "scale", 1) != 1)
        return build_fail(b, HONE_UNSUPPORTED,
                          "is_packed_batching and a scale are not supported; export the model "
                          "with padded batches and scaled tables");
    if (!expect_rank(b, x, 3, 4, "the input") ||
        !build_expect(b, heads >= 0 && width >= 0 && (heads > 0 || width == 0),
                      "num_heads and rotary_embedding_dim must be positive where either is used"))
        return b->nothing;
    int time = x->shape.rank - 2;
    Value *positions =
        read_positions(b, op->in[IN_POSITIONS], x->shape.dims[0], x->shape.dims[time]);
    Rotation rotation =
        rotation_at(b, op->in[IN_COS], op->in[IN_SIN], positions, attr_int(op, "interleaved", 0));
    if (x->shape.rank == 3)
        x = build_split_heads(
            b, x,
            width ? build_dim(b, heads)
                  : expr_floor_div(x->shape.dims[2], dim_affine(rotation.pairs, 2, 0)));
    build_same_dim(b, dim_affine(rotation.pairs, 2, 0),
                   width ? build_dim(b, width) : size_along(b, x, 3),
                   "twice the tables' width and the size that is rotated");
    return build_reshape(b, build_rotated(b, x, time, &rotation), &op->in[IN_X]->shape);
}

const OpRow MULTI_HEAD_OPS[] = {
    {"com.microsoft.MultiHeadAttention", 1, read_multi_head_attention, 1, MOST_INPUTS, 0},
    {"com.microsoft.RotaryEmbedding", 1, read_rotary_embedding, 4, 4, 0},
    {0},
};
