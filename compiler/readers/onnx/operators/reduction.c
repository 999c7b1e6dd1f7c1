/* Reductions, running totals, softmax and the losses built on it. */
#include "compiler/readers/onnx/operator.h"

#include <math.h>

/* Keeps the reduced axes, with size 1. With axes that arrive at run time, each dimension gets a
 * loop in both the result and the domain, and one of the two has a single trip. */
static Value *reduce_over(Builder *b, Reducer reducer, Value *x, const Axes *axes) {
    unsigned mask;
    if (axes_are_static(axes, &mask))
        return mask ? build_reduce(b, reducer, x, mask, true) : x;
    Shape shape = x->shape, domain = x->shape;
    for (int d = 0; d < shape.rank; d++) {
        Expr reduced = axes_contain(b, axes, d);
        shape.dims[d] = expr_select(reduced, build_dim(b, 1), x->shape.dims[d]);
        domain.dims[d] = expr_select(reduced, x->shape.dims[d], build_dim(b, 1));
    }
    Index i = shape_axes(&shape), r = domain_axes(&shape, &domain);
    for (int d = 0; d < shape.rank; d++)
        i.at[d] = expr_add(i.at[d], r.at[d]);
    return build_reduction(b, &shape, &domain, reducer, expr_load(x, i.at), NULL);
}

static Value *mean_over(Builder *b, Value *x, const Axes *axes) {
    unsigned mask;
    if (axes_are_static(axes, &mask))
        return mask ? build_mean(b, x, mask, true) : x;
    Dim count = build_dim(b, 1);
    for (int d = 0; d < x->shape.rank; d++)
        count = expr_mul(count,
                         expr_select(axes_contain(b, axes, d), x->shape.dims[d], build_dim(b, 1)));
    Value *sum = reduce_over(b, REDUCE_SUM, x, axes);
    return build_map(b, &sum->shape, expr_div(value_load(sum), count));
}

static Value *log_sum_exp_over(Builder *b, Value *x, const Axes *axes) {
    x = build_cast(b, x, dtype_is_float(x->dtype) ? x->dtype : DTYPE_F64);
    Value *peak = reduce_over(b, REDUCE_MAX, x, axes);
    Expr top = value_load(peak);
    peak = build_map(b, &peak->shape,
                     expr_select(expr_unary(EXPR_IS_INF, top), expr_like(top, 0), top));
    Value *terms =
        build_map(b, &x->shape,
                  expr_unary(EXPR_EXP, expr_sub(value_load(x), build_load_as(b, peak, &x->shape))));
    return build_binary(b, EXPR_ADD,
                        build_unary(b, EXPR_LOG, reduce_over(b, REDUCE_SUM, terms, axes)), peak);
}

