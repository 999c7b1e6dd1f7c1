/* The operators of ai.onnx.ml that prepare features. */
#include "compiler/readers/onnx/operators/scores.h"

/* One number for all the features, or one for each, in a Map of x's shape. */
static Expr load_for_features(Op *op, const char *name, const Value *x) {
    Value *list = attr_list(op, name);
    if (!build_expect(op->b, list, "the attribute %s is missing", name))
        return NULL;
    if (list_length(list) == 1)
        return build_element(op->b, list, 0);
    build_same_dim(op->b, size_along(op->b, x, -1), value_count(list), "the counts of features");
    return build_load_as(op->b, list, &x->shape);
}

static Value *read_scaler(Builder *b, Op *op) {
    Value *x = op->in[0];
    Expr offset = load_for_features(op, "offset", x), scale = load_for_features(op, "scale", x);
    return build_map(b, &x->shape,
                     expr_cast(expr_mul(expr_sub(value_load(x), offset), scale), DTYPE_F32));
}

static Expr same_or_both_nan(Expr x, Expr y) {
    if (!x || !dtype_is_float(x->dtype))
        return expr_eq(x, y);
    return expr_or(expr_eq(x, y), expr_and(expr_unary(EXPR_IS_NAN, x), expr_unary(EXPR_IS_NAN, y)));
}

static Value *read_imputer(Builder *b, Op *op) {
    Value *x = op->in[0];
    bool real = dtype_is_float(x->dtype);
    Expr as_real = expr_number(b->interner, DTYPE_F32, attr_float(op, "replaced_value_float", 0));
    Expr as_integer = build_dim(b, attr_int(op, "replaced_value_int64", 0));
    attr_ignore(op, real ? "imputed_value_int64s" : "imputed_value_floats");
    Expr imputed = load_for_features(op, real ? "imputed_value_floats" : "imputed_value_int64s", x);
    Expr missing = same_or_both_nan(value_load(x), real ? as_real : as_integer);
    return build_map(b, &x->shape,
                     expr_select(missing, expr_cast(imputed, x->dtype), value_load(x)));
}

static Value *read_normalizer(Builder *b, Op *op) {
    enum { GREATEST, L1, L2 };
    int norm = attr_choice(op, "norm", "MAX", "L1", "L2");
    Value *x = build_cast(b, op->in[0], DTYPE_F32);
    if (!expect_rank(b, x, 1, 2, "the input"))
        return b->nothing;
    Value *terms = norm == L1   ? build_unary(b, EXPR_ABS, x)
                   : norm == L2 ? build_binary(b, EXPR_MUL, x, x)
                                : x;
    Value *total = build_reduce(b, norm == GREATEST ? REDUCE_MAX : REDUCE_SUM, terms,
                                1U << (x->shape.rank - 1), true);
    Expr divisor =
        build_load_as(b, norm == L2 ? build_unary(b, EXPR_SQRT, total) : total, &x->shape);
    return build_map(b, &x->shape,
                     expr_select(expr_with(EXPR_EQ, divisor, 0), value_load(x),
                                 expr_div(value_load(x), divisor)));
}

/* An input is cut or filled with zeros to the width that is listed for it. */
static Value *read_vectorizer(Builder *b, Op *op) {
    Ints widths = attr_ints(op, "inputdimensions");
    if (!build_expect(b, widths.count == op->inputs, "inputdimensions must list every input"))
        return b->nothing;
    g_autofree Value **parts = g_new(Value *, op->inputs);
    Dim none = build_dim(b, 0);
    for (int i = 0; i < op->inputs; i++) {
        build_expect(b, widths.at[i] >= 0 && widths.at[i] <= MAX_DIM,
                     "inputdimensions must hold sizes");
        Value *x = build_flatten(b, build_cast(b, op->in[i], DTYPE_F32), op->in[i]->shape.rank > 1);
        Dim added = expr_sub(build_dim(b, widths.at[i]), size_along(b, x, 1));
        parts[i] = build_pad(b, x, (Dim[]){none, none}, (Dim[]){none, added},
                             expr_number(b->interner, DTYPE_F32, 0));
    }
    return build_concat(b, parts, op->inputs, 1);
}

static void refuse_strings(Op *op, const char *name) {
    const AttributeProto *found = attr_find(op, name, ATTRIBUTE(STRINGS), NULL);
    if (found && found->n_strings)
        build_fail(op->b, HONE_UNSUPPORTED, "%s holds strings", name);
}

