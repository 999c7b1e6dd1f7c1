#include "ir/dim.h"

bool dim_is_static(Dim dim, int64_t *size) {
    if (!dim || dim->op != EXPR_CONST)
        return false;
    if (size)
        *size = dim->constant.integer;
    return true;
}

Dim dim_affine(Dim dim, int64_t factor, int64_t offset) {
    if (!dim)
        return NULL;
    return expr_add(expr_mul(dim, expr_int(dim->interner, factor)),
                    expr_int(dim->interner, offset));
}

Dim dim_ceil_div(Dim dim, Dim divisor) {
    if (divisor && divisor->low > 0 && divisor->high <= MAX_DIM)
        return expr_floor_div(expr_add(dim, dim_affine(divisor, 1, -1)), divisor);
    return dim_affine(expr_floor_div(dim_affine(dim, -1, 0), divisor), -1, 0);
}

static Expr symbol_to_constant(Expr x, void *symbols) {
    return x->op == EXPR_SYMBOL ? expr_int(x->interner, ((const int64_t *)symbols)[x->number]) : x;
}

int64_t dim_evaluate(Dim dim, const int64_t *symbols) {
    if (dim->op != EXPR_CONST)
        dim = expr_rewrite(dim, symbol_to_constant, (void *)symbols);
    return dim->constant.integer;
}

Dim dim_translate(Interner *interner, Dim dim, const Dim *symbols) {
    if (dim->op == EXPR_CONST)
        return expr_const(interner, dim->dtype, dim->constant);
    if (dim->op == EXPR_SYMBOL)
        return symbols[dim->number];
    Expr args[3] = {0};
    for (int i = 0; i < dim->count; i++)
        args[i] = dim_translate(interner, dim->args[i], symbols);
    return dim->op == EXPR_CAST ? expr_cast(args[0], dim->dtype)
           : dim->count == 1    ? expr_unary(dim->op, args[0])
           : dim->count == 2    ? expr_binary(dim->op, args[0], args[1])
                                : expr_select(args[0], args[1], args[2]);
}

Shape shape_static(Interner *interner, int rank, const int64_t *sizes) {
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < MIN(rank, MAX_RANK); axis++)
        shape.dims[axis] = expr_int(interner, sizes[axis]);
    return shape;
}

bool shape_equal(const Shape *a, const Shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dims[axis] == b->dims[axis];
    return equal;
}

bool shape_is_static(const Shape *shape, int64_t *sizes) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (!dim_is_static(shape->dims[axis], sizes ? &sizes[axis] : NULL))
            return false;
    return true;
}

Dim shape_product(Interner *interner, const Shape *shape, int first, int end) {
    Dim product = expr_int(interner, 1);
    for (int axis = first; axis < end; axis++)
        product = expr_mul(product, shape->dims[axis]);
    return product;
}

Index shape_axes(const Shape *shape) {
    Index index = {0};
    for (int axis = 0; axis < MIN(shape->rank, MAX_RANK); axis++)
        index.at[axis] = expr_axis(axis, shape->dims[axis]);
    return index;
}

Expr shape_offset(Interner *interner, const Shape *shape, const Expr *index) {
    Expr offset = expr_int(interner, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        offset = expr_add(expr_mul(offset, shape->dims[axis]), index[axis]);
    return offset;
}

Index shape_unravel(const Shape *shape, Expr offset) {
    Index index = {0};
    int first = 0;
    while (first < shape->rank - 1 && expr_is(shape->dims[first], 1))
        index.at[first++] = expr_like(offset, 0);
    for (int axis = shape->rank - 1; axis > first; axis--) {
        index.at[axis] = expr_mod(offset, shape->dims[axis]);
        offset = expr_floor_div(offset, shape->dims[axis]);
    }
    index.at[first] = offset;
    return index;
}
