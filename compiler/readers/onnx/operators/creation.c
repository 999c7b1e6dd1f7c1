/* Operators that make a tensor from attributes, sizes or a few numbers. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/onnx/operator.h"

static Value *read_constant(Builder *b, Op *op) {
    static const char *const PLAIN[] = {"value_int", "value_ints", "value_float", "value_floats"};
    Value *y = attr_tensor(op, "value");
    for (size_t i = 0; i < G_N_ELEMENTS(PLAIN) && !y; i++)
        y = attr_numbers(op, PLAIN[i]);
    const AttributeProto *sparse = attr_find(op, "sparse_value", ATTRIBUTE(SPARSE_TENSOR), NULL);
    if (sparse && sparse->sparse_tensor)
        y = build_sparse_proto(b, op->files, sparse->sparse_tensor);
    return y ? y : build_fail(b, HONE_UNSUPPORTED, "its value is missing or is a string");
}

static Value *read_constant_of_shape(Builder *b, Op *op) {
    Expr fill = scalar_or(op, attr_tensor(op, "value"), expr_number(b->interner, DTYPE_F32, 0));
    Shape shape = build_to_shape(b, op->in[0]);
    return build_map(b, &shape, fill);
}

static Value *read_shape(Builder *b, Op *op) {
    const Shape *shape = &op->in[0]->shape;
    int64_t ends[] = {attr_int(op, "start", 0), attr_int(op, "end", shape->rank)};
    for (int i = 0; i < 2; i++)
        ends[i] = ends[i] < 0 ? MAX(ends[i] + shape->rank, 0) : MIN(ends[i], shape->rank);
    return build_from_dims(b, shape->dims + ends[0], MAX(ends[1] - ends[0], 0));
}

static Value *read_size(Builder *b, Op *op) {
    return build_map(b, &(Shape){0}, value_count(op->in[0]));
}

static Value *read_range(Builder *b, Op *op) {
    attr_ignore(op, "stash_type");
    DType dtype = op->in[0]->dtype;
    bool real = dtype_is_float(dtype);
    Expr given[3];
    for (int i = 0; i < 3; i++)
        given[i] = real ? expr_cast(scalar_or(op, op->in[i], NULL), working_type(dtype))
                        : scalar_dim(op, op->in[i]);
    return build_range(b, given[0], given[1], given[2], dtype);
}

static Value *read_eye_like(Builder *b, Op *op) {
    Value *x = op->in[0];
    expect_rank(b, x, 2, 2, "the input");
    Index i = shape_axes(&x->shape);
    Expr on = expr_eq(expr_sub(i.at[1], i.at[0]), build_dim(b, attr_int(op, "k", 0)));
    return build_map(b, &x->shape, expr_cast(on, attr_dtype(op, "dtype", x->dtype)));
}

static Value *read_one_hot(Builder *b, Op *op) {
    Value *indices = op->in[0], *values = build_reshape(b, op->in[2], SHAPE(build_dim(b, 2)));
    Dim depth = scalar_dim(op, op->in[1]);
    int axis = build_axis(b, attr_int(op, "axis", -1), indices->shape.rank + 1);
    indices = build_unsqueeze(b, build_cast(b, indices, DTYPE_I64), axis);
    Shape shape = indices->shape;
    shape.dims[axis] = depth;
    Expr index = value_load(indices), at = expr_axis(axis, depth);
    Expr hot = expr_or(expr_eq(index, at), expr_eq(index, expr_sub(at, depth)));
    return build_map(b, &shape,
                     expr_select(hot, build_element(b, values, 1), build_element(b, values, 0)));
}

const OpRow CREATION_OPS[] = {
    {"Constant", 1, read_constant, 0, 0, 0},
    {"ConstantOfShape", 9, read_constant_of_shape, 1, 1, 0},
    {"Shape", 1, read_shape, 1, 1, 0},
    {"Size", 1, read_size, 1, 1, 0},
    {"Range", 11, read_range, 3, 3, 0},
    {"EyeLike", 9, read_eye_like, 1, 1, 0},
    {"OneHot", 9, read_one_hot, 3, 3, 0},
    {0},
};
