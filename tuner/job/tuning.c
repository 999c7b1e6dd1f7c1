/* What a job knows about one workload. */
#include "tuner/job/state.h"

#include "base/spelling.h"
#include "schedules/template.h"

#include <math.h>
#include <string.h>

/* Less than this is within the noise of a trial. */
static const double REAL_GAIN = 0.99;

/* Each change of anchor passes the error of one ratio on to all later trials, so it must save much.
 */
static const double QUICKER_ANCHOR = 0.5;

static char *table_key(const Workload *workload, const Platform *platform) {
    g_autofree char *text = workload_format(workload);
    return g_strdup_printf("%s %d %s", platform->target->name, platform->threads, text);
}

Tuning *job_find_tuning(const Job *job, const Workload *workload, const Platform *platform) {
    g_autofree char *key = table_key(workload, platform);
    return g_hash_table_lookup(job->by_key, key);
}

static bool open_search(const Job *job, Tuning *tuning, const Template *template, GError **error) {
    TemplateSearch *search = &tuning->searches[tuning->search_count++];
    *search =
        (TemplateSearch){.template = template,
                         .version = template_version(template, &tuning->problem),
                         .space = template_space(template, &tuning->problem),
                         .stored = g_hash_table_new_full(config_hash, config_equal, g_free, NULL),
                         .builds = g_hash_table_new_full(config_hash, config_equal, g_free, NULL),
                         .best = INFINITY};
    search->strategy = search_new(job->options->strategy, search->space,
                                  job->options->seed + g_str_hash(tuning->text), error);
    return search->strategy != NULL;
}

/* On this machine, that also proves that it can be measured. */
static bool name_compiler(const Job *job, Tuning *tuning, GError **error) {
    const Problem *problem = &tuning->problem;
    const Backend *backend = backend_of(problem);
    Workers *workers = job->workers;
    tuning->flags = backend->flags(problem->target, problem->threads);
    if (workers->harness) {
        Device *device = harness_prepare(workers->harness, backend, problem->threads, error);
        tuning->compiler = device ? device_compiler(device, &problem->workload, error) : NULL;
        return tuning->compiler != NULL;
    }
    WorkerGroup group = workers->group(workers, problem->target);
    tuning->compiler = tuning_goal(tuning)
                           ? g_strdup("")
                           : compiler_for(&problem->workload, group.compiler, group.cxx);
    return true;
}

/* Two files may declare one name, and the second must not pass for tuned. */
static bool check_same(const Tuning *tuning, const Workload *workload, GError **error) {
    const Operator *first = tuning->problem.workload.op, *second = workload->op;
    return !second->origin || !first->origin ||
           g_strcmp0(first->templates[0]->version, second->templates[0]->version) == 0 ||
           fail(error, HONE_INPUT,
                "%s: %s is declared at %s too, and records go by that name; rename one",
                second->origin, second->name, first->origin);
}

Tuning *job_add_tuning(Job *job, const Task *task, Platform *platform, GError **error) {
    Tuning *tuning = job_find_tuning(job, &task->workload, platform);
    if (tuning) {
        tuning->cold |= task->cold;
        return check_same(tuning, &task->workload, error) ? tuning : NULL;
    }
    tuning = g_new(Tuning, 1);
    *tuning = (Tuning){.problem = {task->workload, platform->target, platform->threads},
                       .text = workload_format(&task->workload),
                       .cold = task->cold,
                       .platform = platform,
                       .retries = g_array_new(FALSE, FALSE, sizeof(Entry)),
                       .tries = g_array_new(FALSE, FALSE, sizeof(Entry)),
                       .breaches = g_array_new(FALSE, FALSE, sizeof(Breach)),
                       .doubts = g_array_new(FALSE, FALSE, sizeof(Entry))};
    g_ptr_array_add(job->tunings, tuning);
    tuning->brief = spelling_brief(tuning->text);
    g_hash_table_insert(job->by_key, table_key(&task->workload, platform), tuning);
    const Template *templates[MAX_TEMPLATES];
    int count = problem_templates(&tuning->problem, templates);
    for (int i = 0; i < count; i++)
        if (!open_search(job, tuning, templates[i], error))
            return NULL;
    tuning->champion = tuning->anchor = tuning_default(tuning);
    tuning_learn(tuning, tuning->champion);
    return name_compiler(job, tuning, error) ? tuning : NULL;
}

