/* Padding, resizing and rearranging images. */
#include "compiler/readers/lowering/resize.h"
#include "compiler/readers/lowering/sample.h"
#include "compiler/readers/torch/operator.h"

#include <math.h>

/* The widths come in pairs, from the last axis back. */
static Aten pad_with(const AtenCall *c, Border border, int value) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Dim widths[2 * MAX_RANK], before[MAX_RANK], after[MAX_RANK];
    int count = arg_dims(c, 1, widths, 2 * x->shape.rank);
    if (!build_expect(b, count % 2 == 0, "the widths of padding must come in pairs"))
        return (Aten){0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int pair = 2 * (x->shape.rank - 1 - axis);
        before[axis] = pair < count ? widths[pair] : build_dim(b, 0);
        after[axis] = pair < count ? widths[pair + 1] : build_dim(b, 0);
    }
    Expr fill = expr_cast(arg_given(c, value) ? arg_number(c, value) : build_dim(b, 0), x->dtype);
    if (border == BORDER_CONSTANT || border == BORDER_WRAP)
        return result(c, build_border_pad(b, x, border, before, after, fill));
    /* A mirror sees the part that the other end crops, so cropping comes last. */
    Dim grown[2][MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        grown[0][axis] = expr_with(EXPR_MAX, before[axis], 0);
        grown[1][axis] = expr_with(EXPR_MAX, after[axis], 0);
        before[axis] = expr_with(EXPR_MIN, before[axis], 0);
        after[axis] = expr_with(EXPR_MIN, after[axis], 0);
    }
    x = build_border_pad(b, x, border, grown[0], grown[1], fill);
    return result(c, build_pad(b, x, before, after, fill));
}

static Aten pad(const AtenCall *c) {
    static const Border MODES[] = {BORDER_CONSTANT, BORDER_REFLECT, BORDER_EDGE, BORDER_WRAP};
    return pad_with(c, MODES[arg_choice(c, 2, "constant reflect replicate circular")], 3);
}

static Aten pad_in_mode(const AtenCall *c) {
    return pad_with(c, c->op->variant, 2);
}

/* A variant is an Interpolation, and these flags. */
enum { MODE = 3, EXACT = 4, ANTIALIAS = 8 };

static Dim scaled_size(Builder *b, Dim size, Expr factor) {
    double known = factor->op == EXPR_CONST ? expr_real(factor) : 0;
    if (known >= 1 && known <= 1 << 20 && known == floor(known))
        return dim_affine(size, (int64_t)known, 0);
    return build_bind(b, expr_unary(EXPR_FLOOR, expr_mul(expr_cast(size, DTYPE_F64), factor)));
}

/* The factors are one list, or an argument for each axis. NULL where there is none. */
static Expr given_factor(const AtenCall *c, int first, int axis) {
    Aten list = c->at[first];
    AtenCall one = *c;
    one.at[first] = list.kind != ATEN_LIST ? c->at[first + axis]
                    : axis < list.count    ? list.items[axis]
                                           : (Aten){0};
    return arg_given(&one, first) ? expr_cast(arg_number(&one, first), DTYPE_F64) : NULL;
}

static ResizedAxis resized_axis(Builder *b, Dim in, Dim out, Expr factor) {
    if (!build_expect(b, out || factor, "either output_size or scale_factors is needed"))
        return (ResizedAxis){0};
    out = out ? out : scaled_size(b, in, factor);
    Dim times = expr_floor_div(out, in);
    if (!factor)
        factor = expr_mul(times, in) == out ? times : expr_div(expr_cast(out, DTYPE_F64), in);
    return (ResizedAxis){.size = out, .scale = expr_cast(factor, DTYPE_F64)};
}

/* Whether multiplying by 1 / scale in f32 finds the same elements as dividing whole numbers. */
static bool repeats_exactly(const Resize *resize, int rank) {
    for (int axis = 2; axis < rank; axis++) {
        Expr scale = resize->axes[axis].scale;
        double times = scale->op == EXPR_CONST ? expr_real(scale) : 0;
        if (times < 1 || times != floor(times) || (float)(1 / times) < 1 / times)
            return false;
    }
    return true;
}

