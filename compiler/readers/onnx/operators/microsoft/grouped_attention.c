/* GroupQueryAttention: a decoder's whole attention, with its rotary embedding and its cache. */
#include "compiler/readers/lowering/heads.h"
#include "compiler/readers/lowering/rotary.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

#include <math.h>

enum {
    IN_QUERY,
    IN_KEY,
    IN_VALUE,
    IN_PAST_KEY,
    IN_PAST_VALUE,
    IN_LAST_KEYS,
    IN_TOTAL,
    IN_COS,
    IN_SIN,
    IN_POSITIONS,
    IN_BIAS,
    IN_SINKS,
    IN_FIRST_UNSUPPORTED,
    MOST_INPUTS = IN_FIRST_UNSUPPORTED + 5,
};

typedef struct {
    Dim batch, length; /* of the queries */
    Dim total;         /* the most keys that a sequence has after this step */
    Value *last_keys;  /* i64[batch] */
    Value *starts;     /* i64[batch]: the position of each sequence's first query */
    Expr is_prompt;    /* there is no past, and short sequences are padded at the end */
} Lengths;

static void refuse_other_forms(Builder *b, Op *op) {
    static const char *const NAMES[] = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight",
                                        "query_seqlens"};
    static const char *const IDLE[] = {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon",
                                       "k_norm_epsilon", "qk_output"};
    const char *form = NULL;
    for (int i = IN_FIRST_UNSUPPORTED; i < MOST_INPUTS; i++)
        form = optional_input(op, i) ? NAMES[i - IN_FIRST_UNSUPPORTED] : form;
    for (size_t i = 0; i < G_N_ELEMENTS(IDLE); i++)
        attr_ignore(op, IDLE[i]);
    if (attr_choice(op, "k_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL") |
        attr_choice(op, "v_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL"))
        form = "a quantised cache";
    form = attr_int(op, "sliding_window_cache", 0) ? "sliding_window_cache" : form;
    form = wants_output(op, 3) ? "output_qk" : form;
    if (form)
        build_fail(b, HONE_UNSUPPORTED, "%s is not supported; build the model without it", form);
}

/* Each as [batch,length,heads,size]. */
static void split_heads(Builder *b, Op *op, Value **parts) {
    int64_t heads = attr_positive(op, "num_heads", 0), own = attr_positive(op, "kv_num_heads", 0);
    const int64_t counts[] = {heads, own, own};
    bool packed = !op->in[IN_KEY];
    build_expect(b, packed == !op->in[IN_VALUE], "the key and the value must be given together");
    build_expect(b, b->error || heads % own == 0, "kv_num_heads must divide num_heads");
    Value *all =
        build_split_heads(b, op->in[IN_QUERY], build_dim(b, heads + (packed ? 2 * own : 0)));
    for (int64_t i = IN_QUERY, first = 0; i <= IN_VALUE && !b->error; first += counts[i++]) {
        Dim count = build_dim(b, counts[i]);
        Shape shape = *SHAPE(all->shape.dims[0], all->shape.dims[1], count, all->shape.dims[3]);
        parts[i] = packed          ? build_narrow(b, all, 2, build_dim(b, first), count)
                   : i == IN_QUERY ? all
                                   : build_split_heads(b, op->in[i], count);
        expect_shape(b, parts[i], &shape,
                     i == IN_KEY ? "the key, by heads," : "the value, by heads,");
        parts[i] = build_reshape(b, parts[i], &shape);
    }
}

