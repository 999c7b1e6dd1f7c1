/* Self-attention that includes its projection: one matrix makes the queries, keys and values. */
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

#include <float.h>

static const int64_t SWAP_HEADS[] = {0, 2, 1, 3};
static const float USUAL_FILTER = -10000;

enum { QUERIES, KEYS, VALUES, PARTS };

/* The inputs that follow the projection. Any may be NULL. */
typedef struct {
    Value *mask, *past, *score_bias;
} Extras;

/* Each part as [batch,heads,length,size]. */
static void split_heads(Builder *b, Op *op, Value *projected, Value **parts) {
    Dim heads = build_dim(b, attr_positive(op, "num_heads", 0)), start = build_dim(b, 0);
    Dim total = size_along(b, projected, 2), third = expr_with(EXPR_FLOOR_DIV, total, PARTS);
    Ints sizes = attr_ints(op, "qkv_hidden_sizes");
    bool valid = sizes.count == 0 || sizes.count == PARTS;
    for (int i = 0; i < sizes.count; i++)
        valid &= sizes.at[i] > 0 && sizes.at[i] <= INT32_MAX;
    build_expect(b, valid, "qkv_hidden_sizes must be three positive sizes");
    for (int i = 0; i < PARTS; i++) {
        Dim width = valid && sizes.count ? build_dim(b, sizes.at[i]) : third;
        build_require(b, expr_with(EXPR_EQ, expr_mod(width, heads), 0),
                      "num_heads must divide the hidden sizes");
        Value *x = build_narrow(b, projected, 2, start, width);
        x = build_reshape(
            b, x,
            SHAPE(size_along(b, x, 0), size_along(b, x, 1), heads, expr_floor_div(width, heads)));
        parts[i] = build_transpose(b, x, SWAP_HEADS);
        start = expr_add(start, width);
    }
    build_require(b, expr_eq(start, total), "the hidden sizes must add up to the weights' columns");
}

/* Puts the past before the keys and values, and returns both as the next past. */
static Value *extend_past(Builder *b, Value *past, Value **parts) {
    Value *stacked[2];
    if (past && expect_rank(b, past, 5, 5, "the past"))
        build_same_dim(b, past->shape.dims[0], build_dim(b, 2), "the past's first size and 2");
    for (int i = 0; i < 2; i++) {
        Value **part = &parts[KEYS + i];
        if (past) {
            Value *earlier = build_widened(b, build_at(b, past, 0, build_dim(b, i)));
            *part = build_concat(b, (Value *[]){earlier, *part}, 2, 2);
        }
        stacked[i] = build_unsqueeze(b, *part, 0);
    }
    return build_concat(b, stacked, 2, 0);
}

/* The ends of the sequences, which their starts may follow. */
static Expr within_bounds(Builder *b, Value *bounds, const Shape *grid) {
    Index i = shape_axes(grid);
    Dim batch = grid->dims[0], count = bounds->shape.dims[0];
    Expr ends_only = expr_eq(count, batch), later = expr_add(i.at[0], batch);
    build_require(b, expr_or(ends_only, expr_eq(count, dim_affine(batch, 2, 0))),
                  "a mask of one axis must have one or two entries for each sequence");
    if (b->error)
        return expr_number(b->interner, DTYPE_BOOL, true);
    Expr start = expr_load_or(bounds, &later, expr_number(b->interner, bounds->dtype, 0));
    return expr_and(expr_le(start, i.at[3]), expr_lt(i.at[3], expr_load(bounds, i.at)));
}

/* Whether the mask lets a query see a key, in a Map over [batch,1,queries,keys]. */
static Expr is_visible(Builder *b, Value *mask, const Shape *grid) {
    Dim queries = grid->dims[2], keys = grid->dims[3];
    if (!expect_rank(b, mask, 1, 4, "the mask") || mask->shape.rank == 1)
        return b->error ? expr_number(b->interner, DTYPE_BOOL, true) : within_bounds(b, mask, grid);
    if (mask->shape.rank == 4) /* made for the longest sequence */
        mask = build_narrow(b, build_narrow(b, mask, 2, expr_sub(keys, queries), queries), 3,
                            build_dim(b, 0), keys);
    while (mask->shape.rank < 4 && !b->error)
        mask = build_unsqueeze(b, mask, 1);
    Expr entry = build_load_as(b, mask, grid);
    return expr_lt(expr_like(entry, 0), entry);
}

