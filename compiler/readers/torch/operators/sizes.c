/* Sizes and other numbers that are not tensors, and assertions about them. */
#include "compiler/readers/torch/operator.h"

static Aten size(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return arg_given(c, 1) ? aten_number(c->b, size_along(c->b, x, arg_int(c, 1)))
                           : aten_sizes(c->b, &x->shape);
}

static Aten count(const AtenCall *c) {
    return aten_number(c->b, value_count(arg_tensor(c, 0)));
}

static Aten rank(const AtenCall *c) {
    return aten_int(c->b, arg_tensor(c, 0)->shape.rank);
}

/* The variant is the type to give, or none to keep the kind. */
static Aten item(const AtenCall *c) {
    Expr number = arg_number(c, 0);
    return aten_number(c->b, c->op->variant ? expr_cast(number, c->op->variant) : number);
}

static Aten choose(const AtenCall *c) {
    return aten_number(c->b, expr_select(expr_cast(arg_number(c, 0), DTYPE_BOOL), arg_number(c, 1),
                                         arg_number(c, 2)));
}

static Aten require(const AtenCall *c) {
    build_require(c->b, arg_number(c, 0),
                  c->at[1].kind == ATEN_STRING ? c->at[1].text : "an assertion failed");
    return (Aten){0};
}

static Aten constrain(const AtenCall *c) {
    int64_t low = arg_given(c, 1) ? arg_int(c, 1) : c->op->variant ? 0 : INT64_MIN;
    require_between(c->b, arg_dim(c, 0), low, arg_given(c, 2) ? arg_int(c, 2) : INT64_MAX,
                    "a size is outside the range that the model was exported for");
    return (Aten){0};
}

static Aten require_type(const AtenCall *c) {
    DType dtype = arg_tensor(c, 0)->dtype;
    build_expect(c->b, arg_dtype(c, 3, dtype) == dtype, "a tensor has an unexpected type");
    return (Aten){0};
}

const AtenOperator ATEN_SIZES[] = {
    {"size sym_size", "self dim=None", size, 0, TAKES_QUANTIZED},
    {"numel sym_numel", "self", count, 0, TAKES_QUANTIZED},
    {"dim", "self", rank, 0, TAKES_QUANTIZED},
    {"item _local_scalar_dense ScalarImplicit", "self", item, DTYPE_NONE, 0},
    {"Int IntImplicit sym_int", "a", item, DTYPE_I64, 0},
    {"Float FloatImplicit sym_float", "a", item, DTYPE_F64, 0},
    {"Bool is_nonzero", "a", item, DTYPE_BOOL, 0},
    {"sym_ite", "condition yes no", choose, 0, 0},
    {"_assert_scalar _assert_async", "self assert_msg=None", require, 0, 0},
    {"sym_constrain_range", "size min=None max=None", constrain, 0, 0},
    {"sym_constrain_range_for_size", "size min=None max=None", constrain, 1, 0},
    {"_assert_tensor_metadata", "a size=None stride=None dtype=None device=None layout=None",
     require_type, 0, 0},
    {0},
};
