/* Operations that only move elements. */
#include "compiler/graph/strips.h"

Value *build_alias(Builder *b, Value *x, const Shape *shape) {
    if (!builder_ready(b, x) || !builder_check_shape(b, shape))
        return b->nothing;
    if (shape_equal(&x->shape, shape))
        return x;
    x = value_storage(x);
    if (shape_equal(&x->shape, shape))
        return x;
    bool fixed = shape_is_static(shape, NULL);
    if (fixed && x->elements)
        return build_from_elements(b, x->dtype, shape, x->elements);
    if (!fixed || !x->data)
        return builder_emit(b, (Node){.kind = NODE_RESHAPE, .inputs = &x, .operands = 1}, x->dtype,
                            shape);
    Value *constant = value_new(b->graph, x->dtype, shape);
    constant->data = x->data;
    constant->bytes = g_bytes_ref(x->bytes);
    return constant;
}

Value *build_reshape(Builder *b, Value *x, const Shape *shape) {
    Shape result = *shape;
    int inferred = -1;
    for (int axis = 0; axis < MIN(shape->rank, MAX_RANK); axis++)
        if (!shape->dims[axis] || expr_is(shape->dims[axis], -1)) {
            build_expect(b, inferred < 0, "a reshape can infer only one size");
            result.dims[inferred = axis] = build_dim(b, 1);
        }
    if (!builder_ready(b, x) || !builder_check_shape(b, &result))
        return b->nothing;
    Dim count = value_count(x);
    if (inferred >= 0)
        result.dims[inferred] = expr_floor_div(count, shape_count(b->interner, &result));
    Dim new_count = shape_count(b->interner, &result);
    if (new_count != count) {
        g_autofree char *from = shape_format(&x->shape);
        g_autofree char *to = shape_format(shape);
        g_autofree char *message = g_strdup_printf("cannot reshape %s to %s", from, to);
        build_require(b, expr_eq(count, new_count), message);
    }
    return build_alias(b, x, &result);
}

Value *build_flatten(Builder *b, Value *x, int64_t axis) {
    if (!builder_ready(b, x))
        return b->nothing;
    int rank = x->shape.rank, split = axis == rank ? rank : build_axis(b, axis, rank);
    return build_alias(b, x,
                       SHAPE(shape_product(b->interner, &x->shape, 0, split),
                             shape_product(b->interner, &x->shape, split, rank)));
}

Value *build_squeeze(Builder *b, Value *x, int64_t axis) {
    int at = builder_axis_of(b, x, axis);
    if (b->error)
        return b->nothing;
    build_require(b, expr_with(EXPR_EQ, x->shape.dims[at], 1), "a squeezed axis must have size 1");
    Shape shape = x->shape;
    for (shape.rank--; at < shape.rank; at++)
        shape.dims[at] = shape.dims[at + 1];
    return build_alias(b, x, &shape);
}

Value *build_unsqueeze(Builder *b, Value *x, int64_t axis) {
    if (!builder_ready(b, x))
        return b->nothing;
    Shape shape = {.rank = x->shape.rank + 1};
    int at = build_axis(b, axis, shape.rank);
    for (int i = 0; i < MIN(shape.rank, MAX_RANK); i++)
        shape.dims[i] = i == at ? build_dim(b, 1) : x->shape.dims[i - (i > at)];
    return build_alias(b, x, &shape);
}

Value *build_transpose(Builder *b, Value *x, const int64_t *order) {
    if (!builder_ready(b, x))
        return b->nothing;
    Shape shape = {.rank = x->shape.rank};
    Index index = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        int from = build_axis(b, order[axis], shape.rank);
        if (!build_expect(b, !index.at[from], "a permutation repeats axis %d", from))
            return b->nothing;
        shape.dims[axis] = x->shape.dims[from];
        index.at[from] = expr_axis(axis, shape.dims[axis]);
    }
    return build_map(b, &shape, expr_load(x, index.at));
}

Value *build_move_axis(Builder *b, Value *x, int64_t from, int64_t to) {
    int source = builder_axis_of(b, x, from), target = builder_axis_of(b, x, to);
    if (b->error)
        return b->nothing;
    int64_t order[MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += next == source;
        order[axis] = axis == target ? source : next++;
    }
    return build_transpose(b, x, order);
}

static Value *take_steps(Builder *b, Value *x, int axis, Dim start, Dim size, Dim step) {
    Shape shape = x->shape;
    shape.dims[axis] = size;
    Index index = shape_axes(&shape);
    index.at[axis] = expr_add(start, expr_mul(index.at[axis], step));
    return build_map(b, &shape, expr_load(x, index.at));
}

