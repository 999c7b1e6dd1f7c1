/* Operators that only TorchScript files have: its questions about tensors, and the fused
 * transformer layers that tracing records under torch.no_grad(). */
#include "compiler/readers/torch/operator.h"

#include <math.h>

/* Tracing holds a size as a tensor, where the model had a Python number. */
static Aten number_to_tensor(const AtenCall *c) {
    Aten y = result(c, build_map(c->b, &(Shape){0}, arg_number(c, 0)));
    y.tensor->wrapped = true;
    return y;
}

static Aten length(const AtenCall *c) {
    return aten_number(c->b, size_along(c->b, arg_tensor(c, 0), 0));
}

static Aten shape_as_tensor(const AtenCall *c) {
    const Shape *shape = &arg_tensor(c, 0)->shape;
    return result(c, build_from_dims(c->b, shape->dims, shape->rank));
}

static Aten type_number(const AtenCall *c) {
    return aten_int(c->b, aten_scalar_type_number(arg_tensor(c, 0)->dtype));
}

static Aten is_floating_point(const AtenCall *c) {
    return aten_bool(c->b, dtype_is_float(arg_tensor(c, 0)->dtype));
}

static Aten is_quantized(const AtenCall *c) {
    return aten_bool(c->b, c->at[0].tensor->quantization.scale);
}

static Aten device(const AtenCall *c) {
    return aten_string(c->b, "cpu");
}

static Aten fixed_answer(const AtenCall *c) {
    return aten_bool(c->b, c->op->variant);
}

/* A loop over range(start, end, step) is saved as one over range(length). */
static Aten range_length(const AtenCall *c) {
    Dim span = expr_sub(arg_dim(c, 1), arg_dim(c, 0));
    int64_t step = arg_int(c, 2);
    build_expect(c->b, step != 0, "a range has the step 0");
    Dim rounded_down = expr_floor_div(expr_unary(EXPR_NEG, span), build_dim(c->b, step));
    return aten_number(c->b, expr_with(EXPR_MAX, expr_unary(EXPR_NEG, rounded_down), 0));
}

static Aten range_item(const AtenCall *c) {
    return aten_number(c->b, expr_add(arg_dim(c, 1), expr_mul(arg_dim(c, 0), arg_dim(c, 2))));
}

typedef struct {
    Aten inputs[3]; /* queries, keys and values, each [batch,length,width] */
    Dim heads;
    const Aten *weights;  /* the three projections' weight and bias, and then the output's */
    Aten mask;            /* true, or not 0, where a key is hidden */
    bool mask_is_padding; /* then it is [batch,length] */
} Attention;

/* [batch,heads,length,width / heads] */
static Value *projected(Builder *b, const Attention *a, int which) {
    Dim width = size_along(b, aten_read(b, a->inputs[which]), -1);
    Aten part[2];
    for (int i = 0; i < 2; i++)
        part[i] = aten_tensor(
            b, build_narrow(b, aten_read(b, a->weights[i]), 0, dim_affine(width, which, 0), width));
    Value *y = aten_read(b, ATEN(b, "aten::linear", a->inputs[which], part[0], part[1]));
    y = build_reshape(b, y, SHAPE(size_along(b, y, 0), size_along(b, y, 1), a->heads, NULL));
    return build_move_axis(b, y, 2, 1);
}

static Value *visible_keys(Builder *b, const Attention *a) {
    Value *visible = build_with(b, EXPR_EQ, aten_read(b, a->mask), 0);
    return a->mask_is_padding ? build_unsqueeze(b, build_unsqueeze(b, visible, 1), 1) : visible;
}

static Value *attention_weights(Builder *b, Value *queries, Value *keys, Value *visible) {
    Value *x = build_matmul(b, queries, build_move_axis(b, keys, -1, -2));
    Expr depth = expr_unary(EXPR_SQRT, expr_cast(size_along(b, queries, -1), x->dtype));
    x = build_binary(b, EXPR_DIV, x, build_map(b, &(Shape){0}, depth));
    x = visible ? build_where(b, visible, x, build_scalar(b, x->dtype, -INFINITY)) : x;
    return build_softmax(b, x, -1);
}

/* `weights`, unless NULL, gets each head's. */
static Aten attend(Builder *b, const Attention *a, Value **weights) {
    Value *queries = projected(b, a, 0), *keys = projected(b, a, 1), *values = projected(b, a, 2);
    Value *visible = a->mask.kind ? visible_keys(b, a) : NULL;
    if (weights)
        *weights = attention_weights(b, queries, keys, visible);
    Aten y =
        ATEN(b, "aten::scaled_dot_product_attention", aten_tensor(b, queries), aten_tensor(b, keys),
             aten_tensor(b, values), visible ? aten_tensor(b, visible) : (Aten){0});
    Value *joined = build_reshape(b, build_move_axis(b, aten_read(b, y), 1, 2),
                                  &aten_read(b, a->inputs[0])->shape);
    return ATEN(b, "aten::linear", aten_tensor(b, joined), a->weights[2], a->weights[3]);
}

