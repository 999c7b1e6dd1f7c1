#include "db/query.h"

#include "db/schema.h"

#include <inttypes.h>
#include <string.h>

char *filter_condition(const json_t *filter) {
    static const char *const CONDITIONS[][2] = {
        {"workloads", "workload IN (SELECT value FROM json_each(:workloads))"},
        {"operator", "substr(workload || ' ', 1, length(:operator) + 1) = :operator || ' '"},
        {"target", "target = :target"},
        {"threads", "threads IN (SELECT value FROM json_each(:threads))"},
        {"source", SOURCE " = :source"},
        {"template", "template = :template"},
        {"job", "job = :job"},
        {"since", "measured_at >= :since"},
        {"until", "measured_at < :until"},
    };
    GString *condition = g_string_new("1");
    for (size_t i = 0; i < G_N_ELEMENTS(CONDITIONS); i++)
        if (json_object_get(filter, CONDITIONS[i][0]))
            g_string_append_printf(condition, " AND %s", CONDITIONS[i][1]);

    /* Spelling out the first half lets SQLite use its index of failures. */
    const char *status = row_text(filter, "status");
    if (status && strcmp(status, "ok") != 0)
        g_string_append(condition, " AND status <> 'ok'");
    if (status && strcmp(status, "failed") != 0)
        g_string_append(condition, " AND status = :status");
    return g_string_free(condition, FALSE);
}

/* Each order puts first what one would look for first. */
static const struct {
    const char *name, *column;
    bool descending, of_best, of_trials;
} ORDERS[] = {
    {"workload", "workload", false, true, true},
    {"seconds", "seconds", false, true, true},
    {"gflops", "gflops", true, true, true},
    {"speedup", "speedup", true, true, true},
    {"date", "measured_at", true, true, true},
    {"trials", "trials", true, true, false},
    {"id", "id", false, false, true},
};

static char *listing_order(const Listing *listing, GError **error) {
    const char *sort = listing->sort ? listing->sort : listing->trials ? "id" : "workload";
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ORDERS); i++) {
        if (!(listing->trials ? ORDERS[i].of_trials : ORDERS[i].of_best))
            continue;
        if (g_ascii_strcasecmp(sort, ORDERS[i].name) == 0 || strcmp(sort, ORDERS[i].column) == 0)
            return g_strdup_printf("%s %s NULLS LAST, %s", ORDERS[i].column,
                                   ORDERS[i].descending != listing->reverse ? "DESC" : "ASC",
                                   listing->trials ? "id" : "workload, target, threads");
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", ORDERS[i].name);
    }
    return fail_null(error, HONE_USAGE, "--sort takes one of %s; not '%s'", names->str, sort);
}

static char *listing_sql(const Listing *listing, GError **error) {
    g_autofree char *order = listing_order(listing, error);
    if (!order)
        return NULL;
    g_autofree char *condition = filter_condition(listing->filter);
    const char *view = listing->trials                           ? "trials"
                       : json_object_get(listing->filter, "job") ? "winners"
                                                                 : "best";
    return g_strdup_printf("SELECT %s.* FROM %s%s WHERE %s ORDER BY %s LIMIT %" PRId64, view, view,
                           listing->trials ? "" : ", (SELECT 'ok' AS status)", condition, order,
                           listing->limit);
}

bool db_list(Db *db, const Listing *listing, RowVisitor *visit, void *context, GError **error) {
    g_autofree char *sql = listing_sql(listing, error);
    return sql && sql_each(db, sql, listing->filter, visit, context, error);
}

json_t *db_list_rows(Db *db, const Listing *listing, GError **error) {
    g_autofree char *sql = listing_sql(listing, error);
    return sql ? sql_rows(db, sql, listing->filter, error) : NULL;
}

#define TASKS "(SELECT id, workload, target, nullif(threads, 0) AS threads, trials FROM task)"

bool db_each_task(Db *db, const json_t *filter, RowVisitor *visit, void *context, GError **error) {
    g_autofree char *condition = filter_condition(filter);
    g_autofree char *sql = g_strdup_printf(
        "SELECT * FROM " TASKS " WHERE %s ORDER BY workload, target, threads", condition);
    return sql_each(db, sql, filter, visit, context, error);
}

/* The winner's own trials rank first, and failures last. */
#define SURPLUS                                                                                    \
    "FROM trial WHERE id IN (SELECT id FROM (SELECT m.id, row_number() OVER (PARTITION BY m.task"  \
    " ORDER BY m.seconds IS NULL, (m.template, m.knobs) IS (w.template, w.knobs) DESC,"            \
    " m.speedup DESC NULLS LAST, m.seconds, m.id) AS place"                                        \
    " FROM trial m LEFT JOIN winner w ON w.task = m.task AND w.reigning"                           \
    " WHERE m.task IN (SELECT id FROM " TASKS " WHERE %s)) WHERE place > %" PRId64 ")"

bool db_prune(Db *db, const json_t *filter, int64_t keep, bool dry_run, int64_t *removed,
              GError **error) {
    g_autofree char *condition = filter_condition(filter);
    g_autofree char *sql = g_strdup_printf(
        "%s " SURPLUS, dry_run ? "SELECT count(*) AS removed" : "DELETE", condition, keep);
    g_autoptr(json_t) counted = sql_row(db, sql, filter, error);
    if (!counted)
        return false;
    *removed = dry_run ? row_integer(counted, "removed") : sqlite3_changes64(db->handle);
    g_autoptr(GError) cause = NULL;
    if (!dry_run && *removed && !sql_script(db, "VACUUM", &cause))
        observer_say(db->observer, HONE_EVENT_NOTICE,
                     "the trials are gone, but the file keeps its size: %s", cause->message);
    return true;
}