/* Counts a negative position from the end, and clamps it to `low` ... size + low. */
static Dim clamp_position(Dim position, Dim size, Dim low) {
    Dim high = expr_add(size, low);
    if (position->low >= MAX_DIM || position->high < -MAX_DIM)
        return position->low >= 0 ? high : low;
    return expr_select(expr_with(EXPR_LT, position, 0), expr_max(expr_add(position, size), low),
                       expr_min(position, high));
}

Value *build_slice(Builder *b, Value *x, int64_t axis, Dim start, Dim end, Dim step) {
    int at = builder_axis_of(b, x, axis);
    if (!builder_ready(b, start, end, step))
        return b->nothing;
    build_require(b, expr_not(expr_with(EXPR_EQ, step, 0)), "a slice's step is 0");
    step = expr_clamp(step, build_dim(b, -MAX_DIM), build_dim(b, MAX_DIM));
    Dim size = x->shape.dims[at];
    Dim low = expr_select(expr_with(EXPR_LT, step, 0), build_dim(b, -1), build_dim(b, 0));
    /* A start past the end gives no elements either way, and unclamped it keeps the size simple. */
    if (step->low <= 0 || start->low < 0 || start->high > MAX_DIM)
        start = clamp_position(start, size, low);
    Dim count = dim_ceil_div(expr_sub(clamp_position(end, size, low), start), step);
    return take_steps(b, x, at, start, expr_with(EXPR_MAX, count, 0), step);
}

Value *build_narrow(Builder *b, Value *x, int64_t axis, Dim start, Dim size) {
    int at = builder_axis_of(b, x, axis);
    if (!builder_ready(b, start, size))
        return b->nothing;
    Dim whole = x->shape.dims[at];
    Expr starts_inside = expr_and(expr_le(build_dim(b, 0), start), expr_le(start, whole));
    build_require(b, expr_and(starts_inside, expr_le(size, expr_sub(whole, start))),
                  "a part lies outside its tensor");
    return take_steps(b, x, at, start, size, build_dim(b, 1));
}

typedef struct {
    Value *const *values;
    Dim *starts;
    Index index;
    int axis;
} Concatenation;

static Expr load_parts(const Concatenation *c, int first, int end) {
    Index index = c->index;
    if (end - first == 1) {
        index.at[c->axis] = expr_sub(index.at[c->axis], c->starts[first]);
        return expr_load(c->values[first], index.at);
    }
    int middle = (first + end) / 2;
    return expr_guard(expr_lt(index.at[c->axis], c->starts[middle]), load_parts(c, first, middle),
                      load_parts(c, middle, end));
}

/* Each part's index holds the sum of the sizes before it, so a long sum becomes one symbol. */
static Dim kept_short(Builder *b, Dim sum) {
    enum { LONGEST_SUM = 256 };
    return sum->size > LONGEST_SUM ? build_new_symbol(b, sum) : sum;
}

Value *build_concat(Builder *b, Value *const *values, int count, int64_t axis) {
    if (!build_expect(b, count > 0, "there is nothing to concatenate") ||
        !builder_accepts(b, (const void *const *)values, count))
        return b->nothing;
    g_autofree Value **parts = g_new0(Value *, count);
    g_autofree Dim *starts = g_new0(Dim, count);
    /* PyTorch lets an empty list stand for an empty tensor of any shape. */
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!shape_equal(&values[i]->shape, SHAPE(build_dim(b, 0))))
            parts[kept++] = values[i];
    if (kept == 0)
        return values[0];
    int at = builder_axis_of(b, parts[0], axis);
    Shape shape = parts[0]->shape;
    Dim total = build_dim(b, 0);
    for (int i = 0; !b->error && i < kept; i++) {
        const Shape *part = &parts[i]->shape;
        if (!build_expect(b, part->rank == shape.rank, "cannot concatenate ranks %d and %d",
                          shape.rank, part->rank))
            break;
        for (int other = 0; other < shape.rank; other++)
            if (other != at)
                shape.dims[other] = build_same_dim(b, shape.dims[other], part->dims[other],
                                                   "the sizes of concatenated tensors");
        starts[i] = total;
        total = kept_short(b, expr_add(total, part->dims[at]));
    }
    if (b->error)
        return b->nothing;
    shape.dims[at] = total;
    Concatenation concatenation = {parts, starts, shape_axes(&shape), at};
    return build_map(b, &shape, load_parts(&concatenation, 0, kept));
}

