/* Plans as rows, for tuning and exchange alike. A row has the columns of the `plans` view. */
#pragma once

#include "db/sql.h"
#include "db/stream.h"

/* The most text that a plan may have: a line of an export, less room for its other members. */
enum { LONGEST_PLAN = LONGEST_RECORD - (1 << 20) };

/* Takes a row with its time as an `instant`, and adds members to it. Does nothing if the plan is
 * stored already, which sqlite3_changes then tells. The caller holds a transaction. */
bool store_plan(Db *db, json_t *row, GError **error);

/* Shows the rows of a query, each `plan` with its calibration. The query gives `calibration` as the
 * table has it, which the visitor does not see. */
bool sql_each_whole_plan(Db *db, const char *sql, const json_t *parameters, RowVisitor *visit,
                         void *context, GError **error);
