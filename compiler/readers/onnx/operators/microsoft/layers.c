/* Products and convolutions joined with their transposes, biases and activations. */
#include "compiler/readers/onnx/operators/activations.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

#include <string.h>

static Value *read_bias_gelu(Builder *b, Op *op) {
    Value *y = build_activation(b, op->variant, build_plus(b, op->in[0], op->in[1]));
    return build_cast(b, y, op->in[0]->dtype);
}

static Value *read_quick_gelu(Builder *b, Op *op) {
    Value *x = build_widened(b, op->in[0]);
    Expr y = formula_swish(value_load(x), attr_float(op, "alpha", 1.702F), 0);
    return build_cast(b, build_map(b, &x->shape, y), op->in[0]->dtype);
}

/* The second half of each row gates the first. */
static Value *read_split_gelu(Builder *b, Op *op) {
    Value *x = build_plus(b, op->in[0], op->in[1]);
    Dim width = size_along(b, x, -1), half = expr_with(EXPR_FLOOR_DIV, width, 2);
    build_require(b, expr_eq(dim_affine(half, 2, 0), width), "the last size must be even");
    Value *gate = build_activation(b, ACT_GELU, build_narrow(b, x, -1, half, half));
    Value *y = build_binary(b, EXPR_MUL, build_narrow(b, x, -1, build_dim(b, 0), half), gate);
    return build_cast(b, y, op->in[0]->dtype);
}

static Value *read_bias_add(Builder *b, Op *op) {
    Value *y = build_plus(b, build_plus(b, op->in[0], op->in[1]), op->in[2]);
    return build_cast(b, y, op->in[0]->dtype);
}

static Value *read_gemm_gelu(Builder *b, Op *op) {
    Value *y = build_matmul(b, build_widened(b, op->in[0]), build_widened(b, op->in[1]));
    y = build_activation(b, ACT_GELU_TANH, build_plus(b, y, op->in[2]));
    return build_cast(b, y, op->in[0]->dtype);
}

/* A transposed batch is [rows,batch...,columns]. A vector has nothing to transpose. */
static Value *factor(Op *op, int input, const char *transposed, const char *batch_transposed) {
    Value *x = build_widened(op->b, op->in[input]);
    if (attr_int(op, batch_transposed, 0) &&
        expect_rank(op->b, x, 3, MAX_RANK, "an input whose batch is transposed"))
        x = build_move_axis(op->b, x, 0, -2);
    return attr_int(op, transposed, 0) && x->shape.rank > 1 ? build_move_axis(op->b, x, -1, -2) : x;
}

static Value *read_fused_matmul(Builder *b, Op *op) {
    Value *x = factor(op, 0, "transA", "transBatchA"), *w = factor(op, 1, "transB", "transBatchB");
    Value *y = build_with(b, EXPR_MUL, build_matmul(b, x, w), attr_float(op, "alpha", 1));
    return build_cast(b, y, op->in[0]->dtype);
}

static Expr formula_clip(Expr x, double low, double high) {
    return expr_clamp(x, expr_like(x, low), expr_like(x, high));
}

/* The function that the node names; without one, the identity. */
static const NamedActivation *attr_activation(Op *op) {
    static const NamedActivation NONE = {"", {formula_affine, 1, 0}, {0}};
    static const NamedActivation CLIP = {"Clip", {formula_clip, 0, 0}, {"min", "max"}};
    const char *name = attr_text(op, "activation", "");
    if (g_str_equal(name, CLIP.name))
        return &CLIP;
    const NamedActivation *named = activation_named(name, strlen(name));
    if (*name && !named)
        build_fail(op->b, HONE_UNSUPPORTED, "the activation '%s' is not supported", name);
    return named ? named : &NONE;
}

static Value *activated(Op *op, Value *x, GateFunction f) {
    Value *y = build_map(op->b, &x->shape, f.apply(value_load(x), f.alpha, f.beta));
    return build_cast(op->b, y, op->in[0]->dtype);
}

static Value *read_fused_gemm(Builder *b, Op *op) {
    const NamedActivation *named = attr_activation(op);
    GateFunction f = named->function;
    double *parameters[] = {&f.alpha, &f.beta};
    for (int i = 0; i < 2 && named->parameters[i]; i++) {
        g_autofree char *name = g_strconcat("activation_", named->parameters[i], NULL);
        *parameters[i] = attr_float(op, name, (float)*parameters[i]);
    }
    Value *x = build_widened(b, op->in[0]);
    return activated(op, read_plain(op, LINEAR_OPS, "Gemm", x, op->in[1], op->in[2]), f);
}

static Value *read_fused_conv(Builder *b, Op *op) {
    const NamedActivation *named = attr_activation(op);
    const AttributeProto *given = attr_find(op, "activation_params", ATTRIBUTE(FLOATS), NULL);
    size_t wanted = !!named->parameters[0] + !!named->parameters[1];
    size_t count = given ? given->n_floats : 0;
    build_expect(b, count == wanted, "activation_params must have %zu entries", wanted);
    GateFunction f = named->function;
    f.alpha = count > 0 ? given->floats[0] : f.alpha;
    f.beta = count > 1 ? given->floats[1] : f.beta;
    Value *y = convolve(b, op, build_widened(b, op->in[0]), build_widened(b, op->in[1]),
                        op->in[2] ? build_widened(b, op->in[2]) : NULL);
    return activated(op, build_plus(b, y, op->in[3]), f);
}

/* The weights have their channels last too. */
static Value *read_nhwc_conv(Builder *b, Op *op) {
    Value *x = build_move_axis(b, op->in[0], -1, 1), *w = build_move_axis(b, op->in[1], -1, 1);
    return build_move_axis(b, convolve(b, op, x, w, op->in[2]), 1, -1);
}

static Value *read_nhwc_max_pool(Builder *b, Op *op) {
    Value *x = build_move_axis(b, op->in[0], -1, 1);
    return build_move_axis(b, read_plain(op, WINDOW_OPS, "MaxPool", x), 1, -1);
}

const OpRow FUSED_LAYER_OPS[] = {
    {"com.microsoft.BiasGelu", 1, read_bias_gelu, 2, 2, ACT_GELU},
    {"com.microsoft.FastGelu", 1, read_bias_gelu, 1, 2, ACT_GELU_TANH},
    {"com.microsoft.QuickGelu", 1, read_quick_gelu, 1, 1, 0},
    {"com.microsoft.BiasSplitGelu", 1, read_split_gelu, 2, 2, 0},
    {"com.microsoft.BiasAdd", 1, read_bias_add, 3, 3, 0},
    {"com.microsoft.GemmFastGelu", 1, read_gemm_gelu, 2, 3, 0},
    {"com.microsoft.FusedMatMul", 1, read_fused_matmul, 2, 2, 0},
    {"com.microsoft.TransposeMatMul", 1, read_fused_matmul, 2, 2, 0},
    {"com.microsoft.FusedGemm", 1, read_fused_gemm, 2, 3, 0},
    {"com.microsoft.FusedConv", 1, read_fused_conv, 2, 4, 0},
    {"com.microsoft.NhwcConv", 1, read_nhwc_conv, 2, 3, 0},
    {"com.microsoft.NhwcMaxPool", 1, read_nhwc_max_pool, 1, 1, 0},
    {0},
};
