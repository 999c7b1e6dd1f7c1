/* Operators whose results share the memory of their first argument. */
#include "compiler/readers/torch/operator.h"

#include <string.h>

static Aten reshape(const AtenCall *c) {
    Shape shape = c->at[1].kind == ATEN_TENSOR ? arg_tensor(c, 1)->shape : arg_shape(c, 1);
    return result(c, build_reshape(c->b, arg_tensor(c, 0), &shape));
}

static Aten flatten(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int first = arg_axis(c, 1, x), end = MIN(arg_axis(c, 2, x) + 1, x->shape.rank);
    if (x->shape.rank && first == end - 1)
        return c->at[0];
    build_expect(c->b, first < MAX(end, 1), "start_dim comes after end_dim");
    Dim merged = shape_product(c->b->interner, &x->shape, first, end);
    Shape shape = shape_splice(c->b, &x->shape, first, end, SHAPE(merged));
    return result(c, build_reshape(c->b, x, &shape));
}

static Aten unflatten(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int axis = arg_axis(c, 1, x);
    Shape parts = arg_shape(c, 2), shape = shape_splice(c->b, &x->shape, axis, axis + 1, &parts);
    return result(c, build_reshape(c->b, x, &shape));
}

/* A rank must be known now, so a free size is required not to be 1. */
static Aten squeeze(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    unsigned axes = c->at[1].kind == ATEN_LIST && !c->at[1].count ? 0 : arg_axes(c, 1, x);
    Shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        Expr goes = axes >> axis & 1 ? expr_with(EXPR_EQ, x->shape.dims[axis], 1) : NULL;
        if (expr_is(goes, 1))
            continue;
        if (goes)
            build_require(c->b, expr_not(goes),
                          "a free size of 1 would be squeezed away; fix it with --shape");
        shape_append(c->b, &shape, x->shape.dims[axis]);
    }
    return result(c, build_reshape(c->b, x, &shape));
}

static Aten unsqueeze(const AtenCall *c) {
    return result(c, build_unsqueeze(c->b, arg_tensor(c, 0), arg_int(c, 1)));
}

static Aten permute(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int64_t order[MAX_RANK] = {0};
    arg_ints(c, 1, order, x->shape.rank);
    return result(c, build_transpose(c->b, x, order));
}

static Aten swapped(const AtenCall *c, Value *x, int first, int second) {
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        order[axis] = axis == first ? second : axis == second ? first : axis;
    return result(c, build_transpose(c->b, x, order));
}

static Aten transpose(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return swapped(c, x, arg_axis(c, 1, x), arg_axis(c, 2, x));
}

static Aten transpose_matrices(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    return swapped(c, x, MAX(x->shape.rank - 2, 0), MAX(x->shape.rank - 1, 0));
}

