/* Nearest is one gather. Linear and cubic filter one axis at a time, from tables of indices and
 * weights that fold to constants when the sizes are. */
#include "compiler/readers/lowering/resize.h"

static bool whole_constant(Expr x, int64_t *whole) {
    double number = x && x->op == EXPR_CONST ? expr_real(x) : 0;
    *whole = number >= 1 && number <= 1 << 20 ? (int64_t)number : 0;
    return *whole && *whole == number;
}

Dim build_scaled_size(Builder *b, Dim size, Expr scale) {
    int64_t factor;
    if (whole_constant(scale, &factor))
        return dim_affine(size, factor, 0);
    scale = expr_cast(scale, DTYPE_F32);
    Expr scaled = expr_mul(expr_cast(size, DTYPE_F32), scale);
    build_require(b, expr_lt(expr_like(scale, 0), scale), "a scale is not above zero");
    build_require(b, expr_with(EXPR_LE, scaled, MAX_DIM), "a scale is too large");
    return build_bind(b, expr_cast(scaled, DTYPE_I64));
}

Expr expr_crop_position(Expr at, Dim count, Dim size, Expr start, Expr end) {
    DType real = start ? start->dtype : DTYPE_F32;
    Expr last = expr_cast(dim_affine(size, 1, -1), real);
    Expr steps = expr_cast(expr_with(EXPR_MAX, dim_affine(count, 1, -1), 1), real);
    /* Dividing last keeps the end of a whole-image crop exactly on the last element. */
    Expr offset =
        expr_div(expr_mul(expr_mul(expr_cast(at, real), expr_sub(end, start)), last), steps);
    Expr middle = expr_mul(expr_with(EXPR_MUL, expr_add(start, end), 0.5), last);
    return expr_select(expr_with(EXPR_EQ, count, 1), middle,
                       expr_add(expr_mul(start, last), offset));
}

Expr expr_position_inside(Expr position, Dim size) {
    return expr_and(expr_le(expr_like(position, 0), position),
                    expr_le(position, dim_affine(size, 1, -1)));
}

static Expr source_position(const Resize *resize, int d, Dim size, Expr at, DType real) {
    const ResizedAxis *axis = &resize->axes[d];
    Expr x = expr_cast(at, real), scale = expr_cast(axis->scale, real);
    Expr length = expr_cast(size, real), count = expr_cast(axis->size, real);
    Expr centre = expr_div(expr_with(EXPR_ADD, x, 0.5), scale);
    Expr half_pixel = expr_with(EXPR_SUB, centre, 0.5);
    switch (resize->map) {
    case MAP_HALF_PIXEL_SYMMETRIC:
        return expr_add(expr_with(EXPR_MUL, expr_sub(length, expr_div(count, scale)), 0.5),
                        half_pixel);
    case MAP_PYTORCH_HALF_PIXEL:
        return expr_select(expr_with(EXPR_EQ, axis->size, 1), expr_like(x, 0), half_pixel);
    case MAP_ALIGN_CORNERS:
        return expr_div(expr_mul(x, expr_with(EXPR_SUB, length, 1)),
                        expr_with(EXPR_MAX, expr_with(EXPR_SUB, count, 1), 1));
    case MAP_ASYMMETRIC:
        return expr_div(x, scale);
    case MAP_TF_HALF_PIXEL:
        return centre;
    case MAP_STEPS:
    case MAP_CENTRED_STEPS:
        return expr_mul(expr_with(EXPR_ADD, x, resize->map == MAP_STEPS ? 0 : 0.5),
                        expr_cast(expr_div(expr_like(axis->scale, 1), axis->scale), real));
    case MAP_CROP:
        return expr_crop_position(at, axis->size, size, expr_cast(axis->start, real),
                                  expr_cast(axis->end, real));
    default:
        return half_pixel;
    }
}

static Expr is_unchanged(const Resize *resize, int d, Dim size) {
    const ResizedAxis *axis = &resize->axes[d];
    Expr same = expr_eq(axis->size, size);
    if (resize->map == MAP_CROP)
        return expr_and(
            same, expr_and(expr_with(EXPR_EQ, axis->start, 0), expr_with(EXPR_EQ, axis->end, 1)));
    return expr_and(same, expr_with(EXPR_EQ, axis->scale, 1));
}

