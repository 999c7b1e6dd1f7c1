/* A job from start to end. Whatever can be checked is checked before anything is stored. */
#include "tuner/job/models.h"

static const double USUAL_BUILD_SECONDS = 0.4;

static void job_clear(Job *job) {
    g_ptr_array_unref(job->models);
    if (!job->options->workers)
        local_workers_free(job->workers);
    g_free(job->platforms);
    g_hash_table_unref(job->by_key);
    g_ptr_array_unref(job->tunings);
    json_decref(job->failures);
    json_decref(job->tried);
    g_clear_pointer(&job->db, db_close);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static void open_platform(Job *job, Platform *platform, const JobSetting *setting) {
    *platform = (Platform){.target = setting->target,
                           .threads = setting->threads,
                           .inputs = setting->inputs,
                           .machines = 1};
    Workers *workers = job->workers;
    if (platform->threads > platform->target->cores)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%d threads will share the %d physical cores %s, so their timings will be "
                     "poor guides",
                     platform->threads, platform->target->cores,
                     workers->harness ? "here" : "of a worker");
    WorkerGroup group = workers->group(workers, setting->target);
    if (group.compilers > 1)
        observer_say(
            job->observer, HONE_EVENT_NOTICE,
            "the workers of %s have %d different compilers, so their trials will disagree; "
            "give them all %s",
            setting->target->name, group.compilers, group.compiler);
    platform->parallelism = MAX(group.parallelism, 1);
}

typedef bool TaskStep(Job *job, const JobInput *input, const Task *task, Platform *platform,
                      GError **error);

static bool each_task(Job *job, TaskStep *step, GError **error) {
    const JobOptions *options = job->options;
    for (Platform *platform = job->platforms; platform < job->platforms + options->setting_count;
         platform++)
        for (const JobInput *input = platform->inputs;
             input < platform->inputs + options->input_count; input++)
            for (guint i = 0; i < input->tasks->len; i++)
                if (!step(job, input, &g_array_index(input->tasks, Task, i), platform, error))
                    return false;
    return true;
}

static bool add_task(Job *job, G_GNUC_UNUSED const JobInput *input, const Task *task,
                     Platform *platform, GError **error) {
    const Tuning *tuning = job_add_tuning(job, task, platform, error);
    if (tuning && job->workers->harness && !fixture_check_size(&task->workload, error))
        return fail_within(error, "%s: ", tuning->brief);
    return tuning != NULL;
}

static bool record_task(Job *job, const JobInput *input, const Task *task, Platform *platform,
                        GError **error) {
    RecordKey key = tuning_key(job_find_tuning(job, &task->workload, platform));
    g_autofree char *name = g_utf8_make_valid(input->name, -1);
    return db_add_job_task(job->db, job->id, name, &key, task->count, error);
}

static bool prepare(Job *job, GError **error) {
    const JobOptions *options = job->options;
    for (int i = 0; i < options->setting_count; i++)
        open_platform(job, &job->platforms[i], &options->settings[i]);
    models_open(job);
    if (!each_task(job, add_task, error) || !tries_read(job, error) ||
        !(job->db = db_open(options->db_path, DB_WRITE, error)))
        return false;
    db_observe(job->db, job->observer);
    for (int i = 0; i < options->setting_count; i++)
        if (!db_add_target(job->db, options->settings[i].target, error))
            return false;
    return db_begin_job(job->db, options->command, &job->id, error);
}

/* A script that goes on to compile must not take it for a success that time ran out on a workload.
 * A count of trials does not depend on the machine's load, so it ends where the user meant; and
 * with --max-error, the plan that was asked for is recorded by now. */
static bool check_bests(const Job *job, GError **error) {
    const Tuning *first = NULL;
    guint lacking = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        bool has_best;
        if (!history_has_best(job, job->tunings->pdata[i], &has_best, error))
            return false;
        if (!has_best && lacking++ == 0)
            first = job->tunings->pdata[i];
    }
    bool counted = job_trials_left(job) <= 0;
    if (!first || job->options->max_error > 0 || (counted && lacking < job->tunings->len))
        return true;
    return fail(error, HONE_FAILED,
                "%s ran out with no best recorded for %u of %u workloads, such as %s; run the "
                "same command again to carry on, or allow more",
                counted ? "--trials" : "--time", lacking, job->tunings->len, first->text);
}

static bool check_outcome(const Job *job, GError **error) {
    int unmeasured = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        g_autofree char *label = workload_label(&tuning->problem.workload);
        if (tuning->failure)
            return fail(error, HONE_FAILED, "%s: it could not be tuned: %s", label,
                        tuning->failure);
        g_autofree char *breach = goal_breach(tuning_goal(tuning), tuning->default_metrics);
        if (breach && isinf(tuning->champion.cost))
            return fail(error, HONE_FAILED,
                        "%s: no setting that was tried keeps the limits (for the default, %s); "
                        "loosen them, or run the same command again to carry on",
                        label, breach);
        unmeasured += tuning->default_seconds == 0;
    }
    if (!check_bests(job, error))
        return false;
    if (unmeasured)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "the budget ran out before %d of the %u workloads were measured; the same "
                     "command carries on",
                     unmeasured, job->tunings->len);
    return true;
}

/* Races that end early leave time for trials, whose leaders the next job races. */
static bool spend_the_rest(Job *job, GError **error) {
    return !job->models->len || !job->options->seconds || seconds_since(job->deadline) > -1 ||
           dispatch_spend(job, error);
}

static bool work(Job *job, GError **error) {
    if (!each_task(job, record_task, error) || !models_round(job, error))
        return false;
    for (guint i = 0; i < job->tunings->len; i++) {
        if (observer_interrupted(job->observer))
            return fail(error, HONE_INTERRUPTED, "interrupted");
        if (!history_load(job, job->tunings->pdata[i], error))
            return false;
    }
    job->most_trials =
        job->options->trials ? MAX(job->options->trials, tries_least_trials(job)) : 0;
    if (job->tunings->len)
        job_show_progress(job, job->tunings->pdata[0]);
    return dispatch_spend(job, error) && check_outcome(job, error) && models_race(job, error) &&
           spend_the_rest(job, error);
}

json_t *job_run(const JobOptions *options, GError **error) {
    g_auto(Job) job = {
        .options = options,
        .observer = options->observer,
        .workers =
            options->workers ?: local_workers_new(options->settings->target, options->observer),
        .platforms = g_new0(Platform, options->setting_count),
        .tunings = g_ptr_array_new_with_free_func(tuning_free),
        .models = g_ptr_array_new_with_free_func(model_free),
        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .deadline = options->seconds
                        ? options->started + (int64_t)(MIN(options->seconds, 1e9) * 1e6)
                        : INT64_MAX,
        .build_seconds = USUAL_BUILD_SECONDS,
        .failures = json_object(),
        .tried = json_array(),
    };
    if (!prepare(&job, error))
        return NULL;
    GError *cause = NULL;
    bool done = work(&job, &cause);
    const char *status = done                                                   ? "done"
                         : g_error_matches(cause, HONE_ERROR, HONE_INTERRUPTED) ? "interrupted"
                                                                                : "failed";
    json_t *summary = summary_make(&job, status);
    db_end_job(job.db, job.id, status, summary, done ? &cause : NULL);
    if (cause)
        g_propagate_error(error, cause);
    return summary;
}
