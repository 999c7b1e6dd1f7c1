/* What harness.c, which keeps the means of measuring, gives to harness_orders.c, which uses them.
 */
#pragma once

#include "measure/backends/cpu/cores.h"
#include "measure/harness.h"

struct Harness {
    const Target *target;
    DeviceOptions options;
    GPtrArray *devices; /* one for each back end and number of threads */
    Cores *cores;
    int64_t turn_started; /* 0 unless it has the cores */
    double setup_seconds; /* of the last runner */
    GQueue fixtures;      /* the most recently used first */
    Runner *runner;       /* has the first fixture; may be NULL */
    Device *device;       /* the runner's */
};

/* Takes the cores and sets the report's `baseline`. If that is ok, the runner has the workload. */
bool harness_enter(Harness *harness, Order *order, GError **error);

/* As the back end builds, and notes in the report what that took. */
bool harness_build(Device *device, const Schedule *schedules, int count, int shipping,
                   Build *builds, Report *report, GError **error);
