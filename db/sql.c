#include "db/sql.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A decimal of this many digits survives the trip through a double. */
enum { DUMP_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(15) };

static bool out_of_space(int code, int cause) {
    return code == SQLITE_FULL ||
           (code == SQLITE_IOERR && (cause == ENOSPC || cause == EDQUOT || cause == EFBIG));
}

static bool is_about_a_file(int code) {
    return code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN ||
           code == SQLITE_READONLY;
}

static int64_t modification_time(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return 0;
    return file.st_mtim.tv_sec * G_USEC_PER_SEC + file.st_mtim.tv_nsec / 1000;
}

void sql_watch_file(Db *db) {
    db->watches = true;
    db->modified = modification_time(db->path);
}

/* A writer leaves alone all that a reader sees, until it moves its log into the file. */
static bool check_unchanged(const Db *db, GError **error) {
    return !db->watches || db->modified == modification_time(db->path) ||
           fail(error, HONE_DATABASE,
                "another program changed %s while it was being read; run the command again",
                db->path);
}

bool sql_fail(Db *db, GError **error) {
    static const struct {
        int code;
        const char *problem;
    } PROBLEMS[] = {
        {SQLITE_NOTADB, "is not a hone database; name another file with --db"},
        {SQLITE_CORRUPT, "is damaged; restore a copy, or try the .recover command of sqlite3"},
        {SQLITE_READONLY, "is read-only, or its folder is; name another file with --db"},
        {SQLITE_BUSY, "stays locked by another program; end that program's transaction"},
    };
    /* SQLite does not keep the errno of a write that fails while it commits. */
    int cause = errno, code = sqlite3_errcode(db->handle) & 0xFF;
    if (sqlite3_extended_errcode(db->handle) != SQLITE_IOERR_WRITE)
        cause = sqlite3_system_errno(db->handle);
    db->lacked_file = is_about_a_file(code);
    if (code == SQLITE_INTERRUPT || (code == SQLITE_BUSY && observer_interrupted(db->observer)))
        return fail(error, HONE_INTERRUPTED, "interrupted");
    if (!check_unchanged(db, error))
        return false;
    if (out_of_space(code, cause))
        return fail(error, HONE_DATABASE,
                    "cannot write %s: the disk is full, or the file is at its size limit; what "
                    "was stored before is intact, so free some space and run the command again",
                    db->path);
    for (size_t i = 0; i < G_N_ELEMENTS(PROBLEMS); i++)
        if (PROBLEMS[i].code == code)
            return fail(error, HONE_DATABASE, "%s %s", db->path, PROBLEMS[i].problem);
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return fail(error, HONE_DATABASE, "cannot use %s: %s (%s)", db->path,
                    sqlite3_errmsg(db->handle), g_strerror(cause));
    return fail(error, HONE_DATABASE, "cannot use %s: %s", db->path, sqlite3_errmsg(db->handle));
}

bool sql_script(Db *db, const char *sql, GError **error) {
    return sqlite3_exec(db->handle, sql, NULL, NULL, NULL) == SQLITE_OK || sql_fail(db, error);
}

sqlite3_stmt *sql_prepare(Db *db, const char *sql, GError **error) {
    bool has_with = g_str_has_prefix(sql, "WITH ");
    g_autofree char *whole = db->stand_ins
                                 ? g_strconcat("WITH ", db->stand_ins, has_with ? "," : " ",
                                               sql + (has_with ? strlen("WITH") : 0), NULL)
                                 : NULL;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db->handle, whole ?: sql, -1, &statement, NULL) != SQLITE_OK)
        sql_fail(db, error);
    return statement;
}

static int bind(sqlite3_stmt *statement, int at, const json_t *value) {
    if (json_is_string(value))
        return sqlite3_bind_text(statement, at, json_string_value(value), -1, SQLITE_TRANSIENT);
    if (json_is_integer(value))
        return sqlite3_bind_int64(statement, at, json_integer_value(value));
    if (json_is_real(value))
        return sqlite3_bind_double(statement, at, json_real_value(value));
    if (json_is_boolean(value))
        return sqlite3_bind_int(statement, at, json_is_true(value));
    if (json_is_object(value) || json_is_array(value))
        return sqlite3_bind_text(statement, at, json_dumps(value, DUMP_FLAGS), -1, free);
    return sqlite3_bind_null(statement, at);
}

static bool bind_all(sqlite3_stmt *statement, const json_t *parameters) {
    for (int at = 1; at <= sqlite3_bind_parameter_count(statement); at++) {
        const char *name = sqlite3_bind_parameter_name(statement, at) + 1;
        if (bind(statement, at, json_object_get(parameters, name)) != SQLITE_OK)
            return false;
    }
    return true;
}