Value *build_pad(Builder *b, Value *x, const Dim *before, const Dim *after, Expr fill) {
    if (!builder_ready(b, x, fill))
        return b->nothing;
    Shape shape = x->shape;
    Index index = {0};
    Dim least = build_dim(b, -MAX_DIM), most = build_dim(b, MAX_DIM);
    for (int axis = 0; axis < shape.rank; axis++) {
        for (int side = 0; side < 2; side++) {
            Dim width = side ? after[axis] : before[axis];
            build_require(b, expr_and(expr_le(least, width), expr_le(width, most)),
                          "the padding is too large");
            shape.dims[axis] = expr_add(shape.dims[axis], width);
        }
        index.at[axis] = expr_sub(expr_axis(axis, shape.dims[axis]), before[axis]);
    }
    return build_map(b, &shape, expr_load_or(x, index.at, fill));
}

Expr build_wrap_index(Builder *b, const Shape *shape, Index *index, unsigned mask) {
    Expr valid = expr_number(b->interner, DTYPE_BOOL, true);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (!(mask >> axis & 1) || !builder_ready(b, index->at[axis]))
            continue;
        build_expect(b, !dtype_is_float(index->at[axis]->dtype), "indices must be integers");
        Expr at = expr_cast(index->at[axis], DTYPE_I64);
        at = expr_select(expr_with(EXPR_LT, at, 0), expr_add(at, shape->dims[axis]), at);
        valid = expr_and(valid, expr_inside(at, shape->dims[axis]));
        index->at[axis] = at;
    }
    return valid;
}

Expr build_load_checked(Builder *b, Value *x, const Expr *index, unsigned mask) {
    if (!builder_ready(b, x))
        return value_load(b->nothing);
    Index at = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        at.at[axis] = index[axis];
    Expr valid = build_wrap_index(b, &x->shape, &at, mask), load = expr_load(x, at.at);
    return build_checked(b, valid, load, "an index is out of range");
}

Value *build_gather(Builder *b, Value *x, Value *indices, int64_t axis) {
    int at = builder_axis_of(b, x, axis);
    if (!builder_ready(b, indices))
        return b->nothing;
    int inserted = indices->shape.rank;
    Shape shape = {.rank = x->shape.rank - 1 + inserted};
    for (int i = 0; i < MIN(shape.rank, MAX_RANK); i++)
        shape.dims[i] = i < at              ? x->shape.dims[i]
                        : i < at + inserted ? indices->shape.dims[i - at]
                                            : x->shape.dims[i - inserted + 1];
    if (!builder_check_shape(b, &shape))
        return b->nothing;
    Index axes = shape_axes(&shape), index = axes;
    index.at[at] = expr_load(indices, axes.at + at);
    for (int i = at + 1; i < x->shape.rank; i++)
        index.at[i] = axes.at[i + inserted - 1];
    if (index.at[at]->uses & ~USES_SYMBOL) {
        Expr body = build_load_checked(b, x, index.at, 1U << at);
        Strips strips;
        if (at == 0 && strips_from_quantized(b, x, &strips))
            body = strips_replace_loads(b, body, x, &strips);
        return build_map(b, &shape, body);
    }
    /* One position for the whole result is a slice, and is checked once. */
    build_require(b, build_wrap_index(b, &x->shape, &index, 1U << at), "an index is out of range");
    return build_map(b, &shape, expr_load(x, index.at));
}

Value *build_gather_elements(Builder *b, Value *x, Value *indices, int64_t axis) {
    int at = builder_axis_of(b, x, axis);
    if (!builder_ready(b, indices) ||
        !build_expect(b, indices->shape.rank == x->shape.rank,
                      "the indices have rank %d, but the data has rank %d", indices->shape.rank,
                      x->shape.rank))
        return b->nothing;
    for (int other = 0; other < x->shape.rank; other++)
        if (other != at)
            build_require(b, expr_le(indices->shape.dims[other], x->shape.dims[other]),
                          "the indices are larger than the data");
    Index index = shape_axes(&indices->shape);
    index.at[at] = value_load(indices);
    return build_map(b, &indices->shape, build_load_checked(b, x, index.at, 1U << at));
}

Value *build_ravel(Builder *b, Value *x) {
    return builder_ready(b, x) ? build_reshape(b, x, SHAPE(value_count(x))) : b->nothing;
}

Value *build_reversed(Builder *b, Value *x, int64_t axis) {
    int at = builder_axis_of(b, x, axis);
    if (b->error)
        return b->nothing;
    Index index = shape_axes(&x->shape);
    index.at[at] = expr_sub(dim_affine(x->shape.dims[at], 1, -1), index.at[at]);
    return build_map(b, &x->shape, expr_load(x, index.at));
}
