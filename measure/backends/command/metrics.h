/* The NAME=NUMBER lines that a run appends to $HONE_METRICS. */
#pragma once

#include "base/error.h"
#include "schedules/operators/goal.h"

enum { LARGEST_METRICS = 16 << 20 };

/* An object of numbers, in which the last line of each name counts. Fails on a line that is not
 * such, and unless the file has every metric that the goal names, other than the time. */
json_t *metrics_read(const char *path, const Goal *goal, GError **error);