static Aten reverse_axes(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int64_t order[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        order[axis] = -1 - axis;
    return result(c, build_transpose(c->b, x, order));
}

static Aten move_axes(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int rank = x->shape.rank, count = c->at[1].kind == ATEN_LIST ? MIN(c->at[1].count, rank) : 1;
    int64_t from[MAX_RANK] = {0}, to[MAX_RANK] = {0}, order[MAX_RANK] = {0};
    arg_ints(c, 1, from, count);
    arg_ints(c, 2, to, count);
    unsigned moved = 0, filled = 0;
    for (int i = 0; rank && i < count; i++) {
        int source = build_axis(c->b, from[i], rank), target = build_axis(c->b, to[i], rank);
        order[target] = source;
        moved |= 1U << source;
        filled |= 1U << target;
    }
    for (int axis = 0; axis < rank; axis++)
        if (!(filled >> axis & 1)) {
            order[axis] = __builtin_ctz(~moved);
            moved |= 1U << order[axis];
        }
    return result(c, build_transpose(c->b, x, order));
}

static Aten expand(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Shape shape = c->at[1].kind == ATEN_TENSOR ? arg_tensor(c, 1)->shape : arg_shape(c, 1);
    for (int axis = 0, added = shape.rank - x->shape.rank; axis < shape.rank; axis++)
        if (axis >= added && expr_is(shape.dims[axis], -1))
            shape.dims[axis] = x->shape.dims[axis - added];
    return result(c, build_map(c->b, &shape, build_load_as(c->b, x, &shape)));
}

static Aten slice(const AtenCall *c) {
    Builder *b = c->b;
    Dim start = arg_given(c, 2) ? arg_dim(c, 2) : build_dim(b, 0), step = arg_dim(c, 4);
    Dim end = arg_given(c, 3) ? arg_dim(c, 3) : build_dim(b, INT64_MAX);
    require_between(b, step, 1, INT64_MAX, "a slice's step must be positive");
    return result(c, build_slice(b, arg_tensor(c, 0), arg_int(c, 1), start, end, step));
}

static Dim from_start(Dim position, Dim size) {
    return expr_select(expr_with(EXPR_LT, position, 0), expr_add(position, size), position);
}

static Aten narrow(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    Dim start = from_start(arg_dim(c, 2), size_along(c->b, x, arg_int(c, 1)));
    return result(c, build_narrow(c->b, x, arg_int(c, 1), start, arg_dim(c, 3)));
}

static Aten select_one(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int axis = arg_axis(c, 1, x);
    Dim size = size_along(c->b, x, axis), position = from_start(arg_dim(c, 2), size);
    build_require(c->b, expr_inside(position, size), "an index is out of range");
    return result(c, build_at(c->b, x, axis, position));
}

static Aten diagonal(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int axes[] = {arg_axis(c, 2, x), arg_axis(c, 3, x)};
    int64_t offset = CLAMP(arg_int(c, 1), -MAX_DIM, MAX_DIM),
            skips[] = {MAX(-offset, 0), MAX(offset, 0)};
    if (!build_expect(b, axes[0] != axes[1], "a diagonal needs two different axes"))
        return (Aten){0};
    Shape shape = {0};
    Index index = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axis != axes[0] && axis != axes[1]) {
            index.at[axis] = expr_axis(shape.rank, x->shape.dims[axis]);
            shape_append(b, &shape, x->shape.dims[axis]);
        }
    Dim length = expr_min(dim_affine(x->shape.dims[axes[0]], 1, -skips[0]),
                          dim_affine(x->shape.dims[axes[1]], 1, -skips[1]));
    length = expr_with(EXPR_MAX, length, 0);
    for (int i = 0; i < 2; i++)
        index.at[axes[i]] = dim_affine(expr_axis(shape.rank, length), 1, skips[i]);
    shape_append(b, &shape, length);
    return result(c, build_map(b, &shape, expr_load(x, index.at)));
}

static Aten unfold(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    int axis = arg_axis(c, 1, x);
    Dim size = arg_dim(c, 2), step = arg_dim(c, 3), room = expr_sub(size_along(b, x, axis), size);
    require_between(b, step, 1, MAX_DIM, "the step must be positive");
    require_between(b, room, 0, MAX_DIM, "the window is larger than the axis");
    Shape shape = x->shape;
    shape.dims[axis] = dim_affine(expr_floor_div(room, step), 1, 1);
    shape_append(b, &shape, size);
    Index index = shape_axes(&shape);
    index.at[axis] = expr_add(expr_mul(index.at[axis], step), index.at[shape.rank - 1]);
    return result(c, b->error ? NULL : build_map(b, &shape, expr_load(x, index.at)));
}

static Aten as_strided(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    if (b->error || !c->at[0].tensor->contiguous || (c->at[0].tensor->base && arg_given(c, 3)))
        return refuse(c, "as_strided of a tensor whose place in memory is unknown");
    Shape shape = arg_shape(c, 1), strides = arg_shape(c, 2);
    build_expect(b, shape.rank == strides.rank, "there must be one stride for each size");
    Expr offset = arg_given(c, 3) ? arg_dim(c, 3) : build_dim(b, 0), last = offset;
    require_between(b, offset, 0, MAX_DIM, "the offset is negative or too large");
    for (int axis = 0; !b->error && axis < shape.rank; axis++) {
        Dim size = shape.dims[axis], stride = strides.dims[axis];
        Dim most = expr_floor_div(build_dim(b, MAX_DIM), expr_with(EXPR_MAX, size, 1));
        build_require(b, expr_inside(stride, most), "a stride is negative or too large");
        offset = expr_add(offset, expr_mul(expr_axis(axis, size), stride));
        last = expr_add(last, expr_mul(dim_affine(size, 1, -1), stride));
    }
    build_require(b, expr_lt(last, value_count(x)), "the strides reach outside the tensor");
    x = build_ravel(b, x);
    return result(c, build_map(b, &shape, expr_load(x, &offset)));
}

