/* Plans, as the tuner writes them and as it and the compiler read them back. */
#include "db/plans.h"

#include "db/plan_store.h"
#include "db/store.h"

static json_t *record_to_json(const PlanRecord *record) {
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"model", text_or_null(record->model)},
        {"weights", text_or_null(record->weights)},
        {"input", text_or_null(record->input)},
        {"target", text_or_null(record->target)},
        {"threads", json_integer(record->threads)},
        {"job", record->job ? json_integer(record->job) : json_null()},
        {"compiler", text_or_null(record->compiler)},
        {"status", text_or_null(record->status)},
        {"kind", text_or_null(record->kind)},
        {"plan", record->plan ? json_incref(record->plan) : json_object()},
        {"seconds", store_number(record->seconds)},
        {"speedup", store_number(record->speedup)},
        {"noise", store_number(record->noise)},
        {"busy", json_boolean(record->busy)},
        {"error", store_number(record->error)},
        {"error_bound", store_number(record->error_bound)},
        {"top1", store_number(record->top1)},
        {"sample_count", record->samples ? json_integer(record->samples) : json_null()},
        {"instant", json_integer(g_get_real_time())},
    };
    json_t *row = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(row, members[i].name, members[i].value);
    return row;
}

/* The newest plan ships, so a new one comes last even if a clock has been wrong. */
static bool store_as_newest(Db *db, json_t *row, GError **error) {
    g_autoptr(json_t) next = sql_row(db,
                                     "SELECT max(:instant, ifnull(max(instant) + 1, 0)) AS instant"
                                     " FROM plan WHERE (model, target, threads)"
                                     " = (:model, :target, :threads)",
                                     row, error);
    return next && json_object_update(row, next) == 0 && store_plan(db, row, error);
}

bool db_add_plan(Db *db, const PlanRecord *record, GError **error) {
    g_autoptr(json_t) row = record_to_json(record);
    return sql_begin(db, error) && sql_end(db, store_as_newest(db, row, error), error);
}

typedef struct {
    PlanVisitor *visit;
    void *context;
} Visit;

static bool visit_row(void *context, json_t *row, G_GNUC_UNUSED GError **error) {
    const Visit *visit = context;
    PlanRecord record = {
        .model = row_text(row, "model"),
        .weights = row_text(row, "weights"),
        .input = row_text(row, "input"),
        .target = row_text(row, "target"),
        .threads = (int)row_integer(row, "threads"),
        .job = row_integer(row, "job"),
        .compiler = row_text(row, "compiler"),
        .status = row_text(row, "status"),
        .kind = row_text(row, "kind"),
        .plan = json_object_get(row, "plan"),
        .seconds = row_number(row, "seconds"),
        .speedup = row_number(row, "speedup"),
        .noise = row_number(row, "noise"),
        .busy = row_flag(row, "busy"),
        .error = row_number(row, "error"),
        .error_bound = row_number(row, "error_bound"),
        .top1 = row_number(row, "top1"),
        .samples = (int)row_integer(row, "sample_count"),
    };
    return visit->visit(visit->context, &record);
}

bool db_each_plan(Db *db, const char *model, const char *target, int threads, PlanVisitor *visit,
                  void *context, GError **error) {
    g_autoptr(json_t) key = json_pack("{so so si}", "model", text_or_null(model), "target",
                                      text_or_null(target), "threads", threads);
    /* With a whole key, the index has the rows in order. */
    g_autofree char *sql = g_strconcat(
        "SELECT model, weights, input, target, threads, job, compiler, status, kind, seconds,"
        " speedup, noise, busy, error, error_bound, top1, sample_count, calibration,"
        " outline AS plan FROM plan WHERE 1",
        model ? " AND model = :model" : "", target ? " AND target = :target" : "",
        threads ? " AND threads = :threads" : "", " ORDER BY instant DESC, digest DESC", NULL);
    return sql_each_whole_plan(db, sql, key, visit_row, &(Visit){visit, context}, error);
}