static bool is_padding_mask(const AtenCall *c, int mask_type) {
    return arg_given(c, mask_type) && arg_int(c, mask_type) == 1;
}

static Aten multi_head_attention(const AtenCall *c) {
    enum { HEADS = 4, WEIGHTS, MASK = WEIGHTS + 4, NEED_WEIGHTS, AVERAGE, MASK_TYPE };
    Attention a = {{c->at[0], c->at[1], c->at[2]},
                   arg_dim(c, HEADS),
                   &c->at[WEIGHTS],
                   c->at[MASK],
                   is_padding_mask(c, MASK_TYPE)};
    Value *both[2] = {0};
    both[0] = aten_read(c->b, attend(c->b, &a, arg_flag(c, NEED_WEIGHTS) ? &both[1] : NULL));
    if (both[1] && arg_flag(c, AVERAGE))
        both[1] = build_mean(c->b, both[1], 1U << 1, false);
    return results(c, both, 2);
}

/* An encoder layer's arguments. Each of its two blocks has a norm, as a weight and a bias. */
enum {
    HEADS = 2,
    WEIGHTS,
    GELU = WEIGHTS + 4,
    NORM_FIRST,
    EPSILON,
    NORMS,
    FEED_FORWARD = NORMS + 4,
    MASK = FEED_FORWARD + 4,
    MASK_TYPE
};

static Aten self_attention(const AtenCall *c, Aten x) {
    Attention a = {
        {x, x, x}, arg_dim(c, HEADS), &c->at[WEIGHTS], c->at[MASK], is_padding_mask(c, MASK_TYPE)};
    return attend(c->b, &a, NULL);
}

static Aten feed_forward(const AtenCall *c, Aten x) {
    const Aten *weights = &c->at[FEED_FORWARD];
    x = ATEN(c->b, "aten::linear", x, weights[0], weights[1]);
    x = ATEN(c->b, arg_flag(c, GELU) ? "aten::gelu" : "aten::relu", x);
    return ATEN(c->b, "aten::linear", x, weights[2], weights[3]);
}

static Aten normalised(const AtenCall *c, Aten x, int block) {
    return result(c,
                  build_layer_norm(c->b, aten_read(c->b, x), arg_tensor(c, NORMS + 2 * block),
                                   arg_tensor(c, NORMS + 2 * block + 1), -1, arg_real(c, EPSILON)));
}

static Aten encoder_layer(const AtenCall *c) {
    Aten x = c->at[0];
    bool first = arg_flag(c, NORM_FIRST);
    for (int block = 0; block < 2; block++) {
        Aten y = (block ? feed_forward : self_attention)(c, first ? normalised(c, x, block) : x);
        x = ATEN(c->b, "aten::add", x, y);
        x = first ? x : normalised(c, x, block);
    }
    return x;
}

#define PROJECTIONS " qkv_weight qkv_bias proj_weight proj_bias "

const AtenOperator ATEN_SCRIPT[] = {
    {"prim::NumToTensor", "a:ifb", number_to_tensor, 0, 0},
    {"len", "t:t", length, 0, TAKES_QUANTIZED},
    {"_shape_as_tensor", "self", shape_as_tensor, 0, TAKES_QUANTIZED},
    {"prim::dtype", "a", type_number, 0, 0},
    {"is_floating_point", "self", is_floating_point, 0, TAKES_QUANTIZED},
    {"prim::is_quantized", "a:t", is_quantized, 0, TAKES_QUANTIZED},
    {"prim::device", "a", device, 0, TAKES_QUANTIZED},
    {"prim::is_cpu", "a", fixed_answer, true, TAKES_QUANTIZED},
    {"prim::is_cuda prim::is_nested prim::is_sparse prim::requires_grad is_complex", "a",
     fixed_answer, false, TAKES_QUANTIZED},
    {"is_grad_enabled is_autocast_enabled is_autocast_cpu_enabled", "", fixed_answer, false, 0},
    {"__range_length", "lo hi step", range_length, 0, 0},
    {"__derive_index", "index start step", range_item, 0, 0},
    {"_native_multi_head_attention",
     "query key value embed_dim num_head" PROJECTIONS
     "mask=None need_weights=True average_attn_weights=True mask_type=None",
     multi_head_attention, 0, 0},
    {"_transformer_encoder_layer_fwd",
     "src embed_dim num_heads" PROJECTIONS
     "use_gelu norm_first eps norm_weight_1 norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 "
     "ffn_bias_1 ffn_weight_2 ffn_bias_2 mask=None mask_type=None",
     encoder_layer, 0, 0},
    {0},
};
