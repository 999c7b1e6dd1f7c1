#include "compiler/readers/onnx/operators/activations.h"

#include "compiler/readers/onnx/operator.h"

#include <string.h>

static const NamedActivation ACTIVATIONS[] = {
    {"Affine", {formula_affine, 1, 0}, {"alpha", "beta"}},
    {"Celu", {formula_celu, 1, 0}, {"alpha"}},
    {"Elu", {formula_elu, 1, 0}, {"alpha"}},
    {"HardSigmoid", {formula_hard_sigmoid, 0.2, 0.5}, {"alpha", "beta"}},
    {"HardSwish", {formula_hard_swish, 0, 0}, {0}},
    {"LeakyRelu", {formula_leaky_relu, 0.01, 0}, {"alpha"}},
    {"Mish", {formula_mish, 0, 0}, {0}},
    {"Relu", {formula_relu, 0, 0}, {0}},
    {"ScaledTanh", {formula_scaled_tanh, 1, 1}, {"alpha", "beta"}},
    {"Selu",
     {formula_selu, 1.67326319217681884765625, 1.05070102214813232421875},
     {"alpha", "gamma"}},
    {"Shrink", {formula_shrink, 0.5, 0}, {"lambd", "bias"}},
    {"Sigmoid", {formula_sigmoid, 0, 0}, {0}},
    {"Softplus", {formula_softplus, 0, 0}, {0}},
    {"Softsign", {formula_softsign, 0, 0}, {0}},
    {"Swish", {formula_swish, 1, 0}, {"alpha"}},
    {"Tanh", {formula_hyperbolic_tangent, 0, 0}, {0}},
    {"ThresholdedRelu", {formula_thresholded_relu, 1, 0}, {"alpha"}},
};

const NamedActivation *activation_named(const char *name, size_t length) {
    for (size_t i = 0; i < G_N_ELEMENTS(ACTIVATIONS); i++)
        if (strlen(ACTIVATIONS[i].name) == length &&
            g_ascii_strncasecmp(ACTIVATIONS[i].name, name, length) == 0)
            return &ACTIVATIONS[i];
    return NULL;
}

static Expr operand(const Op *op) {
    return expr_cast(value_load(op->in[0]), working_type(op->in[0]->dtype));
}

/* A gated unit has a second input, which multiplies the activation. */
static Value *finish(Builder *b, Op *op, Expr y) {
    Value *x = op->in[0];
    if (op->in[1]) {
        expect_shape(b, op->in[1], &x->shape, "the second input");
        y = expr_mul(y, build_load_as(b, op->in[1], &x->shape));
    }
    return build_map(b, &x->shape, expr_cast(y, x->dtype));
}

static Value *read_named(Builder *b, Op *op) {
    const NamedActivation *named = activation_named(op->node->op_type, strlen(op->node->op_type));
    GateFunction f = named->function;
    if (named->parameters[0])
        f.alpha = attr_float(op, named->parameters[0], f.alpha);
    if (named->parameters[1])
        f.beta = attr_float(op, named->parameters[1], f.beta);
    bool fractional = named->parameters[0] && !dtype_is_float(op->in[0]->dtype);
    return finish(
        b, op,
        f.apply(fractional ? expr_cast(operand(op), DTYPE_F64) : operand(op), f.alpha, f.beta));
}

static Value *read_gelu(Builder *b, Op *op) {
    Activation gelu = attr_choice(op, "approximate", "none", "tanh") ? ACT_GELU_TANH : ACT_GELU;
    return finish(b, op, expr_activation(gelu, operand(op)));
}

static Value *read_swiglu(Builder *b, Op *op) {
    return finish(b, op, formula_swish(operand(op), attr_float(op, "alpha", 1), 0));
}

static Value *read_prelu(Builder *b, Op *op) {
    Value *x = op->in[0];
    Expr scaled = expr_mul(value_load(x), build_load_as(b, op->in[1], &x->shape));
    return build_map(b, &x->shape, expr_if_negative(value_load(x), scaled));
}

const OpRow ACTIVATION_OPS[] = {
    {"Celu", 12, read_named, 1, 1, 0},
    {"Elu", 6, read_named, 1, 1, 0},
    {"HardSigmoid", 6, read_named, 1, 1, 0},
    {"HardSwish", 14, read_named, 1, 1, 0},
    {"LeakyRelu", 6, read_named, 1, 1, 0},
    {"Mish", 18, read_named, 1, 1, 0},
    {"Relu", 6, read_named, 1, 1, 0},
    {"Selu", 6, read_named, 1, 1, 0},
    {"Shrink", 9, read_named, 1, 1, 0},
    {"Sigmoid", 6, read_named, 1, 1, 0},
    {"Softplus", 1, read_named, 1, 1, 0},
    {"Softsign", 1, read_named, 1, 1, 0},
    {"Swish", 24, read_named, 1, 1, 0},
    {"Tanh", 6, read_named, 1, 1, 0},
    {"ThresholdedRelu", 10, read_named, 1, 1, 0},
    {"Gelu", 20, read_gelu, 1, 1, 0},
    {"com.microsoft.Gelu", 1, read_gelu, 1, 1, 0},
    {"GeGLU", 29, read_gelu, 2, 2, 0},
    {"SwiGLU", 28, read_swiglu, 2, 2, 0},
    {"PRelu", 7, read_prelu, 2, 2, 0},
    {0},
};
