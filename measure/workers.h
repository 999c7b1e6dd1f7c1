/* Those who take a job's orders and answer them in their own time: a pool, or this machine. */
#pragma once

#include "measure/harness.h"

/* The workers of one target. */
typedef struct {
    Target target; /* with the fewest cores that any of them has */
    int workers;
    int depth;            /* how many orders must be out to keep them all busy */
    double order_seconds; /* the least work that is worth the sending */
    int parallelism;      /* the fewest builds that any of them runs at once */
    char compiler[256];   /* the one that most of them have */
    char cxx[256];        /* the C++ compiler of one that has that; empty if it has none */
    int compilers;        /* how many different ones they have */
} WorkerGroup;

typedef struct {
    Order *order;  /* one that was submitted, with its report; or NULL */
    json_t *stray; /* else perhaps an answer that nothing awaits; see message_read_stray */
} Answer;

typedef struct Workers Workers;
struct Workers {
    /* As it is now; a group may have no workers. */
    WorkerGroup (*group)(Workers *workers, const Target *target);

    /* The order is borrowed until it is answered, which happens once. */
    bool (*submit)(Workers *workers, Order *order, GError **error);

    /* Waits for an answer, but not for long, nor beyond `until` on the monotonic clock. An answer
     * is given up for good only by the next call, so that one which was not stored comes again. */
    bool (*collect)(Workers *workers, int64_t until, Answer *answer, GError **error);

    /* Leaves the last answer for a later job. */
    void (*put_back)(Workers *workers);

    /* Has a worker of the target hold a contest of whole models (tuner/plan/contest.h), while no
     * order is out, and waits for its reply. `files` are the paths of the model and of all that it
     * needs. NULL for this machine, whose harness holds it. */
    json_t *(*contest)(Workers *workers, const Target *target, const json_t *request,
                       const GPtrArray *files, int64_t deadline, GError **error);

    Harness *harness; /* NULL unless they are this machine */
};

/* This machine as a pool of one, which carries an order out while its answer is waited for. */
Workers *local_workers_new(const Target *target, const Observer *observer);
void local_workers_free(Workers *workers);
