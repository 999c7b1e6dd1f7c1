/* Exports, databases and other tuners' files all become lines of an export, and take one way in. */
#include "db/check.h"
#include "db/check_plan.h"
#include "db/exchange.h"
#include "db/file_kind.h"
#include "db/lines.h"
#include "db/plan_store.h"
#include "db/store.h"
#include "db/tvm_log.h"

#include <inttypes.h>
#include <string.h>

enum { LINES_BETWEEN_REPORTS = 20000 };

typedef struct {
    Db *db;
    Checker *checker;
    bool only_best;
    const Ranking *ranking;
    ImportCounts *counts;
    int64_t lines; /* of the present file */
} Import;

static bool import_target(Import *import, json_t *line, GError **error) {
    Target target;
    if (!target_from_json(json_object_get(line, "description"), &target, error))
        return false;
    g_autoptr(json_t) row =
        json_pack("{ss? so}", "name", row_text(json_object_get(line, "description"), "name"),
                  "description", target_to_json(&target));
    return sql_run(import->db, "INSERT OR IGNORE INTO target VALUES (:name, :description)", row,
                   error);
}

static bool import_peak(Import *import, json_t *line, GError **error) {
    return sql_run(import->db,
                   "INSERT INTO peak VALUES (:target, :threads, :gflops, :gbytes, ifnull(:busy, 0))"
                   " ON CONFLICT DO UPDATE SET gflops = :gflops, gbytes = :gbytes, busy = 0"
                   " WHERE busy AND NOT excluded.busy",
                   line, error);
}

/* A job that was first imported while it ran takes its ending from a later export. */
static bool import_job(Import *import, json_t *line, GError **error) {
    if (!sql_run(import->db,
                 "INSERT OR IGNORE INTO job (uuid, status, command, summary, started, ended)"
                 " VALUES (:uuid, :status, :command, :summary, :started, :ended)",
                 line, error))
        return false;
    import->counts->jobs += sqlite3_changes(import->db->handle);
    return sql_run(import->db,
                   "UPDATE job SET status = :status, summary = :summary, ended = :ended"
                   " WHERE uuid = :uuid AND ended IS NULL AND :ended IS NOT NULL",
                   line, error);
}

/* Turns the job's uuid into its id here, or into null if its line was left out. */
static bool resolve_job(Import *import, json_t *line, GError **error) {
    g_autoptr(json_t) job =
        sql_row(import->db, "SELECT id FROM job WHERE uuid = :job", line, error);
    json_t *id = json_object_get(job, "id");
    json_object_set(line, "job", id ? id : json_null());
    return job;
}

static bool import_layer(Import *import, json_t *line, GError **error) {
    return check_key(import->checker, line, error) && resolve_job(import, line, error) &&
           store_task(import->db, line, error) &&
           sql_run(import->db,
                   "INSERT OR IGNORE INTO job_task VALUES (:job, :input, :task, :count)", line,
                   error);
}

typedef bool Store(Db *db, json_t *measurement, GError **error);

static bool import_measurement(Import *import, Store *store, json_t *line, bool *added,
                               GError **error) {
    bool stale;
    if (!check_key(import->checker, line, error) ||
        !check_measurement(import->checker, line, &stale, error) ||
        !resolve_job(import, line, error) || !store(import->db, line, error))
        return false;
    *added = sqlite3_changes(import->db->handle) > 0;
    import->counts->stale += stale && *added;
    return true;
}

static bool import_trial(Import *import, json_t *line, GError **error) {
    bool added;
    if (!import_measurement(import, store_trial, line, &added, error))
        return false;
    import->counts->trials += added;
    import->counts->known += !added;
    return true;
}

static bool import_winner(Import *import, json_t *line, GError **error) {
    bool added;
    return import_measurement(import, store_winner, line, &added, error);
}

/* Speed-ups compare when both are over the same default built in the same way, and a quiet
 * race then beats a busy one; otherwise the later race says more. */
static bool displaces(const json_t *line, const json_t *best) {
    if (!json_object_size(best))
        return true;
    if (row_integer(line, "default_only"))
        return false;
    if (!row_integer(line, "threads"))
        return foreign_cost(row_text(line, "workload"), line) <
               foreign_cost(row_text(line, "workload"), best);
    bool comparable =
        g_strcmp0(row_text(line, "compiler"), row_text(best, "compiler")) == 0 &&
        (g_strcmp0(row_text(line, "template"), row_text(best, "template")) != 0 ||
         g_strcmp0(row_text(line, "template_version"), row_text(best, "template_version")) == 0);
    bool busy = json_is_true(json_object_get(line, "busy"));
    if (comparable && busy != json_is_true(json_object_get(best, "busy")))
        return !busy;
    double lead = row_number(line, "speedup") - row_number(best, "speedup");
    if (comparable && fabs(lead) > 0)
        return lead > 0;
    return row_integer(line, "instant") > row_integer(best, "instant");
}

