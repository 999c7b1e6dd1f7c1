/* Normalisations joined with the sums or the embeddings before them. */
#include "compiler/readers/lowering/normalize.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

static const float BERT_EPSILON = 1e-12F, USUAL_EPSILON = 1e-5F;

enum { CENTRED, SIMPLIFIED };

static Value *inverse_spread(Builder *b, Value *x, unsigned axes, double epsilon) {
    return build_cast(b, build_reciprocal(b, build_root_mean_square(b, x, axes, epsilon)),
                      DTYPE_F32);
}

static Value *read_simplified_norm(Builder *b, Op *op) {
    if (wants_output(op, 1)) {
        Value *x = build_widened(b, op->in[0]);
        unsigned axes = axes_from_on(x, build_axis(b, attr_int(op, "axis", -1), x->shape.rank));
        op->out[1] = inverse_spread(b, x, axes, attr_float(op, "epsilon", USUAL_EPSILON));
    }
    return read_plain(op, NORMALIZATION_OPS, "RMSNormalization", op->in[0], op->in[1]);
}

/* The bias comes before the skip, the order in which the layer before takes them in. */
static Value *read_skip_norm(Builder *b, Op *op) {
    enum { IN_X, IN_SKIP, IN_SCALE, IN_SHIFT };
    bool centred = op->variant == CENTRED;
    DType dtype = op->in[IN_X]->dtype;
    double epsilon = attr_float(op, "epsilon", BERT_EPSILON);
    if (!expect_rank(b, op->in[IN_X], 1, MAX_RANK, "the input"))
        return b->nothing;
    Value *x = build_plus(b, op->in[IN_X], op->in[IN_SHIFT + centred]), *y;
    x = build_plus(b, x, op->in[IN_SKIP]);
    unsigned row = axes_from_on(x, MAX(x->shape.rank - 1, 0));
    if (wants_output(op, 1) || wants_output(op, 2)) {
        Value *mean = build_cast(b, build_mean(b, x, row, true), DTYPE_F32);
        op->out[1] = centred ? mean : build_filled(b, &mean->shape, DTYPE_F32, 0);
        op->out[2] = inverse_spread(b, centred ? build_centred(b, x, row) : x, row, epsilon);
    }
    op->out[3] = build_cast(b, x, dtype);
    expect_shape(b, op->in[IN_SCALE], SHAPE(size_along(b, x, -1)), "gamma");
    if (centred)
        y = build_layer_norm(b, x, NULL, NULL, -1, epsilon);
    else
        y = build_binary(b, EXPR_DIV, x, build_root_mean_square(b, x, row, epsilon));
    y = build_binary(b, EXPR_MUL, y, build_widened(b, op->in[IN_SCALE]));
    return build_cast(b, build_plus(b, y, centred ? op->in[IN_SHIFT] : NULL), dtype);
}

enum { IN_WORD_IDS, IN_SEGMENT_IDS, IN_WORDS, IN_POSITIONS, IN_SEGMENTS, IN_GAMMA, IN_BETA };
enum { IN_MASK = IN_BETA + 1, IN_POSITION_IDS, TABLES = IN_MASK - IN_WORDS };
enum { REAL_TABLES, QUANTIZED_TABLES };

/* Real numbers for all or part of an input. The quantised operator lists the scales of its five
 * tables after the mask, and then their zero points. */
static Value *real_entries(Op *op, int input, Value *entries) {
    if (op->variant == REAL_TABLES)
        return build_widened(op->b, entries);
    int scale = IN_MASK + 1 + input - IN_WORDS;
    return build_real(
        op->b, (Quantized){entries, required_input(op, scale), required_input(op, scale + TABLES)});
}

static Value *embed(Builder *b, Op *op, int input, Value *ids) {
    Value *table = required_input(op, input);
    expect_rank(b, table, 2, 2, "an embedding");
    if (ids)
        ids = build_bounded(b, ids, size_along(b, table, 0), "an id is outside its embedding");
    Dim length = size_along(b, op->in[IN_WORD_IDS], 1);
    return real_entries(op, input,
                        ids ? build_gather(b, table, ids, 0)
                            : build_narrow(b, table, 0, build_dim(b, 0), length));
}

/* The number of tokens in each sequence, which Attention takes as its mask. */
static Value *count_tokens(Builder *b, Value *mask, const Value *ids) {
    if (!mask)
        return build_filled(b, SHAPE(size_along(b, ids, 0)), DTYPE_I32, 0);
    expect_shape(b, mask, &ids->shape, "the mask");
    return build_reduce(b, REDUCE_SUM, build_cast(b, build_with(b, EXPR_EQ, mask, 1), DTYPE_I32), 2,
                        false);
}

