#include "compiler/readers/lowering/normalize.h"

unsigned axes_from_on(const Value *x, int first) {
    return ((1U << x->shape.rank) - 1) >> first << first;
}

Value *build_mean_square(Builder *b, Value *x, unsigned axes) {
    return build_mean(b, build_binary(b, EXPR_MUL, x, x), axes, true);
}

Value *build_centred(Builder *b, Value *x, unsigned axes) {
    return build_binary(b, EXPR_SUB, x, build_mean(b, x, axes, true));
}

static Value *deviation(Builder *b, Value *variance, double epsilon) {
    return build_unary(b, EXPR_SQRT, build_with(b, EXPR_ADD, variance, epsilon));
}

Value *build_root_mean_square(Builder *b, Value *x, unsigned axes, double epsilon) {
    return deviation(b, build_mean_square(b, x, axes), epsilon);
}

Value *build_scale_channels(Builder *b, Value *x, Value *scale, Value *bias) {
    int rank = x->shape.rank, axis = MIN(1, rank - 1);
    Expr factor = build_load_as(b, build_along(b, scale, axis, rank), &x->shape);
    x = build_map(b, &x->shape, expr_mul(value_load(x), factor));
    Expr shift = build_load_as(b, build_along(b, bias, axis, rank), &x->shape);
    return build_map(b, &x->shape, expr_add(value_load(x), shift));
}

Value *build_batch_norm(Builder *b, Value *x, Value *scale, Value *bias, Value *mean,
                        Value *variance, double epsilon) {
    scale = build_binary(b, EXPR_DIV, scale, deviation(b, build_widened(b, variance), epsilon));
    bias = build_binary(b, EXPR_SUB, bias, build_binary(b, EXPR_MUL, mean, scale));
    return build_scale_channels(b, x, scale, bias);
}

Value *build_normalized_groups(Builder *b, Value *x, Dim groups, double epsilon) {
    if (!expect_rank(b, x, 2, MAX_RANK, "the input"))
        return b->nothing;
    Shape grouped = *SHAPE(x->shape.dims[0], groups, expr_floor_div(x->shape.dims[1], groups),
                           shape_product(b->interner, &x->shape, 2, x->shape.rank));
    return build_layer_norm(b, build_reshape(b, x, &grouped), NULL, NULL, 2, epsilon);
}