static Lengths read_lengths(Builder *b, Op *op, const Value *queries) {
    Lengths lengths = {.batch = queries->shape.dims[0],
                       .length = queries->shape.dims[1],
                       .total = scalar_dim(op, required_input(op, IN_TOTAL))};
    build_require(b, expr_le(lengths.length, lengths.total),
                  "total_sequence_length is less than the length of the query");
    lengths.is_prompt = expr_eq(lengths.length, lengths.total);
    Value *given = build_reshape(b, required_input(op, IN_LAST_KEYS), SHAPE(lengths.batch));
    lengths.last_keys = build_bounded(b, given, lengths.total,
                                      "seqlens_k must be from 0 to below total_sequence_length");
    Expr start = expr_sub(value_load(lengths.last_keys), dim_affine(lengths.length, 1, -1));
    Value *starts =
        build_map(b, SHAPE(lengths.batch), expr_select(lengths.is_prompt, build_dim(b, 0), start));
    /* Layers share all but the last check. */
    const char *message = "seqlens_k, less the length of the query, does not lie in the past";
    lengths.starts = build_bounded(b, starts, lengths.total, message);
    Value *latest = build_reduce(b, REDUCE_MAX, lengths.starts, 1, false);
    Value *past = op->in[IN_PAST_KEY];
    build_require(b, expr_le(value_load(latest), past ? size_along(b, past, 2) : build_dim(b, 0)),
                  message);
    return lengths;
}

static Rotation read_rotation(Builder *b, Op *op, const Lengths *lengths, bool interleaved) {
    Shape shape = *SHAPE(lengths->batch, lengths->length);
    Index i = shape_axes(&shape);
    Expr position = expr_add(expr_load(lengths->starts, i.at), i.at[1]);
    Value *given = optional_input(op, IN_POSITIONS);
    if (given && expect_rank(b, given, 2, 2, "position_ids")) {
        given = build_cast(b, given, DTYPE_I64);
        position = expr_select(lengths->is_prompt, expr_add(build_element(b, given, 0), i.at[1]),
                               build_load_as(b, given, &shape));
    }
    return rotation_at(b, required_input(op, IN_COS), required_input(op, IN_SIN),
                       build_map(b, &shape, position), interleaved);
}

/* Each sequence's past, its new rows and then zeros, as [batch,heads,length,size]. A past that is
 * longer than the total keeps its length. */
static Value *extend_cache(Builder *b, Value *past, Value *rows, const Lengths *lengths) {
    const Dim *dims = rows->shape.dims;
    Shape shape = *SHAPE(dims[0], dims[2], lengths->total, dims[3]);
    if (past && expect_rank(b, past, 4, 4, "the past")) {
        expect_shape(b, past, SHAPE(dims[0], dims[2], past->shape.dims[2], dims[3]), "the past");
        build_expect(b, past->dtype == rows->dtype, "the past must have the type of the query");
        shape.dims[2] = expr_max(lengths->total, past->shape.dims[2]);
    }
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&shape);
    Expr start = expr_load(lengths->starts, i.at), zero = expr_number(b->interner, rows->dtype, 0);
    Expr row = expr_load(rows, (Expr[]){i.at[0], expr_sub(i.at[2], start), i.at[1], i.at[3]});
    Expr added = expr_guard(expr_lt(i.at[2], expr_add(start, lengths->length)), row, zero);
    return build_map(b, &shape,
                     past ? expr_guard(expr_lt(i.at[2], start), expr_load(past, i.at), added)
                          : added);
}

/* The first `total` rows of a cache, for each head of the queries. */
static Value *rows_in_use(Builder *b, Value *cache, const Lengths *lengths, Dim heads) {
    if (b->error)
        return b->nothing;
    Shape shape = cache->shape;
    shape.dims[2] = lengths->total;
    Value *rows = build_map(b, &shape, expr_load(cache, shape_axes(&shape).at));
    return build_share_heads(b, build_widened(b, rows), 1, heads);
}

static Value *hide_keys(Builder *b, Op *op, Value *scores, const Lengths *lengths) {
    int64_t window = attr_int(op, "local_window_size", -1), causal = attr_int(op, "causal", 1);
    build_expect(b, window == -1 || (causal && window > 0 && window <= MAX_DIM),
                 "local_window_size must be -1, or positive in causal attention");
    Shape grid = *SHAPE(lengths->batch, build_dim(b, 1), lengths->length, lengths->total);
    Index i = shape_axes(&grid);
    Expr own = expr_add(expr_load(lengths->starts, i.at), i.at[2]);
    Expr last = expr_load(lengths->last_keys, i.at);
    Expr visible = expr_le(i.at[3], causal ? expr_min(own, last) : last);
    if (window > 0 && !b->error)
        visible = expr_and(visible, expr_lt(dim_affine(own, 1, -window), i.at[3]));
    return build_where(b, build_map(b, &grid, visible), scores,
                       build_scalar(b, scores->dtype, -INFINITY));
}

