/* Where a run's team comes from: the library's own helpers, unless OpenMP's threads would spin
 * beside them. Those are then the team. */
#ifndef HONE_GATHER_H
#define HONE_GATHER_H

#include "hone_fork.h"
#include "hone_helpers.h"

typedef void hone_job(hone_team *team, void *context);

/* What a parallel region compiles to with GCC. LLVM's OpenMP has it too. */
HONE_OF_OPENMP void GOMP_parallel(void (*body)(void *), void *context, unsigned threads,
                                  unsigned flags);

#ifdef _OPENMP
/* A library is built with OpenMP for the regions of a user's kernel. */
static inline int hone_takes_openmp(void) {
    return 1;
}
#else
static int hone_openmp_never_sleeps;

__attribute__((constructor)) static void hone_look_for_openmp(void) {
    hone_openmp_never_sleeps = HONE_HAS_OPENMP && GOMP_parallel && hone_patience() == INT64_MAX &&
                               !hone_forked_without_exec();
}

static inline int hone_takes_openmp(void) {
    return hone_openmp_never_sleeps && hone_forks == 0;
}
#endif

typedef struct {
    hone_shares shares;
    hone_job *job;
    void *context;
} hone_region;

static void hone_join_region(void *context) {
    hone_region *region = context;
    if (omp_get_thread_num() > 0) {
        hone_serve(&region->shares, omp_get_thread_num());
        return;
    }
    region->job(&region->shares.team, region->context);
    hone_tell_helpers(&region->shares, HONE_DISMISSED);
}

static inline void hone_run_in_region(int threads, hone_job *job, void *context) {
    hone_region region;
    region.job = job;
    region.context = context;
    hone_shares_init(&region.shares, threads);
    GOMP_parallel(hone_join_region, &region, (unsigned)threads, 0);
}

/* The job learns the number of threads, but gets no help. */
static inline void hone_run_unaided(int threads, hone_job *job, void *context) {
    job(&(hone_team){.threads = threads}, context);
}

/* Runs a job on the calling thread, with a team at its service. `*kept` outlasts the job. */
static inline void hone_gather(hone_helpers **kept, int threads, hone_job *job, void *context) {
    int may_share = threads > 1 && !hone_in_callers_region();
    if (may_share && hone_takes_openmp()) {
        hone_run_in_region(threads, job, context);
    } else if (may_share && hone_helpers_renew(kept, threads)) {
        hone_team_limit(&(*kept)->shares.team, threads); /* a failed run may have left a limit */
        job(&(*kept)->shares.team, context);
    } else {
        hone_run_unaided(threads, job, context);
    }
}

#endif
