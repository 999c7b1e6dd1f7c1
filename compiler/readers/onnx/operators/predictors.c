/* The linear models and support vector machines of ai.onnx.ml. They compute in f32. */
#include "compiler/readers/lowering/coupling.h"
#include "compiler/readers/onnx/operators/scores.h"

/* Pairs of classes times support vectors. */
enum { MOST_PAIR_WEIGHTS = 1 << 28 };

static Value *input_rows(Op *op) {
    return build_cast(op->b, feature_rows(op->b, op->in[0]), DTYPE_F32);
}

static Value *linear_scores(Builder *b, Op *op, int64_t count) {
    Value *y = build_dense(b, input_rows(op), attr_matrix(op, "coefficients", count, -1));
    return attr_list(op, "intercepts")
               ? build_binary(b, EXPR_ADD, y, attr_matrix(op, "intercepts", 1, count))
               : y;
}

static Value *read_linear_regressor(Builder *b, Op *op) {
    return build_transformed(b, linear_scores(b, op, attr_positive(op, "targets", 1)),
                             attr_transform(op));
}

static Value *read_linear_classifier(Builder *b, Op *op) {
    Value *labels = attr_labels(op, "classlabels_ints");
    int64_t count = list_length(attr_list(op, "intercepts")) ?: list_length(labels);
    Value *scores = linear_scores(b, op, count);
    Transform transform = attr_transform(op);
    attr_ignore(op, "multi_class"); /* it says how the model was trained */
    bool paired = count == 1 && list_length(labels) == 2;
    op->out[1] = build_transformed(
        b, paired ? build_both_scores(b, scores, transform == TRANSFORM_NONE) : scores, transform);
    if (count > 1)
        return build_best_label(b, labels, scores);
    Dim no_and_yes[] = {build_dim(b, 0), build_dim(b, 1)};
    return build_binary_label(b, paired ? labels : build_from_dims(b, no_and_yes, 2), scores, 0);
}

/* [rows,count]: the kernel function of each row and each support vector. */
static Value *kernel_values(Builder *b, Op *op, int64_t count) {
    enum { LINEAR, POLY, RBF, SIGMOID };
    int kernel = attr_choice(op, "kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID");
    Value *x = input_rows(op), *vectors = attr_matrix(op, "support_vectors", count, -1);
    Value *y = kernel == RBF ? build_squared_distances(b, x, vectors) : build_dense(b, x, vectors);
    Value *parameters = attr_list(op, "kernel_params")
                            ? attr_matrix(op, "kernel_params", 1, 3)
                            : build_filled(b, SHAPE(build_dim(b, 3)), DTYPE_F32, 0);
    Expr scaled = expr_mul(value_load(y), build_element(b, parameters, 0));
    Expr shifted = expr_add(scaled, build_element(b, parameters, 1));
    Expr bodies[] = {[LINEAR] = value_load(y),
                     [POLY] = expr_binary(EXPR_POW, shifted, build_element(b, parameters, 2)),
                     [RBF] = expr_unary(EXPR_EXP, expr_unary(EXPR_NEG, scaled)),
                     [SIGMOID] = expr_unary(EXPR_TANH, shifted)};
    return build_map(b, &y->shape, bodies[kernel]);
}

/* Without support vectors, the coefficients weigh the features themselves. */
static Value *scores_without_vectors(Builder *b, Op *op, int64_t count) {
    attr_ignore(op, "kernel_type");
    attr_ignore(op, "kernel_params");
    build_expect(b, !attr_list(op, "support_vectors"), "the support vectors are not counted");
    Value *y = build_dense(b, input_rows(op), attr_matrix(op, "coefficients", count, -1));
    return build_binary(b, EXPR_ADD, y, attr_matrix(op, "rho", 1, 1));
}

static Value *weigh(Builder *b, Op *op, Value *weights, int64_t scores, int64_t vectors) {
    Value *y = build_dense(b, kernel_values(b, op, vectors), weights);
    return build_binary(b, EXPR_ADD, y, attr_matrix(op, "rho", 1, scores));
}

static Value *read_svm_regressor(Builder *b, Op *op) {
    int64_t vectors = attr_int(op, "n_supports", 0);
    Value *y = vectors ? weigh(b, op, attr_matrix(op, "coefficients", 1, vectors), 1, vectors)
                       : scores_without_vectors(b, op, 1);
    Expr x = value_load(y);
    if (attr_int(op, "one_class", 0))
        y = build_map(b, &y->shape,
                      expr_select(expr_lt(expr_like(x, 0), x), expr_like(x, 1), expr_like(x, -1)));
    return build_transformed(b, y, attr_transform(op));
}

