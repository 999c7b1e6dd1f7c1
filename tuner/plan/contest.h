/* A contest: plans of one model, compiled and timed in turn by the runner. Its request and its
 * reply are JSON, so that any machine of the target can hold it. */
#pragma once

#include "compiler/program.h"
#include "measure/harness.h"

/* `program` is the model that the request's `source` describes. The request also has `target` (as
 * target_to_json writes it) and `threads`. A plan that cannot be built or run fails the contest
 * with HONE_FAILED. */
json_t *contest_hold(Harness *harness, const Program *program, const json_t *request,
                     int64_t deadline, const Observer *observer, GError **error);
