/* Reading and writing at positions that come from data. */
#include "compiler/readers/torch/operator.h"

static bool is_mask(const Value *x) {
    return x->dtype == DTYPE_BOOL || x->dtype == DTYPE_U8;
}

/* The coordinates of the elements that are not zero, one vector for each axis. */
static void nonzero_coordinates(Builder *b, Value *x, Value **coordinates) {
    Value *offsets = build_nonzero(b, x);
    Index index = shape_unravel(&x->shape, value_load(offsets));
    for (int axis = 0; axis < x->shape.rank; axis++)
        coordinates[axis] = build_map(b, &offsets->shape, index.at[axis]);
}

/* One tensor of integers, or NULL, for each axis of x. */
static void spread_indices(const AtenCall *c, const Value *x, Value **along) {
    Builder *b = c->b;
    int count;
    Value **given = arg_tensors(c, 1, &count);
    for (int i = 0, axis = 0; !b->error && i < count; i++) {
        bool mask = given[i] && is_mask(given[i]);
        int covered = mask ? given[i]->shape.rank : 1;
        if (!covered)
            refuse(c, "a 0-d mask as an index");
        if (!build_expect(b, axis + covered <= x->shape.rank, "there are more indices than axes"))
            return;
        along[axis] = given[i];
        for (int k = 0; mask && k < covered; k++)
            build_same_dim(b, given[i]->shape.dims[k], x->shape.dims[axis + k],
                           "the sizes of a tensor and its mask");
        if (mask)
            nonzero_coordinates(b, given[i], along + axis);
        axis += covered;
    }
}

/* The indices' axes stand where the indexed ones did if those are adjacent, and otherwise first. */
static Selection select_elements(const AtenCall *c, const Value *x) {
    Builder *b = c->b;
    Selection s = {0};
    Value *along[MAX_RANK + 1] = {0}, *indices[MAX_RANK];
    Expr loads[MAX_RANK];
    int count = 0;
    spread_indices(c, x, along);
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (along[axis]) {
            indices[count++] = along[axis];
            s.indexed |= 1U << axis;
        }
    Shape common = build_broadcast(b, indices, count, loads);
    int first = count ? __builtin_ctz(s.indexed) : 0;
    first = s.indexed >> first == (1U << count) - 1 ? first : 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axis == first)
            shape_extend(b, &s.shape, &common, 0, common.rank);
        if (!along[axis]) {
            s.index.at[axis] = expr_axis(s.shape.rank, x->shape.dims[axis]);
            shape_append(b, &s.shape, x->shape.dims[axis]);
        }
    }
    Index axes = shape_axes(&s.shape);
    for (int axis = 0, i = 0; !b->error && axis < x->shape.rank; axis++)
        if (along[axis])
            s.index.at[axis] = expr_substitute(loads[i++], axes.at + first, common.rank);
    return s;
}

static Aten index_tensor(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Selection s = select_elements(c, x);
    return strided_result(
        c, build_map(c->b, &s.shape, build_load_checked(c->b, x, s.index.at, s.indexed)));
}

static Reducer adder(const Value *x) {
    return x->dtype == DTYPE_BOOL ? REDUCE_MAX : REDUCE_SUM;
}

static Aten index_put(const AtenCall *c) {
    Builder *b = c->b;
    int count;
    Value *x = arg_tensor(c, 0), **indices = arg_tensors(c, 1, &count);
    Value *values = aten_operand(b, c->at[2], x->dtype);
    while (!b->error && values->shape.rank && expr_is(values->shape.dims[0], 1))
        values = build_squeeze(b, values, 0);
    if (count == 1 && indices[0] && is_mask(indices[0]) && !values->shape.rank && !arg_flag(c, 3)) {
        Value *mask = build_cast(b, indices[0], DTYPE_BOOL);
        while (!b->error && mask->shape.rank < x->shape.rank)
            mask = build_unsqueeze(b, mask, -1);
        return result(c, build_where(b, mask, values, x));
    }
    Selection s = select_elements(c, x);
    return result(c, build_scatter(b, x, &s.shape, s.index.at, s.indexed,
                                   build_load_as(b, values, &s.shape),
                                   arg_flag(c, 3) ? adder(x) : REDUCE_REPLACE));
}