static Aten itself(const AtenCall *c) {
    return c->at[0];
}

static Aten contiguous(const AtenCall *c) {
    Aten y = aten_in_format(c, arg_tensor(c, 0), 1);
    return !c->b->error && y.tensor->contiguous && c->at[0].tensor->contiguous ? c->at[0] : y;
}

/* slice_scatter and its kind: the call's other arguments take the view that `src` replaces. The
 * variant is their number. */
static Aten scatter_view(const AtenCall *c) {
    g_autofree char *name = g_strndup(c->name, strlen(c->name) - strlen("_scatter"));
    Aten arguments[] = {result(c, arg_tensor(c, 0)), c->at[2], c->at[3], c->at[4], c->at[5]};
    arguments[0].tensor->contiguous = !c->b->error && c->at[0].tensor->contiguous;
    Aten view = aten_call(c->b, name, arguments, NULL, 1 + c->op->variant);
    ATEN(c->b, "aten::copy_", view, c->at[1]);
    return result(c, aten_read(c->b, arguments[0]));
}

enum { MOVED = VIEW | MOVES_ELEMENTS, RESHAPED = VIEW_OR_COPY | MOVES_ELEMENTS };

const AtenOperator ATEN_VIEWS[] = {
    {"view _unsafe_view", "self size:l", reshape, 0, MOVED},
    {"view_as", "self other:t", reshape, 0, MOVED},
    {"reshape", "self shape:l", reshape, 0, RESHAPED},
    {"reshape_as", "self other:t", reshape, 0, RESHAPED},
    {"flatten ravel", "self start_dim=0 end_dim=-1", flatten, 0, RESHAPED},
    {"unflatten", "self dim sizes", unflatten, 0, MOVED},
    {"squeeze", "self dim=None", squeeze, 0, MOVED},
    {"unsqueeze", "self dim", unsqueeze, 0, MOVED},
    {"permute", "self dims", permute, 0, MOVED},
    {"transpose swapaxes swapdims", "self dim0 dim1", transpose, 0, MOVED},
    {"t mT mH adjoint", "self", transpose_matrices, 0, MOVED},
    {"numpy_T matrix_H", "self", reverse_axes, 0, MOVED},
    {"movedim moveaxis", "self source destination", move_axes, 0, MOVED},
    {"expand broadcast_to", "self size:l implicit=False", expand, 0, MOVED},
    {"expand_as", "self other:t", expand, 0, MOVED},
    {"slice", "self:t dim=0 start=None end=None step=1", slice, 0, MOVED},
    {"narrow", "self dim start length", narrow, 0, MOVED},
    {"select", "self:t dim index", select_one, 0, MOVED},
    {"diagonal", "self offset=0 dim1=0 dim2=1", diagonal, 0, MOVED},
    {"unfold", "self dimension size step", unfold, 0, MOVED},
    {"as_strided", "self size stride storage_offset=None", as_strided, 0, MOVED},
    {"alias detach lift_fresh positive resolve_conj resolve_neg conj cpu prim::data", "self",
     itself, 0, TAKES_QUANTIZED},
    {"requires_grad_", "self requires_grad=True", itself, 0, TAKES_QUANTIZED},
    {"contiguous", "self memory_format=0", contiguous, 0, RESHAPED},
    {"slice_scatter", "self src dim=0 start=None end=None step=1", scatter_view, 4, 0},
    {"select_scatter", "self src dim index", scatter_view, 2, 0},
    {"diagonal_scatter", "self src offset=0 dim1=0 dim2=1", scatter_view, 3, 0},
    {"as_strided_scatter", "self src size stride storage_offset=None", scatter_view, 3, 0},
    {0},
};
