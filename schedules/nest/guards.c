/* Conditions and conversions that would keep a loop from running on plain, whole vectors. */
#include "schedules/nest/pipeline.h"

enum { LEAST_REUSE = 3 };

static bool loads_are_in_range(Expr x) {
    g_autoptr(GPtrArray) loads = expr_collect(x, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        for (int axis = 0; axis < load->count; axis++)
            if (!expr_is(expr_inside(load->args[axis], load->value->shape.dims[axis]), 1))
                return false;
    }
    return true;
}

static Expr relax(Expr x, G_GNUC_UNUSED void *context) {
    bool harmless = x->op == EXPR_GUARD && (x->args[0]->uses & USES_LOAD) && x->args[0]->axes &&
                    !((x->args[1]->uses | x->args[2]->uses) & USES_CHECK) &&
                    loads_are_in_range(x->args[1]) && loads_are_in_range(x->args[2]);
    return harmless ? expr_select(x->args[0], x->args[1], x->args[2]) : x;
}

/* A choice by data computes both arms where that does no harm. */
void relax_guards(Stage *stage) {
    nest_rewrite(&stage->nest, relax, NULL);
}

/* A padded copy of an array, in the making. */
typedef struct {
    const Nest *reader;
    Nest nest;
    Expr index[MAX_AXES]; /* the reader's axes, in terms of the copy's */
    Expr at[MAX_RANK];    /* where the reader loads the copy */
    int solved[MAX_RANK]; /* the reader's axis that each of the copy's replaces */
} Padded;

/* The copy's axes are numbered after the reader's until those are gone. */
static bool add_padded_axis(Padded *padded, Expr index) {
    int count = axis_count(padded->reader), own = padded->nest.shape.rank, solved = -1;
    Dim strides[MAX_AXES], base, extent = expr_like(index, 1);
    if (!expr_strides(index, count, strides, &base))
        return false;
    for (int axis = 0; axis < count; axis++) {
        if (strides[axis]->op != EXPR_CONST || strides[axis]->low < 0)
            return false;
        Dim last = dim_affine(nest_extent(padded->reader, axis), 1, -1);
        extent = expr_add(extent, expr_mul(strides[axis], last));
        solved = solved < 0 && expr_is(strides[axis], 1) ? axis : solved;
    }
    if (solved < 0 || padded->index[solved] != nest_axis(padded->reader, solved))
        return false;
    padded->at[own] = expr_sub(index, base);
    padded->solved[own] = solved;
    padded->index[solved] = expr_sub(expr_axis(MAX_AXES + own, extent),
                                     expr_sub(padded->at[own], padded->index[solved]));
    padded->nest.shape.dims[padded->nest.shape.rank++] = extent;
    return true;
}

/* Says the guard in terms of its one load's indices alone, if that can be done. */
static bool describe_padding(Padded *padded, Expr guard) {
    g_autoptr(GPtrArray) loads = expr_collect(guard, EXPR_LOAD);
    if (loads->len != 1 || (guard->uses & USES_CHECK))
        return false;
    Expr load = loads->pdata[0], renumbered[MAX_AXES + MAX_RANK];
    nest_axes(padded->reader, padded->index);
    for (int axis = 0; axis < load->count; axis++)
        if (load->args[axis]->axes && !add_padded_axis(padded, load->args[axis]))
            return false;
    Expr body = expr_substitute(guard, padded->index, axis_count(padded->reader));
    if (body->axes & (axis_bit(MAX_AXES) - 1))
        return false;
    for (int axis = 0; axis < padded->nest.shape.rank; axis++)
        renumbered[MAX_AXES + axis] = nest_axis(&padded->nest, axis);
    padded->nest.body = expr_substitute(body, renumbered, MAX_AXES + padded->nest.shape.rank);
    padded->nest.dtype = guard->dtype;
    return true;
}

/* A reduction that reads a padded array many times over reads a padded copy instead. */
void hoist_padding(Pipeline *pipeline, Stage *stage) {
    Nest *nest = &stage->nest;
    if (nest->kind != NEST_REDUCE)
        return;
    g_autoptr(GPtrArray) guards = expr_collect(nest->body, EXPR_GUARD);
    for (guint i = 0; i < guards->len; i++) {
        Expr guard = guards->pdata[i];
        Padded padded = {.reader = nest, .nest.kind = NEST_MAP};
        /* Under another guard, it might be safe only because of that one. */
        bool nested = false;
        for (guint outer = i + 1; outer < guards->len; outer++)
            nested |= expr_replace(guards->pdata[outer], guard, expr_like(guard, 0)) !=
                      guards->pdata[outer];
        if (nested || (nest->body->uses & USES_CHECK) || !describe_padding(&padded, guard) ||
            LEAST_REUSE * pipeline_points(pipeline, &padded.nest, UINT32_MAX) >
                pipeline_points(pipeline, nest, UINT32_MAX))
            continue;
        Stage *copy = pipeline_insert(pipeline, stage, "padded", padded.nest);
        for (int axis = 0; axis < padded.nest.shape.rank; axis++)
            copy->axis_names[axis] = stage->axis_names[padded.solved[axis]];
        nest->body = expr_replace(nest->body, guard, expr_load(copy->value, padded.at));
    }
}

/* Likewise it reads an array of halves from a copy in floats. */
void hoist_halves(Pipeline *pipeline, Stage *stage) {
    Nest *nest = &stage->nest;
    g_autoptr(GPtrArray) loads = expr_collect(nest->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len && nest->kind == NEST_REDUCE; i++) {
        Expr load = loads->pdata[i];
        Nest floats = {NEST_MAP, .dtype = DTYPE_F32, .shape = load->value->shape};
        if (!dtype_is_half(load->dtype) || !load->axes ||
            LEAST_REUSE * pipeline_points(pipeline, &floats, UINT32_MAX) >
                pipeline_points(pipeline, nest, UINT32_MAX))
            continue;
        floats.body = expr_widened(expr_load(load->value, shape_axes(&floats.shape).at));
        Stage *copy = pipeline_insert(pipeline, stage, stage_loaded(pipeline, load)->name, floats);
        for (int axis = 0; axis < load->count; axis++)
            copy->axis_names[axis] = load->args[axis]->axes
                                         ? stage->axis_names[__builtin_ctz(load->args[axis]->axes)]
                                         : "_";
        nest_set_body(nest, expr_replace(nest->body, load, expr_load(copy->value, load->args)),
                      NULL);
    }
}
