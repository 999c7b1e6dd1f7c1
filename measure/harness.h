/* Carries out orders on this machine, for a local job or for a pool's worker. */
#pragma once

#include "measure/order.h"

typedef struct Harness Harness;

/* Both are borrowed. `memory` bounds the runner's address space, in bytes; 0 for no bound. */
Harness *harness_new(const Target *target, uint64_t memory, const Observer *observer);
void harness_free(Harness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Harness, harness_free)

/* Proves that it can measure with so many threads. The toolchain belongs to the harness. */
Toolchain *harness_prepare(Harness *harness, int threads, GError **error);

/* Builds anchors of one thread count together, so that they are in the cache when needed. */
bool harness_prebuild(Harness *harness, const Schedule *anchors, int count, int64_t deadline,
                      GError **error);

/* Told of an order once its anchor works, and then after each trial. */
typedef bool OrderListener(Order *order, GError **error);

/* Fills in the order's report. It fails as the runner does, but a workload that cannot be measured
 * is the report's `failure`. The cores stay taken, and the runner ready, until harness_leave. */
bool harness_run(Harness *harness, Order *order, int64_t deadline, OrderListener *listener,
                 GError **error);

/* Once it is prepared, for timing something else. */
bool harness_take_cores(Harness *harness, int64_t deadline, GError **error);
void harness_leave(Harness *harness);