/* A sink takes part in the softmax as one more score, which weighs no value. */
static Value *weigh(Builder *b, Op *op, Value *scores) {
    Value *sinks = optional_input(op, IN_SINKS);
    if ((!attr_int(op, "smooth_softmax", 0) && !sinks) || b->error)
        return build_zero_masked_rows(b, build_softmax(b, scores, -1), scores);
    Shape shape = scores->shape;
    shape.dims[3] = build_dim(b, 1);
    Expr sink = expr_number(b->interner, scores->dtype, 0);
    if (sinks) {
        expect_shape(b, sinks, SHAPE(shape.dims[1]), "head_sink");
        sink = expr_cast(build_load_as(b, build_along(b, sinks, 1, 4), &shape), scores->dtype);
    }
    Value *all = build_concat(b, (Value *[]){scores, build_map(b, &shape, sink)}, 2, 3);
    return build_narrow(b, build_softmax(b, all, -1), 3, build_dim(b, 0), scores->shape.dims[3]);
}

static Value *read_group_query_attention(Builder *b, Op *op) {
    Value *parts[] = {b->nothing, b->nothing, b->nothing}, **in = op->in;
    refuse_other_forms(b, op);
    split_heads(b, op, parts);
    if (!build_expect(b, !in[IN_PAST_KEY] == !in[IN_PAST_VALUE],
                      "the past key and value must be given together"))
        return b->nothing;
    Lengths lengths = read_lengths(b, op, parts[IN_QUERY]);
    if (in[IN_PAST_KEY])
        build_same_dim(b, size_along(b, in[IN_PAST_KEY], 2), size_along(b, in[IN_PAST_VALUE], 2),
                       "the lengths of the past key and value");
    bool interleaved = attr_int(op, "rotary_interleaved", 0);
    if (attr_int(op, "do_rotary", 0) && !b->error) {
        Rotation rotation = read_rotation(b, op, &lengths, interleaved);
        for (int i = IN_QUERY; i <= IN_KEY; i++)
            parts[i] = build_rotated(b, parts[i], 1, &rotation);
    }
    if (b->error)
        return b->nothing;
    Dim heads = parts[IN_QUERY]->shape.dims[2];
    for (int i = IN_KEY; i <= IN_VALUE; i++) {
        op->out[i] = extend_cache(b, in[IN_PAST_KEY + i - IN_KEY], parts[i], &lengths);
        parts[i] = rows_in_use(b, op->out[i], &lengths, heads);
    }
    Value *queries = build_move_axis(b, build_widened(b, parts[IN_QUERY]), 1, 2);
    Value *x = build_scores(b, queries, parts[IN_KEY], attr_float(op, "scale", 0));
    x = build_capped(b, x, attr_float(op, "softcap", 0));
    Value *bias = optional_input(op, IN_BIAS);
    if (bias && expect_rank(b, bias, 4, 4, "attention_bias"))
        x = build_plus(b, x, build_narrow(b, bias, 3, build_dim(b, 0), lengths.total));
    Value *y = build_matmul(b, weigh(b, op, hide_keys(b, op, x, &lengths)), parts[IN_VALUE]);
    return build_cast(b, build_join_heads(b, build_move_axis(b, y, 1, 2)), in[IN_QUERY]->dtype);
}

const OpRow GROUPED_ATTENTION_OPS[] = {
    {"com.microsoft.GroupQueryAttention", 1, read_group_query_attention, 1, MOST_INPUTS, 0},
    {0},
};
