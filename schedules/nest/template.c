/* The generator as a template. */
#include "schedules/template.h"
#include "schedules/nest/emit.h"
#include "schedules/nest/knobs.h"
#include "schedules/nest/layers.h"
#include "schedules/nest/plain.h"
#include "schedules/nest/watch.h"
#include "schedules/nest/workload.h"

/* A schedule, worked out down to its buffers. */
typedef struct {
    Formula *formula;
    Variant *variant;
    StagePlan *plan;
    Layout layout;
} Lowered;

/* With free sizes the formula is another, which the same structure is a wish for. */
static Lowered start_lowering(Study *study, const Problem *problem, const Structure *structure,
                              KeySet free) {
    Lowered lowered = {.formula = workload_formula(&problem->workload, free)};
    lowered.variant = variant_new(lowered.formula, problem, structure,
                                  free ? NULL : study_variant(study, structure));
    return lowered;
}

static void lay_out(Lowered *lowered, const StagePlan *plan, KeySet free, bool tuning) {
    Pipeline *pipeline = lowered->variant->setting.pipeline;
    add_packs(pipeline, plan);
    lowered->layout = layout_new(pipeline, plan, free, tuning);
}

static Lowered lower(const Schedule *schedule, KeySet free, bool tuning) {
    LOCK_STUDIES;
    g_autoptr(Space) space = nest_space(&schedule->problem);
    const Knobs *knobs = space->context;
    Values values = knobs_read(knobs, schedule->knobs);
    Structure structure = values_structure(&values);
    Lowered lowered = start_lowering(knobs->study, &schedule->problem, &structure, free);
    lowered.plan = knobs_plan(knobs, &values, lowered.variant);
    lay_out(&lowered, lowered.plan, free, tuning);
    return lowered;
}

/* With no factor taken out of a sum. It seldom runs, so it is not worth a search. */
static Lowered lower_as_written(const Problem *problem, KeySet free) {
    LOCK_STUDIES;
    g_autoptr(Study) study = study_open(problem);
    Structure kept = {.places = {AT_ROWS, AT_ROWS, AT_ROWS}};
    Structure inlined = {.places = {AT_READER, AT_READER, AT_READER}};
    bool keeps = study_variant(study, &kept)->cycles <= study_variant(study, &inlined)->cycles;
    Lowered lowered = start_lowering(study, problem, keeps ? &kept : &inlined, free);
    lay_out(&lowered, lowered.variant->plan, free, false);
    return lowered;
}

static void lowered_clear(Lowered *lowered) {
    layout_clear(&lowered->layout);
    g_free(lowered->plan);
    variant_free(lowered->variant);
    formula_free(lowered->formula);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lowered, lowered_clear)

/* A candidate is timed with its watch, but only what ships has the code for when that trips. */
static void emit_watched(Code *code, Layout *factored, const Problem *problem,
                         const SourceForm *form) {
    code_line(code, "#include \"include/hone_watch.h\"");
    code_blank(code);
    factored->prefix = "factored_";
    if (form->tuning) {
        emit_pipelines(code, (const Layout *[]){factored, NULL});
        watch_emit_entries(code, NULL, form->free);
        return;
    }
    g_auto(Lowered) written = lower_as_written(problem, form->free);
    written.layout.prefix = "written_";
    emit_pipelines(code, (const Layout *[]){factored, &written.layout, NULL});
    watch_emit_entries(code, written.formula, form->free);
}

static char *source(const Schedule *schedule, const SourceForm *form) {
    g_auto(Lowered) lowered = lower(schedule, form->free, form->tuning);
    g_autofree char *spelling = workload_format(&schedule->problem.workload);
    g_auto(Code) code = code_new();
    code_line(&code, "/* %s */", c_comment(&code, spelling));
    code_line(&code, "#define KERNEL(name) %s_##name", form->name);
    code_line(&code, "#include \"include/hone_nest.h\"");
    code_blank(&code);
    if (pipeline_is_watched(lowered.layout.pipeline))
        emit_watched(&code, &lowered.layout, &schedule->problem, form);
    else
        emit_pipelines(&code, (const Layout *[]){&lowered.layout, NULL});
    bool streams = false;
    FOR_STAGES (stage, lowered.layout.pipeline)
        streams |= !stage->is_pack && PLAN_OF(lowered.plan, stage)->tiling.streams;
    if (streams && (form->tuning || form->reference))
        code_line(&code, "const char KERNEL(streams) = 1;");
    if (form->reference && !form->free && !schedule->problem.workload.op->reference)
        plain_emit(&code, lowered.formula, true);
    return g_strdup(code.text->str);
}

static char **flags(const Schedule *schedule) {
    LOCK_STUDIES;
    g_autoptr(Study) study = study_open(&schedule->problem);
    return formula_flags(study->formula);
}

static char *describe(const Schedule *schedule) {
    g_auto(Lowered) lowered = lower(schedule, 0, false);
    return describe_pipeline(&lowered.layout, schedule->problem.threads);
}

static bool preferred(const Problem *problem) {
    return workload_is_nest(&problem->workload);
}

static bool applies(const Problem *problem) {
    return preferred(problem) || layer_suits_nests(&problem->workload);
}

const Template NEST_TEMPLATE = {.name = "nest",
                                .applies = applies,
                                .preferred = preferred,
                                .features_are_general = true,
                                .space = nest_space,
                                .source = source,
                                .flags = flags,
                                .describe = describe};
