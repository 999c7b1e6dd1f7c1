#include "compiler/emit/program_text.h"

#include "compiler/emit/staging.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>

const DirectFunction DIRECT_FUNCTIONS[DIRECT_FUNCTION_COUNT] = {
    {"packed_bytes", "size_t", "void", ""},
    {"scratch_bytes", "size_t", "void", ""},
    {"pack", "void", "const void *weights, void *packed", ", weights, packed"},
    [DIRECT_RUN] = {"run", "void", "void *const *tensors, void *scratch", ", tensors, scratch"},
};

char *direct_function_name(const Emitter *emitter, guint usage, const DirectFunction *function) {
    return g_strdup_printf("%s_kernel%u_%s", emitter->options->name, usage, function->suffix);
}

Code start_file(const CompileOptions *options, const Emitter *variant) {
    Code code = code_new();
    code_line(&code, "/* " GENERATED_MARK ". */");
    code_line(&code, "#define HONE_NAME %s", options->name);
    if (variant)
        code_line(&code, "#define HONE_VARIANT %s", variant->prefix);
    return code;
}

static void include_loop_headers(Code *code) {
    code_line(code, "#include \"include/hone_program.h\"");
    code_line(code, "#include \"include/hone_scalar.h\"");
    code_blank(code);
}

static void define_loop(Code *code, const Emitter *emitter, guint number) {
    g_string_append_printf(code->text,
                           "HONE_INTERNAL int HONE_OWN(loop_%u)(void *const *tensors, "
                           "const int64_t *symbols, hone_tile tile) {\n%s}\n\n",
                           number, (const char *)emitter->loops->pdata[number]);
}

Code loops_text(const Emitter *emitter, guint first, guint end) {
    Code code = start_file(emitter->options, emitter);
    include_loop_headers(&code);
    for (; first < end; first++)
        define_loop(&code, emitter, first);
    return code;
}

static const char *axis_entry(Code *code, Dim dim) {
    if (dim->op != EXPR_SYMBOL)
        return code_format(code, "{%" PRId64 ", %" PRId64 ", -1, NULL}", dim->constant.integer,
                           dim->constant.integer);
    return code_format(code, "{%" PRId64 ", %" PRId64 ", %d, %s}", MAX(dim->low, 0),
                       MIN(dim->high, MAX_DIM), dim->number,
                       c_string(code, dim->text ?: "that size"));
}

static void define_input(Code *code, const Emitter *emitter, guint index) {
    const Graph *graph = emitter->program->graph;
    const Value *value = graph->main->parameters->pdata[index];
    g_autofree char *description = value_describe(value);
    const char *axes = NULL;
    for (int axis = 0; axis < value->shape.rank; axis++)
        axes = code_list(code, axes, axis_entry(code, value->shape.dims[axis]));
    code_line(code, "{%s, %s, %d, %d, %d, {%s}},", c_string(code, graph->input_names->pdata[index]),
              c_string(code, description), value->dtype, dtype_info(value->dtype)->size,
              value->shape.rank, axes ?: "{0}");
}

static void define_cache(Code *code, const Emitter *emitter, guint index) {
    const CacheInfo *cache = &g_array_index(emitter->caches, CacheInfo, index);
    code_line(code, "{%d, %d},", cache->input, cache->axis);
}

static void define_step(Code *code, const Emitter *emitter, guint index) {
    const StepInfo *step = &g_array_index(emitter->steps, StepInfo, index);
    code_line(code, "{step_%u, %s, %s, %d, %d},", index, c_string(code, step->node),
              c_string(code, step->what), step->nested, step->own_threads);
}

static void define_kernel(Code *code, const Emitter *emitter, guint index) {
    const Kernel *kernel = &g_array_index(emitter->kernels, Kernel, index);
    code_line(code, "{%s_run, %s_scratch_bytes, %d},", kernel->name, kernel->name, !kernel->free);
}

static void define_device_codes(Code *code, const Emitter *emitter) {
    code_line(code, ".device_code_count = %u,", emitter->kernels->len);
    code_line(code, ".device_codes = (const hone_device_code *const[]){");
    for (guint i = 0; i < emitter->kernels->len; i++)
        code_line(code, "&%s_code,", g_array_index(emitter->kernels, Kernel, i).name);
    code_line(code, "},");
}

static void define_band_kernel(Code *code, const Emitter *emitter, guint index) {
    const BandKernel *band = &g_array_index(emitter->band_kernels, BandKernel, index);
    code_line(code, "{%d, %d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "},", band->kernel,
              band->key, band->size.step, band->size.extra, band->most_rows, band->other_bytes);
}

static void define_direct(Code *code, const Emitter *emitter, guint index) {
    const Usage *usage = &g_array_index(emitter->usages, Usage, index);
    const Schedule *schedule = &usage->choice->schedule;
    const char *kernel = g_array_index(emitter->kernels, Kernel, usage->kernel).name;
    size_t packed_bytes = schedule_packed_bytes(schedule);
    code_line(code, "{%d, %d, %zu, %s},", usage->kernel, schedule->problem.workload.op->own_threads,
              packed_bytes, packed_bytes ? code_format(code, "%s_pack", kernel) : "NULL");
}

static guint direct_count(const Emitter *emitter) {
    return emitter_has_directs(emitter) ? emitter->usages->len : 0;
}

/* Sets the program's fields NAMEs and NAME_count. */
static void define_table(Code *code, const Emitter *emitter, const char *name, guint count,
                         void (*define_row)(Code *, const Emitter *, guint)) {
    if (count == 0)
        return;
    code_line(code, ".%s_count = %u,", name, count);
    code_line(code, ".%ss = (const hone_%s[]){", name, name);
    for (guint i = 0; i < count; i++)
        define_row(code, emitter, i);
    code_line(code, "},");
}

