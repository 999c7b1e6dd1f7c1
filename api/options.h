/* Reading the options of a public call. */
#pragma once

#include "db/db.h"
#include "db/kernel_tuner.h"

/* The options given and the presets of the others, once they are checked against the entry `name`
 * of COMMANDS. None may replace an earlier one. Free the list, which the functions below read. */
hone_option *options_read(const char *name, const hone_option *given, GError **error);

/* The value given, or the last of a list; else NULL. */
const char *option_text(const hone_option *options, const char *name);

/* Every value given, ending with NULL. Free the list, not its entries. */
const char **option_list(const hone_option *options, const char *name);

bool option_flag(const hone_option *options, const char *name);
int64_t option_integer(const hone_option *options, const char *name, int64_t absent);

/* 0 when the option is absent. */
double option_seconds(const hone_option *options, const char *name);

/* Numbers with units, as in 90s or 1h30m; a bare number is seconds. NAN if malformed. */
double duration_parse(const char *text);

/* "max-error"; NAN when it is absent. */
bool option_max_error(const hone_option *options, double *limit, GError **error);

/* "minimize" or "maximize", which exclude each other. */
bool option_ranking(const hone_option *options, Ranking *ranking, GError **error);

/* "db", else $HONE_DB, else hone.db. */
const char *option_db_path(const hone_option *options);

/* The exports that "schedules" names, as one database. */
Db *option_schedules(const hone_option *options, GError **error);

/* Whether an input is an OpenCL kernel, which makes the first device the default target. */
bool option_needs_device(const hone_option *options);

/* This machine's CPU, or the device of it that `name` or an input calls for. `name` may be NULL. */
bool option_local_target(const hone_option *options, const char *name, Target *target,
                         GError **error);

/* "target": one of those, a generic target, or one in `db`. Given NULL for that, it
 * looks in the records that the options name. */
bool option_target(const hone_option *options, Db *db, Target *target, GError **error);

/* The same for a list of names, as a GArray of distinct Targets. */
GArray *option_targets(const hone_option *options, Db *db, GError **error);

/* "threads", else the target's cores. */
int option_threads(const hone_option *options, const Target *target);

/* The distinct ints of a list of "threads"; none when it is absent. */
GArray *option_thread_counts(const hone_option *options);
