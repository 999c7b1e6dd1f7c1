/* Deleting the records that nothing needs. */
#include "db/query.h"

#include <inttypes.h>

#define IS_WINNERS "(m.template, m.knobs) IS (w.template, w.knobs)"

/* What DEFAULT_ONLY reads where the default won: its latest rival, or with none its own trials. */
#define IS_EVIDENCE                                                                                \
    "w.speedup IS 1 AND iif(" IS_WINNERS ", min(" IS_WINNERS ") OVER (PARTITION BY m.task),"       \
    " row_number() OVER (PARTITION BY m.task, " IS_WINNERS                                         \
    " ORDER BY m.template DESC, m.instant DESC) = 1)"

/* The winner's own trials rank first, and failures last. */
#define SURPLUS_TRIALS                                                                             \
    "FROM trial WHERE id IN (SELECT id FROM (SELECT m.id, " IS_EVIDENCE " AS is_evidence,"         \
    " row_number() OVER (PARTITION BY m.task ORDER BY m.seconds IS NULL, " IS_WINNERS " DESC,"     \
    " m.speedup DESC NULLS LAST, m.seconds, m.id) AS place"                                        \
    " FROM trial m LEFT JOIN winner w ON w.task = m.task AND w.reigning"                           \
    " WHERE m.task IN (SELECT id FROM " TASKS " WHERE %s))"                                        \
    " WHERE place > %" PRId64 " AND NOT is_evidence)"

#define SURPLUS_PLANS                                                                              \
    "FROM plan WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER"                          \
    " (PARTITION BY model, target, threads ORDER BY measured_at DESC, id DESC) AS place"           \
    " FROM plans WHERE %s AND NOT reigning) WHERE place > %" PRId64 ")"

/* `rows` is a statement from its FROM on. */
static bool remove_rows(Db *db, const char *rows, const json_t *filter, bool dry_run,
                        int64_t *removed, GError **error) {
    g_autofree char *sql =
        g_strconcat(dry_run ? "SELECT count(*) AS removed " : "DELETE ", rows, NULL);
    g_autoptr(json_t) counted = sql_row(db, sql, filter, error);
    *removed = dry_run ? row_integer(counted, "removed") : sqlite3_changes64(db->handle);
    return counted;
}

static bool remove_surplus(Db *db, const json_t *filter, int64_t keep, bool dry_run,
                           Pruned *removed, GError **error) {
    g_autofree char *of_trials = filter_condition(filter);
    g_autofree char *of_plans = plan_condition(filter);
    g_autofree char *trials = g_strdup_printf(SURPLUS_TRIALS, of_trials, keep);
    g_autofree char *plans = g_strdup_printf(SURPLUS_PLANS, of_plans, keep);
    return remove_rows(db, trials, filter, dry_run, &removed->trials, error) &&
           remove_rows(db, plans, filter, dry_run, &removed->plans, error) &&
           (dry_run || sql_script(db,
                                  "DELETE FROM calibration WHERE digest NOT IN"
                                  " (SELECT calibration FROM plan WHERE calibration IS NOT NULL)",
                                  error));
}

bool db_prune(Db *db, const json_t *filter, int64_t keep, bool dry_run, Pruned *removed,
              GError **error) {
    if (dry_run)
        return remove_surplus(db, filter, keep, true, removed, error);
    if (!sql_begin(db, error) ||
        !sql_end(db, remove_surplus(db, filter, keep, false, removed, error), error))
        return false;
    g_autoptr(GError) cause = NULL;
    if ((removed->trials || removed->plans) && !sql_script(db, "VACUUM", &cause))
        observer_say(db->observer, HONE_EVENT_NOTICE,
                     "the trials are gone, but the file keeps its size: %s", cause->message);
    return true;
}
