/* Max and average pooling. */
#include "compiler/graph/integer.h"

/* Grows the padding at the ends to cover the last window of ceil mode; returns whether it grew. */
static bool cover_last_window(Geometry *g) {
    bool grew = false;
    for (int axis = 0; g->window.ceil_mode && axis < g->rank; axis++) {
        Expr last = geometry_position(g, axis, dim_affine(g->out[axis], 1, -1),
                                      expr_int(g->out[axis]->interner, g->window.kernel[axis] - 1));
        Dim needed = expr_sub(dim_affine(last, 1, 1), g->size[axis]);
        Dim after = expr_max(g->after[axis], needed);
        grew |= after != g->after[axis];
        g->after[axis] = after;
    }
    return grew;
}

/* Whether a kernel, which knows no ceil mode, makes as many outputs as the geometry has. */
static bool kernel_agrees(const Geometry *g) {
    for (int axis = 0; g->window.ceil_mode && axis < g->rank; axis++)
        if (g->window.after[axis] > (g->window.kernel[axis] - 1) * g->window.dilation[axis])
            return false;
    return true;
}

/* The geometry of `count` of the spatial axes. */
static Geometry geometry_part(const Geometry *g, int first, int count) {
    Geometry part = {.rank = count, .window = window_new()};
    for (int axis = 0; axis < count; axis++) {
        part.window.kernel[axis] = g->window.kernel[first + axis];
        part.window.stride[axis] = g->window.stride[first + axis];
        part.window.dilation[axis] = g->window.dilation[first + axis];
        part.size[axis] = g->size[first + axis];
        part.out[axis] = g->out[first + axis];
        part.before[axis] = g->before[first + axis];
        part.after[axis] = g->after[first + axis];
    }
    return part;
}

/* Pools each plane, and then along the depth, with the pixels of a plane as one row. `tuned` has
 * all but the geometry. */
static Value *pool_volume(Builder *b, Tuned tuned, Value *x, const Geometry *g) {
    Dim batch = x->shape.dims[0], channels = x->shape.dims[1];
    Geometry plane = geometry_part(g, 1, 2), depth = geometry_part(g, 0, 1);
    depth.rank = 2;
    depth.size[1] = depth.out[1] = expr_mul(g->out[1], g->out[2]);
    depth.before[1] = depth.after[1] = build_dim(b, 0);
    Tuned within = tuned;
    tuned_set(&within, KEY_N, expr_mul(batch, g->size[0]));
    if (!geometry_to_tuned(&plane, &within) || !geometry_to_tuned(&depth, &tuned) ||
        !tuned_is_valid(&within) || !tuned_is_valid(&tuned))
        return NULL;
    Shape shape = geometry_channels_last(g, batch, channels), planes = shape;
    planes.dims[1] = g->size[0];
    Value *y = build_move_axis(b, x, 1, -1);
    y = build_tuned(b, &within, &y, 1, &planes);
    if (g->window.kernel[0] > 1 || g->window.stride[0] > 1 || g->out[0] != g->size[0])
        y = build_tuned(b, &tuned, &y, 1, &shape);
    return build_move_axis(b, y, -1, 1);
}

/* NULL if no workload fits. */
static Value *tuned_pooling(Builder *b, const Operator *op, Value *x, Geometry g, bool count_pad) {
    if (dtype_is_half(x->dtype)) {
        Value *y = tuned_pooling(b, op, build_cast(b, x, DTYPE_F32), g, count_pad);
        return y ? build_cast(b, y, x->dtype) : NULL;
    }
    if (x->dtype != DTYPE_F32 || g.rank > 3 || (cover_last_window(&g) && count_pad) ||
        !kernel_agrees(&g))
        return NULL;
    Tuned tuned = tuned_new(op);
    tuned.workload.size[KEY_COUNT_PAD] = count_pad;
    tuned_set(&tuned, KEY_N, x->shape.dims[0]);
    tuned_set(&tuned, KEY_C, x->shape.dims[1]);
    if (g.rank == 3)
        return pool_volume(b, tuned, x, &g);
    if (!geometry_to_tuned(&g, &tuned)) {
        if (op != &OP_MAX_POOL)
            return NULL;
        x = geometry_pad(b, &g, x, expr_lowest(b->interner, DTYPE_F32));
        geometry_to_tuned(&g, &tuned);
    }
    if (b->error || !tuned_is_valid(&tuned))
        return NULL;
    Shape shape = geometry_channels_last(&g, x->shape.dims[0], x->shape.dims[1]);
    Value *image = build_move_axis(b, x, 1, -1);
    return build_move_axis(b, build_tuned(b, &tuned, &image, 1, &shape), -1, 1);
}

/* Pooling as a Reduce over the cells of the window. */
typedef struct {
    Shape shape, domain;
    Index axes;
} Cells;

