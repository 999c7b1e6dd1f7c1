/* Workers elsewhere, who take orders and answer them in their own time. */
#pragma once

#include "measure/order.h"

/* The workers of one target. */
typedef struct {
    Target target; /* with the fewest cores that any of them has */
    int workers;
    int parallelism;    /* the fewest builds that any of them runs at once */
    char compiler[256]; /* the one that most of them have */
    int compilers;      /* how many different ones they have */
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
};
