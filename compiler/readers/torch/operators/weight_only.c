/* Layers whose weights alone are quantised: torchao's, and PyTorch's own. */
#include "compiler/readers/torch/operator.h"

/* A subclass is read as a list of names and tensors. */
static Aten inner_tensor(const AtenCall *c) {
    const Aten *items = c->at[0].items;
    for (int i = 0; i + 1 < c->at[0].count; i += 2)
        if (items[i].kind == ATEN_STRING && g_str_equal(items[i].text, c->at[1].text))
            return items[i + 1];
    return refuse(c, "a part of a tensor subclass that is no plain tensor");
}

/* Reads a scale or a zero point, of which each block has one, in a Map of x's shape. */
static Expr per_block(Builder *b, Value *parameter, const Value *x, const Shape *block) {
    Shape blocks = x->shape;
    Index i = shape_axes(&x->shape);
    for (int axis = 0; axis < blocks.rank; axis++) {
        Dim size = x->shape.dims[axis];
        require_between(b, block->dims[axis], 1, MAX_DIM, "a block's size must be positive");
        blocks.dims[axis] = expr_floor_div(size, block->dims[axis]);
        build_require(b, expr_eq(expr_mul(blocks.dims[axis], block->dims[axis]), size),
                      "the blocks do not divide the tensor");
        i.at[axis] = expr_floor_div(i.at[axis], block->dims[axis]);
    }
    parameter = build_reshape(b, parameter, &blocks);
    return b->error ? value_load(b->nothing) : expr_load(parameter, i.at);
}

static Aten dequantize_affine(const AtenCall *c) {
    enum { INPUT, BLOCK, SCALE, ZERO_POINT, OUTPUT_DTYPE = 7 };
    Builder *b = c->b;
    Value *x = arg_tensor(c, INPUT);
    Shape block = arg_shape(c, BLOCK);
    if (!build_expect(b, block.rank == x->shape.rank, "block_size needs a size for each axis"))
        return (Aten){0};
    DType dtype = arg_dtype(c, OUTPUT_DTYPE, DTYPE_F32), wide = working_type(dtype);
    Expr steps = expr_cast(value_load(x), wide);
    if (arg_given(c, ZERO_POINT))
        steps =
            expr_sub(steps, expr_cast(per_block(b, arg_tensor(c, ZERO_POINT), x, &block), wide));
    Expr scale = expr_cast(per_block(b, arg_tensor(c, SCALE), x, &block), wide);
    return result(c, build_map(b, &x->shape, expr_cast(expr_mul(steps, scale), dtype)));
}

static Aten int8_product(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0), *scales = build_along(b, build_widened(b, arg_tensor(c, 2)), 0, 2);
    Value *w = build_binary(b, EXPR_MUL, build_cast(b, arg_tensor(c, 1), DTYPE_F32), scales);
    return result(c, build_cast(b, build_dense(b, build_widened(b, x), w), x->dtype));
}

/* Its packed parameters are a list of the dequantised table alone. */
static Aten embedding(const AtenCall *c) {
    if (c->at[0].count != 1 || arg_flag(c, 2))
        return refuse(c, "a pruned embedding, or one whose weights are not packed");
    return ATEN(c->b, "aten::embedding", c->at[0].items[0], c->at[1]);
}

static Aten prepack_embedding(const AtenCall *c) {
    return aten_list(c->b, c->at, 1);
}

const AtenOperator ATEN_WEIGHT_ONLY[] = {
    {"export::access_subclass_inner_tensor", "src_subclass_tensor:l attr:s", inner_tensor, 0, 0},
    {"torchao::dequantize_affine",
     "input:t block_size scale:t zero_point:tn input_dtype quant_min=None quant_max=None "
     "output_dtype=None",
     dequantize_affine, 0, 0},
    {"_weight_int8pack_mm", "self:t mat2:t scales:t", int8_product, 0, 0},
    {"quantized::embedding_bag_prepack", "weight:t", prepack_embedding, 0, 0},
    {"quantized::embedding_byte", "weight:l indices:t pruned_weights=False", embedding, 0, 0},
    {0},
};
