/* Storing a plan that has raced. */
#include "db/plans.h"
#include "tuner/job/models.h"
#include "tuner/plan/parts.h"

bool record_plan(const Job *job, Model *model, const Contender *contender, const char *status,
                 const json_t *reply, int index, GError **error) {
    Duel duel = reply_duel(reply, WHOLE_MODEL, index, 0);
    Accuracy accuracy = contender->is_rounded ? contender->accuracy : (Accuracy){NAN, NAN, NAN, 0};
    g_autofree char *input = g_utf8_make_valid(model->input->name, -1);
    PlanRecord record = {.model = model->digest,
                         .weights = contender->is_rounded ? model->weights : NULL,
                         .input = input,
                         .target = model->platform->target->name,
                         .threads = model->platform->threads,
                         .job = job->id,
                         .compiler = row_text(reply, "compiler"),
                         .status = status,
                         .kind = contender->kind,
                         .plan = contender->plan,
                         .seconds = duel.seconds * duel.ratio,
                         .speedup = 1 / duel.ratio,
                         .noise = duel.noise,
                         .busy = row_flag(reply, "busy"),
                         .error = accuracy.error,
                         .error_bound = accuracy.bound,
                         .top1 = accuracy.top1,
                         .samples = accuracy.samples};
    if (g_str_equal(status, "won")) {
        model->winner = contender->kind;
        model->untuned_seconds = duel.seconds;
        model->speedup = record.speedup;
        model->accuracy = accuracy;
    }
    return !(model->has_plans || contender->is_rounded) || db_add_plan(job->db, &record, error);
}
