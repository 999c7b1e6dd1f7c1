/* Normalisations. All work in at least f32, whatever their stash_type asks for. */
#include "compiler/readers/lowering/normalize.h"
#include "compiler/readers/onnx/operator.h"

static const float USUAL_EPSILON = 1e-5F;

static double read_epsilon(Op *op) {
    attr_ignore(op, "stash_type");
    return attr_float(op, "epsilon", USUAL_EPSILON);
}

/* In training, a statistic of the batch replaces the running one, which it also updates. */
static Value *train_statistic(Builder *b, Op *op, int output, Value *measured, double momentum) {
    Value *running = op->in[2 + output];
    measured = build_reshape(b, measured, &running->shape);
    Value *updated = build_binary(b, EXPR_ADD, build_with(b, EXPR_MUL, running, momentum),
                                  build_with(b, EXPR_MUL, measured, 1 - momentum));
    op->out[output] = build_cast(b, updated, running->dtype);
    return measured;
}

static Value *read_batch_norm(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]), *mean = op->in[3], *variance = op->in[4];
    double momentum = attr_float(op, "momentum", 0.9F);
    if (!attr_int(op, "spatial", 1))
        x = build_flatten(b, x, 1);
    if (attr_int(op, "training_mode", 0)) {
        unsigned axes = axes_from_on(x, 0) & ~2U;
        mean = train_statistic(b, op, 1, build_mean(b, x, axes, true), momentum);
        variance = train_statistic(b, op, 2, build_mean_square(b, build_centred(b, x, axes), axes),
                                   momentum);
    }
    x = build_batch_norm(b, x, op->in[1], op->in[2], mean, variance, read_epsilon(op));
    return build_cast(b, build_reshape(b, x, &op->in[0]->shape), op->in[0]->dtype);
}

static bool is_filled_with(const Value *x, double number) {
    bool filled = x->data != NULL;
    for (int64_t i = 0; filled && i < value_count(x)->low; i++)
        filled = dtype_load(x->dtype, x->data, i) == number;
    return filled;
}

/* PyTorch spells a group norm as this between two reshapes, with ones and zeros. Without those, the
 * second reshape undoes the first, and the layout pass sees the image. */
static Value *read_instance_norm(Builder *b, Op *op) {
    Value *y = build_layer_norm(b, build_widened(b, op->in[0]), NULL, NULL, 2, read_epsilon(op));
    Value *scaled = build_scale_channels(b, y, op->in[1], op->in[2]);
    bool plain = !b->error && is_filled_with(op->in[1], 1) && is_filled_with(op->in[2], 0);
    return build_cast(b, plain ? y : scaled, op->in[0]->dtype);
}

/* Before opset 21, the scale and bias had one entry for each group. */
static Value *read_group_norm(Builder *b, Op *op) {
    Value *x = op->in[0];
    Dim groups = build_dim(b, attr_positive(op, "num_groups", 0));
    Value *y = build_normalized_groups(b, build_widened(b, x), groups, read_epsilon(op));
    y = build_scale_channels(b, op->version < 21 ? y : build_reshape(b, y, &x->shape), op->in[1],
                             op->in[2]);
    return build_cast(b, build_reshape(b, y, &x->shape), x->dtype);
}

static Value *read_layer_norm(Builder *b, Op *op) {
    int axis = build_axis(b, attr_int(op, "axis", -1), op->in[0]->shape.rank);
    double epsilon = read_epsilon(op);
    if (wants_output(op, 1) || wants_output(op, 2)) {
        Value *x = build_widened(b, op->in[0]);
        unsigned axes = axes_from_on(x, axis);
        DType stash = attr_dtype(op, "stash_type", DTYPE_F32);
        Value *spread = build_root_mean_square(b, build_centred(b, x, axes), axes, epsilon);
        op->out[1] = build_cast(b, build_mean(b, x, axes, true), stash);
        op->out[2] = build_cast(b, build_reciprocal(b, spread), stash);
    }
    return build_layer_norm(b, op->in[0], op->in[1], op->in[2], axis, epsilon);
}

