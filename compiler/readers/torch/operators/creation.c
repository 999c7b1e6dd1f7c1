/* New tensors, copies and conversions. Devices and layouts make no difference here. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/torch/operator.h"

enum { GIVEN = -1 }; /* as a variant: the fill is an argument */

static Aten filled(const AtenCall *c, const Shape *shape, int fill, DType dtype, int format) {
    Aten number = c->op->variant == GIVEN ? c->at[fill] : aten_int(c->b, c->op->variant);
    Expr element = build_load_as(c->b, aten_operand(c->b, number, dtype), shape);
    return aten_in_format(c, build_map(c->b, shape, element), format);
}

static Aten full(const AtenCall *c) {
    bool given = c->op->variant == GIVEN;
    Shape shape = arg_shape(c, 0);
    DType dtype = arg_dtype(c, 1 + given, given ? aten_result_type(c->at + 1, 1) : DTYPE_F32);
    return filled(c, &shape, 1, dtype, 5 + given);
}

static Aten full_like(const AtenCall *c) {
    bool given = c->op->variant == GIVEN;
    Value *x = arg_tensor(c, 0);
    return filled(c, &x->shape, 1, arg_dtype(c, 1 + given, x->dtype), 5 + given);
}

static Aten new_full(const AtenCall *c) {
    bool given = c->op->variant == GIVEN;
    Shape shape = arg_shape(c, 1);
    return filled(c, &shape, 2, arg_dtype(c, 2 + given, arg_tensor(c, 0)->dtype), 6 + given);
}

static Aten empty_strided(const AtenCall *c) {
    Shape shape = arg_shape(c, 0);
    return strided_result(c, build_filled(c->b, &shape, arg_dtype(c, 2, DTYPE_F32), 0));
}

static Aten fill(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return filled(c, &x->shape, 1, x->dtype, 3);
}

/* A number or a tensor in a type. The variant is its default, or none to take the number's. */
static Aten as_type(const AtenCall *c) {
    DType dtype = c->op->variant ? (DType)c->op->variant : aten_result_type(c->at, 1);
    return result(c, aten_operand(c->b, c->at[0], arg_dtype(c, 1, dtype)));
}

/* The variant is the number of bounds and steps given. */
static Aten arange(const AtenCall *c) {
    Builder *b = c->b;
    int given = c->op->variant;
    Expr bounds[] = {build_dim(b, 0), NULL, build_dim(b, 1)};
    bool real = false;
    for (int i = 0; i < given; i++) {
        bounds[given == 1 ? 1 : i] = arg_number(c, i);
        real |= dtype_is_float(arg_number(c, i)->dtype);
    }
    DType dtype = arg_dtype(c, given, real ? DTYPE_F32 : DTYPE_I64);
    if (real && !dtype_is_float(dtype))
        for (int i = 0; i < 3; i++)
            build_require(b, expr_eq(expr_cast(bounds[i], DTYPE_I64), bounds[i]),
                          "a range of integers needs whole bounds and steps");
    for (int i = 0; i < 3; i++)
        bounds[i] = real ? expr_cast(bounds[i], DTYPE_F64) : build_bind(b, bounds[i]);
    return result(c, build_range(b, bounds[0], bounds[1], bounds[2], dtype));
}

/* base + step * i, rounded once as by PyTorch's fused multiply-add, since truncation shows the last
 * bit: the product of each half of the step is exact. */
static Expr fused_step(Expr base, Expr step, Expr i) {
    Expr high = expr_cast(expr_cast(step, DTYPE_F32), DTYPE_F64);
    return expr_add(expr_add(base, expr_mul(high, i)), expr_mul(expr_sub(step, high), i));
}

/* The second half counts back from the end, so that both ends are exact. */
static Aten linspace(const AtenCall *c) {
    DType dtype = arg_dtype(c, 3, DTYPE_F32);
    DType real = dtype_is_float(dtype) ? working_type(dtype) : DTYPE_F64;
    Expr start = expr_cast(expr_cast(arg_number(c, 0), dtype), real);
    Expr end = expr_cast(expr_cast(arg_number(c, 1), dtype), real);
    Dim count = arg_dim(c, 2), last = dim_affine(count, 1, -1);
    Expr step = expr_div(expr_sub(end, start), expr_with(EXPR_MAX, last, 1));
    Expr i = expr_axis(0, count);
    Expr early = expr_lt(i, expr_with(EXPR_MAX, expr_with(EXPR_FLOOR_DIV, count, 2), 1));
    Expr base = expr_select(early, start, end), steps = expr_select(early, i, expr_sub(i, last));
    Expr y = dtype_is_float(dtype) ? expr_add(base, expr_mul(step, steps))
                                   : fused_step(base, step, steps);
    return result(c, build_map(c->b, SHAPE(count), expr_cast(y, dtype)));
}

static Aten eye(const AtenCall *c) {
    Shape shape = *SHAPE(arg_dim(c, 0), arg_dim(c, c->op->variant));
    Index i = shape_axes(&shape);
    DType dtype = arg_dtype(c, 1 + c->op->variant, DTYPE_F32);
    return result(c, build_map(c->b, &shape, expr_cast(expr_eq(i.at[0], i.at[1]), dtype)));
}

