#include "api/compile.h"

#include "api/inputs.h"
#include "api/options.h"
#include "api/shorthands.h"
#include "compiler/emit/compile.h"
#include "compiler/plan/coverage.h"
#include "compiler/plan/raced.h"
#include "compiler/plan/records.h"
#include "compiler/plan/stored.h"
#include "compiler/sized.h"
#include "hone/compile.h"
#include "measure/toolchain.h"
#include "schedules/command/open.h"
#include "schedules/operators/operator.h"

static bool check_usage(const hone_option *options, const CompileOptions *compile, GError **error) {
    g_autofree hone_option *plain = shorthands_expand(options, error);
    if (!plain)
        return false;
    g_autofree const char **inputs = option_list(plain, "input");
    if (inputs[1])
        return fail(
            error, HONE_USAGE,
            "compile takes one input: a model, a kernel, a workload in quotes, or a file of them");
    if (user_command_detect(*inputs))
        return fail(error, HONE_USAGE,
                    "%s is a command, which has nothing to compile; `hone best --format env` "
                    "prints its winner",
                    *inputs);
    return compile_check_name(compile->name, error);
}

/* A missing default database is no news, but one that the user named may be a slip of the hand. */
static Db *open_records(hone *h, const hone_option *options, GError **error) {
    const char *named = option_text(options, "db");
    if (option_text(options, "schedules"))
        return option_schedules(options, error);
    if (named && !g_file_test(named, G_FILE_TEST_EXISTS))
        observer_say(&h->observer, HONE_EVENT_NOTICE,
                     "%s does not exist, so every kernel gets its default schedule", named);
    return db_open(option_db_path(options), DB_READ, error);
}

static const Program *program_of(Input *input, GError **error) {
    if (input->program)
        return input->program;
    const Workload *workloads = (const Workload *)input->workloads->data;
    int count = (int)input->workloads->len;
    input->program = count > 1 && workloads->op->exported
                         ? program_from_sizes(workloads, count, error)
                         : program_from_workloads(workloads, count, error);
    return input->program;
}

static bool find_raced_plan(const Program *program, const Target *target, int threads, Db *records,
                            double max_error, const Observer *observer, RacedPlan *raced,
                            GError **error) {
    return !program_source(program) ||
           (raced_plan_find(program, target, threads, records, raced, error) &&
            (!(max_error > 0) || raced_plan_find_rounded(program, target, threads, records,
                                                         max_error, observer, raced, error)));
}

json_t *compile_folder(hone *h, const hone_option *options, GPtrArray **read, GError **error) {
    Target target;
    CompileOptions settings = {.folder = option_text(options, "output"),
                               .name = option_text(options, "name"),
                               .observer = &h->observer};
    double max_error;
    if (!check_usage(options, &settings, error) || !option_max_error(options, &max_error, error))
        return NULL;
    g_autoptr(Db) records = open_records(h, options, error);
    if (!records || !option_target(options, records, &target, error))
        return NULL;
    int threads = option_threads(options, &target);
    g_autoptr(GPtrArray) inputs = inputs_open(options, &target, &h->observer, error);
    Input *input = inputs ? inputs->pdata[0] : NULL;
    const Program *program = input ? program_of(input, error) : NULL;
    g_autoptr(Toolchain) toolchain =
        program ? toolchain_open(&target, threads, &h->observer, error) : NULL;
    g_auto(RacedPlan) raced = {0};
    if (!toolchain || !find_raced_plan(program, &target, threads, records, max_error, &h->observer,
                                       &raced, error))
        return NULL;
    const json_t *decisions = json_object_get(raced.plan, "decisions");
    if (decisions_change_graph(decisions) &&
        !(program = input->decided = program_decide(program, decisions, &h->observer, error)))
        return NULL;
    g_autoptr(Plan) plan = plan_from_records(program, &target, threads, records,
                                             toolchain_compiler(toolchain), &h->observer, error);
    if (!plan)
        return NULL;
    plan_follow(plan, raced.plan);
    plan_complete(plan, program);
    plan->error = isnan(max_error) ? NAN : raced.error;
    if (option_flag(options, "strict") && !plan_check_tuned(plan, program, error))
        return NULL;
    g_autoptr(GPtrArray) files = inputs_files(options, inputs);
    settings.inputs = files;
    if (read)
        *read = g_ptr_array_ref(files);
    return program_compile(program, plan, &settings, error);
}

static json_t *compile(hone *h, const hone_option *options, GError **error) {
    return compile_folder(h, options, NULL, error);
}

hone_status hone_compile(hone *h, const hone_option *options, char **json) {
    return handle_call(h, compile, "compile", options, json);
}
