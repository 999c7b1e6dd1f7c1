/* Joining, splitting and repeating. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/torch/operator.h"

enum { MAX_PARTS = 1 << 14 };

/* The tensors of the first argument, in their common type. */
static Value **promoted(const AtenCall *c, int *count) {
    Value **parts = arg_tensors(c, 0, count);
    DType dtype = DTYPE_NONE;
    for (int i = 0; i < *count && build_expect(c->b, parts[i], "a tensor is None"); i++)
        dtype = aten_promote(dtype, parts[i]->dtype);
    for (int i = 0; !c->b->error && i < *count; i++)
        parts[i] = build_cast(c->b, parts[i], dtype);
    return parts;
}

static Aten join(const AtenCall *c) {
    int count;
    Value **parts = promoted(c, &count);
    for (int i = 0; c->op->variant && i < count; i++)
        parts[i] = build_unsqueeze(c->b, parts[i], arg_int(c, 1));
    return result(c, build_concat(c->b, parts, count, arg_int(c, 1)));
}

static Value *of_rank_at_least(Builder *b, Value *x, int rank) {
    while (!b->error && x->shape.rank < rank)
        x = build_unsqueeze(b, x, 0);
    return x;
}

/* vstack, or for variant 1, hstack. */
static Aten join_beside(const AtenCall *c) {
    int count;
    Value **parts = promoted(c, &count);
    for (int i = 0; i < count; i++)
        parts[i] = of_rank_at_least(c->b, parts[i], 2 - c->op->variant);
    int axis = count && !c->b->error && c->op->variant && parts[0]->shape.rank > 1;
    return result(c, build_concat(c->b, parts, count, axis));
}

/* A list of None, one for each part. */
static Aten new_parts(Builder *b, Dim count) {
    int64_t known = 0;
    if (!dim_is_static(count, &known))
        build_fail(b, HONE_UNSUPPORTED,
                   "the number of parts is known only at run time; fix the sizes with --shape");
    build_expect(b, known >= 0 && known <= MAX_PARTS, "there must be from 0 to %d parts",
                 MAX_PARTS);
    return aten_list(b, NULL, b->error ? 0 : (int)known);
}

static Aten split_evenly(const AtenCall *c, Dim count, Dim length) {
    Builder *b = c->b;
    Aten parts = new_parts(b, count);
    for (int i = 0; i < parts.count; i++)
        parts.items[i] =
            result(c, build_slice(b, arg_tensor(c, 0), arg_int(c, 2), dim_affine(length, i, 0),
                                  dim_affine(length, i + 1, 0), build_dim(b, 1)));
    return parts;
}

static Aten split(const AtenCall *c) {
    Dim size = size_along(c->b, arg_tensor(c, 0), arg_int(c, 2)), length = arg_dim(c, 1);
    require_between(c->b, length, !expr_is(size, 0), INT64_MAX, "the parts' size must be positive");
    length = expr_with(EXPR_MIN, length, MAX_DIM);
    return split_evenly(c, expr_with(EXPR_MAX, dim_ceil_div(size, length), 1), length);
}

/* There may be fewer chunks than asked for, which a free size is required not to cause. */
static Aten chunk(const AtenCall *c) {
    Dim size = size_along(c->b, arg_tensor(c, 0), arg_int(c, 2)), asked = arg_dim(c, 1);
    require_between(c->b, asked, 1, MAX_PARTS, "the number of chunks is out of range");
    Dim length = dim_ceil_div(size, asked);
    Dim count = expr_select(expr_with(EXPR_EQ, size, 0), asked, dim_ceil_div(size, length));
    if (!dim_is_static(count, NULL))
        build_require(c->b, expr_eq(count, asked), "the axis is too short for its chunks");
    return split_evenly(c, dim_is_static(count, NULL) ? count : asked, length);
}

static Aten split_with_sizes(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Aten parts = new_parts(b, build_dim(b, c->at[1].count));
    g_autofree Dim *sizes = g_new0(Dim, parts.count + 1);
    arg_dims(c, 1, sizes, parts.count);
    Dim start = build_dim(b, 0);
    for (int i = 0; !b->error && i < parts.count; start = expr_add(start, sizes[i++]))
        parts.items[i] = result(c, build_narrow(b, x, arg_int(c, 2), start, sizes[i]));
    build_same_dim(b, start, size_along(b, x, arg_int(c, 2)),
                   "the sizes of the parts and the whole");
    return parts;
}

/* Into a number of nearly equal sections, or at listed positions. */
static Aten tensor_split(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    bool listed = c->at[1].kind == ATEN_LIST;
    Dim size = size_along(b, x, arg_int(c, 2)), start = build_dim(b, 0);
    Dim count = listed ? build_dim(b, c->at[1].count + 1) : arg_dim(c, 1);
    Aten parts = new_parts(b, count);
    g_autofree Dim *ends = g_new0(Dim, parts.count + 1);
    if (listed)
        ends[arg_dims(c, 1, ends, parts.count)] = size;
    for (int i = 0; !b->error && i < parts.count; start = ends[i++]) {
        if (!listed)
            ends[i] = expr_add(dim_affine(expr_floor_div(size, count), i + 1, 0),
                               expr_with(EXPR_MIN, expr_mod(size, count), i + 1));
        parts.items[i] =
            result(c, build_slice(b, x, arg_int(c, 2), start, ends[i], build_dim(b, 1)));
    }
    return parts;
}

