#include "schedules/user/kernel.h"

#include "schedules/template.h"
#include "schedules/user/checks.h"
#include "schedules/user/data.h"
#include "schedules/user/knobs.h"
#include "schedules/user/wrapper.h"

#include <inttypes.h>
#include <string.h>

enum { SOURCE_DIGITS = 16, CHECK_DIGITS = 8 };

/* Raise it when the runner's check gets stricter, so that recorded winners face the new one. */
static const char CHECK_REVISION[] = "2";

struct UserKernel {
    Operator op; /* first, so that a workload leads back to its kernel */
    Parameter sizes[MAX_KEYS];
    const Parameter *parameters[MAX_KEYS + 1];
    Template template;
    const Template *templates[2];
    Unit *unit;
    Declaration declaration; /* at the sizes that it was opened with */
    GSList *resized;         /* of Declaration: at each other set of sizes that has been checked */
    const char *defines;     /* lines of C; this and the next are in the declaration's strings */
    const char *data;
};

static UserKernel *kernel_of(const Workload *workload) {
    return (UserKernel *)workload->op;
}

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

static Tolerance tolerance(const Workload *workload) {
    return declaration_of(workload)->tolerance;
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
}

static void choose_default(Schedule *schedule) {
    const Space *space = declaration_of(&schedule->problem.workload)->space;
    for (int i = 0; i < space->knob_count; i++)
        schedule->knobs[i] = config_value(space, &space->start, i);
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

/* Takes the text, and gives a copy that lasts as long as the kernel. */
static const char *keep(UserKernel *kernel, char *text) {
    const char *kept = g_string_chunk_insert(kernel->declaration.strings, text);
    g_free(text);
    return kept;
}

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
    const Declaration *declaration = &kernel->declaration;
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; settings[i]; i++) {
        g_auto(GStrv) parts = g_strsplit(settings[i], "=", 2);
        if (declaration_find_size(declaration, parts[0]) >= 0)
            continue;
        if (declaration_find_knob(declaration, parts[0]) >= 0)
            return fail(error, HONE_USAGE,
                        "%s is a knob, which hone sets; to fix it, list one value", parts[0]);
        if (i >= define_count)
            return fail(error, HONE_USAGE, "%s declares no size named %s",
                        declaration->kernel.origin->file, parts[0]);
        g_string_append_printf(lines, "#define %s %s\n", parts[0], parts[1]);
    }
    kernel->defines = keep(kernel, g_strdup(lines->str));
    return true;
}

