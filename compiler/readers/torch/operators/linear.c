/* Matrix products. */
#include "compiler/readers/lowering/einsum.h"
#include "compiler/readers/torch/operator.h"

static Aten linear(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0), *w = build_widened(b, arg_tensor(c, 1));
    Value *wide = build_widened(b, x);
    Value *y = w->shape.rank == 1 ? build_matmul(b, wide, w) : build_dense(b, wide, w);
    if (arg_given(c, 2))
        y = build_binary(b, EXPR_ADD, y, arg_tensor(c, 2));
    return result(c, build_cast(b, y, x->dtype));
}

static Aten matmul(const AtenCall *c) {
    return result(c, build_matmul(c->b, arg_tensor(c, 0), arg_tensor(c, 1)));
}

static Value *scaled(const AtenCall *c, Value *x, int factor) {
    return expr_is(arg_number(c, factor), 1)
               ? x
               : build_binary(c->b, EXPR_MUL, x, aten_operand(c->b, c->at[factor], x->dtype));
}

/* With a beta of 0, not even a NaN in the first argument counts. */
static Aten add_product(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 1);
    Value *y =
        scaled(c, build_matmul(b, build_widened(b, x), build_widened(b, arg_tensor(c, 2))), 4);
    if (!expr_is(arg_number(c, 3), 0))
        y = build_binary(b, EXPR_ADD, y, scaled(c, build_widened(b, arg_tensor(c, 0)), 3));
    return result(c, build_cast(b, y, x->dtype));
}

static Aten outer(const AtenCall *c) {
    return ATEN(c->b, "aten::mul", result(c, build_unsqueeze(c->b, arg_tensor(c, 0), 1)), c->at[1]);
}

static Aten einsum(const AtenCall *c) {
    int count;
    Value **operands = arg_tensors(c, 1, &count);
    for (int i = 0; i < MAX(count, 1); i++)
        if (!operands[i] ||
            !(dtype_is_float(operands[i]->dtype) || operands[i]->dtype == DTYPE_I64))
            return refuse(c, "einsum of anything but floats and i64");
    return strided_result(c,
                          c->b->error ? NULL : build_einsum(c->b, c->at[0].text, operands, count));
}

static Aten bilinear(const AtenCall *c) {
    Value *operands[] = {arg_tensor(c, 0), arg_tensor(c, 2), arg_tensor(c, 1)};
    Value *y = build_einsum(c->b, "...i,oij,...j->...o", operands, 3);
    return result(c, arg_given(c, 3) ? build_binary(c->b, EXPR_ADD, y, arg_tensor(c, 3)) : y);
}

const AtenOperator ATEN_LINEAR[] = {
    {"linear", "input weight bias=None", linear, 0, 0},
    {"matmul linalg_matmul mm bmm mv dot", "self other", matmul, 0, 0},
    {"addmm baddbmm addmv", "self mat1 mat2 beta:tifb=1 alpha=1", add_product, 0, 0},
    {"outer ger", "self vec2", outer, 0, 0},
    {"einsum", "equation:s tensors path=None", einsum, 0, 0},
    {"bilinear", "input1 input2 weight bias=None", bilinear, 0, 0},
    {0},
};
