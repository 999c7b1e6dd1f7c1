/* What a job has to show for itself. */
#include "base/files.h"
#include "compiler/emit/compile.h"
#include "compiler/folder/timing.h"
#include "compiler/plan/records.h"
#include "tuner/job/state.h"

#include <math.h>

static const double TIMING_SECONDS = 1, COMPILED_BYTES_A_SECOND = 2e8;

/* With its knobs as constants, a kernel builds in this share of a candidate's time. */
static const double SHIPPING_BUILD = 0.6;

/* Whole models are timed only if that takes no more than this share of the budget. */
static const double LARGEST_SHARE = 0.2;

typedef struct {
    double before, after; /* seconds; 0 unless every workload was measured */
} Times;

static Times kernel_times(const Job *job, const JobInput *input, const Platform *platform) {
    Times times = {0};
    for (guint i = 0; i < input->tasks->len; i++) {
        const Task *task = &g_array_index(input->tasks, Task, i);
        const Tuning *tuning = job_find_tuning(job, &task->workload, platform);
        if (tuning->default_seconds == 0)
            return (Times){0};
        times.before += task->count * tuning->default_seconds;
        times.after += task->count * tuning->default_seconds * tuning->champion.cost;
    }
    return times;
}

/* Two compiles, and at least four runs of each. */
static double model_seconds(const Job *job, const JobInput *input, const Platform *platform) {
    double bytes = 0;
    for (guint i = 0; i < input->tasks->len; i++) {
        const Task *task = &g_array_index(input->tasks, Task, i);
        bytes += task->count * workload_bytes(&task->workload);
    }
    double building = SHIPPING_BUILD * job->build_seconds *
                      (2 + (double)input->tasks->len / platform->parallelism);
    return 2 * (building + bytes / COMPILED_BYTES_A_SECOND) +
           fmax(TIMING_SECONDS, 8 * kernel_times(job, input, platform).before);
}

double summary_seconds(const Job *job) {
    const JobOptions *options = job->options;
    double total = 0;
    for (int i = 0; i < options->setting_count && job->harness; i++)
        for (int j = 0; j < options->input_count; j++)
            if (job->platforms[i].inputs[j].program)
                total += model_seconds(job, &job->platforms[i].inputs[j], &job->platforms[i]);
    return options->seconds && total > LARGEST_SHARE * options->seconds ? 0 : total;
}

static bool compile_and_time(Job *job, const JobInput *input, const Platform *platform,
                             const char *compiler, const char *folder, Times *times,
                             GError **error) {
    g_autofree char *before = g_build_filename(folder, "before", NULL);
    g_autofree char *after = g_build_filename(folder, "after", NULL);
    const char *folders[] = {before, after};
    for (int tuned = 0; tuned < 2; tuned++) {
        CompileOptions options = {folders[tuned], "model", .observer = job->observer};
        g_autoptr(Plan) plan =
            tuned ? plan_from_records(input->program, platform->target, platform->threads, job->db,
                                      compiler, job->observer, error)
                  : plan_default(input->program, platform->target, platform->threads);
        g_autoptr(json_t) compiled =
            plan ? program_compile(input->program, plan, &options, error) : NULL;
        if (!compiled)
            return false;
    }
    double medians[2];
    if (!folder_time_in_turn(folders, 2, TIMING_SECONDS, medians, job->observer, error))
        return false;
    *times = (Times){medians[0], medians[1]};
    return true;
}

static bool time_model(Job *job, const JobInput *input, const Platform *platform, Times *times) {
    observer_say(job->observer, HONE_EVENT_PROGRESS, "timing %s before and after", input->name);
    g_autoptr(GError) error = NULL;
    const Toolchain *toolchain = harness_prepare(job->harness, platform->threads, &error);
    g_autofree char *folder = toolchain ? toolchain_temporary_folder(toolchain, &error) : NULL;
    bool timed = folder && harness_take_cores(job->harness, job->deadline, &error) &&
                 compile_and_time(job, input, platform, toolchain_compiler(toolchain), folder,
                                  times, &error);
    harness_leave(job->harness);
    if (folder)
        remove_tree(folder);
    if (!timed)
        observer_say(job->observer, HONE_EVENT_NOTICE, "%s was not timed end to end: %s",
                     input->name, error->message);
    return timed;
}

static json_t *positive(double value) {
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static json_t *describe_input(Job *job, const JobInput *input, const Platform *platform,
                              bool time_models) {
    Times times = kernel_times(job, input, platform);
    bool whole = time_models && input->program && !observer_interrupted(job->observer) &&
                 time_model(job, input, platform, &times);
    g_autofree char *name = g_utf8_make_valid(input->name, -1);
    return json_pack("{ss ss si so so so ss}", "input", name, "target", platform->target->name,
                     "threads", platform->threads, "default_seconds", positive(times.before),
                     "tuned_seconds", positive(times.after), "speedup",
                     positive(times.before / times.after), "measured",
                     whole ? "end to end" : "sum of kernels");
}

static json_t *describe_tuning(const Tuning *tuning) {
    const Entry *best = &tuning->champion;
    double seconds = tuning->default_seconds * best->cost;
    return json_pack("{ss ss si ss so so so so sI ss?}", "workload", tuning->text, "target",
                     tuning->problem.target->name, "threads", tuning->problem.threads, "template",
                     template_name(best->search->template), "knobs",
                     config_to_json(best->search->space, &best->config), "seconds",
                     positive(seconds), "gflops",
                     positive(1e-9 * workload_flops(&tuning->problem.workload) / seconds),
                     "speedup", positive(seconds > 0 ? 1 / best->cost : 0), "trials",
                     (json_int_t)tuning->trials, "error", tuning->failure);
}

json_t *summary_make(Job *job, const char *status, bool time_models) {
    const JobOptions *options = job->options;
    json_t *inputs = json_array(), *tasks = json_array(), *failures = json_array();
    time_models = time_models && summary_seconds(job) > 0;
    for (int i = 0; i < options->input_count; i++)
        for (int j = 0; j < options->setting_count; j++)
            json_array_append_new(inputs, describe_input(job, &job->platforms[j].inputs[i],
                                                         &job->platforms[j], time_models));
    for (guint i = 0; i < job->tunings->len; i++)
        json_array_append_new(tasks, describe_tuning(job->tunings->pdata[i]));
    const char *cause;
    json_t *failure;
    json_object_foreach(job->failures, cause, failure) json_array_append(failures, failure);
    return json_pack("{sI ss ss sf sI sI sf so so so}", "job", (json_int_t)job->id, "status",
                     status, "target", job->platforms[0].target->name, "seconds",
                     seconds_since(options->started), "trials", (json_int_t)job->trials,
                     "recovered", (json_int_t)job->recovered, "search_seconds", job->search_seconds,
                     "inputs", inputs, "tasks", tasks, "failures", failures);
}
