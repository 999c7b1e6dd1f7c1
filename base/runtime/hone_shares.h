/* How a team shares a loop. Thread 0 leads, and the others are its helpers.
 *
 * Each thread starts on a contiguous share, so that data tends to stay on the core that made it,
 * and then takes what is left of the others' shares from the far end. A loop ends when its chunks
 * are done, not when every thread has turned up, so a helper that sleeps, or has lost its core to
 * another process, holds up nothing but the chunk in its hands.
 *
 * A thread that waits spins at first, soon offers its core to whoever else wants it, and sleeps
 * when its patience is spent. */
#ifndef HONE_SHARES_H
#define HONE_SHARES_H

#include "hone_team.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HONE_AWAKE, HONE_ASLEEP, HONE_DISMISSED };

enum { HONE_SPINS_PER_YIELD = 1024, HONE_USUAL_PATIENCE = 1000000 };

typedef struct {    // NOLINT(clang-analyzer-optin.performance.Padding): threads share no line
    hone_team team; /* first, so that it leads to the rest */
    hone_chunk *chunk;
    const void *context;
    _Alignas(64) atomic_int unfinished;
    atomic_int leader_sleeps;
    _Alignas(64) atomic_int helpers; /* HONE_ASLEEP if any may be */
    _Atomic int64_t patience;        /* in nanoseconds */
    struct {
        _Alignas(64) _Atomic uint64_t range; /* the next index in the low half, the end above it */
    } of[HONE_MAX_THREADS];
} hone_shares;

typedef struct {
    unsigned spins;
    int64_t since;
} hone_wait;

/* Returns 0 when it is time to sleep instead. */
static inline int hone_keep_waiting(hone_shares *shares, hone_wait *wait) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++wait->spins % HONE_SPINS_PER_YIELD != 0)
        return 1;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * INT64_C(1000000000) + clock.tv_nsec;
    wait->since = wait->since ? wait->since : now;
    if (now - wait->since >= atomic_load(&shares->patience))
        return 0;
    sched_yield();
    return 1;
}

/* May return early. */
static inline void hone_sleep_while(atomic_int *word, int value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void hone_wake(atomic_int *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, HONE_MAX_THREADS);
}

static inline int hone_share_is_empty(uint64_t range) {
    return (uint32_t)range >= range >> 32;
}

/* Takes one index from the front or the back of a share; -1 if there is none. */
static inline int64_t hone_claim(hone_shares *shares, int owner, int from_back) {
    _Atomic uint64_t *share = &shares->of[owner].range;
    uint64_t range = atomic_load(share);
    while (!hone_share_is_empty(range)) {
        uint64_t rest = from_back ? range - (UINT64_C(1) << 32) : range + 1;
        if (atomic_compare_exchange_weak(share, &range, rest))
            return from_back ? (int64_t)(rest >> 32) : (int64_t)(uint32_t)range;
    }
    return -1;
}

/* The chunk is read only after a claim: the loop cannot end, or change, until that is reported. */
static inline void hone_work(hone_shares *shares, int thread) {
    int done = 0, threads = shares->team.threads;
    for (int step = 0; step < threads; step++) {
        int owner = (thread + step) % threads;
        for (int64_t index; (index = hone_claim(shares, owner, step > 0)) >= 0; done++)
            shares->chunk(shares->context, index, thread);
    }
    if (done && atomic_fetch_sub(&shares->unfinished, done) == done &&
        atomic_load(&shares->leader_sleeps))
        hone_wake(&shares->unfinished);
}

/* What a helper does until it is dismissed. One that sleeps through a loop is woken by the next. */
static inline void hone_serve(hone_shares *shares, int thread) {
    hone_wait wait = {0};
    while (atomic_load(&shares->helpers) != HONE_DISMISSED) {
        if (!hone_share_is_empty(atomic_load(&shares->of[thread].range))) {
            hone_work(shares, thread);
            wait = (hone_wait){0};
        } else if (!hone_keep_waiting(shares, &wait)) {
            atomic_compare_exchange_strong(&shares->helpers, &(int){HONE_AWAKE}, HONE_ASLEEP);
            if (hone_share_is_empty(atomic_load(&shares->of[thread].range)))
                hone_sleep_while(&shares->helpers, HONE_ASLEEP);
            wait = (hone_wait){0};
        }
    }
}

static inline void hone_tell_helpers(hone_shares *shares, int state) {
    if (atomic_exchange(&shares->helpers, state) == HONE_ASLEEP)
        hone_wake(&shares->helpers);
}

/* By sleeping, the leader frees a core for a helper that has a chunk and no core. */
static inline void hone_await_chunks(hone_shares *shares) {
    hone_wait wait = {0};
    for (int left; (left = atomic_load(&shares->unfinished));) {
        if (hone_keep_waiting(shares, &wait))
            continue;
        atomic_store(&shares->leader_sleeps, 1);
        hone_sleep_while(&shares->unfinished, left);
        atomic_store(&shares->leader_sleeps, 0);
    }
}

static inline void hone_share_out(hone_team *team, int64_t count, hone_chunk *chunk,
                                  const void *context) {
    hone_shares *shares = (hone_shares *)team;
    shares->chunk = chunk;
    shares->context = context;
    atomic_store_explicit(&shares->unfinished, (int)count, memory_order_relaxed);
    for (int thread = team->sharing - 1; thread >= 0; thread--) {
        uint64_t begin = (count * thread + team->sharing - 1) / team->sharing;
        uint64_t end = (count * (thread + 1) + team->sharing - 1) / team->sharing;
        atomic_store_explicit(&shares->of[thread].range, end << 32 | begin, memory_order_release);
    }
    if (atomic_load(&shares->helpers) == HONE_ASLEEP)
        hone_tell_helpers(shares, HONE_AWAKE);
    hone_work(shares, 0);
    hone_await_chunks(shares);
}

/* In nanoseconds. OpenMP's variable is the one that people know. */
static inline int64_t hone_patience(void) {
    const char *policy = getenv("OMP_WAIT_POLICY");
    if (policy && strcasecmp(policy, "active") == 0)
        return INT64_MAX;
    return policy && strcasecmp(policy, "passive") == 0 ? 0 : HONE_USUAL_PATIENCE;
}

static inline void hone_shares_init(hone_shares *shares, int threads) {
    shares->team = (hone_team){threads, threads, hone_share_out};
    atomic_init(&shares->unfinished, 0);
    atomic_init(&shares->leader_sleeps, 0);
    atomic_init(&shares->helpers, HONE_AWAKE);
    atomic_init(&shares->patience, hone_patience());
    for (int thread = 0; thread < threads; thread++)
        atomic_init(&shares->of[thread].range, 0);
}

#endif