static Aten upsample(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Shape sizes = arg_shape(c, 1);
    bool nearest = (c->op->variant & MODE) == INTERPOLATE_NEAREST,
         smooth = c->op->variant & ANTIALIAS;
    bool corners = !nearest && arg_flag(c, 2);
    if (!nearest && (!dtype_is_float(x->dtype) || (smooth && corners)))
        return refuse(c, "interpolating integers, or with both antialias and align_corners,");
    expect_rank(b, x, sizes.rank ? sizes.rank + 2 : 3, sizes.rank ? sizes.rank + 2 : 5,
                "the input");
    Resize resize = {.mode = c->op->variant & MODE,
                     .map = corners ? MAP_ALIGN_CORNERS : MAP_HALF_PIXEL,
                     .rounding = ROUND_FLOOR,
                     .cubic_a = smooth ? -0.5 : -0.75,
                     .antialias = smooth,
                     .exclude_outside = smooth};
    for (int axis = 0; !b->error && axis < x->shape.rank; axis++) {
        Dim in = x->shape.dims[axis];
        resize.axes[axis] =
            axis < 2 ? (ResizedAxis){.size = in, .scale = expr_number(b->interner, DTYPE_F64, 1)}
                     : resized_axis(b, in, sizes.dims[axis - 2],
                                    given_factor(c, nearest ? 2 : 3, axis - 2));
    }
    if (b->error)
        return (Aten){0};
    if (nearest)
        resize.map = repeats_exactly(&resize, x->shape.rank) ? MAP_ASYMMETRIC
                     : c->op->variant & EXACT                ? MAP_CENTRED_STEPS
                                                             : MAP_STEPS;
    return result(c, build_resize(b, x, &resize));
}

static Aten grid_sampler(const AtenCall *c) {
    static const Interpolation MODES[] = {INTERPOLATE_LINEAR, INTERPOLATE_NEAREST,
                                          INTERPOLATE_CUBIC};
    static const Border BORDERS[] = {BORDER_CONSTANT, BORDER_EDGE, BORDER_REFLECT};
    uint64_t mode = arg_int(c, 2), border = arg_int(c, 3);
    if (mode >= G_N_ELEMENTS(MODES) || border >= G_N_ELEMENTS(BORDERS))
        return refuse(c, "this mode of sampling");
    return result(c, build_grid_sample(c->b, arg_tensor(c, 0), arg_tensor(c, 1), MODES[mode],
                                       BORDERS[border], arg_flag(c, 4)));
}

/* Variant 1 is the inverse. */
static Aten pixel_shuffle(const AtenCall *c) {
    static const int64_t ORDERS[][5] = {{0, 3, 1, 4, 2}, {0, 2, 4, 1, 3}};
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Dim side = arg_dim(c, 1), area = expr_mul(side, side);
    require_between(b, side, 1, 1 << 10, "the factor is out of range");
    if (!expect_rank(b, x, 3, MAX_RANK, "the input"))
        return (Aten){0};
    Shape shape = x->shape;
    Dim *image = shape.dims + shape.rank - 3;
    const Dim *in = x->shape.dims + shape.rank - 3;
    bool inverse = c->op->variant;
    for (int i = 0; i < 3; i++)
        image[i] = expr_binary(inverse == !i ? EXPR_MUL : EXPR_FLOOR_DIV, in[i], i ? side : area);
    x = build_reshape(b, x,
                      inverse ? SHAPE(NULL, image[1], side, image[2], side)
                              : SHAPE(NULL, side, side, in[1], in[2]));
    return result(c, b->error ? NULL
                              : build_reshape(b, build_transpose(b, x, ORDERS[inverse]), &shape));
}

