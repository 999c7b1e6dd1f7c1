/* Tuning. docs/tuning.md describes the options and the answers. */
#ifndef HONE_TUNE_H
#define HONE_TUNE_H

#include "core.h"

/* Searches for the best schedules and records every trial. A job that began answers with its
 * summary even when it then fails or is interrupted. */
HONE_API hone_status hone_tune(hone *h, const hone_option *options, char **json);

/* Lists an input's distinct workloads. */
HONE_API hone_status hone_tasks(hone *h, const hone_option *options, char **json);

#endif
