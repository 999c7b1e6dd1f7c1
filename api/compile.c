#include "compiler/emit/compile.h"
#include "api/handle.h"
#include "api/inputs.h"
#include "api/options.h"
#include "db/exchange.h"
#include "hone/compile.h"

static bool check_usage(const hone_option *options, const CompileOptions *compile, GError **error) {
    g_autofree const char **inputs = option_list(options, "input");
    if (!inputs[0] || inputs[1])
        return fail(error, HONE_USAGE,
                    "compile takes one input: a model, a workload in quotes, or a file of them");
    if (!compile->folder || !*compile->folder)
        return fail(error, HONE_USAGE, "name the folder to write with -o DIR");
    if (option_text(options, "schedules") && option_text(options, "db"))
        return fail(error, HONE_USAGE, "--schedules replaces the database; leave out --db");
    return compile_check_name(compile->name, error);
}

/* A missing default database is no news, but one that the user named may be a slip of the hand. */
static Db *open_records(hone *h, const hone_option *options, GError **error) {
    g_autofree const char **schedules = option_list(options, "schedules");
    const char *named = option_text(options, "db");
    if (*schedules)
        return db_open_exports(schedules, error);
    if (named && !g_file_test(named, G_FILE_TEST_EXISTS))
        observer_say(&h->observer, HONE_EVENT_NOTICE,
                     "%s does not exist, so every kernel gets its default schedule", named);
    return db_open(option_db_path(options), DB_READ, error);
}

static json_t *compile_input(const Input *input, const CompileOptions *compile, GError **error) {
    if (input->program)
        return program_compile(input->program, compile, error);
    g_autoptr(Program) program = program_from_workloads((const Workload *)input->workloads->data,
                                                        (int)input->workloads->len, error);
    return program ? program_compile(program, compile, error) : NULL;
}

static json_t *compile(hone *h, const hone_option *options, GError **error) {
    Target target;
    CompileOptions settings = {.folder = option_text(options, "output"),
                               .name = option_text(options, "name") ?: "model",
                               .target = &target,
                               .strict = option_flag(options, "strict"),
                               .observer = &h->observer};
    if (!check_usage(options, &settings, error))
        return NULL;
    g_autoptr(Db) records = open_records(h, options, error);
    if (!records || !option_target(options, records, &target, error) ||
        !option_threads(options, &target, &settings.threads, error))
        return NULL;
    settings.records = records;
    g_autoptr(GPtrArray) inputs = inputs_open(options, &target, &h->observer, error);
    if (!inputs)
        return NULL;
    g_autoptr(GPtrArray) files = inputs_files(options, inputs);
    settings.inputs = files;
    return compile_input(inputs->pdata[0], &settings, error);
}

hone_status hone_compile(hone *h, const hone_option *options, char **json) {
    return handle_call(h, compile, INPUT_OPTIONS " output name strict schedules* db target threads",
                       options, json);
}