/* Padding lowers a score by a finite amount, so a query that sees only padding still attends to it,
 * but never to the future. */
Value *build_score_mask(Builder *b, Op *op, Value *mask, const Value *scores, Dim past) {
    double filter = attr_float(op, "mask_filter_value", USUAL_FILTER);
    bool causal = attr_int(op, "unidirectional", 0);
    if (b->error || (!mask && !causal))
        return NULL;
    Dim one = build_dim(b, 1);
    const Dim *dims = scores->shape.dims;
    Shape grid =
        *SHAPE(mask ? dims[0] : one, one, causal || mask->shape.rank > 2 ? dims[2] : one, dims[3]);
    Expr term = expr_number(b->interner, scores->dtype, 0);
    if (mask)
        term = expr_select(is_visible(b, mask, &grid), term, expr_like(term, filter));
    Index i = shape_axes(&grid);
    /* The last query sees every key, even where there are more new keys than queries. */
    Expr sees = expr_le(i.at[3], expr_add(i.at[2], past));
    if (expr_add(past, dims[2]) != dims[3])
        sees = expr_or(sees, expr_eq(i.at[2], dim_affine(dims[2], 1, -1)));
    if (causal)
        term = expr_select(sees, term, expr_like(term, -FLT_MAX));
    return build_map(b, &grid, term);
}

static Value *attend(Builder *b, Op *op, Value *projected, Extras extras, DType dtype) {
    attr_ignore(op, "rotary_embedding_dim");
    if (attr_int(op, "do_rotary", 0) || attr_int(op, "past_present_share_buffer", 0))
        return build_fail(b, HONE_UNSUPPORTED,
                          "do_rotary and past_present_share_buffer are not supported; optimise the "
                          "model for the CPU, or use the model from before the optimiser");
    if (!expect_rank(b, projected, 3, 3, "the input"))
        return b->nothing;
    Value *parts[PARTS];
    split_heads(b, op, projected, parts);
    if (extras.past || wants_output(op, 1))
        op->out[1] = build_cast(b, extend_past(b, extras.past, parts), dtype);
    Value *x = build_scores(b, parts[QUERIES], parts[KEYS], attr_float(op, "scale", 0));
    Dim past = expr_sub(size_along(b, x, 3), size_along(b, x, 2));
    x = build_plus(b, build_plus(b, x, extras.score_bias),
                   build_score_mask(b, op, extras.mask, x, past));
    Value *y = build_matmul(b, build_softmax(b, x, -1), parts[VALUES]);
    y = build_join_heads(b, build_transpose(b, y, SWAP_HEADS));
    return build_cast(b, y, dtype);
}

/* The last input, the length of the past, matters only with a shared buffer. */
static Value *read_attention(Builder *b, Op *op) {
    enum { IN_X, IN_W, IN_BIAS, IN_MASK, IN_PAST, IN_SCORE_BIAS };
    Value **in = op->in;
    expect_rank(b, in[IN_W], 2, 2, "the weights");
    Value *x = build_matmul(b, build_widened(b, in[IN_X]), build_widened(b, in[IN_W]));
    return attend(b, op, build_plus(b, x, in[IN_BIAS]),
                  (Extras){in[IN_MASK], in[IN_PAST], in[IN_SCORE_BIAS]}, in[IN_X]->dtype);
}

static Value *read_quantized_attention(Builder *b, Op *op) {
    enum { IN_X, IN_W, IN_BIAS, IN_X_SCALE, IN_W_SCALE, IN_MASK, IN_X_ZERO, IN_W_ZERO, IN_PAST };
    Value **in = op->in;
    expect_rank(b, in[IN_W], 2, 2, "the weights");
    Value *x = build_real_product(op, (Quantized){in[IN_X], in[IN_X_SCALE], in[IN_X_ZERO]},
                                  (Quantized){in[IN_W], in[IN_W_SCALE], in[IN_W_ZERO]});
    return attend(b, op, build_plus(b, x, in[IN_BIAS]), (Extras){in[IN_MASK], in[IN_PAST], NULL},
                  in[IN_BIAS]->dtype);
}

const OpRow PACKED_ATTENTION_OPS[] = {
    {"com.microsoft.Attention", 1, read_attention, 2, 7, 0},
    {"com.microsoft.QAttention", 1, read_quantized_attention, 5, 9, 0},
    {0},
};
