/* Convolutions and transposed convolutions. The tuned forms take channels last, so each comes
 * between two transposes, which the layout pass then removes. */
#include "compiler/graph/integer.h"

#include <inttypes.h>

typedef struct {
    Value *x, *w;
    Window window;
    Dim groups;
    DType dtype; /* of the result; halves are computed as f32 */
} Conv;

static bool conv_prepare(Builder *b, Conv *conv, int64_t groups) {
    Value *x = conv->x, *w = conv->w;
    if (!builder_ready(b, x, w) ||
        !build_expect(b, x->shape.rank == w->shape.rank,
                      "the input has rank %d, but the weights have rank %d", x->shape.rank,
                      w->shape.rank) ||
        !build_expect(b, groups >= 1 && groups <= INT32_MAX, "%" PRId64 " is no number of groups",
                      groups))
        return false;
    for (int axis = 2; axis < w->shape.rank; axis++)
        if (!dim_is_static(w->shape.dims[axis], &conv->window.kernel[axis - 2]))
            build_fail(b, HONE_UNSUPPORTED, "the kernel's size is free; fix it with --shape");
    if (!window_check(b, x, &conv->window))
        return false;
    conv->window.ceil_mode = false;
    conv->groups = build_dim(b, groups);
    build_require(b, expr_with(EXPR_EQ, expr_mod(w->shape.dims[0], conv->groups), 0),
                  "the groups do not divide the channels");
    conv->dtype = dtype_promote(x->dtype, w->dtype);
    DType wide = dtype_is_float(conv->dtype) ? dtype_promote(conv->dtype, DTYPE_F32) : conv->dtype;
    conv->x = build_cast(b, x, wide);
    conv->w = build_cast(b, w, wide);
    return !b->error;
}

static Expr channel_bias(Builder *b, Value *bias, Dim channels, int axis) {
    build_same_dim(b, value_count(bias), channels, "the bias and the channels");
    return expr_load(build_alias(b, bias, SHAPE(channels)), (Expr[]){expr_axis(axis, channels)});
}

static Value *conv_finish(Builder *b, const Conv *conv, Value *y, Value *bias) {
    if (bias && !b->error)
        y = build_map(b, &y->shape,
                      expr_add(value_load(y), channel_bias(b, bias, y->shape.dims[1], 1)));
    return build_cast(b, y, conv->dtype);
}

/* The channel of x that the `member`th input of a filter's group is. */
static Expr group_channel(Expr filter, Dim filters, Expr member, Dim members, Dim groups) {
    return expr_add(expr_mul(expr_floor_div(filter, expr_floor_div(filters, groups)), members),
                    member);
}

static Value *reference_conv(Builder *b, const Conv *conv, const Geometry *g) {
    const Shape *weights = &conv->w->shape;
    Shape shape = geometry_channels_first(g, conv->x->shape.dims[0], weights->dims[0]);
    Shape domain = {.rank = weights->rank - 1};
    for (int axis = 0; axis < domain.rank; axis++)
        domain.dims[axis] = weights->dims[axis + 1];
    Index at = shape_axes(&shape), cell = domain_axes(&shape, &domain), tap = {{at.at[1]}};
    for (int axis = 0; axis < domain.rank; axis++)
        tap.at[axis + 1] = cell.at[axis];
    at.at[1] = group_channel(at.at[1], weights->dims[0], cell.at[0], domain.dims[0], conv->groups);
    for (int axis = 0; axis < g->rank; axis++)
        at.at[axis + 2] = geometry_position(g, axis, at.at[axis + 2], cell.at[axis + 1]);
    Expr term = expr_mul(expr_load_or(conv->x, at.at, build_dim(b, 0)), expr_load(conv->w, tap.at));
    return build_reduction(b, &shape, &domain, REDUCE_SUM, term, NULL);
}

/* [n,c,d,h,w] as [n,out depth,h,w,groups,kernel depth,c/groups]: images for a 2-D convolution. */
static Value *stack_depth(Builder *b, const Conv *conv, const Geometry *g, Expr fill) {
    Dim members = conv->w->shape.dims[1];
    Shape shape = *SHAPE(conv->x->shape.dims[0], g->out[0], g->size[1], g->size[2], conv->groups,
                         build_dim(b, g->window.kernel[0]), members);
    Index i = shape_axes(&shape);
    Expr index[] = {i.at[0], expr_add(expr_mul(i.at[4], members), i.at[6]),
                    geometry_position(g, 0, i.at[1], i.at[5]), i.at[2], i.at[3]};
    return build_map(b, &shape, expr_load_or(conv->x, index, fill));
}

