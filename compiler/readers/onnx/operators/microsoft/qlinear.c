/* Operators on 8-bit tensors: dequantise, the real operator, quantise. */
#include "compiler/readers/lowering/formulas.h"
#include "compiler/readers/lowering/normalize.h"
#include "compiler/readers/lowering/quantize.h"
#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

/* A tensor, its scale and its zero point are inputs in a row. */
enum { TRIPLE = 3 };

static Quantized quantized_input(Op *op, int first) {
    return (Quantized){required_input(op, first), required_input(op, first + 1),
                       optional_input(op, first + 2)};
}

static Value *real_input(Op *op, int first) {
    return build_real(op->b, quantized_input(op, first));
}

/* By the scale at this input and the zero point after it. Without that, it is stored as `like`. */
static Value *stored_result(Op *op, Value *y, int scale, const Value *like) {
    Builder *b = op->b;
    Value *zero_point = optional_input(op, scale + 1);
    zero_point = zero_point ? zero_point : build_scalar(b, like->dtype, 0);
    return build_quantize(b, y,
                          (Quantization){build_reshape(b, required_input(op, scale), &(Shape){0}),
                                         build_reshape(b, zero_point, &(Shape){0})});
}

static Value *unary_result(Op *op, Value *y) {
    return stored_result(op, y, TRIPLE, op->in[0]);
}

static Value *read_binary(Builder *b, Op *op) {
    Value *x = real_input(op, 0), *y = real_input(op, TRIPLE);
    return stored_result(op, build_binary(b, op->variant, x, y), 2 * TRIPLE, op->in[0]);
}

static Value *read_sigmoid(Builder *b, Op *op) {
    return unary_result(op, build_activation(b, ACT_SIGMOID, real_input(op, 0)));
}

static Value *read_leaky_relu(Builder *b, Op *op) {
    Value *x = real_input(op, 0);
    Expr y = formula_leaky_relu(value_load(x), attr_float(op, "alpha", 0.01F), 0);
    return unary_result(op, build_map(b, &x->shape, y));
}

/* Before opset 13, softmax runs over all the axes from the given one on. */
static Value *read_softmax(Builder *b, Op *op) {
    Value *x = real_input(op, 0);
    int axis = build_axis(b, attr_int(op, "axis", -1), x->shape.rank);
    if (attr_positive(op, "opset", 0) >= 13)
        return unary_result(op, build_softmax(b, x, axis));
    Value *y = build_softmax(b, build_flatten(b, x, axis), -1);
    return unary_result(op, build_reshape(b, y, &x->shape));
}

static Value *read_where(Builder *b, Op *op) {
    Value *yes = real_input(op, 1), *no = real_input(op, 1 + TRIPLE);
    return stored_result(op, build_where(b, op->in[0], yes, no), 1 + 2 * TRIPLE, op->in[1]);
}