static Value *read_one_hot(Builder *b, Op *op) {
    refuse_strings(op, "cats_strings");
    Value *categories = attr_list(op, "cats_int64s"), *x = build_unsqueeze(b, op->in[0], -1);
    if (!build_expect(b, categories, "the attribute cats_int64s is missing"))
        return b->nothing;
    Expr loads[2];
    Shape shape = build_broadcast(b, (Value *[]){x, categories}, 2, loads);
    /* NaN would be cast to the category 0. */
    Expr hot =
        expr_and(expr_eq(expr_cast(loads[0], DTYPE_I64), loads[1]), expr_eq(loads[0], loads[0]));
    Value *y = build_map(b, &shape, expr_cast(hot, DTYPE_F32));
    if (attr_int(op, "zeros", 1) || b->error)
        return y;
    Value *known = build_ravel(b, build_reduce(b, REDUCE_MAX, y, 1U << (shape.rank - 1), false));
    Expr least = build_element(b, build_reduce(b, REDUCE_MIN, known, 1, false), 0);
    build_require(b, expr_lt(expr_like(least, 0), least), "a value is in none of the categories");
    return y;
}

/* `names` are the attributes for strings, and then the three for numbers. */
static Value *encoder_list(Op *op, const char *const names[4]) {
    refuse_strings(op, names[0]);
    Value *list = NULL;
    int given = 0;
    for (int i = 1; i < 4; i++) {
        Value *found = attr_list(op, names[i]);
        given += found != NULL;
        list = found ? found : list;
    }
    return build_expect(op->b, given == 1, "it needs one of %s, %s and %s", names[1], names[2],
                        names[3])
               ? build_ravel(op->b, list)
               : op->b->nothing;
}

static Expr encoder_default(Op *op, DType dtype) {
    Expr real = expr_number(op->b->interner, DTYPE_F32, attr_float(op, "default_float", -0.0F));
    Expr integer = build_dim(op->b, attr_int(op, "default_int64", -1));
    attr_ignore(op, "default_string");
    return expr_cast(
        scalar_or(op, attr_tensor(op, "default_tensor"), dtype_is_float(dtype) ? real : integer),
        dtype);
}

/* Of equal keys the last counts. */
static Value *read_label_encoder(Builder *b, Op *op) {
    static const char *const KEYS[] = {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"};
    static const char *const VALUES[] = {"values_strings", "values_int64s", "values_floats",
                                         "values_tensor"};
    Value *x = op->in[0], *keys = encoder_list(op, KEYS), *values = encoder_list(op, VALUES);
    Expr otherwise = encoder_default(op, values->dtype);
    build_expect(b, keys->dtype == x->dtype, "the keys are not of the input's type");
    if (!build_expect(b, list_length(keys) == list_length(values),
                      "there must be as many values as keys"))
        return b->nothing;
    Index r = domain_axes(&x->shape, &keys->shape);
    Expr match = same_or_both_nan(value_load(x), expr_load(keys, r.at));
    Value *found = build_reduction(b, &x->shape, &keys->shape, REDUCE_MAX,
                                   expr_select(match, r.at[0], build_dim(b, -1)), NULL);
    Expr position = value_load(found);
    return build_map(b, &x->shape, expr_load_or(values, &position, otherwise));
}

/* The maps' values stay a tensor, with a column for each key in the order listed. */
static Value *read_zip_map(Builder *b, Op *op) {
    const AttributeProto *strings = attr_find(op, "classlabels_strings", ATTRIBUTE(STRINGS), NULL);
    size_t keys = attr_ints(op, "classlabels_int64s").count + (strings ? strings->n_strings : 0);
    Value *x = feature_rows(b, op->in[0]);
    build_same_dim(b, size_along(b, x, 1), build_dim(b, (int64_t)keys),
                   "the counts of columns and keys");
    return x;
}

static Value *read_distances(Builder *b, Op *op) {
    bool rooted = attr_choice(op, "metric", "sqeuclidean", "euclidean");
    Value *squares = build_squared_distances(b, op->in[0], op->in[1]);
    return rooted ? build_unary(b, EXPR_SQRT, squares) : squares;
}

const OpRow FEATURE_OPS[] = {
    {"ai.onnx.ml.FeatureVectorizer", 1, read_vectorizer, 1, VARIADIC, 0},
    {"ai.onnx.ml.Imputer", 1, read_imputer, 1, 1, 0},
    {"ai.onnx.ml.LabelEncoder", 2, read_label_encoder, 1, 1, 0},
    {"ai.onnx.ml.Normalizer", 1, read_normalizer, 1, 1, 0},
    {"ai.onnx.ml.OneHotEncoder", 1, read_one_hot, 1, 1, 0},
    {"ai.onnx.ml.Scaler", 1, read_scaler, 1, 1, 0},
    {"ai.onnx.ml.ZipMap", 1, read_zip_map, 1, 1, 0},
    {"com.microsoft.CDist", 1, read_distances, 2, 2, 0},
    {0},
};