static void take_libraries(UserKernel *kernel, const UserKernelOptions *options) {
    GPtrArray *all = kernel->declaration.flags;
    for (const char *const *folder = or_empty(options->library_folders); *folder; folder++) {
        g_autofree char *absolute = g_canonicalize_filename(*folder, NULL);
        g_ptr_array_add(all, (char *)keep(kernel, g_strconcat("-L", absolute, NULL)));
        g_ptr_array_add(all, (char *)keep(kernel, g_strconcat("-Wl,-rpath,", absolute, NULL)));
    }
    for (const char *const *library = or_empty(options->libraries); *library; library++)
        g_ptr_array_add(all, (char *)keep(kernel, g_strconcat("-l", *library, NULL)));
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

static void describe(UserKernel *kernel) {
    const Declaration *declaration = &kernel->declaration;
    const Directive *origin = declaration->kernel.origin;
    kernel->template = (Template){
        .name = "user",
        .add_knobs = add_knobs,
        .choose_default = choose_default,
        .valid = valid,
        .feature_count = declaration->space->knob_count,
        .features = features,
        .source = source,
        .version = keep(kernel, version_of(kernel)),
        .flags = flags,
    };
    kernel->templates[0] = &kernel->template;
    for (int i = 0; i < declaration->size_count; i++) {
        kernel->sizes[i] = (Parameter){
            declaration->sizes[i].name, i, 1, true, INT64_MIN, INT64_MAX, .doubling = 1};
        kernel->parameters[i] = &kernel->sizes[i];
    }
    kernel->op = (Operator){
        .name = keep(kernel, g_strconcat("kernel ", declaration->kernel.name, NULL)),
        .parameters = kernel->parameters,
        .origin = keep(kernel, g_strdup_printf("%s:%d", origin->file, origin->line)),
        .exported = declaration->kernel.name,
        .templates = kernel->templates,
        .check = check,
        .operands = list_operands,
        .flops = flops,
        .tolerance = tolerance,
        .fill = fill,
        .own_threads = true,
    };
}

static bool check_size(const UserKernel *kernel, GError **error) {
    Workload workload = user_kernel_workload(kernel);
    return workload_check(&workload, error) || blame(kernel->declaration.kernel.origin, error);
}

bool user_kernel_detect(const char *path) {
    return g_regex_match_simple("\\.cu?$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

UserKernel *user_kernel_open(const char *path, const UserKernelOptions *options, GError **error) {
    if (g_regex_match_simple("\\.cu$", path, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return fail_null(error, HONE_UNSUPPORTED, "%s: hone tunes C for CPUs, not CUDA", path);
    g_auto(GStrv) settings = list_settings(options, error);
    g_autoptr(UserKernel) kernel = g_new0(UserKernel, 1);
    if (!settings || !(kernel->unit = unit_read(path, or_empty(options->include_folders), error)) ||
        !declaration_read(&kernel->declaration, kernel->unit->pragmas,
                          &(Sizing){.overrides = (const char *const *)settings}, error) ||
        !check_against_code(&kernel->declaration, kernel->unit, path, error) ||
        !take_defines(kernel, settings, g_strv_length((char **)or_empty(options->defines)), error))
        return NULL;
    kernel->data = options->data ? keep(kernel, g_strdup(options->data)) : kernel->declaration.data;
    take_libraries(kernel, options);
    describe(kernel);
    return check_size(kernel, error) ? g_steal_pointer(&kernel) : NULL;
}

void user_kernel_free(UserKernel *kernel) {
    if (!kernel)
        return;
    declaration_clear(&kernel->declaration);
    g_slist_free_full(kernel->resized, declaration_free);
    unit_free(kernel->unit);
    g_free(kernel);
}

const GPtrArray *user_kernel_sources(const UserKernel *kernel) {
    return kernel->unit->files;
}

Workload user_kernel_workload(const UserKernel *kernel) {
    Workload workload = {.op = &kernel->op};
    for (int i = 0; i < kernel->declaration.size_count; i++)
        workload.size[i] = kernel->declaration.sizes[i].value;
    return workload;
}

const char *user_kernel_data(const Workload *workload) {
    return kernel_of(workload)->data;
}

bool user_kernel_changed_since(const Workload *workload, const char *version) {
    const char *present = kernel_of(workload)->template.version;
    size_t shared = version ? MIN(strlen(version), strlen(present)) : 0;
    return shared < SOURCE_DIGITS || strncmp(version, present, shared) != 0;
}

json_t *user_kernel_to_json(const Workload *workload) {
    const UserKernel *kernel = kernel_of(workload);
    const GPtrArray *all = kernel->declaration.flags;
    g_autoptr(json_t) words = json_array();
    for (guint i = 0; i < all->len; i++)
        json_array_append_new(words, bytes_to_json(all->pdata[i]));
    json_t *sizes = json_array();
    for (int i = 0; i < kernel->declaration.size_count; i++)
        json_array_append_new(sizes, json_integer(workload->size[i]));
    return json_pack("{so so so sO}", "unit", unit_to_json(kernel->unit), "sizes", sizes, "defines",
                     bytes_to_json(kernel->defines), "flags", words);
}

UserKernel *user_kernel_from_json(json_t *json, const char *data, GError **error) {
    const char *defines;
    json_t *unit, *sizes, *words;
    g_autoptr(UserKernel) kernel = g_new0(UserKernel, 1);
    if (json_unpack(json, "{so so ss so}", "unit", &unit, "sizes", &sizes, "defines", &defines,
                    "flags", &words) != 0 ||
        !(kernel->unit = unit_from_json(unit)))
        return fail_null(error, HONE_INPUT, "not a description of a kernel");
    int64_t values[MAX_KEYS];
    for (int i = 0; i < MAX_KEYS; i++)
        values[i] = json_integer_value(json_array_get(sizes, i));
    if (!declaration_read(&kernel->declaration, kernel->unit->pragmas, &(Sizing){.values = values},
                          error))
        return NULL;
    g_ptr_array_set_size(kernel->declaration.flags, 0);
    for (size_t i = 0; json_is_string(json_array_get(words, i)); i++)
        g_ptr_array_add(
            kernel->declaration.flags,
            (char *)keep(kernel, g_strcompress(json_string_value(json_array_get(words, i)))));
    kernel->defines = keep(kernel, g_strcompress(defines));
    kernel->data = data ? keep(kernel, g_strdup(data)) : NULL;
    g_autofree char *whole = json_dumps(json, JSON_COMPACT);
    g_checksum_update(kernel->unit->digest, (const guchar *)whole, -1);
    describe(kernel);
    return g_steal_pointer(&kernel);
}
