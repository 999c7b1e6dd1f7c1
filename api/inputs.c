#include "api/inputs.h"

#include "api/options.h"
#include "api/shorthands.h"
#include "compiler/readers/formats.h"
#include "db/file_kind.h"
#include "db/tvm_log.h"
#include "schedules/command/open.h"
#include "schedules/operators/operator.h"
#include "schedules/schedule.h"
#include "schedules/user/open.h"
#include "schedules/user/size_lists.h"

#include <stdlib.h>
#include <string.h>

static void input_free(gpointer pointer) {
    Input *input = pointer;
    g_clear_pointer(&input->tasks, g_array_unref);
    g_clear_pointer(&input->workloads, g_array_unref);
    g_clear_pointer(&input->program, program_free);
    g_free(input);
}

static GArray *count_tasks(const GArray *workloads) {
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(Task));
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < workloads->len; i++) {
        Task task = {.workload = g_array_index(workloads, Workload, i)};
        g_autofree char *text = workload_format(&task.workload);
        if (!g_hash_table_contains(positions, text)) {
            g_hash_table_insert(positions, g_strdup(text), GUINT_TO_POINTER(tasks->len));
            g_array_append_val(tasks, task);
        }
        g_array_index(tasks, Task, GPOINTER_TO_UINT(g_hash_table_lookup(positions, text))).count++;
    }
    return tasks;
}

static GArray *read_workloads(const char *name, const Observer *observer, GError **error) {
    FileKind kind;
    if (!file_kind(name, &kind, error))
        return NULL;
    if (kind == FILE_KERNEL_TUNER)
        return fail_null(
            error, HONE_INPUT,
            "%s is a cache file of Kernel Tuner, which has results but no kernel to tune; "
            "`hone import` stores them, and `hone replay` runs a search on them",
            name);
    if (kind == FILE_AUTOTVM)
        return tvm_log_workloads(name, observer, error);
    if (format_is_binary(name))
        return fail_null(error, HONE_INPUT,
                         "%s is neither a list of workloads in UTF-8 nor a model that hone knows: "
                         "it reads " MODEL_FORMATS,
                         name);
    if (g_file_test(name, G_FILE_TEST_EXISTS))
        return workload_read_file(name, error);
    if (!strchr(name, '=') && !g_str_has_prefix(name, "einsum "))
        return fail_null(error, HONE_INPUT,
                         "'%s' is neither a file nor a workload; a workload goes in quotes, as "
                         "in \"dense m=128 n=768 k=768\"",
                         name);
    Workload workload;
    if (!workload_parse(name, &workload, error))
        return fail_null_within(error, "%.200s: ", name);
    return g_array_append_val(g_array_new(FALSE, FALSE, sizeof workload), workload);
}

static UserKernelOptions kernel_options(const hone_option *options) {
    return (UserKernelOptions){.defines = option_list(options, "define"),
                               .sizes = option_list(options, "size"),
                               .include_folders = option_list(options, "include"),
                               .libraries = option_list(options, "library"),
                               .library_folders = option_list(options, "library-folder"),
                               .data = option_text(options, "inputs"),
                               .sources = option_list(options, "source-file")};
}

static void kernel_options_clear(UserKernelOptions *settings) {
    g_free((void *)settings->defines);
    g_free((void *)settings->sizes);
    g_free((void *)settings->include_folders);
    g_free((void *)settings->libraries);
    g_free((void *)settings->library_folders);
    g_free((void *)settings->sources);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UserKernelOptions, kernel_options_clear)

static GArray *read_kernel(const char *name, const hone_option *options, GError **error) {
    g_auto(UserKernelOptions) settings = kernel_options(options);
    return user_kernel_open_each(name, &settings, error);
}

