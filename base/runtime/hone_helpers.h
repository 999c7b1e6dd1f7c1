/* The threads behind a team. They start when a loop is first shared, and last until dismissed.
 * OpenMP's would not do: every region ends at a barrier, where the threads that have a core spin
 * for milliseconds while they wait for those that have none. */
#ifndef HONE_HELPERS_H
#define HONE_HELPERS_H

#include "hone_places.h"
#include "hone_shares.h"

#include <pthread.h>

typedef struct hone_helpers {
    hone_shares shares; /* first, so that it leads to the rest */
    unsigned forks;     /* as counted when the threads started */
    int started;
    atomic_int numbered;
    pthread_t threads[HONE_MAX_THREADS];
} hone_helpers;

/* A child has the memory of its parent's helpers, and not the threads. */
static unsigned hone_forks;

static void hone_count_fork(void) {
    hone_forks++;
}

__attribute__((constructor)) static void hone_count_forks(void) {
    pthread_atfork(NULL, NULL, hone_count_fork);
}

static inline void *hone_help(void *context) {
    hone_helpers *helpers = context;
    int thread = atomic_fetch_add(&helpers->numbered, 1) + 1;
    hone_take_place(thread, helpers->shares.team.threads);
    hone_serve(&helpers->shares, thread);
    return NULL;
}

/* If the system refuses a thread, the others take its shares. */
static inline void hone_start_and_share(hone_team *team, int64_t count, hone_chunk *chunk,
                                        const void *context) {
    hone_helpers *helpers = (hone_helpers *)team;
    while (helpers->started + 1 < team->threads &&
           pthread_create(&helpers->threads[helpers->started], NULL, hone_help, helpers) == 0)
        helpers->started++;
    team->share_out = hone_share_out;
    hone_share_out(team, count, chunk, context);
}

/* Leaves NULL in their place. */
static inline void hone_helpers_dismiss(hone_helpers **kept) {
    hone_helpers *helpers = *kept;
    if (helpers && helpers->forks == hone_forks) {
        hone_tell_helpers(&helpers->shares, HONE_DISMISSED);
        for (int i = 0; i < helpers->started; i++)
            pthread_join(helpers->threads[i], NULL);
    }
    free(helpers);
    *kept = NULL;
}

/* Makes `*kept`, which starts as NULL, a team of that size; or NULL if there is no memory. */
static inline hone_helpers *hone_helpers_renew(hone_helpers **kept, int threads) {
    if (*kept && (*kept)->forks == hone_forks && (*kept)->shares.team.threads == threads)
        return *kept;
    hone_helpers_dismiss(kept);
    hone_helpers *helpers = aligned_alloc(_Alignof(hone_helpers), sizeof *helpers);
    if (!helpers)
        return NULL;
    hone_shares_init(&helpers->shares, threads);
    helpers->shares.team.share_out = hone_start_and_share;
    helpers->forks = hone_forks;
    helpers->started = 0;
    atomic_init(&helpers->numbered, 0);
    return *kept = helpers;
}

#endif
