#include "schedules/user/kernel.h"

#include "base/files.h"
#include "schedules/user/data.h"
#include "schedules/user/knobs.h"
#include "schedules/user/wrapper.h"

#include <string.h>

enum { SOURCE_DIGITS = 16, CHECK_DIGITS = 8 };

/* Raise it when the runner's check gets stricter, so that recorded winners face the new one. */
static const char CHECK_REVISION[] = "2";

static bool declares(const Declaration *declaration, const Workload *workload) {
    for (int i = 0; i < declaration->size_count; i++)
        if (declaration->sizes[i].value != workload->size[i])
            return false;
    return true;
}

/* NULL only for a workload that has not been checked. */
static const Declaration *declaration_of(const Workload *workload) {
    const UserKernel *kernel = kernel_of(workload);
    if (declares(&kernel->declaration, workload))
        return &kernel->declaration;
    const GSList *link = kernel->resized;
    while (link && !declares(link->data, workload))
        link = link->next;
    return link ? link->data : NULL;
}

static void declaration_free(gpointer declaration) {
    declaration_clear(declaration);
    g_free(declaration);
}

/* Shapes, knobs and constraints all follow from the sizes, so the pragmas are read again. */
static bool check(const Workload *workload, GError **error) {
    UserKernel *kernel = kernel_of(workload);
    if (declaration_of(workload))
        return true;
    Declaration *resized = g_new0(Declaration, 1);
    if (!declaration_read(resized, kernel->unit->pragmas, &(Sizing){.values = workload->size},
                          error)) {
        declaration_free(resized);
        return false;
    }
    kernel->resized = g_slist_prepend(kernel->resized, resized);
    return true;
}

static int list_operands(const Workload *workload, Operand *operands) {
    const Declaration *declaration = declaration_of(workload);
    for (int i = 0; i < declaration->argument_count; i++)
        operands[operand_position(declaration, i)] = declaration->arguments[i].operand;
    return declaration->argument_count;
}

static double flops(const Workload *workload) {
    return declaration_of(workload)->flops;
}

static bool fill(const Workload *workload, Tensor *operands, GError **error) {
    return data_fill(declaration_of(workload), kernel_of(workload)->data, operands, error);
}

static void add_knobs(const Problem *problem, Space *space) {
    const Space *own = declaration_of(&problem->workload)->space;
    for (const Knob *knob = own->knobs; knob < own->knobs + own->knob_count; knob++) {
        if (knob->labels)
            space_add_word_knob(space, knob->name, (const char *const *)knob->labels, knob->count,
                                true);
        else
            space_add_knob(space, knob->name, knob->values, knob->count, true);
    }
    space->start = own->start;
}

static bool valid(const Schedule *schedule) {
    return !knobs_broken(declaration_of(&schedule->problem.workload), schedule->knobs);
}

/* The knobs themselves, so that the results of an earlier version can inform the search. */
static void features(const Schedule *schedule, float *values) {
    for (int i = 0; i < schedule->template->feature_count; i++)
        values[i] = (float)schedule->knobs[i];
}

static char *source(const Schedule *schedule, const SourceForm *form) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    return wrapper_source(declaration_of(&schedule->problem.workload), kernel->unit,
                          kernel->defines, schedule, form);
}

static char **flags(const Schedule *schedule) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Without the first, -fPIC keeps the user's functions from being inlined. */
    g_strv_builder_add_many(builder, "-fno-semantic-interposition", "-fopenmp-simd", NULL);
    if (strstr(kernel->unit->code->str, "omp_"))
        g_strv_builder_add(builder, "-fopenmp");
    for (guint i = 0; i < kernel->declaration.flags->len; i++)
        g_strv_builder_add(builder, kernel->declaration.flags->pdata[i]);
    for (int i = 0; i < declaration->space->knob_count; i++) {
        if (!declaration->notes[i].is_flags)
            continue;
        g_auto(GStrv) words =
            g_strsplit(declaration->space->knobs[i].labels[schedule->knobs[i]], " ", -1);
        for (char **word = words; *word; word++)
            if (**word)
                g_strv_builder_add(builder, *word);
    }
    return g_strv_builder_end(builder);
}

