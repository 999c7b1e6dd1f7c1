/* The layout of the database, and the way from older layouts to it. */
#pragma once

#include "db/db.h"

enum { SCHEMA_VERSION = 2 };

/* The version of the file, 0 if it is empty. Fails if it is not hone's, or is newer than this. */
bool schema_version(Db *db, int *version, GError **error);

/* Brings the file up to SCHEMA_VERSION, all at once or not at all. */
bool schema_migrate(Db *db, GError **error);

/* Lets queries read a file of an older version as if it were migrated, with no copy and no write.
 * Temporary views would do, but SQLite drops them when a full disk moves its sorts to memory. */
void schema_disguise(Db *db, int version);

/* Who measured a task, as SQL over its columns. Other tuners' tasks have no thread count. */
#define SOURCE                                                                                     \
    "CASE WHEN threads THEN 'hone' WHEN workload GLOB 'kernel_tuner *' THEN 'kernel_tuner'"        \
    " ELSE 'tvm' END"
