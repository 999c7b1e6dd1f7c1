/* The end of a job. Layers were timed alone, so their finalists race again inside the model; and
 * the plan that results must then beat the untuned one, end to end. */
#include "compiler/plan/raced.h"
#include "compiler/plan/records.h"
#include "compiler/plan/stored.h"
#include "tuner/job/models.h"
#include "tuner/plan/lineup.h"
#include "tuner/plan/parts.h"

/* A trial that lost by more than this alone will not win in place. */
static const double NEAR_THE_BEST = 1.1;

/* With less than this share of what it wants, the race inside the model is not worth starting. */
static const double LEAST_INNER_SHARE = 0.25;

static void add_runners_up(const Tuning *tuning, Finalists *finalists) {
    for (int i = 0; i < tuning->leader_count && finalists->count < MOST_RUNNERS_UP; i++) {
        const Entry *leader = &tuning->leaders[i];
        if (!entries_equal(leader, &tuning->champion) &&
            leader->cost < NEAR_THE_BEST * tuning_cost(tuning))
            finalists->runners_up[finalists->count++] = schedule_at(
                &tuning->problem, leader->search->template, leader->search->space, &leader->config);
    }
}

static GArray *list_finalists(const Job *job, const Model *model, const Form *form) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Finalists));
    for (guint i = 0; i < form->tasks->len; i++) {
        const Workload *workload = &g_array_index(form->tasks, Task, i).workload;
        const Tuning *tuning = job_find_tuning(job, workload, model->platform);
        double seconds = tuning_best_seconds(tuning);
        Finalists finalists = {.workload = *workload, .seconds = seconds > 0 ? seconds : INFINITY};
        add_runners_up(tuning, &finalists);
        g_array_append_val(all, finalists);
    }
    return all;
}

/* The C compiler, as the job's records name it. */
static const char *compiler_of(const Job *job, const Model *model, const Form *form) {
    for (guint i = 0; i < form->tasks->len; i++) {
        const Workload *workload = &g_array_index(form->tasks, Task, i).workload;
        if (!workload_needs_cxx(workload))
            return job_find_tuning(job, workload, model->platform)->compiler;
    }
    return "";
}

static Plan *plan_of_bests(const Job *job, const Model *model, const Form *form, GError **error) {
    const Platform *platform = model->platform;
    Plan *plan = plan_from_records(form->program, platform->target, platform->threads, job->db,
                                   compiler_of(job, model, form), job->observer, error);
    if (plan)
        json_object_update(plan->decisions, (json_t *)form->decisions);
    return plan;
}

/* Gives a copy of `otherwise` if there is no time, or nothing to choose. */
static Plan *race_inside(const Job *job, const Model *model, const Form *form, const Plan *bests,
                         const Plan *otherwise, double seconds, GError **error) {
    g_autoptr(GArray) finalists = list_finalists(job, model, form);
    g_autoptr(GPtrArray) plans = lineup_plans(form->program, bests, finalists);
    if (plans->len < 2 || !(seconds > LEAST_INNER_SHARE * inner_race_seconds(job, model)))
        return plan_copy(otherwise);
    observer_say(job->observer, HONE_EVENT_PROGRESS, "racing layers inside %s", model->input->name);
    g_autoptr(json_t) list = json_array();
    for (guint i = 0; i < plans->len; i++)
        json_array_append_new(list, plan_to_json(plans->pdata[i], form->program, NULL));
    g_autoptr(json_t) reply = venue_race(&model->venue, list, 2, seconds, error);
    return reply ? lineup_combine(form->program, plans, finalists, reply) : NULL;
}

/* The plans of the last race. */
typedef struct {
    Contender contenders[MAX_CONTESTANTS];
    int count, needed;
    GPtrArray *plans; /* to tell those that are the same */
} Field;

static void field_clear(Field *field) {
    for (int i = 0; i < field->count; i++)
        json_decref(field->contenders[i].plan);
    g_ptr_array_unref(field->plans);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Field, field_clear)

/* Takes the plan. NULL if it is there already. */
static Contender *enter(Field *field, const Form *form, Plan *plan, const Plan *bests) {
    bool known = false;
    for (guint i = 0; i < field->plans->len; i++)
        known |= plans_equal(field->plans->pdata[i], plan);
    g_ptr_array_add(field->plans, plan);
    if (known)
        return NULL;
    const char *kind = form->decisions ? "rounded" : field->count ? "tuned" : "untuned";
    field->contenders[field->count] = (Contender){.plan = plan_to_json(plan, form->program, bests),
                                                  .kind = kind,
                                                  .is_rounded = form->decisions != NULL};
    return &field->contenders[field->count++];
}

/* Other schedules sum in another order, which may round an activation the other way. So the error
 * is measured again, where this machine can run them. */
static bool enter_rounded(const Job *job, const Model *model, double seconds, Field *field,
                          GError **error) {
    const Form *form = &model->rounded;
    g_autoptr(Plan) bests = plan_of_bests(job, model, form, error);
    Plan *plan = bests ? race_inside(job, model, form, bests, bests, seconds, error) : NULL;
    if (!plan)
        return false;
    enter(field, form, plan_untuned(bests), bests)->accuracy = model->rounding->accuracy;
    Contender *tuned = enter(field, form, plan, bests);
    if (tuned)
        tuned->accuracy = model->rounding->accuracy;
    return !tuned || !job->workers->harness ||
           gauge_confirm(model->gauge, tuned->plan, &tuned->accuracy, error);
}

