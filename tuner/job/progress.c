/* Telling the user how far the job has come. */
#include "tuner/job/state.h"

#include <inttypes.h>

/* By whichever limit is nearer, or else by the trials that would end the job if none gained. */
static double share_done(const Job *job) {
    const JobOptions *options = job->options;
    double trials = (double)job->trials;
    if (!options->seconds && !options->trials)
        return trials / fmax(1, trials + budget_trials_to_plateau(job));
    return fmax(options->seconds ? seconds_since(options->started) / options->seconds : 0,
                options->trials ? trials / (double)options->trials : 0);
}

static void append_best(GString *line, const Tuning *tuning) {
    double flops = workload_flops(&tuning->problem.workload);
    double seconds = tuning->default_seconds * tuning_cost(tuning);
    if (tuning->default_is_barred && !tuning->leader_count) {
        g_string_append(line, "none within the limits");
        return;
    }
    g_string_append_printf(line, "best %.2fx", 1 / tuning_cost(tuning));
    if (!goal_is_time(tuning_goal(tuning)))
        g_string_append_printf(line, " in %s", tuning_goal(tuning)->metric);
    if (flops > 0 && seconds > 0)
        g_string_append_printf(line, " at %.1f GFLOP/s", 1e-9 * flops / seconds);
}

/* The workload comes last, where a narrow terminal cuts the line. */
void job_show_progress(const Job *job, const Tuning *tuning) {
    guint position = 0;
    g_ptr_array_find(job->tunings, tuning, &position);
    g_autoptr(GString) best = g_string_new(NULL);
    append_best(best, tuning);
    observer_progress(job->observer, job->options->started, share_done(job),
                      "%s, %" PRId64 " trials, task %u/%u: %s", best->str, job->trials,
                      position + 1, job->tunings->len, tuning->brief);
}
