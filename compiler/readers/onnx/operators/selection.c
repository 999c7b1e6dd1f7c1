/* Operators that search, sort and count; the sizes of most of their results depend on the data. */
#include "compiler/readers/onnx/operator.h"

/* Without the attribute, the operator works on all the elements as one row. */
static int64_t axis_or_flatten(Op *op, Value **x) {
    if (!attr_find(op, "axis", ATTRIBUTE(INT), NULL))
        *x = build_ravel(op->b, *x);
    return attr_int(op, "axis", 0);
}

static Value *read_nonzero(Builder *b, Op *op) {
    Value *x = op->in[0], *offsets = build_nonzero(b, x);
    Shape shape = *SHAPE(build_dim(b, x->shape.rank), value_count(offsets));
    if (x->shape.rank == 0)
        return build_filled(b, &shape, DTYPE_I64, 0);
    Index i = shape_axes(&shape), place = shape_unravel(&x->shape, expr_load(offsets, &i.at[1]));
    return build_map(b, &shape, expr_pick(i.at[0], place.at, x->shape.rank));
}

static Value *read_compress(Builder *b, Op *op) {
    Value *x = op->in[0];
    int64_t axis = axis_or_flatten(op, &x);
    return build_gather(b, x, build_nonzero(b, op->in[1]), axis);
}

static Value *read_top_k(Builder *b, Op *op) {
    int64_t axis = attr_int(op, "axis", -1);
    attr_ignore(op, "sorted");
    op->out[1] = build_top_k(b, op->in[0], axis, scalar_dim(op, input_or_attr(op, 1, "k")),
                             attr_int(op, "largest", 1));
    return build_gather_elements(b, op->in[0], op->out[1], axis);
}

static Value *read_unique(Builder *b, Op *op) {
    Value *x = op->in[0];
    int64_t axis = axis_or_flatten(op, &x);
    Unique unique = build_unique(b, x, axis, attr_int(op, "sorted", 1));
    op->out[1] = unique.first;
    op->out[2] = unique.inverse;
    op->out[3] = unique.counts;
    return unique.values;
}

static Value *corners_from_centres(Builder *b, Value *boxes) {
    expect_shape(b, boxes, SHAPE(size_along(b, boxes, 0), size_along(b, boxes, 1), build_dim(b, 4)),
                 "the boxes");
    Index i = shape_axes(&boxes->shape);
    Expr side = expr_with(EXPR_MOD, i.at[2], 2);
    Expr centre = expr_load(boxes, (Expr[]){i.at[0], i.at[1], side});
    Expr half = expr_with(
        EXPR_MUL, expr_load(boxes, (Expr[]){i.at[0], i.at[1], dim_affine(side, 1, 2)}), 0.5);
    return build_map(b, &boxes->shape,
                     expr_select(expr_with(EXPR_LT, i.at[2], 2), expr_sub(centre, half),
                                 expr_add(centre, half)));
}

static Value *read_nms(Builder *b, Op *op) {
    if (!expect_rank(b, op->in[0], 3, 3, "the boxes"))
        return b->nothing;
    Value *boxes =
        attr_int(op, "center_point_box", 0) ? corners_from_centres(b, op->in[0]) : op->in[0];
    return build_nms(b, boxes, op->in[1], scalar_or(op, op->in[2], build_dim(b, 0)),
                     scalar_or(op, op->in[3], expr_number(b->interner, DTYPE_F32, 0)),
                     scalar_or(op, op->in[4], expr_lowest(b->interner, DTYPE_F32)));
}

/* x[rows,length] grams[count,n] -> [rows,count]: how often each occurs, with up to `skips` items
 * left out between its own. */
