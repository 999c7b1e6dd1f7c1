/* A worker: takes its target's orders one at a time, and answers them. */
#pragma once

#include "base/observer.h"
#include "base/target.h"
#include "measure/harness.h"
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
    /* Gives the reply to a request whose files are here now. A failure is the tuner's to hear, and
     * the worker stays. May be NULL. */
    json_t *(*contest)(void *context, const json_t *request, int64_t deadline, GError **error);
    const char *cache;           /* the folder in which contests' files are kept */
    void (*rest)(void *context); /* when there is no order; may be NULL */
    void *context;
} WorkerOptions;

/* Returns a summary, which comes with an error unless it left for being idle. */
json_t *worker_serve(const Link *link, const WorkerOptions *options, GError **error);

/* Fails with HONE_UNSUPPORTED if the job was planned for workers with more cores than `own`. */
bool worker_check_cores(const Target *own, int threads, int planned_cores, GError **error);

/* Reads the request's model and holds its contest, which takes the compiler and the tuner. */
typedef json_t *ContestHolder(Harness *harness, const json_t *request, int64_t deadline,
                              const Observer *observer, GError **error);

/* Serves on a target of this machine, with a runner that may take `memory` bytes. */
json_t *worker_serve_here(const Link *link, const Target *target, uint64_t memory,
                          double idle_seconds, ContestHolder *hold, const Observer *observer,
                          GError **error);