static Aten triangle(const AtenCall *c) {
    return result(c, build_triangle(c->b, arg_tensor(c, 0), arg_dim(c, 1), c->op->variant));
}

static Aten one_hot(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Dim classes = arg_dim(c, 1);
    if (expr_is(classes, -1))
        classes =
            dim_affine(build_bind(b, value_load(build_reduce(b, REDUCE_MAX, x, ~0U, false))), 1, 1);
    x = build_unsqueeze(b, build_bounded(b, x, classes, "a class is out of range"), -1);
    Value *hot = build_binary(b, EXPR_EQ, x, build_map(b, SHAPE(classes), expr_axis(0, classes)));
    return result(c, build_cast(b, hot, DTYPE_I64));
}

static Aten duplicate(const AtenCall *c) {
    return aten_in_format(c, arg_tensor(c, 0), 1);
}

static Value *converted(const AtenCall *c, DType dtype) {
    return dtype_is_float(dtype) ? build_conversion(c->b, aten_value(c->b, c->at[0]), dtype)
                                 : aten_operand(c->b, c->at[0], dtype);
}

static Aten to_copy(const AtenCall *c) {
    DType dtype = arg_dtype(c, 1, arg_tensor(c, 0)->dtype);
    return aten_in_format(c, converted(c, dtype), 6);
}

/* Without a change of type, `to` gives the tensor itself. */
static Aten convert(const AtenCall *c, DType dtype, int copy) {
    Value *x = arg_tensor(c, 0);
    if (c->b->error || x->dtype != dtype || c->at[0].tensor->wrapped || arg_flag(c, copy))
        return aten_in_format(c, converted(c, dtype), copy + 1);
    return arg_given(c, copy + 1) ? ATEN(c->b, "aten::contiguous", c->at[0], c->at[copy + 1])
                                  : c->at[0];
}

/* The variant is the place of `copy`, and the type is two before it unless it comes first. */
static Aten to(const AtenCall *c) {
    int copy = c->op->variant;
    return convert(c, arg_dtype(c, copy == 4 ? 2 : 1, arg_tensor(c, 0)->dtype), copy);
}

static Aten type_as(const AtenCall *c) {
    return convert(c, arg_tensor(c, 1)->dtype, 3);
}

#define OPTIONS " dtype:d=None layout=None device=None pin_memory=None"
#define FORMAT " memory_format=None"
#define MOVE " non_blocking:b=False copy:b=False" FORMAT

const AtenOperator ATEN_CREATION[] = {
    {"zeros empty", "size" OPTIONS FORMAT, full, 0, 0},
    {"ones", "size" OPTIONS, full, 1, 0},
    {"full", "size fill_value" OPTIONS, full, GIVEN, 0},
    {"zeros_like empty_like", "self" OPTIONS FORMAT, full_like, 0, 0},
    {"ones_like", "self" OPTIONS FORMAT, full_like, 1, 0},
    {"full_like", "self fill_value" OPTIONS FORMAT, full_like, GIVEN, 0},
    {"new_zeros new_empty", "self size" OPTIONS, new_full, 0, 0},
    {"new_ones", "self size" OPTIONS, new_full, 1, 0},
    {"new_full", "self size fill_value" OPTIONS, new_full, GIVEN, 0},
    {"empty_strided empty_permuted", "size stride" OPTIONS, empty_strided, 0, 0},
    {"zero", "self", fill, 0, 0},
    {"fill", "self value", fill, GIVEN, 0},
    {"copy", "self:t src non_blocking=False", fill, GIVEN, 0},
    {"scalar_tensor", "s" OPTIONS, as_type, DTYPE_F32, 0},
    {"tensor as_tensor", "t:ifb dtype=None device=None requires_grad=False", as_type, DTYPE_NONE,
     0},
    {"arange", "start end step" OPTIONS, arange, 3, 0},
    {"arange", "start end" OPTIONS, arange, 2, 0},
    {"arange", "end" OPTIONS, arange, 1, 0},
    {"linspace", "start end steps" OPTIONS, linspace, 0, 0},
    {"eye", "n m" OPTIONS, eye, 1, 0},
    {"eye", "n" OPTIONS, eye, 0, 0},
    {"tril", "self diagonal=0", triangle, false, 0},
    {"triu", "self diagonal=0", triangle, true, 0},
    {"one_hot", "self num_classes=-1", one_hot, 0, 0},
    {"clone lift_fresh_copy", "self" FORMAT, duplicate, 0, MOVES_ELEMENTS},
    {"_to_copy", "self" OPTIONS " non_blocking=False" FORMAT, to_copy, 0, 0},
    {"quantized_decomposed::convert_element_type", "input dtype", as_type, DTYPE_F32, 0},
    {"to", "self dtype:d=None" MOVE, to, 3, 0},
    {"to", "self device:sn dtype:d=None" MOVE, to, 4, 0},
    {"to", "self" OPTIONS MOVE, to, 6, 0},
    {"to type_as", "self other:t" MOVE, type_as, 0, 0},
    {0},
};