static json_t *reigning_winner(Import *import, const json_t *line, GError **error) {
    return sql_row(import->db,
                   "SELECT seconds, speedup, metrics, busy, instant, template,"
                   " nullif(compiler, '') AS compiler,"
                   " nullif(template_version, '') AS template_version"
                   " FROM winner JOIN build ON build.id = build WHERE task = :task AND reigning",
                   line, error);
}

/* A best marked `default_only` stands for its one trial, where that will not follow by itself as it
 * does after the jobs of a whole export. */
static bool import_lone_trial(Import *import, json_t *line, bool in_whole_export, GError **error) {
    if (!row_integer(line, "default_only") || (in_whole_export && !import->only_best))
        return true;
    json_object_set_new(line, "status", json_string("ok"));
    return store_trial(import->db, line, error);
}

/* A winner that is known here already has been beaten here, or reigns. */
static bool import_best(Import *import, json_t *line, GError **error) {
    bool added, has_job = row_text(line, "job");
    if (!import_measurement(import, store_winner, line, &added, error) ||
        (added && !import_lone_trial(import, line, has_job, error)))
        return false;
    g_autoptr(json_t) best = reigning_winner(import, line, error);
    if (!best)
        return false;
    import->counts->known += !added;
    if ((!added && json_object_size(best)) || !displaces(line, best))
        return true;
    import->counts->bests++;
    return store_crown(import->db, line, error);
}

/* A plan that came first without its job, among the bests, joins the job when that comes. */
static bool import_plan(Import *import, json_t *line, GError **error) {
    if (!check_plan(import->checker, line, error) || !resolve_job(import, line, error) ||
        !store_plan(import->db, line, error))
        return false;
    bool added = sqlite3_changes(import->db->handle) > 0;
    import->counts->plans += added;
    import->counts->known += !added;
    return added || sql_run(import->db,
                            "UPDATE plan SET job = :job WHERE job IS NULL AND :job IS NOT NULL"
                            " AND (model, target, threads, instant, digest)"
                            " = (:model, :target, :threads, :instant, :digest)",
                            line, error);
}

#define KEY "workload", "target"
#define MEASUREMENT KEY, "template", "knobs", "measured_at"

static const struct {
    const char *name;
    bool (*import)(Import *import, json_t *line, GError **error);
    bool compiles; /* needed for compiling */
    const char *required[9];
} RECORDS[] = {
    {"trial", import_trial, false, {MEASUREMENT, "status"}},
    {"best", import_best, true, {MEASUREMENT, "seconds"}},
    {"winner", import_winner, false, {MEASUREMENT, "seconds"}},
    {"plan",
     import_plan,
     true,
     {"model", "input", "target", "threads", "kind", "status", "plan", "measured_at"}},
    {"target", import_target, true, {"description"}},
    {"peak", import_peak, false, {"target", "threads"}},
    {"job", import_job, false, {"uuid", "status", "started_at"}},
    {"layer", import_layer, false, {KEY, "job", "input", "count"}},
};

static bool import_record(Import *import, json_t *line, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(RECORDS); i++)
        if (g_strcmp0(RECORDS[i].name, row_text(line, "record")) == 0)
            return (import->only_best && !RECORDS[i].compiles) ||
                   (check_members(line, RECORDS[i].required, error) &&
                    RECORDS[i].import(import, line, error));
    return fail(
        error, HONE_INPUT,
        "not a line of `hone export` or of an AutoTVM log: \"record\" is missing or unknown");
}

/* Other tuners hold no races, so their best is their best trial. */
static bool import_foreign_trial(Import *import, json_t *trial, GError **error) {
    if (!import_record(import, trial, error))
        return false;
    if (!json_object_get(trial, "seconds"))
        return true;
    g_autoptr(json_t) best = reigning_winner(import, trial, error);
    if (!best || !displaces(trial, best))
        return best;
    import->counts->bests += !json_object_size(best);
    return sql_run(import->db, "DELETE FROM winner WHERE task = :task", trial, error) &&
           store_winner(import->db, trial, error) && store_crown(import->db, trial, error);
}

