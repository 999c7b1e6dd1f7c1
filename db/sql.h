/* Running SQL, for the files of this folder. Parameters and rows are both JSON objects: `:name`
 * takes the parameter of that name, or NULL, and a row has a member for each column. */
#pragma once

#include "db/db.h"

#include <sqlite3.h>
#include <stdint.h>

struct Db {
    sqlite3 *handle;
    char *path;
    GHashTable *statements; /* idle prepared statements, by their text */
    char *stand_ins;        /* tables for a WITH clause before every query; see schema_disguise */
    const Observer *observer;
    bool only_reads;
    bool lacked_file; /* its last failure was to make, write or read a file */
    bool watches;     /* see sql_watch_file */
    int64_t modified;
};

/* Returns false to stop: early, or with an error if it sets one. It may keep a reference. */
typedef bool RowVisitor(void *context, json_t *row, GError **error);

/* Describes the connection's last failure, and returns false. */
bool sql_fail(Db *db, GError **error);

/* Makes queries fail once the file has changed, for a connection that takes no locks. */
void sql_watch_file(Db *db);

/* Runs statements that take no parameters. */
bool sql_script(Db *db, const char *sql, GError **error);

/* For a caller that steps through the rows itself, and finalizes the statement. */
sqlite3_stmt *sql_prepare(Db *db, const char *sql, GError **error);

/* `visit` may be NULL. */
bool sql_each(Db *db, const char *sql, const json_t *parameters, RowVisitor *visit, void *context,
              GError **error);
bool sql_run(Db *db, const char *sql, const json_t *parameters, GError **error);

/* Every row, as an array. */
json_t *sql_rows(Db *db, const char *sql, const json_t *parameters, GError **error);

/* The first row, which is an empty object if there is none. */
json_t *sql_row(Db *db, const char *sql, const json_t *parameters, GError **error);

/* A write transaction. sql_end commits if `ok`, else rolls back; it says whether it committed. */
bool sql_begin(Db *db, GError **error);
bool sql_end(Db *db, bool ok, GError **error);