static Value *read_rms_norm(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]);
    unsigned axes = axes_from_on(x, build_axis(b, attr_int(op, "axis", -1), x->shape.rank));
    Value *y = build_binary(b, EXPR_DIV, x, build_root_mean_square(b, x, axes, read_epsilon(op)));
    return build_cast(b, build_binary(b, EXPR_MUL, y, op->in[1]), op->in[1]->dtype);
}

static Value *read_mean_variance_norm(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]), *listed = attr_numbers(op, "axes");
    if (!listed)
        listed = build_from_dims(b, (Dim[]){build_dim(b, 0), build_dim(b, 2), build_dim(b, 3)}, 3);
    Axes axes = axes_from(b, listed, x->shape.rank, 0);
    unsigned mask;
    axes_are_static(&axes, &mask);
    mask = mask ? mask : axes_from_on(x, 0);
    x = build_centred(b, x, mask);
    Value *spread = build_with(b, EXPR_ADD, build_root_mean_square(b, x, mask, 0),
                               attr_float(op, "epsilon", 1e-9F));
    return build_cast(b, build_binary(b, EXPR_DIV, x, spread), op->in[0]->dtype);
}

/* The norm is summed in f64, where the squares of narrower types cannot overflow. */
static Value *read_lp_norm(Builder *b, Op *op) {
    Value *x = build_cast(b, op->in[0], DTYPE_F64);
    unsigned axis = 1U << build_axis(b, attr_int(op, "axis", -1), x->shape.rank);
    int64_t p = attr_int(op, "p", 2);
    build_expect(b, p == 1 || p == 2, "p must be 1 or 2");
    Value *terms = p == 1 ? build_unary(b, EXPR_ABS, x) : build_binary(b, EXPR_MUL, x, x);
    Value *sum = build_reduce(b, REDUCE_SUM, terms, axis, true);
    Expr norm = value_load(p == 1 ? sum : build_unary(b, EXPR_SQRT, sum));
    Expr y = expr_select(expr_with(EXPR_EQ, norm, 0), norm, expr_div(value_load(x), norm));
    return build_map(b, &x->shape, expr_cast(y, op->in[0]->dtype));
}

static Value *read_lrn(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]);
    if (!expect_rank(b, x, 2, MAX_RANK, "the input"))
        return b->nothing;
    int64_t size = attr_positive(op, "size", 0);
    Shape domain = *SHAPE(build_dim(b, size));
    Index i = shape_axes(&x->shape);
    i.at[1] =
        expr_add(i.at[1], dim_affine(domain_axes(&x->shape, &domain).at[0], 1, -((size - 1) / 2)));
    Expr near = expr_load_or(x, i.at, expr_number(b->interner, x->dtype, 0));
    Expr base = expr_with(EXPR_MUL, expr_total(b->interner, x->dtype),
                          attr_float(op, "alpha", 1e-4F) / size);
    Expr divisor = expr_with(EXPR_POW, expr_with(EXPR_ADD, base, attr_float(op, "bias", 1)),
                             attr_float(op, "beta", 0.75F));
    return build_reduction(b, &x->shape, &domain, REDUCE_SUM, expr_mul(near, near),
                           expr_cast(expr_div(value_load(x), divisor), op->in[0]->dtype));
}

const OpRow NORMALIZATION_OPS[] = {
    {"BatchNormalization", 7, read_batch_norm, 5, 5, 0},
    {"InstanceNormalization", 6, read_instance_norm, 3, 3, 0},
    {"GroupNormalization", 18, read_group_norm, 3, 3, 0},
    {"LayerNormalization", 1, read_layer_norm, 2, 3, 0},
    {"RMSNormalization", 23, read_rms_norm, 2, 2, 0},
    {"MeanVarianceNormalization", 9, read_mean_variance_norm, 1, 1, 0},
    {"LpNormalization", 1, read_lp_norm, 1, 1, 0},
    {"LRN", 1, read_lrn, 1, 1, 0},
    {0},
};
