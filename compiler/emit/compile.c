#include "compiler/emit/compile.h"

#include "compiler/emit/export.h"
#include "compiler/emit/library.h"
#include "compiler/emit/support.h"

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

static bool write_library(const Staging *staging, const Emitter *emitter, Toolchain *toolchain,
                          const hone_weights_header *weights, GError **error) {
    g_autofree char *symbol = export_symbol(emitter, toolchain, error);
    if (!symbol)
        return false;
    g_autoptr(GArray) sources = sources_list(emitter, weights, symbol);
    for (guint i = 0; i < sources->len; i++) {
        const SourceFile *file = &g_array_index(sources, SourceFile, i);
        if (!staging_write(staging, file->name, file->text, error))
            return false;
    }
    if (!emitter->options->quiet)
        toolchain_show_progress(toolchain);
    g_autofree char *name = g_strconcat("lib", emitter->options->name, ".so", NULL);
    g_autofree char *library = staging_path(staging, name);
    return support_write(staging, emitter, sources, toolchain_flags(toolchain), error) &&
           library_build(toolchain, sources, library, error);
}

/* What the records of the kernels would name, if any of them needs more than the C compiler. */
static char *name_compilers(const Emitter *emitter, Toolchain *toolchain, GError **error) {
    for (guint i = 0; i < emitter->kernels->len; i++) {
        const Workload *workload =
            &g_array_index(emitter->kernels, Kernel, i).schedule->problem.workload;
        if (workload_needs_cxx(workload))
            return toolchain_compiler_for(toolchain, workload, error);
    }
    return g_strdup(toolchain_compiler(toolchain));
}

static bool write_manifest(const Staging *staging, json_t *manifest, GError **error) {
    json_object_set_new(manifest, "files", staging_files(staging));
    g_autofree char *dump = json_dumps(manifest, JSON_INDENT(2));
    g_autofree char *text = g_strconcat(dump, "\n", NULL);
    return staging_write(staging, MANIFEST_FILE, text, error);
}

/* What depends on records that were not used stays out of the folder, whose bytes it would change.
 */
static void add_summary(json_t *answer, const Emitter *emitter) {
    for (guint i = 0; i < emitter->usages->len; i++) {
        const Choice *choice = g_array_index(emitter->usages, Usage, i).choice;
        json_object_set_new(json_array_get(json_object_get(answer, "kernels"), i), "note",
                            text_or_null(choice->note));
    }
    g_autofree char *folder = g_filename_display_name(emitter->options->folder);
    json_object_set_new(answer, "folder", json_string(folder));
}

static json_t *compile_into(Staging *staging, const Program *program, const Plan *plan,
                            const CompileOptions *options, Toolchain *toolchain, GError **error) {
    g_autofree char *weights_name = g_strconcat(options->name, ".weights", NULL);
    g_autofree char *weights_path = staging_path(staging, weights_name);
    g_autoptr(Weights) weights = weights_create(weights_path, error);
    g_autoptr(Emitter) emitter =
        weights ? emitter_run(program, plan, options, weights, error) : NULL;
    hone_weights_header header;
    g_autofree char *compilers = emitter ? name_compilers(emitter, toolchain, error) : NULL;
    if (!compilers || !weights_finish(weights, &header, error) ||
        !write_library(staging, emitter, toolchain, &header, error))
        return NULL;
    g_autoptr(json_t) manifest = manifest_new(emitter, &header, compilers);
    if (!write_manifest(staging, manifest, error) ||
        !staging_commit(staging, options->inputs, error))
        return NULL;
    add_summary(manifest, emitter);
    return g_steal_pointer(&manifest);
}

json_t *program_compile(const Program *program, const Plan *plan, const CompileOptions *options,
                        GError **error) {
    if (!compile_check_name(options->name, error))
        return NULL;
    g_autoptr(Staging) staging = staging_open(options->folder, error);
    g_autoptr(Toolchain) toolchain =
        staging ? toolchain_open(plan->target, plan->threads, options->observer, error) : NULL;
    return toolchain ? compile_into(staging, program, plan, options, toolchain, error) : NULL;
}