/* Whether each plane of the output comes from the same plane of the input alone. */
static bool keeps_planes_apart(const Geometry *g) {
    return g->window.kernel[0] == 1 && g->window.stride[0] == 1 && expr_is(g->before[0], 0) &&
           expr_is(g->after[0], 0);
}

/* Only conv2d has kernels for groups of few channels or few filters, which would leave conv3d's
 * lanes idle. A stacked copy also lets small planes share each pass over the weights. */
static bool prefers_stacking(const Conv *conv, const Geometry *g) {
    enum { FEW_CHANNELS = 4, FEW_FILTERS = 7, SMALL_PLANE = 16 * 16 };
    Dim members = conv->w->shape.dims[1], filters = conv->w->shape.dims[0];
    if (expr_is(conv->groups, 1))
        return members->high <= FEW_CHANNELS || filters->high <= FEW_FILTERS ||
               expr_mul(g->size[1], g->size[2])->high <= SMALL_PLANE;
    bool depthwise = expr_is(members, 1) && filters == conv->groups;
    return !depthwise && members->high <= FEW_CHANNELS;
}

static bool volume_to_tuned(const Geometry *g, Tuned *tuned) {
    int64_t *size = tuned->workload.size;
    size[KEY_KERNEL_D] = g->window.kernel[0];
    size[KEY_STRIDE_D] = g->window.stride[0];
    size[KEY_DILATION_D] = g->window.dilation[0];
    tuned_set(tuned, KEY_D, g->size[0]);
    return geometry_to_tuned(g, tuned) && dim_is_static(g->before[0], &size[KEY_PAD_FRONT]) &&
           dim_is_static(g->after[0], &size[KEY_PAD_BACK]) && tuned_is_valid(tuned);
}

/* A 3-D convolution that reads its planes in place; NULL if no workload fits. */
static Value *tuned_volume(Builder *b, const Conv *conv, const Geometry *g) {
    Dim batch = conv->x->shape.dims[0], filters = conv->w->shape.dims[0];
    Tuned tuned = tuned_new(&OP_CONV3D);
    tuned_set(&tuned, KEY_N, batch);
    tuned_set(&tuned, KEY_C, expr_mul(conv->w->shape.dims[1], conv->groups));
    tuned_set(&tuned, KEY_F, filters);
    tuned_set(&tuned, KEY_GROUPS, conv->groups);
    if (!volume_to_tuned(g, &tuned))
        return NULL;
    Value *operands[] = {build_move_axis(b, conv->x, 1, -1),
                         build_transpose(b, conv->w, (int64_t[]){0, 3, 4, 2, 1})};
    Shape shape = geometry_channels_last(g, batch, filters);
    return build_move_axis(b, build_tuned(b, &tuned, operands, 2, &shape), -1, 1);
}

/* NULL if no workload fits. With a zero point, it gives the sums of 8-bit operands. */
static Value *tuned_conv(Builder *b, Conv conv, Geometry g, Expr zero) {
    if ((!zero && conv.x->dtype != DTYPE_F32) || g.rank > 3)
        return NULL;
    Expr fill = expr_cast(zero ? zero : build_dim(b, 0), conv.x->dtype);
    bool deep = g.rank == 3, stacked = deep && !keeps_planes_apart(&g);
    Value *volume =
        stacked && !zero && !prefers_stacking(&conv, &g) ? tuned_volume(b, &conv, &g) : NULL;
    if (volume)
        return volume;
    Dim batch = conv.x->shape.dims[0], filters = conv.w->shape.dims[0];
    Dim channels = expr_mul(conv.w->shape.dims[1], conv.groups);
    Tuned tuned = tuned_new(&OP_CONV2D);
    tuned_set(&tuned, KEY_N, deep ? expr_mul(batch, g.out[0]) : batch);
    tuned_set(&tuned, KEY_C, dim_affine(channels, deep ? g.window.kernel[0] : 1, 0));
    tuned_set(&tuned, KEY_F, filters);
    tuned_set(&tuned, KEY_GROUPS, conv.groups);
    if (!geometry_to_tuned(&g, &tuned) || !tuned_is_valid(&tuned)) {
        conv.x = geometry_pad(b, &g, conv.x, fill);
        geometry_to_tuned(&g, &tuned);
    }
    if (b->error || !tuned_is_valid(&tuned))
        return NULL;
    Value *operands[2];
    operands[0] = stacked ? stack_depth(b, &conv, &g, fill) : build_move_axis(b, conv.x, 1, -1);
    operands[1] = deep ? build_transpose(b, conv.w, (int64_t[]){0, 3, 4, 2, 1})
                       : build_move_axis(b, conv.w, 1, -1);
    Shape shape = geometry_channels_last(&g, batch, filters);
    Value *y = zero ? build_integer_sums(b, tuned, operands[0], zero, operands[1], &shape)
                    : build_tuned(b, &tuned, operands, 2, &shape);
    return y ? build_move_axis(b, y, -1, 1) : NULL;
}