static Expr round_position(Rounding rounding, Expr position, Expr scale) {
    Expr down = expr_unary(EXPR_FLOOR, position), up = expr_unary(EXPR_CEIL, position);
    Expr fraction = expr_sub(position, down);
    Expr rounded[] = {
        [ROUND_HALF_DOWN] = expr_select(expr_with(EXPR_LE, fraction, 0.5), down, up),
        [ROUND_HALF_UP] = expr_select(expr_with(EXPR_LT, fraction, 0.5), down, up),
        [ROUND_FLOOR] = down,
        [ROUND_CEIL] = up,
        [ROUND_CEIL_IF_SHRINKING] = expr_select(expr_with(EXPR_LT, scale, 1), up, down),
    };
    return rounded[rounding];
}

/* Whether each element is just repeated, as in the usual upsampling by a whole factor. */
static bool repeats_elements(const Resize *resize, int d, Dim size, int64_t *factor) {
    bool floors = resize->rounding == ROUND_FLOOR || resize->rounding == ROUND_CEIL_IF_SHRINKING;
    bool halves = resize->rounding == ROUND_HALF_DOWN || resize->rounding == ROUND_HALF_UP;
    return ((resize->map == MAP_ASYMMETRIC && floors) ||
            (resize->map == MAP_HALF_PIXEL && halves)) &&
           whole_constant(resize->axes[d].scale, factor) &&
           resize->axes[d].size == dim_affine(size, *factor, 0);
}

/* In f32, as the frameworks that export these models compute it: ties then fall the same way. */
static Expr nearest_index(Builder *b, const Resize *resize, int d, Dim size, Expr at) {
    const ResizedAxis *axis = &resize->axes[d];
    Expr unchanged = is_unchanged(resize, d, size);
    int64_t factor;
    if (expr_is(unchanged, 1))
        return at;
    if (repeats_elements(resize, d, size, &factor))
        return expr_with(EXPR_FLOOR_DIV, at, factor);
    Expr entry = expr_axis(0, axis->size);
    Expr position = source_position(resize, d, size, entry, DTYPE_F32);
    Expr index = expr_to_index(round_position(resize->rounding, position, axis->scale));
    index = expr_select(unchanged, entry, expr_fold_index(BORDER_EDGE, index, size));
    return expr_load(build_map(b, SHAPE(axis->size), index), &at);
}

static Value *resize_nearest(Builder *b, Value *x, const Resize *resize, const Shape *shape) {
    Index i = shape_axes(shape);
    for (int d = 0; d < shape->rank; d++)
        i.at[d] = nearest_index(b, resize, d, x->shape.dims[d], i.at[d]);
    return build_map(b, shape, expr_load(x, i.at));
}

/* [size of the result, taps] */
static TapTable make_filter(Builder *b, const Resize *resize, int d, Dim size, DType dtype) {
    const ResizedAxis *axis = &resize->axes[d];
    Expr one = expr_number(b->interner, DTYPE_F64, 1);
    Expr squeeze = resize->antialias ? expr_min(axis->scale, one) : one;
    Expr radius = expr_div(expr_like(one, resize->mode == INTERPOLATE_CUBIC ? 2 : 1), squeeze);
    if (resize->antialias)
        radius = expr_select(expr_with(EXPR_EQ, axis->size, 0), one, radius);
    Dim reach = build_bind(b, expr_to_index(expr_unary(EXPR_CEIL, radius)));
    Shape table = *SHAPE(axis->size, dim_affine(reach, 2, 0));
    Index i = shape_axes(&table);
    Expr position = source_position(resize, d, size, i.at[0], DTYPE_F64);
    Expr index = expr_add(expr_to_index(expr_unary(EXPR_FLOOR, position)),
                          expr_add(i.at[1], dim_affine(reach, -1, 1)));
    Expr distance = expr_mul(expr_sub(expr_cast(index, DTYPE_F64), position), squeeze);
    Expr weight = expr_tap_weight(resize->mode, distance, resize->cubic_a);
    if (resize->exclude_outside)
        weight = expr_select(expr_inside(index, size), weight, expr_like(one, 0));
    Value *weights = build_map(b, &table, weight);
    if (resize->exclude_outside || resize->antialias)
        weights = build_binary(b, EXPR_DIV, weights, build_reduce(b, REDUCE_SUM, weights, 2, true));
    return (TapTable){build_map(b, &table, expr_fold_index(BORDER_EDGE, index, size)),
                      build_cast(b, weights, dtype)};
}

