/* Normalisations, in at least f32. */
#include "compiler/readers/lowering/normalize.h"
#include "compiler/readers/torch/operator.h"

#include <float.h>

/* A variant: the operator also gives the statistics that its backward pass needs. */
enum { NATIVE = 1 };

static Value *or_constant(const AtenCall *c, int i, const Value *x, double otherwise) {
    return arg_given(c, i) ? build_cast(c->b, arg_tensor(c, i), x->dtype)
                           : build_scalar(c->b, x->dtype, otherwise);
}

static Value *wide_input(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    build_expect(c->b, dtype_is_float(x->dtype), "a normalisation needs floats");
    return build_widened(c->b, x);
}

static Value *narrowed(const AtenCall *c, Value *y) {
    return build_cast(c->b, y, arg_tensor(c, 0)->dtype);
}

/* y, then the mean and the reciprocal deviation of x in this shape, or else with their axes kept.
 */
static Aten with_statistics(const AtenCall *c, Value *y, Value *x, unsigned axes,
                            const Shape *shape, double epsilon) {
    Builder *b = c->b;
    if (c->op->variant != NATIVE)
        return result(c, narrowed(c, y));
    Value *spread = build_root_mean_square(b, build_centred(b, x, axes), axes, epsilon);
    Value *all[] = {y, build_mean(b, x, axes, true), build_reciprocal(b, spread)};
    for (int i = 0; i < 3; i++)
        all[i] = narrowed(c, i && shape ? build_reshape(b, all[i], shape) : all[i]);
    return results(c, all, 3);
}

/* Every form starts with the input, the weight and the bias. */
static Aten from_running_statistics(const AtenCall *c, double epsilon) {
    Builder *b = c->b;
    Value *x = wide_input(c);
    Value *y = build_batch_norm(b, x, or_constant(c, 1, x, 1), or_constant(c, 2, x, 0),
                                arg_tensor(c, 3), arg_tensor(c, 4), epsilon);
    if (c->op->variant != NATIVE)
        return result(c, narrowed(c, y));
    Value *empty = narrowed(c, build_filled(b, SHAPE(build_dim(b, 0)), x->dtype, 0));
    return results(c, (Value *[]){narrowed(c, y), empty, empty}, 3);
}

static Aten from_batch_statistics(const AtenCall *c, double epsilon) {
    Builder *b = c->b;
    Value *x = wide_input(c);
    unsigned axes = axes_from_on(x, 0) & ~2U;
    Value *y = NULL;
    if (x->shape.rank > 2 && expr_is(x->shape.dims[0], 1)) { /* a decomposed instance norm */
        y = build_layer_norm(b, x, NULL, NULL, 2, epsilon);
    } else {
        y = build_centred(b, x, axes);
        y = build_binary(b, EXPR_DIV, y, build_root_mean_square(b, y, axes, epsilon));
    }
    y = build_scale_channels(b, y, or_constant(c, 1, x, 1), or_constant(c, 2, x, 0));
    return with_statistics(c, y, x, axes, SHAPE(size_along(b, x, 1)), epsilon);
}

static Aten batch_norm(const AtenCall *c) {
    if (!arg_flag(c, 5))
        return from_running_statistics(c, arg_real(c, 7));
    if (arg_given(c, 3))
        return refuse(c, "updating running statistics, as before a call of eval(),");
    return from_batch_statistics(c, arg_real(c, 7));
}

static Aten batch_norm_no_training(const AtenCall *c) {
    return from_running_statistics(c, arg_real(c, 6));
}

static Aten batch_norm_no_stats(const AtenCall *c) {
    return from_batch_statistics(c, arg_real(c, 5));
}

static Aten instance_norm(const AtenCall *c) {
    if (!arg_flag(c, 5) || arg_given(c, 3))
        return batch_norm(c);
    Value *x = wide_input(c), *y = build_layer_norm(c->b, x, NULL, NULL, 2, arg_real(c, 7));
    return result(c, narrowed(c, build_scale_channels(c->b, y, or_constant(c, 1, x, 1),
                                                      or_constant(c, 2, x, 0))));
}