static Value *conv_sums(Builder *b, Value *x, Expr zero, Value *w, const void *context) {
    Conv conv = *(const Conv *)context;
    conv.x = x;
    conv.w = w;
    return tuned_conv(b, conv, window_geometry(b, x, &conv.window), zero);
}

/* Each pixel's channels are summed once, where a filter of ones would sum them for every window
 * and fill one lane. */
static Value *window_sums(Builder *b, Value *x, Expr zero, const void *context) {
    enum { MANY_CHANNELS = 16 };
    const Conv *conv = context;
    if (!expr_is(conv->groups, 1) || x->shape.dims[1]->low < MANY_CHANNELS)
        return NULL;
    Expr step = expr_sub(expr_cast(value_load(x), DTYPE_I32), zero);
    Value *pixels = build_reduce(b, REDUCE_SUM, build_map(b, &x->shape, step), 1U << 1, true);
    Geometry g = window_geometry(b, x, &conv->window);
    Shape shape = geometry_channels_first(&g, x->shape.dims[0], conv->groups);
    Shape kernel = shape_static(b->interner, g.rank, g.window.kernel);
    Index at = shape_axes(&shape), cell = domain_axes(&shape, &kernel);
    for (int axis = 0; axis < g.rank; axis++)
        at.at[axis + 2] = geometry_position(&g, axis, at.at[axis + 2], cell.at[axis]);
    Expr term = b->error ? NULL : expr_load_or(pixels, at.at, expr_like(zero, 0));
    return build_reduction(b, &shape, &kernel, REDUCE_SUM, term, NULL);
}

Value *build_conv(Builder *b, Value *x, Value *w, Value *bias, const Window *window,
                  int64_t groups) {
    Conv conv = {.x = x, .w = w, .window = *window};
    if (!conv_prepare(b, &conv, groups))
        return b->nothing;
    build_same_dim(b, x->shape.dims[1], expr_mul(w->shape.dims[1], conv.groups),
                   "the channels of the input and the weights");
    Geometry g = window_geometry(b, x, &conv.window);
    if (b->error)
        return b->nothing;
    Value *y = build_integer_product(
        b, conv.x, conv.w, &(IntegerProduct){conv_sums, &conv, conv.groups, 1, window_sums});
    y = y ? y : tuned_conv(b, conv, g, NULL);
    return conv_finish(b, &conv, y ? y : reference_conv(b, &conv, &g), bias);
}

/* Which input positions and cells of the kernel feed each output of a transposed convolution. */
typedef struct {
    Shape domain;
    Index input, cell;
    Expr valid;
} Taps;

static Geometry transposed_geometry(Builder *b, const Conv *conv) {
    const Window *window = &conv->window;
    Geometry g = {.rank = conv->x->shape.rank - 2, .window = *window};
    for (int axis = 0; axis < g.rank; axis++) {
        int64_t stride = window->stride[axis], before = window->before[axis];
        int64_t excess = (window->kernel[axis] - 1) * window->dilation[axis] + 1 - stride;
        int64_t cropped = before + window->after[axis];
        if (window->padding != PAD_EXPLICIT) {
            cropped = excess;
            before = (excess + (window->padding == PAD_SAME_LOWER)) >> 1;
        }
        g.size[axis] = conv->x->shape.dims[axis + 2];
        g.before[axis] = build_dim(b, before);
        g.out[axis] = dim_affine(g.size[axis], stride, excess - cropped);
    }
    return g;
}

/* `out` holds the spatial axes of a result of rank g->rank + 2. */
static Taps find_taps(Builder *b, const Geometry *g, const Expr *out) {
    Taps taps = {.domain.rank = g->rank, .valid = expr_number(b->interner, DTYPE_BOOL, true)};
    for (int axis = 0; axis < g->rank; axis++) {
        Dim stride = build_dim(b, g->window.stride[axis]);
        Dim kernel = build_dim(b, g->window.kernel[axis]);
        /* Without dilation only every stride-th cell can land here, so the rest are not visited. */
        bool dense = g->window.dilation[axis] == 1;
        taps.domain.dims[axis] = dense ? dim_ceil_div(kernel, stride) : kernel;
        Expr step = expr_axis(g->rank + 2 + axis, taps.domain.dims[axis]);
        Expr full = expr_add(out[axis], g->before[axis]);
        Expr start = expr_sub(full, dim_affine(step, g->window.dilation[axis], 0));
        taps.cell.at[axis] =
            dense ? expr_add(expr_mod(full, stride), expr_mul(step, stride)) : step;
        taps.input.at[axis] =
            dense ? expr_sub(expr_floor_div(full, stride), step) : expr_floor_div(start, stride);
        Expr lands = dense ? expr_lt(taps.cell.at[axis], kernel)
                           : expr_with(EXPR_EQ, expr_mod(start, stride), 0);
        taps.valid =
            expr_and(taps.valid, expr_and(lands, expr_inside(taps.input.at[axis], g->size[axis])));
    }
    return taps;
}

