/* Operations whose elements depend on each other, or whose sizes depend on data. */
#include "compiler/graph/edit.h"

Value *build_scatter(Builder *b, Value *x, const Shape *domain, const Expr *index, unsigned mask,
                     Expr update, Reducer reducer) {
    if (!builder_ready(b, x, update) || !builder_check_shape(b, domain))
        return b->nothing;
    Index at = {0};
    Expr inside = expr_number(b->interner, DTYPE_BOOL, true);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        at.at[axis] = mask >> axis & 1 ? index[axis] : expr_cast(index[axis], DTYPE_I64);
        if (!(mask >> axis & 1))
            inside = expr_and(inside, expr_inside(index[axis], x->shape.dims[axis]));
    }
    Expr valid = build_wrap_index(b, &x->shape, &at, mask);
    Expr target =
        expr_select(inside, shape_offset(b->interner, &x->shape, at.at), build_dim(b, -1));
    Node node = {.kind = NODE_SCATTER, .inputs = &x, .operands = 1, .reducer = reducer};
    /* A failed check gives 0, which this turns into a target that is skipped. */
    node.target = dim_affine(
        build_checked(b, valid, dim_affine(target, 1, 1), "an index is out of range"), 1, -1);
    node.body = expr_cast(update, x->dtype);
    node.domain = *domain;
    return builder_ready(b, node.target) ? builder_emit(b, node, x->dtype, &x->shape) : b->nothing;
}

Value *build_cumulate(Builder *b, Reducer reducer, Value *x, int64_t axis, bool exclusive,
                      bool reverse) {
    int at = builder_axis_of(b, x, axis);
    if (b->error)
        return b->nothing;
    Shape folded = *SHAPE(shape_product(b->interner, &x->shape, 0, at), x->shape.dims[at],
                          shape_product(b->interner, &x->shape, at + 1, x->shape.rank));
    Value *y = build_alias(b, x, &folded);
    y = reverse ? build_reversed(b, y, 1) : y;
    if (exclusive) {
        Index index = shape_axes(&folded);
        index.at[1] = dim_affine(index.at[1], 1, -1);
        y = build_map(b, &folded,
                      expr_load_or(y, index.at, build_dim(b, reducer == REDUCE_PRODUCT)));
    }
    Node node = {.kind = NODE_CUMULATE, .inputs = &y, .operands = 1, .reducer = reducer};
    y = builder_emit(b, node, x->dtype, &folded);
    return build_alias(b, reverse ? build_reversed(b, y, 1) : y, &x->shape);
}

Value *build_top_k(Builder *b, Value *x, int64_t axis, Dim k, bool largest) {
    Value *moved = build_move_axis(b, x, axis, -1), *rows = build_flatten(b, moved, -1);
    if (!builder_ready(b, k))
        return b->nothing;
    build_require(b, expr_and(expr_le(build_dim(b, 0), k), expr_le(k, rows->shape.dims[1])),
                  "k is negative or larger than the axis");
    Node node = {.kind = NODE_TOP_K, .inputs = &rows, .operands = 1};
    node.reducer = largest ? REDUCE_MAX : REDUCE_MIN;
    Value *best = builder_emit(b, node, DTYPE_I64, SHAPE(rows->shape.dims[0], k));
    Shape shape = moved->shape;
    shape.dims[shape.rank - 1] = k;
    return build_move_axis(b, build_alias(b, best, &shape), -1, axis);
}

/* Exporters spell arange as the nonzero positions of a tensor of ones, so sizes stay static. */
static Value *constant_nonzero(Builder *b, const Value *flags) {
    int64_t count = 0, total = value_count(flags)->constant.integer;
    int64_t *positions = g_new(int64_t, total);
    for (int64_t i = 0; i < total; i++)
        if (((const uint8_t *)flags->data)[i])
            positions[count++] = i;
    return value_from_memory(b->graph, DTYPE_I64, SHAPE(build_dim(b, count)), positions);
}

Value *build_nonzero(Builder *b, Value *x) {
    if (!builder_ready(b, x))
        return b->nothing;
    Dim total = value_count(x);
    Value *flags = build_cast(b, x, DTYPE_BOOL);
    if (flags->data)
        return constant_nonzero(b, flags);
    if (flags->node && flags->node->kind == NODE_MAP && expr_is(flags->node->body, 1))
        return build_map(b, SHAPE(total), expr_axis(0, total));
    flags = build_alias(b, flags, SHAPE(total));
    Dim count = expr_symbol(b->interner, NULL, 0, CLAMP(total->high, 0, MAX_DIM));
    Node node = {
        .kind = NODE_NONZERO, .inputs = &flags, .operands = 1, .binds = &count, .bind_count = 1};
    return builder_emit(b, node, DTYPE_I64, SHAPE(count));
}

