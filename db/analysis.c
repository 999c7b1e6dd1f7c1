#include "db/analysis.h"

#include "db/query.h"

/* A winner that does the f32 arithmetic that is counted proves that the machine can go so fast.
 * Formulas and users' kernels may do less, and load may flatter a winner, so those are believed
 * only over a probe that was itself busy. */
json_t *db_peak(Db *db, const json_t *task, GError **error) {
    return sql_row(
        db,
        "SELECT max(gflops, ifnull((SELECT max(w.gflops) FROM winners w"
        " WHERE (w.target, w.threads) = (p.target, p.threads) AND template <> 'winograd'"
        " AND workload NOT GLOB '* dtype=[iu]8*' AND (p.busy OR NOT w.busy"
        " AND template <> 'user' AND operator NOT IN ('nest', 'einsum'))), 0)) AS gflops,"
        " gflops AS probe_gflops, gbytes, busy"
        " FROM peak p WHERE target = :target AND threads = :threads",
        task, error);
}

json_t *db_default_trial(Db *db, const json_t *best, GError **error) {
    return sql_row(
        db,
        "SELECT template, knobs, seconds, gflops, metrics, busy FROM trials WHERE " OF_TASK
        " AND template = :template AND template_version = :template_version"
        " AND chosen_by = 'default' AND status = 'ok' ORDER BY busy, id DESC LIMIT 1",
        best, error);
}

/* Speed-ups resist a drifting machine, so they rank wherever there are any. */
#define SPEED "iif(threads IS NULL, :seconds / seconds, speedup)"

json_t *db_runners_up(Db *db, const json_t *best, int limit, GError **error) {
    g_autoptr(json_t) parameters = json_copy((json_t *)best);
    json_object_set_new(parameters, "limit", json_integer(limit));
    return sql_rows(db,
                    "SELECT template, knobs, avg(seconds) AS seconds,"
                    " flops / avg(seconds) / 1e9 AS gflops, avg(speedup) AS speedup,"
                    " count(*) AS trials, min(busy) AS busy, metrics FROM trials WHERE " OF_TASK
                    " AND status = 'ok'"
                    " AND (template, knobs) IS NOT (:template, :knobs) GROUP BY template, knobs"
                    " ORDER BY avg(" SPEED ") DESC, 3 LIMIT :limit",
                    parameters, error);
}

json_t *db_knob_speeds(Db *db, const json_t *best, GError **error) {
    return sql_rows(db,
                    "SELECT key AS knob, value, count(*) AS trials, avg(speed) AS mean,"
                    " avg(speed * speed) AS square, max(speed) AS top FROM (SELECT knobs, " SPEED
                    " AS speed FROM trials WHERE " OF_TASK " AND template = :template),"
                    " json_each(knobs) WHERE speed > 0 GROUP BY key, value ORDER BY key, value",
                    best, error);
}

#define WITHOUT(text, digit) "replace(" text ", " #digit ", '')"
#define WITHOUT_LOW_DIGITS(text) WITHOUT(WITHOUT(WITHOUT(WITHOUT(WITHOUT(text, 0), 1), 2), 3), 4)
#define WITHOUT_DIGITS(text)                                                                       \
    WITHOUT(WITHOUT(WITHOUT(WITHOUT(WITHOUT(WITHOUT_LOW_DIGITS(text), 5), 6), 7), 8), 9)

/* A cause is a compiler's first error, or else a message's first line, whatever its numbers. */
json_t *db_failures(Db *db, const json_t *filter, int limit, GError **error) {
    g_autofree char *condition = filter_condition(filter);
    g_autofree char *sql = g_strdup_printf(
        "WITH failed AS (SELECT status, workload, substr(message, max(instr(message, 'error: '), "
        "1),"
        " 200) || char(10) AS start FROM trials WHERE status <> 'ok' AND %s),"
        " told AS MATERIALIZED (SELECT status, workload,"
        " substr(start, 1, instr(start, char(10)) - 1) AS line FROM failed)"
        " SELECT status, min(line) AS cause, count(*) AS trials, min(workload) AS example,"
        " count(DISTINCT workload) AS workloads FROM told"
        " GROUP BY status, %s ORDER BY 3 DESC, 1, 2 LIMIT %d",
        condition, WITHOUT_DIGITS("line"), limit);
    return sql_rows(db, sql, filter, error);
}

