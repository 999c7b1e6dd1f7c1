/* Storing a plan that has raced, and keeping track of the one that would ship. */
#include "compiler/plan/raced.h"
#include "tuner/job/models.h"
#include "tuner/plan/parts.h"

#include <float.h>

/* Rounding that changes an output's shape, or makes a NaN, is recorded as the greatest error. */
static double storable(double error) {
    return isinf(error) ? FLT_MAX : error;
}

static Accuracy accuracy_of(const Contender *contender) {
    return contender->is_rounded ? contender->accuracy : (Accuracy){NAN, NAN, NAN, 0};
}

bool record_contender(const Job *job, const Model *model, const Contender *contender,
                      const char *status, PlanRecord record, GError **error) {
    Accuracy accuracy = accuracy_of(contender);
    g_autofree char *input = g_utf8_make_valid(model->input->name, -1);
    record.model = model->digest;
    record.weights = contender->is_rounded ? model->weights : NULL;
    record.input = input;
    record.target = model->platform->target->name;
    record.threads = model->platform->threads;
    record.job = job->id;
    record.status = status;
    record.kind = contender->kind;
    record.plan = contender->plan;
    record.error = storable(accuracy.error);
    record.error_bound = storable(accuracy.bound);
    record.top1 = accuracy.top1;
    record.samples = accuracy.samples;
    return db_add_plan(job->db, &record, error);
}

bool record_plan(const Job *job, Model *model, const Contender *contender, const char *status,
                 const json_t *reply, int index, GError **error) {
    Duel duel = reply_duel(reply, WHOLE_MODEL, index, 0);
    PlanRecord times = {.compiler = row_text(reply, "compiler"),
                        .seconds = duel.seconds * duel.ratio,
                        .speedup = 1 / duel.ratio,
                        .noise = duel.noise,
                        .busy = row_flag(reply, "busy")};
    if (g_str_equal(status, "won")) {
        model->winner = contender->kind;
        model->untuned_seconds = duel.seconds;
        model->speedup = times.speedup;
        model->accuracy = accuracy_of(contender);
    }
    return !(model->has_plans || contender->is_rounded) ||
           record_contender(job, model, contender, status, times, error);
}

typedef struct {
    Model *model;
    double max_error;
} Recall;

static bool take_if_faster(void *context, const PlanRecord *record) {
    const Recall *recall = context;
    Model *model = recall->model;
    if (plan_is_within(record, recall->max_error) && record->speedup > model->speedup) {
        model->winner = "rounded";
        model->speedup = record->speedup;
        model->accuracy =
            (Accuracy){record->error, record->error_bound, record->top1, record->samples};
    }
    return true;
}

bool recall_rounded_winner(const Job *job, Model *model, GError **error) {
    const Platform *platform = model->platform;
    return !model->weights || each_rounded_plan(job->db, model->digest, model->weights,
                                                platform->target, platform->threads, take_if_faster,
                                                &(Recall){model, job->options->max_error}, error);
}
