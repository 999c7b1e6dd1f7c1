/* What a work-group's threads read in common: staged in local memory a chunk at a time, or packed
 * whole by an earlier kernel. */
#include "schedules/device/kernel.h"

#include <inttypes.h>

int kernel_pack_count(const KernelPlan *plan) {
    return plan->tiling.from[COLUMNS] == FROM_PACKED ? plan->plane->shared_counts[COLUMNS] : 0;
}

/* A panel has the runs that are read together: a thread's on a CPU, and a group's otherwise. */
static int64_t panel_runs(const KernelPlan *plan) {
    return plan->tiling.tile[COLUMNS] * (plan->is_cpu ? 1 : plan->tiling.group[COLUMNS]);
}

/* A pack's axes: the other planes that it has, its panels, its terms, a panel's runs, their lanes.
 */
typedef struct {
    Shape shape;
    int from[MAX_RANK]; /* the nest's axis that each is, or NO_AXIS */
    int panels;
} PackAxes;

static void add_pack_axis(PackAxes *pack, int from, Dim extent) {
    pack->from[pack->shape.rank] = from;
    pack->shape.dims[pack->shape.rank++] = extent;
}

static void add_pack_axes(PackAxes *pack, const Nest *nest, uint32_t axes) {
    for (int axis = 0; axis < axis_count(nest); axis++)
        if (axes & axis_bit(axis))
            add_pack_axis(pack, axis, nest_extent(nest, axis));
}

static PackAxes pack_axes(const KernelPlan *plan, Expr shared) {
    const Plane *plane = plan->plane;
    const Nest *nest = plane->nest;
    uint32_t others = shared->axes & plane_other_axes(plane);
    Dim span = expr_int(nest->interner, tiling_span(&plan->tiling, COLUMNS));
    PackAxes pack = {0};
    add_pack_axes(&pack, nest, others & shape_bits(nest));
    pack.panels = pack.shape.rank;
    add_pack_axis(&pack, NO_AXIS,
                  dim_affine(dim_ceil_div(plane->extents[COLUMNS], span),
                             plan->is_cpu ? plan->tiling.group[COLUMNS] : 1, 0));
    add_pack_axes(&pack, nest, others & domain_bits(nest));
    add_pack_axes(&pack, nest, axis_bit(plane->depth_axis));
    add_pack_axis(&pack, NO_AXIS, expr_int(nest->interner, panel_runs(plan)));
    add_pack_axis(&pack, NO_AXIS, expr_int(nest->interner, plan->tiling.lanes));
    return pack;
}

Nest kernel_pack(const KernelPlan *plan, int i) {
    const Nest *nest = plan->plane->nest;
    Expr shared = plan->plane->shared[COLUMNS][i], index[MAX_AXES];
    PackAxes pack = pack_axes(plan, shared);
    Index own = shape_axes(&pack.shape);
    nest_axes(nest, index);
    for (int axis = 0; axis < pack.shape.rank; axis++)
        if (pack.from[axis] != NO_AXIS)
            index[pack.from[axis]] = own.at[axis];
    int last = pack.shape.rank - 1;
    Expr run = expr_add(dim_affine(own.at[pack.panels], panel_runs(plan), 0), own.at[last - 1]);
    index[plan->plane->column_axis] =
        expr_add(run_start(plan->plane, &plan->tiling, COLUMNS, run), own.at[last]);
    return (Nest){NEST_MAP, nest->interner, shared->dtype, .shape = pack.shape,
                  .body = expr_substitute(shared, index, axis_count(nest))};
}

static Expr packed_offset(const Writer *w, Expr shared, int64_t vector, Expr lane,
                          const Expr *index) {
    PackAxes pack = pack_axes(w->plan, shared);
    Expr at[MAX_RANK];
    for (int axis = 0; axis < pack.shape.rank; axis++)
        at[axis] = pack.from[axis] == NO_AXIS ? lane : index[pack.from[axis]];
    bool is_cpu = w->plan->is_cpu;
    at[pack.panels] = is_cpu
                          ? expr_add(dim_affine(w->groups[COLUMNS], w->tiling->group[COLUMNS], 0),
                                     w->threads[COLUMNS])
                          : w->groups[COLUMNS];
    at[pack.shape.rank - 2] = is_cpu ? writer_int(w, vector) : writer_run(w, COLUMNS, vector);
    return shape_offset(w->nest->interner, &pack.shape, at);
}