static Aten channel_shuffle(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Dim groups = arg_dim(c, 1), each = expr_floor_div(size_along(b, x, 1), groups);
    Value *y = build_reshape(b, x,
                             SHAPE(size_along(b, x, 0), groups, each,
                                   shape_product(b->interner, &x->shape, 2, x->shape.rank)));
    return result(c, build_reshape(b, build_move_axis(b, y, 1, 2), &x->shape));
}

static Aten im2col(const AtenCall *c) {
    Builder *b = c->b;
    Value *x = arg_tensor(c, 0);
    Window w = window_new();
    int64_t *lists[] = {w.kernel, w.dilation, w.before, w.stride};
    for (int i = 0; i < 4; i++)
        arg_ints(c, 1 + i, lists[i], 2);
    w.after[0] = w.before[0];
    w.after[1] = w.before[1];
    if (!expect_rank(b, x, 3, 4, "the input"))
        return (Aten){0};
    Shape shape = x->shape;
    x = shape.rank == 3 ? build_unsqueeze(b, x, 0) : x;
    const Dim *out = build_max_pool(b, x, &w, NULL)->shape.dims; /* for its shape alone */
    if (b->error)
        return (Aten){0};
    Shape cells = *SHAPE(out[0], out[1], build_dim(b, w.kernel[0]), build_dim(b, w.kernel[1]),
                         out[2], out[3]);
    Index i = shape_axes(&cells);
    for (int axis = 0; axis < 2; axis++)
        i.at[2 + axis] = expr_add(dim_affine(i.at[2 + axis], w.dilation[axis], -w.before[axis]),
                                  dim_affine(i.at[4 + axis], w.stride[axis], 0));
    Value *y = build_map(b, &cells, expr_load_or(x, i.at, expr_number(b->interner, x->dtype, 0)));
    shape.rank--;
    shape.dims[shape.rank - 2] = shape_product(b->interner, &cells, 1, 4);
    shape.dims[shape.rank - 1] = shape_product(b->interner, &cells, 4, 6);
    return result(c, build_reshape(b, y, &shape));
}

#define FACTORS " scale_factors=None second=None third=None"
#define NEAREST "input output_size" FACTORS
#define FILTERED "input output_size align_corners" FACTORS

const AtenOperator ATEN_IMAGES[] = {
    {"pad", "self pad mode=constant value=None", pad, 0, 0},
    {"constant_pad_nd", "self pad value=0", pad_in_mode, BORDER_CONSTANT, 0},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", "self padding", pad_in_mode,
     BORDER_REFLECT, MOVES_ELEMENTS},
    {"replication_pad1d replication_pad2d replication_pad3d", "self padding", pad_in_mode,
     BORDER_EDGE, MOVES_ELEMENTS},
    {"_pad_circular", "self pad", pad_in_mode, BORDER_WRAP, MOVES_ELEMENTS},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", NEAREST, upsample,
     INTERPOLATE_NEAREST, MOVES_ELEMENTS},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", NEAREST,
     upsample, INTERPOLATE_NEAREST | EXACT, MOVES_ELEMENTS},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", FILTERED, upsample,
     INTERPOLATE_LINEAR, 0},
    {"upsample_bicubic2d", FILTERED, upsample, INTERPOLATE_CUBIC, 0},
    {"_upsample_bilinear2d_aa", FILTERED, upsample, INTERPOLATE_LINEAR | ANTIALIAS, 0},
    {"_upsample_bicubic2d_aa", FILTERED, upsample, INTERPOLATE_CUBIC | ANTIALIAS, 0},
    {"grid_sampler grid_sampler_2d grid_sampler_3d",
     "input grid interpolation_mode padding_mode align_corners", grid_sampler, 0, 0},
    {"pixel_shuffle", "self upscale_factor", pixel_shuffle, 0, MOVES_ELEMENTS},
    {"pixel_unshuffle", "self downscale_factor", pixel_shuffle, 1, MOVES_ELEMENTS},
    {"channel_shuffle", "self groups", channel_shuffle, 0, MOVES_ELEMENTS},
    {"im2col", "self kernel_size dilation padding stride", im2col, 0, 0},
    {0},
};
