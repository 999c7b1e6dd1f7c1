/* Querying and moving the records. */
#ifndef HONE_RECORDS_H
#define HONE_RECORDS_H

#include "core.h"

/* Arrays of rows of the `best` and `trials` views. A best also says whether it is `stale`. */
HONE_API hone_status hone_best(hone *h, const hone_option *options, char **json);
HONE_API hone_status hone_trials(hone *h, const hone_option *options, char **json);

/* Is shown one JSON object, on one line that lasts for the call. Returns 0 to go on. */
typedef int hone_row_visitor(void *context, const char *json);

/* The rows of hone_trials one at a time, in constant memory. */
HONE_API hone_status hone_trials_each(hone *h, const hone_option *options, hone_row_visitor *visit,
                                      void *context);

/* The knobs of one winner, for a build: {workload, target, threads, knobs, cflags, header, env}.
 * `cflags` and `header` are null if a command's knobs are no text for a compiler.
 * It takes the options of hone_best. The target and threads default to this machine's. */
HONE_API hone_status hone_best_knobs(hone *h, const hone_option *options, char **json);

/* An array of rows of the `plans` view, each with a `summary` of what it decides. */
HONE_API hone_status hone_plans(hone *h, const hone_option *options, char **json);

/* Past and running jobs, oldest first. */
HONE_API hone_status hone_jobs(hone *h, const hone_option *options, char **json);

/* For each chosen workload: its winner, default, runners-up, share of the peak, and which knobs
 * mattered. */
HONE_API hone_status hone_explain(hone *h, const hone_option *options, char **json);

/* Compares the winners of two jobs, targets, databases or exports. Each of the two is a `side`. */
HONE_API hone_status hone_diff(hone *h, const hone_option *options, char **json);

/* Writes one self-contained HTML page. */
HONE_API hone_status hone_report(hone *h, const hone_option *options, char **json);

/* Deletes all but the best trials, and old plans that cannot ship. */
HONE_API hone_status hone_prune(hone *h, const hone_option *options, char **json);

/* Writes sorted JSON Lines to `output`. */
HONE_API hone_status hone_export(hone *h, const hone_option *options, char **json);

/* Shows the lines of hone_export, and takes no output. */
HONE_API hone_status hone_export_each(hone *h, const hone_option *options, hone_row_visitor *visit,
                                      void *context);

/* Adds each `file`, which is an export, a database, an AutoTVM log or a cache file of Kernel Tuner:
 * all of them or nothing. */
HONE_API hone_status hone_import(hone *h, const hone_option *options, char **json);

#endif