/* Each part is requantised on its own, which its layer can then take in. */
static Value *read_concat(Builder *b, Op *op) {
    enum { FIRST = 2 };
    int count = (op->inputs - FIRST) / TRIPLE;
    build_expect(b, attr_find(op, "axis", ATTRIBUTE(INT), NULL), "the attribute axis is missing");
    if (!build_expect(b, count > 0 && op->inputs == FIRST + count * TRIPLE,
                      "each tensor needs a scale and a zero point"))
        return b->nothing;
    g_autofree Value **parts = g_new(Value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = stored_result(op, real_input(op, FIRST + i * TRIPLE), 0, op->in[FIRST]);
    return build_concat(b, parts, count, attr_int(op, "axis", 0));
}

static int channel_axis(Op *op) {
    return attr_int(op, "channels_last", 0) ? -1 : 1;
}

static Value *read_average_pool(Builder *b, Op *op) {
    Value *x = build_move_axis(b, real_input(op, 0), channel_axis(op), 1);
    Value *y = read_plain(op, WINDOW_OPS, op->variant ? "GlobalAveragePool" : "AveragePool", x);
    return build_move_axis(b, unary_result(op, y), 1, channel_axis(op));
}

static Value *read_reduce_mean(Builder *b, Op *op) {
    Value *x = real_input(op, 0);
    Axes axes = axes_from(b, attr_numbers(op, "axes"), x->shape.rank, 0);
    unsigned mask = 0;
    axes_are_static(&axes, &mask);
    mask = mask ? mask : axes_from_on(x, 0);
    return unary_result(op, build_mean(b, x, mask, attr_int(op, "keepdims", 1)));
}

static Value *read_conv(Builder *b, Op *op) {
    Value *in[FIXED_OPERANDS] = {build_move_axis(b, op->in[0], channel_axis(op), 1)};
    for (int i = 1; i < FIXED_OPERANDS; i++)
        in[i] = op->in[i];
    Value *y = read_plain_of(op, QUANTIZED_OPS, "QLinearConv", in);
    return build_move_axis(b, y, 1, channel_axis(op));
}

/* The bias is in the units of the sums. Without a scale for it, the result is real. */
static Value *read_gemm(Builder *b, Op *op) {
    enum { IN_BIAS = 2 * TRIPLE, IN_Y_SCALE };
    Quantized x = quantized_input(op, 0), w = quantized_input(op, TRIPLE);
    expect_rank(b, x.stored, 2, 2, "A");
    expect_rank(b, w.stored, 2, 2, "B");
    x.stored = build_move_axis(b, x.stored, attr_int(op, "transA", 0) != 0, 0);
    w.stored = build_move_axis(b, w.stored, attr_int(op, "transB", 0) != 0, 0);
    Value *sums = read_plain(op, QUANTIZED_OPS, "MatMulInteger", x.stored, w.stored, x.zero_point,
                             w.zero_point);
    Value *scale = build_with(b, EXPR_MUL, build_binary(b, EXPR_MUL, x.scale, w.scale),
                              attr_float(op, "alpha", 1));
    Value *y = build_cast(b, build_plus(b, sums, op->in[IN_BIAS]), DTYPE_F32);
    y = build_map(b, &y->shape, expr_mul(value_load(y), build_load_as(b, scale, &y->shape)));
    return op->in[IN_Y_SCALE] ? stored_result(op, y, IN_Y_SCALE, x.stored) : y;
}

static Value *read_matmul_to_float(Builder *b, Op *op) {
    enum { IN_X, IN_W, IN_X_SCALE, IN_W_SCALE, IN_X_ZERO, IN_W_ZERO, IN_BIAS };
    Value **in = op->in;
    Value *y = build_real_product(op, (Quantized){in[IN_X], in[IN_X_SCALE], in[IN_X_ZERO]},
                                  (Quantized){in[IN_W], in[IN_W_SCALE], in[IN_W_ZERO]});
    return build_cast(b, build_plus(b, y, in[IN_BIAS]), in[IN_X_SCALE]->dtype);
}

static Value *read_dynamic_matmul(Builder *b, Op *op) {
    enum { IN_W = 1, IN_BIAS = IN_W + TRIPLE };
    Value *x = build_widened(b, op->in[0]);
    Quantization q = build_fitted_quantization(b, x);
    Value *y = build_real_product(op, (Quantized){build_quantize(b, x, q), q.scale, q.zero_point},
                                  quantized_input(op, IN_W));
    return build_cast(b, build_plus(b, y, op->in[IN_BIAS]), op->in[0]->dtype);
}

static Value *read_as_standard(G_GNUC_UNUSED Builder *b, Op *op) {
    return read_plain_of(op, QUANTIZED_OPS, op->node->op_type, op->in);
}

const OpRow QLINEAR_OPS[] = {
    {"com.microsoft.QuantizeLinear", 1, read_as_standard, 2, 3, 0},
    {"com.microsoft.DequantizeLinear", 1, read_as_standard, 2, 3, 0},
    {"com.microsoft.QLinearAdd", 1, read_binary, 2, 8, EXPR_ADD},
    {"com.microsoft.QLinearMul", 1, read_binary, 2, 8, EXPR_MUL},
    {"com.microsoft.QLinearSigmoid", 1, read_sigmoid, 2, 5, 0},
    {"com.microsoft.QLinearLeakyRelu", 1, read_leaky_relu, 2, 5, 0},
    {"com.microsoft.QLinearSoftmax", 1, read_softmax, 2, 5, 0},
    {"com.microsoft.QLinearWhere", 1, read_where, 9, 9, 0},
    {"com.microsoft.QLinearConcat", 1, read_concat, 5, VARIADIC, 0},
    {"com.microsoft.QLinearAveragePool", 1, read_average_pool, 2, 5, false},
    {"com.microsoft.QLinearGlobalAveragePool", 1, read_average_pool, 2, 5, true},
    {"com.microsoft.QLinearReduceMean", 1, read_reduce_mean, 2, 5, 0},
    {"com.microsoft.QLinearConv", 1, read_conv, 8, 9, 0},
    {"com.microsoft.QGemm", 1, read_gemm, 2, 9, 0},
    {"com.microsoft.MatMulIntegerToFloat", 1, read_matmul_to_float, 4, 7, 0},
    {"com.microsoft.DynamicQuantizeMatMul", 1, read_dynamic_matmul, 3, 5, 0},
    {0},
};