static Value *read_embed_norm(Builder *b, Op *op) {
    Value *ids = op->in[IN_WORD_IDS];
    attr_ignore(op, "mask_index_type");
    if (!expect_rank(b, ids, 2, 2, "input_ids"))
        return b->nothing;
    Value *positions = op->variant == REAL_TABLES ? op->in[IN_POSITION_IDS] : NULL;
    Value *x = build_plus(b, embed(b, op, IN_WORDS, ids), embed(b, op, IN_POSITIONS, positions));
    if (op->in[IN_SEGMENT_IDS] || op->in[IN_SEGMENTS])
        x = build_plus(b, x, embed(b, op, IN_SEGMENTS, required_input(op, IN_SEGMENT_IDS)));
    Value *gamma = required_input(op, IN_GAMMA), *beta = required_input(op, IN_BETA);
    expect_shape(b, gamma, SHAPE(size_along(b, x, -1)), "gamma");
    expect_shape(b, beta, &gamma->shape, "beta");
    DType dtype = op->variant == REAL_TABLES ? gamma->dtype : DTYPE_F32;
    op->out[1] = count_tokens(b, op->in[IN_MASK], ids);
    op->out[2] = build_cast(b, x, dtype);
    x = build_layer_norm(b, x, real_entries(op, IN_GAMMA, gamma), real_entries(op, IN_BETA, beta),
                         -1, attr_float(op, "epsilon", BERT_EPSILON));
    return build_cast(b, x, dtype);
}

/* The skip is an image, or has one entry for each channel of each image. */
static Value *read_group_norm(Builder *b, Op *op) {
    enum { IN_X, IN_SCALE, IN_SHIFT, IN_SKIP, IN_BIAS };
    Value *x = op->in[IN_X], *skip = op->in[IN_SKIP], *bias = op->in[IN_BIAS];
    int channels = attr_int(op, "channels_last", 1) ? 3 : 1;
    int64_t silu = attr_int(op, "activation", 0);
    build_expect(b, silu == 0 || silu == 1, "activation must be 0, or 1 for SiLU");
    if (!expect_rank(b, x, 4, 4, "the input"))
        return b->nothing;
    if (skip && skip->shape.rank == 2)
        skip = build_move_axis(b, build_unsqueeze(b, build_unsqueeze(b, skip, 1), 1), 3, channels);
    x = build_plus(b, build_plus(b, x, bias ? build_along(b, bias, channels, 4) : NULL), skip);
    op->out[1] = build_cast(b, x, op->in[IN_X]->dtype);
    x = build_move_axis(b, x, channels, 1);
    Value *y = build_normalized_groups(b, x, build_dim(b, attr_positive(op, "groups", 0)),
                                       attr_float(op, "epsilon", USUAL_EPSILON));
    y = build_scale_channels(b, build_reshape(b, y, &x->shape), op->in[IN_SCALE], op->in[IN_SHIFT]);
    y = build_activation(b, silu ? ACT_SILU : ACT_NONE, y);
    return build_cast(b, build_move_axis(b, y, 1, channels), op->in[IN_X]->dtype);
}

/* Each row of the bias serves a run of rows, or else the bias repeats as a whole. */
static Value *read_bias_softmax(Builder *b, Op *op) {
    int axis = build_axis(b, attr_int(op, "axis", 1), op->in[0]->shape.rank);
    bool inner = attr_int(op, "is_inner_broadcast", 0);
    Value *x = build_flatten(b, op->in[0], axis), *bias = op->in[1];
    Dim width = size_along(b, x, 1), rows = expr_floor_div(value_count(bias), width);
    Dim repeats = expr_floor_div(size_along(b, x, 0), rows);
    x = build_reshape(b, x, inner ? SHAPE(rows, repeats, width) : SHAPE(repeats, rows, width));
    bias = build_unsqueeze(b, build_reshape(b, bias, SHAPE(rows, width)), inner);
    Value *y = build_softmax(b, build_plus(b, x, bias), -1);
    return build_cast(b, build_reshape(b, y, &op->in[0]->shape), op->in[0]->dtype);
}

const OpRow FUSED_NORM_OPS[] = {
    {"SimplifiedLayerNormalization", 1, read_simplified_norm, 2, 2, 0},
    {"com.microsoft.SkipLayerNormalization", 1, read_skip_norm, 3, 5, CENTRED},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, read_skip_norm, 3, 4, SIMPLIFIED},
    {"com.microsoft.EmbedLayerNormalization", 1, read_embed_norm, 1, 9, REAL_TABLES},
    {"com.microsoft.QEmbedLayerNormalization", 1, read_embed_norm, 1, 18, QUANTIZED_TABLES},
    {"com.microsoft.GroupNorm", 1, read_group_norm, 3, 3, 0},
    {"com.microsoft.SkipGroupNorm", 1, read_group_norm, 4, 5, 0},
    {"com.microsoft.BiasSoftmax", 1, read_bias_softmax, 2, 2, 0},
    {0},
};