static Aten unbind(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    int axis = arg_axis(c, 1, x);
    Aten parts = new_parts(c->b, size_along(c->b, x, axis));
    for (int i = 0; i < parts.count; i++)
        parts.items[i] = result(c, build_at(c->b, x, axis, build_dim(c->b, i)));
    return parts;
}

static Aten repeat(const AtenCall *c) {
    Shape given = arg_shape(c, 1), repeats = {0};
    Value *x = of_rank_at_least(c->b, arg_tensor(c, 0), given.rank);
    while (repeats.rank + given.rank < x->shape.rank)
        shape_append(c->b, &repeats, build_dim(c->b, 1));
    shape_extend(c->b, &repeats, &given, 0, given.rank);
    return result(c, c->b->error ? NULL : build_tile(c->b, x, repeats.dims));
}

static Aten repeat_interleave(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    x = arg_given(c, 2) ? x : build_ravel(b, x);
    int axis = arg_given(c, 2) ? arg_axis(c, 2, x) : 0;
    if (c->at[1].kind == ATEN_TENSOR && !expr_is(value_count(arg_tensor(c, 1)), 1))
        return refuse(c, "a count of repeats for each element");
    Dim times = arg_dim(c, 1);
    require_between(b, times, 0, 1 << 22, "the count of repeats is negative or too large");
    Shape shape = x->shape;
    shape.dims[axis] = expr_mul(size_along(b, x, axis), times);
    Index index = shape_axes(&shape);
    index.at[axis] = expr_floor_div(index.at[axis], times);
    return result(c, build_map(b, &shape, expr_load(x, index.at)));
}

static Aten flip(const AtenCall *c) {
    Value *x = arg_tensor(c, 0);
    unsigned axes = c->at[1].kind == ATEN_LIST && !c->at[1].count ? 0 : arg_axes(c, 1, x);
    for (int axis = 0; axes >> axis; axis++)
        x = axes >> axis & 1 ? build_reversed(c->b, x, axis) : x;
    return result(c, x);
}

static Aten roll(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Shape shifts = arg_shape(c, 1);
    int64_t axes[MAX_RANK] = {0};
    arg_ints(c, 2, axes, shifts.rank);
    bool flat = c->at[2].kind == ATEN_LIST && !c->at[2].count;
    Value *y = flat ? build_ravel(b, x) : x;
    for (int i = 0; i < shifts.rank; i++) {
        Dim size = size_along(b, y, axes[i]), tail = expr_mod(shifts.dims[i], size);
        Dim head = expr_sub(size, tail);
        Value *halves[] = {build_narrow(b, y, axes[i], head, tail),
                           build_narrow(b, y, axes[i], build_dim(b, 0), head)};
        y = build_concat(b, halves, 2, axes[i]);
    }
    return result(c, build_reshape(b, y, &x->shape));
}

/* These two give views, which are made by calls of their own. */
static Aten broadcast_tensors(const AtenCall *c) {
    int count;
    Value **values = arg_tensors(c, 0, &count);
    g_autofree Expr *loads = g_new(Expr, count + 1);
    Shape shape = build_broadcast(c->b, values, count, loads);
    Aten parts = aten_list(c->b, NULL, count), sizes = aten_sizes(c->b, &shape);
    for (int i = 0; i < count; i++)
        parts.items[i] = ATEN(c->b, "aten::expand", c->at[0].items[i], sizes);
    return parts;
}

static Aten meshgrid(const AtenCall *c) {
    Builder *b = c->b;
    int count;
    arg_tensors(c, 0, &count);
    bool crossed = arg_choice(c, 1, "ij xy") && count > 1;
    Aten lines = aten_list(b, NULL, count);
    for (int i = 0; i < count; i++) {
        Shape shape = *SHAPE(build_dim(b, -1));
        for (int axis = crossed && i < 2 ? 1 - i : i; !b->error && ++axis < count;)
            shape_append(b, &shape, build_dim(b, 1));
        lines.items[i] = ATEN(b, "aten::view", c->at[0].items[i], aten_sizes(b, &shape));
    }
    return ATEN(b, "aten::broadcast_tensors", lines);
}

enum { MOVED = VIEW | MOVES_ELEMENTS };

const AtenOperator ATEN_PARTS[] = {
    {"cat concat concatenate", "tensors dim=0", join, 0, 0},
    {"stack", "tensors dim=0", join, 1, 0},
    {"vstack row_stack", "tensors", join_beside, 0, 0},
    {"hstack", "tensors", join_beside, 1, 0},
    {"split unsafe_split", "self:t split_size:it dim=0", split, 0, MOVED},
    {"split split_with_sizes unsafe_split_with_sizes", "self:t split_sizes:l dim=0",
     split_with_sizes, 0, MOVED},
    {"chunk unsafe_chunk", "self chunks dim=0", chunk, 0, MOVED},
    {"tensor_split", "self sections:il dim=0", tensor_split, 0, MOVED},
    {"unbind", "self dim=0", unbind, 0, MOVED},
    {"repeat tile", "self repeats", repeat, 0, MOVES_ELEMENTS},
    {"repeat_interleave", "self repeats dim=None output_size=None", repeat_interleave, 0,
     MOVES_ELEMENTS},
    {"flip", "self dims", flip, 0, MOVES_ELEMENTS},
    {"roll", "self shifts dims=[]", roll, 0, MOVES_ELEMENTS},
    {"broadcast_tensors", "tensors", broadcast_tensors, 0, 0},
    {"meshgrid", "tensors indexing=ij", meshgrid, 0, 0},
    {0},
};
