/* Where a job's time goes: every default first, then turns for whichever workload has had
 * least for its worth, and enough kept back for the final races. */
#include "tuner/job/models.h"

#include <math.h>

/* Without a limit, a workload is done after this many trials that gained nothing. */
enum { PLATEAU_TRIALS = 200 };

static const double FIRST_RACE_SECONDS = 2.5;

/* Gains shrink as a search goes on, so time grows more slowly than a workload's share of a model.
 */
static const double SHARE_POWER = 0.75;

/* With --max-error it is the rounded model that will ship. */
static const double EXACT_BESIDE_ROUNDED = 0.1;

static double task_seconds(const Job *job, const Task *task, const Platform *platform) {
    const Tuning *tuning = job_find_tuning(job, &task->workload, platform);
    return task->count * tuning->default_seconds * tuning->champion.cost;
}

/* A model counts as much as a file of its workloads would, and shares that out by where its time
 * goes. */
static void weigh_form(Job *job, const Form *form, const Platform *platform, double importance) {
    const Task *tasks = (const Task *)form->tasks->data;
    double total = 0;
    for (guint i = 0; i < form->tasks->len; i++)
        total += pow(task_seconds(job, &tasks[i], platform), SHARE_POWER);
    for (guint i = 0; i < form->tasks->len && total > 0; i++)
        job_find_tuning(job, &tasks[i].workload, platform)->weight +=
            importance * form->tasks->len *
            pow(task_seconds(job, &tasks[i], platform), SHARE_POWER) / total;
}

/* Each line of a file counts alike. */
static void weigh_input(Job *job, const JobInput *input, const Platform *platform) {
    const Model *model = job_find_model(job, input, platform);
    for (guint i = 0; i < input->tasks->len && !model; i++)
        job_find_tuning(job, &g_array_index(input->tasks, Task, i).workload, platform)->weight++;
    if (model)
        weigh_form(job, &model->exact, platform, model->rounded.program ? EXACT_BESIDE_ROUNDED : 1);
    if (model && model->rounded.program)
        weigh_form(job, &model->rounded, platform, 1);
}

void budget_weigh(Job *job) {
    for (guint i = 0; i < job->tunings->len; i++)
        ((Tuning *)job->tunings->pdata[i])->weight = 0;
    for (int i = 0; i < job->options->setting_count; i++)
        for (int j = 0; j < job->options->input_count; j++)
            weigh_input(job, &job->platforms[i].inputs[j], &job->platforms[i]);
}

bool budget_is_open(const Job *job, const Tuning *tuning) {
    bool limited = job->options->seconds || job->options->trials;
    return !tuning->failure && !tuning->closed && tuning->default_seconds > 0 &&
           !tuning_is_exhausted(tuning) &&
           (limited || tuning->urgent || tuning->tries->len || doubts_are_due(tuning) ||
            tuning->trials_without_gain < PLATEAU_TRIALS);
}

double budget_trials_to_plateau(const Job *job) {
    double total = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        double untried = 0;
        for (int j = 0; j < tuning->search_count; j++)
            untried += space_size(tuning->searches[j].space) - (double)tuning->searches[j].trials;
        if (!tuning->failure && !tuning_is_exhausted(tuning))
            total += fmax(0, fmin(untried, (double)(PLATEAU_TRIALS - tuning->trials_without_gain)));
    }
    return total;
}

/* A workload that has long stopped gaining has to wait longer for its turns. The cost of starting
 * keeps the least important from being visited at all when time is short. */
Tuning *budget_choose(const Job *job, const Target *target) {
    Tuning *chosen = NULL;
    double least = INFINITY;
    for (guint i = 0; i < job->tunings->len; i++) {
        Tuning *tuning = job->tunings->pdata[i];
        double staleness = sqrt(1 + (double)tuning->trials_without_gain / PLATEAU_TRIALS);
        double claim =
            tuning->urgent ? 0 : (tuning->spent + VISIT_SECONDS) * staleness / tuning->weight;
        claim = tuning->tries->len ? -1 : claim;
        if (tuning->problem.target == target && budget_is_open(job, tuning) && claim < least) {
            least = claim;
            chosen = tuning;
        }
    }
    return chosen;
}

double budget_share(const Job *job, const Tuning *tuning) {
    double total = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *other = job->tunings->pdata[i];
        if (other->problem.target == tuning->problem.target && budget_is_open(job, other))
            total += other->weight;
    }
    return total > 0 ? tuning->weight / total : 1;
}

/* A target's machines share its races, but each race is run by one. */
int64_t budget_closing_time(const Job *job, const Tuning *next) {
    double total = 0, longest = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        if ((tuning->unraced || tuning->awaited || tuning == next) && !tuning->failure &&
            tuning->problem.target == next->problem.target) {
            double seconds = finals_seconds(job, tuning, finals_size(job, tuning));
            total += seconds;
            longest = fmax(longest, seconds);
        }
    }
    double racing = fmax(longest, total / next->platform->machines);
    return time_after(job->deadline, -models_seconds(job) - racing);
}

int64_t budget_last_moment(const Job *job) {
    return time_after(job->deadline, fmax(1, 0.005 * job->options->seconds));
}

/* A race now and then means that a job which is killed leaves good bests behind. */
bool budget_race_is_due(const Job *job, const Tuning *tuning) {
    return !job->models_raced &&
           tuning->spent + VISIT_SECONDS > 3 * tuning->spent_at_race + FIRST_RACE_SECONDS &&
           tuning_cost(tuning) <= 0.97 * tuning->champion.cost &&
           time_after(g_get_monotonic_time(), 3 * finals_seconds(job, tuning, 1)) <
               budget_closing_time(job, tuning);
}

bool budget_is_tight(const Job *job) {
    return job->tunings->len > 1 && job_trials_left(job) < 200 * (int64_t)job->tunings->len;
}

static int heaviest_first(gconstpointer a, gconstpointer b) {
    double first = (*(Tuning *const *)a)->weight, second = (*(Tuning *const *)b)->weight;
    return (first < second) - (first > second);
}

GPtrArray *budget_ranking(const Job *job) {
    GPtrArray *ranking = g_ptr_array_new();
    g_ptr_array_extend(ranking, job->tunings, NULL, NULL);
    g_ptr_array_sort(ranking, heaviest_first);
    return ranking;
}