static Value *sort_rows(Builder *b, Value *x) {
    Value *rows = build_flatten(b, x, 1);
    Node node = {.kind = NODE_SORT_ROWS, .inputs = &rows, .operands = 1};
    return builder_emit(b, node, DTYPE_I64, SHAPE(rows->shape.dims[0]));
}

/* result[order[i]] = values[i], where `values` is an expression over the list's axis. */
static Value *unsort(Builder *b, Value *order, Expr values) {
    Expr place = value_load(order);
    return build_scatter(b, order, &order->shape, &place, 0, values, REDUCE_REPLACE);
}

/* i64[n]: 1 where a sorted row differs from the one before, or is the first. */
static Value *group_starts(Builder *b, Value *sorted) {
    Index i = shape_axes(&sorted->shape);
    Expr here = value_load(sorted);
    Expr before =
        expr_load(sorted, (Expr[]){expr_with(EXPR_MAX, dim_affine(i.at[0], 1, -1), 0), i.at[1]});
    Expr both_nan = expr_and(expr_unary(EXPR_IS_NAN, here), expr_unary(EXPR_IS_NAN, before));
    Expr differs = expr_not(expr_or(expr_eq(here, before), both_nan));
    Expr starts = expr_or(expr_total(b->interner, DTYPE_BOOL), expr_with(EXPR_EQ, i.at[0], 0));
    return build_reduction(b, SHAPE(sorted->shape.dims[0]), SHAPE(sorted->shape.dims[1]),
                           REDUCE_MAX, differs, expr_cast(starts, DTYPE_I64));
}

Unique build_unique(Builder *b, Value *x, int64_t axis, bool sorted) {
    Value *rows = build_flatten(b, build_move_axis(b, x, axis, 0), 1), *order = sort_rows(b, rows);
    Value *is_start = group_starts(b, build_gather(b, rows, order, 0));
    Value *starts = build_nonzero(b, is_start);
    Value *groups = build_cumulate(b, REDUCE_SUM, is_start, 0, false, false);
    Expr next = dim_affine(expr_axis(0, starts->shape.dims[0]), 1, 1);
    Expr length = expr_sub(expr_load_or(starts, &next, rows->shape.dims[0]), value_load(starts));
    Unique unique = {.counts = build_map(b, &starts->shape, length)};
    unique.first = build_gather(b, order, starts, 0);
    unique.inverse = unsort(b, order, expr_with(EXPR_SUB, value_load(groups), 1));
    if (!sorted) {
        Value *by_first = sort_rows(b, unique.first);
        Value *ranks = unsort(b, by_first, expr_axis(0, by_first->shape.dims[0]));
        unique.first = build_gather(b, unique.first, by_first, 0);
        unique.counts = build_gather(b, unique.counts, by_first, 0);
        unique.inverse = build_gather(b, ranks, unique.inverse, 0);
    }
    unique.values = build_gather(b, x, unique.first, axis);
    return unique;
}

Value *build_nms(Builder *b, Value *boxes, Value *scores, Expr most, Expr overlap, Expr least) {
    if (!builder_ready(b, boxes, scores) ||
        !build_expect(b, boxes->shape.rank == 3 && scores->shape.rank == 3,
                      "boxes and scores must have rank 3"))
        return b->nothing;
    build_same_dim(b, boxes->shape.dims[0], scores->shape.dims[0], "the batches");
    build_same_dim(b, boxes->shape.dims[1], scores->shape.dims[2], "the counts of boxes");
    build_same_dim(b, boxes->shape.dims[2], build_dim(b, 4), "the coordinates of a box");
    Value *operands[5];
    operands[0] = build_cast(b, boxes, DTYPE_F32);
    operands[1] = build_cast(b, scores, DTYPE_F32);
    operands[2] = build_map(b, &(Shape){0}, expr_cast(most, DTYPE_I64));
    operands[3] = build_map(b, &(Shape){0}, expr_cast(overlap, DTYPE_F32));
    operands[4] = build_map(b, &(Shape){0}, expr_cast(least, DTYPE_F32));
    Dim count = expr_symbol(b->interner, NULL, 0, MAX_DIM);
    Node node = {
        .kind = NODE_NMS, .inputs = operands, .operands = 5, .binds = &count, .bind_count = 1};
    return builder_emit(b, node, DTYPE_I64, SHAPE(count, build_dim(b, 3)));
}
