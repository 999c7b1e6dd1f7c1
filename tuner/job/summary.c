/* What a job has to show for itself. */
#include "base/files.h"
#include "compiler/emit/compile.h"
#include "compiler/folder/samples.h"
#include "compiler/plan/records.h"
#include "schedules/operators/operator.h"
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

/* NAN if nothing may win. */
static double champion_seconds(const Tuning *tuning) {
    if (isinf(tuning->champion.cost))
        return NAN;
    return goal_is_time(tuning_goal(tuning)) || !tuning->champion_metrics ||
                   tuning->champion.cost == 1
               ? tuning->default_seconds * tuning->champion.cost
               : row_number(tuning->champion_metrics, TIME_METRIC);
}

static Times kernel_times(const Job *job, const JobInput *input, const Platform *platform) {
    Times times = {0};
    for (guint i = 0; i < input->tasks->len; i++) {
        const Task *task = &g_array_index(input->tasks, Task, i);
        const Tuning *tuning = job_find_tuning(job, &task->workload, platform);
        if (tuning->default_seconds == 0)
            return (Times){0};
        times.before += task->count * tuning->default_seconds;
        times.after += task->count * champion_seconds(tuning);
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
    for (int i = 0; i < options->setting_count && job->workers->harness; i++)
        for (int j = 0; j < options->input_count; j++)
            if (job->platforms[i].inputs[j].program)
                total += model_seconds(job, &job->platforms[i].inputs[j], &job->platforms[i]);
    return options->seconds && total > LARGEST_SHARE * options->seconds ? 0 : total;
}

/* Gives the folder's manifest, and leaves its library unloaded. */
static Folder *compile_model(Job *job, const JobInput *input, const Platform *platform,
                             const Device *device, bool tuned, const char *path, GError **error) {
    const Program *program = input->program;
    g_autoptr(Plan) plan =
        tuned ? plan_from_records(program, platform->target, platform->threads, job->db,
                                  toolchain_compiler(device->toolchain), job->observer, error)
              : plan_default(program, platform->target, platform->threads);
    CompileOptions options = {path, "model", .observer = job->observer};
    g_autoptr(json_t) compiled = plan ? program_compile(program, plan, &options, error) : NULL;
    return compiled ? folder_read(path, error) : NULL;
}

static Fixture *sample_inputs(const Folder *folder, GError **error) {
    g_autoptr(GPtrArray) arrays = arrays_new();
    g_autoptr(json_t) sizes = json_object();
    if (!folder_make_samples(folder, arrays, sizes, error))
        return NULL;
    g_autofree Tensor *inputs = g_new(Tensor, arrays->len);
    for (guint i = 0; i < arrays->len; i++)
        inputs[i] =
            *arrays_find(arrays, port_name(json_array_get(folder_list(folder, "inputs"), i)));
    return fixture_for_model(
        inputs, (int)arrays->len, (int)json_array_size(folder_list(folder, "outputs")),
        json_number_value(json_object_get(folder_manifest(folder), "flops")), error);
}

static bool race_models(Device *device, const Fixture *fixture, char **libraries, Times *times,
                        GError **error) {
    Candidate both[] = {{NULL, libraries[0]}, {NULL, libraries[1]}};
    g_autoptr(Runner) runner = runner_new(device);
    Measurement result;
    if (!runner_use(runner, fixture, both[0], &result, error) ||
        (measurement_ok(&result) && !runner_check(runner, both[1], &result, error)) ||
        (measurement_ok(&result) &&
         !runner_race(runner, both, 2, (RacePlan){3, MAX_ROUNDS, TIMING_SECONDS, 0}, &result,
                      error)))
        return false;
    if (!measurement_ok(&result))
        return fail(error, HONE_FAILED, "%s", result.message);
    times->before = measurement_seconds(&result, 0);
    times->after = times->before * measurement_ratio(&result, 1, 0);
    return true;
}

static bool compile_and_time(Job *job, const JobInput *input, const Platform *platform,
                             Device *device, const char *parent, Times *times, GError **error) {
    g_auto(GStrv) libraries = g_new0(char *, 3);
    g_autoptr(Fixture) fixture = NULL;
    for (int tuned = 0; tuned < 2; tuned++) {
        g_autofree char *path = g_build_filename(parent, tuned ? "after" : "before", NULL);
        g_autoptr(Folder) folder = compile_model(job, input, platform, device, tuned, path, error);
        if (!folder || (tuned && !(fixture = sample_inputs(folder, error))))
            return false;
        libraries[tuned] =
            g_build_filename(path, row_text(folder_manifest(folder), "library"), NULL);
    }
    return race_models(device, fixture, libraries, times, error);
}

static bool time_model(Job *job, const JobInput *input, const Platform *platform, Times *times) {
    observer_say(job->observer, HONE_EVENT_PROGRESS, "timing %s before and after", input->name);
    g_autoptr(GError) error = NULL;
    harness_leave(job->workers->harness);
    Device *device = harness_take(job->workers->harness, backend_for(platform->target),
                                  platform->threads, job->deadline, &error);
    if (device)
        device->deadline = INT64_MAX; /* the summary has its own share of the time */
    g_autofree char *folder = device ? toolchain_temporary_folder(device->toolchain, &error) : NULL;
    bool timed = folder && compile_and_time(job, input, platform, device, folder, times, &error);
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

static bool is_command(const JobInput *input) {
    return input->tasks->len && g_array_index(input->tasks, Task, 0).workload.op->goal;
}

static json_t *describe_input(Job *job, const JobInput *input, const Platform *platform,
                              bool time_models) {
    Times times = kernel_times(job, input, platform);
    bool whole = time_models && input->program && !observer_interrupted(job->observer) &&
                 time_model(job, input, platform, &times);
    return json_pack("{so ss si so so so ss}", "input", text_or_null(input->name), "target",
                     platform->target->name, "threads", platform->threads, "default_seconds",
                     positive(times.before), "tuned_seconds", positive(times.after), "speedup",
                     positive(times.before / times.after), "measured",
                     whole || is_command(input) ? "end to end" : "sum of kernels");
}

/* Runs at different moments include the machine's drift, whereas these times come from one race. */
static json_t *with_seconds(json_t *metrics, double seconds) {
    json_t *copy = json_copy(metrics);
    if (copy)
        json_object_set_new(copy, TIME_METRIC, positive(seconds));
    return copy;
}

static json_t *describe_tuning(const Tuning *tuning) {
    const Entry *best = &tuning->champion;
    double seconds = champion_seconds(tuning);
    const Goal *goal = tuning_goal(tuning);
    return json_pack(
        "{ss ss si ss so so so so sI ss? ss so? so? sb}", "workload", tuning->text, "target",
        tuning->problem.target->name, "threads", tuning->problem.threads, "template",
        template_name(best->search->template), "knobs",
        config_to_json(best->search->space, &best->config), "seconds", positive(seconds), "gflops",
        positive(1e-9 * workload_flops(&tuning->problem.workload) / seconds), "speedup",
        positive(seconds > 0 ? 1 / best->cost : 0), "trials", (json_int_t)tuning->trials, "error",
        tuning->failure, "objective", goal ? goal->metric : TIME_METRIC, "metrics",
        with_seconds(tuning->champion_metrics, seconds), "default_metrics",
        with_seconds(tuning->default_metrics, tuning->default_seconds), "busy",
        tuning->champion_is_busy);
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
    return json_pack("{sI ss ss sf sI sI sf so so so sO}", "job", (json_int_t)job->id, "status",
                     status, "target", job->platforms[0].target->name, "seconds",
                     seconds_since(options->started), "trials", (json_int_t)job->trials,
                     "recovered", (json_int_t)job->recovered, "search_seconds", job->search_seconds,
                     "inputs", inputs, "tasks", tasks, "failures", failures, "tried", job->tried);
}
