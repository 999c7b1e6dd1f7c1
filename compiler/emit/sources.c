#include "compiler/emit/sources.h"

#include "compiler/emit/export.h"
#include "compiler/emit/staging.h"
#include "schedules/operators/operator.h"

#include <inttypes.h>

/* About a second of the compiler's time. Loops beyond this go to files that build in parallel. */
enum { LOOP_FILE_BYTES = 16 << 10 };

/* Integers wrap and floats round as the graph says; nothing reads errno or the exception flags. */
static const char *const LOOP_FLAGS[] = {
    "-fopenmp-simd",        "-fwrapv", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off",
    "-fno-strict-aliasing", NULL};

/* Steps only pass addresses and sizes on, so a long program leaves all its loops to other files and
 * builds four times as fast without optimisation. */
enum { LONG_PROGRAM_STEPS = 64 };
static const char *const LONG_PROGRAM_FLAGS[] = {"-O0", "-fwrapv", NULL};

const DirectFunction DIRECT_FUNCTIONS[DIRECT_FUNCTION_COUNT] = {
    {"packed_bytes", "size_t", "void"},
    {"scratch_bytes", "size_t", "void"},
    {"pack", "void", "const void *weights, void *packed"},
    [DIRECT_RUN] = {"run", "void", "void *const *tensors, void *scratch"},
};

char *direct_function_name(const Emitter *emitter, guint usage, const DirectFunction *function) {
    return g_strdup_printf("%s_kernel%u_%s", emitter->options->name, usage, function->suffix);
}

static Code start_file(const Emitter *emitter) {
    Code code = code_new();
    code_line(&code, "/* " GENERATED_MARK ". */");
    code_line(&code, "#define HONE_NAME %s", emitter->options->name);
    return code;
}

static void add_file(GArray *files, const Emitter *emitter, const char *suffix, const Code *code) {
    SourceFile file = {.name = g_strconcat(emitter->options->name, suffix, ".c", NULL),
                       .text = g_strdup(code->text->str),
                       .flags = LOOP_FLAGS};
    g_array_append_val(files, file);
}

static void include_loop_headers(Code *code) {
    code_line(code, "#include \"include/hone_program.h\"");
    code_line(code, "#include \"include/hone_scalar.h\"");
    code_blank(code);
}

static void define_loop(Code *code, const Emitter *emitter, guint number) {
    g_string_append_printf(code->text,
                           "HONE_INTERNAL int HONE_SYMBOL(loop_%u)(void *const *tensors, "
                           "const int64_t *symbols, hone_tile tile) {\n%s}\n\n",
                           number, (const char *)emitter->loops->pdata[number]);
}

/* The end of the run of loops from `first` that fills one file. */
static guint fill_loop_file(const Emitter *emitter, guint first) {
    for (size_t bytes = 0; first < emitter->loops->len && bytes < LOOP_FILE_BYTES; first++)
        bytes += strlen(emitter->loops->pdata[first]);
    return first;
}

static void add_loop_files(GArray *files, const Emitter *emitter, guint first) {
    for (int part = 1; first < emitter->loops->len; part++) {
        g_auto(Code) code = start_file(emitter);
        include_loop_headers(&code);
        for (guint end = fill_loop_file(emitter, first); first < end; first++)
            define_loop(&code, emitter, first);
        add_file(files, emitter, code_format(&code, "_loops%d", part), &code);
    }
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
    code_line(code, "{%s_run, %s_scratch_bytes, %d},", kernel->name, kernel->name, kernel->fixed);
}

