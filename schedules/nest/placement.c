/* Which stages are written into their readers, and where the others wish to be computed. */
#include "schedules/nest/pipeline.h"

enum { MOST_INLINED_WORK = 400, MOST_TREE_SIZE = 20000 };

/* How the later stages read one. */
typedef struct {
    int loads;     /* distinct ones */
    double points; /* that they read in all */
    int work;      /* of the largest reader, were the stage written into it */
    int size;      /* the same as a tree */
    int level;     /* the greatest distance of a reader from the outputs */
} Reading;

static Reading reading_of(const Pipeline *pipeline, const Stage *stage) {
    Reading reading = {0};
    FOR_STAGES (reader, pipeline) {
        int count = stage_count_loads(reader, stage);
        if (count == 0)
            continue;
        reading.loads += count;
        reading.points += count * pipeline_points(pipeline, &reader->nest, UINT32_MAX);
        reading.work =
            MAX(reading.work, expr_work(reader->nest.body) + count * expr_work(stage->nest.body));
        reading.size = MAX(reading.size, reader->nest.body->size + count * stage->nest.body->size);
        reading.level = MAX(reading.level, reader->level);
    }
    return reading;
}

/* A check must be made at every point, whatever the schedule. */
static bool must_be_whole(const Pipeline *pipeline, const Stage *stage) {
    const Nest *nest = &stage->nest;
    bool drifts = nest->kind == NEST_REDUCE && nest->reducer == REDUCE_SUM &&
                  pipeline_points(pipeline, nest, domain_bits(nest)) > LONGEST_SUM;
    return stage->operand >= 0 || drifts || nest_has_checks(nest);
}

static Expr write_out(Expr x, void *context) {
    const Stage *stage = context;
    if (x->op != EXPR_LOAD || x->value != stage->value)
        return x;
    /* The way through a float rounds a half, as its store would have. */
    return expr_cast(expr_widened(expr_substitute(stage->nest.body, x->args, x->count)), x->dtype);
}

static void inline_stage(Pipeline *pipeline, Stage *stage) {
    g_ptr_array_remove(pipeline->stages, stage);
    FOR_STAGES (reader, pipeline)
        if (stage_count_loads(reader, stage))
            nest_rewrite(&reader->nest, write_out, stage);
}

static bool can_inline(const Stage *stage, Reading reading) {
    return stage->nest.kind == NEST_MAP && reading.work <= MOST_INLINED_WORK &&
           reading.size <= MOST_TREE_SIZE;
}

/* There is nothing to choose for a stage that must be whole, or whose points are read once. */
static void find_level(Pipeline *pipeline, Stage *stage, int most) {
    if (must_be_whole(pipeline, stage))
        return;
    Reading reading = reading_of(pipeline, stage);
    bool read_once =
        reading.loads == 1 && reading.points <= pipeline_points(pipeline, &stage->nest, UINT32_MAX);
    if (reading.loads == 0 || (read_once && can_inline(stage, reading))) {
        inline_stage(pipeline, stage);
        return;
    }
    stage->level = MIN(reading.level + 1, most);
    pipeline->levels = MAX(pipeline->levels, stage->level);
}

static void place_stage(Pipeline *pipeline, Stage *stage, Placement wish) {
    stage->place = wish == AT_READER ? AT_ROWS : wish;
    if (wish == AT_READER && can_inline(stage, reading_of(pipeline, stage))) {
        pipeline->met.places[stage->level - 1] = AT_READER;
        inline_stage(pipeline, stage);
    }
}

/* Levels are counted before any stage is inlined by choice, so that a knob keeps its stages. */
void place_stages(Pipeline *pipeline, const Structure *structure) {
    /* Every combination of placements is planned afresh, which takes longer with more stages. */
    int most = pipeline->stages->len <= 5 ? PLACEMENT_LEVELS : pipeline->stages->len <= 12 ? 2 : 1;
    for (int i = (int)pipeline->stages->len - 1; i >= 0; i--)
        find_level(pipeline, pipeline->stages->pdata[i], most);
    for (int i = (int)pipeline->stages->len - 1; i >= 0; i--) {
        Stage *stage = pipeline->stages->pdata[i];
        if (stage->level)
            place_stage(pipeline, stage, structure->places[stage->level - 1]);
    }
}
