/* What a job has to show for itself. */
#include "schedules/operators/operator.h"
#include "tuner/job/models.h"

#include <math.h>

static json_t *positive(double value) {
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static bool is_command(const JobInput *input) {
    return input->tasks->len && g_array_index(input->tasks, Task, 0).workload.op->goal;
}

static json_t *describe_input(const Job *job, const JobInput *input, const Platform *platform) {
    const Model *model = job_find_model(job, input, platform);
    bool whole = model && model->winner;
    double before =
        whole ? model->untuned_seconds : tasks_seconds(job, input->tasks, platform, false);
    double after =
        whole ? before / model->speedup : tasks_seconds(job, input->tasks, platform, true);
    return json_pack(
        "{so ss si so so so ss ss? so so}", "input", text_or_null(input->name), "target",
        platform->target->name, "threads", platform->threads, "default_seconds", positive(before),
        "tuned_seconds", positive(after), "speedup", positive(before / after), "measured",
        whole || is_command(input) ? "end to end" : "sum of kernels", "plan",
        whole ? model->winner : NULL, "error", number_or_null(whole ? model->accuracy.error : NAN),
        "top1", number_or_null(whole ? model->accuracy.top1 : NAN));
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
    double seconds = tuning_best_seconds(tuning);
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

json_t *summary_make(const Job *job, const char *status) {
    const JobOptions *options = job->options;
    json_t *inputs = json_array(), *tasks = json_array(), *failures = json_array();
    for (int i = 0; i < options->input_count; i++)
        for (int j = 0; j < options->setting_count; j++)
            json_array_append_new(
                inputs, describe_input(job, &job->platforms[j].inputs[i], &job->platforms[j]));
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
