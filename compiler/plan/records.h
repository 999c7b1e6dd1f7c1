/* The plan that the records give a program. */
#pragma once

#include "compiler/plan/plan.h"
#include "db/db.h"

/* Each kernel gets its own best, or else that of the nearest workload, or else its default.
 * A best is stale unless it was measured with `compiler`, which is as toolchain_compiler has it.
 * plan_complete is left to the caller. */
Plan *plan_from_records(const Program *program, const Target *target, int threads, Db *records,
                        const char *compiler, const Observer *observer, GError **error);
