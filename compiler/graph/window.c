/* The arithmetic of sliding windows, which convolutions and pooling share. */
#include "compiler/graph/edit.h"

enum { MAX_WINDOW = 1 << 24 };

Window window_new(void) {
    Window window = {0};
    for (int axis = 0; axis < MAX_SPATIAL; axis++)
        window.kernel[axis] = window.stride[axis] = window.dilation[axis] = 1;
    return window;
}

static bool between(int64_t x, int64_t low) {
    return x >= low && x <= MAX_WINDOW;
}

bool window_check(Builder *b, const Value *x, const Window *window) {
    if (!builder_ready(b, x) ||
        !build_expect(b, x->shape.rank > 2, "an image needs rank 3 or more, not %d", x->shape.rank))
        return false;
    for (int axis = 0; axis < x->shape.rank - 2; axis++) {
        build_expect(b,
                     between(window->kernel[axis], 1) && between(window->stride[axis], 1) &&
                         between(window->dilation[axis], 1),
                     "kernel sizes, strides and dilations must be from 1 to %d", MAX_WINDOW);
        build_expect(b,
                     between(window->before[axis], -MAX_WINDOW) &&
                         between(window->after[axis], -MAX_WINDOW),
                     "the padding is too large");
    }
    return !b->error;
}

static void place_axis(Builder *b, Geometry *g, int axis) {
    const Window *window = &g->window;
    int64_t span = (window->kernel[axis] - 1) * window->dilation[axis] + 1;
    Dim size = g->size[axis], stride = build_dim(b, window->stride[axis]);
    if (window->padding != PAD_EXPLICIT) {
        g->out[axis] = dim_ceil_div(size, stride);
        Dim reach = dim_affine(g->out[axis], stride->high, span - stride->high);
        Dim total = expr_with(EXPR_MAX, expr_sub(reach, size), 0);
        g->before[axis] =
            expr_with(EXPR_FLOOR_DIV, dim_affine(total, 1, window->padding == PAD_SAME_LOWER), 2);
        g->after[axis] = expr_sub(total, g->before[axis]);
        return;
    }
    g->before[axis] = build_dim(b, window->before[axis]);
    g->after[axis] = build_dim(b, window->after[axis]);
    Dim room = dim_affine(size, 1, window->before[axis] + window->after[axis] - span);
    g->out[axis] = dim_affine(expr_floor_div(room, stride), 1, 1);
    if (window->ceil_mode)
        g->out[axis] = expr_min(dim_affine(dim_ceil_div(room, stride), 1, 1),
                                dim_ceil_div(expr_add(size, g->before[axis]), stride));
    build_require(b, expr_lt(build_dim(b, 0), g->out[axis]),
                  "the window is larger than the padded image");
}

Geometry window_geometry(Builder *b, const Value *x, const Window *window) {
    Geometry geometry = {.window = *window};
    if (window_check(b, x, window))
        geometry.rank = x->shape.rank - 2;
    for (int axis = 0; axis < geometry.rank; axis++) {
        geometry.size[axis] = x->shape.dims[axis + 2];
        place_axis(b, &geometry, axis);
    }
    return geometry;
}

Expr geometry_position(const Geometry *geometry, int axis, Expr out, Expr cell) {
    return expr_sub(expr_add(dim_affine(out, geometry->window.stride[axis], 0),
                             dim_affine(cell, geometry->window.dilation[axis], 0)),
                    geometry->before[axis]);
}

bool geometry_to_tuned(const Geometry *geometry, Tuned *tuned) {
    int64_t *size = tuned->workload.size;
    bool fixed = true;
    size[KEY_H] = size[KEY_KERNEL_H] = 1;
    for (int axis = MAX(geometry->rank - 2, 0); axis < geometry->rank; axis++) {
        int side = axis == geometry->rank - 1; /* each width's key follows its height's */
        size[KEY_KERNEL_H + side] = geometry->window.kernel[axis];
        size[KEY_STRIDE_H + side] = geometry->window.stride[axis];
        size[KEY_DILATION_H + side] = geometry->window.dilation[axis];
        size[KEY_PAD_TOP + side] = size[KEY_PAD_BOTTOM + side] = 0;
        fixed &= dim_is_static(geometry->before[axis], &size[KEY_PAD_TOP + side]);
        fixed &= dim_is_static(geometry->after[axis], &size[KEY_PAD_BOTTOM + side]);
        tuned_set(tuned, KEY_H + side, geometry->size[axis]);
    }
    return fixed;
}

Value *geometry_pad(Builder *b, Geometry *geometry, Value *x, Expr fill) {
    Dim none = build_dim(b, 0), before[MAX_RANK] = {none, none}, after[MAX_RANK] = {none, none};
    for (int axis = 0; axis < geometry->rank; axis++) {
        before[axis + 2] = geometry->before[axis];
        after[axis + 2] = geometry->after[axis];
        geometry->size[axis] =
            expr_add(geometry->size[axis], expr_add(before[axis + 2], after[axis + 2]));
        geometry->before[axis] = geometry->after[axis] = none;
    }
    return build_pad(b, x, before, after, fill);
}

Shape geometry_channels_last(const Geometry *geometry, Dim batch, Dim channels) {
    Shape shape = {geometry->rank + 2, {batch}};
    for (int axis = 0; axis < geometry->rank; axis++)
        shape.dims[axis + 1] = geometry->out[axis];
    shape.dims[shape.rank - 1] = channels;
    return shape;
}

Shape geometry_channels_first(const Geometry *geometry, Dim batch, Dim channels) {
    Shape shape = {geometry->rank + 2, {batch, channels}};
    for (int axis = 0; axis < geometry->rank; axis++)
        shape.dims[axis + 2] = geometry->out[axis];
    return shape;
}
