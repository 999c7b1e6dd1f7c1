/* Moving records between databases, as JSON Lines. docs/records.md describes the format. */
#pragma once

#include "db/kernel_tuner.h"
#include "db/sql.h"

/* Version 2 adds plans. An export without any says 1, so that an older hone reads it. */
enum { EXPORT_VERSION = 2, EXPORT_VERSION_WITHOUT_PLANS = 1 };
#define EXPORT_FORMAT "hone-records"

/* Shows each line of an export in order, all from one state of the database. `filter` is as in
 * db/query.h, and may be NULL. `only_best` leaves out all that compiling does not need. */
bool db_export(Db *db, const json_t *filter, bool only_best, RowVisitor *visit, void *context,
               GError **error);

typedef struct {
    int64_t trials, bests, plans, jobs; /* added */
    int64_t known;                      /* trials, bests and plans that were there already */
    int64_t stale; /* of those added, made by another version of their template */
} ImportCounts;

/* Adds exports, databases, AutoTVM logs and Kernel Tuner's caches: all of them, or nothing. `paths`
 * ends with NULL. `ranking`, which may be NULL, is for the caches. */
bool db_import(Db *db, const char *const *paths, const Ranking *ranking, ImportCounts *counts,
               GError **error);

/* The targets, bests and plans of exports or other databases, merged as by db_import in a temporary
 * database. */
Db *db_open_exports(const char *const *paths, GError **error);
