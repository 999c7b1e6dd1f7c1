/* Some of the records, and what can be worked out from their rows. */
#pragma once

#include "db/query.h"
#include "schedules/schedule.h"

typedef struct {
    Db *db;
    json_t *filter;        /* as in db/query.h */
    GHashTable *workloads; /* the Workload of each spelling in the inputs; NULL without inputs */
    GPtrArray *inputs;     /* what those workloads belong to */
} Selection;

void selection_clear(Selection *selection);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selection, selection_clear)

/* The bests that the filter chooses, in the usual order. */
json_t *selection_bests(const Selection *selection, GError **error);

/* The problem of a row's task, which borrows `target`. False for TVM's records, and for a user's
 * kernel whose file is not among the inputs. */
bool row_problem(const Selection *selection, const json_t *row, Target *target, Problem *problem);

/* A row of only those members. The names end with NULL. */
json_t *row_pick(const json_t *row, const char *const *names);
