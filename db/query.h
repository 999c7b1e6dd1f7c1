/* The questions that the commands ask of the records.
 *
 * A filter is a JSON object, or NULL for everything. Its members are all optional: `workloads` (an
 * array), `operator`, `target`, `threads` (an array) and `source` choose tasks; `template`,
 * `status` (where "failed" is any but "ok"), `job`, `since` and `until` choose among their
 * measurements. A task is a row with a `workload`, a `target` and `threads`.
 *
 * Plans are chosen by `models` (an array of digests) in place of `workloads`, and also by `kind`
 * and by `best`, which asks for those that reign. No plan has an operator or another source. */
#pragma once

#include "db/sql.h"

/* A condition on a view, for a task as the parameters. */
#define OF_TASK "workload = :workload AND target = :target AND threads IS :threads"

/* The tasks, as a filter sees them. */
#define TASKS "(SELECT id, workload, target, nullif(threads, 0) AS threads, trials FROM task)"

/* Whether the winner `m` is the default for want of any other trial. The latest few tell, since a
 * job measures the default at most once. A lone trial that is not the winner's own measurement is
 * what pruning in format 1 left of a search. */
#define DEFAULT_ONLY                                                                               \
    "(m.speedup = 1 AND (SELECT min((r.template, r.knobs) = (m.template, m.knobs))"                \
    " AND (count(*) > 1 OR max(r.seconds = m.seconds)) FROM (SELECT template, knobs, seconds"      \
    " FROM trial WHERE task = m.task ORDER BY template DESC, instant DESC LIMIT 4) r))"

/* A condition on a view, for the filter as the parameters. */
char *filter_condition(const json_t *filter);

/* The same for the `plans` view. */
char *plan_condition(const json_t *filter);

typedef enum {
    LIST_BESTS, /* which are a job's own winners if the filter names a job */
    LIST_TRIALS,
    LIST_PLANS,
} ListingKind;

typedef struct {
    ListingKind kind;
    const json_t *filter;
    const char *sort; /* NULL for the usual order */
    bool reverse;
    int64_t limit; /* negative for none */
} Listing;

/* Shows rows of the `best`, `trials` or `plans` view. */
bool db_list(Db *db, const Listing *listing, RowVisitor *visit, void *context, GError **error);
json_t *db_list_rows(Db *db, const Listing *listing, GError **error);

/* Shows each task in order, with its number of `trials`. The filter may only choose tasks. */
bool db_each_task(Db *db, const json_t *filter, RowVisitor *visit, void *context, GError **error);

/* The jobs view, newest first, with the `pid` of each that is running. */
json_t *db_jobs(Db *db, GError **error);

/* The job that a number or "last" names. */
bool db_find_job(Db *db, const char *name, int64_t *job, GError **error);

typedef struct {
    int64_t trials, plans;
} Pruned;

/* Deletes all but the `keep` best trials of each task and, of the plans that cannot ship, all but
 * the `keep` newest of each model, target and threads. Counts those it deletes or would. */
bool db_prune(Db *db, const json_t *filter, int64_t keep, bool dry_run, Pruned *removed,
              GError **error);