static GArray *read_command(const char *name, const hone_option *options, GError **error) {
    g_autofree const char **lists = option_list(options, "size");
    g_autoptr(GPtrArray) sets = size_lists_expand(lists, error);
    g_autoptr(GArray) workloads = g_array_new(FALSE, FALSE, sizeof(Workload));
    g_array_set_clear_func(workloads, (GDestroyNotify)workload_close);
    for (guint i = 0; sets && i < sets->len; i++) {
        Workload workload;
        if (!user_command_open(name, sets->pdata[i], &workload, error))
            return NULL;
        g_array_append_val(workloads, workload);
    }
    return sets ? g_steal_pointer(&workloads) : NULL;
}

static int count_names(const char **names, bool (*is_kind)(const char *)) {
    int count = 0;
    for (; *names; names++)
        count += is_kind(*names);
    return count;
}

static bool check_one_file(const char **paths, GError **error) {
    for (const char **path = paths; *path; path++)
        if (strcmp(*path, *paths) != 0)
            return fail(error, HONE_USAGE,
                        "--inputs %s contradicts --inputs %s; a kernel takes one file", *path,
                        *paths);
    return true;
}

static bool check_kernel_options(const hone_option *options, const char **names, GError **error) {
    static const char *const BUILDING[] = {"define", "include", "library", "library-folder",
                                           "source-file"};
    g_autofree const char **ops = option_list(options, "op");
    g_autofree const char **arrays = option_list(options, "inputs");
    if (option_text(options, "max-error") &&
        (names[1] || !program_is_model(*names) || program_is_formula(*names)))
        return fail(error, HONE_USAGE, "--max-error applies to one model, given as the only input");
    if (count_names(names, user_kernel_detect))
        return check_one_file(arrays, error);
    if (option_text(options, "size") && !*ops && !count_names(names, program_is_formula) &&
        !count_names(names, user_command_detect))
        return fail(error, HONE_USAGE,
                    "--size applies only to a kernel's .c file, a .formula or a command");
    if (*arrays && !option_text(options, "max-error"))
        return fail(error, HONE_USAGE, "--inputs applies only to a kernel's .c file%s",
                    *ops ? " that is an input; for an --op, use #pragma hone data"
                         : ", or to a model with --max-error");
    for (size_t i = 0; i < G_N_ELEMENTS(BUILDING); i++)
        if (option_text(options, BUILDING[i]) && !count_names(ops, user_kernel_detect))
            return fail(error, HONE_USAGE, "--%s applies only to a kernel's .c file", BUILDING[i]);
    return true;
}

static CustomOps *open_ops(const hone_option *options, GError **error) {
    g_autofree const char **entries = option_list(options, "op");
    g_auto(UserKernelOptions) settings = kernel_options(options);
    settings.data = option_text(options, "max-error") ? NULL : settings.data;
    return custom_ops_open(entries, &settings, error);
}

/* A --size may be meant for another input. */
static bool check_ops(const CustomOps *ops, const hone_option *options, const char **names,
                      GError **error) {
    bool shared = count_names(names, program_is_formula) ||
                  count_names(names, user_kernel_detect) || count_names(names, user_command_detect);
    return !option_text(options, "op") ||
           (custom_ops_check_used(ops, error) && (shared || custom_ops_check_sizes(ops, error)));
}

static bool input_read(Input *input, const hone_option *options, const ModelOptions *model,
                       const Target *target, const Observer *observer, GError **error) {
    bool is_command = user_command_detect(input->name);
    if (!is_command && program_is_model(input->name)) {
        input->program = program_from_model(input->name, model, observer, error);
        input->tasks = input->program ? program_tasks(input->program, target) : NULL;
    } else {
        input->workloads =
            is_command || user_kernel_detect(input->name)
                ? (is_command ? read_command : read_kernel)(input->name, options, error)
                : read_workloads(input->name, observer, error);
        input->tasks = input->workloads ? count_tasks(input->workloads) : NULL;
    }
    return input->tasks != NULL;
}

