#include "db/query.h"

#include "db/schema.h"

#include <inttypes.h>
#include <string.h>

enum { BESTS = 1 << LIST_BESTS, TRIALS = 1 << LIST_TRIALS, PLANS = 1 << LIST_PLANS };

static GString *conditions_of(const json_t *filter, unsigned kind) {
    static const struct {
        const char *member, *sql;
        unsigned kinds;
    } CONDITIONS[] = {
        {"workloads", "workload IN (SELECT value FROM json_each(:workloads))", TRIALS},
        {"models", "model IN (SELECT value FROM json_each(:models))", PLANS},
        {"operator", "substr(workload || ' ', 1, length(:operator) + 1) = :operator || ' '",
         TRIALS},
        {"operator", "0", PLANS},
        {"target", "target = :target", TRIALS | PLANS},
        {"threads", "threads IN (SELECT value FROM json_each(:threads))", TRIALS | PLANS},
        {"source", SOURCE " = :source", TRIALS},
        {"source", ":source = 'hone'", PLANS},
        {"template", "template = :template", TRIALS},
        {"kind", "kind = :kind", PLANS},
        {"status", "status = :status", PLANS},
        {"best", "reigning", PLANS},
        {"job", "job = :job", TRIALS | PLANS},
        {"since", "measured_at >= :since", TRIALS | PLANS},
        {"until", "measured_at < :until", TRIALS | PLANS},
    };
    GString *condition = g_string_new("1");
    for (size_t i = 0; i < G_N_ELEMENTS(CONDITIONS); i++)
        if (CONDITIONS[i].kinds & kind && json_object_get(filter, CONDITIONS[i].member))
            g_string_append_printf(condition, " AND %s", CONDITIONS[i].sql);
    return condition;
}

char *filter_condition(const json_t *filter) {
    GString *condition = conditions_of(filter, TRIALS);

    /* Spelling out the first half lets SQLite use its index of failures. */
    const char *status = row_text(filter, "status");
    if (status && strcmp(status, "ok") != 0)
        g_string_append(condition, " AND status <> 'ok'");
    if (status && strcmp(status, "failed") != 0)
        g_string_append(condition, " AND status = :status");
    return g_string_free(condition, FALSE);
}

char *plan_condition(const json_t *filter) {
    return g_string_free(conditions_of(filter, PLANS), FALSE);
}

/* Each order puts first what one would look for first. */
static const struct {
    const char *name, *column;
    bool descending;
    unsigned kinds;
} ORDERS[] = {
    {"workload", "workload", false, BESTS | TRIALS},
    {"input", "input", false, PLANS},
    {"seconds", "seconds", false, BESTS | TRIALS | PLANS},
    {"gflops", "gflops", true, BESTS | TRIALS},
    {"speedup", "speedup", true, BESTS | TRIALS | PLANS},
    {"error", "error", false, PLANS},
    {"date", "measured_at", true, BESTS | TRIALS | PLANS},
    {"trials", "trials", true, BESTS},
    {"id", "id", false, TRIALS | PLANS},
};

static const struct {
    const char *view, *usual_sort, *ties;
} LISTINGS[] = {
    [LIST_BESTS] = {"best", "workload", "workload, target, threads"},
    [LIST_TRIALS] = {"trials", "id", "id"},
    [LIST_PLANS] = {"plans", "input", "model, target, threads, measured_at, id"},
};

static char *listing_order(const Listing *listing, GError **error) {
    const char *sort = listing->sort ?: LISTINGS[listing->kind].usual_sort;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ORDERS); i++) {
        if (!(ORDERS[i].kinds & 1U << listing->kind))
            continue;
        if (g_ascii_strcasecmp(sort, ORDERS[i].name) == 0 || strcmp(sort, ORDERS[i].column) == 0)
            return g_strdup_printf("%s %s NULLS LAST, %s", ORDERS[i].column,
                                   ORDERS[i].descending != listing->reverse ? "DESC" : "ASC",
                                   LISTINGS[listing->kind].ties);
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", ORDERS[i].name);
    }
    return fail_null(error, HONE_USAGE, "--sort takes one of %s; not '%s'", names->str, sort);
}

static char *listing_sql(const Listing *listing, GError **error) {
    g_autofree char *order = listing_order(listing, error);
    if (!order)
        return NULL;
    g_autofree char *condition = listing->kind == LIST_PLANS ? plan_condition(listing->filter)
                                                             : filter_condition(listing->filter);
    bool bests = listing->kind == LIST_BESTS;
    const char *view =
        bests && json_object_get(listing->filter, "job") ? "winners" : LISTINGS[listing->kind].view;
    return g_strdup_printf("SELECT %s.* FROM %s%s WHERE %s ORDER BY %s LIMIT %" PRId64, view, view,
                           bests ? ", (SELECT 'ok' AS status)" : "", condition, order,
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

bool db_each_task(Db *db, const json_t *filter, RowVisitor *visit, void *context, GError **error) {
    g_autofree char *condition = filter_condition(filter);
    g_autofree char *sql = g_strdup_printf(
        "SELECT * FROM " TASKS " WHERE %s ORDER BY workload, target, threads", condition);
    return sql_each(db, sql, filter, visit, context, error);
}
