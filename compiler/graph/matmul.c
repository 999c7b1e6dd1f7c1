/* Matrix products, softmax and layer normalisation. */
#include "compiler/graph/integer.h"
#include "compiler/graph/strips.h"

enum { FOLDABLE_DEPTH = 10 };

static bool folds_within(const Value *value, int depth) {
    const Node *node = value->node;
    if (value->data || !node || depth == 0 || node->kind > NODE_RESHAPE || node->input_count > 4)
        return value->data;
    for (int i = 0; i < node->input_count; i++)
        if (!folds_within(node->inputs[i], depth - 1))
            return false;
    return shape_is_static(&value->shape, NULL);
}

bool value_is_foldable(const Value *value) {
    return folds_within(value, FOLDABLE_DEPTH);
}

static Dim from_end(const Value *x, int axis) {
    return x->shape.dims[x->shape.rank - axis];
}

static bool promote_pair(Builder *b, Value **x, Value **y) {
    if (!builder_ready(b, *x, *y) || !build_expect(b, (*x)->shape.rank > 0 && (*y)->shape.rank > 0,
                                                   "a matrix product cannot take a scalar"))
        return false;
    DType dtype = dtype_promote((*x)->dtype, (*y)->dtype);
    *x = build_cast(b, *x, dtype);
    *y = build_cast(b, *y, dtype);
    return !b->error;
}

Tuned dense_tuned(const Value *x, Dim n, Dim k, Shape *shape) {
    int last = x->shape.rank - 1;
    *shape = x->shape;
    shape->dims[last] = n;
    Tuned tuned = tuned_new(&OP_DENSE);
    tuned_set(&tuned, KEY_M, shape_product(x->interner, shape, 0, last));
    tuned_set(&tuned, KEY_N, shape->dims[last]);
    tuned_set(&tuned, KEY_K, k);
    return tuned;
}

static Value *dense_sums(Builder *b, Value *x, Expr zero, Value *w, const void *k) {
    Shape shape;
    Tuned tuned = dense_tuned(x, w->shape.dims[0], k, &shape);
    return build_integer_sums(b, tuned, x, zero, w, &shape);
}

Value *build_dense(Builder *b, Value *x, Value *w) {
    if (!promote_pair(b, &x, &w) ||
        !build_expect(b, w->shape.rank == 2, "the weights have rank %d, not 2", w->shape.rank))
        return b->nothing;
    if (dtype_is_half(x->dtype))
        return build_cast(b, build_dense(b, build_cast(b, x, DTYPE_F32), w), x->dtype);
    int last = x->shape.rank - 1;
    Dim k = build_same_dim(b, x->shape.dims[last], w->shape.dims[1], "the inner sizes");
    Value *exact = build_integer_product(
        b, x, w, &(IntegerProduct){dense_sums, k, build_dim(b, 1), last, NULL});
    Strips strips;
    if (!exact && strips_from_quantized(b, w, &strips))
        exact = build_strips_product(b, x, &strips, false);
    if (exact)
        return exact;
    Shape shape;
    Tuned tuned = dense_tuned(x, w->shape.dims[0], k, &shape);
    if (x->dtype == DTYPE_F32 && tuned_is_valid(&tuned))
        return build_tuned(b, &tuned, (Value *[]){x, w}, 2, &shape);
    Index index = shape_axes(&shape);
    Expr column = index.at[last];
    index.at[last] = expr_axis(shape.rank, k);
    Expr term = expr_mul(expr_load(x, index.at), expr_load(w, (Expr[]){column, index.at[last]}));
    return build_reduction(b, &shape, SHAPE(k), REDUCE_SUM, term, NULL);
}

/* x holds [batch,m,k] and y [batch,k,n], whatever their shapes. */
static Value *batch_product(Builder *b, Value *x, Value *y, const Shape *sizes,
                            const Shape *shape) {
    static const Key KEYS[] = {KEY_B, KEY_M, KEY_N, KEY_K};
    Tuned tuned = tuned_new(&OP_BATCH_MATMUL);
    for (int i = 0; i < 4; i++)
        tuned_set(&tuned, KEYS[i], sizes->dims[i]);
    if (x->dtype == DTYPE_F32 && tuned_is_valid(&tuned))
        return build_tuned(b, &tuned, (Value *[]){x, y}, 2, shape);
    Dim batch = sizes->dims[0], m = sizes->dims[1], n = sizes->dims[2], k = sizes->dims[3];
    Index i = shape_axes(sizes);
    Expr left =
        expr_load(build_alias(b, x, SHAPE(batch, m, k)), (Expr[]){i.at[0], i.at[1], i.at[3]});
    Expr right =
        expr_load(build_alias(b, y, SHAPE(batch, k, n)), (Expr[]){i.at[0], i.at[3], i.at[2]});
    Value *sum =
        build_reduction(b, SHAPE(batch, m, n), SHAPE(k), REDUCE_SUM, expr_mul(left, right), NULL);
    return build_alias(b, sum, shape);
}

