#include "schedules/nest/tile.h"

#include <inttypes.h>

enum { LINE = 64 };

int tile_points(const Tiler *tiler, Point *points) {
    const int copies[] = {tiler->vectors, tiler->rows[0], tiler->rows[1]};
    /* From the side that changes fastest. A Map finishes one column before the next. */
    int sides[] = {2, 1, 0};
    for (int pass = 0; pass < 3 && tiler->nest.kind == NEST_REDUCE; pass++) {
        int *pair = &sides[pass % 2], first = pair[0];
        if (copies[first] > copies[pair[1]]) {
            pair[0] = pair[1];
            pair[1] = first;
        }
    }
    int count = copies[0] * copies[1] * copies[2];
    for (int i = 0; i < count; i++) {
        int at[3];
        for (int side = 0, rest = i; side < 3; rest /= copies[sides[side++]])
            at[sides[side]] = rest % copies[sides[side]];
        points[i] = (Point){at[0], {at[1], at[2]}};
    }
    return count;
}

Expr tile_at(Tiler *tiler, Expr x, Point point) {
    const Tiling *tiling = &tiler->tiling;
    Expr index[MAX_AXES];
    nest_axes(&tiler->nest, index);
    index[tiling->vector] = dim_affine(index[tiling->vector], 1, point.vector * tiler->lanes.lanes);
    for (int i = 0; i < 2; i++)
        if (point.rows[i])
            index[tiling->row_axes[i]] = dim_affine(index[tiling->row_axes[i]], 1, point.rows[i]);
    tiler->lanes.count = point.vector == tiler->vectors - 1 ? tiler->last_count : NULL;
    return expr_substitute(x, index, axis_count(&tiler->nest));
}

GHashTable *tile_loads(Tiler *tiler) {
    if (!tiler->tiling.shuffles || tiler->last_count)
        return NULL;
    GHashTable *loads = g_hash_table_new(NULL, NULL);
    Point points[MOST_POINTS];
    for (int i = tile_points(tiler, points); i-- > 0;)
        expr_add_certain(tile_at(tiler, tiler->nest.body, points[i]), loads);
    return loads;
}

/* Sizes the tile to take so many indices along the axis. */
static void resize(Tiler *tiler, int axis, int64_t size) {
    int lanes = tiler->lanes.lanes;
    if (axis == tiler->tiling.vector) {
        tiler->vectors = (int)ceil_div(size, lanes);
        tiler->last_count = size % lanes ? expr_int(tiler->nest.interner, size % lanes) : NULL;
    }
    for (int i = 0; i < 2; i++)
        tiler->rows[i] = axis == tiler->tiling.row_axes[i] ? (int)size : tiler->rows[i];
}

/* One loop that is being written. */
typedef struct {
    Tiler *tiler;
    int axis, depth;
    const char *end;
    TileWriter *inner;
    void *context;
} AxisLoop;

static void finish_block(const AxisLoop *loop, int64_t size) {
    Tiler tiler = *loop->tiler;
    resize(&tiler, loop->axis, size);
    loop->inner(&tiler, loop->depth, loop->context);
    scope_close(tiler.lanes.scope);
}

/* What is left over goes a row at a time, or a vector at a time. */
static void emit_any_rest(const AxisLoop *loop) {
    Tiler tiler = *loop->tiler;
    Scope *scope = tiler.lanes.scope;
    int axis = loop->axis, step = axis == tiler.tiling.vector ? tiler.lanes.lanes : 1;
    scope_open(scope, "for (; i%d < %s; i%d += %d)", axis, loop->end, axis, step);
    resize(&tiler, axis, step);
    if (axis == tiler.tiling.vector) {
        code_line(scope->code, "const int64_t count = hone_min(%s - i%d, %d);", loop->end, axis,
                  step);
        scope_remember(scope, tiler.last_count = tiler.any_count, 0, "count");
    }
    loop->inner(&tiler, loop->depth, loop->context);
    scope_close(scope);
}

/* A root's tiles are whole register tiles but for the last, so its rest is known in advance. A
 * member's box is any size, though often that of its array. */
static void emit_rest(const AxisLoop *loop, int64_t step) {
    const Tiler *tiler = loop->tiler;
    Scope *scope = tiler->lanes.scope;
    int axis = loop->axis;
    int64_t extent = 0;
    bool even =
        dim_is_static(nest_extent(&tiler->nest, axis), &extent) &&
        (tiler->stage->root == tiler->stage || layout_is_whole(tiler->layout, tiler->stage, axis));
    bool likely = axis == tiler->tiling.vector && tiler->nest.kind == NEST_REDUCE;
    if (extent % step && (even || likely)) {
        scope_open(scope, "if (%s - i%d == %" PRId64 ")", loop->end, axis, extent % step);
        finish_block(loop, extent % step);
        if (!even)
            code_line(scope->code, "else");
    }
    if (!even)
        emit_any_rest(loop);
}

