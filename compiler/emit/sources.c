#include "compiler/emit/sources.h"

#include "compiler/emit/export.h"
#include "compiler/emit/program_text.h"
#include "schedules/operators/operator.h"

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

static const char *const RUNTIME_FLAGS[] = {"-pthread", NULL};
static const char *const DEVICE_RUNTIME_FLAGS[] = {"-pthread", "-ldl", NULL};
static const char *const OPENMP_RUNTIME_FLAGS[] = {"-pthread", "-fopenmp", NULL};

/* Those of the variant's target, if there is one, come first, so that a user's may undo them. */
static char **file_flags(const Emitter *variant, bool openmp, const char *const *own) {
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    g_auto(GStrv) of_target = g_strsplit(variant ? variant->plan->target->isa->flags : "", " ", -1);
    g_strv_builder_addv(flags, (const char **)of_target);
    if (openmp)
        g_strv_builder_add(flags, "-fopenmp");
    if (own)
        g_strv_builder_addv(flags, (const char **)own);
    return g_strv_builder_end(flags);
}

/* Takes the code and the flags. */
static SourceFile *add_file(GArray *files, const char *prefix, const char *suffix, Code code,
                            char **flags) {
    SourceFile file = {g_strconcat(prefix, suffix, ".c", NULL), g_strdup(code.text->str),
                       .flags = flags};
    code_clear(&code);
    g_array_append_val(files, file);
    return &g_array_index(files, SourceFile, files->len - 1);
}

/* The end of the run of loops from `first` that fills one file. */
static guint fill_loop_file(const Emitter *emitter, guint first) {
    for (size_t bytes = 0; first < emitter->loops->len && bytes < LOOP_FILE_BYTES; first++)
        bytes += strlen(emitter->loops->pdata[first]);
    return first;
}

static void add_loop_files(GArray *files, const Emitter *emitter, guint first) {
    for (guint part = 1, end; first < emitter->loops->len; first = end, part++) {
        g_autofree char *suffix = g_strdup_printf("_loops%u", part);
        end = fill_loop_file(emitter, first);
        add_file(files, emitter->prefix, suffix, loops_text(emitter, first, end),
                 file_flags(emitter, false, LOOP_FLAGS));
    }
}

/* These are the same for every model of one name and target, so the cache has them. */
static void add_optional_file(GArray *files, const Emitter *emitter, const char *suffix) {
    Code code = start_file(emitter->options, emitter);
    code_line(&code, "#include \"include/hone%s.c\"", suffix);
    add_file(files, emitter->prefix, suffix, code, file_flags(emitter, false, LOOP_FLAGS));
}

static void add_program_files(GArray *files, const Emitter *emitter, bool exports) {
    bool is_long = emitter->steps->len >= LONG_PROGRAM_STEPS;
    guint own_loops = is_long ? 0 : fill_loop_file(emitter, 0);
    add_file(files, emitter->prefix, "", program_text(emitter, own_loops, exports),
             file_flags(emitter, false, is_long ? LONG_PROGRAM_FLAGS : LOOP_FLAGS));
    add_loop_files(files, emitter, own_loops);
    if (emitter->sorts)
        add_optional_file(files, emitter, "_order");
    if (emitter->transforms)
        add_optional_file(files, emitter, "_fourier");
    if (emitter->chained->len)
        add_optional_file(files, emitter, "_chain");
}

/* A user's code may define any name. One C file that has the library to itself can meet no other
 * that does, and builds with no more than a compiler. */
static void add_kernel_files(GArray *files, const Emitter *emitter, const Kernel *kernel,
                             bool only_variant) {
    const Operator *op = kernel->schedule->problem.workload.op;
    g_autoptr(GArray) parts = schedule_further_sources(kernel->schedule);
    bool alone = only_variant && emitter_exports(emitter) && emitter->kernels->len == 1 &&
                 parts->len == 0 && op->language == LANGUAGE_C;
    bool openmp = op->own_threads && emitter->plan->threads > 1;
    const char *sealed_in =
        op->exported && !alone && !emitter_is_for_device(emitter) ? kernel->name : NULL;
    FurtherSource first = {op->language, g_strdup(kernel->source)};
    g_array_prepend_val(parts, first);
    for (guint i = 0; i < parts->len; i++) {
        FurtherSource *part = &g_array_index(parts, FurtherSource, i);
        const char *ending = LANGUAGES[part->language].ending;
        SourceFile file = {sealed_in ? g_strdup_printf("%s_%u%s", kernel->name, i, ending)
                                     : g_strconcat(kernel->name, ending, NULL),
                           g_steal_pointer(&part->text),
                           file_flags(emitter, openmp, (const char *const *)kernel->flags),
                           part->language, .sealed_in = sealed_in};
        g_array_append_val(files, file);
    }
}

