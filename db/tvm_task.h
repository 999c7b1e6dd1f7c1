/* What an AutoTVM task computes, in hone's terms. */
#pragma once

#include "base/json.h"
#include "schedules/operators/builtin.h"

/* The error says why the task has no workload. */
bool tvm_task_workload(const char *name, const json_t *arguments, Workload *workload,
                       GError **error);

/* The name and the arguments as one short line of plain characters. */
char *tvm_task_describe(const char *name, const json_t *arguments);
