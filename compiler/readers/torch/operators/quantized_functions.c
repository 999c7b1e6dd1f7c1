/* The quantized:: operators that have no weights to pack. */
#include "compiler/readers/torch/operators/quantized.h"

#include <math.h>
#include <string.h>

/* "aten::add" for quantized::add_relu. */
static const char *real_name(const AtenCall *c) {
    g_autoptr(GString) name = g_string_new(c->name);
    g_string_replace(name, "quantized::", "aten::", 1);
    if (!strstr(name->str, "leaky_relu"))
        g_string_replace(name, "_relu", "", 1);
    return interner_text(c->b->interner, name->str);
}

/* None for the scale or the zero point means the first input's. */
static Aten requantized(const AtenCall *c, Aten real, int scale_at) {
    Builder *b = c->b;
    Quantization q = arg_quantization(c, 0);
    if (arg_given(c, scale_at))
        q.scale = aten_operand(b, c->at[scale_at], DTYPE_F32);
    if (arg_given(c, scale_at + 1))
        q.zero_point = aten_operand(b, c->at[scale_at + 1], q.zero_point->dtype);
    return quantized_result(c, with_fused_relu(c, aten_read(b, real)), q);
}

/* The variant is the scale's place; the arguments before it are the real operator's. */
static Aten function(const AtenCall *c) {
    Aten arguments[MAX_PARAMETERS];
    for (int i = 0; i < c->op->variant; i++)
        arguments[i] = dequantized(c->b, c->at[i]);
    Aten real = aten_call(c->b, real_name(c), arguments, NULL, c->op->variant);
    return requantized(c, real, c->op->variant);
}

/* The variant is the number of the real operator's arguments, which follow the zero point. */
static Aten exponential(const AtenCall *c) {
    Aten arguments[] = {dequantized(c->b, c->at[0]), c->at[3], c->at[4], c->at[5]};
    return requantized(c, aten_call(c->b, real_name(c), arguments, NULL, 1 + c->op->variant), 1);
}

/* The ordinary operator takes the first `variant` arguments, and knows what a quantised one gives.
 */
static Aten ordinary(const AtenCall *c) {
    return aten_call(c->b, real_name(c), c->at, NULL, c->op->variant);
}

static Aten leaky_relu(const AtenCall *c) {
    return requantized(c, ATEN(c->b, "aten::leaky_relu", dequantized(c->b, c->at[0]), c->at[1]), 3);
}

static Aten relu6(const AtenCall *c) {
    return ATEN(c->b, arg_flag(c, 1) ? "aten::relu6_" : "aten::relu6", c->at[0]);
}

static Aten batch_norm(const AtenCall *c) {
    Builder *b = c->b;
    Aten no = aten_bool(b, false);
    return requantized(c,
                       ATEN(b, "aten::batch_norm", dequantized(b, c->at[0]), c->at[1], c->at[2],
                            c->at[3], c->at[4], no, aten_float(b, 0), c->at[5], no),
                       6);
}

static Aten instance_norm(const AtenCall *c) {
    Builder *b = c->b;
    Aten x = dequantized(b, c->at[0]), channels = aten_number(b, size_along(b, aten_read(b, x), 1));
    return requantized(c, ATEN(b, "aten::group_norm", x, channels, c->at[1], c->at[2], c->at[3]),
                       4);
}

/* With a number, PyTorch works out the result's scale and zero point from the input's. */
typedef struct {
    double scale, zero_point, least, most;
} Grid;

static Grid arg_grid(const AtenCall *c, int i) {
    Builder *b = c->b;
    Quantization q = arg_quantization(c, i);
    Expr scale = build_element(b, q.scale, 0), zero_point = build_element(b, q.zero_point, 0);
    if (b->error || scale->op != EXPR_CONST || zero_point->op != EXPR_CONST) {
        refuse(c, "an input whose scale is known only at run time");
        return (Grid){1, 0, 0, 1};
    }
    return (Grid){expr_real(scale), expr_real(zero_point),
                  expr_real(expr_lowest(b->interner, zero_point->dtype)),
                  expr_real(expr_highest(b->interner, zero_point->dtype))};
}

