#include "compiler/plan/records.h"

#include "compiler/free_sizes.h"
#include "compiler/plan/lenders.h"
#include "measure/recheck.h"
#include "measure/toolchain.h"
#include "schedules/operators/operator.h"

#include <string.h>

typedef struct {
    Db *records;
    Plan *plan;
    const char *compiler;
    const Observer *observer;
    GArray *lenders;
    bool lenders_loaded; /* not until a workload has no record of its own */
} Planner;

/* What the records say of one workload. */
typedef struct {
    const Planner *planner;
    Problem problem;
    const char *compiler; /* as its records would name it */
    Choice *choice;
    GPtrArray *notes;
    GPtrArray *elsewhere; /* notes that matter only if no record applies */
    GError *error;
} Lookup;

static void note_staleness(Lookup *lookup, const Trial *best) {
    Choice *choice = lookup->choice;
    g_autofree char *version =
        template_version(choice->schedule.template, &choice->schedule.problem);
    if (g_strcmp0(version, best->template_version) != 0)
        g_ptr_array_add(lookup->notes, g_strdup_printf("stale: the %s has changed since tuning",
                                                       lookup->problem.workload.op->fallible
                                                           ? "kernel or its check"
                                                           : "template"));
    else if (g_strcmp0(lookup->compiler, best->compiler) != 0)
        g_ptr_array_add(lookup->notes, g_strdup_printf("stale: tuned with %s",
                                                       best->compiler ?: "another compiler"));
    choice->stale = lookup->notes->len > 0;
}

static void apply_record(Lookup *lookup, const Trial *best) {
    const Planner *planner = lookup->planner;
    Choice *choice = lookup->choice;
    g_autoptr(GError) reason = NULL;
    if (!schedule_from_record(&lookup->problem, best->template, best->knobs, &choice->schedule,
                              &reason)) {
        g_ptr_array_add(lookup->notes,
                        g_strdup_printf("its record does not apply: %s", reason->message));
        return;
    }
    Recheck verdict;
    if (!recheck_winner(&choice->schedule, best->template_version,
                        g_strcmp0(lookup->compiler, best->compiler) != 0, planner->observer,
                        &verdict, &lookup->error))
        return;
    if (verdict.usable) {
        choice->source = SOURCE_TUNED;
        note_staleness(lookup, best);
    }
    if (verdict.note)
        g_ptr_array_add(lookup->notes, verdict.note);
}

static bool visit_own_record(void *context, const Trial *best) {
    Lookup *lookup = context;
    lookup->choice->default_only =
        best->default_only && !problem_has_one_schedule(&lookup->problem);
    if (lookup->choice->default_only)
        g_ptr_array_add(lookup->notes, g_strdup("only the default was measured; tune for longer"));
    else
        apply_record(lookup, best);
    return true;
}

static bool visit_other_record(void *context, const Trial *best) {
    Lookup *lookup = context;
    const Problem *problem = &lookup->problem;
    if (best->default_only)
        return true;
    if (strcmp(best->key.target, problem->target->name) != 0)
        g_ptr_array_add(lookup->elsewhere,
                        g_strdup_printf("tuned for target %s, not %s", best->key.target,
                                        problem->target->name));
    else if (best->key.threads != problem->threads)
        g_ptr_array_insert(
            lookup->elsewhere, 0,
            g_strdup_printf("tuned for --threads %d, not %d", best->key.threads, problem->threads));
    return true;
}

typedef struct {
    GArray *lenders;
    const Target *target; /* that the records are taken to be of */
} Loading;

static bool visit_lender(void *context, const Trial *best) {
    const Loading *loading = context;
    if (best->default_only)
        return true;
    Lender lender = {g_strdup(best->key.workload),
                     g_strdup(best->template),
                     g_strdup(best->template_version),
                     g_strdup(best->compiler),
                     json_deep_copy(best->knobs),
                     *loading->target,
                     best->key.threads};
    g_array_append_val(loading->lenders, lender);
    return true;
}

static bool load_lenders(Planner *planner, GError **error) {
    const Target *own = planner->plan->target;
    planner->lenders_loaded = true;
    g_autoptr(GArray) targets =
        target_is_generic(own)
            ? db_targets(planner->records, error)
            : g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *own), own, 1);
    for (guint i = 0; targets && i < targets->len; i++) {
        const Target *target = &g_array_index(targets, Target, i);
        if (!db_each_best_on(planner->records, target, NULL, 0, visit_lender,
                             &(Loading){planner->lenders, target}, error))
            return false;
    }
    return targets != NULL;
}

/* A winner that differs only in its machine was checked as it will be built, so it can be trusted
 * where this machine cannot run it. */