static bool import_tvm_entry(Import *import, const json_t *entry, GError **error) {
    if (import->only_best)
        return fail(
            error, HONE_INPUT,
            "TVM's schedules cannot be compiled; tune the log's workloads with `hone tune`");
    g_autoptr(json_t) trial = tvm_log_trial(entry, error);
    return trial && import_foreign_trial(import, trial, error);
}

static bool check_header(const json_t *line, GError **error) {
    if (g_strcmp0(row_text(line, "format"), EXPORT_FORMAT) != 0 || row_integer(line, "version") < 1)
        return fail(error, HONE_INPUT, "this is not the heading that `hone export` writes");
    if (row_integer(line, "version") > EXPORT_VERSION)
        return fail(error, HONE_UNSUPPORTED,
                    "written by a newer hone (format %lld; this one reads up to %d); "
                    "upgrade hone",
                    row_integer(line, "version"), EXPORT_VERSION);
    return true;
}

static bool count_record(Import *import, GError **error) {
    if (observer_interrupted(import->db->observer))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    if (++import->lines % LINES_BETWEEN_REPORTS == 0)
        observer_say(import->db->observer, HONE_EVENT_PROGRESS, "read %" PRId64 " records",
                     import->lines);
    return true;
}

static bool import_cache_entry(void *context, const CacheEntry *entry, GError **error) {
    Import *import = context;
    if (import->only_best)
        return fail(error, HONE_INPUT, "Kernel Tuner's results cannot be compiled");
    g_autoptr(json_t) trial = kernel_tuner_trial(entry, error);
    return trial && count_record(import, error) && import_foreign_trial(import, trial, error);
}

static bool import_line(void *context, json_t *line, GError **error) {
    Import *import = context;
    if (!count_record(import, error))
        return false;
    if (json_object_get(line, "format"))
        return check_header(line, error);
    return tvm_log_is_entry(line) ? import_tvm_entry(import, line, error)
                                  : import_record(import, line, error);
}

static bool import_database(Import *import, const char *path, GError **error) {
    g_autoptr(Db) source = db_open(path, DB_READ, error);
    if (!source)
        return false;
    return db_export(source, NULL, import->only_best, import_line, import, error) ||
           fail_within(error, "%s, line %" PRId64 " of its export: ", path, import->lines);
}

/* Asks SQLite, since closing a descriptor of our own would drop its locks on the file. */
static bool is_database(const char *path) {
    if (strcmp(path, "-") == 0 || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    sqlite3 *handle;
    sqlite3_file *file = NULL;
    char start[16] = "";
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (sqlite3_open_v2(absolute, &handle, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK &&
        sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK)
        file->pMethods->xRead(file, start, sizeof start, 0);
    sqlite3_close(handle);
    return memcmp(start, "SQLite format 3", sizeof start) == 0;
}

static bool import_file(Import *import, const char *path, GError **error) {
    import->lines = 0;
    if (is_database(path))
        return import_database(import, path, error);
    /* Only the path tells a folder's kind, and only the stream a pipe's. */
    FileKind kind;
    g_autoptr(Stream) stream = file_kind(path, &kind, error) ? stream_open(path, error) : NULL;
    if (!stream || !stream_kind(stream, &kind, error))
        return false;
    if (kind == FILE_KERNEL_TUNER)
        return kernel_tuner_read(stream, import->ranking, import_cache_entry, import, error);
    return lines_each(stream, import_line, import, error) &&
           (import->lines || fail(error, HONE_INPUT, "%s holds no records", path));
}

static bool import_files(Import *import, const char *const *paths, GError **error) {
    g_autoptr(Checker) checker = checker_new(import->db);
    import->checker = checker;
    *import->counts = (ImportCounts){0};
    bool ok = sql_begin(import->db, error);
    for (; ok && *paths; paths++)
        ok = import_file(import, *paths, error);
    return sql_end(import->db, ok, error);
}

bool db_import(Db *db, const char *const *paths, const Ranking *ranking, ImportCounts *counts,
               GError **error) {
    return import_files(&(Import){db, .ranking = ranking, .counts = counts}, paths, error);
}

Db *db_open_exports(const char *const *paths, GError **error) {
    g_autoptr(Db) db = db_open_temporary(paths[0], error);
    ImportCounts counts;
    Import import = {db, .only_best = true, .counts = &counts};
    return db && import_files(&import, paths, error) ? g_steal_pointer(&db) : NULL;
}
