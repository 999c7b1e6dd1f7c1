/* Reductions that are too short or too long to be one loop. */
#include "schedules/nest/pipeline.h"

enum {
    ALWAYS_UNROLLED = 4, /* terms */
    WHOLE_WINDOW = 32,
    WINDOW_ROW = 12,
    MOST_UNROLLED_WORK = 320,
    FEW_RESULTS = 256,
    SHARED_TERMS = 1 << 16,
    PART_TERMS = 1 << 13,
};

/* The domain's axes that slide along one of the shape's, so that neighbours share their loads. */
static uint32_t window_axes(const Nest *nest) {
    uint32_t windows = 0;
    g_autoptr(GPtrArray) loads = expr_collect(nest->body, EXPR_LOAD);
    for (guint i = 0; i < loads->len; i++) {
        Expr load = loads->pdata[i];
        for (int axis = 0; axis < load->count; axis++)
            if ((load->args[axis]->axes & shape_bits(nest)) &&
                !(load->args[axis]->uses & USES_LOAD))
                windows |= load->args[axis]->axes & domain_bits(nest);
    }
    return windows;
}

static void unroll_axis(Nest *nest, int axis) {
    Expr variable = nest_axis(nest, axis);
    Expr terms = expr_replace(nest->body, variable, expr_int(nest->interner, 0));
    for (int64_t i = 1; i < nest_extent(nest, axis)->low; i++) {
        Expr term = expr_replace(nest->body, variable, expr_int(nest->interner, i));
        terms = expr_binary(reducer_op(nest->reducer), terms, term);
    }
    nest->body = terms;
    nest->domain.dims[axis - nest->shape.rank] = expr_int(nest->interner, 1);
}

bool unroll_reduction(Stage *stage) {
    Nest *nest = &stage->nest;
    if (nest->kind != NEST_REDUCE || reducer_gives_position(nest->reducer))
        return false;
    Dim terms = shape_count(nest->interner, &nest->domain);
    uint32_t wanted = terms->high <= ALWAYS_UNROLLED ? domain_bits(nest) : window_axes(nest);
    int64_t room = MIN(terms->high <= WHOLE_WINDOW ? WHOLE_WINDOW : WINDOW_ROW,
                       MOST_UNROLLED_WORK / (expr_work(nest->body) + 1));
    bool changed = false;
    for (int axis = axis_count(nest) - 1; axis >= nest->shape.rank; axis--) {
        int64_t extent;
        if (!(wanted & axis_bit(axis)) || !dim_is_static(nest_extent(nest, axis), &extent) ||
            extent > room)
            continue;
        unroll_axis(nest, axis);
        room /= extent;
        changed = true;
    }
    if (!changed || !expr_is(shape_count(nest->interner, &nest->domain), 1))
        return changed;
    Expr total = expr_total(nest->interner, nest->body->dtype);
    *nest = (Nest){NEST_MAP, nest->interner, nest->dtype, .shape = nest->shape,
                   .body = expr_replace(nest->finish, total, nest->body)};
    return true;
}

static Nest bare_totals(const Nest *nest) {
    Nest totals = *nest;
    totals.body = expr_widened(nest->body);
    totals.dtype = totals.body->dtype;
    totals.finish = expr_total(nest->interner, totals.dtype);
    return totals;
}

/* Makes parts of the domain's first axis a new first axis of the shape, for threads to share. */
static void share_terms(Pipeline *pipeline, Stage *stage, int first) {
    Nest *nest = &stage->nest, parts = bare_totals(nest);
    int rank = nest->shape.rank;
    double inner = pipeline_points(pipeline, nest, domain_bits(nest) & ~axis_bit(first));
    Dim extent = nest_extent(nest, first);
    Dim length = expr_int(nest->interner, MAX((int64_t)(PART_TERMS / inner), 1));
    Dim count = dim_ceil_div(extent, length);
    parts.shape.dims[0] = count;
    memcpy(parts.shape.dims + 1, nest->shape.dims, rank * sizeof(Dim));
    parts.shape.rank++;
    parts.domain.dims[first - rank] = length;
    Expr index[MAX_AXES + 1];
    nest_axes(&parts, index);
    index[first + 1] = expr_add(expr_mul(index[0], length), index[first + 1]);
    parts.body =
        expr_guard(expr_lt(index[first + 1], extent),
                   expr_substitute(parts.body, index + 1, axis_count(nest)), nest_identity(&parts));
    Stage *made = pipeline_insert(pipeline, stage, "parts", parts);
    made->axis_names[0] = "part";
    memcpy(made->axis_names + 1, stage->axis_names, axis_count(nest) * sizeof(char *));

    nest->domain = *SHAPE(count);
    stage->axis_names[rank] = "part";
    nest_axes(nest, index + 1);
    index[0] = index[rank + 1];
    nest_set_body(nest, expr_load(made->value, index), NULL);
}

/* A long sum is added up block by block in its result, which must then be of its own type. */
static void separate_finish(Pipeline *pipeline, Stage *stage) {
    Nest *nest = &stage->nest;
    Stage *totals = pipeline_insert(pipeline, stage, "total", bare_totals(nest));
    memcpy(totals->axis_names, stage->axis_names, sizeof stage->axis_names);
    nest->domain.rank = 0;
    nest_set_body(nest, expr_load(totals->value, shape_axes(&nest->shape).at), NULL);
    *nest = (Nest){NEST_MAP, nest->interner, nest->dtype, .shape = nest->shape,
                   .body = expr_replace(nest->finish, totals->nest.finish, nest->body)};
}

void share_long_reduction(Pipeline *pipeline, Stage *stage) {
    const Nest *nest = &stage->nest;
    if (nest->kind != NEST_REDUCE || reducer_gives_position(nest->reducer))
        return;
    double terms = pipeline_points(pipeline, nest, domain_bits(nest));
    int first = nest->shape.rank;
    while (first < axis_count(nest) - 1 && pipeline_extent(pipeline, nest, first) == 1)
        first++;
    if (terms >= SHARED_TERMS && nest->shape.rank < MAX_RANK &&
        pipeline_points(pipeline, nest, shape_bits(nest)) <= FEW_RESULTS)
        share_terms(pipeline, stage, first);
}

void split_long_reduction(Pipeline *pipeline, Stage *stage, int threads) {
    const Nest *nest = &stage->nest;
    if (nest->kind != NEST_REDUCE)
        return;
    if (threads > 1)
        share_long_reduction(pipeline, stage);
    if (nest->reducer == REDUCE_SUM && dtype_is_float(nest->body->dtype) &&
        !nest_can_accumulate(nest) &&
        shape_count(nest->interner, &nest->domain)->high > LONGEST_SUM)
        separate_finish(pipeline, stage);
}
