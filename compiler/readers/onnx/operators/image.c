/* Resizing, and sampling at boxes and grids. */
#include "compiler/readers/lowering/resize.h"
#include "compiler/readers/lowering/sample.h"
#include "compiler/readers/onnx/operator.h"

static Interpolation read_interpolation(Op *op, Interpolation otherwise) {
    if (!attr_text(op, "mode", NULL))
        return otherwise;
    int choice = attr_choice(op, "mode", "nearest", "linear", "cubic", "bilinear", "bicubic");
    return choice > INTERPOLATE_CUBIC ? choice - 2 : choice;
}

static Value *unless_empty(Value *x) {
    return x && !expr_is(value_count(x), 0) ? x : NULL;
}

static void read_reals(Builder *b, Value *listed, int count, DType dtype, Expr *reals,
                       const char *what) {
    expect_shape(b, listed, SHAPE(build_dim(b, count)), what);
    listed = build_reshape(b, listed, SHAPE(build_dim(b, count)));
    for (int i = 0; i < count; i++)
        reals[i] = expr_cast(build_element(b, listed, i), dtype);
}

static void size_by_scales(Builder *b, Resize *resize, const Shape *shape, const Axes *axes,
                           Value *listed) {
    Expr scales[MAX_RANK];
    read_reals(b, listed, axes->count, DTYPE_F64, scales, "the scales");
    for (int d = 0; d < shape->rank; d++) {
        resize->axes[d].scale =
            axes_choose(axes, d, scales, expr_number(b->interner, DTYPE_F64, 1));
        resize->axes[d].size = build_scaled_size(b, shape->dims[d], resize->axes[d].scale);
    }
}

static Expr size_ratio(Builder *b, Dim to, Dim from) {
    for (int factor = 1; factor <= 16; factor++)
        if (to == dim_affine(from, factor, 0))
            return expr_number(b->interner, DTYPE_F64, factor);
    return expr_div(expr_cast(to, DTYPE_F64), expr_cast(expr_with(EXPR_MAX, from, 1), DTYPE_F64));
}

enum { STRETCH, NOT_LARGER, NOT_SMALLER };

static void size_by_sizes(Builder *b, Resize *resize, const Shape *shape, const Axes *axes,
                          Value *listed, int policy) {
    Dim sizes[MAX_RANK];
    if (!build_expect(b, build_to_dims(b, listed, sizes, MAX_RANK) == axes->count,
                      "sizes must have %d entries", axes->count))
        return;
    Expr common = NULL;
    for (int d = 0; d < shape->rank; d++) {
        ResizedAxis *axis = &resize->axes[d];
        axis->size = axes_choose(axes, d, sizes, shape->dims[d]);
        axis->scale = size_ratio(b, axis->size, shape->dims[d]);
        if (expr_is(axes_contain(b, axes, d), 1))
            common = common ? expr_binary(policy == NOT_LARGER ? EXPR_MIN : EXPR_MAX, common,
                                          axis->scale)
                            : axis->scale;
    }
    for (int d = 0; d < shape->rank && policy != STRETCH; d++) {
        if (!expr_is(axes_contain(b, axes, d), 1))
            continue;
        resize->axes[d].scale = common;
        resize->axes[d].size =
            expr_to_index(expr_with(EXPR_ADD, expr_mul(common, shape->dims[d]), 0.5));
    }
}

static void read_crop(Builder *b, Resize *resize, int rank, const Axes *axes, Value *roi) {
    Expr ends[2 * MAX_RANK];
    if (!build_expect(b, roi, "tf_crop_and_resize needs roi"))
        return;
    read_reals(b, roi, 2 * axes->count, DTYPE_F32, ends, "roi");
    for (int d = 0; d < rank; d++) {
        resize->axes[d].start = axes_choose(axes, d, ends, expr_number(b->interner, DTYPE_F32, 0));
        resize->axes[d].end =
            axes_choose(axes, d, ends + axes->count, expr_number(b->interner, DTYPE_F32, 1));
    }
}