static Aten on_grid(const AtenCall *c, int i, ExprOp op, double number, Grid grid) {
    Builder *b = c->b;
    Value *real = build_with(b, op, aten_read(b, dequantized(b, c->at[i])), number);
    Quantization q = {build_scalar(b, DTYPE_F32, grid.scale),
                      build_scalar(b, arg_tensor(c, i)->dtype, grid.zero_point)};
    return quantized_result(c, with_fused_relu(c, real), q);
}

/* Adds whole steps by moving the zero point, and widens the steps if that leaves the stored type.
 * The variant is the tensor's place. */
static Aten add_number(const AtenCall *c) {
    Grid grid = arg_grid(c, c->op->variant);
    double steps = nearbyint(arg_real(c, !c->op->variant) / grid.scale);
    double added = steps * grid.scale, moved = grid.zero_point - steps;
    grid.scale *= (fmax(grid.most, moved) - fmin(grid.least, moved)) / (grid.most - grid.least);
    grid.zero_point = CLAMP(moved, grid.least, grid.most);
    return on_grid(c, c->op->variant, EXPR_ADD, added, grid);
}

static Aten multiply_by_number(const AtenCall *c) {
    Grid grid = arg_grid(c, c->op->variant);
    double factor = arg_real(c, !c->op->variant);
    grid.scale = factor == 0 ? 1 : grid.scale * fabs(factor);
    if (factor <= 0)
        grid.zero_point = factor == 0 ? 0 : grid.most + grid.least - grid.zero_point;
    return on_grid(c, c->op->variant, EXPR_MUL, factor, grid);
}

#define AND_RELU(name) "quantized::" name " quantized::" name "_relu "
#define OUTPUT " output_scale:f output_zero_point:i"
#define ROW(names, parameters, build, variant)                                                     \
    { names, parameters, build, variant, TAKES_QUANTIZED }

const AtenOperator ATEN_QUANTIZED_FUNCTIONS[] = {
    ROW(AND_RELU("add") AND_RELU("mul") "quantized::matmul", "qa:t qb:t scale:f zero_point:i",
        function, 2),
    ROW(AND_RELU("add") AND_RELU("add_scalar"), "qa:t b", add_number, 0),
    ROW(AND_RELU("add"), "b qa:t", add_number, 1),
    ROW(AND_RELU("mul") AND_RELU("mul_scalar"), "qa:t b", multiply_by_number, 0),
    ROW(AND_RELU("mul"), "b qa:t", multiply_by_number, 1),
    ROW(AND_RELU("cat"), "qx:l dim scale:f=None zero_point:i=None", function, 2),
    ROW("quantized::relu6", "qx:t inplace=False", relu6, 0),
    ROW("quantized::leaky_relu", "qx:t negative_slope inplace" OUTPUT, leaky_relu, 0),
    ROW("quantized::hardswish quantized::sigmoid", "input:t" OUTPUT, function, 1),
    ROW("quantized::softmax", "qx:t dim" OUTPUT, function, 2),
    ROW("quantized::elu", "self:t" OUTPUT " alpha=1 scale=1 input_scale=1", exponential, 3),
    ROW("quantized::celu", "self:t" OUTPUT " alpha=1", exponential, 1),
    ROW("quantized::clamp", "qx:t min=None max=None", ordinary, 3),
    ROW("quantized::threshold", "qx:t threshold value", ordinary, 3),
    ROW("quantized::max_pool1d quantized::max_pool2d",
        "qx:t kernel_size stride padding dilation ceil_mode", ordinary, 6),
    ROW("quantized::layer_norm", "input:t normalized_shape weight bias eps" OUTPUT, function, 5),
    ROW("quantized::group_norm", "input:t num_groups weight bias eps" OUTPUT, function, 5),
    ROW("quantized::instance_norm", "input:t weight bias eps" OUTPUT, instance_norm, 0),
    ROW(AND_RELU("batch_norm") AND_RELU("batch_norm1d") AND_RELU("batch_norm2d")
            AND_RELU("batch_norm3d"),
        "qx:t weight bias mean var eps" OUTPUT, batch_norm, 0),
    {0},
};