static Value *count_grams(Builder *b, Value *x, Value *grams, int n, int64_t skips) {
    Dim length = size_along(b, x, 1);
    Shape shape = *SHAPE(size_along(b, x, 0), size_along(b, grams, 0));
    Shape domain = *SHAPE(expr_min(build_dim(b, n > 1 ? skips + 1 : 1), length), length);
    Index i = shape_axes(&shape), r = domain_axes(&shape, &domain);
    Expr match = expr_number(b->interner, DTYPE_BOOL, 1);
    for (int k = 0; k < n; k++) {
        Expr at = expr_add(r.at[1], dim_affine(r.at[0], k, k));
        Expr same = expr_eq(expr_load(x, (Expr[]){i.at[0], at}),
                            expr_load(grams, (Expr[]){i.at[1], build_dim(b, k)}));
        match = expr_and(match, expr_guard(expr_lt(at, length), same, expr_like(match, 0)));
    }
    return build_reduction(b, &shape, &domain, REDUCE_SUM, expr_cast(match, DTYPE_F32), NULL);
}

/* The counts of the whole vocabulary, in its order. */
static Value *count_vocabulary(Builder *b, Op *op, Value *x, Value *vocabulary) {
    enum { LONGEST_GRAM = 64 };
    Ints starts = attr_ints(op, "ngram_counts");
    int64_t least = attr_positive(op, "min_gram_length", 0),
            most = attr_positive(op, "max_gram_length", 0);
    int64_t skips = CLAMP(attr_int(op, "max_skip_count", 0), 0, INT32_MAX);
    if (!build_expect(b, starts.count <= LONGEST_GRAM, "n-grams have more than %d items",
                      LONGEST_GRAM))
        return b->nothing;
    Value *parts[LONGEST_GRAM];
    for (int n = 1; n <= starts.count; n++) {
        Dim start = build_dim(b, starts.at[n - 1]);
        Dim size = expr_sub(n < starts.count ? build_dim(b, starts.at[n]) : value_count(vocabulary),
                            start);
        Value *grams = build_reshape(b, build_narrow(b, vocabulary, 0, start, size),
                                     SHAPE(expr_with(EXPR_FLOOR_DIV, size, n), build_dim(b, n)));
        parts[n - 1] =
            build_with(b, EXPR_MUL, count_grams(b, x, grams, n, skips), n >= least && n <= most);
    }
    return build_concat(b, parts, starts.count, 1);
}

static Value *read_tf_idf(Builder *b, Op *op) {
    enum { TF, IDF, TFIDF };
    Value *x = op->in[0], *vocabulary = attr_numbers(op, "pool_int64s"),
          *weights = attr_numbers(op, "weights");
    Ints places = attr_ints(op, "ngram_indexes");
    if (!vocabulary || !places.count)
        return build_fail(b, HONE_UNSUPPORTED, "only pool_int64s is supported, not pool_strings");
    expect_rank(b, x, 1, 2, "the input");
    Value *counts = count_vocabulary(b, op, build_flatten(b, x, x->shape.rank - 1), vocabulary);
    int64_t last = 0;
    for (int i = 0; i < places.count; i++)
        last = MAX(last, MIN(places.at[i], MAX_DIM));
    Shape domain = *SHAPE(size_along(b, counts, 0), build_dim(b, places.count));
    Index i = shape_axes(&domain);
    i.at[1] = expr_load(attr_numbers(op, "ngram_indexes"), &i.at[1]);
    Value *y = build_filled(b, SHAPE(domain.dims[0], build_dim(b, last + 1)), DTYPE_F32, 0);
    y = build_scatter(b, y, &domain, i.at, 2, build_load_as(b, counts, &domain), REDUCE_SUM);
    int mode = attr_choice(op, "mode", "TF", "IDF", "TFIDF");
    y = mode == IDF ? build_with(b, EXPR_MIN, y, 1) : y;
    y = mode != TF && weights ? build_binary(b, EXPR_MUL, y, weights) : y;
    return x->shape.rank == 1 ? build_ravel(b, y) : y;
}

const OpRow SELECTION_OPS[] = {
    {"NonZero", 9, read_nonzero, 1, 1, 0},
    {"Compress", 9, read_compress, 2, 2, 0},
    {"TopK", 1, read_top_k, 1, 2, 0},
    {"Unique", 11, read_unique, 1, 1, 0},
    {"NonMaxSuppression", 10, read_nms, 2, 5, 0},
    {"TfIdfVectorizer", 9, read_tf_idf, 1, 1, 0},
    {0},
};
