/* The models of a job, and the time that their races need. */
#include "tuner/job/models.h"

#include "compiler/plan/raced.h"

static const double COMPILED_BYTES_A_SECOND = 2e8;

/* With its knobs as constants, a kernel builds in this share of a candidate's time. */
static const double SHIPPING_BUILD = 0.6;

/* Races of whole models take no more than this share of the budget. */
static const double LARGEST_SHARE = 0.4;

/* A race should tell 1% apart. So it gets this many rounds, or a share of a long job. */
enum { USUAL_ROUNDS = 12 };
static const double LEAST_RACE_SECONDS = 0.5, RACE_SHARE = 0.04;

/* The builds of each race, and how many of them have kernels that none before had. */
enum { LAST_PLANS = 2, INNER_PLANS = 7, INNER_PLANS_WITH_NEW_KERNELS = 5 };

void models_open(Job *job) {
    const JobOptions *options = job->options;
    for (Platform *platform = job->platforms; platform < job->platforms + options->setting_count;
         platform++) {
        for (const JobInput *input = platform->inputs;
             input < platform->inputs + options->input_count; input++) {
            if (!input->program || target_is_device(platform->target))
                continue;
            Model model = {.input = input,
                           .platform = platform,
                           .venue = {job->workers, input->program, platform->target,
                                     platform->threads, job->observer},
                           .exact = {input->program, input->tasks, NULL},
                           .has_plans = program_kernel_count(input->program) > 1,
                           .digest = program_digest(input->program, platform->target)};
            g_ptr_array_add(job->models, g_memdup2(&model, sizeof model));
        }
    }
}

void model_free(void *pointer) {
    Model *model = pointer;
    g_free(model->digest);
    g_free(model->weights);
    g_clear_pointer(&model->gauge, gauge_free);
    g_clear_pointer(&model->roundings, g_array_unref);
    g_clear_pointer(&model->rounded_tasks, g_array_unref);
    g_clear_pointer(&model->rounded_program, program_free);
    g_free(model);
}

Model *job_find_model(const Job *job, const JobInput *input, const Platform *platform) {
    for (guint i = 0; i < job->models->len; i++) {
        Model *model = job->models->pdata[i];
        if (model->input == input && model->platform == platform)
            return model;
    }
    return NULL;
}

double tasks_seconds(const Job *job, const GArray *tasks, const Platform *platform, bool tuned) {
    double total = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        const Tuning *tuning = job_find_tuning(job, &task->workload, platform);
        if (tuning->default_seconds == 0)
            return 0;
        total += task->count * (tuned ? tuning_best_seconds(tuning) : tuning->default_seconds);
    }
    return total;
}

/* A decoder's step is counted many times in its tasks, and runs once in a round. */
static double race_seconds(const Job *job, const Model *model, int plans, int with_new_kernels) {
    const Form *form = model->rounded.program ? &model->rounded : &model->exact;
    double bytes = 0, run = 0, build = SHIPPING_BUILD * job->build_seconds;
    for (guint i = 0; i < form->tasks->len; i++) {
        const Task *task = &g_array_index(form->tasks, Task, i);
        bytes += task->calls * workload_bytes(&task->workload);
        run +=
            task->calls * job_find_tuning(job, &task->workload, model->platform)->default_seconds;
    }
    double racing = fmax(LEAST_RACE_SECONDS, plans * USUAL_ROUNDS * (run + fmin(run, 0.05)));
    double ample = fmin(RACE_SHARE * job->options->seconds / job->models->len,
                        racing * MAX_ROUNDS / USUAL_ROUNDS);
    return plans * (3 * build + bytes / COMPILED_BYTES_A_SECOND) +
           with_new_kernels * build * form->tasks->len / model->platform->parallelism +
           fmax(racing, ample);
}

double last_race_seconds(const Job *job, const Model *model) {
    return race_seconds(job, model, LAST_PLANS + 2 * (model->rounded.program != NULL), 1);
}

double inner_race_seconds(const Job *job, const Model *model) {
    return model->has_plans ? race_seconds(job, model, INNER_PLANS, INNER_PLANS_WITH_NEW_KERNELS)
                            : 0;
}

double models_seconds(const Job *job) {
    double last = 0, inner = 0, most = LARGEST_SHARE * job->options->seconds;
    for (guint i = 0; i < job->models->len && !job->models_raced; i++) {
        last += last_race_seconds(job, job->models->pdata[i]);
        inner += inner_race_seconds(job, job->models->pdata[i]);
    }
    if (!job->options->seconds)
        return last + inner;
    return last > most ? 0 : fmin(last + inner, most);
}
