#include "schedules/user/open.h"

#include "schedules/user/checks.h"
#include "schedules/user/further.h"
#include "schedules/user/kernel.h"
#include "schedules/user/launch.h"
#include "schedules/user/size_lists.h"

#include <string.h>

static const char *const *or_empty(const char *const *list) {
    static const char *const EMPTY[] = {NULL};
    return list ? list : EMPTY;
}

/* NAME=VALUE without spaces round the =, for every definition and then every size. */
static char **list_settings(const UserKernelOptions *options, GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *const *lists[] = {or_empty(options->defines), or_empty(options->sizes)};
    for (int is_size = 0; is_size < 2; is_size++) {
        for (const char *const *text = lists[is_size]; *text; text++) {
            g_auto(GStrv) parts = g_strsplit(*text, "=", 2);
            if (!parts[0] || !is_identifier(g_strstrip(parts[0])) || (is_size && !parts[1]) ||
                strpbrk(*text, "\r\n"))
                return fail_null(error, HONE_USAGE, "%s takes NAME=VALUE, not '%s'",
                                 is_size ? "--size" : "-D", *text);
            g_autofree char *setting =
                g_strconcat(parts[0], "=", parts[1] ? g_strstrip(parts[1]) : "1", NULL);
            g_strv_builder_add(builder, setting);
        }
    }
    return g_strv_builder_end(builder);
}

/* The settings that are not sizes become macros. The first `define_count` may be such. */
static bool take_defines(UserKernel *kernel, char **settings, guint define_count, GError **error) {
    const Declaration *declaration = &kernel->base.declaration;
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; settings[i]; i++) {
        g_auto(GStrv) parts = g_strsplit(settings[i], "=", 2);
        if (declaration_find_size(declaration, parts[0]) >= 0)
            continue;
        if (space_find_knob(declaration->space, parts[0]) >= 0)
            return fail(error, HONE_USAGE,
                        "%s is a knob, which hone sets; to fix it, list one value", parts[0]);
        if (i >= define_count)
            return fail(error, HONE_USAGE, "%s declares no size named %s",
                        declaration->kernel.origin->file, parts[0]);
        g_string_append_printf(lines, "#define %s %s\n", parts[0], parts[1]);
    }
    kernel->defines = declared_keep(&kernel->base, g_strdup(lines->str));
    return true;
}

static void take_libraries(UserKernel *kernel, const UserKernelOptions *options) {
    GPtrArray *all = kernel->base.declaration.flags;
    for (const char *const *folder = or_empty(options->library_folders); *folder; folder++) {
        g_autofree char *absolute = g_canonicalize_filename(*folder, NULL);
        g_ptr_array_add(all,
                        (char *)declared_keep(&kernel->base, g_strconcat("-L", absolute, NULL)));
        g_ptr_array_add(
            all, (char *)declared_keep(&kernel->base, g_strconcat("-Wl,-rpath,", absolute, NULL)));
        for (const char *const *library = or_empty(options->libraries); *library; library++) {
            g_ptr_array_add(kernel->unit->files,
                            g_strconcat(*folder, "/lib", *library, ".so", NULL));
            g_ptr_array_add(kernel->unit->files,
                            g_strconcat(*folder, "/lib", *library, ".a", NULL));
        }
    }
    for (const char *const *library = or_empty(options->libraries); *library; library++)
        g_ptr_array_add(all,
                        (char *)declared_keep(&kernel->base, g_strconcat("-l", *library, NULL)));
}

static bool is_cuda(const char *path) {
    return g_regex_match_simple("\\.cu$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool user_kernel_detect(const char *path) {
    return language_of(path) != LANGUAGE_LIMIT || device_kernel_detect(path) || is_cuda(path);
}

bool user_kernel_is_absent(const char *path, const char *const *include_folders) {
    g_autoptr(Unit) unit = unit_read(path, or_empty(include_folders), NULL);
    for (guint i = 0; unit && i < unit->pragmas->len; i++)
        if (after_word(((const Directive *)unit->pragmas->pdata[i])->text, "kernel"))
            return false;
    return unit != NULL;
}

static bool read_files(UserKernel *kernel, const char *path, const UserKernelOptions *options,
                       GError **error) {
    const char *const *folders = or_empty(options->include_folders);
    return (kernel->unit = unit_read(path, folders, error)) &&
           (kernel->further =
                further_read(kernel->unit, or_empty(options->sources), folders, error));
}

bool user_kernel_open(const char *path, const UserKernelOptions *options, Workload *workload,
                      GError **error) {
    if (is_cuda(path))
        return fail(error, HONE_UNSUPPORTED, "%s: hone tunes C, C++ and OpenCL C, not CUDA", path);
    g_auto(GStrv) settings = list_settings(options, error);
    g_autoptr(UserKernel) kernel = g_new0(UserKernel, 1);
    if (!settings || !read_files(kernel, path, options, error) ||
        !declaration_read(&kernel->base.declaration, kernel->unit->pragmas,
                          &(Sizing){.overrides = (const char *const *)settings}, error) ||
        !check_against_code(&kernel->base.declaration, kernel->unit, kernel->further, path,
                            error) ||
        !take_defines(kernel, settings, g_strv_length((char **)or_empty(options->defines)), error))
        return false;
    kernel->data = options->data ? declared_keep(&kernel->base, g_strdup(options->data))
                                 : kernel->base.declaration.data;
    if (kernel->data)
        g_ptr_array_add(kernel->unit->files, g_strdup(kernel->data));
    take_libraries(kernel, options);
    if (!launch_check(kernel, path, error))
        return false;
    Workload opened = kernel_describe(kernel);
    if (!workload_check(&opened, error))
        return blame(kernel->base.declaration.kernel.origin, error);
    *workload = opened;
    return g_steal_pointer(&kernel);
}

static bool is_among(const GArray *workloads, const Workload *workload) {
    for (guint i = 0; i < workloads->len; i++)
        if (memcmp(g_array_index(workloads, Workload, i).size, workload->size,
                   sizeof workload->size) == 0)
            return true;
    return false;
}

GArray *user_kernel_open_each(const char *path, const UserKernelOptions *options, GError **error) {
    g_autoptr(GPtrArray) sets = size_lists_expand(options->sizes, error);
    if (!sets)
        return NULL;
    g_autoptr(GArray) workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
    g_array_set_clear_func(workloads, (GDestroyNotify)workload_close);
    for (guint i = 0; i < sets->len; i++) {
        UserKernelOptions one = *options;
        one.sizes = sets->pdata[i];
        Workload workload;
        if (!user_kernel_open(path, &one, &workload, error)) {
            g_autofree char *set = g_strjoinv(" ", sets->pdata[i]);
            return i > 0 ? fail_null_within(error, "at %s: ", set) : NULL;
        }
        if (is_among(workloads, &workload))
            workload_close(&workload);
        else
            g_array_append_val(workloads, workload);
    }
    return g_steal_pointer(&workloads);
}
