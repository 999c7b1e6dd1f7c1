/* Operators that read or write at positions that come from data. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/onnx/operator.h"

static Value *read_gather(Builder *b, Op *op) {
    return build_gather(b, op->in[0], op->in[1], attr_int(op, "axis", 0));
}

static Value *read_gather_elements(Builder *b, Op *op) {
    return build_gather_elements(b, op->in[0], op->in[1], attr_int(op, "axis", 0));
}

static Value *read_feature_extractor(Builder *b, Op *op) {
    Value *x = op->in[0]->shape.rank == 1 ? build_unsqueeze(b, op->in[0], 0) : op->in[0];
    return build_gather(b, x, build_ravel(b, op->in[1]), -1);
}

/* The elements of x that tuples of indices address. */
static Selection address_tuples(Builder *b, Value *x, Value *tuples, int64_t batch) {
    Selection to = {0};
    int outer = tuples->shape.rank - 1;
    int64_t width = 0;
    bool fixed = dim_is_static(size_along(b, tuples, -1), &width);
    if (!build_expect(b, fixed && batch >= 0 && batch <= outer && batch + width <= x->shape.rank,
                      "the indices do not fit the data's dimensions"))
        return to;
    shape_extend(b, &to.shape, &tuples->shape, 0, outer);
    shape_extend(b, &to.shape, &x->shape, batch + width, x->shape.rank);
    Index i = shape_axes(&to.shape), entry = i;
    for (int d = 0; d < x->shape.rank && !b->error; d++) {
        if (d < batch) {
            build_same_dim(b, x->shape.dims[d], tuples->shape.dims[d], "the batch sizes");
            to.index.at[d] = i.at[d];
        } else if (d < batch + width) {
            entry.at[outer] = build_dim(b, d - batch);
            to.index.at[d] = expr_load(tuples, entry.at);
            to.indexed |= 1U << d;
        } else {
            to.index.at[d] = i.at[outer + d - batch - width];
        }
    }
    return to;
}

static Value *read_gather_nd(Builder *b, Op *op) {
    Selection from = address_tuples(b, op->in[0], op->in[1], attr_int(op, "batch_dims", 0));
    return build_map(b, &from.shape, build_load_checked(b, op->in[0], from.index.at, from.indexed));
}

static Value *scatter(Builder *b, Op *op, const Selection *to) {
    enum { MEAN = 5 };
    static const Reducer REDUCERS[] = {REDUCE_REPLACE, REDUCE_SUM, REDUCE_PRODUCT,
                                       REDUCE_MIN,     REDUCE_MAX, [MEAN] = REDUCE_SUM};
    int choice = attr_choice(op, "reduction", "none", "add", "mul", "min", "max", "mean");
    expect_shape(b, op->in[2], &to->shape, "the updates");
    Value *x = op->in[0];
    if (choice == MEAN)
        x = dtype_is_float(x->dtype) || x->dtype == DTYPE_U64 ? build_widened(b, x)
                                                              : build_cast(b, x, DTYPE_I64);
    Expr update = expr_cast(build_load_as(b, op->in[2], &to->shape), x->dtype);
    Value *y = build_scatter(b, x, &to->shape, to->index.at, to->indexed, update, REDUCERS[choice]);
    if (choice != MEAN)
        return y;

    Value *counts = build_scatter(b, build_filled(b, &x->shape, DTYPE_I64, 1), &to->shape,
                                  to->index.at, to->indexed, build_dim(b, 1), REDUCE_SUM);
    ExprOp divide = dtype_is_float(y->dtype) ? EXPR_DIV : EXPR_FLOOR_DIV;
    return build_cast(b, build_binary(b, divide, y, build_cast(b, counts, y->dtype)),
                      op->in[0]->dtype);
}

static Value *read_scatter_nd(Builder *b, Op *op) {
    Selection to = address_tuples(b, op->in[0], op->in[1], 0);
    return scatter(b, op, &to);
}

static Value *read_scatter_elements(Builder *b, Op *op) {
    Value *x = op->in[0], *indices = op->in[1];
    int rank = x->shape.rank, axis = build_axis(b, attr_int(op, "axis", 0), rank);
    if (!expect_rank(b, indices, rank, rank, "the indices"))
        return b->nothing;
    for (int d = 0; d < rank; d++)
        if (d != axis)
            build_require(b, expr_le(indices->shape.dims[d], x->shape.dims[d]),
                          "the indices are larger than the data");
    Selection to = {indices->shape, shape_axes(&indices->shape), 1U << axis};
    to.index.at[axis] = value_load(indices);
    return scatter(b, op, &to);
}

static Value *read_tensor_scatter(Builder *b, Op *op) {
    Value *cache = op->in[0], *update = op->in[1];
    int axis = build_axis(b, attr_int(op, "axis", -2), cache->shape.rank);
    bool circular = attr_choice(op, "mode", "linear", "circular");
    Shape shape = cache->shape;
    shape.dims[axis] = size_along(b, update, axis);
    expect_shape(b, update, &shape, "the update");
    Index i = shape_axes(&shape);
    if (op->in[2]) {
        expect_shape(b, op->in[2], SHAPE(size_along(b, cache, 0)), "the write indices");
        i.at[axis] = expr_add(i.at[axis], b->error ? NULL : expr_load(op->in[2], i.at));
    }
    if (circular)
        i.at[axis] = expr_mod(i.at[axis], cache->shape.dims[axis]);
    return build_scatter(b, cache, &shape, i.at, 1U << axis, build_load_as(b, update, &shape),
                         REDUCE_REPLACE);
}

static Value *read_trilu(Builder *b, Op *op) {
    Expr k = scalar_or(op, op->in[1], build_dim(b, 0));
    return build_triangle(b, op->in[0], k, attr_int(op, "upper", 1));
}

static Value *read_reverse_sequence(Builder *b, Op *op) {
    Value *x = op->in[0];
    int batch = build_axis(b, attr_int(op, "batch_axis", 1), x->shape.rank);
    int time = build_axis(b, attr_int(op, "time_axis", 0), x->shape.rank);
    expect_shape(b, op->in[1], SHAPE(size_along(b, x, batch)), "the lengths");
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&x->shape);
    Value *lengths = build_bounded(b, op->in[1], dim_affine(x->shape.dims[time], 1, 1),
                                   "a sequence length is out of range");
    Expr length = expr_load(lengths, &i.at[batch]), step = i.at[time];
    i.at[time] =
        expr_select(expr_lt(step, length), expr_sub(dim_affine(length, 1, -1), step), step);
    return build_map(b, &x->shape, expr_load(x, i.at));
}

const OpRow INDEXING_OPS[] = {
    {"Gather", 1, read_gather, 2, 2, 0},
    {"GatherElements", 11, read_gather_elements, 2, 2, 0},
    {"GatherND", 11, read_gather_nd, 2, 2, 0},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, read_feature_extractor, 2, 2, 0},
    {"Scatter", 9, read_scatter_elements, 3, 3, 0},
    {"ScatterElements", 11, read_scatter_elements, 3, 3, 0},
    {"ScatterND", 11, read_scatter_nd, 3, 3, 0},
    {"TensorScatter", 24, read_tensor_scatter, 2, 3, 0},
    {"Trilu", 14, read_trilu, 1, 2, 0},
    {"ReverseSequence", 10, read_reverse_sequence, 2, 2, 0},
    {0},
};