/* Repeats the matrices of x along the batch axes of `like`. */
static Value *expand_batch(Builder *b, Value *x, const Value *like) {
    if (b->error)
        return b->nothing;
    Shape shape = like->shape;
    shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1] = build_dim(b, 1);
    return build_expand(b, x, &shape);
}

static Value *matrix_product(Builder *b, Value *x, Value *y) {
    Dim n = from_end(y, 1),
        k = build_same_dim(b, from_end(x, 1), from_end(y, 2), "the inner sizes");
    bool shared = expr_is(shape_product(b->interner, &y->shape, 0, y->shape.rank - 2), 1);
    Value *left = expand_batch(b, x, y), *right = shared ? y : expand_batch(b, y, left);
    if (b->error)
        return b->nothing;
    Shape shape = left->shape;
    shape.dims[shape.rank - 1] = n;
    if (shared && value_is_foldable(y))
        return build_dense(b, left,
                           build_move_axis(b, build_alias(b, y, SHAPE(from_end(y, 2), n)), 0, 1));
    int split = shared ? 0 : shape.rank - 2;
    Dim batch = shape_product(b->interner, &shape, 0, split);
    Dim m = shape_product(b->interner, &shape, split, shape.rank - 1);
    return batch_product(b, left, right, SHAPE(batch, m, n, k), &shape);
}

Value *build_matmul(Builder *b, Value *x, Value *y) {
    if (!promote_pair(b, &x, &y))
        return b->nothing;
    if (dtype_is_half(x->dtype))
        return build_cast(b, build_matmul(b, build_cast(b, x, DTYPE_F32), y), x->dtype);
    if (y->shape.rank == 1)
        return build_squeeze(b, build_matmul(b, x, build_unsqueeze(b, y, 1)), -1);
    if (x->shape.rank == 1)
        return build_squeeze(b, build_matmul(b, build_unsqueeze(b, x, 0), y), -2);
    return matrix_product(b, x, y);
}

/* A workload over rows made of the axes from `axis` on. */
static Tuned by_rows(const Operator *op, const Value *x, int axis) {
    Tuned tuned = tuned_new(op);
    tuned_set(&tuned, KEY_M, shape_product(x->interner, &x->shape, 0, axis));
    tuned_set(&tuned, KEY_N, shape_product(x->interner, &x->shape, axis, x->shape.rank));
    return tuned;
}

Value *build_softmax(Builder *b, Value *x, int64_t axis) {
    int at = builder_axis_of(b, x, axis);
    if (b->error)
        return b->nothing;
    if (dtype_is_half(x->dtype))
        return build_cast(b, build_softmax(b, build_cast(b, x, DTYPE_F32), at), x->dtype);
    if (x->dtype == DTYPE_F32 && at < x->shape.rank - 1)
        return build_move_axis(b, build_softmax(b, build_move_axis(b, x, at, -1), -1), -1, at);
    Tuned tuned = by_rows(&OP_SOFTMAX, x, at);
    if (x->dtype == DTYPE_F32 && tuned_is_valid(&tuned))
        return build_tuned(b, &tuned, &x, 1, &x->shape);
    Value *shifted = build_binary(b, EXPR_SUB, x, build_reduce(b, REDUCE_MAX, x, 1U << at, true));
    Value *powers = build_unary(b, EXPR_EXP, shifted);
    return build_binary(b, EXPR_DIV, powers, build_reduce(b, REDUCE_SUM, powers, 1U << at, true));
}

static Value *normalise(Builder *b, Value *x, int axis, double epsilon) {
    Tuned tuned = by_rows(&OP_LAYER_NORM, x, axis);
    tuned.arguments[0] = expr_number(b->interner, DTYPE_F32, epsilon);
    if (x->dtype == DTYPE_F32 && tuned_is_valid(&tuned)) {
        Shape row = *SHAPE(tuned_size(b->interner, &tuned, KEY_N));
        Value *ones = build_map(b, &row, expr_number(b->interner, DTYPE_F32, 1));
        Value *zeros = build_map(b, &row, expr_number(b->interner, DTYPE_F32, 0));
        return build_tuned(b, &tuned, (Value *[]){x, ones, zeros}, 3, &x->shape);
    }
    Value *centred = build_binary(b, EXPR_SUB, x, build_mean(b, x, ~0U << axis, true));
    Value *variance = build_mean(b, build_with(b, EXPR_POW, centred, 2), ~0U << axis, true);
    return build_binary(b, EXPR_DIV, centred,
                        build_unary(b, EXPR_SQRT, build_with(b, EXPR_ADD, variance, epsilon)));
}

/* The passes move the scale and the bias into the kernel, however the model spells them. */
Value *build_layer_norm(Builder *b, Value *x, Value *scale, Value *bias, int64_t axis,
                        double epsilon) {
    int at = builder_axis_of(b, x, axis);
    if (b->error)
        return b->nothing;
    Value *y = normalise(b, dtype_is_half(x->dtype) ? build_cast(b, x, DTYPE_F32) : x, at, epsilon);
    y = scale ? build_binary(b, EXPR_MUL, y, scale) : y;
    y = bias ? build_binary(b, EXPR_ADD, y, bias) : y;
    return build_cast(b, y, x->dtype);
}
