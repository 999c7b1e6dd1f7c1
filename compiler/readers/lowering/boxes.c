/* The samplers that take boxes. */
#include "compiler/readers/lowering/resize.h"
#include "compiler/readers/lowering/sample.h"

/* A box that asks for more samples along one side of a cell is taken for bad data. */
enum { MAX_SAMPLES = 4096 };

static bool check_crops(Builder *b, Value *x, const Crops *crops, Shape *shape) {
    if (!expect_rank(b, x, 4, 4, "the images") || !expect_rank(b, crops->boxes, 2, 2, "the boxes"))
        return false;
    Dim count = crops->boxes->shape.dims[0];
    expect_shape(b, crops->boxes, SHAPE(count, build_dim(b, 4)), "the boxes");
    expect_shape(b, crops->images, SHAPE(count), "the boxes' images");
    build_require(b, expr_lt(build_dim(b, 0), expr_min(x->shape.dims[2], x->shape.dims[3])),
                  "the images are empty");
    *shape = *SHAPE(count, x->shape.dims[1], crops->height, crops->width);
    return build_expect(b, dtype_is_float(x->dtype), "the images must hold floats");
}

static Value *box_images(Builder *b, Value *x, const Crops *crops) {
    return build_bounded(b, crops->images, x->shape.dims[0], "a box's image is out of range");
}

static Expr box_corner(const Crops *crops, Expr box, int column, DType real) {
    return expr_cast(expr_load(crops->boxes, (Expr[]){box, expr_like(box, column)}), real);
}

/* [boxes, cells, samples, 2]: the two pixels along one side that each sample mixes. */
static TapTable align_side(Builder *b, Value *x, const Crops *crops, const RoiAlign *align,
                           int axis) {
    DType real = working_type(x->dtype);
    Dim boxes = crops->boxes->shape.dims[0], size = x->shape.dims[axis];
    Dim cells = axis == 2 ? crops->height : crops->width;
    Expr box = expr_axis(0, boxes), ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = expr_with(
            EXPR_SUB,
            expr_with(EXPR_MUL, box_corner(crops, box, 3 - axis + 2 * i, real), align->scale),
            align->half_pixel ? 0.5 : 0);
    Expr length = expr_sub(ends[1], ends[0]);
    Expr cell = expr_div(align->half_pixel ? length : expr_with(EXPR_MAX, length, 1),
                         expr_cast(cells, real));
    Expr samples = build_dim(b, align->samples);
    Dim most = samples;
    if (align->samples == 0) {
        samples = expr_to_index(expr_unary(EXPR_CEIL, cell));
        Value *greatest = build_reduction(b, &(Shape){0}, SHAPE(boxes), REDUCE_MAX, samples, NULL);
        most = build_bind(b, expr_with(EXPR_MAX, value_load(greatest), 1));
    }
    require_between(b, most, 1, MAX_SAMPLES, "a box is too large");

    /* A box with fewer samples than the most repeats its last one. */
    Shape table = *SHAPE(boxes, cells, most, build_dim(b, 2));
    Index i = shape_axes(&table);
    Expr divisor = expr_cast(expr_with(EXPR_MAX, samples, 1), real);
    Expr sample = expr_cast(expr_min(i.at[2], dim_affine(samples, 1, -1)), real);
    Expr position = expr_add(expr_add(ends[0], expr_mul(expr_cast(i.at[1], real), cell)),
                             expr_div(expr_mul(expr_with(EXPR_ADD, sample, 0.5), cell), divisor));
    Expr counts = expr_and(expr_le(expr_like(position, -1), position), expr_le(position, size));
    counts = expr_and(counts, expr_lt(align->maximum ? build_dim(b, 0) : i.at[2], samples));
    position =
        expr_clamp(position, expr_like(position, 0), expr_cast(dim_affine(size, 1, -1), real));
    Taps taps = taps_around(INTERPOLATE_LINEAR, position, BORDER_EDGE, size);
    Expr weight = expr_pick(i.at[3], taps.weight, 2);
    weight = expr_select(counts, align->maximum ? weight : expr_div(weight, divisor),
                         expr_like(weight, 0));
    return (TapTable){build_map(b, &table, expr_pick(i.at[3], taps.index, 2)),
                      build_map(b, &table, weight)};
}