Value *arg_positions(const AtenCall *c, int i, Dim size) {
    build_bounded(c->b, arg_tensor(c, i), size, "an index is out of range");
    return arg_tensor(c, i);
}

/* The index of an operator that starts with (self, dim, index). */
static Value *positions_along(const AtenCall *c) {
    return arg_positions(c, 2, size_along(c->b, arg_tensor(c, 0), arg_int(c, 1)));
}

static Aten embedding(const AtenCall *c) {
    Value *table = arg_tensor(c, 0);
    return result(c, build_gather(c->b, table, arg_positions(c, 1, size_along(c->b, table, 0)), 0));
}

static Aten index_select(const AtenCall *c) {
    return result(c, build_gather(c->b, arg_tensor(c, 0), build_ravel(c->b, positions_along(c)),
                                  arg_int(c, 1)));
}

static Aten take(const AtenCall *c) {
    return result(c, build_gather(c->b, build_ravel(c->b, arg_tensor(c, 0)), arg_tensor(c, 1), 0));
}

static Aten gather(const AtenCall *c) {
    return result(c,
                  build_gather_elements(c->b, arg_tensor(c, 0), positions_along(c), arg_int(c, 1)));
}

static Aten masked_select(const AtenCall *c) {
    Builder *b = c->b;
    Expr loads[2];
    Shape shape = build_broadcast(b, (Value *[]){arg_tensor(c, 0), arg_tensor(c, 1)}, 2, loads);
    Value *kept = build_nonzero(b, build_map(b, &shape, loads[1]));
    return result(c, build_gather(b, build_ravel(b, build_map(b, &shape, loads[0])), kept, 0));
}

static Aten masked_scatter(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0), *source = build_ravel(b, arg_tensor(c, 2));
    Value *places =
        build_nonzero(b, build_map(b, &x->shape, build_load_as(b, arg_tensor(c, 1), &x->shape)));
    source = build_narrow(b, source, 0, build_dim(b, 0), value_count(places));
    Value *y = build_scatter(b, build_ravel(b, x), &places->shape, (Expr[]){value_load(places)}, 0,
                             value_load(source), REDUCE_REPLACE);
    return result(c, build_reshape(b, y, &x->shape));
}

/* For variant 1, a list of vectors in place of a matrix. */
static Aten nonzero(const AtenCall *c) {
    Value *x = arg_tensor(c, 0), *columns[MAX_RANK];
    if (!expect_rank(c->b, x, 1, MAX_RANK, "the input"))
        return (Aten){0};
    nonzero_coordinates(c->b, x, columns);
    Aten list = results(c, columns, x->shape.rank);
    return c->op->variant ? list
                          : strided_result(c, aten_read(c->b, ATEN(c->b, "aten::stack", list,
                                                                   aten_int(c->b, 1))));
}

/* x[..., index[i, j...], ...] = reducer(itself, source[i, j...]) */
static Value *scatter_along(const AtenCall *c, Value *x, Aten source, Reducer reducer) {
    Builder *b = c->b;
    Value *positions = positions_along(c), *values = aten_operand(b, source, x->dtype);
    int axis = build_axis(b, arg_int(c, 1), x->shape.rank), rank = x->shape.rank;
    expect_rank(b, positions, rank, rank, "the index");
    if (values->shape.rank)
        expect_rank(b, values, rank, rank, "the source");
    for (int i = 0; !b->error && i < rank; i++) {
        Dim size = positions->shape.dims[i];
        if (values->shape.rank)
            build_require(b, expr_le(size, values->shape.dims[i]),
                          "the index is larger than the source");
        if (i != axis)
            build_require(b, expr_le(size, x->shape.dims[i]),
                          "the index is larger than the tensor");
    }
    Index index = shape_axes(&positions->shape);
    Expr update = b->error ? NULL : expr_load(values, index.at);
    index.at[axis] = value_load(positions);
    return build_scatter(b, x, &positions->shape, index.at, 1U << axis, update,
                         reducer == REDUCE_SUM ? adder(x) : reducer);
}