/* The variants beyond the plain Reducers. */
enum { MEAN = REDUCE_ARGMAX_LAST + 1, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static Value *reduce_variant(Builder *b, int variant, Value *x, const Axes *axes) {
    switch (variant) {
    case MEAN:
        return mean_over(b, x, axes);
    case L1:
        return reduce_over(b, REDUCE_SUM, build_unary(b, EXPR_ABS, x), axes);
    case L2:
        return build_unary(b, EXPR_SQRT, reduce_variant(b, SUM_SQUARE, x, axes));
    case SUM_SQUARE:
        return reduce_over(b, REDUCE_SUM, build_binary(b, EXPR_MUL, x, x), axes);
    case LOG_SUM:
        return build_unary(b, EXPR_LOG, reduce_over(b, REDUCE_SUM, x, axes));
    case LOG_SUM_EXP:
        return log_sum_exp_over(b, x, axes);
    default:
        return reduce_over(b, variant, x, axes);
    }
}

static Value *read_reduce(Builder *b, Op *op) {
    Value *x = op->in[0];
    Axes axes = axes_from(b, input_or_attr(op, 1, "axes"), x->shape.rank, 0);
    if (!attr_int(op, "noop_with_empty_axes", 0) && axes.count == 0)
        axes = axes_from(b, NULL, x->shape.rank, x->shape.rank);
    Value *y = build_cast(b, reduce_variant(b, op->variant, build_widened(b, x), &axes), x->dtype);
    Shape dropped = shape_without_axes(b, &x->shape, &axes);
    return attr_int(op, "keepdims", 1) ? y : build_reshape(b, y, &dropped);
}

static Value *read_arg_extreme(Builder *b, Op *op) {
    Value *x = op->in[0];
    int axis = build_axis(b, attr_int(op, "axis", 0), x->shape.rank);
    Reducer last = op->variant == REDUCE_ARGMAX ? REDUCE_ARGMAX_LAST : REDUCE_ARGMIN_LAST;
    return build_reduce(b, attr_int(op, "select_last_index", 0) ? last : (Reducer)op->variant, x,
                        1U << axis, attr_int(op, "keepdims", 1));
}

static Value *read_cumulative(Builder *b, Op *op) {
    Value *x = op->in[0];
    Axes axes = axes_from(b, op->in[1], x->shape.rank, 0);
    if (!build_expect(b, axes.count == 1, "it needs one axis"))
        return b->nothing;
    Shape rows = shape_around_axis(b, &x->shape, axes.at[0]);
    Value *y = build_cumulate(b, op->variant, build_reshape(b, x, &rows), 1,
                              attr_int(op, "exclusive", 0), attr_int(op, "reverse", 0));
    return build_reshape(b, y, &x->shape);
}

static void log_add_step(Builder *b, Dim counter, Value *const *total, Value **results,
                         void *rows) {
    Value *row = build_at(b, rows, 0, counter);
    Expr high = expr_max(value_load(row), value_load(*total)),
         low = expr_min(value_load(row), value_load(*total));
    Expr sum = expr_add(high, expr_unary(EXPR_LOG1P, expr_unary(EXPR_EXP, expr_sub(low, high))));
    results[0] = NULL;
    results[1] = results[2] =
        build_map(b, &row->shape, expr_select(expr_unary(EXPR_IS_INF, high), high, sum));
}

static Value *read_log_cum_sum_exp(Builder *b, Op *op) {
    int64_t axis = attr_int(op, "axis", 0);
    Value *rows = build_move_axis(b, build_widened(b, op->in[0]), axis, 0), *outputs[2];
    Shape shape = shape_splice(b, &rows->shape, 0, 1, NULL);
    Value *nothing_yet = build_filled(b, &shape, rows->dtype, -INFINITY);
    build_loop(b, &(LoopSpec){size_along(b, rows, 0), NULL, &nothing_yet, 1, 1, log_add_step, rows},
               outputs);
    return build_cast(b, build_move_axis(b, build_reshape(b, outputs[1], &rows->shape), 0, axis),
                      op->in[0]->dtype);
}

/* The peak's own 1 stays out of the sum, where it would swamp a small remainder. */
static Value *log_softmax(Builder *b, Value *x, int64_t axis) {
    unsigned mask = 1U << build_axis(b, axis, x->shape.rank);
    Value *y = build_widened(b, x);
    y = build_binary(b, EXPR_SUB, y, build_reduce(b, REDUCE_MAX, y, mask, true));
    Expr shifted = value_load(y), is_peak = expr_with(EXPR_EQ, shifted, 0);
    Value *peaks = build_map(b, &y->shape, expr_cast(is_peak, y->dtype));
    Value *others =
        build_map(b, &y->shape, expr_select(is_peak, shifted, expr_unary(EXPR_EXP, shifted)));
    Value *ties = build_with(b, EXPR_SUB, build_reduce(b, REDUCE_SUM, peaks, mask, true), 1);
    Value *excess =
        build_binary(b, EXPR_ADD, ties, build_reduce(b, REDUCE_SUM, others, mask, true));
    return build_binary(b, EXPR_SUB, y, build_unary(b, EXPR_LOG1P, excess));
}

static Value *hardmax(Builder *b, Value *x, int64_t axis) {
    int at = build_axis(b, axis, x->shape.rank);
    Value *best = build_reduce(b, REDUCE_ARGMAX, x, 1U << at, true);
    return build_map(b, &x->shape, expr_eq(value_load(best), shape_axes(&x->shape).at[at]));
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before opset 13, these worked on all the axes from `axis` on together. */
static Value *read_softmax(Builder *b, Op *op) {
    static Value *(*const ALONG[])(Builder *, Value *, int64_t) = {build_softmax, log_softmax,
                                                                   hardmax};
    Value *x = op->in[0];
    int axis = build_axis(b, attr_int(op, "axis", op->version < 13 ? 1 : -1), x->shape.rank);
    if (op->version >= 13 || axis == x->shape.rank - 1)
        return build_cast(b, ALONG[op->variant](b, x, axis), x->dtype);
    Value *y = ALONG[op->variant](b, build_flatten(b, x, axis), 1);
    return build_cast(b, build_reshape(b, y, &x->shape), x->dtype);
}

static Value *likelihood_loss(Builder *b, Op *op, Value *logs) {
    enum { LOSS_MEAN, LOSS_SUM, LOSS_NONE };
    Value *labels = build_unsqueeze(b, build_cast(b, op->in[1], DTYPE_I64), 1);
    Expr ignored = expr_number(b->interner, DTYPE_BOOL, 0);
    if (attr_find(op, "ignore_index", ATTRIBUTE(INT), NULL))
        ignored = expr_eq(value_load(labels), build_dim(b, attr_int(op, "ignore_index", 0)));
    const Shape *shape = &labels->shape;
    Value *classes = build_map(b, shape, expr_select(ignored, build_dim(b, 0), value_load(labels)));
    Expr zero = expr_number(b->interner, logs->dtype, 0);
    Expr weight = op->in[2] ? build_load_as(b, build_gather(b, op->in[2], classes, 0), shape)
                            : expr_like(zero, 1);
    Expr picked = value_load(build_gather_elements(b, logs, classes, 1));
    Value *losses = build_map(
        b, shape, expr_select(ignored, zero, expr_mul(expr_unary(EXPR_NEG, picked), weight)));
    int reduction = attr_choice(op, "reduction", "mean", "sum", "none");
    if (reduction == LOSS_NONE)
        return build_squeeze(b, losses, 1);
    unsigned all = (1U << shape->rank) - 1;
    Value *sum = build_reduce(b, REDUCE_SUM, losses, all, false);
    Value *weights = build_map(b, shape, expr_select(ignored, zero, weight));
    return reduction == LOSS_SUM
               ? sum
               : build_binary(b, EXPR_DIV, sum, build_reduce(b, REDUCE_SUM, weights, all, false));
}

static Value *read_likelihood_loss(Builder *b, Op *op) {
    return build_cast(b, likelihood_loss(b, op, build_widened(b, op->in[0])), op->in[0]->dtype);
}

static Value *read_cross_entropy(Builder *b, Op *op) {
    Value *logs = log_softmax(b, op->in[0], 1);
    op->out[1] = build_cast(b, logs, op->in[0]->dtype);
    return build_cast(b, likelihood_loss(b, op, logs), op->in[0]->dtype);
}

const OpRow REDUCTION_OPS[] = {
    {"ReduceSum", 1, read_reduce, 1, 2, REDUCE_SUM},
    {"ReduceProd", 1, read_reduce, 1, 2, REDUCE_PRODUCT},
    {"ReduceMin", 1, read_reduce, 1, 2, REDUCE_MIN},
    {"ReduceMax", 1, read_reduce, 1, 2, REDUCE_MAX},
    {"ReduceMean", 1, read_reduce, 1, 2, MEAN},
    {"ReduceL1", 1, read_reduce, 1, 2, L1},
    {"ReduceL2", 1, read_reduce, 1, 2, L2},
    {"ReduceSumSquare", 1, read_reduce, 1, 2, SUM_SQUARE},
    {"ReduceLogSum", 1, read_reduce, 1, 2, LOG_SUM},
    {"ReduceLogSumExp", 1, read_reduce, 1, 2, LOG_SUM_EXP},
    {"ArgMin", 1, read_arg_extreme, 1, 1, REDUCE_ARGMIN},
    {"ArgMax", 1, read_arg_extreme, 1, 1, REDUCE_ARGMAX},
    {"CumSum", 11, read_cumulative, 2, 2, REDUCE_SUM},
    {"CumProd", 26, read_cumulative, 2, 2, REDUCE_PRODUCT},
    {"LogCumSumExp", 29, read_log_cum_sum_exp, 1, 1, 0},
    {"Softmax", 1, read_softmax, 1, 1, SOFTMAX},
    {"LogSoftmax", 1, read_softmax, 1, 1, LOG_SOFTMAX},
    {"Hardmax", 1, read_softmax, 1, 1, HARDMAX},
    {"NegativeLogLikelihoodLoss", 12, read_likelihood_loss, 2, 3, 0},
    {"SoftmaxCrossEntropyLoss", 12, read_cross_entropy, 2, 3, 0},
    {0},
};
