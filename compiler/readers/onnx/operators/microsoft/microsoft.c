#include "compiler/readers/onnx/operators/microsoft/microsoft.h"

#include "compiler/readers/lowering/quantize.h"
#include "compiler/readers/onnx/catalogue.h"

Value *optional_input(const Op *op, int position) {
    return position < op->inputs ? op->in[position] : NULL;
}

Value *required_input(Op *op, int position) {
    Value *x = optional_input(op, position);
    return x ? x : build_fail(op->b, HONE_INPUT, "input %d is missing", position);
}

Value *read_plain_of(Op *op, const OpRow *family, const char *name, Value **inputs) {
    while (!g_str_equal(family->name, name))
        family++;
    Op plain = *op;
    plain.in = inputs;
    plain.inputs = FIXED_OPERANDS;
    plain.version = ONNX_NEWEST_OPSET;
    plain.variant = family->variant;
    return op->b->error ? op->b->nothing : family->read(op->b, &plain);
}

Value *build_plus(Builder *b, Value *x, Value *y) {
    x = build_widened(b, x);
    if (!y)
        return x;
    Expr term = build_load_as(b, build_widened(b, y), &x->shape);
    return build_map(b, &x->shape, expr_add(value_load(x), term));
}

Value *build_real_product(Op *op, Quantized x, Quantized w) {
    Builder *b = op->b;
    Value *sums = read_plain(op, QUANTIZED_OPS, "MatMulInteger", x.stored, w.stored, x.zero_point,
                             w.zero_point);
    Expr scale = expr_mul(build_load_as(b, build_widened(b, x.scale), &sums->shape),
                          build_load_as(b, build_widened(b, w.scale), &sums->shape));
    return build_map(b, &sums->shape, expr_mul(expr_cast(value_load(sums), DTYPE_F32), scale));
}

static void expect_stored(Builder *b, Quantized x) {
    build_expect(b,
                 !dtype_is_float(x.stored->dtype) &&
                     (!x.zero_point || x.zero_point->dtype == x.stored->dtype),
                 "a quantised tensor and its zero point must be integers of one type");
}

Value *build_real(Builder *b, Quantized x) {
    expect_stored(b, x);
    Value *zero_point = x.zero_point ? x.zero_point : build_scalar(b, x.stored->dtype, 0);
    return build_dequantize(b, x.stored,
                            (Quantization){build_reshape(b, x.scale, &(Shape){0}),
                                           build_reshape(b, zero_point, &(Shape){0})});
}
