/* AutoTVM's logs, in its formats 0.1 and 0.2. */
#pragma once

#include "base/json.h"
#include "base/observer.h"
#include "schedules/workload.h"

/* The distinct workloads of a log, as a GArray of Workload. Each task that hone has no workload
 * for is reported as a notice; it is an error if that leaves none. */
GArray *tvm_log_workloads(const char *path, const Observer *observer, GError **error);

bool tvm_log_is_entry(const json_t *line);

/* The line as a trial of an export. A task with no workload is spelled "tvm TASK ARGUMENT...". */
json_t *tvm_log_trial(const json_t *line, GError **error);
