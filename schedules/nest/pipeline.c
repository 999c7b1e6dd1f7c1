#include "schedules/nest/pipeline.h"

#include "schedules/nest/profile.h"
#include "schedules/nest/workload.h"

static Stage *stage_new(Pipeline *pipeline, const char *name, Value *value) {
    Interner *interner = pipeline->interner;
    Value flat = {interner, value->id, value->dtype,
                  .shape = *SHAPE(expr_int(interner, INT64_MAX))};
    Stage stage = {name, value, interner_copy(interner, &flat, sizeof flat), .operand = -1,
                   .rolled = -1};
    g_ptr_array_add(pipeline->numbered, interner_copy(interner, &stage, sizeof stage));
    return pipeline->numbered->pdata[pipeline->numbered->len - 1];
}

Stage *pipeline_insert(Pipeline *pipeline, const Stage *reader, const char *suffix, Nest nest) {
    Interner *interner = nest.interner = pipeline->interner;
    Value value = {interner, (int)pipeline->numbered->len, nest.dtype, .shape = nest.shape};
    g_autofree char *name = g_strconcat(reader->name, "_", suffix, NULL);
    Stage *stage = stage_new(pipeline, interner_text(interner, name),
                             interner_copy(interner, &value, sizeof value));
    stage->nest = nest;
    guint position = 0;
    g_ptr_array_find(pipeline->stages, reader, &position);
    g_ptr_array_insert(pipeline->stages, (int)position, stage);
    return stage;
}

static void add_array(Pipeline *pipeline, const Formula *formula, const FormulaArray *array) {
    Stage *stage = stage_new(pipeline, array->name, array->value);
    stage->operand = formula_operand(formula, array);
    if (array->is_input)
        return;
    stage->nest = array->nest;
    memcpy(stage->axis_names, array->axis_names, sizeof stage->axis_names);
    g_ptr_array_add(pipeline->stages, stage);
}

Pipeline *pipeline_as_written(const Formula *formula) {
    Pipeline *pipeline = g_new(Pipeline, 1);
    *pipeline =
        (Pipeline){formula->interner, .numbered = g_ptr_array_new(), .stages = g_ptr_array_new()};
    formula_symbols(formula, pipeline->symbols);
    for (int i = 0; i < formula->array_count; i++)
        add_array(pipeline, formula, &formula->arrays[i]);
    return pipeline;
}

Pipeline *pipeline_new(const Formula *formula, const Structure *structure, int threads) {
    Pipeline *pipeline = pipeline_as_written(formula);
    /* By number, so that each step also meets the stages that it adds. */
    for (guint i = 0; i < pipeline->numbered->len; i++) {
        Stage *stage = pipeline->numbered->pdata[i];
        if (!stage->nest.body)
            continue;
        relax_guards(stage);
        hoist_padding(pipeline, stage);
        hoist_halves(pipeline, stage);
        if ((int)i < formula->array_count &&
            order_product(pipeline, stage, structure->product_order))
            pipeline->met.product_order = structure->product_order;
        split_long_reduction(pipeline, stage, threads);
        pipeline->met.unrolls |= structure->unrolls && unroll_reduction(stage);
    }
    place_stages(pipeline, structure);
    group_stages(pipeline);
    profile_stages(pipeline);
    return pipeline;
}

void pipeline_free(Pipeline *pipeline) {
    g_ptr_array_unref(pipeline->numbered);
    g_ptr_array_unref(pipeline->stages);
    g_free(pipeline);
}

int64_t pipeline_extent(const Pipeline *pipeline, const Nest *nest, int axis) {
    return dim_evaluate(nest_extent(nest, axis), pipeline->symbols);
}

double pipeline_points(const Pipeline *pipeline, const Nest *nest, uint32_t axes) {
    double points = 1;
    for (int axis = 0; axis < axis_count(nest); axis++)
        if (axes & axis_bit(axis))
            points *= (double)pipeline_extent(pipeline, nest, axis);
    return points;
}

GPtrArray *nest_loads(const Nest *nest) {
    GPtrArray *loads = expr_collect(nest->body, EXPR_LOAD);
    g_autoptr(GPtrArray) later = expr_collect(nest->finish, EXPR_LOAD);
    for (guint i = 0; i < later->len; i++)
        if (!g_ptr_array_find(loads, later->pdata[i], NULL))
            g_ptr_array_add(loads, later->pdata[i]);
    return loads;
}

int stage_count_loads(const Stage *reader, const Stage *stage) {
    g_autoptr(GPtrArray) loads = nest_loads(&reader->nest);
    int count = 0;
    for (guint i = 0; i < loads->len; i++)
        count += ((Expr)loads->pdata[i])->value->id == stage->value->id;
    return count;
}

void nest_rewrite(Nest *nest, Expr (*change)(Expr x, void *context), void *context) {
    nest->body = expr_rewrite(nest->body, change, context);
    nest->finish = expr_rewrite(nest->finish, change, context);
}

void nest_axes(const Nest *nest, Expr index[MAX_AXES]) {
    for (int axis = 0; axis < axis_count(nest); axis++)
        index[axis] = nest_axis(nest, axis);
}

void expr_add_certain(Expr x, GHashTable *certain) {
    if (!g_hash_table_add(certain, (void *)x))
        return;
    for (int i = 0; i < (x->op == EXPR_GUARD || x->op == EXPR_CHECK ? 1 : x->count); i++)
        expr_add_certain(x->args[i], certain);
}

static void count_work(Expr x, void *count) {
    *(int *)count += (x->uses & (USES_LOAD | USES_TOTAL)) && x->op != EXPR_WATCH;
}

int expr_work(Expr x) {
    int count = 0;
    expr_walk(x, count_work, &count);
    return count;
}

Expr expr_widened(Expr x) {
    return dtype_is_half(x->dtype) ? expr_cast(x, DTYPE_F32) : x;
}

void nest_set_body(Nest *nest, Expr body, Expr factor) {
    Expr old = expr_total(nest->interner, nest->body->dtype),
         total = expr_total(nest->interner, body->dtype);
    nest->body = body;
    if (!reducer_gives_position(nest->reducer))
        nest->finish = expr_cast(
            expr_replace(nest->finish, old, factor ? expr_mul(total, factor) : total), nest->dtype);
}

static void find_extreme(Expr x, void *found) {
    *(bool *)found |= (x->op == EXPR_MIN || x->op == EXPR_MAX) && dtype_is_float(x->dtype) &&
                      x->axes && x->args[1]->op != EXPR_CONST;
}

bool expr_takes_extremes(Expr x) {
    bool found = false;
    expr_walk(x, find_extreme, &found);
    return found;
}

/* A box whose quick min or max meets a NaN is run again, which a partial result must survive. */
bool nest_can_accumulate(const Nest *nest) {
    if (nest->kind != NEST_REDUCE || reducer_gives_position(nest->reducer) ||
        (expr_takes_extremes(nest->body) &&
         shape_count(nest->interner, &nest->domain)->high <= LONGEST_SUM))
        return false;
    return nest->dtype == nest->body->dtype && !dtype_is_half(nest->dtype) &&
           (nest->reducer <= REDUCE_PRODUCT || nest->finish->op == EXPR_TOTAL);
}
