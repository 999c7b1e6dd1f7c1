/* Running, checking and timing a compiled folder. These calls load its library into this process,
 * and so run its code. Programs that deploy a model link that library itself and need none of this.
 */
#ifndef HONE_RUN_H
#define HONE_RUN_H

#include "core.h"

/* Runs `folder` once. */
HONE_API hone_status hone_run(hone *h, const hone_option *options, char **json);

/* Runs `folder` and compares its outputs with `expected`. If they differ it returns HONE_FAILED,
 * and still gives its answer. */
HONE_API hone_status hone_check(hone *h, const hone_option *options, char **json);

/* Times `folder`, making up the inputs that are not given. */
HONE_API hone_status hone_bench(hone *h, const hone_option *options, char **json);

#endif
