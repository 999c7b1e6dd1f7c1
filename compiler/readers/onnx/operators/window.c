/* Convolutions and pooling: operators that slide a window over x[n,c,...]. */
#include "compiler/readers/lowering/patterns.h"
#include "compiler/readers/lowering/sample.h"
#include "compiler/readers/onnx/operator.h"

/* Copies an attribute with one entry for each spatial axis, if it is there. */
static bool attr_per_axis(Op *op, const char *name, int count, int64_t least, int64_t *values) {
    Ints given = attr_ints(op, name);
    build_expect(op->b, given.count == 0 || given.count == count, "%s must have %d entries", name,
                 count);
    for (int i = 0; i < given.count && !op->b->error; i++)
        if (build_expect(op->b, given.at[i] >= least && given.at[i] < 1 << 30, "%s is out of range",
                         name))
            values[i] = given.at[i];
    return given.count > 0;
}

static Window attr_window(Op *op, int spatial) {
    enum { NOT_SET, SAME_UPPER, SAME_LOWER, VALID };
    Window window = window_new();
    if (!build_expect(op->b, spatial >= 1 && spatial <= MAX_SPATIAL,
                      "the input must have a batch, channels and 1 to %d spatial axes",
                      MAX_SPATIAL))
        return window;
    int64_t pads[2 * MAX_SPATIAL] = {0};
    attr_per_axis(op, "kernel_shape", spatial, 1, window.kernel);
    attr_per_axis(op, "strides", spatial, 1, window.stride);
    attr_per_axis(op, "dilations", spatial, 1, window.dilation);
    attr_per_axis(op, "pads", 2 * spatial, 0, pads);
    int automatic = attr_choice(op, "auto_pad", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", "");
    window.padding = automatic == SAME_UPPER   ? PAD_SAME_UPPER
                     : automatic == SAME_LOWER ? PAD_SAME_LOWER
                                               : PAD_EXPLICIT;
    for (int d = 0; d < spatial && automatic != VALID && window.padding == PAD_EXPLICIT; d++) {
        window.before[d] = pads[d];
        window.after[d] = pads[spatial + d];
    }
    return window;
}

static Window pooling_window(Op *op) {
    Window window = attr_window(op, op->in[0]->shape.rank - 2);
    build_expect(op->b, attr_ints(op, "kernel_shape").count, "kernel_shape is missing");
    window.ceil_mode = attr_int(op, "ceil_mode", 0);
    return window;
}

static int64_t window_span(const Window *window, int d) {
    return (window->kernel[d] - 1) * window->dilation[d] + 1;
}

Value *convolve(Builder *b, Op *op, Value *x, Value *w, Value *bias) {
    Window window = attr_window(op, x->shape.rank - 2);
    return build_conv(b, x, w, bias, &window, attr_positive(op, "group", 1));
}

static Value *read_conv(Builder *b, Op *op) {
    return convolve(b, op, op->in[0], op->in[1], op->in[2]);
}

static int64_t fixed_size(Builder *b, Value *x, int axis, const char *what) {
    int64_t size = 1;
    if (!dim_is_static(size_along(b, x, axis), &size) || size >= 1 << 30)
        build_fail(b, HONE_UNSUPPORTED, "%s must have a fixed size below 2^30", what);
    return b->error ? 1 : size;
}

/* How much of the surplus is cropped from the start. A deficit is made up at the end. */
static Dim leading_crop(Dim surplus, Padding padding) {
    Dim half = expr_with(EXPR_FLOOR_DIV, dim_affine(surplus, 1, padding != PAD_SAME_UPPER), 2);
    return expr_with(EXPR_MAX, half, 0);
}

static Value *add_channel_bias(Builder *b, Value *y, Value *bias) {
    return bias ? build_binary(b, EXPR_ADD, y, build_along(b, bias, 1, y->shape.rank)) : y;
}

/* Turns a wanted size, or automatic padding, into widths to crop from the full result. Those that
 * depend on a free size are cropped afterwards. */
static Value *read_conv_transpose(Builder *b, Op *op) {
    Value *x = op->in[0], *w = op->in[1];
    int spatial = x->shape.rank - 2;
    Window window = attr_window(op, spatial);
    int64_t extra[MAX_SPATIAL] = {0}, wanted[MAX_RANK] = {0};
    attr_per_axis(op, "output_padding", spatial, 0, extra);
    int skipped = attr_ints(op, "output_shape").count == spatial + 2 ? 2 : 0;
    bool sized = attr_per_axis(op, "output_shape", spatial + skipped, 0, wanted), late = false;
    Dim before[MAX_RANK], after[MAX_RANK];
    for (int axis = 0; axis < MAX_RANK; axis++)
        before[axis] = after[axis] = build_dim(b, 0);
    for (int d = 0; d < spatial && !b->error; d++) {
        if (sized || window.padding != PAD_EXPLICIT) {
            window.kernel[d] = fixed_size(b, w, 2 + d, "the kernel");
            Dim surplus = dim_affine(x->shape.dims[2 + d], sized ? window.stride[d] : 0,
                                     window_span(&window, d) + extra[d] - window.stride[d] -
                                         wanted[skipped + d]);
            Dim first = leading_crop(surplus, window.padding), last = expr_sub(surplus, first);
            if (!dim_is_static(first, &window.before[d]) ||
                !dim_is_static(last, &window.after[d])) {
                window.before[d] = window.after[d] = 0;
                before[2 + d] = dim_affine(first, -1, 0);
                after[2 + d] = dim_affine(last, -1, 0);
                late = true;
            }
        }
        window.after[d] -= extra[d];
    }
    window.padding = PAD_EXPLICIT;
    Value *y = build_conv_transpose(b, x, w, late ? NULL : op->in[2], &window,
                                    attr_positive(op, "group", 1));
    return late ? add_channel_bias(b, build_pad(b, y, before, after, build_dim(b, 0)), op->in[2])
                : y;
}

static Value *read_deform_conv(Builder *b, Op *op) {
    Window window = attr_window(op, op->in[0]->shape.rank - 2);
    Value *y =
        build_deform_conv(b, op->in[0], op->in[1], op->in[2], op->in[4], &window,
                          attr_positive(op, "group", 1), attr_positive(op, "offset_group", 1));
    return add_channel_bias(b, y, op->in[3]);
}

static Value *read_causal_conv(Builder *b, Op *op) {
    Value *x = op->in[0], *w = op->in[1], *past = op->in[3];
    Window window = window_new();
    window.dilation[0] = attr_positive(op, "dilation", 1);
    Dim kept = build_dim(b, (fixed_size(b, w, 2, "the kernel") - 1) * window.dilation[0]);
    Shape state = *SHAPE(size_along(b, x, 0), size_along(b, x, 1), kept);
    past = past ? past : build_filled(b, &state, x->dtype, 0);
    expect_shape(b, past, &state, "the past state");
    Value *joined = build_concat(b, (Value *[]){past, x}, 2, 2);
    op->out[1] = build_narrow(b, joined, 2, size_along(b, x, 2), kept);
    bool silu = attr_choice(op, "activation", "none", "silu", "swish");
    if (expr_is(value_count(x), 0))
        return x;
    Value *y = build_conv(b, build_widened(b, joined), build_widened(b, w),
                          op->in[2] ? build_widened(b, op->in[2]) : NULL, &window,
                          fixed_size(b, w, 0, "the weights"));
    return build_cast(b, silu ? build_activation(b, ACT_SILU, y) : y, x->dtype);
}

/* Positions with the first spatial axis running fastest. */
static Value *column_major(Builder *b, Value *positions, const Shape *image) {
    Shape flipped = *image;
    Index at = shape_unravel(image, value_load(positions)), to = at;
    for (int d = 2; d < image->rank; d++) {
        flipped.dims[d] = image->dims[image->rank + 1 - d];
        to.at[d] = at.at[image->rank + 1 - d];
    }
    return build_map(b, &positions->shape, shape_offset(b->interner, &flipped, to.at));
}

static Value *read_max_pool(Builder *b, Op *op) {
    Window window = pooling_window(op);
    Value *y = build_max_pool(b, op->in[0], &window, wants_output(op, 1) ? &op->out[1] : NULL);
    if (attr_int(op, "storage_order", 0) && op->out[1])
        op->out[1] = column_major(b, op->out[1], &op->in[0]->shape);
    return y;
}

static Value *read_average_pool(Builder *b, Op *op) {
    Window window = pooling_window(op);
    return build_avg_pool(b, op->in[0], &window, attr_int(op, "count_include_pad", 0));
}

static Value *read_lp_pool(Builder *b, Op *op) {
    Value *x = op->in[0];
    Window window = pooling_window(op);
    double p = attr_positive(op, "p", 2);
    Shape shape = build_max_pool(b, x, &window, NULL)->shape;
    if (b->error)
        return b->nothing;
    Shape domain = shape_static(b->interner, shape.rank - 2, window.kernel);
    Index i = shape_axes(&shape), r = domain_axes(&shape, &domain);
    for (int d = 0; d < domain.rank; d++) {
        Dim reach = dim_affine(shape.dims[2 + d], window.stride[d],
                               window_span(&window, d) - window.stride[d]);
        Dim excess = expr_with(EXPR_MAX, expr_sub(reach, x->shape.dims[2 + d]), 0);
        Dim before = window.padding == PAD_EXPLICIT
                         ? build_dim(b, window.before[d])
                         : expr_with(EXPR_FLOOR_DIV,
                                     dim_affine(excess, 1, window.padding == PAD_SAME_LOWER), 2);
        i.at[2 + d] = expr_add(dim_affine(i.at[2 + d], window.stride[d], 0),
                               expr_sub(dim_affine(r.at[d], window.dilation[d], 0), before));
    }
    DType real = working_type(x->dtype);
    Expr size = expr_unary(
        EXPR_ABS, expr_cast(expr_load_or(x, i.at, expr_number(b->interner, x->dtype, 0)), real));
    return build_reduction(
        b, &shape, &domain, REDUCE_SUM, expr_with(EXPR_POW, size, p),
        expr_cast(expr_with(EXPR_POW, expr_total(b->interner, real), 1 / p), x->dtype));
}

static unsigned spatial_axes(Op *op) {
    expect_rank(op->b, op->in[0], 2, MAX_RANK, "the input");
    return ((1U << op->in[0]->shape.rank) - 1) & ~3U;
}

static Value *read_global_average(Builder *b, Op *op) {
    return build_mean(b, op->in[0], spatial_axes(op), true);
}

static Value *read_global_max(Builder *b, Op *op) {
    return build_reduce(b, REDUCE_MAX, op->in[0], spatial_axes(op), true);
}

static Value *read_global_lp(Builder *b, Op *op) {
    double p = attr_positive(op, "p", 2);
    Value *sizes = build_unary(b, EXPR_ABS, build_cast(b, op->in[0], DTYPE_F64));
    Value *sum =
        build_reduce(b, REDUCE_SUM, build_with(b, EXPR_POW, sizes, p), spatial_axes(op), true);
    return build_cast(b, build_with(b, EXPR_POW, sum, 1 / p), op->in[0]->dtype);
}

static Value *read_max_unpool(Builder *b, Op *op) {
    Value *x = op->in[0];
    Window window = pooling_window(op);
    Shape shape = x->shape;
    for (int d = 0; d < shape.rank - 2; d++)
        shape.dims[2 + d] =
            dim_affine(shape.dims[2 + d], window.stride[d],
                       window.kernel[d] - window.stride[d] - window.before[d] - window.after[d]);
    if (op->in[2])
        shape = build_to_shape(b, op->in[2]);
    Value *zeros = build_filled(b, &shape, x->dtype, 0);
    zeros = build_ravel(b, zeros);
    Expr position = build_load_as(b, op->in[1], &x->shape);
    return build_reshape(
        b, build_scatter(b, zeros, &x->shape, &position, 1, value_load(x), REDUCE_REPLACE), &shape);
}

static Value *read_col2im(Builder *b, Op *op) {
    Shape image = build_to_shape(b, op->in[1]), block = build_to_shape(b, op->in[2]);
    Window window = attr_window(op, image.rank);
    if (!build_expect(b, block.rank == image.rank, "the image and the block differ in rank"))
        return b->nothing;
    return build_fold(b, op->in[0], &image, &block, &window);
}

const OpRow WINDOW_OPS[] = {
    {"Conv", 1, read_conv, 2, 3, 0},
    {"ConvTranspose", 1, read_conv_transpose, 2, 3, 0},
    {"DeformConv", 19, read_deform_conv, 3, 5, 0},
    {"CausalConvWithState", 27, read_causal_conv, 2, 4, 0},
    {"MaxPool", 1, read_max_pool, 1, 1, 0},
    {"AveragePool", 1, read_average_pool, 1, 1, 0},
    {"LpPool", 2, read_lp_pool, 1, 1, 0},
    {"GlobalAveragePool", 1, read_global_average, 1, 1, 0},
    {"GlobalMaxPool", 1, read_global_max, 1, 1, 0},
    {"GlobalLpPool", 2, read_global_lp, 1, 1, 0},
    {"MaxUnpool", 9, read_max_unpool, 2, 3, 0},
    {"Col2Im", 18, read_col2im, 3, 3, 0},
    {0},
};