/* A column has no declared type where it stands in, or is worked out. */
static bool is_boolean(const char *declared, const char *name) {
    return g_strcmp0(declared, "BOOLEAN") == 0 || strcmp(name, "busy") == 0 ||
           strcmp(name, "reigning") == 0;
}

static json_t *column_value(sqlite3_stmt *statement, int at) {
    const char *declared = sqlite3_column_decltype(statement, at);
    switch (sqlite3_column_type(statement, at)) {
    case SQLITE_NULL:
        return json_null();
    case SQLITE_FLOAT:
        return number_or_null(sqlite3_column_double(statement, at));
    case SQLITE_INTEGER:
        return is_boolean(declared, sqlite3_column_name(statement, at))
                   ? json_boolean(sqlite3_column_int(statement, at))
                   : json_integer(sqlite3_column_int64(statement, at));
    default:
        break;
    }
    const char *text = (const char *)sqlite3_column_text(statement, at);
    json_t *parsed = g_strcmp0(declared, "JSON TEXT") == 0 ? json_loads(text, 0, NULL) : NULL;
    return parsed ? parsed : text_or_null(text);
}

static json_t *read_row(sqlite3_stmt *statement) {
    json_t *row = json_object();
    for (int at = 0; at < sqlite3_column_count(statement); at++)
        json_object_set_new_nocheck(row, sqlite3_column_name(statement, at),
                                    column_value(statement, at));
    return row;
}

/* A large sort, which comes before the first row, spills into temporary files. Where there is no
 * room for those, a reader does better to use memory than to fail. */
static int first_step(Db *db, sqlite3_stmt *statement) {
    bool in_transaction = !sqlite3_get_autocommit(db->handle);
    int code = sqlite3_step(statement);
    if (!db->only_reads || !is_about_a_file(code))
        return code;
    sqlite3_reset(statement);
    sql_script(db, "PRAGMA temp_store = MEMORY", NULL);
    if (in_transaction && sqlite3_get_autocommit(db->handle)) /* the failure ended it */
        sql_script(db, "BEGIN", NULL);
    return sqlite3_step(statement);
}

static bool step_all(Db *db, sqlite3_stmt *statement, RowVisitor *visit, void *context,
                     GError **error) {
    int code = first_step(db, statement);
    for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
        if (!visit)
            continue;
        g_autoptr(json_t) row = read_row(statement);
        GError *cause = NULL;
        if (visit(context, row, &cause))
            continue;
        if (!cause)
            return true;
        g_propagate_error(error, cause);
        return false;
    }
    return code == SQLITE_DONE || sql_fail(db, error);
}

bool sql_each(Db *db, const char *sql, const json_t *parameters, RowVisitor *visit, void *context,
              GError **error) {
    /* A statement leaves the cache while it runs, so that a visitor may run the same query. */
    sqlite3_stmt *statement = NULL;
    void *key = NULL;
    if (!g_hash_table_steal_extended(db->statements, sql, &key, (void **)&statement) &&
        !(statement = sql_prepare(db, sql, error)))
        return false;
    bool ok = bind_all(statement, parameters) ? step_all(db, statement, visit, context, error)
                                              : sql_fail(db, error);
    sqlite3_reset(statement);
    g_hash_table_replace(db->statements, key ? key : g_strdup(sql), statement);
    return ok && check_unchanged(db, error);
}

bool sql_run(Db *db, const char *sql, const json_t *parameters, GError **error) {
    return sql_each(db, sql, parameters, NULL, NULL, error);
}

static bool collect(void *rows, json_t *row, G_GNUC_UNUSED GError **error) {
    json_array_append(rows, row);
    return true;
}

json_t *sql_rows(Db *db, const char *sql, const json_t *parameters, GError **error) {
    g_autoptr(json_t) rows = json_array();
    return sql_each(db, sql, parameters, collect, rows, error) ? g_steal_pointer(&rows) : NULL;
}

json_t *sql_row(Db *db, const char *sql, const json_t *parameters, GError **error) {
    g_autoptr(json_t) rows = sql_rows(db, sql, parameters, error);
    if (!rows)
        return NULL;
    return json_array_size(rows) ? json_incref(json_array_get(rows, 0)) : json_object();
}

bool sql_begin(Db *db, GError **error) {
    return sql_script(db, "BEGIN IMMEDIATE", error);
}

bool sql_end(Db *db, bool ok, GError **error) {
    if (ok && sql_script(db, "COMMIT", error))
        return true;
    if (!sqlite3_get_autocommit(db->handle))
        sql_script(db, "ROLLBACK", NULL);
    return false;
}
