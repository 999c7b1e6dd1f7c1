/* Threads for generated code. One OpenMP region lasts for a whole run: its first thread runs the
 * program as ordinary serial code, and hands loops to the others through hone_parallel_for.
 *
 * Each thread starts on a contiguous share of a loop, so that data tends to stay on the core that
 * made it, and then takes what is left of the others' shares from the far end. A loop ends when its
 * chunks are done, not when every thread has turned up, so a thread that has lost its core to
 * another process holds up nothing but the chunk in its hands. */
#ifndef HONE_TEAM_H
#define HONE_TEAM_H

#include <stdint.h>

enum { HONE_MAX_THREADS = 256 };

typedef struct hone_team hone_team;

/* A piece of a loop. `thread` is below the team's size, and no two running chunks share it. */
typedef void hone_chunk(const void *context, int64_t index, int thread);

#ifdef _OPENMP
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

struct hone_team { // NOLINT(clang-analyzer-optin.performance.Padding): threads share no line
    int threads;
    int sharing; /* how many of them loops are shared among */
    hone_chunk *chunk;
    const void *context;
    _Alignas(64) _Atomic int64_t unfinished;
    _Alignas(64) atomic_int dismissed;
    struct {
        _Alignas(64) _Atomic uint64_t range; /* the next index in the low half, the end above it */
    } shares[HONE_MAX_THREADS];
};

/* Spins at first, then offers the core to whoever else wants it. */
static inline void hone_team_wait(unsigned *spins) {
    if (++*spins % 1024 == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline int hone_share_is_empty(uint64_t range) {
    return (uint32_t)range >= range >> 32;
}

/* Takes one index from the front or the back of a share; -1 if there is none. */
static inline int64_t hone_team_claim(hone_team *team, int owner, int from_back) {
    _Atomic uint64_t *share = &team->shares[owner].range;
    uint64_t range = atomic_load(share);
    while (!hone_share_is_empty(range)) {
        uint64_t rest = from_back ? range - (UINT64_C(1) << 32) : range + 1;
        if (atomic_compare_exchange_weak(share, &range, rest))
            return from_back ? (int64_t)(rest >> 32) : (int64_t)(uint32_t)range;
    }
    return -1;
}

/* The chunk is read only after a claim: the loop cannot end, or change, until that is reported. */
static inline void hone_team_work(hone_team *team, int thread) {
    int64_t done = 0;
    for (int step = 0; step < team->threads; step++) {
        int owner = (thread + step) % team->threads;
        for (int64_t index; (index = hone_team_claim(team, owner, step > 0)) >= 0; done++)
            team->chunk(team->context, index, thread);
    }
    if (done)
        atomic_fetch_sub(&team->unfinished, done);
}

static inline void hone_team_serve(hone_team *team, int thread) {
    for (unsigned spins = 0; !atomic_load(&team->dismissed); hone_team_wait(&spins))
        if (!hone_share_is_empty(atomic_load(&team->shares[thread].range)))
            hone_team_work(team, thread);
}

static inline void hone_team_share_out(hone_team *team, int64_t count, hone_chunk *chunk,
                                       const void *context) {
    team->chunk = chunk;
    team->context = context;
    atomic_store_explicit(&team->unfinished, count, memory_order_relaxed);
    for (int thread = team->sharing - 1; thread >= 0; thread--) {
        uint64_t begin = (count * thread + team->sharing - 1) / team->sharing;
        uint64_t end = (count * (thread + 1) + team->sharing - 1) / team->sharing;
        atomic_store_explicit(&team->shares[thread].range, end << 32 | begin, memory_order_release);
    }
    hone_team_work(team, 0);
    for (unsigned spins = 0; atomic_load(&team->unfinished);)
        hone_team_wait(&spins);
}
#endif

/* Runs chunk(context, index, thread) for every index below `count`, and returns when all are done.
 * A chunk should last a microsecond or more. A NULL team means the calling thread alone. */
static inline void hone_parallel_for(hone_team *team, int64_t count, hone_chunk *chunk,
                                     const void *context) {
#ifdef _OPENMP
    if (team && team->sharing > 1 && count > 1 && count <= INT32_MAX) {
        hone_team_share_out(team, count, chunk, context);
        return;
    }
#endif
    (void)team;
    for (int64_t index = 0; index < count; index++)
        chunk(context, index, 0);
}

/* Shares later loops among at most so many threads. The team may be NULL. */
static inline void hone_team_limit(hone_team *team, int threads) {
#ifdef _OPENMP
    if (team)
        team->sharing = threads < team->threads ? threads : team->threads;
#endif
    (void)team;
    (void)threads;
}

/* Runs `program` on the calling thread, with a team of at most `threads` at its service. */
static inline void hone_team_run(int threads, void (*program)(hone_team *, void *), void *context) {
#ifdef _OPENMP
    if (threads > 1) {
        hone_team team;
        team.threads = team.sharing = threads < HONE_MAX_THREADS ? threads : HONE_MAX_THREADS;
        atomic_init(&team.unfinished, 0);
        atomic_init(&team.dismissed, 0);
        for (int thread = 0; thread < team.threads; thread++)
            atomic_init(&team.shares[thread].range, 0);
#pragma omp parallel num_threads(team.threads)
        if (omp_get_thread_num() == 0) {
            program(&team, context);
            atomic_store(&team.dismissed, 1);
        } else {
            hone_team_serve(&team, omp_get_thread_num());
        }
        return;
    }
#endif
    (void)threads;
    program((hone_team *)0, context);
}

#endif
