#include "schedules/device/plane.h"

enum { SHORT_AXIS = 4, SHORT_DEPTH = 8, FEW_ROWS = 16 };

static int64_t length_of(const Nest *nest, const int64_t *symbols, int axis) {
    return dim_evaluate(nest_extent(nest, axis), symbols);
}

/* The last from `first` to before `end`, or the longest if that one is short. */
static int last_unless_short(const Nest *nest, const int64_t *symbols, int first, int end,
                             int64_t shortest) {
    int best = end - 1;
    bool is_short = length_of(nest, symbols, best) < shortest;
    for (int axis = end - 2; is_short && axis >= first; axis--)
        if (length_of(nest, symbols, axis) > length_of(nest, symbols, best))
            best = axis;
    return best;
}

/* Rows are best along an axis that loads ignore, and then along one that they transpose. */
static int merit_as_rows(const Nest *nest, int column_axis, int axis) {
    g_autoptr(GPtrArray) loads = expr_collect(nest->body, EXPR_LOAD);
    int merit = 0;
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        if (!(load->axes & axis_bit(column_axis)))
            continue;
        if (!(load->axes & axis_bit(axis)))
            merit += 2;
        else if (expr_accesses(load, nest_axis(nest, axis)).contiguous &&
                 expr_accesses(load, nest_axis(nest, column_axis)).scattered)
            merit++;
    }
    return merit;
}

static int best_row_axis(const Nest *nest, int column_axis) {
    int best = NO_AXIS, most = 0;
    for (int axis = 0; axis < nest->shape.rank; axis++) {
        int merit = axis == column_axis ? -1 : merit_as_rows(nest, column_axis, axis);
        if (merit >= most) {
            best = axis;
            most = merit;
        }
    }
    return best;
}

/* Arithmetic on halves has more digits than an array of them would keep. */
static void find_shared(Plane *plane, Side side, uint32_t across, Expr x, GHashTable *seen) {
    if (!(x->uses & USES_LOAD) || !(x->axes & axis_bit(plane->depth_axis)) ||
        !(x->axes & plane->axes[side]) || !g_hash_table_add(seen, (void *)x))
        return;
    if (!(x->axes & across) && (!dtype_is_half(x->dtype) || x->op == EXPR_LOAD)) {
        if (plane->shared_counts[side] < MOST_SHARED)
            plane->shared[side][plane->shared_counts[side]++] = x;
        return;
    }
    for (int i = 0; i < (x->op == EXPR_GUARD || x->op == EXPR_CHECK ? 1 : x->count); i++)
        find_shared(plane, side, across, x->args[i], seen);
}

static void share_side(Plane *plane, Side side) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    if (plane->depth_axis != NO_AXIS && plane->row_axis != NO_AXIS)
        find_shared(plane, side, plane->axes[!side], plane->nest->body, seen);
}

/* More rows share more. But neighbours along one long axis are known to be, which a stencil needs.
 */
static void add_row_axes(Plane *plane, const int64_t *symbols) {
    const Nest *nest = plane->nest;
    uint32_t taken = plane->axes[COLUMNS];
    for (int i = 0; i < plane->shared_counts[COLUMNS]; i++)
        taken |= plane->shared[COLUMNS][i]->axes;
    if (plane->shared_counts[COLUMNS] > 0)
        plane->axes[ROWS] |= shape_bits(nest) & ~taken;
    else if (length_of(nest, symbols, plane->row_axis) < FEW_ROWS)
        plane->axes[ROWS] |= (axis_bit(plane->row_axis) - 1) & ~taken;
}

static double points_along(const Nest *nest, const int64_t *symbols, uint32_t axes) {
    double points = 1;
    for (int axis = 0; axis < axis_count(nest); axis++)
        points *= axes & axis_bit(axis) ? (double)length_of(nest, symbols, axis) : 1;
    return points;
}

uint32_t plane_other_axes(const Plane *plane) {
    uint32_t depth = plane->depth_axis == NO_AXIS ? 0 : axis_bit(plane->depth_axis);
    return (shape_bits(plane->nest) | domain_bits(plane->nest)) &
           ~(plane->axes[ROWS] | plane->axes[COLUMNS] | depth);
}

static void measure(Plane *plane, const int64_t *symbols) {
    const Nest *nest = plane->nest;
    Dim one = expr_int(nest->interner, 1);
    for (Side side = 0; side < SIDES; side++) {
        plane->extents[side] = one;
        for (int axis = 0; axis < nest->shape.rank; axis++)
            if (plane->axes[side] & axis_bit(axis))
                plane->extents[side] = expr_mul(plane->extents[side], nest_extent(nest, axis));
        plane->lengths[side] = dim_evaluate(plane->extents[side], symbols);
        for (int i = 0; i < plane->shared_counts[side]; i++)
            plane->shared_elements[side] +=
                points_along(nest, symbols, plane->shared[side][i]->axes & ~plane->axes[side]);
    }
    plane->depth = plane->depth_axis == NO_AXIS ? one : nest_extent(nest, plane->depth_axis);
    plane->terms = dim_evaluate(plane->depth, symbols);
    plane->planes = points_along(nest, symbols, plane_other_axes(plane) & shape_bits(nest));
    plane->outer_terms = points_along(nest, symbols, plane_other_axes(plane) & domain_bits(nest));
    plane->work = expr_work(nest->body);
    plane->finish_work = nest->finish ? expr_work(nest->finish) : 0;
    if (plane->lengths[COLUMNS] > 1)
        plane->along_columns = expr_accesses(nest->body, nest_axis(nest, plane->column_axis));
    if (plane->terms > 1)
        plane->along_depth = expr_accesses(nest->body, nest_axis(nest, plane->depth_axis));
}

Plane plane_of(const Nest *nest, const int64_t *symbols, int column_axis, int row_axis) {
    int rank = nest->shape.rank;
    Plane plane = {nest, column_axis, row_axis, .depth_axis = NO_AXIS};
    if (column_axis < 0 || column_axis >= rank)
        plane.column_axis = last_unless_short(nest, symbols, 0, rank, SHORT_AXIS);
    if (row_axis < 0 || row_axis >= rank || row_axis == plane.column_axis)
        plane.row_axis = best_row_axis(nest, plane.column_axis);
    /* Of equal extremes the first or the last counts, so their terms keep their order. */
    if (nest->kind == NEST_REDUCE)
        plane.depth_axis =
            last_unless_short(nest, symbols, rank, axis_count(nest),
                              reducer_gives_position(nest->reducer) ? 0 : SHORT_DEPTH);
    plane.axes[COLUMNS] = axis_bit(plane.column_axis);
    if (plane.row_axis != NO_AXIS) {
        plane.axes[ROWS] = axis_bit(plane.row_axis);
        share_side(&plane, COLUMNS);
        add_row_axes(&plane, symbols);
        share_side(&plane, ROWS);
    }
    measure(&plane, symbols);
    return plane;
}
