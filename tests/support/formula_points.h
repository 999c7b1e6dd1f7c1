/* Computes a small formula one point at a time, and aborts if a load is out of range. It is all in
 * this header so that the fuzzer can use it too. */
#pragma once

#include "ir/formula/formula.h"
#include "ir/scalar.h"

#include <stdlib.h>

typedef struct {
    const Formula *formula;
    int64_t symbols[MAX_FORMULA_SIZES], axes[MAX_AXES];
    Scalar *elements[MAX_FORMULA_STAGES], total;
    bool failed; /* a check did */
} Points;

static inline int64_t points_count(const Points *points, const Shape *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= dim_evaluate(shape->dims[axis], points->symbols);
    return count;
}

static inline Scalar points_value(Points *points, Expr x);

static inline Scalar points_load(Points *points, Expr load) {
    int64_t offset = 0;
    for (int axis = 0; axis < load->count; axis++) {
        int64_t at = points_value(points, load->args[axis]).integer;
        int64_t size = points_value(points, load->value->shape.dims[axis]).integer;
        if (at < 0 || at >= size)
            abort();
        offset = offset * size + at;
    }
    return points->elements[load->value->id][offset];
}

static inline Scalar points_value(Points *points, Expr x) {
    if (x->op == EXPR_LOAD)
        return points_load(points, x);
    if (x->op == EXPR_AXIS || x->op == EXPR_SYMBOL)
        return (Scalar){(x->op == EXPR_AXIS ? points->axes : points->symbols)[x->number]};
    if (x->count == 0)
        return x->op == EXPR_CONST ? x->constant : points->total;
    Scalar first = points_value(points, x->args[0]);
    DType dtype = x->args[0]->dtype;
    if (x->count == 1)
        return x->op == EXPR_CAST ? scalar_cast(dtype, x->dtype, first)
                                  : scalar_unary(x->op, dtype, first);
    if (x->op == EXPR_CHECK) {
        points->failed |= !first.integer;
        return first.integer ? points_value(points, x->args[1]) : (Scalar){0};
    }
    if (x->op == EXPR_SELECT)
        points_value(points, x->args[first.integer ? 2 : 1]);
    if (x->count == 3)
        return points_value(points, x->args[first.integer ? 1 : 2]);
    return scalar_binary(x->op, dtype, first, points_value(points, x->args[1]));
}

static inline void points_go_to(Points *points, const Shape *shape, int first, int64_t position) {
    for (int axis = shape->rank; axis--;) {
        int64_t size = points_value(points, shape->dims[axis]).integer;
        points->axes[first + axis] = position % size;
        position /= size;
    }
}

static inline Scalar points_reduce(Points *points, const Nest *nest) {
    DType dtype = nest->body->dtype;
    Scalar best = nest_identity(nest)->constant, position = {0};
    for (int64_t i = 0, count = points_count(points, &nest->domain); i < count; i++) {
        points_go_to(points, &nest->domain, nest->shape.rank, i);
        Scalar term = points_value(points, nest->body);
        Scalar next = scalar_binary(reducer_op(nest->reducer), dtype, best, term);
        if (nest->reducer >= REDUCE_ARGMIN_LAST ? next.integer == term.integer
                                                : next.integer != best.integer)
            position.integer = i;
        best = next;
    }
    points->total = nest->reducer >= REDUCE_ARGMIN ? position : best;
    return points_value(points, nest->finish);
}

/* Element `position` of every input, before it is cast to the input's type. */
static inline int64_t points_input(int64_t position) {
    return (position * 7 + 3) % 11 - 3;
}

static inline Scalar points_element(Points *points, const FormulaArray *array, int64_t position) {
    if (array->is_input)
        return scalar_cast(DTYPE_I64, array->value->dtype, (Scalar){points_input(position)});
    points_go_to(points, &array->nest.shape, 0, position);
    return array->nest.kind == NEST_MAP ? points_value(points, array->nest.body)
                                        : points_reduce(points, &array->nest);
}

static inline void points_compute(Points *points) {
    for (int i = 0; i < points->formula->array_count; i++) {
        const FormulaArray *array = &points->formula->arrays[i];
        int64_t count = points_count(points, &array->value->shape);
        points->elements[i] = interner_alloc(points->formula->interner, count * sizeof(Scalar));
        for (int64_t position = 0; position < count; position++)
            points->elements[i][position] = points_element(points, array, position);
    }
}