GPtrArray *inputs_open(const hone_option *given, const Target *target, const Observer *observer,
                       GError **error) {
    g_autofree hone_option *options = shorthands_expand(given, error);
    if (!options)
        return NULL;
    g_autofree const char **names = option_list(options, "input");
    g_autofree const char **shapes = option_list(options, "shape");
    g_autofree const char **dtypes = option_list(options, "dtype");
    g_autofree const char **dims = option_list(options, "dim");
    g_autofree const char **sizes = option_list(options, "size");
    int models = count_names(names, program_is_model);
    bool has_formula = count_names(names, program_is_formula);
    if (!models && (*shapes || *dtypes || *dims))
        return fail_null(error, HONE_USAGE, "--shape, --dtype and --dim apply only to models");
    if (!check_kernel_options(options, names, error))
        return NULL;
    g_autoptr(CustomOps) ops = open_ops(options, error);
    if (!ops)
        return NULL;

    ModelOptions model = {shapes,
                          dtypes,
                          dims,
                          has_formula ? sizes : NULL,
                          .lenient =
                              models > 1 || (has_formula && count_names(names, user_kernel_detect)),
                          .ops = ops};
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);
    for (const char **name = names; *name; name++) {
        Input *input = g_new0(Input, 1);
        input->name = *name;
        g_ptr_array_add(inputs, input);
        if (!input_read(input, options, &model, target, observer, error))
            return NULL;
    }
    return check_ops(ops, options, names, error) ? g_steal_pointer(&inputs) : NULL;
}

static bool input_suits(const Input *input, const Target *target, GError **error) {
    if (target_is_device(target) && input->program && !program_is_formula(input->name))
        return fail(
            error, HONE_UNSUPPORTED,
            "%s is a whole model, which hone cannot run on a device yet; `hone tasks` lists "
            "its layers, of which dense, batch_matmul and conv2d can be tuned for one",
            input->name);
    for (guint i = 0; input->workloads && i < input->tasks->len; i++)
        if (!problem_check(&(Problem){g_array_index(input->tasks, Task, i).workload, target, 1},
                           error))
            return false;
    return true;
}

bool inputs_suit(const GPtrArray *inputs, const hone_option *options, const Target *target,
                 GError **error) {
    const char *threads = option_text(options, "threads");
    if (target_is_device(target) && threads && strcmp(threads, "1") != 0)
        return fail(error, HONE_USAGE,
                    "--threads is for CPUs; %s runs a kernel on all of its units", target->name);
    for (guint i = 0; i < inputs->len; i++)
        if (!input_suits(inputs->pdata[i], target, error))
            return false;
    return true;
}

static void add_paths(GPtrArray *files, const GPtrArray *paths) {
    for (guint i = 0; paths && i < paths->len; i++)
        g_ptr_array_add(files, g_strdup(paths->pdata[i]));
}

/* SQLite keeps the others beside the file that links lead to. */
static void add_database(GPtrArray *files, const char *path) {
    g_autofree char *real = realpath(path, NULL);
    g_ptr_array_add(files, g_strdup(path));
    for (const char **ending = (const char *[]){"-wal", "-shm", "-journal", NULL}; *ending;
         ending++)
        g_ptr_array_add(files, g_strconcat(real ?: path, *ending, NULL));
}

GPtrArray *inputs_files(const hone_option *options, const GPtrArray *inputs) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **names = option_list(options, "input");
    for (const char **name = names; *name; name++)
        if (g_file_test(*name, G_FILE_TEST_EXISTS))
            g_ptr_array_add(files, g_strdup(*name));
    for (guint i = 0; inputs && i < inputs->len; i++) {
        const Input *input = inputs->pdata[i];
        if (input->program)
            add_paths(files, program_data_files(input->program));
        for (guint k = 0; k < input->tasks->len; k++)
            add_paths(files, g_array_index(input->tasks, Task, k).workload.op->files);
    }
    g_autofree const char **schedules = option_list(options, "schedules");
    for (const char **path = schedules; *path; path++)
        add_database(files, *path);
    add_database(files, option_db_path(options));
    return files;
}
