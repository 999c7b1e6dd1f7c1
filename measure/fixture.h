/* A workload's random inputs and expected outputs, in a nameless file that runners map. */
#pragma once

#include "base/observer.h"
#include "schedules/workload.h"

typedef struct {
    int file;
    size_t bytes;
    double flops;     /* of a call */
    bool own_threads; /* its calls start threads as they like, and may sleep */
} Fixture;

/* Fails if this machine lacks the memory to measure the workload. */
bool fixture_check_size(const Workload *workload, GError **error);

/* With `cold`, kernels are timed with their weights evicted from every cache. The reference covers
 * the whole output up to 4 GFLOP; past that it covers evenly spaced rows, and the default
 * schedule, once it has passed on those, supplies the rest. */
Fixture *fixture_new(const Workload *workload, bool cold, const Observer *observer, GError **error);

void fixture_free(Fixture *fixture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_free)