void sharing_declare(Writer *w) {
    static const char *const WHAT[SIDES] = {"the rows' part", "the columns' part"};
    for (Side side = 0; side < SIDES; side++) {
        for (int i = 0; i < w->plane->shared_counts[side]; i++) {
            DType dtype = w->plane->shared[side][i]->dtype;
            int64_t count = w->tiling->chunk * tiling_pitch(w->tiling, side);
            if (w->tiling->from[side] == FROM_LOCAL)
                w->staged[side][i] = writer_array(w, "HONE_LOCAL ", dtype, count, WHAT[side]);
            else if (w->tiling->from[side] == FROM_PACKED)
                w->staged[side][i] =
                    flat_value(w->nest->interner, (int)w->nest->operands->len + i, dtype);
        }
    }
}

/* Neighbouring threads copy along whichever axis is contiguous where it comes from. */
static void copy_part(Writer *w, Side side, int i, Expr first_term) {
    const Plane *plane = w->plane;
    Expr shared = plane->shared[side][i], index[MAX_AXES];
    Expr span = writer_int(w, tiling_span(w->tiling, side)),
         chunk = writer_int(w, w->tiling->chunk);
    Expr run = writer_int(w, tiling_run(w->tiling, side));
    scope_open(&w->scope, "for (int copy = thread; copy < %" PRId64 "; copy += %" PRId64 ")",
               span->low * chunk->low, tiling_threads(w->tiling));
    Expr copy = writer_axis(w, AXIS_COPY, "copy", expr_mul(span, chunk));
    bool terms_first = expr_accesses(shared, nest_axis(w->nest, plane->depth_axis)).contiguous > 0;
    Expr step = terms_first ? expr_mod(copy, chunk) : expr_floor_div(copy, span);
    Expr place = terms_first ? expr_floor_div(copy, chunk) : expr_mod(copy, span);
    nest_axes(w->nest, index);
    index[plane->depth_axis] =
        expr_min(expr_add(first_term, step), dim_affine(plane->depth, 1, -1));
    plane_place(plane, side,
                expr_add(writer_start(w, side, expr_floor_div(place, run)), expr_mod(place, run)),
                index);
    const char *value = scope_value(&w->scope, expr_substitute(shared, index, axis_count(w->nest)));
    Expr offset = expr_add(dim_affine(step, tiling_pitch(w->tiling, side), 0), place);
    code_line(w->code, "x%d[%s] = %s;", w->staged[side][i]->id, scope_value(&w->scope, offset),
              c_stored(w->code, shared->dtype, value));
    scope_close(&w->scope);
}

void sharing_copy(Writer *w, Expr first_term) {
    for (Side side = 0; side < SIDES; side++)
        for (int i = 0; i < w->plane->shared_counts[side] && w->tiling->from[side] == FROM_LOCAL;
             i++)
            copy_part(w, side, i, first_term);
}

static Expr local_offset(const Writer *w, Side side, int64_t row, int64_t vector, Expr lane,
                         Expr step) {
    Expr run = writer_run(w, side, side == ROWS ? 0 : vector);
    Expr place = expr_add(dim_affine(run, tiling_run(w->tiling, side), 0),
                          side == ROWS ? writer_int(w, row) : lane);
    return expr_add(dim_affine(step, tiling_pitch(w->tiling, side), 0), place);
}

Expr sharing_term(const Writer *w, int64_t row, int64_t vector, Expr lane, Expr term, Expr step) {
    g_autoptr(GHashTable) replacements = g_hash_table_new(NULL, NULL);
    Expr index[MAX_AXES];
    writer_point(w, row, vector, lane, index);
    index[w->plane->depth_axis] = term;
    for (Side side = 0; side < SIDES; side++) {
        for (int i = 0; i < w->plane->shared_counts[side] && w->staged[side][i]; i++) {
            Expr shared = w->plane->shared[side][i];
            Expr offset = w->tiling->from[side] == FROM_LOCAL
                              ? local_offset(w, side, row, vector, lane, step)
                              : packed_offset(w, shared, vector, lane, index);
            g_hash_table_insert(replacements, (void *)shared,
                                (void *)expr_load(w->staged[side][i], &offset));
        }
    }
    return expr_substitute(expr_replace_all(w->nest->body, replacements), index,
                           axis_count(w->nest));
}