static void define_band_kernel(Code *code, const Emitter *emitter, guint index) {
    const BandKernel *band = &g_array_index(emitter->band_kernels, BandKernel, index);
    code_line(code, "{%d, %d, %" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64 "},", band->kernel,
              band->key, band->size.step, band->size.extra, band->most_rows, band->other_bytes);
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

/* Inside the team's region, those of a user's kernel would be nested and get one thread each. A
 * model leaves the team for such steps, but a direct function has no steps. */
static int team_threads(const Emitter *emitter) {
    for (guint i = 0; emitter->program->from_workloads && i < emitter->usages->len; i++)
        if (g_array_index(emitter->usages, Usage, i)
                .choice->schedule.problem.workload.op->own_threads)
            return 1;
    return emitter->plan->threads;
}

static void define_program(Code *code, const Emitter *emitter, const hone_weights_header *weights) {
    const Region *main = emitter->program->graph->main;
    code_line(code, "const hone_program hone_this_program = {");
    code_line(code, ".weights = {HONE_WEIGHTS_MAGIC, %" PRIu64 ", %" PRIu64 ", \"%s\"},",
              weights->format, weights->bytes, weights->digest);
    code_line(code, ".threads = %d,", team_threads(emitter));
    code_line(code, ".arena_bytes = %" PRIu64 ",", emitter->memory.arena_bytes);
    code_line(code, ".buffer_count = %u,", emitter->memory.buffer_sizes->len);
    code_line(code, ".symbol_count = %d,", interner_symbol_count(emitter->interner));
    code_line(code, ".output_count = %u,", main->results->len);
    code_line(code, ".fill_outputs = fill_outputs,");
    define_table(code, emitter, "input", main->parameters->len, define_input);
    define_table(code, emitter, "cache_port", emitter->caches->len, define_cache);
    define_table(code, emitter, "step", emitter->steps->len, define_step);
    define_table(code, emitter, "kernel", emitter->kernels->len, define_kernel);
    define_table(code, emitter, "band_kernel", emitter->band_kernels->len, define_band_kernel);
    code_line(code, "};");
}

static void define_direct_functions(Code *code, const Emitter *emitter, guint index) {
    const Usage *usage = &g_array_index(emitter->usages, Usage, index);
    const char *kernel = g_array_index(emitter->kernels, Kernel, usage->kernel).name;
    size_t packed_bytes = schedule_packed_bytes(&usage->choice->schedule);
    const char *statements[DIRECT_FUNCTION_COUNT] = {
        code_format(code, "return %zu;", packed_bytes),
        code_format(code, "return %s_scratch_bytes(&(hone_call){0});", kernel),
        packed_bytes ? code_format(code, "%s_pack(weights, packed);", kernel)
                     : "(void)weights, (void)packed;",
        code_format(code,
                    "hone_run_alone(%d, &(hone_call){.tensors = tensors, .scratch = scratch});",
                    usage->kernel)};
    for (int i = 0; i < DIRECT_FUNCTION_COUNT; i++) {
        const DirectFunction *function = &DIRECT_FUNCTIONS[i];
        g_autofree char *name = direct_function_name(emitter, index, function);
        code_blank(code);
        bool guarded = emitter_guards(emitter);
        code_line(code, "%s %s %s%s(%s) {", guarded ? "static" : "HONE_EXPORT", function->result,
                  name, guarded ? "_body" : "", function->parameters);
        code_line(code, "%s", statements[i]);
        code_line(code, "}");
        if (guarded)
            code_line(code,
                      "HONE_INTERNAL __attribute__((used)) void (*%s_entry)(void) = (void "
                      "(*)(void))%s_body;",
                      name, name);
    }
}

static void add_program_file(GArray *files, const Emitter *emitter, guint own_loops,
                             const hone_weights_header *weights) {
    g_auto(Code) code = start_file(emitter);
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
            code_line(&code, "HONE_INTERNAL hone_loop_body HONE_SYMBOL(loop_%u);", i);
    }
    for (guint i = 0; i < emitter->kernels->len; i++)
        code_line(&code, "HONE_KERNEL(%s);", g_array_index(emitter->kernels, Kernel, i).name);
    code_blank(&code);
    g_string_append(code.text, emitter->functions->str);
    define_program(&code, emitter, weights);
    for (guint i = 0; emitter->program->from_workloads && i < emitter->usages->len; i++)
        define_direct_functions(&code, emitter, i);
    add_file(files, emitter, "", &code);
}

static void add_optional_file(GArray *files, const Emitter *emitter, const char *suffix) {
    g_auto(Code) code = start_file(emitter);
    code_line(&code, "#include \"include/hone%s.c\"", suffix);
    add_file(files, emitter, suffix, &code);
}

/* These files are the same for every model of one name and target, so the cache has them. */
static void add_runtime_files(GArray *files, const Emitter *emitter) {
    g_auto(Code) code = start_file(emitter);
    const char *needs = emitter->plan->target->isa->features;
    if (*needs)
        code_line(&code, "#define HONE_CPU_NEEDS \"%s\"", needs);
    code_line(&code, "#include \"include/hone_model.c\"");
    add_file(files, emitter, "_runtime", &code);
    if (emitter->sorts)
        add_optional_file(files, emitter, "_order");
    if (emitter->transforms)
        add_optional_file(files, emitter, "_fourier");
    if (emitter->chained->len)
        add_optional_file(files, emitter, "_chain");
}

/* A file for each, so that a program takes from the static library only what it calls. */
static void add_guard_file(GArray *files, const Emitter *emitter, const char *suffix,
                           const char *guards) {
    g_auto(Code) code = start_file(emitter);
    code_line(&code, "#if " GUARDED_MACHINES);
    code_line(&code, "#define HONE_CPU_NEEDS \"%s\"", emitter->plan->target->isa->features);
    code_line(&code, "#include \"include/hone_guard.h\"");
    code_blank(&code);
    g_string_append(code.text, guards);
    code_line(&code, "#endif");
    add_file(files, emitter, suffix, &code);
}