/* What `compile` would ship as things stand. */
static Plan *plan_of_holder(const Job *job, const Form *form, const Plan *bests, GError **error) {
    g_auto(RacedPlan) raced = {0};
    if (!raced_plan_find(form->program, bests->target, bests->threads, job->db, &raced, error))
        return NULL;
    Plan *holder = plan_copy(bests);
    plan_follow(holder, raced.plan);
    return holder;
}

/* The time for a race inside goes to the rounded model, if there is one. */
static bool enter_all(const Job *job, const Model *model, double seconds, Field *field,
                      GError **error) {
    const Form *form = &model->exact;
    bool rounds = model->rounded.program;
    g_autoptr(Plan) bests = plan_of_bests(job, model, form, error);
    g_autoptr(Plan) holder = bests ? plan_of_holder(job, form, bests, error) : NULL;
    Plan *plan =
        holder ? race_inside(job, model, form, bests, holder, rounds ? 0 : seconds, error) : NULL;
    if (!plan)
        return false;
    enter(field, form, plan_untuned(bests), bests);
    enter(field, form, plan, bests);
    bool defends = json_object_size(holder->decisions) || !plans_equal(holder, bests);
    if (defends)
        enter(field, form, plan_copy(holder), bests);
    if (rounds && !enter_rounded(job, model, seconds, field, error))
        return false;
    field->needed = field->count;
    enter(field, form, plan_with_all_threads(plan), bests);
    return true;
}

/* The fastest that is rounded or not, as asked, and within the bound; else -1. */
static int fastest(const Job *job, const Field *field, const json_t *reply, bool rounded) {
    int best = -1;
    double least = INFINITY;
    for (int i = 0; i < reply_count(reply); i++) {
        const Contender *contender = &field->contenders[i];
        double ratio = reply_duel(reply, WHOLE_MODEL, i, 0).ratio;
        if (contender->is_rounded == rounded && ratio < least &&
            (!rounded || contender->accuracy.bound <= job->options->max_error)) {
            best = i;
            least = ratio;
        }
    }
    return best;
}

static bool record_race(const Job *job, Model *model, const Field *field, const json_t *reply,
                        GError **error) {
    const Contender *all = field->contenders;
    int exact = fastest(job, field, reply, false), rounded = fastest(job, field, reply, true);
    for (int i = 1; i < reply_count(reply); i++)
        if (i != exact && !all[i].is_rounded &&
            !record_plan(job, model, &all[i], "lost", reply, i, error))
            return false;
    bool pays = reply_duel(reply, WHOLE_MODEL, rounded, exact).is_faster;
    return record_plan(job, model, &all[exact], "won", reply, exact, error) &&
           (rounded < 0 ||
            record_plan(job, model, &all[rounded], pays ? "won" : "lost", reply, rounded, error));
}

static bool race_model(const Job *job, Model *model, double seconds, GError **error) {
    int64_t end = time_after(g_get_monotonic_time(), seconds);
    double last = last_race_seconds(job, model);
    g_auto(Field) field = {.plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free)};
    if (!enter_all(job, model, fmin(seconds - last, inner_race_seconds(job, model)), &field, error))
        return false;
    observer_say(job->observer, HONE_EVENT_PROGRESS, "timing %s before and after",
                 model->input->name);
    g_autoptr(json_t) plans = json_array();
    for (int i = 0; i < field.count; i++)
        json_array_append(plans, field.contenders[i].plan);
    g_autoptr(json_t) reply = venue_race(&model->venue, plans, field.needed,
                                         job->options->seconds ? -seconds_since(end) : last, error);
    return reply && record_race(job, model, &field, reply, error) &&
           recall_rounded_winner(job, model, error);
}

static double wanted_seconds(const Job *job, guint first) {
    double total = 0;
    for (guint i = first; i < job->models->len; i++)
        total += last_race_seconds(job, job->models->pdata[i]) +
                 inner_race_seconds(job, job->models->pdata[i]);
    return total;
}

/* What is left is shared by what each wants. A pool that is late may still have orders out. */
bool models_race(Job *job, GError **error) {
    bool has_time = models_seconds(job) > 0 &&
                    (job->workers->harness || g_get_monotonic_time() < job->deadline);
    job->models_raced = true;
    for (guint i = 0; i < job->models->len && has_time; i++) {
        Model *model = job->models->pdata[i];
        double all = wanted_seconds(job, i), own = all - wanted_seconds(job, i + 1);
        double left = job->options->seconds ? -seconds_since(job->deadline) : all;
        g_autoptr(GError) cause = NULL;
        if (race_model(job, model, own * fmin(left / all, 1.5), &cause))
            continue;
        if (observer_interrupted(job->observer) || cause->code == HONE_DATABASE) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        observer_say(job->observer, HONE_EVENT_NOTICE, "%s was not timed end to end: %s",
                     model->input->name, cause->message);
    }
    return true;
}