static void define_program(Code *code, const Emitter *emitter, bool exports) {
    const Region *main = emitter->program->graph->main;
    const Target *target = emitter->plan->target;
    const char *kernel = exports ? g_array_index(emitter->kernels, Kernel, 0).name : NULL;
    if (exports)
        code_line(code, "HONE_INTERNAL extern void (*%s_entry)(void);", kernel);
    code_line(code, "HONE_INTERNAL const hone_program HONE_OWN(hone_program) = {");
    code_line(code, ".target = %s, .isa = \"%s\", .needs = \"%s\",", c_string(code, target->name),
              target->isa->name, target->isa->features);
    code_line(code, ".threads = %d, .position = %d, .first_step = %d,", emitter->plan->threads,
              emitter->position, emitter->first_step);
    code_line(code, ".arena_bytes = %" PRIu64 ",", emitter->memory.arena_bytes);
    code_line(code, ".buffer_count = %u,", emitter->memory.buffer_sizes->len);
    code_line(code, ".symbol_count = %d,", interner_symbol_count(emitter->interner));
    code_line(code, ".output_count = %u,", main->results->len);
    code_line(code, ".draw_count = %d,", emitter->draw_count);
    if (exports)
        code_line(code, ".exported = &%s_entry,", kernel);
    code_line(code, ".fill_outputs = fill_outputs,");
    define_table(code, emitter, "input", main->parameters->len, define_input);
    define_table(code, emitter, "cache_port", emitter->caches->len, define_cache);
    define_table(code, emitter, "step", emitter->steps->len, define_step);
    if (emitter_is_for_device(emitter))
        define_device_codes(code, emitter);
    else
        define_table(code, emitter, "kernel", emitter->kernels->len, define_kernel);
    define_table(code, emitter, "band_kernel", emitter->band_kernels->len, define_band_kernel);
    define_table(code, emitter, "direct", direct_count(emitter), define_direct);
    code_line(code, "};");
}

Code program_text(const Emitter *emitter, guint own_loops, bool exports) {
    Code code = start_file(emitter->options, emitter);
    if (emitter->sorts)
        code_line(&code, "#include \"include/hone_order.h\"");
    if (emitter->transforms)
        code_line(&code, "#include \"include/hone_fourier.h\"");
    if (emitter->chained->len)
        code_line(&code, "#include \"include/hone_chain.h\"");
    if (emitter->has_forest)
        code_line(&code, "#include \"include/hone_forest.h\"");
    include_loop_headers(&code);
    for (guint i = 0; i < emitter->loops->len; i++) {
        if (i < own_loops)
            define_loop(&code, emitter, i);
        else
            code_line(&code, "HONE_INTERNAL hone_loop_body HONE_OWN(loop_%u);", i);
    }
    for (guint i = 0; i < emitter->kernels->len; i++)
        code_line(&code,
                  emitter_is_for_device(emitter)
                      ? "HONE_INTERNAL extern const hone_device_code %s_code;"
                      : "HONE_KERNEL(%s);",
                  g_array_index(emitter->kernels, Kernel, i).name);
    code_blank(&code);
    g_string_append(code.text, emitter->functions->str);
    define_program(&code, emitter, exports);
    return code;
}

static void define_direct_functions(Code *code, const Emitter *emitter, guint index) {
    for (int i = 0; i < DIRECT_FUNCTION_COUNT; i++) {
        const DirectFunction *function = &DIRECT_FUNCTIONS[i];
        g_autofree char *name = direct_function_name(emitter, index, function);
        code_blank(code);
        code_line(code, "HONE_EXPORT %s %s(%s) {", function->result, name, function->parameters);
        code_line(code, "%shone_direct_%s(%u%s);",
                  g_str_equal(function->result, "void") ? "" : "return ", function->suffix, index,
                  function->arguments);
        code_line(code, "}");
    }
}

Code library_text(const Variants *variants) {
    const CompileOptions *options = variants->options;
    const hone_weights_header *weights = &variants->weights;
    const Emitter *last = variants_last(variants);
    Code code = start_file(options, NULL);
    code_line(&code, "#include \"include/hone_cpu.h\"");
    code_line(&code, "#include \"include/hone_program.h\"");
    code_blank(&code);
    const char *addresses = NULL;
    for (guint i = 0; i < variants->emitters->len; i++) {
        const char *prefix = ((const Emitter *)variants->emitters->pdata[i])->prefix;
        code_line(&code, "HONE_INTERNAL extern const hone_program %s_hone_program;", prefix);
        addresses = code_list(&code, addresses, code_format(&code, "&%s_hone_program", prefix));
    }
    if (options->embeds_weights)
        code_line(&code, "HONE_INTERNAL extern const char HONE_SYMBOL(hone_weights)[];");
    code_blank(&code);
    code_line(&code, "const hone_library hone_this_library = {");
    code_line(&code, ".weights = {HONE_WEIGHTS_MAGIC, %" PRIu64 ", %" PRIu64 ", \"%s\"},",
              weights->format, weights->bytes, weights->digest);
    if (options->embeds_weights)
        code_line(&code, ".embedded = HONE_SYMBOL(hone_weights),");
    code_line(&code, ".cpu_refusal = HONE_CPU_REFUSAL(\"%s\"),", last->plan->target->isa->features);
    code_line(&code, ".step_count = %u,", last->first_step + last->steps->len);
    code_line(&code, ".variant_count = %u,", variants->emitters->len);
    code_line(&code, ".variants = (const hone_program *const[]){%s},", addresses);
    code_line(&code, "};");
    for (guint i = 0; i < direct_count(last); i++)
        define_direct_functions(&code, last, i);
    return code;
}
