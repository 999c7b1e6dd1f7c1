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

enum { MOST_VARIANTS = 64 };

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

/* One compile. */
typedef struct {
    const hone_option *options;
    const Observer *observer;
    Db *records;
    double max_error;
    const Program *program;
    GPtrArray *decided, *plans; /* which own what `planned` points to */
    GArray *planned;            /* of PlannedProgram */
} Planning;

static bool find_raced_plan(const Planning *planning, const Target *target, int threads,
                            RacedPlan *raced, GError **error) {
    const Program *program = planning->program;
    return !program_source(program) ||
           (raced_plan_find(program, target, threads, planning->records, raced, error) &&
            (!(planning->max_error > 0) ||
             raced_plan_find_rounded(program, target, threads, planning->records,
                                     planning->max_error, planning->observer, raced, error)));
}

/* Reads the model again only for decisions that no earlier variant took. */
static const Program *decided_program(Planning *planning, const json_t *decisions, GError **error) {
    if (!decisions_change_graph(decisions))
        return planning->program;
    for (guint i = 0; i < planning->planned->len; i++) {
        const PlannedProgram *earlier = &g_array_index(planning->planned, PlannedProgram, i);
        if (json_equal(earlier->plan->decisions, decisions))
            return earlier->program;
    }
    Program *decided = program_decide(planning->program, decisions, planning->observer, error);
    if (decided)
        g_ptr_array_add(planning->decided, decided);
    return decided;
}

static bool plan_variant(Planning *planning, const Target *target, int threads,
                         const char *compiler, GError **error) {
    g_auto(RacedPlan) raced = {0};
    if (!find_raced_plan(planning, target, threads, &raced, error))
        return false;
    const Program *program =
        decided_program(planning, json_object_get(raced.plan, "decisions"), error);
    Plan *plan = program ? plan_from_records(program, target, threads, planning->records, compiler,
                                             planning->observer, error)
                         : NULL;
    if (!plan)
        return false;
    g_ptr_array_add(planning->plans, plan);
    plan_follow(plan, raced.plan);
    plan_complete(plan, program);
    plan->error = isnan(planning->max_error) ? NAN : raced.error;
    g_array_append_vals(planning->planned, &(PlannedProgram){program, plan}, 1);
    return !option_flag(planning->options, "strict") || plan_check_tuned(plan, program, error);
}

static bool plan_target(Planning *planning, const Target *target, GError **error) {
    g_autoptr(GArray) counts = option_thread_counts(planning->options);
    if (counts->len == 0)
        g_array_append_vals(counts, &(int){option_threads(planning->options, target)}, 1);
    g_autoptr(Toolchain) toolchain = toolchain_open(target, 1, planning->observer, error);
    for (guint i = 0; toolchain && i < counts->len; i++)
        if (!plan_variant(planning, target, g_array_index(counts, int, i),
                          toolchain_compiler(toolchain), error))
            return false;
    return toolchain != NULL;
}

static bool check_one_library(const hone_option *options, const GArray *targets, GError **error) {
    g_autoptr(GArray) counts = option_thread_counts(options);
    if (targets->len * MAX(counts->len, 1) > MOST_VARIANTS)
        return fail(error, HONE_USAGE,
                    "a library holds at most %d pairs of a target and a thread count; name fewer, "
                    "since a run takes the nearest",
                    MOST_VARIANTS);
    const Target *earlier = NULL;
    for (guint i = 0; i < targets->len; i++) {
        const Target *target = &g_array_index(targets, Target, i);
        if (target_is_device(target) && targets->len > 1)
            return fail(error, HONE_USAGE,
                        "a device needs a library of its own; compile for %s alone", target->name);
        if (!target->isa->machine)
            continue;
        if (earlier && strcmp(earlier->isa->machine, target->isa->machine) != 0)
            return fail(error, HONE_USAGE,
                        "the targets %s and %s have different architectures; compile a library "
                        "for each",
                        earlier->name, target->name);
        earlier = target;
    }
    return true;
}

json_t *compile_folder(hone *h, const hone_option *options, GPtrArray **read, GError **error) {
    CompileOptions settings = {.folder = option_text(options, "output"),
                               .name = option_text(options, "name"),
                               .observer = &h->observer,
                               .embeds_weights = option_flag(options, "embed-weights")};
    double max_error;
    if (!check_usage(options, &settings, error) || !option_max_error(options, &max_error, error))
        return NULL;
    g_autoptr(Db) records = open_records(h, options, error);
    g_autoptr(GArray) targets = records ? option_targets(options, records, error) : NULL;
    if (!targets || !check_one_library(options, targets, error))
        return NULL;
    g_autoptr(GPtrArray) inputs =
        inputs_open(options, (Target *)targets->data, &h->observer, error);
    const Program *program = inputs && inputs_suit(inputs, options, (Target *)targets->data, error)
                                 ? program_of(inputs->pdata[0], error)
                                 : NULL;
    if (!program)
        return NULL;
    g_autoptr(GPtrArray) decided = g_ptr_array_new_with_free_func((GDestroyNotify)program_free);
    g_autoptr(GPtrArray) plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    g_autoptr(GArray) planned = g_array_new(FALSE, FALSE, sizeof(PlannedProgram));
    Planning planning = {options, &h->observer, records, max_error,
                         program, decided,      plans,   planned};
    for (guint i = 0; i < targets->len; i++)
        if (!plan_target(&planning, &g_array_index(targets, Target, i), error))
            return NULL;
    g_autoptr(GPtrArray) files = inputs_files(options, inputs);
    settings.inputs = files;
    if (read)
        *read = g_ptr_array_ref(files);
    return programs_compile((PlannedProgram *)planned->data, (int)planned->len, &settings, error);
}

static json_t *compile(hone *h, const hone_option *options, GError **error) {
    return compile_folder(h, options, NULL, error);
}

hone_status hone_compile(hone *h, const hone_option *options, char **json) {
    return handle_call(h, compile, "compile", options, json);
}
