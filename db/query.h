/* The questions that the commands ask of the records.
 *
 * A filter is a JSON object, or NULL for everything. Its members are all optional: `workloads` (an
 * array), `operator`, `target`, `threads` (an array) and `source` choose tasks; `template`,
 * `status` (where "failed" is any but "ok"), `job`, `since` and `until` choose among their
 * measurements. A task is a row with a `workload`, a `target` and `threads`. */
#pragma once

#include "db/sql.h"

/* A condition on a view, for a task as the parameters. */
#define OF_TASK "workload = :workload AND target = :target AND threads IS :threads"

/* Whether the winner `m` is the default for want of any other trial. The latest few tell, since a
 * job measures the default at most once. A lone trial that is not the winner's own measurement is
 * what pruning has left of a search. */
#define DEFAULT_ONLY                                                                               \
    "(m.speedup = 1 AND (SELECT min((r.template, r.knobs) = (m.template, m.knobs))"                \
    " AND (count(*) > 1 OR max(r.seconds = m.seconds)) FROM (SELECT template, knobs, seconds"      \
    " FROM trial WHERE task = m.task ORDER BY template DESC, instant DESC LIMIT 4) r))"

/* A condition on a view, for the filter as the parameters. */
char *filter_condition(const json_t *filter);

typedef struct {
    bool trials; /* else bests, which are a job's own winners if the filter names a job */
    const json_t *filter;
    const char *sort; /* NULL for the usual order */
    bool reverse;
    int64_t limit; /* negative for none */
} Listing;

/* Shows rows of the `trials` or `best` view. */
bool db_list(Db *db, const Listing *listing, RowVisitor *visit, void *context, GError **error);
json_t *db_list_rows(Db *db, const Listing *listing, GError **error);

/* Shows each task in order, with its number of `trials`. The filter may only choose tasks. */
bool db_each_task(Db *db, const json_t *filter, RowVisitor *visit, void *context, GError **error);

/* The jobs view, newest first, with the `pid` of each that is running. */
json_t *db_jobs(Db *db, GError **error);

/* The job that a number or "last" names. */
bool db_find_job(Db *db, const char *name, int64_t *job, GError **error);

/* Deletes all but the `keep` best trials of each task, and counts those it deletes or would. */
bool db_prune(Db *db, const json_t *filter, int64_t keep, bool dry_run, int64_t *removed,
              GError **error);