static void add_direct_guards(GArray *files, const Emitter *emitter) {
    g_auto(Code) code = code_new();
    for (guint index = 0; index < emitter->usages->len; index++) {
        for (int i = 0; i < DIRECT_FUNCTION_COUNT; i++) {
            g_autofree char *name = direct_function_name(emitter, index, &DIRECT_FUNCTIONS[i]);
            code_line(&code, "HONE_GUARD(\"%s\", %s_entry);", name, name);
        }
    }
    add_guard_file(files, emitter, "_direct", code.text->str);
}

static void add_export_files(GArray *files, const Emitter *emitter, const char *symbol) {
    g_auto(Code) call = start_file(emitter);
    export_define_call(&call, emitter);
    add_file(files, emitter, "_call", &call);
    if (!*symbol)
        return;
    const char *kernel = g_array_index(emitter->kernels, Kernel, 0).name;
    g_auto(Code) code = code_new();
    code_line(&code, "HONE_GUARD(\"%s\", %s_entry);", symbol, kernel);
    code_line(&code, "#define HONE_ENTRY %s_entry", kernel);
    code_line(&code, "#include \"include/hone_fork_export.h\"");
    add_guard_file(files, emitter, "_export", code.text->str);
}

/* A user's code may define any name. One C file that has the library to itself can meet no other
 * that does, and builds with no more than a compiler. */
static void add_kernel_files(GArray *files, const Emitter *emitter, const Kernel *kernel) {
    const Operator *op = kernel->schedule->problem.workload.op;
    g_autoptr(GArray) parts = schedule_further_sources(kernel->schedule);
    bool alone = emitter_exports(emitter) && emitter->kernels->len == 1 && parts->len == 0 &&
                 op->language == LANGUAGE_C;
    const char *sealed_in = op->exported && !alone ? kernel->name : NULL;
    FurtherSource first = {op->language, g_strdup(kernel->source)};
    g_array_prepend_val(parts, first);
    for (guint i = 0; i < parts->len; i++) {
        FurtherSource *part = &g_array_index(parts, FurtherSource, i);
        const char *ending = LANGUAGES[part->language].ending;
        SourceFile file = {sealed_in ? g_strdup_printf("%s_%u%s", kernel->name, i, ending)
                                     : g_strconcat(kernel->name, ending, NULL),
                           g_steal_pointer(&part->text), (const char *const *)kernel->flags,
                           part->language, sealed_in};
        g_array_append_val(files, file);
    }
}

bool source_starts_object(const GArray *sources, guint index) {
    const SourceFile *file = &g_array_index(sources, SourceFile, index);
    return index == 0 || !file->sealed_in || file->sealed_in != file[-1].sealed_in;
}

const char *source_lto_flag(const SourceFile *file) {
    for (const char *const *flag = file->flags; *flag; flag++)
        if (strcmp(*flag, "-flto") == 0 || g_str_has_prefix(*flag, "-flto="))
            return "-flto";
    return NULL;
}

Language sources_language(const GArray *sources) {
    for (guint i = 0; i < sources->len; i++)
        if (g_array_index(sources, SourceFile, i).language == LANGUAGE_CXX)
            return LANGUAGE_CXX;
    return LANGUAGE_C;
}

static void source_file_clear(void *pointer) {
    SourceFile *file = pointer;
    g_free(file->name);
    g_free(file->text);
}

GArray *sources_list(const Emitter *emitter, const hone_weights_header *weights,
                     const char *symbol) {
    GArray *files = g_array_new(FALSE, FALSE, sizeof(SourceFile));
    g_array_set_clear_func(files, source_file_clear);
    bool is_long = emitter->steps->len >= LONG_PROGRAM_STEPS;
    guint own_loops = is_long ? 0 : fill_loop_file(emitter, 0);
    add_program_file(files, emitter, own_loops, weights);
    if (is_long)
        g_array_index(files, SourceFile, 0).flags = LONG_PROGRAM_FLAGS;
    add_loop_files(files, emitter, own_loops);
    for (guint i = 0; i < emitter->kernels->len; i++)
        add_kernel_files(files, emitter, &g_array_index(emitter->kernels, Kernel, i));
    add_runtime_files(files, emitter);
    if (emitter_guards(emitter))
        add_direct_guards(files, emitter);
    if (emitter_exports(emitter))
        add_export_files(files, emitter, symbol);
    return files;
}