void tuning_free(gpointer pointer) {
    Tuning *tuning = pointer;
    for (TemplateSearch *search = tuning->searches;
         search < tuning->searches + tuning->search_count; search++) {
        g_clear_pointer(&search->strategy, search_free);
        space_free(search->space);
        g_hash_table_unref(search->stored);
        g_hash_table_unref(search->builds);
        g_free(search->version);
    }
    g_array_unref(tuning->retries);
    g_array_unref(tuning->doubts);
    g_array_unref(tuning->tries);
    g_array_unref(tuning->breaches);
    json_decref(tuning->default_metrics);
    json_decref(tuning->champion_metrics);
    g_free(tuning->compiler);
    g_free(tuning->flags);
    g_free(tuning->text);
    g_free(tuning->brief);
    g_free(tuning->failure);
    g_free(tuning);
}

RecordKey tuning_key(const Tuning *tuning) {
    return (RecordKey){tuning->text, tuning->problem.target->name, tuning->problem.threads};
}

Entry tuning_default(Tuning *tuning) {
    return (Entry){&tuning->searches[0], tuning->searches[0].space->start, 1};
}

bool tuning_champion_is_default(Tuning *tuning) {
    Entry fallback = tuning_default(tuning);
    return entries_equal(&tuning->champion, &fallback);
}

void tuning_dethrone(Tuning *tuning) {
    tuning->champion = tuning_default(tuning);
    tuning->champion.cost = tuning->default_is_barred ? INFINITY : 1;
    tuning->champion_is_quiet = tuning->champion_is_busy = false;
    g_clear_pointer(&tuning->champion_metrics, json_decref);
}

const Goal *tuning_goal(const Tuning *tuning) {
    return tuning->problem.workload.op->goal;
}

bool entries_equal(const Entry *a, const Entry *b) {
    return a->search == b->search && config_equal(&a->config, &b->config);
}

void tuning_time_default(Tuning *tuning, double seconds, bool busy) {
    if (!busy)
        tuning->quiet_seconds = seconds;
    tuning->default_seconds = tuning->quiet_seconds ?: seconds;
}

TemplateSearch *tuning_find_search(Tuning *tuning, const char *template) {
    for (int i = 0; i < tuning->search_count; i++)
        if (strcmp(template_name(tuning->searches[i].template), template) == 0)
            return &tuning->searches[i];
    return NULL;
}

double tuning_turn_seconds(const Tuning *tuning, double cost) {
    if (tuning_goal(tuning))
        return cost != 1 && tuning->leader_run_seconds > 0 ? tuning->leader_run_seconds
                                                           : tuning->default_run_seconds;
    double seconds = tuning->default_seconds * cost;
    return seconds < LONG_CALL_SECONDS ? 2 * seconds : seconds;
}

double tuning_best_seconds(const Tuning *tuning) {
    if (isinf(tuning->champion.cost))
        return NAN;
    return goal_is_time(tuning_goal(tuning)) || !tuning->champion_metrics ||
                   tuning->champion.cost == 1
               ? tuning->default_seconds * tuning->champion.cost
               : row_number(tuning->champion_metrics, TIME_METRIC);
}

double tuning_cost(const Tuning *tuning) {
    return tuning->leader_count
               ? fmin(tuning->leaders[0].cost, tuning->default_is_barred ? INFINITY : 1)
               : 1;
}

static void update_leaders(Tuning *tuning, Entry entry) {
    Entry others[MAX_LEADERS + 1];
    int count = 0;
    for (int i = 0; i < tuning->leader_count; i++)
        if (!entries_equal(&tuning->leaders[i], &entry))
            others[count++] = tuning->leaders[i];
    Entry fallback = tuning_default(tuning);
    if (isfinite(entry.cost) && !entries_equal(&entry, &fallback)) {
        int at = count++;
        for (; at > 0 && others[at - 1].cost > entry.cost; at--)
            others[at] = others[at - 1];
        others[at] = entry;
    }
    tuning->leader_count = MIN(count, MAX_LEADERS);
    memcpy(tuning->leaders, others, tuning->leader_count * sizeof *others);
}

void tuning_learn(Tuning *tuning, Entry entry) {
    bool gained = entry.cost < REAL_GAIN * tuning_cost(tuning);
    tuning->trials_without_gain = gained ? 0 : tuning->trials_without_gain + 1;
    entry.search->best = fmin(entry.search->best, entry.cost);
    search_tell(entry.search->strategy, &entry.config, entry.cost);
    update_leaders(tuning, entry);
    if (!isfinite(entry.cost) && entries_equal(&entry, &tuning->anchor))
        tuning->anchor = tuning_default(tuning);
    else if (entry.cost < QUICKER_ANCHOR * tuning->anchor.cost &&
             goal_is_time(tuning_goal(tuning)) && !entries_equal(&entry, &tuning->anchor))
        tuning->anchor = entry;
}
