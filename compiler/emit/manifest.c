#include "compiler/emit/program_text.h"
#include "compiler/emit/support.h"
#include "compiler/plan/coverage.h"
#include "compiler/size_sums.h"

enum { MANIFEST_FORMAT = 1 };

static json_t *dim_json(Dim dim) {
    int64_t size;
    if (dim_is_static(dim, &size))
        return json_integer(size);
    g_autofree char *text = expr_format(dim);
    return text_or_null(text);
}

static json_t *ports_json(const GPtrArray *names, const GPtrArray *values) {
    json_t *ports = json_array();
    for (guint i = 0; i < values->len; i++) {
        const Value *value = values->pdata[i];
        json_t *shape = json_array();
        for (int axis = 0; axis < value->shape.rank; axis++)
            json_array_append_new(shape, dim_json(value->shape.dims[axis]));
        json_array_append_new(ports,
                              json_pack("{so ss so}", "name", text_or_null(names->pdata[i]),
                                        "dtype", dtype_info(value->dtype)->name, "shape", shape));
    }
    return ports;
}

static json_t *caches_json(const GArray *caches) {
    json_t *list = json_array();
    for (guint i = 0; i < caches->len; i++) {
        const CacheInfo *cache = &g_array_index(caches, CacheInfo, i);
        json_array_append_new(list, json_pack("{si si si}", "input", cache->input, "output",
                                              cache->output, "axis", cache->axis));
    }
    return list;
}

static void add_dim(json_t *dims, const Program *program, Dim dim) {
    if (dim->op != EXPR_SYMBOL)
        return;
    json_t *sizes = json_array();
    for (guint i = 0; i < program->samples->len; i++)
        json_array_append_new(sizes, json_integer(dim_evaluate(dim, program->samples->pdata[i])));
    g_autoptr(json_t) name = dim_json(dim);
    json_object_set_new(dims, json_string_value(name), sizes);
}

/* For each free size of the inputs, its value in each of the shapes that kernels were chosen for.
 */
static json_t *dims_json(const Program *program) {
    json_t *dims = json_object();
    const GPtrArray *inputs = program->graph->main->parameters;
    for (guint i = 0; i < inputs->len; i++) {
        const Value *input = inputs->pdata[i];
        for (int axis = 0; axis < input->shape.rank; axis++)
            add_dim(dims, program, input->shape.dims[axis]);
    }
    /* A kernel's listed sizes need not be axes. */
    const Interner *interner = program->graph->interner;
    for (int i = 0; program->from_workloads && i < interner_symbol_count(interner); i++)
        if (interner_symbol(interner, i)->text)
            add_dim(dims, program, interner_symbol(interner, i));
    return dims;
}

static json_t *sums_json(const Program *program) {
    json_t *sums = json_array();
    const Interner *interner = program->graph->interner;
    for (guint i = 0; program->sums && i < program->sums->len; i++) {
        const SizeSum *sum = &g_array_index(program->sums, SizeSum, i);
        json_t *terms = json_object();
        for (int term = 0; term < sum->count; term++) {
            g_autoptr(json_t) name = dim_json(interner_symbol(interner, sum->terms[term]));
            json_object_set_new(terms, json_string_value(name), json_integer(sum->factors[term]));
        }
        json_array_append_new(
            sums, json_pack("{so so sI}", "dim", dim_json(interner_symbol(interner, sum->total)),
                            "terms", terms, "constant", (json_int_t)sum->constant));
    }
    return sums;
}

static json_t *functions_json(const Emitter *emitter, guint usage) {
    json_t *functions = json_object();
    for (int i = 0; i < DIRECT_FUNCTION_COUNT; i++) {
        g_autofree char *name = direct_function_name(emitter, usage, &DIRECT_FUNCTIONS[i]);
        json_object_set_new(functions, DIRECT_FUNCTIONS[i].suffix, json_string(name));
    }
    return functions;
}

static json_t *kernels_json(const Emitter *emitter, const GArray *usages) {
    json_t *kernels = json_array();
    for (guint i = 0; i < usages->len; i++) {
        const Usage *usage = &g_array_index(usages, Usage, i);
        const Schedule *schedule = &usage->choice->schedule;
        g_autofree char *workload = workload_format(&schedule->problem.workload);
        json_t *functions = emitter_has_directs(emitter) ? functions_json(emitter, i) : NULL;
        json_t *threads = usage->choice->threads ? json_integer(usage->choice->threads) : NULL;
        json_array_append_new(
            kernels,
            json_pack("{so ss so ss sb si sf so* ss* so*}", "workload", text_or_null(workload),
                      "template", template_name(schedule->template), "knobs",
                      schedule_knobs(schedule), "source",
                      schedule_source_name(usage->choice->source), "stale", usage->choice->stale,
                      "calls", usage->calls, "flops", workload_flops(&schedule->problem.workload),
                      "functions", functions, "chain", usage->chain, "threads", threads));
    }
    return kernels;
}

