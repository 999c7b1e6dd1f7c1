/* A worker's side of a contest; message.h has what is said. */
#pragma once

#include "measure/pool/worker.h"

/* Fetches the order's parcel, asking through `answers`, the subject of its mailbox. Then it holds
 * the contest, and puts the outcome in the order. False only if the worker was interrupted. */
bool worker_hold_contest(const Link *link, const WorkerOptions *options, const char *answers,
                         json_t *order, GError **error);
