#include "schedules/device/stages.h"

#include "ir/work.h"

static Value *own_storage(Value *value) {
    return value;
}

WholeStage whole_stage(const char *name, Value *result, const Nest *nest) {
    Nest wide = *nest;
    if (wide.kind == NEST_REDUCE)
        nest_set_body(&wide, expr_widened(wide.body), NULL);
    return (WholeStage){name, result, nest_simplify(&wide, own_storage)};
}

/* By number, so that each step also meets the stages that it adds. */
static void rewrite(Pipeline *pipeline, const Rewrites *rewrites, Rewrites *met) {
    guint written = pipeline->numbered->len;
    for (guint i = 0; i < pipeline->numbered->len; i++) {
        Stage *stage = pipeline->numbered->pdata[i];
        guint before = pipeline->numbered->len;
        if (!stage->nest.body)
            continue;
        relax_guards(stage);
        if (rewrites->copies) {
            hoist_padding(pipeline, stage);
            hoist_halves(pipeline, stage);
        }
        met->copies |= pipeline->numbered->len > before;
        if (i < written && order_product(pipeline, stage, rewrites->product_order))
            met->product_order = rewrites->product_order;
        share_long_reduction(pipeline, stage);
        met->unrolls |= rewrites->unrolls && unroll_reduction(stage);
    }
    Structure structure = {0};
    for (int level = 0; level < PLACEMENT_LEVELS; level++)
        structure.places[level] = rewrites->inlines[level] ? AT_READER : AT_ROOT;
    place_stages(pipeline, &structure);
    for (int level = 0; level < PLACEMENT_LEVELS; level++)
        met->inlines[level] = pipeline->met.places[level] == AT_READER;
}

double stage_work(const Stages *stages, const WholeStage *stage) {
    const Nest *nest = &stage->nest;
    return pipeline_points(stages->pipeline, nest, UINT32_MAX) * (expr_work(nest->body) + 1);
}

Stages *stages_new(const Formula *formula, const Rewrites *rewrites) {
    Stages *stages = g_new0(Stages, 1);
    stages->pipeline = pipeline_as_written(formula);
    rewrite(stages->pipeline, rewrites, &stages->met);
    stages->stages = g_new(WholeStage, stages->pipeline->stages->len);
    FOR_STAGES (stage, stages->pipeline) {
        WholeStage *whole = &stages->stages[stages->count++];
        *whole = whole_stage(stage->name, stage->value, &stage->nest);
        if (!stages->lead || stage_work(stages, whole) >= stage_work(stages, stages->lead))
            stages->lead = whole;
    }
    return stages;
}

void stages_free(Stages *stages) {
    for (int i = 0; i < stages->count; i++)
        nest_clear(&stages->stages[i].nest);
    g_free(stages->stages);
    pipeline_free(stages->pipeline);
    g_free(stages);
}

bool stage_is_like(const WholeStage *stage, const WholeStage *lead) {
    const Nest *a = &stage->nest, *b = &lead->nest;
    return a->kind == b->kind && a->shape.rank == b->shape.rank && a->domain.rank == b->domain.rank;
}

double stages_work(const Stages *stages) {
    double work = 0;
    for (int i = 0; i < stages->count; i++)
        work += stage_work(stages, &stages->stages[i]);
    return work;
}

double stages_elements(const Stages *stages) {
    double elements = 0;
    FOR_STAGES (stage, stages->pipeline)
        if (stage->operand < 0)
            elements += shape_points(&stage->nest.shape, stages->pipeline->symbols);
    return elements;
}
