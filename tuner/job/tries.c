/* The settings of --try, which are measured before any of the search's, even if they were before.
 */
#include "tuner/job/state.h"

#include "schedules/space/setting.h"

#include <string.h>

static const char TEMPLATE_PREFIX[] = "template=";

/* Takes a leading `template=NAME,` off the text. */
static bool suits_template(const TemplateSearch *search, const char **text) {
    if (!g_str_has_prefix(*text, TEMPLATE_PREFIX) ||
        space_find_knob(search->space, "template") >= 0)
        return true;
    const char *name = *text + strlen(TEMPLATE_PREFIX), *own = template_name(search->template);
    size_t length = strcspn(name, ", ");
    *text = name + length;
    return length == strlen(own) && strncmp(name, own, length) == 0;
}

/* Of the causes why a setting fits nowhere, a value or a constraint says more than a knob's name.
 */
static void keep_cause(GError **kept, GError *cause) {
    if (*kept && ((*kept)->code == HONE_USAGE || cause->code != HONE_USAGE)) {
        g_error_free(cause);
        return;
    }
    g_clear_error(kept);
    *kept = cause;
}

static void queue_once(Tuning *tuning, Entry entry) {
    for (guint i = 0; i < tuning->tries->len; i++)
        if (entries_equal(&g_array_index(tuning->tries, Entry, i), &entry))
            return;
    g_array_append_val(tuning->tries, entry);
}

/* To the first of its templates that it fits. */
static bool add_try(Tuning *tuning, const char *text, GError **kept) {
    for (int i = 0; i < tuning->search_count; i++) {
        Entry entry = {&tuning->searches[i], .cost = NAN};
        const char *knobs = text;
        GError *cause = NULL;
        if (!suits_template(entry.search, &knobs))
            continue;
        if (config_from_text(entry.search->space, knobs, &entry.config, &cause)) {
            queue_once(tuning, entry);
            return true;
        }
        keep_cause(kept, cause);
    }
    return false;
}

bool tries_read(Job *job, GError **error) {
    for (const char *const *text = job->options->tries; text && *text; text++) {
        g_autoptr(GError) cause = NULL;
        guint fitted = 0;
        for (guint i = 0; i < job->tunings->len; i++)
            fitted += add_try(job->tunings->pdata[i], *text, &cause);
        if (!fitted)
            return fail(error, HONE_USAGE, "--try %.200s: %s", *text,
                        cause ? cause->message : "no workload has that template");
        if (fitted < job->tunings->len)
            observer_say(job->observer, HONE_EVENT_NOTICE,
                         "--try %.200s fits %u of the %u workloads", *text, fitted,
                         job->tunings->len);
    }
    return true;
}

int64_t tries_least_trials(const Job *job) {
    int64_t tries = 0, defaults = 0;
    for (guint i = 0; i < job->tunings->len; i++) {
        const Tuning *tuning = job->tunings->pdata[i];
        tries += tuning->tries->len;
        defaults += !tuning->default_recorded;
    }
    return tries ? tries + defaults : 0;
}

Batch *tries_order(Job *job, Tuning *tuning, Allowance allowance) {
    Batch *batch = batch_new(job, tuning, ORDER_TRIALS);
    for (; batch->order.count < MIN(allowance.order_size, allowance.trials) && tuning->tries->len;
         g_array_remove_index(tuning->tries, 0))
        batch_add(batch, g_array_index(tuning->tries, Entry, 0), BECAUSE("user"));
    batch->has_tries = true;
    return batch;
}

void tries_note(const Batch *batch, Entry entry, const Measurement *result) {
    const Tuning *tuning = batch->tuning;
    bool ok = measurement_ok(result);
    json_array_append_new(
        batch->job->tried,
        json_pack("{ss ss si ss so ss so so so? ss?}", "workload", tuning->text, "target",
                  tuning->problem.target->name, "threads", tuning->problem.threads, "template",
                  template_name(entry.search->template), "knobs",
                  config_to_json(entry.search->space, &entry.config), "status",
                  status_name(result->status), "seconds",
                  number_or_null(ok ? measurement_seconds(result, 1) : NAN), "speedup",
                  number_or_null(ok ? 1 / entry.cost : NAN), "metrics",
                  measurement_metrics(result, 1), "message", ok ? NULL : result->message));
}