const char *kernel_keep(UserKernel *kernel, char *text) {
    const char *kept = g_string_chunk_insert(kernel->declaration.strings, text);
    g_free(text);
    return kept;
}

/* A checksum of the source, and after a dot one of what else decides whether a setting passes. The
 * second is left out if the data cannot be read, which compiling does not need. */
static char *version_of(const UserKernel *kernel) {
    g_checksum_update(kernel->unit->digest, (const guchar *)kernel->defines, -1);
    const char *source = g_checksum_get_string(kernel->unit->digest);
    g_autoptr(GMappedFile) data =
        kernel->data ? g_mapped_file_new(kernel->data, FALSE, NULL) : NULL;
    if (kernel->data && !data)
        return g_strndup(source, SOURCE_DIGITS);
    g_autoptr(GChecksum) check = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(check, (const guchar *)CHECK_REVISION, -1);
    const GPtrArray *all = kernel->declaration.flags;
    for (guint i = 0; i < all->len; i++)
        if (g_str_has_prefix(all->pdata[i], "-l"))
            g_checksum_update(check, all->pdata[i], -1);
    if (data)
        g_checksum_update(check, (const guchar *)g_mapped_file_get_contents(data),
                          (gssize)g_mapped_file_get_length(data));
    return g_strdup_printf("%.*s.%.*s", SOURCE_DIGITS, source, CHECK_DIGITS,
                           g_checksum_get_string(check));
}

static bool changed_since(const Workload *workload, const char *version) {
    const char *present = kernel_of(workload)->template.version;
    size_t shared = version ? MIN(strlen(version), strlen(present)) : 0;
    return shared < SOURCE_DIGITS || strncmp(version, present, shared) != 0;
}

void kernel_free(UserKernel *kernel) {
    if (!kernel)
        return;
    declaration_clear(&kernel->declaration);
    g_slist_free_full(kernel->resized, declaration_free);
    unit_free(kernel->unit);
    if (kernel->folder)
        remove_tree(kernel->folder);
    g_free(kernel->folder);
    g_free(kernel);
}

static void close_kernel(const Workload *workload) {
    kernel_free(kernel_of(workload));
}

Workload kernel_describe(UserKernel *kernel) {
    const Declaration *declaration = &kernel->declaration;
    const Directive *origin = declaration->kernel.origin;
    kernel->template = (Template){
        .name = "user",
        .add_knobs = add_knobs,
        .valid = valid,
        .feature_count = declaration->space->knob_count,
        .features = features,
        .source = source,
        .version = kernel_keep(kernel, version_of(kernel)),
        .flags = flags,
    };
    kernel->templates[0] = &kernel->template;
    Workload workload = {.op = &kernel->op};
    for (int i = 0; i < declaration->size_count; i++) {
        workload.size[i] = declaration->sizes[i].value;
        kernel->sizes[i] = (Parameter){
            declaration->sizes[i].name, i, 1, true, INT64_MIN, INT64_MAX, .doubling = 1};
        kernel->parameters[i] = &kernel->sizes[i];
    }
    kernel->op = (Operator){
        .name = kernel_keep(kernel, g_strconcat("kernel ", declaration->kernel.name, NULL)),
        .parameters = kernel->parameters,
        .origin = kernel_keep(kernel, g_strdup_printf("%s:%d", origin->file, origin->line)),
        .exported = declaration->kernel.name,
        .templates = kernel->templates,
        .check = check,
        .operands = list_operands,
        .flops = flops,
        .tolerance = declaration->tolerance,
        .fill = fill,
        .own_threads = true,
        .fallible = true,
        .files = kernel->unit->files,
        .changed_since = changed_since,
        .define = kernel_define,
        .close = close_kernel,
    };
    return workload;
}
