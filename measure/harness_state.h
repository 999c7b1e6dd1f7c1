/* What harness.c, which keeps the means of measuring, gives to harness_orders.c, which uses them.
 */
#pragma once

#include "measure/backends/cpu/cores.h"
#include "measure/harness.h"

/* The means at one number of threads. */
typedef struct {
    int threads;
    Toolchain *toolchain;
    Runner *runner;
} Rig;

struct Harness {
    const Target *target;
    uint64_t memory;
    const Observer *observer;
    GPtrArray *rigs;
    Cores *cores;
    bool has_cores;
    GQueue fixtures;    /* the most recently used first */
    GHashTable *broken; /* what the compiler said, by the checksum of each build that failed */
    Rig *rig;           /* in use, with the first fixture; NULL if none is */
};

/* Takes the cores and turns a runner to the order's workload. Sets the report's `anchor`. */
bool harness_enter(Harness *harness, Order *order, int64_t deadline, GError **error);

/* Builds the order's schedules, in the form for tuning or in the form that ships. */
bool harness_build(Harness *harness, Order *order, bool shipping, Build *builds, GError **error);
