#include "db/exchange.h"
#include "db/plan_store.h"
#include "db/query.h"

typedef struct {
    const char *columns;
    const char *tables;
    const char *order; /* never by id, so that equal records give equal files */
    bool filtered;
} Section;

#define KEY "workload, target, threads"
#define SCHEDULE KEY ", nullif(source, 'hone') AS source, template, knobs, seconds, speedup"
#define ORIGIN                                                                                     \
    "measured_at, cold, flops, bytes, template_version, compiler, flags, metrics, busy, noise"
#define JOB "(SELECT uuid FROM job WHERE job.id = job) AS job"

/* Compiling reads only the bests of an export, so they say what their trials would. */
#define MARK(view)                                                                                 \
    "(SELECT 1 FROM task t JOIN winner m ON m.task = t.id AND m.reigning WHERE (t.workload, "      \
    "t.target,"                                                                                    \
    " t.threads) = (" view ".workload, " view ".target, " view ".threads) AND " DEFAULT_ONLY ")"

static const Section BEST_SECTIONS[] = {
    {"'best' AS record, " SCHEDULE ", " ORIGIN ", " MARK("best") " AS default_only", "best", KEY,
     true},
    {0},
};

static const Section ALL_SECTIONS[] = {
    {"'target' AS record, description", "target", "name", false},
    {"'peak' AS record, *", "peak", "target, threads", false},
    {"'job' AS record, uuid, status, started_at, ended_at, command, summary", "jobs",
     "started_at, uuid", false},
    {"'layer' AS record, " JOB ", input, " KEY ", count", "layers", "2, input, " KEY, true},
    {"iif(reigning, 'best', 'winner') AS record, " SCHEDULE ", " ORIGIN ", samples, " JOB
     ", iif(reigning, " MARK("winners") ", NULL) AS default_only",
     "winners", KEY ", measured_at, template, knobs", true},
    {0},
};

typedef struct {
    Db *db;
    const json_t *filter;
    const char *plans; /* the condition on those to write */
    RowVisitor *visit;
    void *context;
} Export;

/* What is null or false is left out. */
static bool emit(void *context, json_t *line, GError **error) {
    const Export *export = context;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(line, next, name, value) {
        if (json_is_null(value) || json_is_false(value))
            json_object_del(line, name);
    }
    if (observer_interrupted(export->db->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    return export->visit(export->context, line, error);
}

static bool emit_section(Export *export, const Section *section, GError **error) {
    g_autofree char *condition = filter_condition(section->filtered ? export->filter : NULL);
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM %s WHERE %s ORDER BY %s", section->columns, section->tables,
                        condition, section->order);
    return sql_each(export->db, sql, export->filter, emit, export, error);
}

/* One task at a time, so that no sort is larger than a task. */
static bool emit_trials(void *context, json_t *task, GError **error) {
    Export *export = context;
    return sql_each(export->db,
                    "SELECT 'trial' AS record, " SCHEDULE
                    ", status, predicted, chosen_by, message, " ORIGIN ", samples, " JOB
                    " FROM trials WHERE " OF_TASK " ORDER BY measured_at, template, knobs, seconds",
                    task, emit, export, error);
}

static bool emit_plans(Export *export, bool with_jobs, GError **error) {
    g_autofree char *sql = g_strdup_printf(
        "SELECT 'plan' AS record, input, model, weights, target, threads, kind, status, seconds,"
        " speedup, noise, busy, error, error_bound, top1, sample_count, measured_at, compiler, %s"
        " plan, calibration FROM plans JOIN (SELECT id, digest, calibration FROM plan) USING (id)"
        " WHERE %s ORDER BY model, target, threads, measured_at, digest",
        with_jobs ? JOB "," : "", export->plans);
    return sql_each_whole_plan(export->db, sql, export->filter, emit, export, error);
}

static bool emit_targets_in_use(Export *export, GError **error) {
    g_autofree char *bests = filter_condition(export->filter);
    g_autofree char *sql = g_strdup_printf(
        "SELECT 'target' AS record, description FROM target WHERE name IN (SELECT target FROM best"
        " WHERE %s UNION SELECT target FROM plans WHERE %s) ORDER BY name",
        bests, export->plans);
    return sql_each(export->db, sql, export->filter, emit, export, error);
}

static bool emit_header(Export *export, GError **error) {
    g_autofree char *sql = g_strdup_printf("SELECT id FROM plans WHERE %s LIMIT 1", export->plans);
    g_autoptr(json_t) plan = sql_row(export->db, sql, export->filter, error);
    g_autoptr(json_t) header =
        json_pack("{ss si}", "format", EXPORT_FORMAT, "version",
                  json_object_size(plan) ? EXPORT_VERSION : EXPORT_VERSION_WITHOUT_PLANS);
    return plan && emit(export, header, error);
}

static bool emit_all(Export *export, bool only_best, GError **error) {
    if (!emit_header(export, error) || (only_best && !emit_targets_in_use(export, error)))
        return false;
    for (const Section *at = only_best ? BEST_SECTIONS : ALL_SECTIONS; at->columns; at++)
        if (!emit_section(export, at, error))
            return false;
    return emit_plans(export, !only_best, error) &&
           (only_best || db_each_task(export->db, export->filter, emit_trials, export, error));
}

bool db_export(Db *db, const json_t *filter, bool only_best, RowVisitor *visit, void *context,
               GError **error) {
    g_autofree char *chosen = plan_condition(filter);
    g_autofree char *plans = g_strconcat(chosen, only_best ? " AND reigning" : "", NULL);
    Export export = {db, filter, plans, visit, context};
    return sql_script(db, "BEGIN", error) &&
           sql_end(db, emit_all(&export, only_best, error), error);
}