static json_t *chains_json(const Emitter *emitter) {
    const GArray *chained = emitter->chained;
    json_t *chains = json_array();
    for (guint i = 0; i < chained->len; i++) {
        const ChainInfo *info = &g_array_index(chained, ChainInfo, i);
        json_array_append_new(chains,
                              json_pack("{ss si si sI}", "name", info->chain->name, "step",
                                        emitter->first_step + info->step, "layers",
                                        info->chain->bands->count, "rows", (json_int_t)info->rows));
    }
    return chains;
}

static json_t *steps_json(const Variants *variants) {
    json_t *steps = json_array();
    for (guint v = 0; v < variants->emitters->len; v++) {
        const GArray *own = ((const Emitter *)variants->emitters->pdata[v])->steps;
        for (guint i = 0; i < own->len; i++) {
            const StepInfo *step = &g_array_index(own, StepInfo, i);
            json_array_append_new(steps, json_pack("{ss so sf}", "node", step->node, "what",
                                                   text_or_null(step->what), "flops", step->flops));
        }
    }
    return steps;
}

static double total_flops(const GArray *steps) {
    double flops = 0;
    for (guint i = 0; i < steps->len; i++)
        flops += g_array_index(steps, StepInfo, i).flops;
    return flops;
}

typedef struct {
    const char *key;
    json_t *value;
} Field;

/* A field without a value, as json_real makes of NAN, is left out. */
static json_t *add_fields(json_t *object, const Field *fields) {
    for (; fields->key; fields++)
        if (fields->value)
            json_object_set_new(object, fields->key, fields->value);
    return object;
}

/* What may differ between variants. */
static json_t *add_schedules(json_t *object, const Emitter *emitter) {
    Coverage coverage = plan_coverage(emitter->plan, emitter->program);
    const Field fields[] = {
        {"target", target_to_json(emitter->plan->target)},
        {"threads", json_integer(emitter->plan->threads)},
        {"flops", json_real(total_flops(emitter->steps))},
        {"arena_bytes", json_integer((json_int_t)emitter->memory.arena_bytes)},
        {"tuned_kernels", json_integer(coverage.tuned_kernels)},
        {"tuned_share", json_real(coverage.tuned_share)},
        {"untunable_share", json_real(coverage.untunable_share)},
        {"error", json_real(emitter->plan->error)},
        {"kernels", kernels_json(emitter, emitter->usages)},
        {"spares", kernels_json(emitter, emitter->spares)},
        {"chains", chains_json(emitter)},
        {0},
    };
    return add_fields(object, fields);
}

static json_t *variants_json(const Variants *variants) {
    json_t *list = json_array();
    for (guint i = 0; i < variants->emitters->len; i++) {
        const Emitter *emitter = variants->emitters->pdata[i];
        json_t *steps = json_pack("{si si}", "first_step", emitter->first_step, "step_count",
                                  (int)emitter->steps->len);
        json_array_append_new(list, add_schedules(steps, emitter));
    }
    return list;
}

/* NAN if no bound was asked for. */
static double greatest_error(const Variants *variants) {
    double error = NAN;
    for (guint i = 0; i < variants->emitters->len; i++)
        error = fmax(error, ((const Emitter *)variants->emitters->pdata[i])->plan->error);
    return error;
}

json_t *manifest_new(const Variants *variants, const char *compiler) {
    const CompileOptions *options = variants->options;
    const Emitter *first = variants_first(variants);
    const Graph *graph = first->program->graph;
    const Field interface[] = {
        {"format", json_integer(MANIFEST_FORMAT)},
        {"hone", json_string(HONE_VERSION)},
        {"name", json_string(options->name)},
        {"library", json_sprintf("lib%s.so", options->name)},
        {"weights", json_sprintf("%s.weights", options->name)},
        {"header", json_sprintf("%s.h", options->name)},
        {"compiler", text_or_null(compiler)},
        {"inputs", ports_json(graph->input_names, graph->main->parameters)},
        {"outputs", ports_json(graph->output_names, graph->main->results)},
        {"caches", caches_json(first->caches)},
        {"dims", dims_json(first->program)},
        {"dim_sums", sums_json(first->program)},
        {"weights_bytes", json_integer((json_int_t)variants->weights.bytes)},
        {"embedded_weights", json_boolean(options->embeds_weights)},
        {0},
    };
    const Field of_all[] = {
        {"error", json_real(greatest_error(variants))},
        {"variants", variants_json(variants)},
        {"steps", steps_json(variants)},
        {0},
    };
    return add_fields(add_schedules(add_fields(json_object(), interface), first), of_all);
}