static Value *read_resize(Builder *b, Op *op) {
    Value *x = op->in[0], *scales = unless_empty(op->in[2]), *sizes = unless_empty(op->in[3]);
    Resize resize = {
        .mode = read_interpolation(op, INTERPOLATE_NEAREST),
        .map = attr_choice(op, "coordinate_transformation_mode", "half_pixel",
                           "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"),
        .rounding = attr_choice(op, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                                "floor", "ceil"),
        .cubic_a = attr_float(op, "cubic_coeff_a", -0.75F),
        .antialias = attr_int(op, "antialias", 0),
        .exclude_outside = attr_int(op, "exclude_outside", 0),
        .outside = attr_float(op, "extrapolation_value", 0),
    };
    int policy =
        attr_choice(op, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    Axes axes = axes_from(b, unless_empty(attr_numbers(op, "axes")), x->shape.rank, x->shape.rank);
    if (sizes)
        size_by_sizes(b, &resize, &x->shape, &axes, sizes, policy);
    else if (build_expect(b, scales, "it needs scales or sizes"))
        size_by_scales(b, &resize, &x->shape, &axes, scales);
    if (resize.map == MAP_CROP)
        read_crop(b, &resize, x->shape.rank, &axes, unless_empty(op->in[1]));
    return b->error ? b->nothing : build_resize(b, x, &resize);
}

static Value *read_upsample(Builder *b, Op *op) {
    Value *x = op->in[0], *scales = input_or_attr(op, 1, "scales");
    Resize resize = {.mode = read_interpolation(op, INTERPOLATE_NEAREST),
                     .map = MAP_ASYMMETRIC,
                     .rounding = ROUND_CEIL_IF_SHRINKING,
                     .cubic_a = -0.75};
    Axes axes = axes_from(b, NULL, x->shape.rank, x->shape.rank);
    if (build_expect(b, scales, "it needs scales"))
        size_by_scales(b, &resize, &x->shape, &axes, scales);
    return b->error ? b->nothing : build_resize(b, x, &resize);
}

static Value *read_roi_align(Builder *b, Op *op) {
    Crops crops = {op->in[1], op->in[2], build_dim(b, attr_positive(op, "output_height", 1)),
                   build_dim(b, attr_positive(op, "output_width", 1))};
    int shifted =
        !attr_choice(op, "coordinate_transformation_mode", "half_pixel", "output_half_pixel");
    RoiAlign align = {.scale = attr_float(op, "spatial_scale", 1),
                      .samples = MAX(attr_int(op, "sampling_ratio", 0), 0),
                      .half_pixel = shifted && op->version >= 16,
                      .maximum = attr_choice(op, "mode", "avg", "max")};
    return build_roi_align(b, op->in[0], &crops, &align);
}

static Crops sized_crops(Builder *b, Value *boxes, Value *images, Value *size) {
    Shape sides = size ? build_to_shape(b, size) : (Shape){0};
    if (build_expect(b, sides.rank == 2, "the size of a crop must be a height and a width"))
        require_between(b, expr_min(sides.dims[0], sides.dims[1]), 1, MAX_DIM,
                        "the size of a crop is not positive");
    return (Crops){boxes, images, sides.dims[0], sides.dims[1]};
}

static Value *read_max_roi_pool(Builder *b, Op *op) {
    Value *rois = op->in[1];
    Value *boxes = build_narrow(b, rois, 1, build_dim(b, 1), build_dim(b, 4));
    Crops crops = sized_crops(b, boxes, build_at(b, rois, 1, build_dim(b, 0)),
                              attr_numbers(op, "pooled_shape"));
    return build_roi_max_pool(b, op->in[0], &crops, attr_float(op, "spatial_scale", 1));
}

static Value *read_crop_and_resize(Builder *b, Op *op) {
    Crops crops = sized_crops(b, op->in[1], op->in[2], op->in[3]);
    Interpolation mode =
        attr_choice(op, "mode", "bilinear", "nearest") ? INTERPOLATE_NEAREST : INTERPOLATE_LINEAR;
    return build_crop_and_resize(b, op->in[0], &crops, mode,
                                 attr_float(op, "extrapolation_value", 0));
}

static Value *read_grid_sample(Builder *b, Op *op) {
    Interpolation mode = read_interpolation(op, INTERPOLATE_LINEAR);
    Border border = attr_choice(op, "padding_mode", "zeros", "border", "reflection");
    return build_grid_sample(b, op->in[0], op->in[1], mode, border,
                             attr_int(op, "align_corners", 0));
}

static Value *read_affine_grid(Builder *b, Op *op) {
    Value *theta = op->in[0];
    Shape image = build_to_shape(b, op->in[1]);
    int spatial = image.rank - 2, inset = !attr_int(op, "align_corners", 0);
    if (!build_expect(b, spatial == 2 || spatial == 3, "size must have 4 or 5 entries"))
        return b->nothing;
    expect_shape(b, theta, SHAPE(image.dims[0], build_dim(b, spatial), build_dim(b, spatial + 1)),
                 "theta");
    Shape shape = shape_splice(b, &image, 0, 2, SHAPE(size_along(b, theta, 0)));
    shape_append(b, &shape, build_dim(b, spatial));
    if (b->error)
        return b->nothing;
    Index i = shape_axes(&shape);
    Expr at[] = {i.at[0], i.at[spatial + 1], build_dim(b, spatial)}, sum = expr_load(theta, at);
    for (int d = 1; d <= spatial; d++) {
        Expr span =
            expr_cast(expr_with(EXPR_MAX, dim_affine(shape.dims[d], 1, inset - 1), 1), DTYPE_F64);
        at[2] = build_dim(b, spatial - d);
        Expr unit = expr_with(EXPR_SUB, expr_div(dim_affine(i.at[d], 2, inset), span), 1);
        sum = expr_add(sum, expr_mul(expr_load(theta, at), unit));
    }
    return build_map(b, &shape, expr_cast(sum, theta->dtype));
}

const OpRow IMAGE_OPS[] = {
    {"Upsample", 7, read_upsample, 1, 2, 0},
    {"Resize", 10, read_upsample, 2, 2, 0},
    {"Resize", 11, read_resize, 1, 4, 0},
    {"RoiAlign", 10, read_roi_align, 3, 3, 0},
    {"MaxRoiPool", 1, read_max_roi_pool, 2, 2, 0},
    {"com.microsoft.CropAndResize", 1, read_crop_and_resize, 4, 4, 0},
    {"GridSample", 16, read_grid_sample, 2, 2, 0},
    {"AffineGrid", 20, read_affine_grid, 2, 2, 0},
    {0},
};
