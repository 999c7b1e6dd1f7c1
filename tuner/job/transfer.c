/* Transfer: what the records of similar workloads, other threads and other machines suggest. */
#include "schedules/template.h"
#include "tuner/job/state.h"
#include "tuner/model/training.h"

#include <math.h>
#include <string.h>

enum { NEIGHBOURS = 4, STRANGERS = 8, PRIOR_TRIALS = 200 };

/* As workload_distance counts. */
static const double OTHER_THREADS = 0.5, OTHER_MACHINE = 2, OTHER_OPERATOR = 1, FURTHEST = 8;

typedef struct {
    Workload workload;
    char target[sizeof((Target){0}.name)];
    int threads;
    double distance;
} Neighbour;

typedef struct {
    Neighbour nearest[STRANGERS + 1];
    int count;
} Nearest;

/* Siblings are workloads of the same operator. Strangers share only a general template with it. */
typedef struct {
    const Tuning *tuning;
    Nearest siblings, strangers;
} Neighbourhood;

static void keep_if_near(Nearest *kept, int most, Neighbour neighbour) {
    int at = kept->count;
    for (; at > 0 && kept->nearest[at - 1].distance > neighbour.distance; at--)
        kept->nearest[at] = kept->nearest[at - 1];
    kept->nearest[at] = neighbour;
    kept->count = MIN(kept->count + 1, most);
}

/* By what limits them: their work for each byte, and their bytes. */
static double stranger_distance(const Workload *a, const Workload *b) {
    double bytes = log2(workload_bytes(a) / workload_bytes(b));
    return OTHER_OPERATOR + fabs(log2(workload_flops(a) / workload_flops(b)) - bytes) / 2 +
           fabs(bytes) / 4;
}

static bool shares_general_template(const Tuning *tuning, const Trial *best) {
    const TemplateSearch *search = tuning_find_search((Tuning *)tuning, best->template);
    return search && search->template->features_are_general;
}

/* The tuning's own key is a neighbour too, for the sake of its stale trials. */
static bool consider_neighbour(void *context, const Trial *best) {
    Neighbourhood *near = context;
    const Problem *problem = &near->tuning->problem;
    if (target_name_is_device(best->key.target) != target_is_device(problem->target))
        return true;
    Neighbour neighbour = {.threads = best->key.threads};
    g_strlcpy(neighbour.target, best->key.target, sizeof neighbour.target);
    neighbour.distance = (neighbour.threads != problem->threads ? OTHER_THREADS : 0) +
                         (strcmp(neighbour.target, problem->target->name) ? OTHER_MACHINE : 0);
    if (workload_parse_sibling(&problem->workload, best->key.workload, &neighbour.workload)) {
        neighbour.distance += workload_distance(&problem->workload, &neighbour.workload);
        if (neighbour.distance <= FURTHEST)
            keep_if_near(&near->siblings, NEIGHBOURS, neighbour);
    } else if (shares_general_template(near->tuning, best) &&
               workload_parse(best->key.workload, &neighbour.workload, NULL)) {
        neighbour.distance += stranger_distance(&problem->workload, &neighbour.workload);
        keep_if_near(&near->strangers, STRANGERS, neighbour);
    }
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

/* The cost of a share of 1 that makes the space's guesses right on average. The trees then learn
 * where guesses go wrong, and not how much room this one workload had. */
static double cost_as_guessed(const Space *space, const GArray *entries, const float *features) {
    double sum = 0, weights = 0;
    for (guint i = 0; i < entries->len; i++) {
        double cost = g_array_index(entries, Entry, i).cost;
        double merit = guessed_merit(space, features + i * MAX_FEATURES);
        if (isfinite(cost) && merit > 0) {
            sum += merit * log(cost * share_of_merit(merit));
            weights += merit;
        }
    }
    return weights > 0 ? exp(sum / weights) : 1;
}

/* Only a sibling's knobs mean the same here. */
static void teach_search(TemplateSearch *search, const Space *space, const GArray *entries,
                         double weight, bool sibling) {
    const Entry *all = (const Entry *)entries->data, *best = NULL;
    for (guint i = 0; i < entries->len; i++)
        if (all[i].cost < (best ? best->cost : INFINITY))
            best = &all[i];
    if (!best)
        return;
    g_autoptr(json_t) knobs = config_to_json(space, &best->config);
    Config adapted = config_nearest(search->space, knobs);
    if (sibling)
        search_suggest(search->strategy, &adapted);
    if (!space->features)
        return;
    g_autofree float *features = g_new(float, entries->len *MAX_FEATURES);
    for (guint i = 0; i < entries->len; i++)
        space->features(space, &all[i].config, features + i * MAX_FEATURES);
    double unit = space->guesses ? cost_as_guessed(space, entries, features) : best->cost;
    for (guint i = 0; i < entries->len; i++)
        search_add_prior(search->strategy, features + i * MAX_FEATURES, all[i].cost / unit, weight);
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
        teach_search(search, space, entries, 1 / (1 + neighbour->distance),
                     problem.workload.op == tuning->problem.workload.op);
    }
    return true;
}

bool transfer_load(Job *job, Tuning *tuning, GError **error) {
    Neighbourhood near = {.tuning = tuning};
    if (!db_each_best(job->db, &(RecordKey){0}, consider_neighbour, &near, error))
        return false;
    const Nearest *kinds[] = {&near.siblings, &near.strangers};
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++)
        for (int i = 0; i < kinds[kind]->count; i++)
            if (!learn_from(job, tuning, &kinds[kind]->nearest[i], error))
                return false;
    return true;
}