void tile_loop(Tiler *tiler, int axis, TileWriter *inner, int depth, void *context) {
    Scope *scope = tiler->lanes.scope;
    Dim extent = nest_extent(&tiler->nest, axis);
    int64_t step = tiling_step(tiler->stage, &tiler->tiling, axis);
    if (step == 1 && expr_is(extent, 1)) {
        inner(tiler, depth, context);
        return;
    }
    bool whole = layout_is_whole(tiler->layout, tiler->stage, axis);
    AxisLoop loop = {
        tiler, axis,
        depth, whole ? scope_value(scope, extent) : code_format(scope->code, "high%d", axis),
        inner, context};
    const char *start = whole ? "0" : code_format(scope->code, "low%d", axis);
    scope_open(scope, "%s", "");
    code_line(scope->code, "int64_t i%d = %s;", axis, start);
    if (extent->high >= step) {
        scope_open(scope, "for (; i%d <= %s - %" PRId64 "; i%d += %" PRId64 ")", axis, loop.end,
                   step, axis, step);
        finish_block(&loop, step);
    }
    if (step > 1)
        emit_rest(&loop, step);
    scope_close(scope);
}

/* Of each whole array that the tile runs along, the load that lies furthest on. */
static GPtrArray *streams_of(const Tiler *tiler) {
    GPtrArray *streams = g_ptr_array_new();
    g_autoptr(GPtrArray) loads = nest_loads(&tiler->nest);
    if (!room_of(tiler->layout, tiler->stage)->is_buffer)
        g_ptr_array_add(loads, (void *)tiler->place);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i], offset = load->args[0];
        if (stage_is_member(stage_loaded(tiler->layout->pipeline, load)) ||
            (offset->uses & ~(USES_AXIS | USES_SYMBOL)) ||
            (offset->axes & domain_bits(&tiler->nest)) ||
            !expr_is(expr_slope(offset, tiler->lanes.axis, NULL), 1))
            continue;
        guint at = 0;
        while (at < streams->len && ((Expr)streams->pdata[at])->value != load->value)
            at++;
        if (at == streams->len)
            g_ptr_array_add(streams, (void *)load);
        else if (offset->high > ((Expr)streams->pdata[at])->args[0]->high)
            streams->pdata[at] = (void *)load;
    }
    return streams;
}

/* A prefetch of 1 is for the tile itself, which helps where its sums take long. */
static void emit_prefetches(Tiler *tiler) {
    Scope *scope = tiler->lanes.scope;
    Dim distance = room_of(tiler->layout, tiler->stage->root)->prefetch;
    if (expr_is(distance, 0) || tiler->tiling.vector >= tiler->nest.shape.rank ||
        tiler->last_count == tiler->any_count)
        return;
    g_autoptr(GPtrArray) streams = streams_of(tiler);
    Point points[MOST_POINTS];
    int count = tile_points(tiler, points);
    scope_open(scope, "if (%s)", scope_value(scope, distance));
    for (guint i = 0; i < streams->len; i++) {
        Expr load = streams->pdata[i];
        int bytes = tiler->lanes.lanes * dtype_info(load->dtype)->size;
        const char *ahead = scope_variable(
            scope, dim_affine(dim_affine(distance, 1, -1), MAX(tiler->vectors * bytes, LINE), 0));
        for (const Point *point = points; point < points + count; point++)
            if (point->vector * bytes % LINE == 0)
                code_line(scope->code, "__builtin_prefetch(hone_shifted(%s, %s));",
                          lanes_address(&tiler->lanes, tile_at(tiler, load, *point)), ahead);
    }
    scope_close(scope);
}

static void emit_map(Tiler *tiler) {
    tiler->lanes.loaded = tile_loads(tiler);
    Point points[MOST_POINTS];
    int count = tile_points(tiler, points);
    for (const Point *point = points; point < points + count; point++) {
        const char *value = lanes_value(&tiler->lanes, tile_at(tiler, tiler->nest.body, *point));
        lanes_store(&tiler->lanes, tile_at(tiler, tiler->place, *point), value);
    }
    g_clear_pointer(&tiler->lanes.loaded, g_hash_table_unref);
}

/* The shape's axes in order, but with that of the vectors last. */
static void emit_shape_loops(Tiler *tiler, int axis, void *context) {
    int rank = tiler->nest.shape.rank, vector = tiler->tiling.vector;
    axis += axis == vector && vector < rank;
    if (axis < rank || (axis == rank && vector < rank)) {
        tile_loop(tiler, axis < rank ? axis : vector, emit_shape_loops, axis + 1, context);
        return;
    }
    Dim ahead = room_of(tiler->layout, tiler->stage->root)->ahead;
    if (!expr_is(ahead, 0)) {
        code_line(tiler->lanes.scope->code, "if (%s)", scope_value(tiler->lanes.scope, ahead));
        code_line(tiler->lanes.scope->code, "    hone_ahead_fetch(ahead);");
    }
    emit_prefetches(tiler);
    (tiler->nest.kind == NEST_MAP ? emit_map : tile_emit_reduction)(tiler);
}

void tile_emit_box(Tiler *tiler) {
    for (int axis = 0; axis < axis_count(&tiler->nest); axis++)
        if (!layout_is_whole(tiler->layout, tiler->stage, axis))
            code_line(tiler->lanes.scope->code,
                      "const int64_t low%d = box->low[%d], high%d = box->high[%d];", axis, axis,
                      axis, axis);
    tiler->vectors = tiler->rows[0] = tiler->rows[1] = 1;
    emit_shape_loops(tiler, 0, NULL);
}
