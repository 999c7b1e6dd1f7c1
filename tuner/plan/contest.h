/* A contest: plans of one model, compiled and timed in turn by the runner. Its request and its
 * reply are JSON, so that any machine of the target can hold it.
 *
 * The request has `source`, `target`, `threads` and `plans`. It should take `seconds` in all, so
 * plans after the first `needed` are left out once time or memory is short.
 *
 * The reply has `compiler`, `busy`, and in `times` an object for each plan that ran: the seconds of
 * each of its parts (parts.h) in each round, as the mean over the sizes to tune for. */
#pragma once

#include "compiler/program.h"
#include "measure/harness.h"

enum { FEWEST_MODEL_ROUNDS = 5 };

/* `program` is the model that `source` describes. A plan that cannot be built or run fails the
 * contest. */
json_t *contest_hold(Harness *harness, const Program *program, const json_t *request,
                     int64_t deadline, const Observer *observer, GError **error);
