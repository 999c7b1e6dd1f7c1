/* Opening the records without harming a file that is not ours, or that we only read. */
#include "db/schema.h"
#include "db/sql.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A writer waits ten minutes for another, which is long enough for a large import. */
enum { RETRY_MICROSECONDS = 10000, RETRIES_PER_SECOND = 100, MOST_RETRIES = 60000 };
enum { SMALLEST_DATABASE = 512 };

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

void db_close(Db *db) {
    if (!db)
        return;
    g_hash_table_unref(db->statements);
    sqlite3_close(db->handle);
    g_free(db->stand_ins);
    g_free(db->path);
    g_free(db);
}

void db_observe(Db *db, const Observer *observer) {
    db->observer = observer;
}

static int wait_for_lock(void *context, int retries) {
    const Db *db = context;
    if (retries == 3 * RETRIES_PER_SECOND)
        observer_say(db->observer, HONE_EVENT_NOTICE, "waiting for another program to unlock %s",
                     db->path);
    if (retries >= (observer_interrupted(db->observer) ? RETRIES_PER_SECOND / 2 : MOST_RETRIES))
        return false;
    g_usleep(RETRY_MICROSECONDS);
    return true;
}

static Db *connect_to(const char *path, const char *uri, GError **error) {
    g_autoptr(Db) db = g_new0(Db, 1);
    db->path = g_strdup(path);
    db->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI;
    if (sqlite3_open_v2(uri, &db->handle, flags, NULL) != SQLITE_OK) {
        sql_fail(db, error);
        return NULL;
    }
    sqlite3_busy_handler(db->handle, wait_for_lock, db);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return g_steal_pointer(&db);
}

static Db *connect_to_file(const char *path, const char *mode, GError **error) {
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *uri =
        g_strdup_printf("file:%s%s?%s", g_path_is_absolute(path) ? "" : "./", escaped, mode);
    return connect_to(path, uri, error);
}

Db *db_open_temporary(const char *name, GError **error) {
    g_autoptr(Db) db = connect_to(name, ":memory:", error);
    return db && schema_migrate(db, error) ? g_steal_pointer(&db) : NULL;
}

/* SQLite keeps its log beside the file that links lead to. */
static char *real_path(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    return g_strdup(real ? real : path);
}

static bool check_writable(const char *path, GError **error) {
    g_autofree char *real = real_path(path);
    g_autofree char *folder = g_path_get_dirname(real);
    if (eaccess(folder, W_OK) != 0)
        return fail(error, HONE_DATABASE,
                    "cannot write %s: the folder %s %s; name another file with --db", path, folder,
                    errno == ENOENT ? "does not exist" : "is read-only");
    if (eaccess(real, W_OK) != 0 && errno != ENOENT)
        return fail(error, HONE_DATABASE,
                    "cannot write %s: the file is read-only; name another file with --db", path);
    return true;
}

static bool has_beside(const char *path, const char *ending) {
    g_autofree char *real = real_path(path);
    g_autofree char *other = g_strconcat(real, ending, NULL);
    return g_file_test(other, G_FILE_TEST_EXISTS);
}

static bool check_file(const char *path, bool *exists, GError **error) {
    if (!*path)
        return fail(error, HONE_USAGE, "--db needs the name of a file");
    struct stat file;
    *exists = stat(path, &file) == 0;
    if (!*exists)
        return errno == ENOENT ||
               fail(error, HONE_DATABASE, "cannot open %s: %s", path, g_strerror(errno));
    /* SQLite would take a file of one byte for an empty database. */
    if (!S_ISREG(file.st_mode) || (file.st_size > 0 && file.st_size < SMALLEST_DATABASE))
        return fail(error, HONE_DATABASE, "%s is %s a hone database; name another file with --db",
                    path, S_ISDIR(file.st_mode) ? "a folder, not" : "not");
    return true;
}

/* Reads in step with any writers, through the index of the log that all connections share. A
 * read-only connection to a database at rest would leave an empty log behind, whereas a writable
 * one tidies up. */
static Db *connect_shared(const char *path, GError **error) {
    return connect_to_file(path, has_beside(path, "-wal") ? "mode=ro" : "mode=rw", error);
}

/* Reads without writing a byte or taking a lock. A connection that believes it has the file to
 * itself keeps the log's index in its own memory, and an immutable one needs no log. */
static Db *connect_alone(const char *path, GError **error) {
    const char *mode = has_beside(path, "-wal") ? "mode=ro&vfs=unix-none" : "mode=ro&immutable=1";
    g_autoptr(Db) db = connect_to_file(path, mode, error);
    if (!db)
        return NULL;
    sql_watch_file(db);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sql_script(db, "PRAGMA locking_mode = EXCLUSIVE", error) ? g_steal_pointer(&db) : NULL;
}

static bool begin_reading(Db *db, int *version, GError **error) {
    db->only_reads = true;
    return sql_script(db, "PRAGMA query_only = ON", error) && schema_version(db, version, error);
}

/* The shared index is a file, which a read-only folder or a full disk may not allow. If it cannot
 * be had, no job is at work either. */
static Db *open_for_reading(const char *path, int *version, GError **error) {
    if (check_writable(path, NULL) || (has_beside(path, "-wal") && has_beside(path, "-shm"))) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Db) shared = connect_shared(path, &cause);
        if (shared && begin_reading(shared, version, &cause))
            return g_steal_pointer(&shared);
        if (!shared || !shared->lacked_file) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
    g_autoptr(Db) alone = connect_alone(path, error);
    return alone && begin_reading(alone, version, error) ? g_steal_pointer(&alone) : NULL;
}

/* SQLite does not wait for the lock when two processes make this change at once. */
static bool use_write_ahead_log(Db *db, GError **error) {
    for (int retries = 0; !sql_script(db, "PRAGMA journal_mode = WAL", NULL); retries++)
        if (sqlite3_errcode(db->handle) != SQLITE_BUSY || !wait_for_lock(db, retries))
            return sql_fail(db, error);
    return true;
}

static Db *open_for_writing(const char *path, int version, GError **error) {
    if (!check_writable(path, error))
        return NULL;
    g_autoptr(Db) db = connect_to_file(path, "mode=rwc", error);
    /* A commit outlives the process at once, and a power cut as soon as the system writes it. */
    if (!db || !use_write_ahead_log(db, error) ||
        !sql_script(db, "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608", error))
        return NULL;
    return version == SCHEMA_VERSION || schema_migrate(db, error) ? g_steal_pointer(&db) : NULL;
}

Db *db_open(const char *path, DbMode mode, GError **error) {
    bool exists;
    int version = 0;
    if (!check_file(path, &exists, error))
        return NULL;
    g_autoptr(Db) reader = exists ? open_for_reading(path, &version, error) : NULL;
    if (exists && !reader)
        return NULL;
    if (mode == DB_WRITE) {
        g_clear_pointer(&reader, db_close);
        return open_for_writing(path, version, error);
    }
    if (version == 0)
        return db_open_temporary(path, error);
    if (version < SCHEMA_VERSION)
        schema_disguise(reader, version);
    return g_steal_pointer(&reader);
}