/* Variants share the kernels that have the same source and instruction set, and so the same name.
 */
static void add_kernels(GArray *files, const Variants *variants) {
    g_autoptr(GHashTable) added = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint v = 0; v < variants->emitters->len; v++) {
        const Emitter *emitter = variants->emitters->pdata[v];
        for (guint i = 0; i < emitter->kernels->len; i++) {
            const Kernel *kernel = &g_array_index(emitter->kernels, Kernel, i);
            if (g_hash_table_add(added, kernel->name))
                add_kernel_files(files, emitter, kernel, variants->emitters->len == 1);
        }
    }
}

static void add_runtime_files(GArray *files, const Variants *variants, const char *const *flags) {
    const CompileOptions *options = variants->options;
    Code runtime = start_file(options, NULL);
    if (emitter_is_for_device(variants_first(variants)))
        code_line(&runtime, "#define HONE_ON_DEVICE");
    code_line(&runtime, "#include \"include/hone_model.c\"");
    add_file(files, options->name, "_runtime", runtime, file_flags(NULL, false, flags));
    add_file(files, options->name, "_library", library_text(variants),
             file_flags(NULL, false, NULL));
}

static void add_weights_file(GArray *files, const CompileOptions *options) {
    Code code = start_file(options, NULL);
    code_line(&code, "#include \"include/hone_weights.h\"");
    code_blank(&code);
    code_line(&code, "HONE_EMBED(\"%s_hone_weights\", \"%s.weights\");", options->name,
              options->name);
    add_file(files, options->name, "_weights", code, file_flags(NULL, false, NULL))->embeds = true;
}

/* A file for each, so that a program takes from the static library only what it calls. */
static void add_export_files(GArray *files, const Variants *variants, const char *symbol,
                             const char *const *flags) {
    const CompileOptions *options = variants->options;
    const Emitter *last = variants_last(variants);
    Code call = start_file(options, NULL);
    export_define_call(&call, last);
    add_file(files, options->name, "_call", call, file_flags(NULL, false, NULL));
    if (!*symbol)
        return;
    const char *kernel = g_array_index(last->kernels, Kernel, 0).name;
    Code code = start_file(options, NULL);
    code_line(&code, "#if " GUARDED_MACHINES);
    code_line(&code, "#include \"include/hone_guard.h\"");
    code_blank(&code);
    code_line(&code, "HONE_GUARD(\"%s\", %s_entry);", symbol, kernel);
    code_line(&code, "#define HONE_ENTRY %s_entry", kernel);
    code_line(&code, "#include \"include/hone_fork_export.h\"");
    code_line(&code, "#endif");
    add_file(files, options->name, "_export", code, file_flags(NULL, false, flags));
}

bool source_starts_object(const GArray *sources, guint index) {
    const SourceFile *file = &g_array_index(sources, SourceFile, index);
    return index == 0 || !file->sealed_in || file->sealed_in != file[-1].sealed_in;
}

const char *source_lto_flag(const SourceFile *file) {
    for (char *const *flag = file->flags; *flag; flag++)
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
    g_strfreev(file->flags);
}

GArray *sources_list(const Variants *variants, const char *symbol) {
    GArray *files = g_array_new(FALSE, FALSE, sizeof(SourceFile));
    g_array_set_clear_func(files, source_file_clear);
    const char *const *runtime_flags =
        emitter_is_for_device(variants_first(variants)) ? DEVICE_RUNTIME_FLAGS : RUNTIME_FLAGS;
    for (guint i = 0; i < variants->emitters->len; i++) {
        add_program_files(files, variants->emitters->pdata[i], *symbol != '\0');
        if (emitter_needs_openmp(variants->emitters->pdata[i]))
            runtime_flags = OPENMP_RUNTIME_FLAGS;
    }
    add_kernels(files, variants);
    add_runtime_files(files, variants, runtime_flags);
    if (emitter_exports(variants_first(variants)))
        add_export_files(files, variants, symbol, runtime_flags);
    if (variants->options->embeds_weights)
        add_weights_file(files, variants->options);
    return files;
}
