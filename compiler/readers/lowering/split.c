/* A tensor cut into a sequence, and a sequence joined into a tensor. */
#include "compiler/readers/lowering/sequence.h"

#include "compiler/graph/edit.h"

static Sequence list_of_parts(Builder *b, Value *x, int axis, const Dim *sizes, int count) {
    g_autofree Value **parts = g_new(Value *, count + 1);
    Dim start = build_dim(b, 0);
    for (int i = 0; i < count; i++) {
        parts[i] = build_narrow(b, x, axis, start, sizes[i]);
        start = expr_add(start, sizes[i]);
    }
    build_same_dim(b, start, size_along(b, x, axis), "the sum of the parts and the whole");
    return sequence_of(b, parts, count);
}

/* Part i0 has `longest` elements from `start`, which is over axis 0. */
static Value *stack_of_parts(Builder *b, Value *x, int axis, Dim count, Expr start, Dim longest) {
    Shape shape = shape_splice(b, &x->shape, 0, 0, SHAPE(count));
    if (b->error)
        return b->nothing;
    shape.dims[axis + 1] = longest;
    Index i = shape_axes(&shape);
    i.at[axis + 1] = expr_add(start, i.at[axis + 1]);
    return build_map(b, &shape, expr_load_or(x, i.at + 1, build_dim(b, 0)));
}

Sequence sequence_split_evenly(Builder *b, Value *x, int axis, Dim size) {
    require_between(b, size, 1, INT64_MAX, "the size of a part must be positive");
    Dim whole = size_along(b, x, axis);
    size = expr_clamp(size, build_dim(b, 1), build_dim(b, MAX_DIM));
    Dim count = dim_ceil_div(whole, size);
    bool even = expr_mul(count, size) == whole;
    int64_t known = 0;
    if (!even && dim_is_static(count, &known) && known <= MOST_LISTED) {
        g_autofree Dim *sizes = g_new(Dim, known + 1);
        for (int i = 0; i < known; i++)
            sizes[i] = expr_min(size, expr_sub(whole, dim_affine(size, i, 0)));
        return list_of_parts(b, x, axis, sizes, (int)known);
    }
    Expr start = expr_mul(expr_axis(0, count), size);
    Sequence s = {
        .stack = stack_of_parts(b, x, axis, count, start, even ? size : expr_min(size, whole))};
    if (!even)
        s.sizes[axis] = build_map(b, SHAPE(count), expr_min(size, expr_sub(whole, start)));
    return s;
}

Sequence sequence_split_by(Builder *b, Value *x, int axis, Value *sizes) {
    Dim whole = size_along(b, x, axis), count = value_count(sizes);
    if ((sizes->data || sizes->elements) && count->high <= MOST_LISTED) {
        g_autofree Dim *known = g_new(Dim, MOST_LISTED);
        return list_of_parts(b, x, axis, known, build_to_dims(b, sizes, known, MOST_LISTED));
    }
    /* PyTorch's repeat_interleave splits by a vector of ones, and needs the parts' size known. */
    const Node *fill = producer_of(sizes, NODE_MAP);
    Dim each = fill && fill->body->op == EXPR_CONST ? expr_cast(fill->body, DTYPE_I64) : NULL;
    if (each && each->low >= 0 && each->high <= INT16_MAX) {
        build_same_dim(b, expr_mul(count, each), whole, "the sum of the parts and the whole");
        Expr first = expr_mul(expr_axis(0, count), each);
        return (Sequence){.stack = stack_of_parts(b, x, axis, count, first, each)};
    }
    sizes = build_bounded(b, sizes, dim_affine(whole, 1, 1), "the size of a part is out of range");
    build_require(b, expr_eq(value_load(build_reduce(b, REDUCE_SUM, sizes, 1, false)), whole),
                  "the sum of the parts and the whole do not match");
    Expr longest = value_load(build_reduce(b, REDUCE_MAX, sizes, 1, false));
    Dim room = build_bind(b, expr_clamp(longest, build_dim(b, 0), whole));
    Expr start = value_load(build_cumulate(b, REDUCE_SUM, sizes, 0, true, false));
    Sequence s = {.stack = stack_of_parts(b, x, axis, count, start, room)};
    s.sizes[axis] = sizes;
    return s;
}

/* The stack without its padding along an axis on which the tensors must agree. */
static Value *unpadded(Builder *b, Value *stack, int axis, Value *sizes) {
    Dim size = build_bind(b, build_element(b, sizes, 0));
    Expr differs = expr_cast(expr_not(expr_eq(value_load(sizes), size)), DTYPE_I64);
    Value *odd = build_reduction(b, &(Shape){0}, &sizes->shape, REDUCE_SUM, differs, NULL);
    build_require(b, expr_with(EXPR_EQ, value_load(odd), 0),
                  "the sizes of concatenated tensors do not match");
    return build_narrow(b, stack, axis + 1, build_dim(b, 0), size);
}

/* Joins the stack's tensors along an axis, where their `sizes`, unless NULL, leave gaps. */
static Value *joined_along(Builder *b, Value *stack, int axis, Value *sizes) {
    Value *x = build_move_axis(b, stack, 0, axis);
    if (b->error)
        return b->nothing;
    Shape cells = *SHAPE(x->shape.dims[axis], x->shape.dims[axis + 1]);
    Shape shape =
        shape_splice(b, &x->shape, axis, axis + 2, SHAPE(shape_count(b->interner, &cells)));
    x = build_alias(b, x, &shape);
    if (!sizes)
        return x;
    Index i = shape_axes(&cells);
    Value *used = build_map(b, &cells, expr_lt(i.at[1], expr_load(sizes, i.at)));
    return build_gather(b, x, build_nonzero(b, used), axis);
}

Value *sequence_concat(Builder *b, const Sequence *s, int64_t axis, bool new_axis) {
    build_require(b, expr_lt(build_dim(b, 0), sequence_length(b, s)), "the sequence is empty");
    if (!s->stack) {
        g_autofree Value **parts = g_new(Value *, s->count + 1);
        for (int i = 0; i < s->count; i++)
            parts[i] = new_axis ? build_unsqueeze(b, s->parts[i], axis) : s->parts[i];
        return build_concat(b, parts, s->count, axis);
    }
    Value *stack = s->stack;
    int along = build_axis(b, axis, sequence_rank(s) + new_axis);
    for (int other = 0; other < sequence_rank(s); other++)
        if (s->sizes[other] && (new_axis || other != along))
            stack = unpadded(b, stack, other, s->sizes[other]);
    return new_axis ? build_move_axis(b, stack, 0, along)
                    : joined_along(b, stack, along, s->sizes[along]);
}