/* A sequence usually has two taps, whose sum is quicker written out than in a loop for each pixel.
 */
static Value *sum_taps(Builder *b, const Shape *shape, const Shape *taps, Expr term, Expr finish) {
    if (taps->rank != 1 || !expr_is(taps->dims[0], 2) || b->error)
        return build_reduction(b, shape, taps, REDUCE_SUM, term, finish);
    Expr tap = domain_axes(shape, taps).at[0];
    Expr sum = expr_add(expr_replace(term, tap, build_dim(b, 0)),
                        expr_replace(term, tap, build_dim(b, 1)));
    return build_map(b, shape, expr_replace(finish, expr_total(b->interner, sum->dtype), sum));
}

/* One product gives every cell's contribution at every input position; a Reduce adds them up. */
static Value *transposed_by_dense(Builder *b, const Conv *conv, const Geometry *g, Value *bias) {
    Dim filters = conv->w->shape.dims[1];
    Shape kernel = shape_static(b->interner, g->rank, g->window.kernel);
    Value *cells_first = build_move_axis(b, build_move_axis(b, conv->w, 1, -1), 0, -1);
    Value *weights = build_flatten(b, cells_first, -1);
    Value *columns = build_dense(b, build_move_axis(b, conv->x, 1, -1), weights);
    Shape shape = geometry_channels_last(g, conv->x->shape.dims[0], filters);
    Index index = shape_axes(&shape);
    Taps taps = find_taps(b, g, index.at + 1);
    for (int axis = 0; axis < g->rank; axis++)
        index.at[axis + 1] = taps.input.at[axis];
    Expr cell = shape_offset(b->interner, &kernel, taps.cell.at);
    index.at[g->rank + 1] = expr_add(expr_mul(cell, filters), index.at[g->rank + 1]);
    Expr load = expr_load(columns, index.at);
    Expr term = expr_guard(taps.valid, load, expr_like(load, 0));
    Expr total = expr_total(b->interner, conv->x->dtype);
    if (bias)
        total = expr_add(total, channel_bias(b, bias, filters, g->rank + 1));
    return build_move_axis(b, sum_taps(b, &shape, &taps.domain, term, total), -1, 1);
}

static Value *reference_transposed(Builder *b, const Conv *conv, const Geometry *g) {
    const Shape *weights = &conv->w->shape;
    Dim filters = expr_mul(weights->dims[1], conv->groups);
    Dim members = expr_floor_div(weights->dims[0], conv->groups);
    Shape shape = geometry_channels_first(g, conv->x->shape.dims[0], filters);
    Index at = shape_axes(&shape), tap = {{NULL, expr_mod(at.at[1], weights->dims[1])}};
    Taps taps = find_taps(b, g, at.at + 2);
    taps.domain.dims[taps.domain.rank++] = members;
    Expr member = expr_axis(shape.rank + g->rank, members);
    tap.at[0] = at.at[1] = group_channel(at.at[1], filters, member, members, conv->groups);
    for (int axis = 0; axis < g->rank; axis++) {
        at.at[axis + 2] = taps.input.at[axis];
        tap.at[axis + 2] = taps.cell.at[axis];
    }
    Expr product = expr_mul(expr_load(conv->x, at.at), expr_load(conv->w, tap.at));
    Expr term = expr_guard(taps.valid, product, expr_like(product, 0));
    return build_reduction(b, &shape, &taps.domain, REDUCE_SUM, term, NULL);
}

Value *build_conv_transpose(Builder *b, Value *x, Value *w, Value *bias, const Window *window,
                            int64_t groups) {
    Conv conv = {.x = x, .w = w, .window = *window};
    if (!conv_prepare(b, &conv, groups))
        return b->nothing;
    build_same_dim(b, x->shape.dims[1], w->shape.dims[0],
                   "the channels of the input and the weights");
    Geometry g = transposed_geometry(b, &conv);
    if (groups == 1)
        return conv_finish(b, &conv, transposed_by_dense(b, &conv, &g, bias), NULL);
    return conv_finish(b, &conv, reference_transposed(b, &conv, &g), bias);
}
