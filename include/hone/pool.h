/* Measuring on other machines. docs/pool.md describes the options and the answers. */
#ifndef HONE_POOL_H
#define HONE_POOL_H

#include "core.h"

/* Writes a server's configuration and its users' credentials into `folder`. */
HONE_API hone_status hone_pool_init(hone *h, const hone_option *options, char **json);

/* Lists a pool's workers, targets and queues. */
HONE_API hone_status hone_pool_status(hone *h, const hone_option *options, char **json);

/* Measures for a pool until it is interrupted or idle. */
HONE_API hone_status hone_worker(hone *h, const hone_option *options, char **json);

#endif
