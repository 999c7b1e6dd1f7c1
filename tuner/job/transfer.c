/* Transfer: what the records of similar workloads, other threads and other machines suggest. */
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

enum { NEIGHBOURS = 4, PRIOR_TRIALS = 200 };

/* As workload_distance counts. */
static const double OTHER_THREADS = 0.5, OTHER_MACHINE = 2, FURTHEST = 8;

typedef struct {
    Workload workload;
    char target[sizeof((Target){0}.name)];
    int threads;
    double distance;
} Neighbour;

typedef struct {
    const Tuning *tuning;
    Neighbour nearest[NEIGHBOURS + 1];
    int count;
} Neighbourhood;

/* The tuning's own key is a neighbour too, for the sake of its stale trials. */
static bool consider_neighbour(void *context, const Trial *best) {
    Neighbourhood *near = context;
    const Problem *problem = &near->tuning->problem;
    Neighbour neighbour = {.threads = best->key.threads};
    if (!workload_parse_sibling(&problem->workload, best->key.workload, &neighbour.workload))
        return true;
    g_strlcpy(neighbour.target, best->key.target, sizeof neighbour.target);
    neighbour.distance = workload_distance(&problem->workload, &neighbour.workload) +
                         (neighbour.threads != problem->threads ? OTHER_THREADS : 0) +
                         (strcmp(neighbour.target, problem->target->name) ? OTHER_MACHINE : 0);
    if (neighbour.distance > FURTHEST)
        return true;
    int at = near->count;
    for (; at > 0 && near->nearest[at - 1].distance > neighbour.distance; at--)
        near->nearest[at] = near->nearest[at - 1];
    near->nearest[at] = neighbour;
    near->count = MIN(near->count + 1, NEIGHBOURS);
    return true;
}

typedef struct {
    const Tuning *tuning;
    const TemplateSearch *search;
    const Space *space; /* the neighbour's */
    bool own;
    GArray *entries;
} Gathering;

static bool gather_trial(void *context, const Trial *trial) {
    Gathering *gathering = context;
    Entry entry = {.cost = trial_cost(trial)};
    if (!(gathering->own && trial_is_fresh(gathering->tuning, gathering->search, trial)) &&
        config_from_json(gathering->space, trial->knobs, &entry.config, NULL))
        g_array_append_val(gathering->entries, entry);
    return true;
}

static void teach_search(TemplateSearch *search, const Space *space, const GArray *entries,
                         double weight) {
    const Entry *all = (const Entry *)entries->data, *best = NULL;
    for (guint i = 0; i < entries->len; i++)
        if (all[i].cost < (best ? best->cost : INFINITY))
            best = &all[i];
    if (!best)
        return;
    g_autoptr(json_t) knobs = config_to_json(space, &best->config);
    Config adapted = config_nearest(search->space, knobs);
    search_suggest(search->strategy, &adapted);
    for (guint i = 0; i < entries->len && space->features; i++) {
        float features[MAX_FEATURES];
        space->features(space, &all[i].config, features);
        search_add_prior(search->strategy, features, all[i].cost / best->cost, weight);
    }
}

static bool learn_from(Job *job, Tuning *tuning, const Neighbour *neighbour, GError **error) {
    Target target = *tuning->problem.target;
    if (strcmp(neighbour->target, target.name) != 0 &&
        !db_find_target(job->db, neighbour->target, &target, NULL))
        return true;
    Problem problem = {neighbour->workload, &target, neighbour->threads};
    g_autofree char *text = workload_format(&neighbour->workload);
    RecordKey key = {text, neighbour->target, neighbour->threads};
    for (TemplateSearch *search = tuning->searches;
         search < tuning->searches + tuning->search_count; search++) {
        const char *template = template_name(search->template);
        if (!problem_find_template(&problem, template, NULL))
            continue;
        g_autoptr(Space) space = template_space(search->template, &problem);
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
        Gathering gathering = {tuning, search, space, neighbour->distance == 0, entries};
        if (!db_each_recent_trial(job->db, &key, template, PRIOR_TRIALS, gather_trial, &gathering,
                                  error))
            return false;
        teach_search(search, space, entries, 1 / (1 + neighbour->distance));
    }
    return true;
}

bool transfer_load(Job *job, Tuning *tuning, GError **error) {
    Neighbourhood near = {.tuning = tuning};
    if (!db_each_best(job->db, &(RecordKey){0}, consider_neighbour, &near, error))
        return false;
    for (int i = 0; i < near.count; i++)
        if (!learn_from(job, tuning, &near.nearest[i], error))
            return false;
    return true;
}