Value *build_roi_align(Builder *b, Value *x, const Crops *crops, const RoiAlign *align) {
    Shape shape;
    if (!check_crops(b, x, crops, &shape))
        return b->nothing;
    TapTable rows = align_side(b, x, crops, align, 2), columns = align_side(b, x, crops, align, 3);
    Shape domain = *SHAPE(size_along(b, rows.index, 2), size_along(b, columns.index, 2));
    Index i = shape_axes(&shape), sample = domain_axes(&shape, &domain);
    Expr image = expr_load(box_images(b, x, crops), i.at), mixed = NULL;
    for (int corner = 0; corner < 4; corner++) {
        Expr row[] = {i.at[0], i.at[2], sample.at[0], build_dim(b, corner / 2)};
        Expr column[] = {i.at[0], i.at[3], sample.at[1], build_dim(b, corner % 2)};
        Expr at[] = {image, i.at[1], expr_load(rows.index, row), expr_load(columns.index, column)};
        Expr weight = expr_mul(expr_load(rows.weight, row), expr_load(columns.weight, column));
        Expr term = expr_mul(weight, expr_load(x, at));
        mixed = corner ? expr_binary(align->maximum ? EXPR_MAX : EXPR_ADD, mixed, term) : term;
    }
    Reducer reducer = align->maximum ? REDUCE_MAX : REDUCE_SUM;
    return build_cast(b, build_reduction(b, &shape, &domain, reducer, mixed, NULL), x->dtype);
}

static Expr round_half_up(Expr x) {
    return expr_unary(EXPR_FLOOR, expr_with(EXPR_ADD, x, 0.5));
}

Value *build_roi_max_pool(Builder *b, Value *x, const Crops *crops, double scale) {
    Shape shape;
    if (!check_crops(b, x, crops, &shape))
        return b->nothing;
    Shape domain = *SHAPE(x->shape.dims[2], x->shape.dims[3]);
    Index i = shape_axes(&shape), pixel = domain_axes(&shape, &domain);
    Expr inside = expr_number(b->interner, DTYPE_BOOL, 1), occupied = inside;
    for (int d = 0; d < 2; d++) {
        Expr ends[2];
        for (int e = 0; e < 2; e++)
            ends[e] = round_half_up(
                expr_with(EXPR_MUL, box_corner(crops, i.at[0], 1 - d + 2 * e, DTYPE_F32), scale));
        Expr length = expr_with(EXPR_MAX, expr_with(EXPR_ADD, expr_sub(ends[1], ends[0]), 1), 1);
        Expr cell = expr_div(length, shape.dims[2 + d]), at = i.at[2 + d];
        Expr from = expr_add(ends[0], expr_unary(EXPR_FLOOR, expr_mul(at, cell)));
        Expr to = expr_add(ends[0], expr_unary(EXPR_CEIL, expr_mul(dim_affine(at, 1, 1), cell)));
        inside = expr_and(inside, expr_and(expr_le(from, pixel.at[d]), expr_lt(pixel.at[d], to)));
        occupied =
            expr_and(occupied, expr_lt(expr_with(EXPR_MAX, from, 0), expr_min(to, domain.dims[d])));
    }
    Expr at[] = {expr_load(box_images(b, x, crops), i.at), i.at[1], pixel.at[0], pixel.at[1]};
    Expr total = expr_total(b->interner, x->dtype);
    return build_reduction(b, &shape, &domain, REDUCE_MAX,
                           expr_guard(inside, expr_load(x, at), expr_lowest(b->interner, x->dtype)),
                           expr_select(occupied, total, expr_like(total, 0)));
}

Value *build_crop_and_resize(Builder *b, Value *x, const Crops *crops, Interpolation mode,
                             double outside) {
    Shape shape;
    if (!check_crops(b, x, crops, &shape))
        return b->nothing;
    DType real = working_type(x->dtype);
    Index i = shape_axes(&shape);
    Expr inside = expr_number(b->interner, DTYPE_BOOL, 1);
    Taps taps[2];
    for (int d = 0; d < 2; d++) {
        Dim size = x->shape.dims[2 + d], count = shape.dims[2 + d];
        Expr spread = expr_crop_position(expr_axis(1, count), count, size,
                                         box_corner(crops, i.at[0], d, real),
                                         box_corner(crops, i.at[0], 2 + d, real));
        Value *positions = build_map(b, SHAPE(shape.dims[0], count), spread);
        Expr position = expr_load(positions, (Expr[]){i.at[0], i.at[2 + d]});
        inside = expr_and(inside, expr_position_inside(position, size));
        taps[d] =
            taps_around(mode, mode == INTERPOLATE_NEAREST ? round_half_up(position) : position,
                        BORDER_EDGE, size);
    }
    i.at[0] = expr_load(box_images(b, x, crops), i.at);
    Expr y =
        expr_select(inside, expr_blend(x, i, 2, taps), expr_number(b->interner, real, outside));
    return build_map(b, &shape, expr_cast(y, x->dtype));
}
