/* Reading the options of a public call. */
#pragma once

#include "db/db.h"

/* Fails on an option whose name is not in `names`, which spaces separate, and on one that would
 * replace an earlier one. A name that ends in * there takes a list. */
bool options_check(const hone_option *options, const char *names, GError **error);

/* The value given, or the last of a list; else NULL. */
const char *option_text(const hone_option *options, const char *name);

/* Every value given, ending with NULL. Free the list, not its entries. */
const char **option_list(const hone_option *options, const char *name);

bool option_flag(const hone_option *options, const char *name);

/* These leave the value as it is when the option is absent. */
bool option_integer(const hone_option *options, const char *name, int64_t least, int64_t most,
                    int64_t *value, GError **error);
bool option_duration(const hone_option *options, const char *name, double *seconds, GError **error);

/* "db", else $HONE_DB, else hone.db. */
const char *option_db_path(const hone_option *options);

/* "target": this machine unless it names a generic target or one in `db`. Given NULL for that, it
 * looks in the records that the options name. */
bool option_target(const hone_option *options, Db *db, Target *target, GError **error);

/* "threads", else the target's cores. */
bool option_threads(const hone_option *options, const Target *target, int *threads, GError **error);
