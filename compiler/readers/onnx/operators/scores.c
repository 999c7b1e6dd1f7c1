#include "compiler/readers/onnx/operators/scores.h"

Value *attr_list(Op *op, const char *name) {
    g_autofree char *as_tensor = g_strconcat(name, "_as_tensor", NULL);
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(UNDEFINED), NULL);
    bool is_tensor = found && found->type == ATTRIBUTE(TENSOR);
    Value *list = is_tensor ? attr_tensor(op, name) : attr_numbers(op, name);
    Value *tensor = attr_tensor(op, as_tensor);
    build_expect(op->b, !list_length(list) || !list_length(tensor), "it has both %s and %s", name,
                 as_tensor);
    list = list_length(list) ? list : tensor;
    return list_length(list) && !op->b->error ? list : NULL;
}

int64_t list_length(const Value *list) {
    return list ? value_count(list)->low : 0;
}

Value *attr_matrix(Op *op, const char *name, int64_t rows, int64_t columns) {
    Builder *b = op->b;
    Value *list = attr_list(op, name);
    int64_t count = list_length(list);
    if (!build_expect(b, list, "the attribute %s is missing", name) ||
        !build_expect(b, rows > 0 && count % rows == 0 && (columns < 0 || count / rows == columns),
                      "the length of %s does not fit the other attributes", name))
        return b->nothing;
    return build_reshape(b, build_cast(b, list, DTYPE_F32),
                         SHAPE(build_dim(b, rows), build_dim(b, count / rows)));
}

Value *feature_rows(Builder *b, Value *x) {
    expect_rank(b, x, 1, 2, "the input");
    return x->shape.rank == 1 ? build_unsqueeze(b, x, 0) : x;
}

Transform attr_transform(Op *op) {
    return attr_choice(op, "post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                       "PROBIT");
}

/* By Winitzki's approximation of the inverse of erf, which ONNX's reference uses too. */
static Expr probit(Expr p) {
    const double a = 0.147;
    Expr x = expr_with(EXPR_SUB, expr_with(EXPR_MUL, p, 2), 1);
    Expr logarithm =
        expr_unary(EXPR_LOG, expr_mul(expr_sub(expr_like(x, 1), x), expr_with(EXPR_ADD, x, 1)));
    Expr t = expr_with(EXPR_ADD, expr_with(EXPR_MUL, logarithm, 0.5), 2 / (G_PI * a));
    Expr root = expr_unary(EXPR_SQRT, expr_sub(expr_mul(t, t), expr_with(EXPR_DIV, logarithm, a)));
    Expr size = expr_with(EXPR_MUL, expr_unary(EXPR_SQRT, expr_sub(root, t)), G_SQRT2);
    return expr_select(expr_with(EXPR_LT, x, 0), expr_unary(EXPR_NEG, size), size);
}

/* Scores of about 0 stay so. */
static Value *softmax_of_nonzero(Builder *b, Value *scores) {
    Expr x = value_load(scores);
    Expr most = build_load_as(b, build_reduce(b, REDUCE_MAX, scores, 2, true), &scores->shape);
    Expr nothing = expr_with(EXPR_LE, expr_unary(EXPR_ABS, x), 1e-7);
    Value *terms =
        build_map(b, &scores->shape,
                  expr_select(nothing, expr_like(x, 0), expr_unary(EXPR_EXP, expr_sub(x, most))));
    return build_binary(b, EXPR_DIV, terms, build_reduce(b, REDUCE_SUM, terms, 2, true));
}

Value *build_transformed(Builder *b, Value *scores, Transform transform) {
    switch (transform) {
    case TRANSFORM_SOFTMAX:
        return build_softmax(b, scores, 1);
    case TRANSFORM_LOGISTIC:
        return build_unary(b, EXPR_SIGMOID, scores);
    case TRANSFORM_SOFTMAX_ZERO:
        return softmax_of_nonzero(b, scores);
    case TRANSFORM_PROBIT:
        return build_map(b, &scores->shape, probit(value_load(scores)));
    default:
        return scores;
    }
}

Value *attr_labels(Op *op, const char *name) {
    const AttributeProto *strings = attr_find(op, "classlabels_strings", ATTRIBUTE(STRINGS), NULL);
    if (strings && strings->n_strings)
        return build_fail(op->b, HONE_UNSUPPORTED,
                          "the class labels are strings; train and export the model with class "
                          "numbers, as LabelEncoder gives them, and look the names up outside it");
    if (!build_expect(op->b, attr_ints(op, name).count, "the attribute %s is missing", name))
        return op->b->nothing;
    return attr_numbers(op, name);
}

Value *build_best_label(Builder *b, Value *labels, Value *scores) {
    build_same_dim(b, value_count(labels), size_along(b, scores, 1),
                   "the counts of labels and scores");
    return build_gather(b, labels, build_reduce(b, REDUCE_ARGMAX, scores, 2, false), 0);
}

Value *build_binary_label(Builder *b, Value *labels, Value *score, double threshold) {
    Value *row = build_ravel(b, score);
    Expr x = value_load(row);
    return build_map(b, &row->shape,
                     expr_select(expr_lt(expr_like(x, threshold), x), build_element(b, labels, 1),
                                 build_element(b, labels, 0)));
}

Value *build_both_scores(Builder *b, Value *score, double total) {
    Expr x = value_load(score);
    Value *other = build_map(b, &score->shape, expr_sub(expr_like(x, total), x));
    return build_concat(b, (Value *[]){other, score}, 2, 1);
}

Value *build_squared_distances(Builder *b, Value *x, Value *y) {
    if (!expect_rank(b, x, 2, 2, "the points") || !expect_rank(b, y, 2, 2, "the points"))
        return b->nothing;
    Shape shape = *SHAPE(x->shape.dims[0], y->shape.dims[0]);
    Shape domain =
        *SHAPE(build_same_dim(b, x->shape.dims[1], y->shape.dims[1], "the counts of features"));
    /* Transposed, so that vectors run across the points however few their features. */
    Value *columns = build_move_axis(b, y, 0, 1);
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&shape), r = domain_axes(&shape, &domain);
    Expr difference = expr_sub(expr_load(x, (Expr[]){i.at[0], r.at[0]}),
                               expr_load(columns, (Expr[]){r.at[0], i.at[1]}));
    return build_reduction(b, &shape, &domain, REDUCE_SUM, expr_mul(difference, difference), NULL);
}