static Expr filter_term(const TapTable *filter, Value *x, Index i, int d, Expr tap) {
    Expr entry[] = {i.at[d], tap};
    i.at[d] = expr_load(filter->index, entry);
    return expr_mul(expr_load(filter->weight, entry), expr_load(x, i.at));
}

static Value *filter_axis(Builder *b, Value *x, const Resize *resize, int d) {
    Expr unchanged = is_unchanged(resize, d, x->shape.dims[d]);
    if (expr_is(unchanged, 1))
        return x;
    TapTable filter = make_filter(b, resize, d, x->shape.dims[d], x->dtype);
    if (b->error)
        return b->nothing;
    Shape shape = x->shape, taps = *SHAPE(filter.index->shape.dims[1]);
    shape.dims[d] = resize->axes[d].size;
    Index i = shape_axes(&shape);
    int64_t count;
    if (!dim_is_static(taps.dims[0], &count) || count > MAX_TAPS) {
        Expr term = filter_term(&filter, x, i, d, domain_axes(&shape, &taps).at[0]);
        return build_reduction(b, &shape, &taps, REDUCE_SUM, term, NULL);
    }
    Expr sum = filter_term(&filter, x, i, d, build_dim(b, 0));
    for (int t = 1; t < count; t++)
        sum = expr_add(sum, filter_term(&filter, x, i, d, build_dim(b, t)));
    return build_map(b, &shape, expr_guard(unchanged, expr_load(x, i.at), sum));
}

/* The innermost axis goes first: it needs a gather, which is cheapest before the others grow. */
static Value *resize_filtered(Builder *b, Value *x, const Resize *resize) {
    DType dtype = x->dtype;
    bool real = dtype_is_float(dtype);
    x = build_cast(b, x, real ? working_type(dtype) : DTYPE_F64);
    for (int d = x->shape.rank - 1; d >= 0 && !b->error; d--)
        x = filter_axis(b, x, resize, d);
    return build_cast(b, real ? x : build_unary(b, EXPR_ROUND, x), dtype);
}

static Value *fill_outside(Builder *b, Value *y, const Shape *source, const Resize *resize) {
    Index i = shape_axes(&y->shape);
    Expr inside = expr_number(b->interner, DTYPE_BOOL, 1);
    for (int d = 0; d < y->shape.rank; d++) {
        Dim size = source->dims[d];
        Expr position = source_position(resize, d, size, i.at[d], DTYPE_F32);
        inside = expr_and(
            inside, expr_or(is_unchanged(resize, d, size), expr_position_inside(position, size)));
    }
    Expr fill = expr_number(b->interner, y->dtype, resize->outside);
    return build_map(b, &y->shape, expr_select(inside, value_load(y), fill));
}

Value *build_resize(Builder *b, Value *x, const Resize *resize) {
    Shape shape = x->shape;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = resize->axes[d].size;
        if (shape.dims[d] == x->shape.dims[d])
            continue;
        require_between(b, shape.dims[d], 0, MAX_DIM, "a size is negative or too large");
        build_require(b,
                      expr_or(expr_with(EXPR_EQ, shape.dims[d], 0),
                              expr_lt(build_dim(b, 0), x->shape.dims[d])),
                      "an empty axis cannot be resized");
    }
    if (b->error)
        return b->nothing;
    Value *y = resize->mode == INTERPOLATE_NEAREST ? resize_nearest(b, x, resize, &shape)
                                                   : resize_filtered(b, x, resize);
    return resize->map == MAP_CROP ? fill_outside(b, y, &x->shape, resize) : y;
}
