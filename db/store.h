/* Adding measurements, for tuning and importing alike. The caller holds a transaction.
 *
 * A measurement has the members of a line of an export, except that `instant` is its time in
 * microseconds and `job` is an id in this database. These functions add members to it. */
#pragma once

#include "db/db.h"

/* Sets `task` to the id for the row's workload, target and threads. */
bool store_task(Db *db, json_t *row, GError **error);

/* These do nothing if the measurement is stored already, which sqlite3_changes then tells. A winner
 * does not reign until crowned. */
bool store_trial(Db *db, json_t *trial, GError **error);
bool store_winner(Db *db, json_t *winner, GError **error);

/* Puts the times in place of those of the newest busy trial of the same schedule and build. */
bool store_over_busy_trial(Db *db, json_t *trial, GError **error);

/* Makes a winner that went through store_winner the best of its task. */
bool store_crown(Db *db, const json_t *winner, GError **error);

/* Whether a stored row is of the same schedule, built and timed in the same way. */
#define SAME_SCHEDULE                                                                              \
    "(task, template, knobs, build, cold) = (:task, :template, :knobs, :build, :cold)"

/* A measured number, cut to the digits that survive any trip through text. */
json_t *store_number(double number);