static Aten scatter(const AtenCall *c) {
    static const Reducer REDUCERS[] = {REDUCE_REPLACE, REDUCE_SUM, REDUCE_PRODUCT};
    Reducer reducer = REDUCERS[arg_choice(c, 4, "None add multiply")];
    return result(c, scatter_along(c, arg_tensor(c, 0), c->at[3], reducer));
}

static Aten scatter_reduce(const AtenCall *c) {
    static const Reducer REDUCERS[] = {REDUCE_SUM, REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MAX,
                                       REDUCE_MIN};
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int choice = arg_choice(c, 4, "mean sum prod amax amin");
    bool with_self = arg_flag(c, 5);
    /* Some term of each reduction stands in for the element, or nothing for a sum or product. */
    if (!with_self)
        x = scatter_along(c, x, choice > 2 ? c->at[3] : aten_int(b, choice == 2), REDUCE_REPLACE);
    x = scatter_along(c, x, c->at[3], REDUCERS[choice]);
    if (choice)
        return result(c, x);
    Value *counts = scatter_along(c, build_filled(b, &x->shape, DTYPE_I64, with_self),
                                  aten_int(b, 1), REDUCE_SUM);
    ExprOp divide = dtype_is_float(x->dtype) ? EXPR_DIV : EXPR_FLOOR_DIV;
    return result(
        c, build_cast(b, build_binary(b, divide, x, build_with(b, EXPR_MAX, counts, 1)), x->dtype));
}

enum { COPY, ADD, FILL };

/* Of these, only index_fill counts a negative index from the end. */
static Aten put_along(const AtenCall *c) {
    Builder *b = c->b;
    int axis = arg_axis(c, 1, arg_tensor(c, 0));
    Aten indices = aten_list(b, NULL, axis + 1);
    indices.items[axis] =
        result(c, build_ravel(b, c->op->variant == FILL ? arg_tensor(c, 2) : positions_along(c)));
    bool adds = c->op->variant == ADD;
    Aten source = adds ? ATEN(b, "aten::mul", c->at[3], c->at[4]) : c->at[3];
    return ATEN(b, "aten::index_put", c->at[0], indices, source, aten_bool(b, adds));
}

const AtenOperator ATEN_INDEXING[] = {
    {"index _unsafe_index", "self:t indices:l", index_tensor, 0, MOVES_ELEMENTS},
    {"index_put _unsafe_index_put _index_put_impl",
     "self indices values accumulate=False unsafe=False", index_put, 0, 0},
    {"embedding", "weight indices padding_idx=-1 scale_grad_by_freq=False sparse=False", embedding,
     0, 0},
    {"index_select", "self dim index", index_select, 0, MOVES_ELEMENTS},
    {"take", "self index", take, 0, MOVES_ELEMENTS},
    {"gather", "self dim index sparse_grad=False", gather, 0, MOVES_ELEMENTS},
    {"masked_select", "self mask", masked_select, 0, MOVES_ELEMENTS},
    {"masked_scatter", "self mask source", masked_scatter, 0, 0},
    {"nonzero argwhere", "self", nonzero, 0, 0},
    {"nonzero_numpy where", "self", nonzero, 1, 0},
    {"scatter", "self dim index src reduce=None", scatter, 0, 0},
    {"scatter_add", "self dim index src reduce=add", scatter, 0, 0},
    {"scatter_reduce", "self dim index src reduce include_self=True", scatter_reduce, 0, 0},
    {"index_copy", "self dim index source", put_along, COPY, 0},
    {"index_fill", "self dim index source", put_along, FILL, 0},
    {"index_add", "self dim index source alpha=1", put_along, ADD, 0},
    {0},
};