/* Each vector has a coefficient against every class but its own. This spreads them into a row for
 * each pair of classes, with zeros for the vectors of all other classes. */
static Value *pair_weights(Builder *b, const Value *coefficients, Ints counts, int64_t vectors) {
    int64_t classes = counts.count, sizes[] = {pair_count(classes), vectors};
    if (b->error)
        return b->nothing;
    if ((double)sizes[0] * (double)vectors > MOST_PAIR_WEIGHTS)
        return build_fail(b, HONE_UNSUPPORTED,
                          "the pairs of classes times the support vectors exceed %d; train and "
                          "export a model with fewer of either",
                          MOST_PAIR_WEIGHTS);
    float *weights = g_new0(float, sizes[0] * vectors);
    for (int64_t own = 0, first = 0; own < classes; first += counts.at[own++])
        for (int64_t row = 0; row < classes - 1; row++)
            for (int64_t i = first; i < first + counts.at[own]; i++)
                weights[pair_number(classes, own, row + (row >= own)) * vectors + i] =
                    (float)dtype_load(coefficients->dtype, coefficients->data, row * vectors + i);
    g_autoptr(GBytes) bytes = g_bytes_new_take(weights, sizes[0] * vectors * sizeof *weights);
    return build_constant(b, DTYPE_F32, 2, sizes, bytes);
}

/* Platt's scaling of each pair's score, and then one probability for each class. */
static Value *probabilities(Builder *b, Op *op, Value *scores, int64_t classes) {
    const double least = 1e-7;
    Value *slope = attr_matrix(op, "prob_a", 1, pair_count(classes));
    Value *offset = attr_matrix(op, "prob_b", 1, pair_count(classes));
    Value *logits = build_binary(b, EXPR_ADD, build_binary(b, EXPR_MUL, scores, slope), offset);
    Expr chance = expr_unary(EXPR_SIGMOID, expr_unary(EXPR_NEG, value_load(logits)));
    chance = expr_clamp(chance, expr_like(chance, least), expr_like(chance, 1 - least));
    return build_coupled(b, build_map(b, &logits->shape, chance), classes);
}

static Value *read_svm_classifier(Builder *b, Op *op) {
    Value *labels = attr_labels(op, "classlabels_ints");
    Ints counts = attr_ints(op, "vectors_per_class");
    Transform transform = attr_transform(op);
    bool calibrated = list_length(attr_list(op, "prob_a")) + list_length(attr_list(op, "prob_b"));
    int64_t classes = list_length(labels), vectors = 0;
    for (int i = 0; i < counts.count; i++)
        if (build_expect(b, counts.at[i] >= 0 && counts.at[i] <= INT32_MAX,
                         "vectors_per_class must hold counts"))
            vectors += counts.at[i];
    if (vectors == 0) {
        build_expect(b, !calibrated, "prob_a and prob_b need support vectors");
        Value *scores = scores_without_vectors(b, op, classes);
        op->out[1] = build_transformed(b, scores, transform);
        return build_best_label(b, labels, scores);
    }
    Value *coefficients = attr_list(op, "coefficients");
    build_expect(b, classes >= 2 && counts.count == classes,
                 "vectors_per_class must list each of at least two classes");
    build_expect(b,
                 list_length(coefficients) % vectors == 0 &&
                     list_length(coefficients) / vectors == classes - 1,
                 "the length of coefficients does not fit the other attributes");
    Value *weights = pair_weights(b, coefficients, counts, vectors);
    Value *scores = weigh(b, op, weights, pair_count(classes), vectors);
    if (b->error)
        return b->nothing;
    op->out[1] = build_transformed(b,
                                   calibrated     ? probabilities(b, op, scores, classes)
                                   : classes == 2 ? build_both_scores(b, scores, 0)
                                                  : scores,
                                   transform);
    return build_best_label(b, labels, build_wins(b, scores, classes));
}

const OpRow PREDICTOR_OPS[] = {
    {"ai.onnx.ml.LinearClassifier", 1, read_linear_classifier, 1, 1, 0},
    {"ai.onnx.ml.LinearRegressor", 1, read_linear_regressor, 1, 1, 0},
    {"ai.onnx.ml.SVMClassifier", 1, read_svm_classifier, 1, 1, 0},
    {"ai.onnx.ml.SVMRegressor", 1, read_svm_regressor, 1, 1, 0},
    {0},
};