static Cells pooling_cells(Builder *b, const Value *x, const Geometry *g) {
    Cells cells = {.shape = geometry_channels_first(g, x->shape.dims[0], x->shape.dims[1]),
                   .domain = shape_static(b->interner, g->rank, g->window.kernel)};
    cells.axes = domain_axes(&cells.shape, &cells.domain);
    return cells;
}

static Index cell_index(const Geometry *g, const Shape *shape, const Index *cell) {
    Index index = shape_axes(shape);
    for (int axis = 0; axis < g->rank; axis++)
        index.at[axis + 2] = geometry_position(g, axis, index.at[axis + 2], cell->at[axis]);
    return index;
}

/* The first cell of the window, along an axis, at a position of at least `bound`. */
static Expr first_cell_from(const Geometry *g, int axis, Expr out, Dim bound) {
    Interner *interner = bound->interner;
    Expr start = geometry_position(g, axis, out, expr_int(interner, 0));
    Expr cell = dim_ceil_div(expr_sub(bound, start), expr_int(interner, g->window.dilation[axis]));
    return expr_clamp(cell, expr_int(interner, 0), expr_int(interner, g->window.kernel[axis]));
}

static Value *max_positions(Builder *b, Value *x, const Geometry *g, const Cells *cells,
                            Expr body) {
    Index out = shape_axes(&cells->shape);
    Index best = shape_unravel(&cells->domain, expr_total(b->interner, DTYPE_I64));
    /* Padding ties with the lowest value, and then the first real cell is the answer. */
    for (int axis = 0; axis < g->rank; axis++)
        best.at[axis] =
            expr_max(best.at[axis], first_cell_from(g, axis, out.at[axis + 2], build_dim(b, 0)));
    Expr offset = shape_offset(b->interner, &x->shape, cell_index(g, &cells->shape, &best).at);
    return build_reduction(b, &cells->shape, &cells->domain, REDUCE_ARGMAX, body, offset);
}

/* A positive scale keeps the order, so the stored integers can be pooled. NULL if there are none.
 */
static Value *max_of_stored(Builder *b, Value *x, const Window *window) {
    Dequantized parts;
    if (x->dtype != DTYPE_F32 || !match_dequantized(value_load(x), &parts) || parts.zero->axes ||
        parts.scale->op != EXPR_CONST || !(expr_real(parts.scale) > 0))
        return NULL;
    Value *pooled = build_max_pool(b, build_map(b, &x->shape, parts.stored), window, NULL);
    Expr steps = expr_sub(expr_cast(value_load(pooled), DTYPE_I32), parts.zero);
    return build_map(b, &pooled->shape, expr_mul(expr_cast(steps, DTYPE_F32), parts.scale));
}

Value *build_max_pool(Builder *b, Value *x, const Window *window, Value **positions) {
    Geometry g = window_geometry(b, x, window);
    if (positions)
        *positions = b->nothing;
    if (b->error)
        return b->nothing;
    Cells cells = pooling_cells(b, x, &g);
    Expr body = expr_load_or(x, cell_index(&g, &cells.shape, &cells.axes).at,
                             expr_lowest(b->interner, x->dtype));
    if (positions)
        *positions = max_positions(b, x, &g, &cells, body);
    Value *y = max_of_stored(b, x, window);
    y = y ? y : tuned_pooling(b, &OP_MAX_POOL, x, g, false);
    return y ? y : build_reduction(b, &cells.shape, &cells.domain, REDUCE_MAX, body, NULL);
}

Value *build_avg_pool(Builder *b, Value *x, const Window *window, bool count_pad) {
    Geometry g = window_geometry(b, x, window);
    if (b->error)
        return b->nothing;
    bool padded = false;
    for (int axis = 0; axis < g.rank; axis++)
        padded |= !expr_is(g.before[axis], 0) || !expr_is(g.after[axis], 0);
    Value *y = tuned_pooling(b, &OP_AVG_POOL, x, g, count_pad && padded);
    if (y)
        return y;
    Cells cells = pooling_cells(b, x, &g);
    Index out = shape_axes(&cells.shape);
    Expr count = build_dim(b, 1);
    for (int axis = 0; axis < g.rank; axis++) {
        Dim low = count_pad ? dim_affine(g.before[axis], -1, 0) : build_dim(b, 0);
        Dim high = count_pad ? expr_add(g.size[axis], g.after[axis]) : g.size[axis];
        count = expr_mul(count, expr_sub(first_cell_from(&g, axis, out.at[axis + 2], high),
                                         first_cell_from(&g, axis, out.at[axis + 2], low)));
    }
    Expr body = expr_load_or(x, cell_index(&g, &cells.shape, &cells.axes).at, build_dim(b, 0));
    body = expr_cast(body, dtype_promote(x->dtype, DTYPE_F32));
    Expr mean = expr_div(expr_total(b->interner, body->dtype), count);
    return build_reduction(b, &cells.shape, &cells.domain, REDUCE_SUM, body,
                           expr_cast(mean, x->dtype));
}
