/* A worker: takes its target's orders one at a time, and answers them. */
#pragma once

#include "base/observer.h"
#include "base/target.h"
#include "measure/pool/link.h"

/* An order that has been lost with this many workers is given up. */
enum { MOST_DELIVERIES = 3 };

typedef struct {
    const Target *target;
    const char *version, *compiler;
    const char *cxx; /* NULL if it has no C++ compiler */
    int parallelism;
    double idle_seconds; /* it leaves after so long without an order; 0 for never */
    const Observer *observer;

    /* Gives the report. A failure ends the worker, and the order goes to another: as if it had
     * never been taken, if the error is HONE_INTERRUPTED or HONE_UNSUPPORTED. */
    json_t *(*measure)(void *context, json_t *order, GError **error);
    void (*rest)(void *context); /* when there is no order; may be NULL */
    void *context;
} WorkerOptions;

/* Returns a summary, which comes with an error unless it left for being idle. */
json_t *worker_serve(const Link *link, const WorkerOptions *options, GError **error);

/* The same, measuring on this machine with a runner that may take `memory` bytes. */
json_t *worker_serve_here(const Link *link, uint64_t memory, double idle_seconds,
                          const Observer *observer, GError **error);
