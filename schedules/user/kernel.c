#include "schedules/user/kernel.h"

#include "base/files.h"
#include "schedules/user/adapters.h"
#include "schedules/user/data.h"
#include "schedules/user/launch.h"
#include "schedules/user/wrapper.h"

#include <string.h>

enum { SOURCE_DIGITS = 16, CHECK_DIGITS = 8 };

/* Raise it when the runner's check gets stricter, so that recorded winners face the new one. */
static const char CHECK_REVISION[] = "2";

static int list_operands(const Workload *workload, Operand *operands) {
    const Declaration *declaration = declaration_of(workload);
    for (int i = 0; i < declaration->argument_count; i++)
        operands[operand_position(declaration, i)] = declaration->arguments[i].operand;
    return declaration->argument_count;
}

static int operand_of(const Workload *workload, int argument) {
    return operand_position(declaration_of(workload), argument);
}

static double flops(const Workload *workload) {
    return declaration_of(workload)->flops;
}

static bool fill(const Workload *workload, Tensor *operands, GError **error) {
    return data_fill(declaration_of(workload), kernel_of(workload)->data, operands, error);
}

char **kernel_own_flags(const Schedule *schedule) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    const Declaration *declaration = declaration_of(&schedule->problem.workload);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < kernel->base.declaration.flags->len; i++)
        g_strv_builder_add(builder, kernel->base.declaration.flags->pdata[i]);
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

static char **flags(const Schedule *schedule) {
    const UserKernel *kernel = kernel_of(&schedule->problem.workload);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Without the first, -fPIC keeps the user's functions from being inlined. */
    g_strv_builder_add_many(builder, "-fno-semantic-interposition", "-fopenmp-simd", NULL);
    if (strstr(kernel->unit->code->str, "omp_"))
        g_strv_builder_add(builder, "-fopenmp");
    g_auto(GStrv) own = kernel_own_flags(schedule);
    g_strv_builder_addv(builder, (const char **)own);
    return g_strv_builder_end(builder);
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
    const GPtrArray *all = kernel->base.declaration.flags;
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
    const char *present = kernel_of(workload)->base.template.version;
    size_t shared = version ? MIN(strlen(version), strlen(present)) : 0;
    return shared < SOURCE_DIGITS || strncmp(version, present, shared) != 0;
}

void kernel_free(UserKernel *kernel) {
    if (!kernel)
        return;
    declared_clear(&kernel->base);
    unit_free(kernel->unit);
    g_clear_pointer(&kernel->further, g_ptr_array_unref);
    if (kernel->folder)
        remove_tree(kernel->folder);
    g_free(kernel->folder);
    g_free(kernel);
}

static void close_kernel(const Workload *workload) {
    kernel_free(kernel_of(workload));
}

static bool mixes_languages(const UserKernel *kernel) {
    for (guint i = 0; i < kernel->further->len; i++)
        if (((const Unit *)kernel->further->pdata[i])->language != kernel->unit->language)
            return true;
    return false;
}

Workload kernel_describe(UserKernel *kernel) {
    Declared *base = &kernel->base;
    const Declaration *declaration = &base->declaration;
    base->template = declaration_is_for_device(declaration)
                         ? (Template){.device_code = launch_code}
                         : (Template){.source = wrapper_source,
                                      .add_sources = wrapper_add_sources,
                                      .flags = flags};
    base->template.name = "user";
    base->template.version = declared_keep(base, version_of(kernel));
    base->op = (Operator){
        .name = declared_keep(base, g_strconcat("kernel ", declaration->kernel.name, NULL)),
        .exported = declaration->kernel.name,
        .operands = list_operands,
        .flops = flops,
        .tolerance = declaration->tolerance,
        .fill = fill,
        .own_threads = !declaration_is_for_device(declaration),
        .language = kernel->unit->language,
        .mixes_languages = mixes_languages(kernel),
        .operand_of = operand_of,
        .files = kernel->unit->files,
        .changed_since = changed_since,
        .define = kernel_define,
        .close = close_kernel,
    };
    return declared_describe(base, kernel->unit->pragmas, declaration->kernel.origin);
}
