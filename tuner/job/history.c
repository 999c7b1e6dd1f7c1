/* What the records already know. */
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

enum { REMEMBERED_TRIALS = 50000 };

/* A failure that may pass is believed after this many. An abandoned trial costs workers. */
enum { MOST_ATTEMPTS = 8, MOST_ABANDONED = 2 };

typedef struct {
    Tuning *tuning;
    TemplateSearch *search;
    bool champion_is_stale;
} Reading;

bool trial_is_fresh(const Tuning *tuning, const TemplateSearch *search, const Trial *trial) {
    return strcmp(trial->key.target, tuning->problem.target->name) == 0 &&
           g_strcmp0(trial->template_version, search->version) == 0 &&
           g_strcmp0(trial->compiler, tuning->compiler) == 0 &&
           g_strcmp0(trial->flags, tuning->flags) == 0 && trial->cold == tuning->cold;
}

double trial_cost(const Trial *trial) {
    return trial->speedup > 0 ? 1 / trial->speedup : INFINITY;
}

/* Trials come newest first. If a setting's last was a failure that may pass, it is tried again,
 * unless it has had its attempts. */
static void note_attempt(Tuning *tuning, Entry entry, const Trial *trial) {
    Status status = status_from_name(trial->status);
    int attempts = 1 + GPOINTER_TO_INT(g_hash_table_lookup(entry.search->stored, &entry.config));
    g_hash_table_insert(entry.search->stored, g_memdup2(&entry.config, sizeof entry.config),
                        GINT_TO_POINTER(attempts));
    Entry fallback = tuning_default(tuning);
    if (attempts == 1 && failure_is_transient(status, trial->message) &&
        !entries_equal(&entry, &fallback))
        g_array_append_vals(tuning->retries, &(Entry){entry.search, entry.config, NAN}, 1);
    if (attempts < (status == STATUS_ABANDONED ? MOST_ABANDONED : MOST_ATTEMPTS))
        return;
    for (guint i = tuning->retries->len; i-- > 0;)
        if (entries_equal(&g_array_index(tuning->retries, Entry, i), &entry))
            g_array_remove_index(tuning->retries, i);
}

static bool learn_trial(void *context, const Trial *trial) {
    Reading *reading = context;
    Tuning *tuning = reading->tuning;
    Entry entry = {reading->search, .cost = trial_cost(trial)}, fallback = tuning_default(tuning);
    if (!trial_is_fresh(tuning, entry.search, trial) ||
        !config_from_json(entry.search->space, trial->knobs, &entry.config, NULL))
        return true;
    entry.search->trials++;
    bool is_newest = !g_hash_table_contains(entry.search->stored, &entry.config);
    note_attempt(tuning, entry, trial);
    if (!trial->busy && isfinite(entry.cost) && tuning->quiet_seconds == 0 &&
        goal_is_time(tuning_goal(tuning)))
        tuning->quiet_seconds = trial->seconds * trial->speedup;
    if (entries_equal(&entry, &fallback)) {
        tuning->default_recorded |=
            isfinite(entry.cost) || status_from_name(trial->status) == STATUS_OVER_LIMIT;
    } else if (is_newest) {
        tuning_learn(tuning, entry);
        limits_note(tuning, entry, trial->metrics);
        if (trial->busy && isfinite(entry.cost))
            g_array_append_val(tuning->doubts, entry);
    }
    return true;
}

static bool learn_best(void *context, const Trial *best) {
    Reading *reading = context;
    Tuning *tuning = reading->tuning;
    Entry entry = {tuning_find_search(tuning, best->template), .cost = trial_cost(best)};
    reading->champion_is_stale = true;
    if (!entry.search || !config_from_json(entry.search->space, best->knobs, &entry.config, NULL))
        return false;
    tuning->champion = entry;
    reading->champion_is_stale =
        !trial_is_fresh(tuning, entry.search, best) || !isfinite(entry.cost);
    if (reading->champion_is_stale) {
        tuning->champion.cost = 1;
        tuning->urgent = entry.search;
        search_suggest(entry.search->strategy, &entry.config);
        return false;
    }
    tuning->rematch = tuning->champion_is_busy = best->busy;
    tuning->champion_is_quiet = !best->busy;
    tuning->champion_metrics = json_is_object(best->metrics) ? json_incref(best->metrics) : NULL;
    /* A command's default runs in each job anyway, for the output that it expects. */
    if (tuning->default_recorded && !best->busy && !tuning_goal(tuning))
        tuning_time_default(tuning, best->seconds * best->speedup, false);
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
    for (reading.search = tuning->searches;
         reading.search < tuning->searches + tuning->search_count; reading.search++)
        if (!db_each_recent_trial(job->db, &key, template_name(reading.search->template),
                                  REMEMBERED_TRIALS, learn_trial, &reading, error))
            return false;
    if (!visit_best(job, tuning, learn_best, &reading, error))
        return false;
    for (int i = 1; i < tuning->search_count; i++)
        search_suggest(tuning->searches[i].strategy, &tuning->searches[i].space->start);
    if (reading.champion_is_stale)
        observer_say(
            job->observer, HONE_EVENT_NOTICE,
            "%s: its best is stale (the compiler, the template, the target's name or the way "
            "it is timed has changed), and is measured again first",
            tuning->brief);
    doubts_announce(job, tuning);
    /* A job that was stopped may have left trials that never had their race. */
    tuning->unraced = reading.champion_is_stale || tuning->rematch ||
                      tuning_cost(tuning) < 0.97 * tuning->champion.cost;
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
