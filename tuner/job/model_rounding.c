/* --max-error: the precisions are chosen first, so that the layers which result can be tuned. */
#include "compiler/plan/raced.h"
#include "tuner/job/models.h"
#include "tuner/plan/parts.h"

/* Of a model's part of --time, or of what it takes without one. */
static const double UNLIMITED_SECONDS = 600, SAMPLES_SHARE = 0.01, SEARCH_SHARE = 0.55,
                    RACE_SHARE = 0.05;

static bool is_within(const Job *job, const Rounding *rounding) {
    return rounding->accuracy.bound <= job->options->max_error;
}

static const Rounding *rounding_at(const Model *model, int contestant) {
    return &g_array_index(model->roundings, Rounding, contestant - 1);
}

static bool record_rounding(const Job *job, Model *model, const json_t *plans, const json_t *reply,
                            int index, GError **error) {
    const Rounding *rounding = rounding_at(model, index);
    Contender contender = {json_array_get(plans, index), "rounded", true, rounding->accuracy};
    const char *status = !reply_duel(reply, WHOLE_MODEL, index, 0).is_faster ? "lost"
                         : is_within(job, rounding)                          ? "won"
                                                                             : "over_limit";
    return !isfinite(rounding->accuracy.bound) ||
           record_plan(job, model, &contender, status, reply, index, error);
}

/* They are recorded at once, the winner last, so that a job which is stopped leaves them. */
static bool race_roundings(const Job *job, Model *model, double seconds, GError **error) {
    g_autoptr(json_t) plans = json_pack("[o]", plan_of_decisions(json_object()));
    int winner = 0;
    for (int i = 1; i <= (int)model->roundings->len; i++) {
        json_array_append_new(plans,
                              plan_of_decisions(json_incref(rounding_at(model, i)->decisions)));
    }
    g_autoptr(json_t) reply =
        venue_race(&model->venue, plans, (int)json_array_size(plans), seconds, error);
    for (int i = 1; i < reply_count(reply); i++)
        if (is_within(job, rounding_at(model, i)) &&
            reply_duel(reply, WHOLE_MODEL, i, winner).is_faster)
            winner = i;
    for (int i = 1; i < reply_count(reply); i++)
        if (i != winner && !record_rounding(job, model, plans, reply, i, error))
            return false;
    model->rounding = winner ? rounding_at(model, winner) : NULL;
    return reply && (!winner || record_rounding(job, model, plans, reply, winner, error));
}

typedef struct {
    double max_error;
    GArray *records; /* of PlanRecord, with a `plan` of their own and no texts */
} Earlier;

static void earlier_clear(void *record) {
    json_decref(((PlanRecord *)record)->plan);
}

static bool keep_earlier(void *context, const PlanRecord *record) {
    const Earlier *earlier = context;
    PlanRecord kept = {.plan = record->plan,
                       .seconds = record->seconds,
                       .speedup = record->speedup,
                       .noise = record->noise,
                       .busy = record->busy};
    if (plan_is_within(record, earlier->max_error) && json_incref(kept.plan))
        g_array_append_val(earlier->records, kept);
    return true;
}

/* `compile` takes the fastest plan of any job, so one that easier samples let through must pass
 * these too. */
static bool confirm_earlier(const Job *job, const Model *model, GError **error) {
    const Platform *platform = model->platform;
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(PlanRecord));
    g_array_set_clear_func(records, earlier_clear);
    if (!each_rounded_plan(job->db, model->digest, model->weights, platform->target,
                           platform->threads, keep_earlier,
                           &(Earlier){job->options->max_error, records}, error))
        return false;
    for (guint i = 0; i < records->len; i++) {
        const PlanRecord *record = &g_array_index(records, PlanRecord, i);
        g_autoptr(json_t) plan =
            plan_of_decisions(json_incref(json_object_get(record->plan, "decisions")));
        Contender again = {record->plan, "rounded", .is_rounded = true};
        if (!gauge_confirm(model->gauge, plan, &again.accuracy, error))
            return false;
        if (again.accuracy.bound > job->options->max_error &&
            !record_contender(job, model, &again, "over_limit", *record, error))
            return false;
    }
    return true;
}

static bool add_tasks(Job *job, Model *model, GError **error) {
    const json_t *decisions = model->rounding->decisions;
    model->rounded_program = program_decide(model->exact.program, decisions, job->observer, error);
    if (!model->rounded_program)
        return false;
    GArray *tasks = program_tasks(model->rounded_program, model->platform->target);
    model->rounded_tasks = tasks;
    for (guint i = 0; i < tasks->len; i++)
        if (!job_add_tuning(job, &g_array_index(tasks, Task, i), model->platform, error))
            return false;
    model->rounded = (Form){model->rounded_program, tasks, decisions};
    return true;
}

static bool round_model(Job *job, Model *model, GError **error) {
    double seconds = (job->options->seconds ?: UNLIMITED_SECONDS) / job->models->len;
    observer_say(job->observer, HONE_EVENT_PROGRESS, "choosing the precisions of %s",
                 model->input->name);
    if (!(model->weights = weights_digest(model->exact.program, error)) ||
        !(model->gauge =
              gauge_new(&model->venue, model->input->samples, SAMPLES_SHARE * seconds, error)) ||
        !confirm_earlier(job, model, error) ||
        !(model->roundings = rounding_search(&model->venue, model->gauge, job->options->max_error,
                                             SEARCH_SHARE * seconds, error)) ||
        (model->roundings->len && !race_roundings(job, model, RACE_SHARE * seconds, error)))
        return false;
    if (!model->rounding)
        observer_say(job->observer, HONE_EVENT_NOTICE,
                     "%s: nothing is rounded, since no precision within --max-error %g is faster "
                     "on %s",
                     model->input->name, job->options->max_error, model->platform->target->name);
    return !model->rounding || add_tasks(job, model, error);
}

bool models_round(Job *job, GError **error) {
    for (guint i = 0; i < job->models->len; i++) {
        Model *model = job->models->pdata[i];
        if (model->input->samples && !round_model(job, model, error))
            return false;
    }
    return true;
}
