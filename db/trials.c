/* Trials and winners, as the tuner writes them and as it and the compiler read them back. */
#include "db/query.h"
#include "db/store.h"

#include <string.h>

static json_t *key_to_json(const RecordKey *key) {
    return json_pack("{so so si}", "workload", text_or_null(key->workload), "target",
                     text_or_null(key->target), "threads", key->threads);
}

static json_t *samples_to_json(const Trial *trial) {
    json_t *samples = trial->sample_count ? json_array() : json_null();
    for (int i = 0; i < trial->sample_count; i++)
        json_array_append_new(samples, store_number(trial->samples[i]));
    return samples;
}

static json_t *trial_to_json(const Trial *trial) {
    json_t *row = key_to_json(&trial->key);
    bool ok = !trial->status || strcmp(trial->status, "ok") == 0;
    const struct {
        const char *name;
        json_t *value;
    } members[] = {
        {"flops", number_or_null(trial->flops)},
        {"bytes", number_or_null(trial->bytes)},
        {"template", text_or_null(trial->template)},
        {"template_version", text_or_null(trial->template_version)},
        {"knobs", trial->knobs ? json_incref(trial->knobs) : json_object()},
        {"compiler", text_or_null(trial->compiler)},
        {"flags", text_or_null(trial->flags)},
        {"job", trial->job ? json_integer(trial->job) : json_null()},
        {"cold", json_boolean(trial->cold)},
        {"status", text_or_null(ok ? "ok" : trial->status)},
        {"message", text_or_null(trial->message)},
        {"seconds", store_number(ok ? trial->seconds : NAN)},
        {"speedup", store_number(ok ? trial->speedup : NAN)},
        {"predicted", store_number(trial->predicted)},
        {"chosen_by", text_or_null(trial->chosen_by)},
        {"metrics", trial->metrics ? json_incref(trial->metrics) : json_null()},
        {"busy", json_boolean(trial->busy)},
        {"noise", store_number(ok ? trial->noise : NAN)},
        {"samples", samples_to_json(trial)},
        {"instant", json_integer(g_get_real_time())},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(row, members[i].name, members[i].value);
    return row;
}

bool db_add_trial(Db *db, const Trial *trial, GError **error) {
    g_autoptr(json_t) row = trial_to_json(trial);
    return sql_begin(db, error) && sql_end(db, store_trial(db, row, error), error);
}

bool db_replace_busy_trial(Db *db, const Trial *quiet, GError **error) {
    g_autoptr(json_t) row = trial_to_json(quiet);
    return sql_begin(db, error) && sql_end(db, store_over_busy_trial(db, row, error), error);
}

/* A job keeps one winner of each task: the one that reigns, or else its last. */
static bool replace_winner(Db *db, json_t *winner, GError **error) {
    if (!store_winner(db, winner, error))
        return false;
    g_autoptr(json_t) quiet = sql_row(
        db, "SELECT id FROM winner WHERE " SAME_SCHEDULE " AND reigning AND :busy AND NOT busy",
        winner, error);
    return quiet && (json_object_size(quiet) || store_crown(db, winner, error)) &&
           sql_run(db,
                   "DELETE FROM winner WHERE task = :task AND job IS :job AND id <> (SELECT id"
                   " FROM winner WHERE task = :task AND job IS :job"
                   " ORDER BY reigning DESC, id DESC LIMIT 1)",
                   winner, error);
}

bool db_set_best(Db *db, const Trial *winner, GError **error) {
    g_autoptr(json_t) row = trial_to_json(winner);
    return sql_begin(db, error) && sql_end(db, replace_winner(db, row, error), error);
}

bool db_add_job_task(Db *db, int64_t job, const char *input, const RecordKey *key, double count,
                     GError **error) {
    g_autoptr(json_t) row = key_to_json(key);
    json_object_set_new(row, "job", json_integer(job));
    json_object_set_new(row, "input", text_or_null(input));
    json_object_set_new(row, "count", store_number(count));
    const char *sql = "REPLACE INTO job_task VALUES (:job, :input, :task, :count)";
    return sql_begin(db, error) &&
           sql_end(db, store_task(db, row, error) && sql_run(db, sql, row, error), error);
}

typedef struct {
    TrialVisitor *visit;
    void *context;
} Visit;

static bool visit_row(void *context, json_t *row, G_GNUC_UNUSED GError **error) {
    const Visit *visit = context;
    const json_t *stored = json_object_get(row, "samples");
    int count = (int)json_array_size(stored);
    g_autofree double *samples = g_new(double, count);
    for (int i = 0; i < count; i++)
        samples[i] = json_number_value(json_array_get(stored, i));
    Trial trial = {
        .key = {row_text(row, "workload"), row_text(row, "target"),
                (int)row_integer(row, "threads")},
        .flops = json_number_value(json_object_get(row, "flops")),
        .bytes = json_number_value(json_object_get(row, "bytes")),
        .template = row_text(row, "template"),
        .template_version = row_text(row, "template_version"),
        .knobs = json_object_get(row, "knobs"),
        .compiler = row_text(row, "compiler"),
        .flags = row_text(row, "flags"),
        .job = row_integer(row, "job"),
        .cold = json_is_true(json_object_get(row, "cold")),
        .status = row_text(row, "status"),
        .message = row_text(row, "message"),
        .seconds = row_number(row, "seconds"),
        .speedup = row_number(row, "speedup"),
        .predicted = row_number(row, "predicted"),
        .metrics = json_object_get(row, "metrics"),
        .busy = json_is_true(json_object_get(row, "busy")),
        .noise = row_number(row, "noise"),
        .samples = samples,
        .sample_count = count,
        .default_only = row_integer(row, "default_only"),
    };
    return visit->visit(visit->context, &trial);
}

#define SELECT_FROM(table, columns)                                                                \
    "SELECT workload, target, threads, flops, bytes, template, template_version, knobs, compiler," \
    " flags, job, cold, seconds, speedup, samples, metrics, busy, noise, " columns                 \
    " FROM task t CROSS JOIN " table                                                               \
    " m ON m.task = t.id JOIN build b ON b.id = m.build WHERE threads > 0"
#define RECENT_TRIALS                                                                              \
    SELECT_FROM("trial", "status, message, predicted")                                             \
    " AND workload = :workload AND target = :target AND threads = :threads"                        \
    " AND template = :template ORDER BY instant DESC LIMIT :limit"
#define BESTS(condition)                                                                           \
    SELECT_FROM("winner", "'ok' AS status, " DEFAULT_ONLY " AS default_only")                      \
    " AND reigning AND (:target IS NULL OR target = :target) AND :threads IN (0, "                 \
    "threads)" condition " ORDER BY workload, target, threads"

bool db_each_recent_trial(Db *db, const RecordKey *key, const char *template, int limit,
                          TrialVisitor *visit, void *context, GError **error) {
    g_autoptr(json_t) parameters = key_to_json(key);
    json_object_set_new(parameters, "template", text_or_null(template));
    json_object_set_new(parameters, "limit", json_integer(limit));
    return sql_each(db, RECENT_TRIALS, parameters, visit_row, &(Visit){visit, context}, error);
}

bool db_each_best(Db *db, const RecordKey *pattern, TrialVisitor *visit, void *context,
                  GError **error) {
    g_autoptr(json_t) parameters = key_to_json(pattern);
    return sql_each(db, pattern->workload ? BESTS(" AND workload = :workload") : BESTS(""),
                    parameters, visit_row, &(Visit){visit, context}, error);
}

typedef struct {
    Visit visit;
    GHashTable *tasks; /* those seen */
    bool stopped;
} FirstVisits;

static bool visit_if_first(void *context, const Trial *best) {
    FirstVisits *visits = context;
    if (g_hash_table_add(visits->tasks,
                         g_strdup_printf("%d %s", best->key.threads, best->key.workload)))
        visits->stopped = !visits->visit.visit(visits->visit.context, best);
    return !visits->stopped;
}

bool db_each_best_on(Db *db, const Target *target, const char *workload, int threads,
                     TrialVisitor *visit, void *context, GError **error) {
    g_autoptr(GHashTable) tasks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FirstVisits visits = {{visit, context}, tasks, false};
    const char *names[MAX_TARGET_NAMES];
    for (int i = 0, count = target_names(target, names); i < count && !visits.stopped; i++)
        if (!db_each_best(db, &(RecordKey){workload, names[i], threads}, visit_if_first, &visits,
                          error))
            return false;
    return true;
}
