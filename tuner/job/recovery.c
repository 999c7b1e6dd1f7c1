/* Answers that nothing awaits: to the orders of a job that was stopped, or second copies. */
#include "measure/pool/message.h"
#include "tuner/job/state.h"

#include <math.h>
#include <string.h>

static Tuning *find_tuning(const Job *job, const Stray *stray) {
    for (guint i = 0; i < job->tunings->len; i++) {
        Tuning *tuning = job->tunings->pdata[i];
        if (strcmp(tuning->text, stray->workload) == 0 &&
            strcmp(tuning->problem.target->name, stray->target) == 0 &&
            tuning->problem.threads == stray->threads && tuning->cold == stray->cold)
            return tuning;
    }
    return NULL;
}

/* False if the template has changed since. */
static bool find_entries(Tuning *tuning, const Stray *stray, Entry *entries) {
    for (int i = 0; i < stray->count; i++) {
        TemplateSearch *search = entries[i].search =
            tuning_find_search(tuning, stray->schedules[i].template);
        if (!search || strcmp(search->version, stray->schedules[i].version) != 0 ||
            !config_from_json(search->space, stray->schedules[i].knobs, &entries[i].config, NULL))
            return false;
    }
    return true;
}

/* How many of the first may be recorded within the job's limit. Those stored already are free. */
static int count_affordable(const Job *job, const Entry *entries, int count) {
    int64_t left = job_trials_left(job);
    for (int i = 0; i < count; i++)
        if (!g_hash_table_contains(entries[i].search->stored, &entries[i].config) && left-- <= 0)
            return i;
    return count;
}

bool recover_trials(Job *job, json_t *json, GError **error) {
    Stray stray;
    g_autofree Batch *batch = g_new0(Batch, 1);
    Entry *entries = batch->entries;
    Tuning *tuning = message_read_stray(json, &stray) ? find_tuning(job, &stray) : NULL;
    if (!tuning || !find_entries(tuning, &stray, entries))
        return true;
    batch->job = job;
    batch->tuning = tuning;
    batch->order.kind = ORDER_TRIALS;
    batch->order.count = stray.count;
    const Report *report = &batch->order.report;
    /* Only the trials of the platform's own compiler can be told from those that are stored. */
    if (!message_read_report(json, &batch->order, NULL) ||
        (*report->compiler && strcmp(report->compiler, tuning->compiler) != 0))
        return true;
    int affordable = count_affordable(job, entries, report->done);
    if (affordable < report->done)
        job->workers->put_back(job->workers);
    batch->order.count = 0;
    batch->order.report.done = affordable;
    for (int i = 0; i < affordable; i++)
        batch_add(batch, entries[i], BECAUSE("recovered"));
    int64_t before = job->trials;
    bool recorded = batch_record(&batch->order, error);
    job->recovered += job->trials - before;
    return recorded;
}