json_t *db_layers(Db *db, const json_t *filter, GError **error) {
    g_autofree char *condition = filter_condition(filter);
    g_autofree char *sql = g_strdup_printf(
        "WITH chosen AS (SELECT *, rank() OVER (PARTITION BY input, target, threads ORDER BY"
        " (SELECT started FROM job WHERE id = job) DESC) AS age FROM layers WHERE %s)"
        " SELECT c.job, input, workload, target, threads, count, seconds, speedup, metrics, busy"
        " FROM chosen c LEFT JOIN %s USING (workload, target, threads%s) WHERE age = 1"
        " ORDER BY input, target, threads, count * seconds * ifnull(speedup, 1) DESC, workload",
        condition, json_object_get(filter, "job") ? "winners" : "best",
        json_object_get(filter, "job") ? ", job" : "");
    return sql_rows(db, sql, filter, error);
}

enum { CURVE_SAMPLE = 160, FORECAST_SAMPLE = 1600 };

static Curve *curve_new(json_t *task) {
    Curve *curve = g_new(Curve, 1);
    *curve = (Curve){.task = json_incref(task),
                     .records = g_array_new(FALSE, FALSE, sizeof(Point)),
                     .sample = g_array_new(FALSE, FALSE, sizeof(Point)),
                     .stride = 1};
    return curve;
}

static void curve_free(void *pointer) {
    Curve *curve = pointer;
    json_decref(curve->task);
    g_array_unref(curve->records);
    g_array_unref(curve->sample);
    g_free(curve);
}

void survey_clear(Survey *survey) {
    g_clear_pointer(&survey->curves, g_ptr_array_unref);
    g_clear_pointer(&survey->forecasts, curve_free);
}

/* When the sample is full, every other point goes, and half as many are taken from then on. */
static void sample_point(Curve *curve, Point point, guint most) {
    if (curve->trials % curve->stride == 0)
        g_array_append_val(curve->sample, point);
    if (curve->sample->len < most)
        return;
    Point *points = (Point *)curve->sample->data;
    for (guint i = 0; i < most / 2; i++)
        points[i] = points[2 * i + 1];
    g_array_set_size(curve->sample, most / 2);
    curve->stride *= 2;
}

static void survey_trial(Survey *survey, Curve *curve, sqlite3_stmt *scan) {
    double seconds = sqlite3_column_double(scan, 1), speedup = sqlite3_column_double(scan, 2);
    double predicted = sqlite3_column_double(scan, 3);
    curve->busy += sqlite3_column_int(scan, 4);
    survey->trials++;
    curve->trials++;
    if (seconds <= 0) {
        survey->failures++;
        return;
    }
    if (!curve->first_seconds)
        curve->first_seconds = seconds;
    Point point = {(double)curve->trials, speedup > 0 ? speedup : curve->first_seconds / seconds};
    GArray *records = curve->records;
    if (!records->len || point.y > g_array_index(records, Point, records->len - 1).y)
        g_array_append_val(records, point);
    sample_point(curve, point, CURVE_SAMPLE);
    if (predicted > 0 && speedup > 0) {
        survey->forecasts->trials++;
        sample_point(survey->forecasts, (Point){predicted, speedup}, FORECAST_SAMPLE);
    }
}

static bool add_curve(void *curves, json_t *task, G_GNUC_UNUSED GError **error) {
    g_ptr_array_add(curves, curve_new(task));
    return true;
}

/* Steps through the table itself: making a JSON row of each trial would take several times longer.
 */
static bool scan_trials(Db *db, int64_t job, GHashTable *curves, Survey *survey, GError **error) {
    sqlite3_stmt *scan = sql_prepare(db,
                                     "SELECT task, seconds, speedup, predicted, busy FROM trial"
                                     " WHERE ?1 IN (0, job) ORDER BY id",
                                     error);
    if (!scan)
        return false;
    int code = sqlite3_bind_int64(scan, 1, job);
    while (code == SQLITE_OK && (code = sqlite3_step(scan)) == SQLITE_ROW) {
        Curve *curve = g_hash_table_lookup(curves, GSIZE_TO_POINTER(sqlite3_column_int64(scan, 0)));
        if (curve)
            survey_trial(survey, curve, scan);
        code = SQLITE_OK;
    }
    bool ok = code == SQLITE_DONE || sql_fail(db, error);
    sqlite3_finalize(scan);
    return ok;
}

bool db_survey(Db *db, const json_t *filter, Survey *survey, GError **error) {
    *survey = (Survey){.curves = g_ptr_array_new_with_free_func(curve_free),
                       .forecasts = curve_new(NULL)};
    g_autoptr(json_t) tasks = json_copy((json_t *)filter);
    json_object_del(tasks, "job");
    if (!db_each_task(db, tasks, add_curve, survey->curves, error))
        return false;
    g_autoptr(GHashTable) by_task = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < survey->curves->len; i++) {
        Curve *curve = survey->curves->pdata[i];
        g_hash_table_insert(by_task, GSIZE_TO_POINTER(row_integer(curve->task, "id")), curve);
    }
    return scan_trials(db, row_integer(filter, "job"), by_task, survey, error);
}
