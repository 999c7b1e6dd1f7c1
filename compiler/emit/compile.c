#include "compiler/emit/compile.h"

#include "compiler/emit/export.h"
#include "compiler/emit/library.h"
#include "compiler/emit/support.h"
#include "measure/backends/backend.h"
#include "schedules/operators/operator.h"

enum { LONGEST_NAME = 64 };

/* The keywords of C and C++, and names that the header, the runtime or the compiler has taken. */
static const char RESERVED_NAMES[] =
    " alignas alignof and asm auto bool break case catch char class const constexpr continue "
    "default delete do double else enum explicit export extern false float for friend goto if "
    "inline int long mutable namespace new not nullptr operator or private protected public "
    "register restrict return short signed sizeof static struct switch template this throw true "
    "try typedef typename typeof union unsigned using virtual void volatile while xor "
    "NULL errno hone hone_cache hone_tensor hone_team linux main size_t unix ";

bool compile_check_name(const char *name, GError **error) {
    if (!g_regex_match_simple("^[A-Za-z][A-Za-z0-9_]*\\z", name, G_REGEX_RAW, 0) ||
        strlen(name) > LONGEST_NAME)
        return fail(error, HONE_USAGE,
                    "--name takes a letter and then up to %d letters, digits or underscores, as it "
                    "starts C symbols; '%s' is not such a name",
                    LONGEST_NAME - 1, name);
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    if (strstr(RESERVED_NAMES, word))
        return fail(error, HONE_USAGE, "--name '%s' is reserved in generated C; choose another",
                    name);
    return true;
}

static bool write_library(const Staging *staging, const Variants *variants, const char *symbol,
                          GError **error) {
    const CompileOptions *options = variants->options;
    Isa baseline = {"baseline", variants_first(variants)->plan->target->isa->machine, .flags = ""};
    Target any_cpu = *variants_first(variants)->plan->target;
    any_cpu.isa = &baseline;
    g_autoptr(Toolchain) toolchain = toolchain_open(&any_cpu, 1, options->observer, error);
    if (!toolchain)
        return false;
    g_autoptr(GArray) sources = sources_list(variants, symbol);
    for (guint i = 0; i < sources->len; i++) {
        const SourceFile *file = &g_array_index(sources, SourceFile, i);
        if (!staging_write(staging, file->name, file->text, error))
            return false;
    }
    if (!options->quiet)
        toolchain_show_progress(toolchain);
    g_autofree char *name = g_strconcat("lib", options->name, ".so", NULL);
    return support_write(staging, variants, sources, toolchain_flags(toolchain), error) &&
           library_build(toolchain, sources, staging_folder(staging), name, error);
}

/* What the records of the kernels would name, if any of them needs more than the C compiler. */
static char *name_compilers(const Emitter *emitter, Toolchain *toolchain, GError **error) {
    if (emitter_is_for_device(emitter))
        return g_strdup(emitter->plan->target->device.driver);
    for (guint i = 0; i < emitter->kernels->len; i++) {
        const Workload *workload =
            &g_array_index(emitter->kernels, Kernel, i).schedule->problem.workload;
        if (workload_needs_cxx(workload))
            return toolchain_compiler_for(toolchain, workload, error);
    }
    return g_strdup(toolchain_compiler(toolchain));
}

/* A library builds its kernels only as it runs, which is late to hear of a slip in a user's. */
static bool try_on_device(const Emitter *emitter, GError **error) {
    const Schedule *schedule = g_array_index(emitter->kernels, Kernel, 0).schedule;
    const Target *target = emitter->plan->target;
    DeviceOptions options = {.threads = 1, .observer = emitter->options->observer};
    g_autoptr(Device) device = schedule->problem.workload.op->fallible
                                   ? device_open(backend_for(target), target, &options, NULL)
                                   : NULL;
    for (guint i = 0; device && i < emitter->kernels->len; i++) {
        g_auto(Build) build = {0};
        schedule = g_array_index(emitter->kernels, Kernel, i).schedule;
        if (!device->backend->build(device, schedule, 1, 1, &build, error))
            return false;
        if (build.problem)
            return fail(error, HONE_TOOLCHAIN, "%s: %s cannot build it: %s",
                        schedule->problem.workload.op->origin, target->name, build.problem);
    }
    return true;
}

/* Proves that the compilers serve every variant, and learns from them what any variant would say.
 */
static bool consult_compilers(const Variants *variants, char **compilers, char **symbol,
                              GError **error) {
    for (guint i = 0; i < variants->emitters->len; i++) {
        const Emitter *emitter = variants->emitters->pdata[i];
        const Plan *plan = emitter->plan;
        if (emitter_is_for_device(emitter) && !try_on_device(emitter, error))
            return false;
        g_autoptr(Toolchain) toolchain =
            toolchain_open(plan->target, emitter_needs_openmp(emitter) ? plan->threads : 1,
                           variants->options->observer, error);
        if (!toolchain || (i == 0 && !((*compilers = name_compilers(emitter, toolchain, error)) &&
                                       (*symbol = export_symbol(emitter, toolchain, error)))))
            return false;
    }
    return true;
}

static bool write_manifest(const Staging *staging, json_t *manifest, GError **error) {
    json_object_set_new(manifest, "files", staging_files(staging));
    g_autofree char *dump = json_dumps(manifest, JSON_INDENT(2));
    g_autofree char *text = g_strconcat(dump, "\n", NULL);
    return staging_write(staging, MANIFEST_FILE, text, error);
}

/* What depends on records that were not used stays out of the folder, whose bytes it would change.
 */
static void add_notes(json_t *variant, const Emitter *emitter) {
    for (guint i = 0; i < emitter->usages->len; i++) {
        const Choice *choice = g_array_index(emitter->usages, Usage, i).choice;
        json_object_set_new(json_array_get(json_object_get(variant, "kernels"), i), "note",
                            text_or_null(choice->note));
    }
}

static void add_summary(json_t *answer, const Variants *variants) {
    add_notes(answer, variants_first(variants));
    for (guint i = 0; i < variants->emitters->len; i++)
        add_notes(json_array_get(json_object_get(answer, "variants"), i),
                  variants->emitters->pdata[i]);
    g_autofree char *folder = g_filename_display_name(variants->options->folder);
    json_object_set_new(answer, "folder", json_string(folder));
}

json_t *programs_compile(const PlannedProgram *planned, int count, const CompileOptions *options,
                         GError **error) {
    g_autoptr(Staging) staging =
        compile_check_name(options->name, error) ? staging_open(options->folder, error) : NULL;
    if (!staging)
        return NULL;
    g_autofree char *weights_name = g_strconcat(options->name, ".weights", NULL);
    g_autofree char *weights_path = staging_path(staging, weights_name);
    g_autoptr(Variants) variants = variants_emit(planned, count, options, weights_path, error);
    g_autofree char *compilers = NULL, *symbol = NULL;
    if (!variants || !consult_compilers(variants, &compilers, &symbol, error) ||
        !write_library(staging, variants, symbol, error))
        return NULL;
    g_autoptr(json_t) manifest = manifest_new(variants, compilers);
    if (!write_manifest(staging, manifest, error) ||
        !staging_commit(staging, options->inputs, error))
        return NULL;
    add_summary(manifest, variants);
    return g_steal_pointer(&manifest);
}
