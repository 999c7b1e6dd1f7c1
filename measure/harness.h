/* Carries out orders on this machine, for a local job or for a pool's worker. */
#pragma once

#include "measure/order.h"

typedef struct Harness Harness;

/* Both are borrowed. `memory` bounds the runner's address space, in bytes; 0 for no bound. */
Harness *harness_new(const Target *target, uint64_t memory, const Observer *observer);
void harness_free(Harness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Harness, harness_free)

/* Proves that it can measure with so many threads. The device belongs to the harness. */
Device *harness_prepare(Harness *harness, const Backend *backend, int threads, GError **error);

/* The same, and waits for a turn on the cores, which lasts until harness_leave or a later call.
 * The deadline becomes the device's. */
Device *harness_take(Harness *harness, const Backend *backend, int threads, int64_t deadline,
                     GError **error);
void harness_leave(Harness *harness);

/* Fills in the order's report. It fails as the runner does, but a workload that cannot be measured
 * is the report's `failure`. The runner stays ready for as long as the turn lasts. */
bool harness_run(Harness *harness, Order *order, GError **error);
