/* What the records already know. */
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

enum { REMEMBERED_TRIALS = 50000, NEIGHBOURS = 4, PRIOR_TRIALS = 200 };

/* As workload_distance counts. */
static const double OTHER_THREADS = 0.5, OTHER_MACHINE = 2, FURTHEST = 8;

typedef struct {
    Tuning *tuning;
    Lane *lane;
    bool champion_is_stale;
} Reading;

static bool is_fresh(const Tuning *tuning, const Lane *lane, const Trial *trial) {
    return strcmp(trial->key.target, tuning->problem.target->name) == 0 &&
           g_strcmp0(trial->template_version, lane->version) == 0 &&
           g_strcmp0(trial->compiler, tuning->station->compiler) == 0 &&
           g_strcmp0(trial->flags, tuning->station->flags) == 0 && trial->cold == tuning->cold;
}

static double trial_cost(const Trial *trial) {
    return trial->speedup > 0 ? 1 / trial->speedup : INFINITY;
}

static bool learn_trial(void *context, const Trial *trial) {
    Reading *reading = context;
    Tuning *tuning = reading->tuning;
    Entry entry = {reading->lane, .cost = trial_cost(trial)}, fallback = tuning_default(tuning);
    if (!is_fresh(tuning, entry.lane, trial) ||
        !config_from_json(entry.lane->space, trial->knobs, &entry.config, NULL))
        return true;
    entry.lane->trials++;
    g_hash_table_add(entry.lane->stored, g_memdup2(&entry.config, sizeof entry.config));
    if (entries_equal(&entry, &fallback))
        tuning->default_recorded |= isfinite(entry.cost);
    else
        tuning_learn(tuning, entry);
    return true;
}

static bool learn_best(void *context, const Trial *best) {
    Reading *reading = context;
    Tuning *tuning = reading->tuning;
    Entry entry = {tuning_find_lane(tuning, best->template), .cost = trial_cost(best)};
    reading->champion_is_stale = true;
    if (!entry.lane || !config_from_json(entry.lane->space, best->knobs, &entry.config, NULL))
        return false;
    tuning->champion = entry;
    reading->champion_is_stale = !is_fresh(tuning, entry.lane, best) || !isfinite(entry.cost);
    if (reading->champion_is_stale) {
        tuning->champion.cost = 1;
        tuning->urgent = entry.lane;
        search_suggest(entry.lane->search, &entry.config);
    } else if (tuning->default_recorded) {
        tuning->default_seconds = best->seconds * best->speedup;
    }
    return false;
}

static bool visit_best(const Job *job, const Tuning *tuning, TrialVisitor *visit, void *context,
                       GError **error) {
    return db_each_best_on(job->db, tuning->problem.target, tuning->text, tuning->problem.threads,
                           visit, context, error);
}

bool history_load(Job *job, Tuning *tuning, GError **error) {
    RecordKey key = tuning_key(tuning);
    Reading reading = {.tuning = tuning};
    for (reading.lane = tuning->lanes; reading.lane < tuning->lanes + tuning->lane_count;
         reading.lane++)
        if (!db_each_recent_trial(job->db, &key, template_name(reading.lane->template),
                                  REMEMBERED_TRIALS, learn_trial, &reading, error))
            return false;
    if (!visit_best(job, tuning, learn_best, &reading, error))
        return false;
    for (int i = 1; i < tuning->lane_count; i++)
        search_suggest(tuning->lanes[i].search, &tuning->lanes[i].space->start);
    if (reading.champion_is_stale)
        observer_say(
            job->observer, HONE_EVENT_NOTICE,
            "%s: its best is stale (the compiler, the template, the target's name or the way "
            "it is timed has changed), and is measured again first",
            tuning->text);
    /* A job that was stopped may have left trials that never had their race. */
    tuning->unraced =
        reading.champion_is_stale || tuning_cost(tuning) < 0.97 * tuning->champion.cost;
    return true;
}

static bool note_best(void *found, G_GNUC_UNUSED const Trial *best) {
    *(bool *)found = true;
    return false;
}

bool history_has_best(const Job *job, const Tuning *tuning, bool *found, GError **error) {
    *found = false;
    return visit_best(job, tuning, note_best, found, error);
}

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
    Neighbour neighbour = {.workload = problem->workload, .threads = best->key.threads};
    if (strcmp(best->key.workload, near->tuning->text) != 0 &&
        !(g_str_has_prefix(best->key.workload, workload_operator_name(&problem->workload)) &&
          workload_parse(best->key.workload, &neighbour.workload, NULL)))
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
    const Lane *lane;
    const Space *space; /* the neighbour's */
    bool own;
    GArray *entries;
} Gathering;

static bool gather_trial(void *context, const Trial *trial) {
    Gathering *gathering = context;
    Entry entry = {.cost = trial_cost(trial)};
    if (!(gathering->own && is_fresh(gathering->tuning, gathering->lane, trial)) &&
        config_from_json(gathering->space, trial->knobs, &entry.config, NULL))
        g_array_append_val(gathering->entries, entry);
    return true;
}

static void teach_lane(Lane *lane, const Space *space, const GArray *entries, double weight) {
    const Entry *all = (const Entry *)entries->data, *best = NULL;
    for (guint i = 0; i < entries->len; i++)
        if (all[i].cost < (best ? best->cost : INFINITY))
            best = &all[i];
    if (!best)
        return;
    g_autoptr(json_t) knobs = config_to_json(space, &best->config);
    Config adapted = config_nearest(lane->space, knobs);
    search_suggest(lane->search, &adapted);
    for (guint i = 0; i < entries->len && space->features; i++) {
        float features[MAX_FEATURES];
        space->features(space, &all[i].config, features);
        search_add_prior(lane->search, features, all[i].cost / best->cost, weight);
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
    for (Lane *lane = tuning->lanes; lane < tuning->lanes + tuning->lane_count; lane++) {
        const char *template = template_name(lane->template);
        if (!problem_find_template(&problem, template, NULL))
            continue;
        g_autoptr(Space) space = template_space(lane->template, &problem);
        g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
        Gathering gathering = {tuning, lane, space, neighbour->distance == 0, entries};
        if (!db_each_recent_trial(job->db, &key, template, PRIOR_TRIALS, gather_trial, &gathering,
                                  error))
            return false;
        teach_lane(lane, space, entries, 1 / (1 + neighbour->distance));
    }
    return true;
}

bool history_transfer(Job *job, Tuning *tuning, GError **error) {
    Neighbourhood near = {.tuning = tuning};
    if (!db_each_best(job->db, &(RecordKey){0}, consider_neighbour, &near, error))
        return false;
    for (int i = 0; i < near.count; i++)
        if (!learn_from(job, tuning, &near.nearest[i], error))
            return false;
    return true;
}
