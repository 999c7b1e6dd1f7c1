#include "compiler/plan/raced.h"

#include "base/spelling.h"
#include "compiler/program_graph.h"

#include <string.h>

enum { DIGEST_DIGITS = 16 };

static bool digest_file(GChecksum *checksum, const char *path, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file)
        return fail(error, HONE_IO, "%s", cause->message);
    g_checksum_update(checksum, (const guchar *)g_mapped_file_get_contents(file),
                      (gssize)g_mapped_file_get_length(file));
    return true;
}

/* The graph counts because the plan names layers by their places in it. */
char *weights_digest(const Program *program, GError **error) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA512);
    g_autofree char *graph = graph_format(program->graph);
    g_checksum_update(checksum, (const guchar *)graph, -1);
    const GPtrArray *files = program_data_files(program);
    if (!digest_file(checksum, row_text(program_source(program), "path"), error))
        return NULL;
    for (guint i = 0; i < files->len; i++)
        if (!digest_file(checksum, files->pdata[i], error))
            return NULL;
    return g_strndup(g_checksum_get_string(checksum), DIGEST_DIGITS);
}

void raced_plan_clear(RacedPlan *raced) {
    g_clear_pointer(&raced->plan, json_decref);
}

static void take(RacedPlan *raced, const PlanRecord *record) {
    raced_plan_clear(raced);
    *raced = (RacedPlan){json_incref(record->plan), record->speedup,
                         record->weights ? record->error : 0};
}

static json_t *precision_of(const PlanRecord *record) {
    return json_object_get(json_object_get(record->plan, "decisions"), "precision");
}

static bool visit_exact(void *raced, const PlanRecord *record) {
    if (record->weights || precision_of(record) || strcmp(record->status, "won") != 0)
        return true;
    take(raced, record);
    return false;
}

bool raced_plan_find(const Program *program, const Target *target, int threads, Db *records,
                     RacedPlan *raced, GError **error) {
    *raced = (RacedPlan){.speedup = 1};
    g_autofree char *model = program_digest(program, target);
    return db_each_plan(records, model, target->name, threads, visit_exact, raced, error);
}

typedef struct {
    const char *weights;
    json_t *seen; /* of `precision`s */
    PlanVisitor *visit;
    void *context;
} Filter;

static bool visit_newest(void *context, const PlanRecord *record) {
    const Filter *filter = context;
    if (g_strcmp0(record->weights, filter->weights) != 0 || !precision_of(record))
        return true;
    g_autofree char *precision = json_dumps(precision_of(record), JSON_SORT_KEYS);
    g_autofree char *key = g_strdup_printf("%s %d %s", record->model, record->threads, precision);
    bool is_superseded = json_object_get(filter->seen, key);
    json_object_set_new(filter->seen, key, json_true());
    return is_superseded || filter->visit(filter->context, record);
}

bool each_rounded_plan(Db *records, const char *model, const char *weights, const Target *target,
                       int threads, PlanVisitor *visit, void *context, GError **error) {
    g_autoptr(json_t) seen = json_object();
    return db_each_plan(records, model, target->name, threads, visit_newest,
                        &(Filter){weights, seen, visit, context}, error);
}

bool plan_is_within(const PlanRecord *record, double max_error) {
    return strcmp(record->status, "lost") != 0 && record->error_bound <= max_error;
}

typedef struct {
    double max_error;
    RacedPlan *raced;
    int count;
    double least_bound;
} Rounded;

static bool visit_rounded(void *context, const PlanRecord *record) {
    Rounded *rounded = context;
    rounded->count++;
    rounded->least_bound = fmin(rounded->least_bound, record->error_bound);
    if (plan_is_within(record, rounded->max_error) && record->speedup > rounded->raced->speedup)
        take(rounded->raced, record);
    return true;
}

static void explain_absence(const Rounded *rounded, const Observer *observer) {
    g_autofree char *least = spelling_error(rounded->least_bound);
    g_autofree char *cause =
        !rounded->count ? g_strdup("no plan that rounds is recorded for this file and target")
        : rounded->least_bound > rounded->max_error
            ? g_strdup_printf("the closest recorded plan needs %s", least)
            : g_strdup("no plan within it was faster");
    observer_say(observer, HONE_EVENT_NOTICE,
                 "--max-error %g rounds nothing, since %s; `hone tune` with --max-error and "
                 "--inputs searches for one",
                 rounded->max_error, cause);
}

/* A plan's error is the same at any sizes and threads, and on any machine with those instructions.
 */
static bool visit_borrowed(Db *records, const char *weights, const Target *target, Rounded *rounded,
                           GError **error) {
    if (!target_is_generic(target))
        return each_rounded_plan(records, NULL, weights, target, 0, visit_rounded, rounded, error);
    g_autoptr(GArray) targets = db_targets(records, error);
    for (guint i = 0; targets && i < targets->len; i++) {
        const Target *other = &g_array_index(targets, Target, i);
        if (other->isa == target->isa &&
            !each_rounded_plan(records, NULL, weights, other, 0, visit_rounded, rounded, error))
            return false;
    }
    return targets != NULL;
}

bool raced_plan_find_rounded(const Program *program, const Target *target, int threads, Db *records,
                             double max_error, const Observer *observer, RacedPlan *raced,
                             GError **error) {
    g_autofree char *model = program_digest(program, target);
    g_autofree char *weights = weights_digest(program, error);
    double exact = raced->speedup;
    Rounded rounded = {max_error, raced, 0, INFINITY};
    if (!weights || !each_rounded_plan(records, model, weights, target, threads, visit_rounded,
                                       &rounded, error))
        return false;
    bool borrows = !rounded.count;
    if (borrows && !visit_borrowed(records, weights, target, &rounded, error))
        return false;
    if (raced->speedup == exact) {
        explain_absence(&rounded, observer);
    } else if (borrows) {
        observer_say(
            observer, HONE_EVENT_NOTICE,
            "the layers' precisions come from a plan for other sizes, threads or machines");
        json_object_del(raced->plan, "kernels");
        json_object_del(json_object_get(raced->plan, "decisions"), "chains");
    }
    return true;
}