static bool check_borrowed(const Lookup *lookup, const Lender *lender, const char *text,
                           Recheck *verdict, GError **error) {
    const Problem *problem = &lookup->problem;
    const Schedule *schedule = &lookup->choice->schedule;
    const Observer *observer = lookup->planner->observer;
    if (strcmp(lender->workload, text) == 0 && lender->threads == problem->threads &&
        isas_are_alike(lender->target.isa, problem->target->isa))
        return recheck_winner(schedule, lender->version,
                              g_strcmp0(lookup->compiler, lender->compiler) != 0, observer, verdict,
                              error);
    return recheck_borrowed(schedule, observer, verdict, error);
}

static bool borrow_nearest(Lookup *lookup, const char *text, GError **error) {
    Choice *choice = lookup->choice;
    const Lender *lender =
        lenders_find(lookup->planner->lenders, &lookup->problem, &choice->schedule);
    Recheck verdict;
    if (!lender)
        return true;
    if (!check_borrowed(lookup, lender, text, &verdict, error))
        return false;
    g_autofree char *note = verdict.note;
    g_autofree char *origin = lender_describe(lender, &lookup->problem);
    choice->source = verdict.usable ? SOURCE_NEAREST : SOURCE_DEFAULT;
    g_ptr_array_add(lookup->notes,
                    verdict.usable ? g_strdup_printf("adapted from %s%s%s", origin,
                                                     note ? ", and " : "", note ?: "")
                                   : g_strconcat("not adapted from ", origin, ": ", note, NULL));
    return true;
}

static bool consult_records(Planner *planner, const char *text, Lookup *lookup, GError **error) {
    if (!db_each_best_on(planner->records, planner->plan->target, text, planner->plan->threads,
                         visit_own_record, lookup, error))
        return false;
    if (lookup->error) {
        g_propagate_error(error, lookup->error);
        return false;
    }
    if (lookup->choice->source == SOURCE_TUNED)
        return true;
    if (!(planner->lenders_loaded || load_lenders(planner, error)) ||
        !borrow_nearest(lookup, text, error))
        return false;
    if (lookup->notes->len > 0)
        return true;
    if (!db_each_best(planner->records, &(RecordKey){.workload = text}, visit_other_record, lookup,
                      error))
        return false;
    if (lookup->elsewhere->len > 0)
        g_ptr_array_add(lookup->notes, g_ptr_array_steal_index(lookup->elsewhere, 0));
    return true;
}

static char *name_compiler(const Planner *planner, const Workload *workload, GError **error) {
    if (target_is_device(planner->plan->target))
        return g_strdup(planner->plan->target->device.driver);
    if (!workload_needs_cxx(workload))
        return g_strdup(planner->compiler);
    g_autoptr(Toolchain) toolchain =
        toolchain_open(planner->plan->target, planner->plan->threads, planner->observer, error);
    return toolchain ? toolchain_compiler_for(toolchain, workload, error) : NULL;
}

static bool choose(Planner *planner, const Workload *workload, GError **error) {
    Plan *plan = planner->plan;
    if (plan_find(plan, workload))
        return true;
    g_autofree char *compiler = name_compiler(planner, workload, error);
    if (!compiler)
        return false;
    Choice choice = {.source = SOURCE_DEFAULT};
    g_autofree char *text = workload_format(workload);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_null_terminated(2, g_free, TRUE);
    g_autoptr(GPtrArray) elsewhere = g_ptr_array_new_with_free_func(g_free);
    Lookup lookup = {
        planner, {*workload, plan->target, plan->threads}, compiler, &choice, notes, elsewhere,
        NULL};
    if (!consult_records(planner, text, &lookup, error))
        return false;
    if (choice.source == SOURCE_DEFAULT)
        choice.schedule = schedule_default(&lookup.problem);
    if (notes->len > 0)
        choice.note = g_strjoinv("; ", (char **)notes->pdata);
    plan_set(plan, choice);
    return true;
}

Plan *plan_from_records(const Program *program, const Target *target, int threads, Db *records,
                        const char *compiler, const Observer *observer, GError **error) {
    g_autoptr(Plan) plan = plan_new(target, threads);
    g_autoptr(GArray) lenders = g_array_new(FALSE, FALSE, sizeof(Lender));
    g_array_set_clear_func(lenders, lender_clear);
    Planner planner = {records, plan, compiler, observer, lenders, false};
    g_autoptr(GPtrArray) layers = program_layers(program, target->isa);
    for (guint layer = 0; layer < layers->len; layer++) {
        const GArray *workloads = layers->pdata[layer];
        if (observer_interrupted(observer))
            return fail_null(error, HONE_INTERRUPTED, "interrupted");
        for (guint i = 0; i < workloads->len; i++)
            if (!choose(&planner, &g_array_index(workloads, Workload, i), error))
                return NULL;
    }
    return g_steal_pointer(&plan);
}