static Aten group_norm(const AtenCall *c) {
    Builder *b = c->b;
    bool native = c->op->variant == NATIVE;
    Value *x = wide_input(c);
    Dim groups = arg_dim(c, native ? 6 : 1);
    double epsilon = arg_real(c, native ? 7 : 4);
    Value *grouped = build_normalized_groups(b, x, groups, epsilon);
    Value *y =
        build_scale_channels(b, build_reshape(b, grouped, &x->shape),
                             or_constant(c, 2 - native, x, 1), or_constant(c, 3 - native, x, 0));
    return with_statistics(c, y, build_reshape(b, x, &grouped->shape), ~0U << 2,
                           SHAPE(size_along(b, x, 0), groups), epsilon);
}

static int first_normalized_axis(const AtenCall *c, const Value *x) {
    Shape normalized = arg_shape(c, 1);
    int first = build_axis(c->b, -normalized.rank, x->shape.rank);
    for (int i = 0; !c->b->error && i < normalized.rank; i++)
        build_same_dim(c->b, x->shape.dims[first + i], normalized.dims[i], "the normalised sizes");
    return first;
}

static Aten layer_norm(const AtenCall *c) {
    Value *x = wide_input(c);
    int axis = first_normalized_axis(c, x);
    Value *y =
        build_layer_norm(c->b, x, arg_optional(c, 2), arg_optional(c, 3), axis, arg_real(c, 4));
    return with_statistics(c, y, x, axes_from_on(x, axis), NULL, arg_real(c, 4));
}

static Aten rms_norm(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = wide_input(c);
    double least = x->dtype == DTYPE_F64 ? DBL_EPSILON : FLT_EPSILON;
    unsigned axes = axes_from_on(x, first_normalized_axis(c, x));
    Value *spread = build_root_mean_square(b, x, axes, arg_given(c, 3) ? arg_real(c, 3) : least);
    Value *y =
        build_binary(b, EXPR_MUL, build_binary(b, EXPR_DIV, x, spread), or_constant(c, 2, x, 1));
    return c->op->variant == NATIVE
               ? results(c, (Value *[]){narrowed(c, y), build_reciprocal(b, spread)}, 2)
               : result(c, narrowed(c, y));
}

static Aten weight_norm(const AtenCall *c) {
    Builder *b = c->b;
    Value *v = wide_input(c);
    unsigned axes = arg_int(c, 2) == -1 ? ~0U : ~(1U << arg_axis(c, 2, v));
    Value *squares = build_reduce(b, REDUCE_SUM, build_binary(b, EXPR_MUL, v, v), axes, true);
    Value *norm = build_unary(b, EXPR_SQRT, squares);
    Value *y = narrowed(
        c, build_binary(b, EXPR_MUL, v, build_binary(b, EXPR_DIV, arg_tensor(c, 1), norm)));
    return c->op->variant == NATIVE ? results(c, (Value *[]){y, norm}, 2) : result(c, y);
}

#define RUNNING "input weight bias running_mean:tn running_var"

const AtenOperator ATEN_NORMALIZATION[] = {
    {"batch_norm", RUNNING " training momentum eps cudnn_enabled", batch_norm, 0, 0},
    {"native_batch_norm _native_batch_norm_legit", RUNNING " training momentum eps", batch_norm,
     NATIVE, 0},
    {"_native_batch_norm_legit", "input weight bias training momentum eps", batch_norm_no_stats,
     NATIVE, 0},
    {"_native_batch_norm_legit_no_training", RUNNING " momentum eps", batch_norm_no_training,
     NATIVE, 0},
    {"instance_norm", RUNNING " use_input_stats momentum eps cudnn_enabled", instance_norm, 0, 0},
    {"group_norm", "input num_groups weight=None bias=None eps=1e-5 cudnn_enabled=True", group_norm,
     0, 0},
    {"native_group_norm", "input weight bias N C HxW group eps", group_norm, NATIVE, 0},
    {"layer_norm", "input normalized_shape weight=None bias=None eps=1e-5 cudnn_enable=True",
     layer_norm, 0, 0},
    {"native_layer_norm", "input normalized_shape weight bias eps", layer_norm, NATIVE, 0},
    {"rms_norm", "input normalized_shape weight=None eps=None", rms_norm, 0, 0},
    {"_fused_rms_norm", "input normalized_shape weight eps", rms_norm, NATIVE, 0},
    {"_weight_norm", "v g dim=0", weight_norm, 0, 0},
    {"_weight_norm_interface", "v g dim=0", weight_norm, NATIVE, 0},
    {0},
};
