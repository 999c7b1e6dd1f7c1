#include "db/store.h"

#include "db/sql.h"

json_t *store_number(double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return number_or_null(g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.9g", number), NULL));
}

/* Sets the row's `member` to the id that `find` gives, after running `add` if it gives none. */
static bool intern(Db *db, json_t *row, const char *member, const char *find, const char *add,
                   GError **error) {
    g_autoptr(json_t) found = sql_row(db, find, row, error);
    if (!found)
        return false;
    int64_t id = row_integer(found, "id");
    if (!id) {
        if (!sql_run(db, add, row, error))
            return false;
        id = sqlite3_last_insert_rowid(db->handle);
    }
    json_object_set_new(row, member, json_integer(id));
    return true;
}

bool store_task(Db *db, json_t *row, GError **error) {
    return intern(db, row, "task",
                  "SELECT id FROM task WHERE workload = :workload AND target = :target"
                  " AND threads = ifnull(:threads, 0)",
                  "INSERT INTO task (workload, target, threads)"
                  " VALUES (:workload, :target, ifnull(:threads, 0))",
                  error) &&
           sql_run(db,
                   "UPDATE task SET flops = ifnull(flops, nullif(:flops, 0)),"
                   " bytes = ifnull(bytes, nullif(:bytes, 0)) WHERE id = :task"
                   " AND (flops IS NULL AND :flops > 0 OR bytes IS NULL AND :bytes > 0)",
                   row, error);
}

#define BUILD_VALUES "(ifnull(:template_version, ''), ifnull(:compiler, ''), ifnull(:flags, ''))"

static bool store_build(Db *db, json_t *row, GError **error) {
    return intern(db, row, "build",
                  "SELECT id FROM build WHERE (template_version, compiler, flags) = " BUILD_VALUES,
                  "INSERT INTO build (template_version, compiler, flags) VALUES " BUILD_VALUES,
                  error);
}

/* Tells apart the measurements of one instant. It is stored, so this FNV-1a must never change. */
static int64_t digest(const json_t *row) {
    g_autofree char *knobs =
        json_dumps(json_object_get(row, "knobs"), JSON_COMPACT | JSON_SORT_KEYS);
    char seconds[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(seconds, sizeof seconds, "%.9g",
                    json_number_value(json_object_get(row, "seconds")));
    const char *parts[] = {row_text(row, "template"), knobs, seconds};
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        for (const char *at = parts[i]; at && *at; at++)
            hash = (hash ^ (unsigned char)*at) * 0x100000001B3U;
    return (int64_t)(hash >> 1);
}

static bool store_measurement(Db *db, const char *sql, json_t *row, GError **error) {
    json_object_set_new(row, "digest", json_integer(digest(row)));
    return store_task(db, row, error) && store_build(db, row, error) &&
           sql_run(db, sql, row, error);
}

#define COLUMNS                                                                                    \
    "task, template, knobs, build, job, cold, seconds, speedup, samples, instant, digest,"         \
    " metrics, busy, noise"
#define VALUES                                                                                     \
    ":task, :template, :knobs, :build, :job, ifnull(:cold, 0), :seconds, :speedup, :samples,"      \
    " :instant, :digest, :metrics, ifnull(:busy, 0), :noise"

bool store_trial(Db *db, json_t *trial, GError **error) {
    return store_measurement(db,
                             "INSERT INTO trial (" COLUMNS
                             ", status, predicted, chosen_by, message)"
                             " VALUES (" VALUES ", :status, :predicted, :chosen_by, :message)"
                             " ON CONFLICT DO NOTHING",
                             trial, error);
}

bool store_over_busy_trial(Db *db, json_t *trial, GError **error) {
    return store_measurement(
        db,
        "UPDATE trial SET (seconds, speedup, samples, instant, digest, metrics, busy, noise)"
        " = (:seconds, :speedup, :samples, :instant, :digest, :metrics, 0, :noise)"
        " WHERE id = (SELECT max(id) FROM trial WHERE " SAME_SCHEDULE
        " AND busy AND status = 'ok')",
        trial, error);
}

bool store_winner(Db *db, json_t *winner, GError **error) {
    return store_measurement(db,
                             "INSERT INTO winner (" COLUMNS ", reigning) VALUES (" VALUES ", 0)"
                             " ON CONFLICT DO NOTHING",
                             winner, error);
}

bool store_crown(Db *db, const json_t *winner, GError **error) {
    return sql_run(db, "UPDATE winner SET reigning = 0 WHERE task = :task AND reigning", winner,
                   error) &&
           sql_run(db,
                   "UPDATE winner SET reigning = 1"
                   " WHERE task = :task AND instant = :instant AND digest = :digest",
                   winner, error);
}
