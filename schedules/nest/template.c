/* The generator as a template. */
#include "schedules/template.h"
#include "schedules/nest/emit.h"
#include "schedules/nest/knobs.h"
#include "schedules/nest/layers.h"
#include "schedules/nest/plain.h"
#include "schedules/nest/workload.h"

/* A schedule, worked out down to its buffers. */
typedef struct {
    Formula *formula;
    Variant *variant;
    StagePlan *plan;
    Layout layout;
} Lowered;

/* With free sizes the formula is another, which the same knobs are wishes for. */
static Lowered lower(const Schedule *schedule, KeySet free, bool tuning) {
    LOCK_STUDIES;
    g_autoptr(Space) space = nest_space(&schedule->problem);
    const Knobs *knobs = space->context;
    Values values = knobs_read(knobs, schedule->knobs);
    Structure structure = values_structure(&values);
    Lowered lowered = {.formula = workload_formula(&schedule->problem.workload, free)};
    lowered.variant = variant_new(lowered.formula, &schedule->problem, &structure,
                                  free ? NULL : study_variant(knobs->study, &structure));
    lowered.plan = knobs_plan(knobs, &values, lowered.variant);
    Pipeline *pipeline = lowered.variant->setting.pipeline;
    add_packs(pipeline, lowered.plan);
    lowered.layout = layout_new(pipeline, lowered.plan, free, tuning);
    return lowered;
}

static void lowered_clear(Lowered *lowered) {
    layout_clear(&lowered->layout);
    g_free(lowered->plan);
    variant_free(lowered->variant);
    formula_free(lowered->formula);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lowered, lowered_clear)

static char *source(const Schedule *schedule, const SourceForm *form) {
    g_auto(Lowered) lowered = lower(schedule, form->free, form->tuning);
    g_autofree char *spelling = workload_format(&schedule->problem.workload);
    g_auto(Code) code = code_new();
    code_line(&code, "/* %s */", c_comment(&code, spelling));
    code_line(&code, "#define KERNEL(name) %s_##name", form->name);
    code_line(&code, "#define THREADS %d", schedule->problem.threads);
    code_line(&code, "#include \"include/hone_nest.h\"");
    code_blank(&code);
    emit_pipeline(&code, &lowered.layout);
    bool streams = false;
    FOR_STAGES (stage, lowered.layout.pipeline)
        streams |= !stage->is_pack && PLAN_OF(lowered.plan, stage)->tiling.streams;
    if (streams && (form->tuning || form->reference))
        code_line(&code, "const char KERNEL(streams) = 1;");
    if (form->reference && !form->free && !schedule->problem.workload.op->reference)
        plain_emit(&code, lowered.formula);
    return g_strdup(code.text->str);
}

/* Integers wrap, and a fused multiply-add would move the ties of a comparison or an index. */
static char **flags(const Schedule *schedule) {
    LOCK_STUDIES;
    g_autoptr(Study) study = study_open(&schedule->problem);
    const char *words[] = {"-fopenmp-simd",
                           "-fwrapv",
                           "-fno-trapping-math",
                           "-fno-strict-aliasing",
                           "-Wno-psabi",
                           formula_has_jumps(study->formula) ? "-ffp-contract=off" : NULL,
                           NULL};
    return g_strdupv((char **)words);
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
